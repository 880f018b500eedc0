"""The study file: a study's design in TOML. An error in it is reported with its line."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from subsetlab.core.errors import InputError, LimitError

MAX_BYTES = 64_000
MIN_GRID, MAX_GRID = 2, 36
MAX_SEED, MAX_PLACES, MAX_TRIALS = 2**32 - 1, 1000, 500
CODE_PARAMETER = "code"  # the join link's own
# Where a return link takes the id: our own mark, or what SONA leaves to be filled in.
_ID_IN_LINK = re.compile(r"\{id\}|(?<=[?&]survey_code=)(?:X*|%SURVEY_CODE%)(?=&|#|$)")


class StudyError(InputError):
    """A mistake on one line of a study's file."""

    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name}, line {line}: {cause}")
        self.line = line


@dataclass(frozen=True)
class Study:
    consent: str
    question: str
    trials: int
    seed: int
    title: str = "A study of choices"
    instructions: str = ""
    images: str = ""  # a folder or archive; empty for the drawn faces
    grid_size: int = 12
    pick: int | None = None  # exactly this many; None for any number
    practice: int = 0
    repeats: int = 0
    attention_checks: int = 0
    attention_text: str = "To show that you are reading, pick {numbers} and nothing else."
    same_grids: bool = True
    predictions: bool = False
    words: str = ""
    id_parameter: str = ""
    places: int = 300
    end_text: str = "That is the end of the study. Thank you."
    completion_code: str = ""
    completion_url: str = ""
    source: str = field(default="", compare=False, repr=False)  # the file, comments and all

    @property
    def length(self) -> int:
        """The number of grids that a participant answers."""
        return self.practice + self.trials + self.attention_checks + self.repeats

    @property
    def design(self) -> "Study":
        """The study without the keys that can have no bearing on an answer."""
        return replace(self, places=0, end_text="", completion_code="", completion_url="")

    def return_link(self, participant_id: str) -> str:
        return _ID_IN_LINK.sub(quote(participant_id, safe=""), self.completion_url)


class _Key(NamedTuple):
    attribute: str  # of a Study
    type: type
    least: int = 0  # of a number, or of a text's length
    most: int = 500
    required: bool = False


# The format. People write these keys, and a class folder stores them, so none is ever renamed.
_KEYS = {
    "consent": _Key("consent", str, 1, MAX_BYTES, required=True),
    "question": _Key("question", str, 1, required=True),
    "trials": _Key("trials", int, 1, MAX_TRIALS, required=True),
    "seed": _Key("seed", int, 0, MAX_SEED, required=True),
    "title": _Key("title", str, 1),
    "instructions": _Key("instructions", str, 0, MAX_BYTES),
    "images": _Key("images", str),
    "grid_size": _Key("grid_size", int, MIN_GRID, MAX_GRID),
    "pick": _Key("pick", int),  # or "any"; its range follows from grid_size
    "practice": _Key("practice", int, 0, 20),
    "repeats": _Key("repeats", int, 0, MAX_TRIALS),
    "attention_checks": _Key("attention_checks", int, 0, 20),
    "attention_text": _Key("attention_text", str, 1),
    "same_grids": _Key("same_grids", bool),
    "predictions": _Key("predictions", bool),
    "words": _Key("words", str, 0, 200),
    "id_parameter": _Key("id_parameter", str),
    "places": _Key("places", int, 1, MAX_PLACES),
    "end_text": _Key("end_text", str, 0, MAX_BYTES),
    "completion_code": _Key("completion_code", str),
    "completion_url": _Key("completion_url", str),
}


def study_to_dict(study: Study) -> dict[str, Any]:
    """The value of every key, defaults included, and the file's text as ``source``."""
    values = {key: getattr(study, rule.attribute) for key, rule in _KEYS.items()}
    return values | {"source": study.source}


def study_from_dict(values: dict[str, Any]) -> Study:
    """The inverse of ``study_to_dict``. A key that is absent takes its default."""
    given = {_KEYS[key].attribute: value for key, value in values.items() if key != "source"}
    return Study(**given, source=values["source"])


def read_study(path: Path) -> Study:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return parse_study(study_text(content, path.name), path.name)


def study_text(content: bytes, name: str) -> str:
    _check_size(content, name)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StudyError(name, line, "save the file as UTF-8.") from error


def parse_study(source: str, name: str = "The study") -> Study:
    _check_size(source.encode(errors="replace"), name)
    source = re.sub(r"\r\n?", "\n", source)
    try:
        values = tomllib.loads(source)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StudyError(name, *_syntax_error(source, str(error))) from None
    values = {key: each.strip() if isinstance(each, str) else each for key, each in values.items()}
    # The keys that others are measured against come first.
    for key in sorted(values, key=lambda key: key not in ("grid_size", "trials")):
        if problem := _problem(key, values[key], values):
            raise StudyError(name, line_of(source, key), problem)
    if _ID_IN_LINK.search(values.get("completion_url", "")) and not values.get("id_parameter"):
        cause = "completion_url passes on an id, so the study needs an id_parameter."
        raise StudyError(name, line_of(source, "completion_url"), cause)
    if values.get("words") and not values.get("predictions"):
        cause = "words start a model, so the study needs predictions = true."
        raise StudyError(name, line_of(source, "words"), cause)
    if missing := [key for key, rule in _KEYS.items() if rule.required and key not in values]:
        raise InputError(f"{name} has no line for {' or '.join(missing)}, which it needs.")
    if values.get("pick") == "any":
        del values["pick"]
    return study_from_dict(values | {"source": source})


def line_of(source: str, key: str) -> int:
    """The number of the line that sets a key, passing over look-alikes inside a long text."""
    pattern = rf"""^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=.\]]"""
    starts = (match.start() for match in re.finditer(pattern, source, re.MULTILINE))
    return _line_after_valid_toml(source, starts)


def _problem(key: str, value: Any, values: dict[str, Any]) -> str | None:
    if key not in _KEYS:
        close = difflib.get_close_matches(key.lower(), _KEYS, 1)
        advice = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(_KEYS)}."
        return f"a study has no key called {key}. {advice}"
    rule = _KEYS[key]
    if rule.type is bool:
        return None if type(value) is bool else f"{key} is true or false, without quotes."
    if key == "pick":
        most = values.get("grid_size", Study.grid_size) - 1
        fits = value == "any" or (type(value) is int and 1 <= value <= most)
        return None if fits else f'pick is "any", or a whole number from 1 to {most}.'
    if rule.type is int:
        if type(value) is not int or not rule.least <= value <= rule.most:
            return f"{key} is a whole number from {rule.least} to {rule.most}, not {value!r}."
        if key == "repeats" and value > values.get("trials", MAX_TRIALS):
            return f"{value} grids cannot be repeated out of {values['trials']} trials."
        return None
    return _text_problem(key, value) if isinstance(value, str) else f"{key} is text, in quotes."


def _text_problem(key: str, text: str) -> str | None:
    if not text:
        return f"{key} is empty." if _KEYS[key].least else None
    if len(text) > _KEYS[key].most:
        return f"{key} has at most {_KEYS[key].most} characters."
    if key == "attention_text" and "{numbers}" not in text:
        return "attention_text must hold {numbers}, where the pictures to pick are named."
    if key == "id_parameter" and (text == CODE_PARAMETER or not re.fullmatch(r"[\w.-]+", text)):
        return f'id_parameter is a name such as "PROLIFIC_PID", and not "{CODE_PARAMETER}".'
    if key == "completion_url" and not _is_web_address(text):
        return "completion_url is an address that begins with https:// or http://."
    return None


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


def _syntax_error(source: str, message: str) -> tuple[int, str]:
    """The line of a mistake that ``tomllib`` reported, and its cause."""
    cause, _, place = message.partition(" (at ")
    if found := re.match(r"line (\d+)", place):
        line = int(found[1])
    else:  # something was never closed: it began where the file last made sense
        starts = [match.start() for match in re.finditer(r"(?m)^[ \t]*\w+[ \t]*=", source)]
        line = _line_after_valid_toml(source, reversed(starts))
    return line, (
        f"{cause[0].lower()}{cause[1:]}. Each line reads key = value, with text in "
        "straight quotes, and a Windows path in single ones."
    )


def _line_after_valid_toml(source: str, offsets: Iterable[int]) -> int:
    """The line of the first of these offsets up to which the source is valid TOML; or else 1."""
    for offset in offsets:
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            tomllib.loads(source[:offset])
            return source.count("\n", 0, offset) + 1
    return 1


def _check_size(content: bytes, name: str) -> None:
    if len(content) > MAX_BYTES:
        raise LimitError(f"{name} is too large: a study file holds at most {MAX_BYTES:,} bytes.")

"""The three tables that people bring: features, choices and sets."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetlab.core.errors import LimitError
from subsetlab.core.storage.numerals import (
    NumberError,
    decimal_marks,
    is_numeric,
    parse_numbers,
    readings,
    truth,
)
from subsetlab.core.storage.sheet import Sheet, Source, clean_text, column_key, quote
from subsetlab.core.types import Example, FloatArray

MAX_ITEMS = 500_000
MAX_VALUES = 50_000_000
MAX_TRIAL_SIZE = 5_000

_ROW_NUMBERS = re.compile(r"|unnamed: 0")  # the first column that R and pandas add
_MISSING = re.compile(r"nan|na|#?n/a|null|-?inf|#(div/0|value|ref|num|null)!|#name\?")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|somme|gesamt|totale|totaal|suma):?")


@dataclass(frozen=True, eq=False)
class FeatureTable:
    name: str
    items: tuple[str, ...]
    columns: tuple[str, ...]
    values: FloatArray
    notes: tuple[str, ...]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.items)}


class Trial(NamedTuple):
    participant: str  # empty when the file names none
    name: str
    example: Example  # rows of the feature table
    lines: tuple[int, ...]  # where each item of the example stands in the file


class Trials(NamedTuple):
    trials: list[Trial]
    notes: tuple[str, ...]


def read_features(source: Source, columns: Sequence[str] | None = None) -> FeatureTable:
    """``item``, then numbers. Given ``columns``, only those are read, in that order."""
    sheet = Sheet(source, ["item"])
    item_at = _position(sheet, "item")
    positions = _all_features(sheet) if columns is None else _named_features(sheet, columns)
    marks = _decimal_marks(sheet, positions)
    nameless = [at for at, name in enumerate(sheet.header) if not name and at > item_at]
    first_seen: dict[str, int] = {}
    vectors = []
    for number, cells in sheet.rows():
        item = _name(sheet, number, cells[item_at], "item")
        if columns is None and any(clean_text(cells[at]) for at in nameless):
            raise sheet.error(number, "there is a value in a column that has no name")
        vectors.append(_vector(sheet, number, cells, positions, marks))
        if first_seen.setdefault(item, number) != number:
            raise sheet.error(number, f"item {quote(item)} is already in row {first_seen[item]}")
    if len(vectors) > 2 and _is_total(item, vectors):
        sheet.notes.append(f"The last row of {sheet.name}, {quote(item)}, was ignored as a total.")
        del first_seen[item], vectors[-1]
    names = tuple(sheet.header[at] for at in positions)
    return FeatureTable(sheet.name, tuple(first_seen), names, np.array(vectors), tuple(sheet.notes))


def read_choices(source: Source, features: FeatureTable) -> Trials:
    """``trial,item,selected``, and perhaps ``participant``."""
    sheet = Sheet(source, ["trial", "item", "selected"])
    return _read_trials(sheet, features, _picked_lines(sheet))


def read_sets(source: Source, features: FeatureTable) -> Trials:
    """``trial,item``, and perhaps ``participant``."""
    return _read_trials(Sheet(source, ["trial", "item"]), features, set())


def _is_total(item: str, vectors: list[FloatArray]) -> bool:
    """Whether the last row is named as a total, and is one."""
    named = _TOTAL.fullmatch(item.casefold())
    return bool(named and np.isclose(np.sum(vectors[:-1], axis=0), vectors[-1], rtol=1e-3).any())


def _position(sheet: Sheet, column: str) -> int:
    position = sheet.position(column)
    if position is None:
        raise sheet.error(sheet.header_row, f"there is no column {quote(column)}")
    return position


def _name(sheet: Sheet, number: int, cell: str, column: str) -> str:
    if name := clean_text(cell):
        return name
    raise sheet.error(number, f"the {column} is empty; every row needs one")


def _trial_name(sheet: Sheet, number: int, cell: str) -> str:
    """Nothing else would catch a mistake here: it would only split a trial in two."""
    name = _name(sheet, number, cell, "trial")
    if _MISSING.fullmatch(name.casefold()):
        raise sheet.error(number, f"the trial is {quote(name)}; every row needs one")
    plain = unicodedata.normalize("NFKC", name)
    return plain if plain.isdecimal() else name


def _feature_names(sheet: Sheet) -> list[str]:
    names = sheet.header[bool(_ROW_NUMBERS.fullmatch(sheet.header[0].casefold())) :]
    return [name for name in names if name and column_key(name) != "item"]


def _all_features(sheet: Sheet) -> list[int]:
    """A column without a single number holds remarks; one with some has mistakes."""
    positions = [_position(sheet, name) for name in _feature_names(sheet)]
    if not positions:
        raise sheet.error(sheet.header_row, "there is no column of features beside “item”")
    remarks = positions
    for _, cells in sheet.rows():
        if not (remarks := [at for at in remarks if not is_numeric(cells[at])]):
            break
    if len(remarks) in (0, len(positions)):
        return positions
    sheet.notes.append(
        f"Columns without numbers were ignored: {_some([sheet.header[at] for at in remarks])}. "
        "To learn from a category, give each of its values a column of 0 and 1."
    )
    return sorted(set(positions) - set(remarks))


def _named_features(sheet: Sheet, columns: Sequence[str]) -> list[int]:
    if missing := [name for name in columns if sheet.position(name) is None]:
        cause = f"the model was trained with columns that are missing here: {_some(missing)}"
        raise sheet.error(sheet.header_row, cause)
    wanted = set(map(column_key, columns))
    if unused := [name for name in _feature_names(sheet) if column_key(name) not in wanted]:
        sheet.notes.append(f"Columns that the model does not use were ignored: {_some(unused)}.")
    return [_position(sheet, name) for name in columns]


def _some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + more


def _numeric_cells(sheet: Sheet, positions: list[int]) -> Iterator[list[str]]:
    for count, (_, cells) in enumerate(sheet.rows(), start=1):
        if count > MAX_ITEMS or count * len(positions) > MAX_VALUES:
            raise LimitError(
                f"{sheet.name} is over the limit of {MAX_ITEMS:,} items or {MAX_VALUES:,} numbers."
            )
        yield [cells[at] for at in positions]


def _decimal_marks(sheet: Sheet, positions: list[int]) -> str:
    """The marks that are decimal in a cell such as 1,234 or 1.234: the other cells decide."""
    proved = decimal_marks(_numeric_cells(sheet, positions))
    if proved:
        return proved.pop() if len(proved) == 1 else ""
    cells = (cell for row in _numeric_cells(sheet, positions) for cell in row)
    marked = (cell for cell in cells if "." in cell or "," in cell)
    doubtful = next((cell for cell in marked if len(set(readings(cell).values())) > 1), None)
    if doubtful is None or ("." in doubtful and sheet.separator != ";"):
        return "."
    if sheet.separator != ";":
        return ""
    sheet.notes.append(
        f"In {sheet.name}, {quote(doubtful)} and the like were read as decimals. "
        "If they are thousands, save the numbers without separators."
    )
    return "." if "." in doubtful else ","


def _vector(
    sheet: Sheet, number: int, cells: list[str], positions: list[int], marks: str
) -> FloatArray:
    try:
        return parse_numbers([cells[at] for at in positions], marks)
    except NumberError as error:
        at = positions[error.position]
        column, cell = quote(sheet.header[at]), cells[at].strip()
        if not cell:
            cause = f"column {column} is empty; fill it in or remove the row"
        else:
            cause = f"{quote(cell)} in column {column} {error}"
        raise sheet.error(number, cause) from error


def _picked_lines(sheet: Sheet) -> set[int]:
    """Empty means "not picked" only in a file that never says so in any other way."""
    at = _position(sheet, "selected")
    picked, first_empty, says_no = set(), None, False
    for number, cells in sheet.rows():
        cell = clean_text(cells[at])
        answer = truth(cell)
        if answer:
            picked.add(number)
        elif not cell:
            first_empty = first_empty or number
        elif answer is None:
            cause = f"“selected” is {quote(cell)}; write 1 or 0, yes or no, TRUE or FALSE"
            raise sheet.error(number, cause)
        else:
            says_no = True
    if first_empty and (says_no or not picked):
        raise sheet.error(first_empty, "“selected” is empty; write 1 or 0, or remove the row")
    if first_empty:
        sheet.notes.append(f"In {sheet.name}, an empty “selected” was read as not picked.")
    return picked


def _read_trials(sheet: Sheet, features: FeatureTable, picked_lines: set[int]) -> Trials:
    trial_at, item_at = _position(sheet, "trial"), _position(sheet, "item")
    participant_at = sheet.position("participant")
    lines: dict[tuple[str, str], dict[int, int]] = {}
    for number, cells in sheet.rows():
        participant = "" if participant_at is None else clean_text(cells[participant_at])
        trial = _trial_name(sheet, number, cells[trial_at])
        item = _name(sheet, number, cells[item_at], "item")
        if item not in features.rows:
            raise sheet.error(number, _unknown_item(item, features))
        shown = lines.setdefault((participant, trial), {})
        if (earlier := shown.setdefault(features.rows[item], number)) != number:
            cause = f"item {quote(item)} is already in trial {quote(trial)}, in row {earlier}"
            if participant_at is None:
                cause += ". If these are different people's trials, add a “participant” column"
            raise sheet.error(number, cause)
        if len(shown) > MAX_TRIAL_SIZE:
            raise LimitError(
                f"{sheet.name}, row {number}: trial {quote(trial)} has over "
                f"{MAX_TRIAL_SIZE:,} items, which is the limit."
            )
    trials = []
    for (participant, trial), shown in lines.items():
        picked = frozenset(row for row, number in shown.items() if number in picked_lines)
        trials.append(
            Trial(participant, trial, Example(tuple(shown), picked), tuple(shown.values()))
        )
    nameless = [trial for trial in trials if not trial.participant]
    if 0 < len(nameless) < len(trials):
        raise sheet.error(nameless[0].lines[0], "the participant is empty; every row needs one")
    return Trials(trials, tuple(sheet.notes))


def _unknown_item(item: str, features: FeatureTable) -> str:
    """Ids are never matched loosely, but the usual accidents are pointed out."""

    def loosely(name: str) -> str:
        return re.sub(r"[.,]0+$", "", name.casefold().lstrip("'0"))

    cause = f"item {quote(item)} is not in {features.name}"
    similar = next((name for name in features.items if loosely(name) == loosely(item)), None)
    if similar is None:
        return cause
    return f"{cause}, which has {quote(similar)}. Ids are text and must match exactly"

"""Numbers and yes-or-no answers as people and spreadsheets write them.

A spreadsheet saves a cell as it shows it: 1.234,5 or 12% or (3 €). pandas reads none of these
unless told the marks, and then makes text of the whole column at the first odd cell.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from subsetlab.core.types import FloatArray

MAX_MAGNITUDE = 1e30

_YES = "true t yes y x ✓ ✔ ☑ wahr ja vrai oui verdadero verdadeiro sí si sì sim vero waar"
_NO = "false f no n ☐ falsch nein faux non falso não nee onwaar"
_TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
# Single letters are more often categories than answers.
AS_NUMBERS = {word: float(answer) for word, answer in _TRUTH.items() if len(word) > 1}
MISSING = frozenset(
    {"", "-", "–", ".", "?", "<na>", "na", "n/a", "n.a.", "nan", "null", "missing"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"}
)

_DRESSED = re.compile(
    r"(?P<sign>[+-]?)[$€£¥]? ?(?P<inner_sign>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    r"(?P<exponent>[eE][+-]?[0-9]+)? ?(?P<unit>[%$€£¥]?)"
)
_PLAIN_LETTERS = str.maketrans("−–’", "--'")
# What a number looks like when its decimal mark is a point, and when it is a comma.
_SHAPES = {
    mark: re.compile(
        rf"(?=.*[0-9])(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    )
    for mark, group in (".,", ",.")
}


class NumberError(ValueError):
    """Why a cell is not a number, and which cell it is."""

    def __init__(self, cause: str, position: int = 0) -> None:
        super().__init__(cause)
        self.position = position


def truth(cell: str) -> bool | None:
    """Yes or no, or None when the cell says neither."""
    word = cell.strip().casefold()
    if number := re.fullmatch(r"'?([01])(?:[.,]0*)?", word):
        return number[1] == "1"
    return _TRUTH.get(word)


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it."""
    text = unicodedata.normalize("NFKC", cell[:200]).translate(_PLAIN_LETTERS).strip().lstrip("'")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    parts = _DRESSED.fullmatch(text)
    if len(cell) > 200 or not parts or (parts["sign"] and parts["inner_sign"]):
        return {}
    found = {}
    for mark, shape in _SHAPES.items():
        if shape.fullmatch(parts["digits"]):
            digits = re.sub(rf"[^0-9{mark}]", "", parts["digits"]).replace(",", ".")
            value = float(parts["sign"] + parts["inner_sign"] + digits + (parts["exponent"] or ""))
            found[mark] = value / 100 if parts["unit"] == "%" else value
    return found


def is_numeric(cell: str) -> bool:
    return cell.lstrip("-").replace(".", "", 1).isdecimal() or bool(readings(cell))


def decimal_marks(columns: Iterable[Sequence[str]]) -> set[str]:
    """The decimal marks that some cell proves to be in use: 0,5 does, and 1,234 does not."""
    proved: set[str] = set()
    for cells in columns:
        joined = "".join(cells)
        for mark in {".", ","} - proved:
            if mark in joined and any(readings(cell).keys() == {mark} for cell in cells):
                proved.add(mark)
    return proved


def parse_numbers(cells: Sequence[str], marks: str) -> FloatArray:
    """A column of numbers. In a cell such as 1,234 the mark is decimal if it is among ``marks``.

    With one mark, the other separates thousands. Whatever is left in doubt is an error.
    """
    joined = "".join(cells)
    if not any(letter in joined for letter in {".", ",", "_"} - set(marks)):
        with suppress(ValueError):
            plain = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
            values = np.array(plain, dtype=np.float64)
            if (np.abs(values) <= MAX_MAGNITUDE).all():
                return values
    return np.array([_number(cell, marks, position) for position, cell in enumerate(cells)])


def _number(cell: str, marks: str, position: int) -> float:
    found = readings(cell)
    values = set(found.values())
    if len(values) > 1:
        usable = [mark for mark in marks if mark in cell] or list(marks)
        if not usable:
            raise NumberError(
                "could have decimals or thousands. Save the numbers without thousands "
                "separators, and with a decimal point",
                position,
            )
        values = {found[usable[0]]}
    if not values:
        if (word := cell.strip().casefold()) in AS_NUMBERS:
            return AS_NUMBERS[word]
        raise NumberError("is not a number", position)
    if abs(value := values.pop()) > MAX_MAGNITUDE:
        raise NumberError(f"is beyond the limit of ±{MAX_MAGNITUDE:g}", position)
    return value

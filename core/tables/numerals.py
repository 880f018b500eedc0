"""Numbers, gaps and yes-or-no answers as spreadsheets write them.

pandas makes text of a whole column at its first 12% or 3 €, and cannot say which cell that was.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from subsetlab.core.types import FloatArray

MISSING = frozenset(
    {"", "-", "–", ".", "?", "<na>", "na", "n/a", "n.a.", "nan", "null", "missing"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"}
)
AMBIGUOUS = re.compile(r"[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,eE]*")  # 1.200, or 1,200 €

_YES = "true t yes y x ✓ ✔ ☑ wahr ja vrai oui verdadero verdadeiro sí si sì sim vero waar"
_NO = "false f no n ☐ falsch nein faux non falso não nee onwaar"
_TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_PLAIN = str.maketrans("−–’", "--'", "$€£¥")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_NUMBER = {
    decimal: re.compile(
        rf"([+-]?) ?((?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+)(?:[{decimal}][0-9]*)?)"
        r"(e[+-]?[0-9]+)? ?(%?)"
    )
    for decimal, group in (".,", ",.")
}


def truth(cell: str) -> bool | None:
    """Yes or no, or None when the cell says neither."""
    if number := re.fullmatch(r"'?([01])(?:[.,]0*)?", cell):
        return number[1] == "1"
    return _TRUTH.get(cell.casefold())


def number(cell: str, decimal: str) -> float:
    """The cell's value under this decimal mark, or NaN. TRUE is 1, and 12% is 0.12."""
    text = unicodedata.normalize("NFKC", cell).translate(_PLAIN).casefold().strip(" '")
    if len(text) > 1 and text in _TRUTH:  # single letters are more often categories
        return float(_TRUTH[text])
    parts = _NUMBER[decimal].fullmatch(_ACCOUNTANTS_MINUS.sub(r"-\1\2", text))
    if not parts or parts[2] in ("", decimal):
        return math.nan
    digits = re.sub(f"[^0-9{decimal}]", "", parts[2]).replace(",", ".")
    return float(parts[1] + digits + (parts[3] or "")) / (100 if parts[4] else 1)


def is_number(cell: str) -> bool:
    return any(not math.isnan(number(cell, decimal)) for decimal in ".,")


def numbers(cells: Sequence[str], decimal: str) -> FloatArray:
    """``number`` of each cell, of shape (n,); quick for a plain column."""
    if not re.search("[^-+0-9eE" + decimal + "]", "".join(cells)):
        with suppress(ValueError):
            return np.array([cell.replace(",", ".") for cell in cells], dtype=np.float64)
    return np.array([number(cell, decimal) for cell in cells])


def proven_decimal(cells: Iterable[str]) -> str:
    """The decimal mark of the first cell that has only one reading, as 0,5 has; or else ""."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [decimal for decimal in ".," if not math.isnan(number(cell, decimal))]
            if len(marks) == 1:
                return marks[0]
    return ""

"""The one writer of CSV: a spreadsheet opens it safely, and it reads back unchanged."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# Text that already looks protected is protected again, so that the mark can always be removed.
# A plain negative number is no formula, and is left alone.
_FORMULA = re.compile(r"'*(?!-[0-9]+(?:\.[0-9]+)?\Z)(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_bytes(header: Iterable[object], rows: Iterable[Sequence[object]]) -> bytes:
    """Text stays text, numbers stay numbers, booleans become 1 and 0, and None an empty cell.

    Excel needs a byte-order mark to see UTF-8; plain ASCII gets none.
    """
    buffer = io.StringIO(newline="")
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def frame_csv(frame: "pd.DataFrame") -> bytes:
    """A DataFrame without its index. Missing values become empty cells."""
    cells = frame.astype(object).where(frame.notna(), None)
    return csv_bytes(frame.columns, cells.itertuples(index=False, name=None))


def _cell(value: object) -> object:
    if isinstance(value, bool | np.bool_):
        return int(value)
    if value is None or isinstance(value, int | float | np.number):
        return value
    return protect(str(value))

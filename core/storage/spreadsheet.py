"""Writing CSV that a spreadsheet opens safely, and that reads back unchanged."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from subsetlab.core.storage.atomic import replacing

# Text that already looks protected is protected again, so that the mark can always be removed.
# A plain negative number is no formula, and is left alone.
_FORMULA = re.compile(r"'*(?!-[0-9]+(?:\.[0-9]+)?\Z)(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(file: Path | TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write to an open text file, or to a path as UTF-8, all at once or not at all.

    Text stays text, numbers stay numbers, booleans become 1 and 0, and None an empty cell.
    """
    if isinstance(file, Path):
        with replacing(file) as binary:
            binary.write(csv_bytes(header, rows))
        return
    writer = csv.writer(file)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """The file's bytes. Excel needs a byte-order mark to see UTF-8; plain ASCII gets none."""
    buffer = io.StringIO(newline="")
    write_csv(buffer, header, rows)
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def _cell(value: object) -> object:
    if isinstance(value, bool | np.bool_):
        return int(value)
    if value is None or isinstance(value, int | float | np.number):
        return value
    return protect(str(value))

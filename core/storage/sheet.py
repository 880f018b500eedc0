"""Reading delimited text as spreadsheets save it: any common encoding, separator and preamble."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.spreadsheet import unprotect

# A file on disk, or an upload's name and content.
Source: TypeAlias = Path | tuple[str, bytes]

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 10_000
HEADER_WITHIN = 50

_SEPARATORS = ",;\t|"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or an archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed",
    b"%PDF": "a PDF",
}
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a"
_QUOTED_AS_TEXT = re.compile(r'="(.*)"', re.DOTALL)  # ="007", which keeps a spreadsheet's zeros


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Path) else source[0]


def read_source(source: Source, limit: int) -> bytes:
    """The content, refused unread when it is over ``limit`` bytes."""
    too_large = LimitError(f"{source_name(source)} is over the limit of {limit // 10**6} MB.")
    if isinstance(source, Path):
        try:
            if source.stat().st_size > limit:
                raise too_large
            with source.open("rb") as file:
                content = file.read() if source.is_file() else file.read(limit + 1)
        except OSError as error:
            raise InputError(f"{source} could not be read: {error.strerror}.") from error
    else:
        content = source[1]
    if len(content) > limit:
        raise too_large
    return content


def clean_text(cell: str) -> str:
    """A name as it was meant: no padding, no protection, one Unicode form."""
    text = cell.strip().strip(_INVISIBLE).strip()
    if quoted := _QUOTED_AS_TEXT.fullmatch(text):
        text = quoted[1]
    return unicodedata.normalize("NFC", unprotect(text).strip())


def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_]+", " ", name.casefold())


def quote(text: str) -> str:
    """A cell for a message: on one line, and short."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:60])
    return f"“{shown}{'…' if len(text) > 60 else ''}”"


class Sheet:
    """A table whose header is the first row that holds all the ``required`` columns."""

    def __init__(self, source: Source, required: Sequence[str]) -> None:
        self.name = source_name(source)
        self.notes: list[str] = []
        self._content = read_source(source, MAX_BYTES)
        self._encoding = self._find_encoding()
        self.separator, self.header_row, self.header = self._find_header(required)
        if len(self.header) > MAX_COLUMNS:
            raise LimitError(f"{self.name} has over {MAX_COLUMNS:,} columns, which is the limit.")
        self._keys = [column_key(name) for name in self.header]
        self._positions: dict[str, list[int]] = {}
        for position, key in enumerate(self._keys):
            self._positions.setdefault(key, []).append(position)

    def position(self, column: str) -> int | None:
        positions = self._positions.get(column_key(column), [])
        if len(positions) > 1:  # x and X may both be features: then the spelling decides
            positions = [at for at in positions if self.header[at] == column]
            if len(positions) != 1:
                raise self.error(self.header_row, f"two columns are called {quote(column)}")
        return positions[0] if positions else None

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}.")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row of data, as wide as the header, with its number as a spreadsheet shows it."""
        width, count = len(self.header), 0
        for number, cells in self._records(self.separator, strict_after=self.header_row):
            if number > MAX_ROWS:
                raise LimitError(f"{self.name} has over {MAX_ROWS:,} rows, which is the limit.")
            if number <= self.header_row or not any(map(clean_text, cells)):
                continue
            if any(map(clean_text, cells[width:])):
                raise self.error(
                    number,
                    f"there are more cells than the header's {width}. Name every column, and put "
                    f"quotes round a value that contains {quote(self.separator)}",
                )
            cells = cells[:width] + [""] * (width - len(cells))
            if not self._repeats_header(cells):
                count += 1
                yield number, cells
        if count == 0:
            raise InputError(f"{self.name} has a header but no rows.")

    def _repeats_header(self, cells: list[str]) -> bool:
        """Files joined end to end keep their headers."""
        pairs = zip(cells, self._keys, strict=True)
        return all(column_key(clean_text(cell)) == key for cell, key in pairs)

    def _records(self, separator: str, strict_after: int | None) -> Iterator[tuple[int, list[str]]]:
        lines = io.TextIOWrapper(io.BytesIO(self._content), self._encoding, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        number = 0
        try:
            for number, cells in enumerate(reader, start=1):
                spans_lines = reader.line_num > number
                if spans_lines and strict_after is not None and number > strict_after:
                    self._check_quotes(number, cells, separator)
                yield number, cells
        except csv.Error as error:
            if strict_after is not None:
                cause = "a cell is too long; a quotation mark is probably never closed"
                raise self.error(number + 1, cause) from error

    def _check_quotes(self, number: int, cells: list[str], separator: str) -> None:
        """A quotation mark left open swallows the rows after it into one cell."""
        for cell in cells:
            later_lines = cell.splitlines()[1:]
            if any(line.count(separator) >= len(self.header) - 1 for line in later_lines):
                raise self.error(number, "a quotation mark is opened and not closed")

    def _find_header(self, required: Sequence[str]) -> tuple[str, int, list[str]]:
        nearest: set[str] = set()
        for separator in _SEPARATORS:
            for number, cells in islice(self._records(separator, None), HEADER_WITHIN):
                names = [clean_text(cell) for cell in cells[: 2 * MAX_COLUMNS]]
                while names and not names[-1]:
                    names.pop()
                if names and column_key(names[0].lstrip("# ")) in required:
                    names[0] = names[0].lstrip("# ")  # NumPy writes the header as a comment
                found = set(required) & {column_key(name) for name in names}
                if len(found) == len(required) and sum(map(bool, names)) > 1:
                    return separator, number, names
                nearest = max(nearest, found, key=len)
        missing = [column for column in required if column not in nearest]
        if not missing:
            raise InputError(f"{self.name} has no column beside {quote(required[0])}.")
        raise InputError(
            f"{self.name} has no column called {' or '.join(map(quote, missing))}. One of the "
            f"first {HEADER_WITHIN} rows must be a header with {', '.join(required)}, "
            "separated by commas, semicolons or tabs."
        )

    def _find_encoding(self) -> str:
        content = self._content
        if not content.strip():
            raise InputError(f"{self.name} is empty.")
        for signature, kind in _NOT_TEXT.items():
            if content.startswith(signature):
                raise InputError(f"{self.name} is {kind}, not a text table. Save it as CSV.")
        marked = [name for mark, name in _MARKS.items() if content.startswith(mark)]
        if marked:
            encodings = marked[:1]
        elif 10 * (start := content[:400]).count(0) > len(start):
            little = start[1::2].count(0) > start[::2].count(0)
            encodings = ["utf-16-le" if little else "utf-16-be"]
        else:
            encodings = ["utf-8-sig", "cp1252", "mac-roman"]
        for encoding in encodings:
            try:
                if "\0" in content.decode(encoding):
                    break
            except UnicodeDecodeError:
                continue
            if not encoding.startswith("utf"):
                self.notes.append(
                    f"{self.name} is not UTF-8, and was read as Western European text. "
                    "If names look wrong, save it as “CSV UTF-8”."
                )
            return encoding
        raise InputError(f"{self.name} is damaged or is not text. Save it as “CSV UTF-8”.")

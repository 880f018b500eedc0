"""A text table or a workbook as named columns of text, wherever its header stands."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.spreadsheet import unprotect
from subsetlab.core.types import Progress, no_progress

if TYPE_CHECKING:  # model files need this module at start-up, and pandas is slow to import
    import pandas as pd

# A file on disk, or an upload's name and content.
Source: TypeAlias = Path | tuple[str, bytes]

MAX_BYTES = 500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 60_000_000
MAX_ROW_BYTES = 2_000_000
HEADER_WITHIN = 50

# What other tools call our columns, as patterns of ``column_key``, the likeliest first.
_NUMBERED = r"(s(?= this))?( ?(id|no|nr|n|num|number|index|code|name|thisn|thisrepn))?"
SYNONYMS = {
    "item": ["(item|alt|alternative|stimulus|image|file)( ?(id|no|name))?", "id"],
    "shown": ["(items )?(shown|offered|displayed|presented)", "items|options|alternatives"],
    "selected": ["(items )?(selected|chosen|picked)", "choices?|selection|picks?"],
    "trial": [f"(trial|choice ?set|situation){_NUMBERED}|chid"],
    "participant": [
        f"(participant|subject|subj|respondent|person){_NUMBERED}",
        f"(user|rater|observer|annotator|worker|student|customer|individual){_NUMBERED}",
        "(prolific )?pid|response ?id|ppt|sub|sbj",
    ],
}
BLOCK = re.compile(f"(block|session|run|round|wave|day|phase|list){_NUMBERED}")
# What pandas, R and people call a column of row names or row numbers.
UNNAMED = re.compile(r"|(unnamed:|x|)( [0-9]+)+|x|index|level 0|row ?(names?|id|no)?|#|nr? ?|no ?")

# A table has too few words to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PADDING = " \t\r\n\xa0\u202f\u3000\ufeff\u200b\u200e\u200f\x1a"
_QUOTED_AS_TEXT = re.compile(r'="(.*)"', re.DOTALL)  # ="007", which keeps a spreadsheet's zeros
_CELLS_AT_ONCE = 1_000_000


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


def load_table(source: Source) -> tuple[str, bytes]:
    """Its name and content, within those limits that can be checked without parsing it."""
    name, content = source_name(source), read_source(source, MAX_BYTES)
    if not content.strip():
        raise InputError(f"{name} is empty.")
    if not content.startswith(_WORKBOOKS):
        lines = 1 + max(content.count(end, 0, -2) for end in (b"\n", b"\r"))
        require_within(name, MAX_ROWS, lines, "rows")
        require_within(name, MAX_ROW_BYTES, max(map(len, content.splitlines())), "bytes in a row")
    return name, content


def require_within(file_name: str, limit: int, count: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{file_name} has over {limit:,} {what}, which is the limit.")


def clean_text(cell: str) -> str:
    """A name as it was meant: no padding, no protection, one Unicode form."""
    text = cell.strip().strip(_PADDING)
    if quoted := _QUOTED_AS_TEXT.fullmatch(text):
        text = quoted[1]
    return unicodedata.normalize("NFC", unprotect(text).strip())


def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_.]+", " ", name.casefold())


def quote(text: str) -> str:
    """A cell for a message: on one line, and short."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:60])
    return f"“{shown}{'…' if len(text) > 60 else ''}”"


def first_few(texts: Sequence[str], most: int = 5) -> str:
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" * (len(texts) > most))


class Table:
    """The table under the first row that has all the columns of one of the ``layouts``.

    ``cells`` holds text. Its columns are positions, and its index numbers the rows as a
    spreadsheet does. ``roles`` gives the positions of the columns that ``SYNONYMS`` lists.
    """

    def __init__(
        self, source: Source, *layouts: Sequence[str], progress: Progress = no_progress
    ) -> None:
        self.name, content = load_table(source)
        self.notes: list[str] = []
        self.separator = ""  # a workbook has none
        if content.startswith(_WORKBOOKS):
            cells = self._read_workbook(content, layouts)
        else:
            cells = self._read_text(self._as_utf8(content), layouts, progress)
        self.cells = self._body(cells.set_axis(cells.index + 1))
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            self._positions.setdefault(column_key(name), []).append(position)
        for role in self.roles:
            self.position(role)  # refuses a second column of that name

    def position(self, column: str) -> int | None:
        positions = self._positions.get(column_key(column), [])
        if len(positions) > 1:  # x and X may both be features: then the spelling decides
            positions = [at for at in positions if self.header[at] == column]
            if len(positions) != 1:
                raise self.error(self.header_row, f"two columns are called {quote(column)}")
        return positions[0] if positions else None

    def names(self, position: int) -> "pd.Series":
        """A column of ids or words, each as ``clean_text`` gives it."""
        column = self.cells[position]
        return column.map({cell: clean_text(cell) for cell in column.unique()}).astype(object)

    def required_names(self, position: int, what: str) -> "pd.Series":
        names = self.names(position)
        if (empty := names == "").any():
            raise self.error(empty.idxmax(), f"the {what} is empty; every row needs one")
        return names

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}.")

    def skip(self, rows: Sequence[int], what: str) -> None:
        """Leave rows out, and say so."""
        if len(rows):
            self.cells = self.cells.drop(rows)
            listed = f"row{'s' * (len(rows) > 1)} {first_few([str(row) for row in rows])}"
            self.notes.append(f"Skipped {listed} of {self.name}: {what}.")
        if self.cells.empty:
            raise InputError(f"{self.name} has a header but no rows of data.")

    def _as_utf8(self, content: bytes) -> bytes:
        import chardet

        found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
        encoding = found["encoding"]
        if not encoding or "\0" in (text := content.decode(encoding, "backslashreplace")):
            raise InputError(f"{self.name} is damaged or is not a table. Save it as “CSV UTF-8”.")
        if not (encoding.lower().startswith("utf") or content.isascii()):
            self.notes.append(
                f"{self.name} is not UTF-8, and was read as Western European text. "
                "If names look wrong, save it as “CSV UTF-8”."
            )
        return text.encode()

    def _read_text(
        self, content: bytes, layouts: Sequence[Sequence[str]], progress: Progress
    ) -> "pd.DataFrame":
        import pandas as pd

        start = content[:MAX_ROW_BYTES].decode(errors="ignore")
        heads = {separator: list(_first_rows(start, separator)) for separator in ",;\t|"}
        self.separator = self._find_header(heads, layouts)
        width = max(len(self.header), *map(len, heads[self.separator]))
        require_within(self.name, MAX_COLUMNS, width, "columns")
        require_within(self.name, MAX_CELLS, width * max(map(content.count, b"\n\r")), "cells")
        file, chunks = io.BytesIO(content), []
        try:
            for chunk in pd.read_csv(
                file,
                sep=self.separator,
                names=range(width + 1),  # a spare column shows a row that is too long
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=_CELLS_AT_ONCE // width,
            ):
                chunks.append(chunk)
                progress(file.tell() / len(content), f"Reading {self.name}")
        except pd.errors.ParserError as error:
            if unclosed := re.search(r"starting at row (\d+)", str(error)):
                raise self._unclosed_quote(int(unclosed[1]) + 1) from error
            if too_long := re.search(r"in line (\d+)", str(error)):
                raise self._too_many_cells(int(too_long[1])) from error
            raise InputError(f"{self.name} is damaged: {error}") from error
        cells = pd.concat(chunks)
        if b'"' in content:  # two stray quotation marks swallow the rows between them
            swallowed = rf"[\r\n](?:[^\r\n]*?[{self.separator}]){{{min(len(self.header) - 1, 9)}}}"
            for position in cells:
                if (found := cells[position][self.header_row :].str.contains(swallowed)).any():
                    raise self._unclosed_quote(found.idxmax() + 1)
        return cells

    def _read_workbook(self, content: bytes, layouts: Sequence[Sequence[str]]) -> "pd.DataFrame":
        import pandas as pd
        from python_calamine import CalamineError

        try:
            sheets = pd.read_excel(
                io.BytesIO(content),
                None,
                header=None,
                dtype=str,
                na_filter=False,
                engine="calamine",
            )
        except CalamineError as error:
            raise InputError(f"{self.name} could not be read as a workbook: {error}.") from error
        heads = {title: cells[:HEADER_WITHIN].values.tolist() for title, cells in sheets.items()}
        title = self._find_header(heads, layouts)
        require_within(self.name, MAX_COLUMNS, sheets[title].shape[1], "columns")
        if sum(map(bool, heads.values())) > 1:
            self.notes.append(f"Read the sheet {quote(title)} of {self.name}.")
        return sheets[title]

    def _find_header(
        self, heads: dict[str, list[list[str]]], layouts: Sequence[Sequence[str]]
    ) -> str:
        """Which of these readings of the first rows has the header. Our own names come first."""
        nearest: set[str] = set()
        for leniency, layout in product(range(3), layouts):
            found = []
            for reading, rows in heads.items():
                for number, cells in enumerate(rows, start=1):
                    header = _header(cells, rows[number : number + 3] if leniency == 2 else [])
                    roles = _roles(header, leniency)
                    if roles.keys() >= set(layout) and sum(map(bool, header)) > (leniency < 2):
                        found.append((reading, number, header))
                        break
                    if leniency == 2 and len(header) > 1:  # only the table's first row will do
                        break
                    nearest = max(nearest, roles.keys() & set(layouts[0]), key=len)
            if found:
                # A workbook may hold features and choices: the features have fewer of our columns.
                reading, self.header_row, self.header = min(
                    found, key=lambda each: len(_roles(each[2], 1).keys() - set(layout))
                )
                self.roles = _roles(self.header, max(leniency, 1))
                return reading
        if not (missing := [column for column in layouts[0] if column not in nearest]):
            raise InputError(f"{self.name} has no column beside {quote(layouts[0][0])}.")
        raise InputError(
            f"{self.name} has no column called {' or '.join(map(quote, missing))}. One of the "
            f"first {HEADER_WITHIN} rows must be a header with {', '.join(layouts[0])}."
        )

    def _body(self, cells: "pd.DataFrame") -> "pd.DataFrame":
        """The rows of data: no titles, empty rows, or headers of files joined end to end."""
        cells = cells[self.header_row :].apply(lambda column: column.str.strip(_PADDING))
        filled, width = (cells != "").to_numpy(dtype=bool), len(self.header)
        if (too_long := filled[:, width:].any(axis=1)).any():
            raise self._too_many_cells(cells.index[too_long.argmax()])
        cells = cells.iloc[filled.any(axis=1), :width]
        keys, last = list(map(column_key, self.header)), self.header[-1].lower()
        repeats = [
            row
            for row, *texts in cells[cells[width - 1].str.lower() == last].itertuples()
            if [column_key(clean_text(text)) for text in texts] == keys
        ]
        if len(repeats) == len(cells):
            raise InputError(f"{self.name} has a header but no rows.")
        return cells.drop(repeats)

    def _too_many_cells(self, row: int) -> InputError:
        cause = f"there are more cells than the header's {len(self.header)}. Name every column"
        if self.separator:
            cause += f", and put quotes round a value that contains {quote(self.separator)}"
        return self.error(row, cause)

    def _unclosed_quote(self, row: int) -> InputError:
        return self.error(row, "a quotation mark is opened and not closed")


def _first_rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from islice(rows, HEADER_WITHIN)
    except csv.Error:  # with the wrong separator, a wide row is one overlong cell
        return


def _header(cells: list[str], rows_below: list[list[str]]) -> list[str]:
    """A row as column names. Where no name marks it out, only the rows below can."""
    names = [clean_text(cell) for cell in cells[: MAX_COLUMNS + 1]]
    while names and not names[-1]:
        names.pop()
    if names and column_key(names[0].lstrip("# ")) in SYNONYMS:
        names[0] = names[0].lstrip("# ")  # NumPy writes the header as a comment
    if len(names) > 1 and names[0] and {len(row) for row in rows_below} == {len(cells) + 1}:
        names.insert(0, "")  # R's write.table puts no heading over the row names
    is_title = any(cell.strip() for row in rows_below for cell in row[len(names) :])
    return [] if is_title else names


def _roles(header: list[str], leniency: int) -> dict[str, int]:
    """By our own names; from a leniency of 1 by synonyms too; at 2, row names are the items."""
    keys = [column_key(name) for name in header]
    roles = {role: keys.index(role) for role in SYNONYMS if role in keys}
    for role, patterns in SYNONYMS.items() if leniency else ():
        for pattern in map(re.compile, patterns):
            for position, key in enumerate(keys):
                if pattern.fullmatch(key) and position not in roles.values():
                    roles.setdefault(role, position)
    if leniency and "selected" in roles and "id" in keys and keys.index("id") != roles.get("item"):
        # xlogit calls the trial "id"; beside a trial, as in mlogit's data, it is the person.
        roles.setdefault("participant" if "trial" in roles else "trial", keys.index("id"))
    if leniency == 2 and len(keys) > 1 and UNNAMED.fullmatch(keys[0]):
        roles.setdefault("item", 0)
    return roles

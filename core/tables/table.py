"""A text table or a workbook as named columns of text, wherever its header stands."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.spreadsheet import unprotect
from subsetlab.core.wording import listed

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
NUMBERED = r"(s(?= this))?( ?(id|no|nr|n|num|number|index|code|name|thisn|thisrepn))?"
ROLES = {
    "item": ["item ?(id|no)", "(item|alt|alternative|stimulus|image|file)( ?(id|no|name))?", "id"],
    "shown": ["(items )?(shown|offered|displayed|presented)", "items|options|alternatives"],
    "selected": ["(items )?(selected|chosen|picked)", "choices?|selection|picks?"],
    "trial": ["trials thisn", f"(trial|choice ?set|situation){NUMBERED}", "chid|(obs|case)( ?id)?"],
    "participant": [
        f"(participant|subject|subj|respondent|person){NUMBERED}",
        f"(user|rater|observer|annotator|worker|student|customer|individual){NUMBERED}",
        "(prolific )?pid|response ?id|ppt|sub|sbj",
    ],
    "available": ["av|avail|availability"],
}
# What pandas, R and people call a column of row names or row numbers.
ROW_NAMES = re.compile(
    r"(?i)|(unnamed:|x|)([ .]+[0-9]+)+|x|id|index|level_0|row.?(names?|id)|#|n[or]"
)

# A table has too few words to tell one code page from another, so only the commonest is offered.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PADDING = " \t\r\n\xa0\u202f\u3000\ufeff\u200b\u200e\u200f\x1a"
_QUOTING = " Name every column, and put a pair of quotes round a value that holds the separator."
_QUOTED_AS_TEXT = re.compile(r'="(.*)"', re.DOTALL)  # ="007", which keeps a spreadsheet's zeros


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file. Each option applies to whichever tables it fits."""

    decimal: str = ""  # "." or ","
    sheet: Sequence[str] = ()
    column: Mapping[str, str] = field(default_factory=dict)  # a column's name, by role
    keep: Sequence[str] = ()  # columns that are features, whatever they look like
    ignore: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # what the user calls each option


DEFAULTS = ReadOptions()


class _Naming(IntEnum):
    """How a header may name its columns. Each level also allows those before it."""

    OURS = 0
    SYNONYMS = 1
    ROW_NAMES = 2  # as R writes them: the first column holds the items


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


def read_columns(source: Source, required: Sequence[str]) -> tuple["pd.DataFrame", tuple[str, ...]]:
    """Every named column as clean text, indexed by the rows' numbers; and notes.

    The ``required`` columns, named in lower case, have those names however the file spells them.
    """
    table = Table(source, required)
    frame = table.cells.apply(lambda column: table.names(column.name))
    return frame.rename(columns={table.roles[role]: role for role in required}), tuple(table.notes)


def require_within(file_name: str, limit: int, count: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{file_name} has over {limit:,} {what}, which is the limit.")


def clean_text(cell: str) -> str:
    """A name as it was meant: no padding, no protection, one Unicode form."""
    text = cell.strip().strip(_PADDING)
    if formula := _QUOTED_AS_TEXT.fullmatch(text):
        text = formula[1]
    return unicodedata.normalize("NFC", unprotect(text).strip())


def column_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\s_.]+", " ", name.casefold())


def is_among(name: str, names: Sequence[str]) -> bool:
    return column_key(name) in (column_key(clean_text(each)) for each in names)


def quote(text: str) -> str:
    """A cell for a message: on one line, and short."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:60])
    return f"“{shown}{'…' if len(text) > 60 else ''}”"


def quoted(texts: Sequence[str]) -> str:
    return listed([quote(text) for text in texts])


class Table:
    """The table under the first row that has all the columns of one of the ``layouts``.

    ``cells`` holds text under the columns' names, and numbers the rows as a spreadsheet does.
    ``roles`` gives the name of the column that plays each role.
    """

    def __init__(
        self, source: Source, *layouts: Sequence[str], options: ReadOptions = DEFAULTS
    ) -> None:
        self.name, content = load_table(source)
        self.options, self._layouts = options, layouts
        self.notes: list[str] = []
        self.stored_numbers: dict[str, float] = {}  # a workbook's own, by their text
        is_workbook = content.startswith(_WORKBOOKS)
        cells = self._read_workbook(content) if is_workbook else self._read_text(content)
        self.cells = self._body(cells.set_axis(cells.index + 1))

    def names(self, column: str) -> "pd.Series":
        """A column of ids or words, each as ``clean_text`` gives it."""
        cells = self.cells[column]
        return cells.map({cell: clean_text(cell) for cell in cells.unique()}).astype(object)

    def advice(self, option: str, purpose: str) -> str:
        """A sentence on the option that settles an ambiguity, if the user has that option."""
        label = self.options.labels.get(option)
        return f" To {purpose}, use {label}." if label else ""

    def error(self, row: int, cause: str, advice: str = "") -> InputError:
        return InputError(f"{self.name}, row {row}: {cause}.{advice}")

    def skip(self, rows: "pd.Series", what: str) -> None:
        """Leave out the rows that are true in ``rows``, and say so."""
        if numbers := rows.index[rows].tolist():
            self.cells = self.cells.drop(numbers)
            plural = "s" * (len(numbers) > 1)
            self.notes.append(f"Skipped row{plural} {listed(numbers)} of {self.name}: {what}.")
            if self.cells.empty:
                raise InputError(f"{self.name} has a header but no rows of data: {what}.")

    def _read_text(self, content: bytes) -> "pd.DataFrame":
        import chardet
        import pandas as pd

        found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
        encoding = found["encoding"]
        if not encoding or "\0" in (text := content.decode(encoding, "backslashreplace")):
            raise InputError(f"{self.name} is damaged or is not a table. Save it as “CSV UTF-8”.")
        if not (encoding.lower().startswith("utf") or content.isascii()):
            self.notes.append(
                f"{self.name} is not UTF-8, and was read as Western European text. "
                "If names look wrong, save it as “CSV UTF-8”."
            )
        heads = {each: list(_first_rows(text[:MAX_ROW_BYTES], each)) for each in ",;\t|"}
        separator = self._adopt_header(heads)[0]
        width = max(map(len, heads[separator]))
        self._require_size(max(map(text.count, "\n\r")), width)
        try:
            cells = pd.read_csv(
                io.BytesIO(text.encode()), sep=separator, names=range(width + 1), dtype=str,
                na_filter=False, skip_blank_lines=False, skipinitialspace=True,
            )  # fmt: skip
        except pd.errors.ParserError as error:
            cause = str(error).rpartition("error: ")[2].strip()
            raise InputError(f"{self.name} cannot be read: {cause}.{_QUOTING}") from error
        # Two stray quotation marks swallow the rows between them.
        a_row = rf"[\r\n](?:[^\r\n]*?[{separator}]){{{min(sum(map(bool, self.header[1:])), 9)}}}"
        for position in cells if '"' in text else ():
            if (swallowed := cells[position][self.header_row :].str.contains(a_row)).any():
                raise self.error(swallowed.idxmax() + 1, "a quotation mark is not closed")
        return cells

    def _read_workbook(self, content: bytes) -> "pd.DataFrame":
        from subsetlab.core.tables.workbook import read_sheets

        sheets = read_sheets(self.name, content, self.options.sheet)
        heads = {
            title: cells[:HEADER_WITHIN].astype(str).to_numpy().tolist()
            for title, cells in sheets.items()
        }
        title, *others = self._adopt_header(heads)
        if others:
            raise InputError(
                f"{self.name} has such a table on several sheets: {quoted([title, *others])}."
                f"{self.advice('sheet', 'name the one to read') or ' Hide all but one.'}"
            )
        if sum(map(bool, heads.values())) > 1:
            self.notes.append(f"Read the sheet {quote(title)} of {self.name}.")
        cells = sheets[title]
        self._require_size(*cells.shape)
        self.stored_numbers = {str(x): x for x in cells.to_numpy().flat if isinstance(x, float)}
        return cells.astype(str)

    def _require_size(self, rows: int, columns: int) -> None:
        require_within(self.name, MAX_COLUMNS, columns, "columns")
        require_within(self.name, MAX_CELLS, rows * columns, "cells")

    def _adopt_header(self, heads: Mapping[str, list[list[str]]]) -> list[str]:
        """The separators or sheets whose first rows hold the header. The first one's is adopted."""
        heads = {
            reading: [[clean_text(cell) for cell in row[: MAX_COLUMNS + 1]] for row in head]
            for reading, head in heads.items()
        }
        for naming, layout in product(_Naming, self._layouts):
            found = {
                reading: (number, self._roles(head[number - 1], max(naming, _Naming.SYNONYMS)))
                for reading, head in heads.items()
                if (number := self._header_row(head, naming, layout))
            }
            if found:
                break
        else:
            raise self._no_header([row for head in heads.values() for row in _above_data(head)])
        # A workbook may hold features and choices: the features have no answers.
        best = [each for each, (_, roles) in found.items() if "selected" not in roles] or [*found]
        self.header_row, candidates = found[best[0]]
        self.header = heads[best[0]][self.header_row - 1]
        for role, names in candidates.items():
            if len(names) > 1 and (role in layout or "selected" in layout):
                cause = f"{quoted(names)} could each be the column {quote(role)}"
                raise self.error(self.header_row, cause, self.advice("column", "say which"))
        self.roles = {role: names[0] for role, names in candidates.items()}
        return best

    def _header_row(self, head: list[list[str]], naming: _Naming, layout: Sequence[str]) -> int:
        """The number of the first row that has the layout's columns, and two in all; or 0."""
        for number, row in enumerate(head if naming == _Naming.OURS else _above_data(head), 1):
            roles = self._roles(row, naming)
            names = {*filter(None, row), *roles.get("item", ())}  # R's row names have no name
            if roles.keys() >= set(layout) and len(names) > 1:
                return number
        return 0

    def _no_header(self, rows: list[list[str]]) -> InputError:
        """An error that names what the likeliest of these rows lacks."""
        layout, found = self._layouts[0], (self._roles(row, _Naming.SYNONYMS) for row in rows)
        lacks = ([role for role in layout if role not in roles] for roles in found)
        fewest = min(lacks, key=len, default=list(layout))
        missing = " or ".join(map(quote, fewest))
        return InputError(
            f"{self.name} has no column {f'called {missing}' if missing else 'beside the first'}. "
            f"One of the first {HEADER_WITHIN} rows must be the header."
            f"{self.advice('column', 'read another column in its place')}"
        )

    def _roles(self, header: list[str], naming: _Naming) -> dict[str, list[str]]:
        """The columns that could play each role. The options come first, then our own names."""
        others = [*self.options.keep, *self.options.ignore]
        free = {name: column_key(name) for name in header if name and not is_among(name, others)}
        given = [(role, clean_text(name)) for role, name in self.options.column.items()]
        given += [(role, role) for role in [*ROLES, *self._layouts[0]]]
        patterns = [(role, re.escape(column_key(name))) for role, name in given]
        if naming >= _Naming.SYNONYMS:
            patterns += [(role, pattern) for role in ROLES for pattern in ROLES[role]]
            # xlogit calls the trial "id"; beside a trial, as in mlogit's data, it is the person.
            patterns += [("trial", "id"), ("participant", "id")]
        roles: dict[str, list[str]] = {}
        for role, pattern in patterns:
            matches = re.compile(pattern).fullmatch
            applies = pattern != "id" or role == "item" or "selected" in roles
            if role not in roles and applies and (names := [n for n in free if matches(free[n])]):
                roles[role] = names
                free = {name: key for name, key in free.items() if name not in names}
        first, *rest = header or [""]
        if naming == _Naming.ROW_NAMES and rest and all(rest) and ROW_NAMES.fullmatch(first):
            roles.setdefault("item", [first])
        return roles

    def _body(self, cells: "pd.DataFrame") -> "pd.DataFrame":
        """The named columns, without titles, empty rows, or headers of files joined end to end."""
        cells = cells[self.header_row :].apply(lambda column: column.str.strip(_PADDING))
        filled = (cells != "").to_numpy(dtype=bool)
        named: dict[str, int] = {}
        for at, name in zip_longest(range(cells.shape[1]), self.header):
            if name and name in named:
                raise self.error(self.header_row, f"two columns are called {quote(name)}")
            if name or (at == 0 and "" in self.roles.values()):
                named[name] = at
            elif named and filled[:, at].any():  # before the first name, it is a saved index
                row = cells.index[filled[:, at].argmax()]
                raise self.error(row, "there is a value in a column that has no name", _QUOTING)
        kept = {name: at for name, at in named.items() if not is_among(name, self.options.ignore)}
        cells = cells.iloc[:, list(kept.values())].set_axis(list(kept), axis=1)
        cells = cells[filled[:, list(kept.values())].any(axis=1)]
        keys, last = list(map(column_key, kept)), list(kept)[-1]
        repeats = [
            row
            for row, *texts in cells[cells[last].str.lower() == last.lower()].itertuples()
            if [column_key(clean_text(text)) for text in texts] == keys
        ]
        if len(repeats) == len(cells):
            raise InputError(f"{self.name} has a header but no rows.")
        return cells.drop(repeats)


def _above_data(rows: list[list[str]]) -> list[list[str]]:
    """The rows up to the first full one. Below it, a cell such as "image" or "x" is data."""
    filled = [sum(map(bool, row)) for row in rows]
    return rows[: filled.index(max(filled)) + 1] if rows else []


def _first_rows(text: str, separator: str) -> Iterator[list[str]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # with the wrong separator, a wide row is one overlong cell
        yield from islice(rows, HEADER_WITHIN)

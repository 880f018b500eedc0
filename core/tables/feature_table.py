"""A table with a row for each item: its numbers and categories, and the features they become."""

import re
import unicodedata
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from subsetlab.core.errors import InputError
from subsetlab.core.tables import numerals
from subsetlab.core.tables.choice_table import SUMMARY, Items, trial_keys
from subsetlab.core.tables.table import (
    MAX_CELLS,
    UNNAMED,
    Source,
    Table,
    clean_text,
    column_key,
    first_few,
    quote,
    require_within,
)
from subsetlab.core.types import FloatArray, Progress, no_progress, stage

MAX_ITEMS = 500_000
MAX_CATEGORIES = 50

_ID = re.compile(r"\w\S*")
_REMARKS = re.compile(r"(note|comment|remark|description)s?")
# In a long table these record the answer, and would give it away.
_ANSWER = re.compile(r"position|row|column|predicted|accepted|clicks?( .*)?|rt|response .*")
_SAMPLED_CELLS = 100  # of a column, to tell numbers from words
_LONG_ENOUGH_TO_COUNT = 10  # rows: in fewer, 1, 2, 3 may well be measurements


@dataclass(frozen=True, eq=False)
class FeatureTable:
    items: Items
    columns: tuple[str, ...]  # a category's are called colour=red, colour=blue
    values: FloatArray
    notes: tuple[str, ...]


def read_features(
    source: Source, columns: Sequence[str] | None = None, progress: Progress = no_progress
) -> FeatureTable:
    """``item``, then features. Given a model's ``columns``, just those are made, in that order."""
    sheet = Table(source, ["item"], progress=stage(progress, 0, 0.5))
    items, frame = _read(sheet, columns, stage(progress, 0.5, 1))
    _note_gaps(sheet, frame)
    if columns is None:
        columns = [name for title in frame for name in _feature_names(frame[title])]
        if len(set(columns)) < len(columns):
            raise sheet.error(sheet.header_row, "a column has the name of another's category")
    else:
        _note_new_categories(sheet, frame, columns)
    require_within(sheet.name, MAX_CELLS, len(frame) * len(columns), "numbers")
    values = feature_values(frame.fillna(frame.mean(numeric_only=True)), columns, sheet.name)
    return FeatureTable(items, tuple(columns), values, tuple(sheet.notes))


def read_attributes(source: Source) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The same table by item, with its categories as text and its gaps left open; and notes."""
    sheet = Table(source, ["item"])
    items, frame = _read(sheet, None, no_progress)
    if len(set(items.names)) < len(frame):
        raise InputError(f"{sheet.name} must have one row for each item.")
    return frame.set_axis(list(items.names)), tuple(sheet.notes)


def feature_values(frame: pd.DataFrame, columns: Sequence[str], label: str) -> FloatArray:
    """A model's ``columns`` from a DataFrame, by name: colour=red is 1 where colour is red."""
    titles = {column_key(str(title).strip()): title for title in frame.columns}
    values = np.empty((len(frame), len(columns)), order="F")
    for at, name in enumerate(columns):
        key, category = _source_of(name, titles.keys())
        if key not in titles:
            raise InputError(f"{label}: there is no column {quote(name.partition('=')[0])}.")
        column = frame[name if name in frame.columns else titles[key]]
        if category is not None:
            column = column.isin(
                [each for each in column.unique() if _word_key(str(each)) == _word_key(category)]
            )
        try:
            values[:, at] = column
        except (TypeError, ValueError) as error:
            raise InputError(f"{label}: column {quote(name)} must hold numbers.") from error
    return np.ascontiguousarray(values)


def _source_of(name: str, keys: Container[str]) -> tuple[str, str | None]:
    """The key of the column that a feature is made from, and the category that it stands for."""
    if column_key(name) not in keys:
        for sign in re.finditer("=", name):
            if (key := column_key(name[: sign.start()])) in keys:
                return key, name[sign.end() :]
    return column_key(name), None


def _word_key(word: str) -> str:
    """What two spellings of one category have in common."""
    return unicodedata.normalize("NFKC", clean_text(word)).casefold().removesuffix(".")


def _feature_names(column: pd.Series) -> list[str]:
    if column.dtype == float:
        return [str(column.name)]
    return [f"{column.name}={category}" for category in sorted(column.dropna().unique())]


def _read(
    sheet: Table, columns: Sequence[str] | None, progress: Progress
) -> tuple[Items, pd.DataFrame]:
    """A row for each item, indexed by where it stands in the file."""
    _skip_margins(sheet)
    names = sheet.required_names(sheet.roles["item"], "item")
    # A long table, as mlogit and xlogit take, gives an item's features again in every trial.
    is_long = "trial" in sheet.roles and ("selected" in sheet.roles or not names.is_unique)
    if not is_long and (again := names.duplicated()).any():
        item = names[again.idxmax()]
        cause = f"item {quote(item)} is already in row {(names == item).idxmax()}"
        raise sheet.error(again.idxmax(), cause)
    require_within(sheet.name, MAX_ITEMS, names.nunique(), "items")
    keys = trial_keys(sheet, names) if is_long else pd.DataFrame(index=names.index)
    numeric, text = _all_columns(sheet, keys) if columns is None else _named_columns(sheet, columns)
    marks, parsed = _decimal_marks(sheet, numeric), {}
    for done, at in enumerate(positions := sorted([*numeric, *text])):
        progress(done / len(positions), f"Reading the numbers in {sheet.name}")
        parsed[sheet.header[at]] = (
            _categories(sheet, at) if at in text else _numbers(sheet, at, marks)
        )
    frame = pd.DataFrame(parsed)
    if columns is None:
        frame = _without_counters(sheet, frame)
    content = pd.DataFrame({"item": names})
    if is_long:
        content["features"] = pd.util.hash_pandas_object(frame, index=False)
    first = ~content.duplicated()
    if names[first].is_unique:
        rows = pd.Series(
            range(first.sum()), pd.MultiIndex.from_arrays([names[first]], names=["item"])
        )
    else:  # the features change between trials, as prices do
        rows = content.groupby(list(content), sort=False).ngroup()
        rows.index = pd.MultiIndex.from_frame(keys.assign(item=names))
    rows = rows[~rows.index.duplicated()]
    return Items(sheet.name, tuple(names[first]), rows), frame[first]


def _skip_margins(sheet: Table) -> None:
    """Units under the header; totals and footnotes under the table; screens without an item."""
    item_at = sheet.roles["item"]
    top = sheet.cells.head(4).drop(columns=item_at)
    numeric = top.map(numerals.is_numeric)
    # A saved index may number the units too.
    has_numbers = numeric.drop(columns=0, errors="ignore").any(axis=1).to_numpy()
    if first := has_numbers.argmax():
        words = ~top[:first].map(str.casefold).isin({*numerals.MISSING, *numerals.AS_NUMBERS})
        labels = sheet.cells[item_at][:first].str.strip("[]()").str.lower()
        is_item = ~labels.isin({*numerals.MISSING, "unit", "units", "id"})
        if ((words & numeric.iloc[first]).sum(axis=1) > is_item).all():
            sheet.skip(top.index[:first], "units or descriptions")
    if "trial" in sheet.roles and "selected" in sheet.roles:
        sheet.skip(sheet.cells.index[sheet.cells[item_at] == ""], "no item")
    margin = []
    for row, cells in sheet.cells[:1:-1].head(10).iterrows():
        is_footnote = not _ID.fullmatch(cells[0]) and len(cells) > 2 and not any(cells[1:])
        if cells[item_at] and not (is_footnote or SUMMARY.fullmatch(cells[item_at].casefold())):
            break
        margin.append(row)
    # An item may be called Total, so the rows must also be what they say.
    if margin and _summarises(sheet.cells.loc[margin], sheet.cells.drop(margin)):
        sheet.skip(margin[::-1], "totals or footnotes")


def _summarises(margin: pd.DataFrame, body: pd.DataFrame) -> bool:
    stated = [at for at in margin if any(map(numerals.is_numeric, margin[at]))]
    for at, mark in product(stated[:20], ".,"):
        with suppress(numerals.NumberError):
            values = numerals.parse_numbers(body[at][~_missing(body[at])].tolist(), mark)
            given = numerals.parse_numbers(list(filter(numerals.is_numeric, margin[at])), mark)
            if (
                len(values)
                and np.isclose(given[:, None], [values.sum(), values.mean()], 0.01, 0.005).any()
            ):
                return True
    return not stated


def _all_columns(sheet: Table, trials: pd.DataFrame) -> tuple[list[int], list[int]]:
    """The positions of the columns of numbers, and of categories."""
    numeric, text, records, unusable = [], [], [], []
    item_at = sheet.roles["item"]
    trial = trials.groupby(list(trials)).ngroup() if trials.shape[1] else None
    for at, name in enumerate(sheet.header):
        present = sheet.cells[at][~_missing(sheet.cells[at])]
        if at == item_at or not (name or (at > item_at and len(present))):
            continue
        if not name:
            raise sheet.error(present.index[0], "there is a value in a column that has no name")
        sheet.position(name)  # refuses a second column of that name
        sample = present.iloc[:: max(1, len(present) // _SAMPLED_CELLS)].tolist()
        if _is_record(sheet, at, sample, trial):
            records.append(quote(name))
        elif sample and (
            2 * sum(map(numerals.is_numeric, sample)) >= len(sample)
            or all(numerals.is_numeric(c) or c.casefold() in numerals.AS_NUMBERS for c in sample)
        ):
            numeric.append(at)
        elif (
            2 <= _categories(sheet, at).nunique() <= min(MAX_CATEGORIES, len(present) * 2 / 3)
            and 2 * len(present) > len(sheet.cells)
            and not _REMARKS.fullmatch(column_key(name))
        ):
            text.append(at)
        else:
            unusable.append(quote(name))
    if not numeric and not text:
        raise sheet.error(sheet.header_row, "no column beside “item” holds numbers or categories")
    for names, remark in (
        (records, "describe the trial or its answer, and are no features"),
        (unusable, "hold neither numbers nor a few repeated categories, and were ignored"),
        ([quote(sheet.header[at]) for at in text], "hold categories"),
    ):
        if names:
            sheet.notes.append(f"These columns of {sheet.name} {remark}: {first_few(names)}.")
    return numeric, text


def _is_record(sheet: Table, at: int, sample: list[str], trial: pd.Series | None) -> bool:
    key = column_key(sheet.header[at])
    is_answer = at == sheet.roles.get("selected") and None not in map(numerals.truth, sample)
    if is_answer or key in ("trial", "selected") or trial is None:
        return is_answer or key in ("trial", "selected")
    if _ANSWER.fullmatch(key) or (key == "score" and sheet.position("predicted") is not None):
        return True
    pairs = pd.DataFrame({"trial": trial, "cell": sheet.cells[at]})
    return not trial.is_unique and pairs.drop_duplicates()["trial"].is_unique


def _named_columns(sheet: Table, columns: Sequence[str]) -> tuple[list[int], list[int]]:
    keys = {column_key(name): name for name in sheet.header}
    numeric: set[int] = set()
    text: set[int] = set()
    missing = []
    for name in columns:
        key, category = _source_of(name, keys)
        if (at := sheet.position(name if category is None else keys[key])) is None:
            missing.append(quote(name.partition("=")[0] or name))
        else:
            (numeric if category is None else text).add(at)
    if missing:
        listed = first_few(list(dict.fromkeys(missing)))
        cause = f"the model was trained with columns that are missing here: {listed}"
        raise sheet.error(sheet.header_row, cause)
    used = {*numeric, *text, *sheet.roles.values()}
    if unused := [quote(name) for at, name in enumerate(sheet.header) if name and at not in used]:
        sheet.notes.append(
            f"Columns that the model does not use were ignored: {first_few(unused)}."
        )
    return sorted(numeric), sorted(text)


def _missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(numerals.MISSING)


def _decimal_marks(sheet: Table, positions: list[int]) -> str:
    """The marks that are decimal in a cell such as 1,234 or 1.234: the other cells decide."""
    if not sheet.separator:
        return "."
    if proved := numerals.decimal_marks(sheet.cells[at].tolist() for at in positions):
        return proved.pop() if len(proved) == 1 else ""
    cells = (cell for at in positions for cell in sheet.cells[at].unique().tolist())
    doubtful = next(
        (cell for cell in cells if len(set(numerals.readings(cell).values())) > 1), None
    )
    if doubtful is None or ("." in doubtful and sheet.separator != ";"):
        return "."
    if sheet.separator != ";":
        return ""
    sheet.notes.append(
        f"In {sheet.name}, {quote(doubtful)} and the like were read as decimals. "
        "If they are thousands, save the numbers without separators."
    )
    return "." if "." in doubtful else ","


def _numbers(sheet: Table, at: int, marks: str) -> pd.Series:
    cells, name = sheet.cells[at], quote(sheet.header[at])
    present = cells[~_missing(cells)]
    if present.empty:
        raise sheet.error(sheet.header_row, f"column {name} is empty")
    try:
        values = numerals.parse_numbers(present.tolist(), marks)
    except numerals.NumberError as error:
        row = present.index[error.position]
        raise sheet.error(row, f"{quote(cells[row])} in column {name} {error}") from error
    return pd.Series(values, present.index).reindex(cells.index)


def _categories(sheet: Table, at: int) -> pd.Series:
    """Red and red are one category, under the spelling that comes first."""
    words = sheet.names(at).mask(_missing(sheet.cells[at]))
    spellings: dict[str, str] = {}
    unique = words.dropna().unique()
    return words.map({word: spellings.setdefault(_word_key(word), word) for word in unique}).astype(
        object
    )


def _without_counters(sheet: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """A saved index counts the rows; once they are sorted or filtered, only its name tells."""
    counters = []
    for name, column in frame.items():
        if column.dtype == float and (column.to_numpy() % 1 == 0).all() and column.is_unique:
            key, leads = column_key(name), name in sheet.header[: sheet.roles["item"]]
            counts = column.iloc[0] in (0, 1) and (column.diff()[1:] == 1).all()
            named = bool(UNNAMED.fullmatch(key)) and not (key == "x" and {"y", "Y"} & set(frame))
            if (
                key == "id"
                or (named and (leads or len(key) > 4))
                or (counts and (leads or len(column) >= _LONG_ENOUGH_TO_COUNT))
            ):
                counters.append(name)
    if len(counters) in (0, frame.shape[1]):
        return frame
    listed = first_few([quote(name) for name in counters])
    sheet.notes.append(
        f"These columns of {sheet.name} only number the rows, and were ignored: {listed}."
    )
    return frame.drop(columns=counters)


def _note_gaps(sheet: Table, frame: pd.DataFrame) -> None:
    rows, positions = frame.isna().to_numpy().nonzero()
    if len(rows):
        shown = zip(frame.index[rows[:5]], frame.columns[positions[:5]], strict=True)
        cells = ", ".join(f"{quote(name)} in row {row}" for row, name in shown)
        sheet.notes.append(
            f"Values missing from {sheet.name} were filled in with their column's mean, or left "
            f"in no category: {cells}{f' and {len(rows) - 5:,} more' * (len(rows) > 5)}."
        )


def _note_new_categories(sheet: Table, frame: pd.DataFrame, columns: Sequence[str]) -> None:
    known = {column_key(_word_key(name)) for name in columns}
    made = [name for title in frame for name in _feature_names(frame[title])]
    if new := [quote(name) for name in made if column_key(_word_key(name)) not in known]:
        sheet.notes.append(
            f"The model has not seen these, so they count as none: {first_few(new)}."
        )

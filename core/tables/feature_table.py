"""A table with a row for each item: its numbers and categories, and the features they become."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from subsetlab.core.errors import InputError
from subsetlab.core.tables import numerals
from subsetlab.core.tables.choice_table import (
    TOTAL,
    Items,
    follows,
    is_missing,
    skip_unavailable,
    trial_keys,
)
from subsetlab.core.tables.table import (
    DEFAULTS,
    MAX_CELLS,
    ROW_NAMES,
    ReadOptions,
    Source,
    Table,
    clean_text,
    column_key,
    is_among,
    quote,
    quoted,
    require_within,
)
from subsetlab.core.types import FloatArray, Progress, no_progress, stage
from subsetlab.core.wording import listed

MAX_ITEMS = 500_000
MAX_CATEGORIES = 50
MAX_MAGNITUDE = 1e30
MAX_EMPTY_SHARE = 0.5

# In a long table: what would give the answer away, and where on the screen an item stood.
_ANSWER = re.compile(r"predicted|(suggestion )?accepted|starred|clicks?( .*)?|rt|response .*")
_PLACE = re.compile(r"position|row|column|alt")
_SAMPLED_CELLS = 30  # of a column, to tell numbers from words


@dataclass(frozen=True, eq=False)
class FeatureTable:
    header: tuple[str, ...]  # of the file
    items: Items
    columns: tuple[str, ...]  # a category's are called colour=red, colour=blue
    values: FloatArray
    notes: tuple[str, ...]


def read_features(
    source: Source,
    columns: Sequence[str] | None = None,
    options: ReadOptions = DEFAULTS,
    progress: Progress = no_progress,
) -> FeatureTable:
    """``item``, then features. Given a model's ``columns``, just those are made, in that order."""
    table = Table(source, ["item"], options=options)
    items, frame = _read(table, columns, stage(progress, 0.5, 1))
    made = [name for title in frame for name in _feature_names(frame[title])]
    if columns is None:
        columns = made
        if len(set(made)) < len(made):
            raise table.error(table.header_row, "a column has the name of another's category")
    known = {column_key(_word_key(name)) for name in columns}
    if new := [name for name in made if column_key(_word_key(name)) not in known]:
        table.notes.append(f"The model has not seen these, so they count as none: {quoted(new)}.")
    require_within(table.name, MAX_CELLS, len(frame) * len(columns), "numbers")
    values = feature_values(_filled(table, frame), columns, table.name)
    return FeatureTable(tuple(table.header), items, tuple(columns), values, tuple(table.notes))


def read_attributes(source: Source) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The same table by item, with its categories as text and its gaps left open; and notes."""
    table = Table(source, ["item"])
    items, frame = _read(table, None, no_progress)
    if len(set(items.names)) < len(frame):
        raise InputError(f"{table.name} must have one row for each item.")
    return frame.set_axis(list(items.names)), tuple(table.notes)


def feature_values(frame: pd.DataFrame, columns: Sequence[str], label: str) -> FloatArray:
    """A model's ``columns`` from a DataFrame, by name: colour=red is 1 where colour is red."""
    frame = frame.rename(columns=lambda title: clean_text(str(title)))
    values = np.empty((len(frame), len(columns)), order="F")
    for at, (title, category) in enumerate(_sources(columns, frame.columns, label)):
        column = frame[title]
        if category == "NA" and column.isna().any():
            raise InputError(
                f"{label}: column {quote(title)} has gaps, which may be its category “NA”. "
                "Read the table with keep_default_na=False."
            )
        if category is not None:
            column = column.isin(
                [each for each in column.unique() if _word_key(str(each)) == _word_key(category)]
            )
        try:
            values[:, at] = column
        except (TypeError, ValueError) as error:
            raise InputError(f"{label}: column {quote(title)} must hold numbers.") from error
    return np.ascontiguousarray(values)


def _filled(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with means in its gaps, or "" among categories. A note names the cells."""
    rows, columns = frame.isna().to_numpy().nonzero()
    if len(rows) == 0:
        return frame
    gaps = map("{} in row {}".format, frame.columns.map(quote)[columns], frame.index[rows])
    table.notes.append(
        f"Values missing from {table.name} were filled in with their column's mean, or left "
        f"in no category: {listed([*gaps])}."
    )
    return frame.fillna(dict.fromkeys(frame, "") | frame.mean(numeric_only=True).to_dict())


def _sources(
    features: Sequence[str], titles: Iterable[str], label: str
) -> list[tuple[str, str | None]]:
    """For each feature, the column that it is made from and the category that it stands for."""
    spelt = {title: title for title in titles}  # x and X may both be features
    spelt = {column_key(title): title for title in spelt} | spelt
    found, missing = [], []
    for name in features:
        for end in (len(name), *(sign.start() for sign in re.finditer("=", name))):
            if title := spelt.get(name[:end]) or spelt.get(column_key(name[:end])):
                found.append((title, name[end + 1 :] or None))
                break
        else:
            missing.append(name.partition("=")[0] or name)
    if missing:
        raise InputError(
            f"{label}: there is no column {quoted(sorted(set(missing)))}, which the model needs."
        )
    return found


def _word_key(word: str) -> str:
    """What two spellings of one category have in common."""
    return unicodedata.normalize("NFKC", clean_text(word)).casefold().removesuffix(".")


def _feature_names(column: pd.Series) -> list[str]:
    if column.dtype == float:
        return [str(column.name)]
    return [f"{column.name}={category}" for category in sorted(column.dropna().unique())]


def _read(
    table: Table, columns: Sequence[str] | None, progress: Progress
) -> tuple[Items, pd.DataFrame]:
    """The items, and their numbers and categories, indexed by their rows in the file."""
    item = table.roles["item"]
    is_margin = table.cells[item].str.fullmatch(r"(?i)|\W?units?\W?")
    if table.cells.shape[1] > 2:
        is_margin |= (table.cells.drop(columns=item) == "").all(axis=1)
    # A long table, as mlogit and xlogit take, gives an item's features again in every trial.
    is_long = "trial" in table.roles and (
        "selected" in table.roles or table.cells[item][~is_margin].duplicated().any()
    )
    if is_long:
        table.skip(is_margin & is_missing(table.cells[table.roles["trial"]]), "no trial")
        skip_unavailable(table)
    table.skip(is_margin[table.cells.index], "no item or no values, as in units and footnotes")
    names = table.names(item)
    if not is_long and (again := names.duplicated()).any():
        name = names[again.idxmax()]
        cause = f"item {quote(name)} is already in row {(names == name).idxmax()}"
        raise table.error(again.idxmax(), cause)
    require_within(table.name, MAX_ITEMS, names.nunique(), "items")
    keys = trial_keys(table) if is_long else pd.DataFrame(index=names.index)
    parsed = _all_columns(table, names, keys) if columns is None else _model_columns(table, columns)
    numeric = [title for title, words in parsed.items() if words is None]
    frame = pd.DataFrame(parsed | _numbers(table, numeric, progress))
    table.skip(_totals(names, frame[numeric]), "totals")
    frame, names, keys = (each.loc[table.cells.index] for each in (frame, names, keys))
    content = pd.DataFrame({"item": names})
    if is_long:
        content["features"] = pd.util.hash_pandas_object(frame, index=False)
    first = ~content.duplicated()
    rows = content.groupby(list(content), sort=False).ngroup()
    # Features may change between trials, as prices do.
    rows.index = pd.MultiIndex.from_frame(
        content[["item"]] if names[first].is_unique else keys.assign(item=names)
    )
    return Items(table.name, tuple(names[first]), rows[~rows.index.duplicated()]), frame[first]


def _totals(names: pd.Series, numbers: pd.DataFrame) -> pd.Series:
    """Whether each row is a total. An item may be called Total, so it must also add up."""
    found = names.str.fullmatch(TOTAL).astype(bool)
    body = numbers[~found]
    for row in found.index[found]:
        given = numbers.loc[row].dropna()
        sums = [body[given.index].sum(), body[given.index].mean()]
        found[row] = len(given) > 0 and np.isclose(given, sums, 0.01, 0.005).any(axis=0).all()
    return found


def _all_columns(table: Table, items: pd.Series, keys: pd.DataFrame) -> dict[str, pd.Series | None]:
    """The columns that are features: each one's categories, or None if it holds numbers."""
    trial = keys.groupby(list(keys)).ngroup() if keys.shape[1] else None
    parsed, left_out = {}, defaultdict(list)
    # No list is shown in a long table, so a column called "options" or "items" is a feature.
    roles = {"item"} if trial is None else table.roles.keys() - {"shown"}
    for title, cells in table.cells.drop(columns=[table.roles[role] for role in roles]).items():
        present = cells[~is_missing(cells)]
        words = None if _is_numeric(present) else _categories(table, title)
        reason = _why_not_a_feature(table, title, items, trial)
        reason = reason or _why_unusable(table, title, present, words)
        if reason and not (is_among(title, table.options.keep) and len(present)):
            left_out[reason].append(title)
            continue
        parsed[title] = words
        if len(cells) > 9 and cells.iloc[0] in ("0", "1") and _counts_up(cells):
            table.notes.append(
                f"{quote(title)} rises by 1 with each row of {table.name}, and was read as a "
                f"feature.{table.advice('ignore', 'leave it out')}"
            )
    notes = [
        f"Left out {quoted(titles)} of {table.name}: {why}." for why, titles in left_out.items()
    ]
    if notes:
        notes[-1] += table.advice("keep", "make such a column a feature")
    if not parsed:
        cause = "no column beside “item” holds numbers or categories"
        raise table.error(table.header_row, cause, "".join(f" {note}" for note in notes))
    table.notes += notes
    if text := [title for title, words in parsed.items() if words is not None]:
        table.notes.append(f"These columns of {table.name} hold categories: {quoted(text)}.")
    return parsed


def _is_numeric(cells: pd.Series) -> bool:
    """Whether half the cells are numbers. If those are all words, such as "no", all must be."""
    sample = cells.iloc[:: max(1, len(cells) // _SAMPLED_CELLS)]
    if any(map(str.isdigit, "".join(sample))):
        return 2 * sum(map(numerals.is_number, sample)) >= len(sample)
    return len(cells) > 0 and all(map(numerals.is_number, cells.unique()))


def _counts_up(cells: pd.Series) -> bool:
    return all(cell == str(count) for count, cell in enumerate(cells, int(cells.iloc[0])))


def _why_not_a_feature(table: Table, title: str, items: pd.Series, trial: pd.Series | None) -> str:
    """Why a column does not describe the items, or "" if it does."""
    key, cells = column_key(title), table.cells[title]
    is_coordinate = key == "x" and is_among("y", table.header)
    if ROW_NAMES.fullmatch(title) and cells.is_unique and all(map(str.isdigit, cells)):
        return "" if is_coordinate else "it numbers the rows"
    if key in ("trial", "selected") or (
        trial is not None
        and (
            _ANSWER.fullmatch(key)
            or (key == "score" and is_among("predicted", table.header))
            or (_PLACE.fullmatch(key) and not follows(cells, items))
            or (not trial.is_unique and follows(cells, trial))
        )
    ):
        return "a record of the trial or its answer"
    return ""


def _why_unusable(table: Table, title: str, present: pd.Series, words: pd.Series | None) -> str:
    """Why nothing can be learnt from a column, or "" if something can."""
    filled = len(present) if words is None else words.count()
    if (empty := 1 - filled / len(table.cells)) > MAX_EMPTY_SHARE:
        return f"{empty:.0%} empty"
    if words is not None and (
        not 2 <= words.nunique() <= min(MAX_CATEGORIES, filled * 2 / 3)
        or re.fullmatch(r"(note|comment|remark|description)s?", column_key(title))
    ):
        return "neither numbers nor a few repeated categories"
    return ""


def _model_columns(table: Table, columns: Sequence[str]) -> dict[str, pd.Series | None]:
    """As ``_all_columns``, for the columns that a model was trained on."""
    sources = _sources(columns, table.cells, table.name)
    parsed = {
        title: _categories(table, title, (title, "NA") in sources) if category else None
        for title, category in dict(sources).items()
    }
    for title, words in parsed.items():
        empty = (is_missing(table.cells[title]) if words is None else words.isna()).mean()
        if empty > MAX_EMPTY_SHARE and (empty == 1 or not is_among(title, table.options.keep)):
            advice = table.advice("keep", "fill its gaps all the same") * int(empty < 1)
            cause = f"the model needs column {quote(title)}, which is {empty:.0%} empty"
            raise table.error(table.header_row, cause, advice)
    if unused := [title for title in table.cells if title not in {*parsed, *table.roles.values()}]:
        table.notes.append(f"Columns that the model does not use were ignored: {quoted(unused)}.")
    return parsed


def _categories(table: Table, title: str, has_NA: bool | None = None) -> pd.Series:
    """A column's categories, NaN in gaps. Red and red are one, under the first spelling."""
    words = table.names(title)
    missing = is_missing(words)
    if has_NA is None:  # among codes such as EU and AS, it is North America
        has_NA = words[~missing].drop_duplicates().str.fullmatch("[A-Z]{2,5}").all()
    words = words.mask(missing & ~(has_NA & (words == "NA")))
    spellings: dict[str, str] = {}
    first = {word: spellings.setdefault(_word_key(word), word) for word in words.dropna().unique()}
    return words.map(first).astype(object)


def _numbers(table: Table, titles: list[str], progress: Progress) -> dict[str, pd.Series]:
    """Each column's numbers. Its own cells say what 1.200 means; if they cannot, the others'."""
    typed = {}  # as text: what a workbook stores as a number is in no doubt
    for title in titles:
        cells = table.cells[title]
        stored = cells.map(table.stored_numbers).astype(float)
        typed[title] = stored, cells[stored.isna() & ~is_missing(cells)]
    proven = {title: numerals.proven_decimal(cells) for title, (_, cells) in typed.items()}
    in_file, doubtful, parsed = "".join(set(proven.values())), [], {}
    for done, (title, (stored, cells)) in enumerate(typed.items()):
        progress(done / len(titles), f"Reading the numbers in {table.name}")
        decimal = table.options.decimal or proven[title]
        if not decimal and (either := cells.str.fullmatch(numerals.AMBIGUOUS)).any():
            row = either.idxmax()
            # 1.234 and 2.345 are how any program writes decimals; 1.200 beside 950 is not.
            is_plain = not in_file and cells.str.contains(".", regex=False).all()
            if len(decimal := "." if is_plain else in_file) != 1:
                raise table.error(
                    row,
                    f"the {'point' if '.' in cells[row] else 'comma'} in {quote(cells[row])}, in "
                    f"column {quote(title)}, may mark decimals or may group thousands",
                    table.advice("decimal", "say which mark is decimal")
                    or " Save the numbers with a decimal point, and without grouping.",
                )
            value = numerals.number(cells[row], decimal)
            doubtful.append(f"{quote(cells[row])} in {quote(title)} as {value:g}")
        values = pd.Series(numerals.numbers(cells.tolist(), decimal or "."), cells.index)
        if (bad := values.isna()).any():
            cause = f"{quote(cells[bad.idxmax()])} in column {quote(title)} is not a number"
            like = f" with a decimal {'comma' if decimal == ',' else 'point'}"
            raise table.error(bad.idxmax(), cause + like * numerals.is_number(cells[bad.idxmax()]))
        parsed[title] = stored.fillna(values)
        if (huge := parsed[title].abs() > MAX_MAGNITUDE).any():
            cause = f"column {quote(title)} is beyond the limit of ±{MAX_MAGNITUDE:g}"
            raise table.error(huge.idxmax(), cause)
    if doubtful:
        table.notes.append(
            f"A mark in {table.name} may be decimal or may group thousands. Read "
            f"{listed(doubtful)}.{table.advice('decimal', 'say which mark is decimal')}"
        )
    return parsed

"""A table of trials: which items each showed, and which of them were picked."""

import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core.errors import InputError
from subsetlab.core.tables.numerals import MISSING, truth
from subsetlab.core.tables.table import (
    DEFAULTS,
    NUMBERED,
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
from subsetlab.core.types import Example, IndexArray
from subsetlab.core.wording import listed

MAX_TRIAL_SIZE = 5_000
CHOICE_LAYOUTS = ["trial", "item", "selected"], ["shown", "selected"]
TOTAL = re.compile(
    r"(?i)(\S+ |sub)?(totals?|sum|summe|somme|gesamt|totale|totaal|suma|mean|average|mittelwert"
    r"|moyenne):?"
)
# mlogit's chid divides a trial that has several picks.
_BLOCK = re.compile(f"(block|session|run|round|wave|day|phase|list){NUMBERED}|chid")


class Items(NamedTuple):
    """The items of a feature table."""

    file_name: str
    names: tuple[str, ...]  # of each row
    rows: pd.Series  # by item; where features change between trials, by trial and item


class Trial(NamedTuple):
    key: tuple[str, ...]  # its participant, block and number, as far as the file has them
    example: Example  # rows of the feature table
    order: tuple[int, ...]  # where each item comes among all those in the file


class Trials(NamedTuple):
    header: tuple[str, ...]  # of the file
    key_columns: tuple[str, ...]
    trials: list[Trial]
    notes: tuple[str, ...]


def read_choices(source: Source, items: Items, options: ReadOptions = DEFAULTS) -> Trials:
    """``trial,item,selected`` with a row for each item, or ``shown,selected`` with lists."""
    return _read(Table(source, *CHOICE_LAYOUTS, options=options), items, answered=True)


def read_sets(source: Source, items: Items, options: ReadOptions = DEFAULTS) -> Trials:
    """The same without ``selected``."""
    return _read(Table(source, ["trial", "item"], ["shown"], options=options), items, False)


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(MISSING)


def follows(values: pd.Series, keys: pd.Series) -> bool:
    """Whether each key always comes with the same value."""
    return bool(values.groupby(keys).nunique().max() == 1)


def _truths(cells: pd.Series) -> pd.Series:
    return cells.map({cell: truth(cell) for cell in cells.unique()})


def skip_unavailable(table: Table) -> None:
    """Leave out the rows marked as not on offer, which xlogit and Biogeme list all the same."""
    if (column := table.roles.get("available")) is None:
        return
    cells = table.cells[column]
    available = _truths(cells)
    absent = available.eq(False)
    picked = table.cells.get(table.roles.get("selected"), cells)[absent].map(truth).eq(True)
    if len(wrong := cells.index[available.isna()].union(picked.index[picked])):
        cause = f"{quote(column)} is {quote(cells[wrong[0]])}, but must be 1 or 0, and 1 for a pick"
        raise table.error(wrong[0], cause, table.advice("keep", "make it a feature"))
    table.skip(absent, f"not on offer, according to {quote(column)}")


def trial_keys(table: Table) -> pd.DataFrame:
    """The columns that together tell one trial from another, since numbers often restart."""
    rows = table.cells.index
    trial = pd.Series(range(1, len(rows) + 1), rows).astype(str)
    if "trial" in table.roles:
        trial = table.names(table.roles["trial"])
        if (missing := is_missing(trial)).any():
            row = missing.idxmax()
            cause = f"the trial is {quote(trial[row]) if trial[row] else 'empty'}"
            raise table.error(row, f"{cause}; every row needs one")
        trial = trial.map({name: _trial_name(name) for name in trial.unique()})
    taken = [*table.roles.values(), *table.options.keep]
    groups = {"participant": table.roles["participant"]} if "participant" in table.roles else {}
    groups |= {
        name: name
        for name in table.cells
        if _BLOCK.fullmatch(column_key(name)) and not is_among(name, taken)
    }
    keys = pd.DataFrame({key: table.names(name) for key, name in groups.items()}, rows)
    keys = keys.loc[:, (keys != "").any()]
    for key, cells in keys.items():
        if (empty := cells == "").any():
            advice = table.advice("ignore", "read the file without that column")
            raise table.error(empty.idxmax(), f"the {key} is empty; every row needs one", advice)
    return keys.assign(trial=trial)


def _require_whole_trials(table: Table, keys: pd.DataFrame, items: pd.Series) -> None:
    """Refuse a "subject" or a "day" that may describe the items, in a row for each item.

    Such a column cuts trials into single items, though no trial repeats an item without it.
    """
    is_alone = ~keys.duplicated(keep=False)
    for key in keys.columns[:-1] if is_alone.any() else ():
        column, others = table.roles.get(key, key), keys.drop(columns=key)
        is_named = is_among(column, ["participant", *table.options.column.values()])
        cuts = (others.duplicated(keep=False) & is_alone).any()
        if cuts and not is_named and not others.assign(item=items).duplicated().any():
            raise table.error(
                table.header_row,
                f"{quote(column)} may describe the items, or may divide the trials",
                table.advice("ignore", "read the file without that column")
                + table.advice("keep", "make it a feature")
                + table.advice("column", "make it the participant"),
            )


def _trial_name(cell: str) -> str:
    """1.0 is trial 1."""
    whole = re.fullmatch(r"([0-9]+)([.,]0+)?", unicodedata.normalize("NFKC", cell))
    return whole[1] if whole else cell


def _read(table: Table, items: Items, answered: bool) -> Trials:
    known, roles = set(items.names), table.roles
    in_lists = "shown" in roles and (
        "trial" not in roles or column_key(roles.get("item", "id")) == "id"
    )
    column = roles["shown" if in_lists else "item"]
    _skip_rows_without_items(table, column, known)
    if in_lists:
        shown, picked = _from_lists(table, known, answered)
        keys = trial_keys(table)
        number = shown.index.to_series()  # each row is a trial, whatever it is called
    else:
        skip_unavailable(table)
        shown = table.names(column)
        if (empty := shown == "").any():
            raise table.error(empty.idxmax(), "the item is empty; every row needs one")
        keys = trial_keys(table)
        _require_whole_trials(table, keys, shown)
        number = keys.groupby(list(keys), sort=False).ngroup()
        picked = _from_rows(table, shown, number) if answered else shown == ""
        shown, number = shown[picked.index], number[picked.index]
    # One row for each item in each trial, indexed by its row in the file.
    seen = keys.loc[shown.index].assign(item=shown.to_numpy())
    rows, chosen = _feature_rows(table, seen, items), picked.to_numpy(dtype=bool)
    _check_trials(table, seen, number.to_numpy())
    trials, key_rows = [], seen[list(keys)].to_numpy()
    for order in sorted(seen.groupby(number.to_numpy()).indices.values(), key=min):
        key = tuple(key_rows[order[0]])
        person = key[0] if "participant" in keys else ""
        picks = frozenset(rows[order[chosen[order]]].tolist())
        trials.append(Trial(key, Example(tuple(rows[order].tolist()), picks, person), tuple(order)))
    if len(keys.columns) > 1 and len(trials) > keys["trial"].nunique():
        by = quoted(list(keys)[:-1])
        table.notes.append(f"Trials with the same number in {table.name} were told apart by {by}.")
    return Trials(tuple(table.header), tuple(keys), trials, tuple(table.notes))


def _skip_rows_without_items(table: Table, column: str, known: set[str]) -> None:
    """Leave out the instruction screens that experiments log, and spreadsheets' totals."""
    marked = table.cells[column].head(2).str.startswith('{"ImportId"')
    table.skip(marked[::-1].cummax()[::-1], "Qualtrics' further headers")
    cells = table.cells[~table.names(column).isin(known)]
    if cells.empty:
        return
    answer = cells[[table.roles[role] for role in ("trial", "selected") if role in table.roles]]
    # A row with a trial and an answer has lost its item, which is an error.
    is_screen = answer.apply(is_missing).any(axis=1) | ("trial" not in table.roles)
    is_total = cells.iloc[:, 0].str.fullmatch(TOTAL) | answer.map(TOTAL.fullmatch).any(axis=1)
    has_none = is_missing(cells[column]) & (is_screen | is_total)
    is_label = cells[column].str.fullmatch(TOTAL)
    table.skip(has_none | is_label, "no item, as in instructions and totals")


def _split(cell: str, known: Container[str]) -> list[str]:
    """A list's ids. They may hold commas or spaces, so the split with most known ids wins."""
    inside = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()", "{}") else cell
    splits = [[cell]]
    for separator in (",", ", ", ";", "|", "\n", None):
        parts = [clean_text(part) for part in inside.split(separator)]
        splits.append([part if part in known else part.strip("'\"") for part in parts if part])
    return max(splits, key=lambda ids: (all(i in known for i in ids), sum(i in known for i in ids)))


def _from_lists(table: Table, known: set[str], answered: bool) -> tuple[pd.Series, pd.Series]:
    """Each item shown and whether it was picked, both indexed by its trial's row."""
    answers = pd.Series("", table.cells.index)
    if answered:
        answers = table.names(table.roles["selected"])
        blank = (is_missing(answers) | (answers.str.lower() == "none")) & ~answers.isin(known)
        # Where lists have brackets, [] is how to say that nothing was picked.
        nothing = [] if answers.str.startswith("[").any() else ["", "none", "-", "–"]
        table.skip(blank & ~answers.str.lower().isin(nothing), "no answer, as when time runs out")
        answers = answers.mask(blank, "")
    seen = []
    for row, cell in table.names(table.roles["shown"]).items():
        shown, picks = _split(cell, known), _split(answers[row], known)
        if not shown:
            raise table.error(row, "no item is shown")
        if others := [item for item in picks if item not in shown]:
            raise table.error(row, f"{quote(others[0])} is selected, but is not among those shown")
        seen += [(row, item, item in picks) for item in shown]
    frame = pd.DataFrame(seen, columns=["row", "item", "picked"]).set_index("row")
    return frame["item"], frame["picked"]


def _from_rows(table: Table, items: pd.Series, trial: pd.Series) -> pd.Series:
    """Whether each row's item was picked, for the trials that were answered."""
    cells = table.names(table.roles["selected"])
    answers, empty = _truths(cells), cells == ""
    is_named = (cells == items).groupby(trial).transform("any") & answers.isna().all()
    # Empty means "not picked" only in a file that never says so in any other way.
    if empty.any() and set(answers.dropna()) == {True}:
        table.notes.append(f"In {table.name}, an empty “selected” was read as not picked.")
        cells, answers = cells.mask(empty, "0"), answers.astype(object).mask(empty, False)
    unanswered = is_missing(cells).groupby(trial).transform("all") & ~is_named
    table.skip(unanswered, "no answer, as when time runs out")
    if is_named[~unanswered].all() and follows(cells, trial):
        return (cells == items)[~unanswered]  # each row names its trial's pick, as xlogit allows
    if (unclear := answers.isna() & ~unanswered).any():
        row = unclear.idxmax()
        cause = f"“selected” is {quote(cells[row]) if cells[row] else 'empty'}"
        raise table.error(row, f"{cause}; write 1 or 0, yes or no, TRUE or FALSE")
    return answers[~unanswered]


def _feature_rows(table: Table, seen: pd.DataFrame, items: Items) -> IndexArray:
    """For each row of ``seen``, its item's row of the features."""
    by = list(items.rows.index.names)
    if not set(by) <= set(seen):
        raise InputError(
            f"In {items.file_name} the features change from trial to trial, so {table.name} "
            f"needs the same columns: {', '.join(by)}."
        )
    found = items.rows.index.get_indexer(pd.MultiIndex.from_frame(seen[by]))
    if (found < 0).any():
        at = found.argmin()
        raise table.error(seen.index[at], _unknown_item(seen["item"].iloc[at], items))
    return items.rows.to_numpy()[found]


def _unknown_item(item: str, items: Items) -> str:
    """The cause for an error. It points out an id that differs only in case or in zeros."""

    def loosely(name: str) -> str:
        return re.sub(r"[.,]0+$", "", name.casefold().lstrip("'0"))

    cause = f"item {quote(item)} is not in {items.file_name}"
    if item in items.names:
        return f"{cause} for this trial"
    similar = next((name for name in items.names if loosely(name) == loosely(item)), None)
    if similar is None:
        return cause
    return f"{cause}, which has {quote(similar)}. Ids are text and must match exactly"


def _check_trials(table: Table, seen: pd.DataFrame, numbers: IndexArray) -> None:
    """Refuse repeated items, and note odd trials. ``numbers`` gives each row's trial."""
    advice = " If numbers restart, add a “participant” or “block” column."
    if (again := pd.MultiIndex.from_arrays([numbers, seen["item"]]).duplicated()).any():
        item, trial = map(quote, seen[["item", "trial"]].iloc[again.argmax()])
        cause = f"item {item} is already in trial {trial}"
        raise table.error(seen.index[again.argmax()], cause, advice)
    sizes = np.bincount(numbers)
    require_within(table.name, MAX_TRIAL_SIZE, sizes.max(), "items in one trial")
    if alone := seen.index[sizes[numbers] == 1].tolist():
        table.notes.append(f"In {table.name}, these rows are trials of one item: {listed(alone)}.")
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    resumed = starts[pd.Index(numbers[starts]).duplicated()]
    if len(resumed) and np.diff(starts, append=len(numbers)).min() > 1:  # and not just shuffled
        table.notes.append(
            f"Trial {quote(seen['trial'].iloc[resumed[0]])} starts again in row "
            f"{seen.index[resumed[0]]} of {table.name}, and was read as one trial.{advice}"
        )

"""A table of trials: which items each showed, and which of them were picked."""

import re
import unicodedata
from collections.abc import Container
from typing import NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.tables.numerals import MISSING, truth
from subsetlab.core.tables.table import (
    BLOCK,
    Source,
    Table,
    clean_text,
    column_key,
    first_few,
    quote,
)
from subsetlab.core.types import Example, IndexArray

MAX_TRIAL_SIZE = 5_000
SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum|summe|somme|gesamt|totale|totaal|suma|mean|average|mittelwert"
    r"|moyenne|median|sd|std|min|max|count):?"
)
_TOTAL = re.compile(rf"{SUMMARY.pattern}|\S+ total|total \S+")  # a spreadsheet's "7 Total" too
_CHOICES = ["trial", "item", "selected"], ["shown", "selected"]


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
    key_columns: tuple[str, ...]
    trials: list[Trial]
    notes: tuple[str, ...]


def read_choices(source: Source, items: Items) -> Trials:
    """``trial,item,selected`` with a row for each item, or ``shown,selected`` with lists."""
    return _read(Table(source, *_CHOICES), items, answered=True)


def read_sets(source: Source, items: Items) -> Trials:
    """The same without ``selected``."""
    return _read(Table(source, ["trial", "item"], ["shown"]), items, answered=False)


def holds_choices(source: Source) -> bool:
    try:
        Table(source, *_CHOICES)
    except InputError:
        return False
    return True


def trial_keys(sheet: Table, items: pd.Series) -> pd.DataFrame:
    """The columns that together tell one trial from another, since numbers often restart."""
    trial = pd.Series(range(1, len(items) + 1), items.index).astype(str)
    if "trial" in sheet.roles:
        trial = sheet.required_names(sheet.roles["trial"], "trial")
        # Nothing else would catch a mistake here: it would only split a trial in two.
        if (missing := trial.str.lower().isin(MISSING)).any():
            row = missing.idxmax()
            raise sheet.error(row, f"the trial is {quote(trial[row])}; every row needs one")
        trial = trial.map({name: _trial_name(name) for name in trial.unique()})
    groups = {"participant": sheet.roles["participant"]} if "participant" in sheet.roles else {}
    groups |= {
        name: at for at, name in enumerate(sheet.header) if BLOCK.fullmatch(column_key(name))
    }
    keys = pd.DataFrame({name: sheet.names(at) for name, at in groups.items()}, items.index)
    keys = keys.loc[:, (keys != "").any()].assign(trial=trial)
    # A "subject" may be what a picture shows: then it follows the item, and cuts trials to pieces.
    number = keys.groupby(list(keys)).ngroup()
    sizes = number.value_counts()
    in_pieces = sizes.min() == 1 or (number != number.shift()).sum() > len(sizes)
    for name in keys.columns[:-1]:
        if column_key(sheet.header[groups[name]]) == "participant":
            sheet.required_names(groups[name], name)
        elif (keys[name] == "").any() or (in_pieces and _follows(keys[name], items)):
            del keys[name]
    return keys


def _follows(values: pd.Series, keys: pd.Series) -> bool:
    return bool(values.groupby(keys).nunique().max() == 1)


def _trial_name(cell: str) -> str:
    """1.0 is trial 1."""
    whole = re.fullmatch(r"([0-9]+)([.,]0+)?", unicodedata.normalize("NFKC", cell))
    return whole[1] if whole else cell


def _read(sheet: Table, items: Items, answered: bool) -> Trials:
    known = set(items.names)
    in_lists = "shown" in sheet.roles and not (
        {"trial", "item"} <= sheet.roles.keys()
        and column_key(sheet.header[sheet.roles["item"]]) != "id"
    )
    item_at = sheet.roles["shown" if in_lists else "item"]
    _skip_rows_without_items(sheet, item_at, known, answered)
    names = sheet.required_names(item_at, "item")
    keys = trial_keys(sheet, names)
    if in_lists or sum(item in known for item in _listed(names.iloc[0], known)) > 1:
        shown = names.map(lambda cell: _listed(cell, known))
        picked = _picked_from_lists(sheet, shown, known) if answered else False
        names = shown.explode()
        number = names.index.to_series()  # each row is a trial, whatever it is called
    else:
        number = keys.groupby(list(keys), sort=False).ngroup()
        picked = _picked_rows(sheet, names, number) if answered else False
    showings = keys.loc[names.index].assign(item=names.to_numpy())
    rows = _feature_rows(sheet, showings, items)
    table = pd.DataFrame({"number": number.to_numpy(), "item": names.to_numpy()}, names.index)
    _check_trials(sheet, table, showings["trial"].to_numpy())
    chosen = table.assign(picked=picked)["picked"].to_numpy()
    trials, key_rows = [], showings[list(keys)].to_numpy()
    for order in sorted(table.groupby("number").indices.values(), key=min):
        key = tuple(key_rows[order[0]])
        person = key[0] if "participant" in keys else ""
        picks = frozenset(rows[order[chosen[order]]].tolist())
        trials.append(Trial(key, Example(tuple(rows[order].tolist()), picks, person), tuple(order)))
    if len(keys.columns) > 1 and len(trials) > keys["trial"].nunique():
        by = " and ".join(map(quote, keys.columns[:-1]))
        sheet.notes.append(f"Trials with the same number in {sheet.name} were told apart by {by}.")
    return Trials(tuple(keys), trials, tuple(sheet.notes))


def _skip_rows_without_items(sheet: Table, item_at: int, known: set[str], answered: bool) -> None:
    """Experiments log their instruction screens as rows, and spreadsheets add totals."""
    first = sheet.cells.head(2)
    if (marked := first[item_at].str.startswith('{"ImportId"')).any():
        sheet.skip(first.index[: marked.argmax() + 1], "Qualtrics' further headers")
    names = sheet.names(item_at)
    cells = sheet.cells[~names.isin(known)].apply(lambda column: column.str.lower())
    is_blank = cells[item_at].isin(MISSING)
    labels = cells[list({0, item_at, sheet.roles.get("trial", 0)})].map(_TOTAL.fullmatch).notna()
    # Beside an item, "Max" is somebody's name.
    is_total = labels[item_at] | (labels.any(axis=1) & (is_blank | cells[item_at].str.isdigit()))
    if answered and "trial" in sheet.roles:  # an answer in a trial has lost its item: an error
        is_blank &= cells[[sheet.roles["trial"], sheet.roles["selected"]]].isin(MISSING).any(axis=1)
    sheet.skip(cells.index[is_total | is_blank], "no item, as in instructions and totals")


def _listed(cell: str, known: Container[str]) -> list[str]:
    """Ids may hold commas or spaces, so a list is split wherever that gives the most known ids."""
    inside = cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()", "{}") else cell
    splits = [[cell]]
    for separator in (",", ", ", ";", "|", "\n", None):
        parts = [clean_text(part) for part in inside.split(separator)]
        splits.append([part if part in known else part.strip("'\"") for part in parts if part])
    best = max(
        splits, key=lambda parts: (all(p in known for p in parts), sum(p in known for p in parts))
    )
    return (
        []
        if best == [cell] and cell not in known and cell.casefold() in {*MISSING, "none"}
        else best
    )


def _picked_from_lists(sheet: Table, shown: pd.Series, known: set[str]) -> list[bool]:
    picked = []
    for row, cell in sheet.names(sheet.roles["selected"]).items():
        picks = _listed(cell, known)
        if not shown[row]:
            raise sheet.error(row, "no item is shown")
        if strays := [item for item in picks if item not in shown[row]]:
            raise sheet.error(row, f"{quote(strays[0])} is selected, but is not among those shown")
        picked += [item in picks for item in shown[row]]
    return picked


def _picked_rows(sheet: Table, items: pd.Series, trial: pd.Series) -> pd.Series:
    """Empty means "not picked" only in a file that never says so in any other way."""
    cells = sheet.names(sheet.roles["selected"])
    answers, empty = cells.map({cell: truth(cell) for cell in cells.unique()}), cells == ""
    if (unclear := answers.isna() & ~empty).any():
        if _follows(cells, trial) and (cells == items).groupby(trial).any().all():
            return cells == items  # each row of a trial names its one pick, as xlogit allows
        row = unclear.idxmax()
        cause = f"“selected” is {quote(cells[row])}; write 1 or 0, yes or no, TRUE or FALSE"
        raise sheet.error(row, cause)
    if empty.any():
        if empty.all() or not answers[~empty].all():
            raise sheet.error(
                empty.idxmax(), "“selected” is empty; write 1 or 0, or remove the row"
            )
        sheet.notes.append(f"In {sheet.name}, an empty “selected” was read as not picked.")
    return answers.astype(bool) & ~empty


def _feature_rows(sheet: Table, showings: pd.DataFrame, items: Items) -> IndexArray:
    by = list(items.rows.index.names)
    if not set(by) <= set(showings):
        raise InputError(
            f"In {items.file_name} the features change from trial to trial, so {sheet.name} "
            f"needs the same columns: {', '.join(by)}."
        )
    found = items.rows.index.get_indexer(pd.MultiIndex.from_frame(showings[by]))
    if (found < 0).any():
        at = found.argmin()
        raise sheet.error(showings.index[at], _unknown_item(showings["item"].iloc[at], items))
    return items.rows.to_numpy()[found]


def _unknown_item(item: str, items: Items) -> str:
    """Ids are never matched loosely, but the usual accidents are pointed out."""

    def loosely(name: str) -> str:
        return re.sub(r"[.,]0+$", "", name.casefold().lstrip("'0"))

    cause = f"item {quote(item)} is not in {items.file_name}"
    if item in items.names:
        return f"{cause} for this trial"
    similar = next((name for name in items.names if loosely(name) == loosely(item)), None)
    if similar is None:
        return cause
    return f"{cause}, which has {quote(similar)}. Ids are text and must match exactly"


def _check_trials(sheet: Table, table: pd.DataFrame, trial_names: np.ndarray) -> None:
    """``table`` has the trial's ``number`` and the ``item`` of each showing."""
    advice = "If numbers restart, add a “participant” or “block” column"
    if (again := table.duplicated().to_numpy()).any():
        at = again.argmax()
        earlier = (table == table.iloc[at]).all(axis=1).idxmax()
        item, trial = quote(table["item"].iloc[at]), quote(trial_names[at])
        cause = f"item {item} is already in trial {trial}, in row {earlier}. {advice}"
        raise sheet.error(table.index[at], cause)
    if (over := table.groupby("number").cumcount().to_numpy() >= MAX_TRIAL_SIZE).any():
        raise LimitError(
            f"{sheet.name}, row {table.index[over.argmax()]}: trial "
            f"{quote(trial_names[over.argmax()])} has over {MAX_TRIAL_SIZE:,} items, "
            "which is the limit."
        )
    numbers = table["number"].to_numpy()
    if len(alone := table.index[np.bincount(numbers)[numbers] == 1]):
        rows = first_few([str(row) for row in alone])
        sheet.notes.append(f"In {sheet.name}, these rows are trials of a single item: {rows}.")
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    resumed = starts[pd.Index(numbers[starts]).duplicated()]
    if len(resumed) and np.diff(starts, append=len(numbers)).min() > 1:  # and not just shuffled
        sheet.notes.append(
            f"Trial {quote(trial_names[resumed[0]])} starts again in row "
            f"{table.index[resumed[0]]} of {sheet.name}, and was read as one trial. {advice}."
        )

"""A study's answers and its items' attributes, as results to show and files to take away.

Answers have a row for each tile shown, with the columns that the codebook lists.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd

from subsetlab.core.atomic import replacing
from subsetlab.core.classroom.analysis.effects import Effects, estimate_effects
from subsetlab.core.classroom.analysis.long_table import codebook, long_table
from subsetlab.core.classroom.analysis.people import people_table
from subsetlab.core.classroom.room import Room
from subsetlab.core.errors import InputError
from subsetlab.core.spreadsheet import frame_csv
from subsetlab.core.tables.feature_table import read_attributes
from subsetlab.core.tables.table import Source, clean_text, quote, source_name
from subsetlab.core.wording import listed

FILES = {
    "long": "Long table",
    "answers": "Every answer",
    "people": "People",
    "effects": "Effects",
    "codebook": "Codebook",
}
_PERSONAL_FILES = ("long", "answers", "people")  # which an erasure makes out of date
_USUAL_LEVELS = 8  # a category with more is left for the researcher to add


def item_attributes(
    answers: pd.DataFrame, built_in: Mapping[str, Mapping[str, object]], attached: Path
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The images' own attributes and those of the attached table, by item; and notes on that."""
    items = list(answers["item"].unique())
    own = pd.DataFrame([built_in.get(item, {}) for item in items], items)
    numbers = own.apply(pd.to_numeric, errors="coerce")
    own = own.assign(
        **{name: numbers[name] for name in own if numbers[name].count() == own[name].count()}
    )
    if not attached.exists():
        return own, ()
    try:
        table, notes = _matched(("the attached table", attached.read_bytes()), items)
    except InputError as error:  # an earlier version may have accepted it
        return own, (f"Not used, since it cannot be read: {error}",)
    return own.drop(columns=table.columns, errors="ignore").join(table), notes


def attach_attributes(upload: tuple[str, bytes], answers: pd.DataFrame, attached: Path) -> None:
    """Keep the table, if it describes any of the items shown."""
    items = list(answers["item"].unique())
    if _matched(upload, items)[0].isna().all(axis=None):
        raise InputError(
            f"No item of {upload[0]} was shown. Its “item” column must hold the images' names, "
            f"such as {quote(items[0])}."
        )
    with replacing(attached) as file:
        file.write(upload[1])


def _matched(source: Source, items: list[str]) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table by item, and notes. A name may lack its folder or extension, if still unique."""
    table, notes = read_attributes(source)
    paths = [PurePosixPath(clean_text(item)) for item in items]
    spellings = [(str(path), str(path.with_suffix("")), path.name, path.stem) for path in paths]
    found = pd.Series(None, items, dtype=object)
    for _, names in pd.DataFrame(spellings, items).items():
        usable = found.isna() & names.isin(table.index) & ~names.duplicated(keep=False)
        found[usable] = names[usable]
    if lacking := found.isna().sum():
        notes += (
            f"{lacking:,} of the {len(items):,} items shown are not in {source_name(source)}.",
        )
    return table.reindex(found).set_axis(items), notes


def usual_attributes(attributes: pd.DataFrame) -> list[str]:
    """Those analysed by default: the numbers, and the categories with few levels, that vary."""
    return [
        str(name)
        for name, column in attributes.items()
        if column.nunique() > 1
        and (pd.api.types.is_numeric_dtype(column) or column.nunique() <= _USUAL_LEVELS)
    ]


class Included(NamedTuple):
    """Who is analysed besides those who finished and passed every check."""

    failed: bool = False
    unfinished: bool = False


class Analysis:
    """``people`` has everyone, and says who is analysed. ``answers`` are of those people only."""

    def __init__(self, answers: pd.DataFrame, attributes: pd.DataFrame, included: Included) -> None:
        people = people_table(answers)
        failed = (people["checks_failed"] > 0) & (not included.failed)
        unfinished = ~people["finished"].fillna(True).astype(bool) & (not included.unfinished)
        self._left_out = {"failed a check": failed, "did not finish": unfinished & ~failed}
        self.people = people.assign(analysed=~(failed | unfinished))
        self.analysed = self.people[self.people["analysed"]]
        self.answers = answers[answers["participant"].isin(self.analysed["participant"])]
        self._all, self._attributes = answers, attributes

    def groups(self) -> str:
        """A sentence on how many people the results are of, and how many were left out, and why."""
        causes = [f"{out.sum():,} who {why}" for why, out in self._left_out.items() if out.any()]
        left_out = f" Left out: {listed(causes)}." if causes else ""
        return f"Analysed: {len(self.analysed):,} of {len(self.people):,} who answered.{left_out}"

    @property
    def digest(self) -> int:
        """Changes whenever ``effects`` would."""
        frames = (
            self.answers[["participant", "trial", "position", "item", "selected"]],
            self._attributes,
        )
        hashes = (int(pd.util.hash_pandas_object(frame.reset_index()).sum()) for frame in frames)
        return hash((*hashes, *self._attributes.columns))

    def effects(self) -> Effects:
        return estimate_effects(self.answers, self._attributes)

    def csv(self, file: str) -> bytes:
        """One of ``FILES``."""
        tables = {
            "long": lambda: long_table(self.answers, self._attributes),
            "answers": lambda: self._all,
            "people": lambda: self.people,
            "effects": lambda: self.effects().table,
            "codebook": lambda: codebook(self.answers, self._attributes),
        }
        return frame_csv(tables[file]())


def round_file(
    room: Room, number: int, file: str, chosen: Sequence[str], included: Included
) -> bytes:
    """One of ``FILES``, from a round's answers as they are now and that round's own attributes."""
    answers = room.answers(number, download=file in _PERSONAL_FILES)
    attributes, _ = item_attributes(
        answers, room.attributes(number), room.folder.attributes(number)
    )
    return Analysis(answers, attributes.filter(items=chosen), included).csv(file)

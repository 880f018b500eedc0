"""Looking back: the labels given, finding examples, contradictions, and the log of changes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from subsetlab.core.cycle.record import Event, Grid
from subsetlab.core.projects.catalog import Item, items_named
from subsetlab.core.projects.grid_format import read_hints
from subsetlab.core.projects.journal import Journal
from subsetlab.core.wording import counted

FILTERS = {
    "answered": "In use",
    "contradictory": "Contradictory",
    "check": "Checks",
    "skipped": "Skipped",
    "undone": "Undone",
    "deleted": "Deleted",
    "archived": "Set aside",
}


@dataclass(frozen=True)
class Contradiction:
    """An image that was picked in some grids and passed over in others, by their numbers."""

    item: int
    picked_in: list[int]
    passed_in: list[int]


@dataclass(frozen=True)
class EarlierPicks:
    picked: frozenset[int]
    late: bool  # they came from another tab, after the grid had been answered


class Given(NamedTuple):
    """A person's label for an image."""

    match: bool
    accepted: bool = False  # the model suggested it, and the person let it stand


def given_labels(grids: Sequence[Grid]) -> dict[int, Given]:
    """By item, the last answer; but an accepted suggestion never replaces a person's own label."""
    labels: dict[int, Given] = {}
    for grid in sorted(grids, key=lambda grid: grid.number):
        if grid.state == "answered" and grid.answer:
            accepted = grid.answer.accepted & grid.picked
            for item in grid.items:
                if item not in accepted or item not in labels:
                    labels[item] = Given(item in grid.picked, item in accepted)
    return labels


def contradictions(grids: Sequence[Grid]) -> list[Contradiction]:
    verdicts: dict[int, dict[bool, list[int]]] = defaultdict(lambda: {True: [], False: []})
    for grid in grids:
        if grid.state == "answered":
            for item in grid.items:
                verdicts[item][item in grid.picked].append(grid.number)
    return [
        Contradiction(item, verdict[True], verdict[False])
        for item, verdict in verdicts.items()
        if verdict[True] and verdict[False]
    ]


def matching(grids: Sequence[Grid], items: Sequence[Item], kind: str, name: str = "") -> list[Grid]:
    """The grids of one of ``FILTERS``, newest first, that hold an image with this in its name."""
    if kind == "contradictory":
        disputed = {contradiction.item for contradiction in contradictions(grids)}
        found = [g for g in grids if g.state == "answered" and disputed.intersection(g.items)]
    elif kind == "check":
        found = [grid for grid in grids if grid.state == "answered" and grid.is_check]
    elif kind == "undone":
        found = [grid for grid in grids if grid.answer and grid.state in ("open", "skipped")]
    else:
        found = [grid for grid in grids if grid.state == kind]
    if name:
        named = set(items_named(items, name))
        found = [grid for grid in found if named.intersection(grid.items)]
    return sorted(found, key=lambda grid: -grid.number)


def can_restore(grid: Grid) -> bool:
    return grid.answer is not None and grid.state != "answered"


def earlier_picks(journal: Journal) -> dict[int, list[EarlierPicks]]:
    """By grid id, the picks that it no longer holds, newest first."""
    late = {(e.grid, frozenset(e.detail["picked"])) for e in journal.events("late answer")}
    return {
        grid_id: [EarlierPicks(one.picked, (grid_id, one.picked) in late) for one in answers]
        for grid_id, answers in journal.earlier_answers().items()
    }


def replaced_by(journal: Journal, grid: Grid) -> list[Grid]:
    """The grids that were withdrawn just before this one was dealt, newest first."""
    before = (other for other in reversed(journal.grids()) if other.id < grid.id)
    return list(takewhile(lambda other: other.state == "withdrawn", before))


def change_log(journal: Journal) -> list[dict[str, object]]:
    """Every change, newest first."""
    numbers = {grid.id: grid.number for grid in journal.grids() if grid.state != "withdrawn"}
    return [
        {
            "When": datetime.fromtimestamp(event.at).strftime("%Y-%m-%d %H:%M:%S"),
            "Grid": numbers.get(event.grid or 0),
            "Change": event.kind,
            "Detail": _detail(event),
        }
        for event in reversed(journal.events())
        if event.kind not in ("dealt", "withdrawn")
    ]


def _detail(event: Event) -> str:
    detail = event.detail
    if event.kind == "settings":
        if "hints" in detail:
            detail = detail | {"hints": "; ".join(map(str, read_hints(detail["hints"]))) or "none"}
        return ", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in detail.items())
    if event.kind == "reviewed":
        return f"{len(detail['keep'])} kept, {len(detail['reject'])} rejected"
    if event.kind == "imported":
        return f"{counted(detail['labels'], 'label')} from {detail['name']}"
    if event.kind == "audit":
        return f"{len(detail['sample']):,} of the model's {counted(detail['by_model'], 'label')}"
    if "before" in detail:
        before, after = set(detail["before"]), set(detail["picked"])
        return f"{len(after - before)} added, {len(before - after)} removed"
    return f"{len(detail['picked'])} picked" if "picked" in detail else ""

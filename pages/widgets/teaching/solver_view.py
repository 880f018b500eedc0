"""A walk through the cutting plane: the picture, what has just happened, and the gap."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from subsetlab.core.workflows.teaching.walkthrough import (
    Beat,
    Submitted,
    Walk,
    submitted_walk,
    toy_walk,
)
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.drawings import (
    Series,
    line_chart,
    plane,
    round_above,
    score_strip,
)
from subsetlab.pages.widgets.teaching.markup import box, legend, text
from subsetlab.pages.widgets.teaching.narration import Narration, of_submitted, of_toy
from subsetlab.pages.widgets.teaching.stage import Stage, kept


@dataclass
class _Place:
    """Where this tab is in a walk."""

    walk: Walk
    at: int = 0
    flipped: set[tuple[int, int]] = field(default_factory=set)

    def move(self, by: int) -> None:
        self.at = min(max(self.at + by, 0), len(self.walk.beats) - 1)

    def flip(self, number: int, position: int) -> None:
        self.flipped ^= {(number, position)}
        self.walk, self.at = toy_walk(self.flipped), 0


def toy_screen(stage: Stage, occasion: Hashable = None, extras: Sequence[str] = ()) -> str:
    """The walk starts again when ``occasion`` changes."""
    place = kept("toy-walk", occasion, lambda: _Place(toy_walk()))
    walk, beat = place.walk, place.walk.beats[place.at]

    def clicking(number: int, at: int) -> str:
        return stage.does(f"point {number} {at}", partial(place.flip, number, at))

    key = legend("● picked", "○ passed over", "Shaded: SVM_OS picks", "Click a point to change it")
    picture = box("column", plane(walk, beat, clicking), key)
    return _screen(stage, place, picture, _panel(walk, beat, of_toy(walk, beat)), extras)


def submitted_screen(stage: Stage, submitted: Submitted, extras: Sequence[str] = ()) -> str:
    grid, labeller = submitted.grid, submitted.labeller
    subject, items = (grid.token, labeller.journal.revision()), grid.deal.items
    walk = kept("grid-walk", subject, partial(submitted_walk, submitted))
    if walk is None:
        why = "It was a check grid" if grid.is_check else "Learning is off"
        words = f"{why}, so no model trained on it. Submit another grid, and come back."
        panel = box("card column", text("Your click added no constraint", "h2"), text(words))
        tiles = markup.board(labeller.collection, items, ticked=grid.picked)
        return box("screen", box("split", box("column", tiles), panel), markup.controls(extras))
    # It opens on the first constraint, or on the news that there is none.
    place = kept("grid-place", subject, partial(_Place, walk, 1))
    beat = walk.beats[place.at]
    changed = np.flatnonzero(beat.step.subset != walk.masks[0] if beat.step else [])
    tags = {items[at]: "dropped" if items[at] in grid.picked else "added" for at in changed}
    tiles = markup.board(
        labeller.collection,
        items,
        ticked=grid.picked,
        starred={items[at] for at in np.flatnonzero(walk.ground_sets[0] @ beat.weights > 0)},
        faded=set(items) - grid.picked - set(tags) if tags else set(),
        tags=tags,
    )
    key = legend(f"Last grid on {submitted.page}", "✓ you picked", "★ SVM_OS picks now")
    credit = [] if labeller.collection.drawn else labeller.collection.credits
    picture = box(
        "column", tiles, key, score_strip(walk, beat), *(text(c, "small") for c in credit)
    )
    panel = _panel(walk, beat, of_submitted(walk, beat, grid.deal.setup))
    return _screen(stage, place, picture, panel, extras)


def _screen(stage: Stage, place: _Place, picture: str, panel: str, extras: Sequence[str]) -> str:
    last = len(place.walk.beats) - 1
    move, ahead, behind = place.move, place.at < last, place.at > 0
    buttons = [
        stage.button(
            "Next", partial(move, 1), "Enter ArrowRight Space", primary=True, enabled=ahead
        ),
        stage.button("Back", partial(move, -1), "ArrowLeft", enabled=behind),
        stage.button("Finish", partial(move, last), "End", enabled=ahead),
        stage.button("From the start", partial(move, -last), "Home", enabled=behind),
    ]
    return box("screen", box("split", picture, panel), markup.controls(buttons, extras))


def _panel(walk: Walk, beat: Beat, narration: Narration) -> str:
    series = [
        Series("Cost of this model", "svmos", [bounds.primal for bounds in beat.bounds]),
        Series("Least possible", "person", [bounds.dual for bounds in beat.bounds]),
    ]
    top = round_above(max(bounds.primal for bounds in walk.beats[-1].bounds))
    steps = (0, max(walk.constraints, 2))
    return box(
        "card column",
        text(narration.title, "h2"),
        text(narration.words),
        text(narration.formula, "p", "formula") if narration.formula else "",
        text(f"Gap: {beat.bounds[-1].gap:.1%}", "h3", "low"),
        box(
            "column gap-chart",
            line_chart(series, "Constraints added", steps, (380, 180), top, True),
        ),
    )

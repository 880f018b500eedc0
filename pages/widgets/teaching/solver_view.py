"""A walk through Algorithm 1: the picture, what has just happened, the code and the gap."""

import math
from dataclasses import dataclass, field
from functools import partial
from html import escape

import numpy as np

from subsetlab.core.charts import Series
from subsetlab.core.cycle.training import Trained
from subsetlab.core.projects.collection import Collection
from subsetlab.core.teaching.walkthrough import CODE, EPSILON, Beat, Walk, last_grid_walk, toy_walk
from subsetlab.pages.widgets.charts import ORANGE, PURPLE, line_chart
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.drawings import plane, score_strip
from subsetlab.pages.widgets.teaching.markup import box, legend, text
from subsetlab.pages.widgets.teaching.narration import Narration, of_last_grid, of_toy
from subsetlab.pages.widgets.teaching.slide import Slide, kept

_SYMBOLS = {
    "m": "the number of sets",
    "x[i]": "a set",
    "y[i]": "its picks",
    "ŷ": "a rival subset",
    "w": "the weights",
    "φ": "the items in a subset, summed, less the others",
    "w @ δφ": "the margin of y over ŷ",
    "Δ": "the loss, 1 − set accuracy",
    "H": "loss less margin",
    "S[i]": "the constraints kept",
    "ξ": "the slack, their largest H",
    "C": "the price of slack",
    "ε": f"the tolerance, {EPSILON}",
}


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


def toy_screen(slide: Slide) -> str:
    place = kept("toy-walk", None, lambda: _Place(toy_walk()))
    walk, beat = place.walk, place.walk.beats[place.at]

    def clicking(number: int, at: int) -> str:
        flip, picked = partial(place.flip, number, at), bool(walk.masks[number][at])
        return slide.clickable(f"point {number} {at}", flip, checked=picked)

    key = legend("● picked", "○ passed over", "Shaded: SVM_OS picks", "Click a point to change it")
    return _screen(slide, place, [plane(walk, beat, clicking), key], of_toy(walk, beat))


def last_grid_screen(slide: Slide, trained: Trained, collection: Collection) -> str:
    examples = tuple(trained.examples.values())
    items, picked = examples[-1].shown, examples[-1].picked
    # It opens on the first constraint, or on the step that says there is none.
    place = kept("grid-walk", (collection, examples), lambda: _Place(last_grid_walk(trained), 1))
    walk, beat = place.walk, place.walk.beats[place.at]
    changed = np.flatnonzero(beat.step.subset != walk.masks[0] if beat.step else [])
    tags = {items[at]: "dropped" if items[at] in picked else "added" for at in changed}
    tiles = markup.board(
        collection,
        items,
        ticked=picked,
        starred={items[at] for at in np.flatnonzero(walk.ground_sets[0] @ beat.weights > 0)},
        faded=set(items) - picked - set(tags) if tags else set(),
        tags=tags,
        columns=math.ceil(len(items) / 2),  # the box is wide and low
    )
    key = legend("✓ the class picked", "★ SVM_OS picks now")
    scores = [walk.ground_sets[0] @ one.weights for one in walk.beats]
    strip = score_strip(scores[place.at], walk.masks[0], float(np.abs(scores).max()))
    credit = [] if collection.drawn else collection.credits
    picture = [tiles, key, strip, *(text(line, "small") for line in credit)]
    return _screen(slide, place, picture, of_last_grid(walk, beat))


def _screen(slide: Slide, place: _Place, picture: list[str], narration: Narration) -> str:
    last = len(place.walk.beats) - 1
    move, ahead, behind = place.move, place.at < last, place.at > 0
    buttons = [
        slide.button(
            "Next", partial(move, 1), "Enter ArrowRight Space", primary=True, enabled=ahead
        ),
        slide.button("Back", partial(move, -1), "ArrowLeft", enabled=behind),
        slide.button("Finish", partial(move, last), "End", enabled=ahead),
        slide.button("From the start", partial(move, -last), "Home", enabled=behind),
    ]
    formula = text(narration.formula, "p", "formula") if narration.formula else ""
    words = box(
        "card column narration", text(narration.title, "h2"), text(narration.words), formula
    )
    halves = box("column", *picture, words), _algorithm(place.walk, place.walk.beats[place.at])
    symbols = [box("", text(name, "b"), text(f" {it}", "span")) for name, it in _SYMBOLS.items()]
    solver = [text(place.walk.solver, "small")]
    return box(
        "screen",
        box("split even", *halves),
        box("legend symbols", *symbols),
        markup.controls(buttons, solver),
    )


def _algorithm(walk: Walk, beat: Beat) -> str:
    """The code that is running, with its current line marked, and how far it has come."""
    current = {beat.line: ' aria-current="step"'}
    lines = (f"<code{current.get(at, '')}>{escape(line)}</code>" for at, line in enumerate(CODE))
    primals, duals = [one.primal for one in beat.bounds], [one.dual for one in beat.bounds]
    added = range(len(primals))
    series = [
        Series("Cost of this model", added, primals, colour=ORANGE, band=(duals, primals)),
        Series("Least possible", added, duals, colour=PURPLE),
    ]
    gap = line_chart(series, "Constraints added", (0, max(walk.constraints, 2)), percent=False)
    return box(
        "card column algorithm",
        box("row spread", text("Algorithm 1", "h3"), text(f"Gap: {beat.bounds[-1].gap:.1%}", "h3")),
        f'<div class="listing" role="group" tabindex="0" aria-label="Code">{"".join(lines)}</div>',
        markup.chart(gap, "The gap"),
    )

"""SVM_OS's objective, built up term by term on the tiles of the class's last grid."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.objective import C_VALUES, FIRST_C, Objective, Rival
from subsetlab.core.teaching.projector import Projector
from subsetlab.core.teaching.walkthrough import EPSILON, MAX_STEPS
from subsetlab.core.types import BoolArray
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.teaching import markup
from subsetlab.pages.widgets.teaching.drawings import score_strip
from subsetlab.pages.widgets.teaching.markup import box, meter, signed, text
from subsetlab.pages.widgets.teaching.slide import Slide, beat_buttons, kept

_SCORE, _MARGIN, _LOSS, _SLACK, _COUNT = range(5)  # the beats
_COUNT_MS = 700
_CONSTRAINT = "w·φ(x, y) − w·φ(x, ŷ) ≥ Δ(y, ŷ)"
_PROGRAM = ("minimise  ½‖w‖² + (C/m) Σ ξ", f"so that  {_CONSTRAINT} − ξ,  for every ŷ")


class _Term(NamedTuple):
    symbol: str
    meaning: str
    classes: str = ""  # its colour, and the tiles that it points at


_PICK, _RIVAL, _CHANGED = "person for-ticked", "wrong for-rival", "wrong for-changed"
_EARLIER = (
    _Term("y", "the pick from the grid x", _PICK),
    _Term("w·φ", "a subset's score"),
    _Term("ŷ", "a rival", _RIVAL),
)


@dataclass
class _View:
    """What this tab has done to the slide."""

    objective: Objective
    subset: BoolArray  # the rival that the class edits
    C: float = FIRST_C
    counted: int = 0

    def flip(self, position: int) -> None:
        self.subset[position] ^= True

    def set_C(self, C: float) -> None:
        self.C, self.counted = C, 0

    def count(self) -> None:
        self.counted += 1


def objective_screen(slide: Slide, lesson: Lesson, projector: Projector) -> str:
    def start() -> _View:
        objective = lesson.objective(projector)
        return _View(objective, objective.near_miss(FIRST_C))

    view, beat = kept("objective", (projector, projector.run()), start), lesson.beat
    objective, C = view.objective, view.C
    rival = objective.worst_rival(C) if beat >= _SLACK else objective.rival(view.subset, C)
    if beat == _COUNT:
        needed = objective.needed(C)
        if view.counted < len(needed):
            slide.after(_COUNT_MS, view.count)
        if so_far := needed[: view.counted]:
            rival = objective.rival(so_far[-1], C)
        panel = _counting(objective, so_far, len(needed))
    else:
        view.counted = 0
        panel = (_score, _margin, _loss, _slack)[beat](objective, rival, C)
    source = "The class's last grid"
    if objective.simulated >= objective.grids:
        source = "A simulated user's last grid"
    hint = " Click a tile to change ŷ." * (beat in (_MARGIN, _LOSS))
    credits = "" if objective.collection.drawn else " ".join(objective.collection.credits)
    picture = box(
        "column",
        _tiles(slide, view, rival, beat),
        text(f"{source}, with each tile's score w·v.{hint} {credits}", "small"),
        score_strip(objective.scores(C), objective.picked, objective.largest_score),
    )
    slider = [slide.slider("C", C_VALUES, C, f"{C:g}", view.set_C)] * (beat >= _SLACK)
    return box(
        "screen objective",
        box("split even", picture, box("card column terms", *panel)),
        markup.controls(beat_buttons(slide, lesson), slider),
    )


def _score(objective: Objective, rival: Rival, C: float) -> list[str]:
    picked = objective.picked
    return [
        text("1. Score a whole subset", "h2"),
        *_terms(
            _Term("x", f"the grid: n = {len(picked)} tiles"),
            _Term("y", f"the subset that was picked: {counted(picked.sum(), 'tile')}", _PICK),
            _Term("v", "one tile's features, a long list of numbers"),
            _Term("w", "the weights to learn. The model picks a tile if w·v is above 0"),
            _Term("φ", "a subset's features: its tiles added up, less all the others", _PICK),
        ),
        box(
            "column low",
            _formula("φ(x, y) = Σ v in y − Σ v not in y"),
            _formula(f"w·φ(x, y) = {signed(objective.subset_score(picked, C))}"),
            text("The best scored subset is just the tiles above 0."),
        ),
    ]


def _margin(objective: Objective, rival: Rival, C: float) -> list[str]:
    ours, its = (objective.subset_score(one, C) for one in (objective.picked, rival.subset))
    margin = round(ours, 2) - round(its, 2)  # so that the sum on the screen adds up
    changed = counted((rival.subset != objective.picked).sum(), "tile")
    return [
        text("2. The margin", "h2"),
        *_terms(*_EARLIER[:2], earlier=True),
        *_terms(_Term("ŷ", "a rival: any other subset of the same grid", _RIVAL)),
        text(
            "The pick should outscore every rival, and its lead is the margin. Tiles on which "
            f"y and ŷ agree cancel out, so this margin comes from the {changed} framed in red."
        ),
        box(
            "column low",
            _formula("margin = w·φ(x, y) − w·φ(x, ŷ)"),
            _formula(f"= {_number(ours)} − {_number(its, '({})')} = {_number(margin)}"),
        ),
    ]


def _loss(objective: Objective, rival: Rival, C: float) -> list[str]:
    both = (objective.picked & rival.subset).sum()
    larger = max(objective.picked.sum(), rival.subset.sum())
    worked = f"1 − {both}/{larger} = " * bool(larger)
    return [
        text("3. The loss", "h2"),
        *_terms(*_EARLIER, earlier=True),
        *_terms(_Term("Δ", "how wrong ŷ is as a set: 1 less its set accuracy", _CHANGED)),
        _formula(f"Δ(y, ŷ) = 1 − |y ∩ ŷ| / max(|y|, |ŷ|) = {worked}{rival.loss:.2f}"),
        text("A worse rival must be beaten by more. That is one constraint:"),
        _formula(_CONSTRAINT),
        box("column low", *_meters(rival)),
    ]


def _slack(objective: Objective, rival: Rival, C: float) -> list[str]:
    size, paid = objective.costs(C)
    slack = max(0.0, round(rival.loss, 2) - round(rival.margin, 2))
    return [
        text("4. The slack, and its price", "h2"),
        *_terms(
            _Term(
                "ξ",
                "a grid's slack: by how much the margin falls short of the loss, for "
                "its worst rival. That rival is on the tiles",
                _CHANGED,
            ),
            _Term("C", f"the price of slack, shared among the m = {objective.grids} grids"),
            _Term("‖w‖", "the length of w. Short weights are less swayed by noise"),
        ),
        _formula(f"{_PROGRAM[0]} = {size:.2g} + {paid:.2g}", _PROGRAM[1]),
        box("column low", *_meters(rival), meter(slack, "Slack ξ", "svmos", f"{slack:.2f}")),
    ]


def _counting(objective: Objective, so_far: list[BoolArray], total: int) -> list[str]:
    n = len(objective.picked)
    power = "2" + str(n).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    words = "Find the worst rival, add its constraint, solve for w, and look again."
    if len(so_far) == total:
        words = f"Done: no other rival falls short by {EPSILON} more than the slack."
        if total == 0:
            words = "None: the other grids had already taught it this one. Lower C."
        elif total == MAX_STEPS:
            words = "And so on: the slide stops counting here."
    rows = []
    for subset in so_far:
        cells = np.select([subset != objective.picked, objective.picked], ["changed", "ticked"], "")
        rows.append(box("", *(text("", "i", classes) for classes in cells)))
    return [
        text("5. How many constraints?", "h2"),
        _formula(*_PROGRAM),
        markup.count(2**n - 1, "rivals of this grid", f"{power} subsets, less the pick", "grey"),
        markup.count(len(so_far), "needed", "a row for each, with its changes in red", "svmos"),
        text(words),
        box("rivals", *rows),
    ]


def _terms(*terms: _Term, earlier: bool = False) -> list[str]:
    return [
        box(f"term {classes} {'earlier' * earlier}", text(symbol, "b"), text(meaning, "span"))
        for symbol, meaning, classes in terms
    ]


def _formula(*lines: str) -> str:
    return box("formula", *map(text, lines))


def _number(value: float, negative: str = "{}") -> str:
    """With no plus sign. ``negative`` is the format for a value below 0."""
    written = signed(value)
    return written[1:] if written[0] == "+" else negative.format(written)


def _meters(rival: Rival) -> list[str]:
    return [
        meter(rival.loss, "Loss Δ", "wrong", f"{rival.loss:.2f}"),
        meter(min(max(rival.margin, 0), 1), "Margin", "person", _number(rival.margin)),
    ]


def _tiles(slide: Slide, view: _View, rival: Rival, beat: int) -> str:
    objective, tiles = view.objective, []
    scores = objective.scores(view.C)
    subset = rival.subset if beat > _SCORE else np.zeros_like(rival.subset)
    for at, item in enumerate(objective.shown):
        picked, in_rival, control = bool(objective.picked[at]), bool(subset[at]), ""
        if beat in (_MARGIN, _LOSS):
            control = slide.clickable(f"flip {at}", partial(view.flip, at), checked=in_rival)
        picture = markup.thumbnail(objective.collection, item, at) + text(signed(scores[at]), "b")
        if in_rival:
            picture += text("ŷ", "i", "rival")
        marks = {"ticked": picked, "in-rival": in_rival}
        marks["changed"] = beat > _SCORE and picked != in_rival
        tiles.append(markup.tile(picture, control, "y", **marks))
    return markup.tile_grid(tiles, math.ceil(math.sqrt(1.5 * len(tiles))))

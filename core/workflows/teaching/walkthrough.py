"""The cutting plane as a sequence of beats, on a toy and on the grid just submitted."""

from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Literal

import numpy as np

from subsetlab.core.learners.live import svmos_setup
from subsetlab.core.learners.oracle import most_violated
from subsetlab.core.learners.trace import Step, trace_cutting_plane
from subsetlab.core.learners.trace_joining import trace_joining
from subsetlab.core.solver.result import Bounds
from subsetlab.core.storage.grids import Grid
from subsetlab.core.types import BoolArray, Example, FloatArray
from subsetlab.core.workflows.labelling import Labeller

EPSILON = 0.01
MAX_STEPS = 60
_TOY_C = 0.3
# Three ground sets in the plane: the points picked, and the points passed over.
_TOY = (
    ([(2.4, -0.9), (2.9, 0.7)], [(1.5, -1.5), (-2.2, 0.9), (-0.6, -0.6)]),
    ([(-0.9, 1.7), (0.4, 1.5)], [(-2.6, -0.4), (-1.3, 0.3), (-1.7, -1.5)]),
    ([(0.6, 0.4), (1.8, 1.3)], [(0.3, -0.9), (-0.4, -1.7)]),
)


@dataclass(frozen=True, eq=False)
class Beat:
    """A moment to stop at. Each step has two: its rival is found, then the model answers it."""

    kind: Literal["start", "found", "added", "end"]
    weights: FloatArray
    bounds: list[Bounds]  # from the start, after each constraint so far
    step: Step | None = None


@dataclass(frozen=True, eq=False)
class Walk:
    """Each item ends in a constant 1, so the last weight is the intercept."""

    ground_sets: list[FloatArray]
    masks: list[BoolArray]
    beats: list[Beat]

    @property
    def constraints(self) -> int:
        return len(self.beats[-1].bounds) - 1

    @property
    def cut_short(self) -> bool:
        return self.constraints == MAX_STEPS


@dataclass(frozen=True)
class Submitted:
    """An answered grid, and the page it was answered on."""

    page: str
    labeller: Labeller
    grid: Grid


def toy_walk(flipped: AbstractSet[tuple[int, int]] = frozenset()) -> Walk:
    """``flipped`` holds the set and position of each point whose pick the viewer has changed."""
    sets = [np.array([(x, y, 1.0) for x, y in picked + passed]) for picked, passed in _TOY]
    masks = [np.arange(len(picked + passed)) < len(picked) for picked, passed in _TOY]
    for number, position in flipped:
        masks[number][position] ^= True
    steps = trace_cutting_plane(sets, masks, _TOY_C, epsilon=EPSILON, max_steps=MAX_STEPS)
    slacks = [most_violated(np.zeros(len(mask)), mask)[1] for mask in masks]
    start = Bounds(_TOY_C * float(np.mean(slacks)), 0.0, 0)
    return Walk(sets, masks, _beats(np.zeros(3), start, steps))


def last_submitted(labellers: Mapping[str, Labeller]) -> Submitted | None:
    """The latest answer on any of these pages."""
    answered: Iterable[Submitted] = (
        Submitted(page, labeller, grid)
        for page, labeller in labellers.items()
        for grid in labeller.journal.answered()
    )
    return max(answered, key=lambda one: one.grid.answered_at or 0, default=None)


def submitted_walk(submitted: Submitted) -> Walk | None:
    """What that grid did to SVM_OS trained on the others; None if it was not trained on."""
    labeller, key = submitted.labeller, submitted.grid.id
    trained = labeller.model()
    if trained is None or key not in trained.examples:
        return None
    matrix = trained.features.matrix
    scaler, automatic_C = svmos_setup(matrix, trained.examples)
    examples: list[Example] = [one for other, one in trained.examples.items() if other != key]
    examples.append(trained.examples[key])
    used = np.unique(np.concatenate([one.shown for one in examples]))
    rows = np.column_stack([scaler.apply(matrix[used]), np.ones(len(used))])
    shown = [used.searchsorted(one.shown) for one in examples]
    masks = [one.mask for one in examples]
    spoken_C = trained.predictor.C if trained.predictor.name == "svmos" else None
    C = spoken_C or labeller.settings.C or automatic_C
    weights, start, steps = trace_joining(rows, shown, masks, C, EPSILON, MAX_STEPS)
    return Walk([rows[shown[-1]]], masks[-1:], _beats(weights, start, steps))


def _beats(weights: FloatArray, start: Bounds, steps: Sequence[Step]) -> list[Beat]:
    bounds = [start]
    beats = [Beat("start", weights, bounds)]
    for step in steps:
        beats.append(Beat("found", step.weights_before, bounds, step))
        bounds = [*bounds, Bounds(step.primal, step.dual, len(bounds))]
        beats.append(Beat("added", step.weights_after, bounds, step))
    return [*beats, Beat("end", beats[-1].weights, bounds)]

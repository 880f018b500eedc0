"""Algorithm 1 as it runs, line by line, on a toy and on the class's last grid."""

import inspect
import sys
from collections.abc import Callable
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from textwrap import dedent
from types import FrameType
from typing import Any, Literal

import numpy as np

from subsetlab.core.cycle.training import Trained
from subsetlab.core.learners.model_selection import checkpoint
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.solver.algorithm1 import (
    NO_CVXOPT,
    DualQP,
    TooManyConstraintsError,
    WorkingSets,
    algorithm_1,
    has_cvxopt,
    objective,
)
from subsetlab.core.solver.problem import Bounds, Problem, primal_objective
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, rows_shown
from subsetlab.core.workers import FOREGROUND

EPSILON = 0.01
MAX_STEPS = 60
_JOINING_TOLERANCE = 1e-4
_TOY_C = 0.3
# Three ground sets in the plane: the points picked, and the points passed over.
_TOY = (
    ([(2.4, -0.9), (2.9, 0.7)], [(1.5, -1.5), (-2.2, 0.9), (-0.6, -0.6)]),
    ([(-0.9, 1.7), (0.4, 1.5)], [(-2.6, -0.4), (-1.3, 0.3), (-1.7, -1.5)]),
    ([(0.6, 0.4), (1.8, 1.3)], [(0.3, -0.9), (-0.4, -1.7)]),
)


def _body() -> tuple[list[str], int]:
    lines, first = inspect.getsourcelines(algorithm_1)
    start = next(at for at, line in enumerate(lines) if line.endswith('"""\n')) + 1
    return dedent("".join(lines[start:])).splitlines(), first + start


# The lines of `algorithm_1` below its docstring, and the first one's number in its file.
CODE, _FIRST_LINE = _body()


@dataclass(frozen=True, eq=False)
class Step:
    """An example's most violated subset, which stands for the constraint ξ ≥ loss − w·normal.

    `violation` is its H and `slack` the example's ξ, both at `weights_before`.
    """

    example: int
    subset: BoolArray
    normal: FloatArray
    loss: float
    violation: float
    slack: float
    weights_before: FloatArray


@dataclass(frozen=True, eq=False)
class Beat:
    """A moment to stop at: a rival is found, the model answers it, or an example needs nothing."""

    kind: Literal["start", "found", "added", "satisfied", "end"]
    line: int  # in CODE
    weights: FloatArray
    bounds: list[Bounds]  # from the start, after each constraint so far
    step: Step | None = None


@dataclass(frozen=True, eq=False)
class Walk:
    """Each item ends in a constant 1, so the last weight is the intercept."""

    ground_sets: list[FloatArray]
    masks: list[BoolArray]
    beats: list[Beat]
    solver: str  # a sentence on what solve_dual is

    @property
    def constraints(self) -> int:
        return len(self.beats[-1].bounds) - 1

    @property
    def cut_short(self) -> bool:
        return self.constraints == MAX_STEPS


def toy_walk(flipped: AbstractSet[tuple[int, int]] = frozenset()) -> Walk:
    """``flipped`` holds the set and position of each point whose pick the viewer has changed."""
    sets = [np.array([(x, y, 1.0) for x, y in picked + passed]) for picked, passed in _TOY]
    masks = [np.arange(len(picked + passed)) < len(picked) for picked, passed in _TOY]
    for number, position in flipped:
        masks[number][position] ^= True
    dual = DualQP(3)

    def bounds(weights: FloatArray) -> Bounds:
        primal = objective(SubsetSelection(), sets, masks, _TOY_C, weights)
        return Bounds(primal, dual.objective, dual.n_constraints)

    solver = "cvxopt solves the dual." if has_cvxopt() else NO_CVXOPT
    return Walk(sets, masks, _watch(sets, masks, _TOY_C, dual.solve, bounds), solver)


def scaled_grids(trained: Trained) -> tuple[FloatArray, list[IndexArray], list[BoolArray]]:
    """The items as SVM_OS sees them, scaled and ending in a 1; each grid's rows; its picks."""
    examples, matrix = list(trained.examples.values()), trained.features.matrix
    used = rows_shown(examples)
    sample = matrix[rows_shown(checkpoint(examples))]  # as in training
    scaler = Scaler.fit(sample, groups=trained.features.groups or ())
    rows = np.column_stack([scaler.apply(matrix[used]), np.ones(len(used))])
    return rows, [used.searchsorted(one.shown) for one in examples], [one.mask for one in examples]


def last_grid_walk(trained: Trained, C: float | None = None) -> Walk:
    """What the last example does to SVM_OS trained on the others, by default at the model's C."""
    C = C or trained.predictor.C
    assert C
    return FOREGROUND.call(partial(joining_walk, *scaled_grids(trained), C))


def joining_walk(
    rows: FloatArray, shown: list[IndexArray], masks: list[BoolArray], C: float
) -> Walk:
    """Algorithm 1 on the last example, while the fast solver keeps the earlier ones solved."""
    from subsetlab.core.learners.subset_problem import SubsetProblem  # these load numba
    from subsetlab.core.solver.cutting_plane import CuttingPlane

    whole = SubsetProblem(rows, shown, masks)
    problem, solver = _LastHeldBack(whole), CuttingPlane(whole.dimension)
    reached: list[Bounds] = []

    def solve_dual(S: WorkingSets, cap: float) -> FloatArray:
        problem.working_set = S[0]
        result = solver.solve(problem, C, _JOINING_TOLERANCE)
        primal = primal_objective(result.weights, whole.slacks(result.weights), C)
        reached.append(Bounds(primal, result.history[-1].dual, result.n_constraints))
        return result.weights

    sets = [rows[shown[-1]]]
    beats = _watch(sets, masks[-1:], C / len(shown), solve_dual, lambda _: reached[-1])
    return Walk(sets, masks[-1:], beats, "x is this grid; solve_dual also holds the other grids.")


class _LastHeldBack(Problem):
    """A problem whose last example has only the constraints in `working_set`."""

    def __init__(self, whole: Problem) -> None:
        self.n_examples, self.dimension = whole.n_examples, whole.dimension
        self.working_set: list[tuple[FloatArray, float]] = []
        self._whole = whole

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        normals, offsets = self._whole.cuts(examples, weights)
        last = examples == self.n_examples - 1
        normals[last], offsets[last] = self._worst(weights)
        return normals, offsets

    def slacks(self, weights: FloatArray) -> FloatArray:
        normal, offset = self._worst(weights)
        return np.append(self._whole.slacks(weights)[:-1], offset - weights @ normal)

    def _worst(self, weights: FloatArray) -> tuple[FloatArray, float]:
        cuts = [(np.zeros(self.dimension), 0.0), *self.working_set]
        return max(cuts, key=lambda cut: cut[1] - weights @ cut[0])


def _watch(
    sets: list[FloatArray],
    masks: list[BoolArray],
    C: float,
    solve_dual: Callable[[WorkingSets, float], FloatArray],
    bounds_at: Callable[[FloatArray], Bounds],
) -> list[Beat]:
    """Run `algorithm_1` under a tracer, as a debugger would, and read the beats off its frame."""
    beats: list[Beat] = []
    ran: list[int] = []

    def after(line: int, now: dict[str, Any]) -> None:
        code, w = CODE[line].strip(), now.get("w", np.zeros(0))
        if code.startswith("w = ") and not beats:
            beats.append(Beat("start", line, w, [bounds_at(w)]))
        elif code.startswith("w = "):
            beats.append(Beat("added", line, w, [*beats[-1].bounds, bounds_at(w)], beats[-1].step))
            if len(beats[-1].bounds) > MAX_STEPS:
                raise TooManyConstraintsError
        elif code.startswith("if H"):
            i, subset, bounds = now["i"], now["ŷ"], beats[-1].bounds
            step = Step(i, subset, now["δφ"], now["Δ"](masks[i], subset), now["H"], now["ξ"], w)
            if step.violation > step.slack + EPSILON:
                search = next(at for at in reversed(ran) if "most_violated" in CODE[at])
                beats.append(Beat("found", search, w, bounds, step))
            elif len(sets) > 1:
                beats.append(Beat("satisfied", line, w, bounds, step))

    def tracer(frame: FrameType, event: str, _: object) -> Any:
        if frame.f_code is not algorithm_1.__code__:
            return None
        if event == "line":
            if ran:
                after(ran[-1], frame.f_locals)
            ran.append(frame.f_lineno - _FIRST_LINE)
        return tracer

    debugger = sys.gettrace()
    sys.settrace(tracer)
    try:
        with suppress(TooManyConstraintsError):
            algorithm_1(SubsetSelection(), sets, masks, C, EPSILON, solve_dual)
    finally:
        sys.settrace(debugger)
    return [*beats, Beat("end", ran[-1], beats[-1].weights, beats[-1].bounds)]

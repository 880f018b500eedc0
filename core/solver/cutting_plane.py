"""The default solver: stabilised cutting planes over an exactly solved, warm-started dual.

The dual's weights jump about, so cuts found there are soon useless. The oracle is asked instead at
a point between the best weights so far and the dual's. How far it reaches towards the dual's grows
while that pays, as in a trust region.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from subsetlab.core.solver.dual import Dual
from subsetlab.core.solver.problem import (
    Bounds,
    Isometry,
    Problem,
    TrainingResult,
    primal_objective,
    share_done,
)
from subsetlab.core.types import FloatArray, IndexArray, Progress, no_progress

MAX_PASSES = 5000
# This many passes without a change in the bounds mean that rounding has the upper hand.
PATIENCE = 25
# Small batches see fresh weights. With the gradient, seven cuts fill two blocks of the tableau.
BATCH = 7
FIRST_REACH, LEAST_REACH = 0.3, 0.05
# Margins that are met only to within rounding would cost dearly at a large C.
STRETCH = 1e-10
# Shares of the promised decrease: above the first the reach doubles, below the second it halves.
GOOD_STEP, POOR_STEP = 0.5, 0.2
# An example is expected to end with ξ = 0 while this share of its mass stays on that cut.
IDLE_SHARE = 0.9
# With one slack: the fixed reach, and the most passes that are worth making.
ONE_SLACK_REACH, ONE_SLACK_PASSES = 0.1, 40


class CuttingPlane:
    """Keeps its working sets and dual variables, so each `solve` starts from the last.

    Between calls C may change, and the problem may gain cuts, and examples at its end.
    """

    def __init__(self, dimension: int) -> None:
        self._dual = Dual(dimension)
        self._best: FloatArray = np.zeros(dimension)

    @property
    def n_examples(self) -> int:
        return len(self._dual.keys)

    def keep(self, examples: IndexArray) -> None:
        """Forget all other examples, and number these from 0 in the order given."""
        self._dual.keep(examples)

    def transform(self, isometry: Isometry) -> None:
        self._dual.transform(isometry)
        self._best = isometry(self._best[None])[0]

    def solve(
        self, problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
    ) -> TrainingResult:
        """Train until the relative duality gap, by the problem's own oracle, is at most `tol`."""
        warm, self._dual.n_added = self._dual.n_constraints > 0, 0
        history: list[Bounds] = []
        stalled = self._run(problem, C, tol, progress, history)
        if stalled and warm:
            # Rounding errors gathered at another scale are not worth inheriting.
            self._dual, warm = Dual(problem.dimension), False
            self._run(problem, C, tol, progress, history)
        return TrainingResult.from_history(self._best, history, tol, self._dual.n_added, warm)

    def _run(
        self, problem: Problem, C: float, tol: float, progress: Progress, history: list[Bounds]
    ) -> bool:
        """Make passes, adding to `history`. Returns whether they stalled."""
        dual, first = self._dual, len(history)
        dual.resize(problem.n_examples, C / problem.n_examples)
        upper, lower = math.inf, history[-1].dual if history else 0.0
        point, reach, best_slacks = self._best, FIRST_REACH, None
        while True:
            slacks = problem.slacks(point)
            value = primal_objective(point, slacks, C)
            lower = max(lower, dual.objective())
            inherited: FloatArray | float = 0.0
            if best_slacks is not None:
                # Were no cut missing at the point, the objective would have fallen by this much.
                promised = reach * (upper - lower)
                if upper - value > GOOD_STEP * promised:
                    reach = min(1.0, 2 * reach)
                elif upper - value < POOR_STEP * promised:
                    inherited = (1 - reach) * (best_slacks - dual.slacks(self._best))
                    reach = max(LEAST_REACH, reach / 2)
            if value < upper:
                self._best, upper, best_slacks = point, value, slacks
            history.append(Bounds(upper, lower, dual.n_constraints))
            if history[-1].gap <= tol or len(history) >= MAX_PASSES:
                return False
            if dual.degenerate or (
                len(history) - first > PATIENCE and _no_better(history[-PATIENCE], history[-1])
            ):
                return True
            progress(share_done(history[-1].gap, tol), "Training")

            # Each example's part of the duality gap says how much it needs a cut. After a poor
            # step, what the point inherits from the best weights would hide the step's cause.
            gaps = slacks - dual.slacks(point) - inherited
            neediest = np.argsort(-gaps)[
                : np.count_nonzero(gaps >= min(gaps.max(), gaps.mean() / 2))
            ]
            self._add_cuts(problem, neediest, reach, threshold=0.1 * tol * upper / C)
            point = self._between(reach) * (1 + min(STRETCH, tol / 16))

    def _add_cuts(
        self, problem: Problem, examples: IndexArray, reach: float, threshold: float
    ) -> None:
        dual = self._dual
        idle = dual.zero_cut_shares(examples) > (IDLE_SHARE if dual.n_constraints else 1.0)
        for batch in self._batches(examples[idle]):
            dual.offer(batch, *problem.small_cuts(batch, dual.weights), threshold)
        for batch in self._batches(examples[~idle]):
            point = self._between(reach)
            normals, offsets = problem.cuts(batch, point)
            satisfied = offsets <= normals @ point
            normals[satisfied], offsets[satisfied] = 0.0, 0.0
            dual.offer(batch, normals, offsets, threshold)

    def _batches(self, examples: IndexArray) -> Iterator[IndexArray]:
        for start in range(0, len(examples), BATCH):
            if not self._dual.degenerate:
                yield examples[start : start + BATCH]

    def _between(self, reach: float) -> FloatArray:
        return self._best + reach * (self._dual.weights - self._best)


def train(
    problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
) -> TrainingResult:
    """Solve a problem once, from nothing."""
    return CuttingPlane(problem.dimension).solve(problem, C, tol, progress)


def train_with_one_slack(
    mean_cut: Callable[[FloatArray], tuple[FloatArray, float]], dimension: int, C: float, tol: float
) -> TrainingResult:
    """The same optimum, with all the examples' cuts averaged into one a pass (Joachims, 2009).

    The dual is tiny, but the passes grow with C / tol. So it stops, unconverged, as soon as the
    gap falls behind the pace that would reach `tol` in time.
    """
    dual, only_example = Dual(dimension), np.zeros(1, dtype=np.intp)
    dual.resize(1, C)
    best = point = np.zeros(dimension)
    upper, history = math.inf, []
    for passes in range(ONE_SLACK_PASSES):
        normal, offset = mean_cut(point)
        if (value := float(0.5 * point @ point + C * (offset - normal @ point))) < upper:
            best, upper = point, value
        dual.offer(only_example, normal[None], np.array([offset]), 0.0)
        history.append(Bounds(upper, dual.objective(), dual.n_constraints))
        if not (passes - 3) / ONE_SLACK_PASSES <= share_done(history[-1].gap, tol) < 1:
            break
        point = best + ONE_SLACK_REACH * (dual.weights - best)
    return TrainingResult.from_history(best, history, tol, dual.n_added)


def _no_better(earlier: Bounds, later: Bounds) -> bool:
    gap = earlier.primal - earlier.dual
    fall, rise = earlier.primal - later.primal, later.dual - earlier.dual
    # A dual that is still far below the primal must double, or it would never arrive.
    return not (fall > 1e-4 * gap or rise > min(1e-4 * gap, earlier.dual))

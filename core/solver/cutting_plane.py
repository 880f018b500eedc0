"""The default solver: stabilised cutting planes over an exactly solved, warm-started dual.

The dual's weights jump about, so cuts found there are soon useless. The oracle is asked instead at
a point between the best weights so far and the dual's. The step, a share of the way to the dual's,
grows while the objective falls as predicted, as in a trust region.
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
# This many passes without a change in the bounds mean that rounding errors stop progress.
STALLED_PASSES = 25
# Small batches see fresh weights. With the gradient, seven cuts fill two blocks of the tableau.
BATCH = 7
FIRST_STEP, LEAST_STEP = 0.3, 0.05
# Margins that are met only to within rounding would cost much at a large C, so w is enlarged.
STRETCH = 1e-10
# Shares of the promised decrease: above the first the step doubles, below the second it halves.
GOOD_STEP, POOR_STEP = 0.5, 0.2
# An example is expected to end with ξ = 0 while this share of its mass stays on that cut.
IDLE_SHARE = 0.9
# With one slack: the fixed step, and the most passes that are worth making.
ONE_SLACK_STEP, ONE_SLACK_PASSES = 0.1, 40
# From a start near the optimum: the first radius, as a share of ‖w‖, and its growth and shrinkage.
FIRST_RADIUS, GROW, SHRINK = 0.05, 1.3, 0.6
# Cuts cached per example; rounds per scan of the cache; cuts offered per round; scans per pass.
CACHED_CUTS, CACHE_ROUNDS, CACHE_BATCH, CACHE_SCANS = 16, 3, 15, 16


class CuttingPlane:
    """Keeps its working sets and dual variables, so each `solve` starts from the last.

    Between calls C may change, and the problem may gain cuts, and examples at its end.
    """

    def __init__(self, dimension: int) -> None:
        self._dual = Dual(dimension)
        self._best: FloatArray = np.zeros(dimension)
        self._local: _LocalSearch | None = None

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
        self,
        problem: Problem,
        C: float,
        tol: float = 1e-3,
        progress: Progress = no_progress,
        start: FloatArray | None = None,
    ) -> TrainingResult:
        """Train until the relative duality gap, by the problem's own oracle, is at most `tol`.

        `start` is weights thought to be near the optimum, for a problem with a costly oracle.
        """
        warm, self._dual.n_added = self._dual.n_constraints > 0, 0
        history: list[Bounds] = []
        if start is not None:
            self._best, self._local = start, _LocalSearch(problem, tol)
        stalled = self._run(problem, C, tol, progress, history)
        self._local = None
        if stalled and (warm or start is not None):
            # Rounding errors gathered at another scale, or a poor start, may be the cause.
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
        point, step, best_slacks = self._best, FIRST_STEP, None
        while True:
            slacks = problem.slacks(point)
            value = primal_objective(point, slacks, C)
            lower = max(lower, dual.objective())
            inherited: FloatArray | float = 0.0
            if best_slacks is not None:
                # Were no cut missing at the point, the objective would have fallen by this much.
                promised = step * (upper - lower)
                if upper - value > GOOD_STEP * promised:
                    step = min(1.0, 2 * step)
                elif upper - value < POOR_STEP * promised:
                    inherited = (1 - step) * (best_slacks - dual.slacks(self._best))
                    step = max(LEAST_STEP, step / 2)
                if self._local:
                    self._local.resize(improved=value < upper)
            if value < upper:
                self._best, upper, best_slacks = point, value, slacks
            history.append(Bounds(upper, lower, dual.n_constraints))
            if history[-1].gap <= tol or len(history) >= MAX_PASSES:
                return False
            if dual.degenerate or (
                len(history) - first > STALLED_PASSES
                and _no_better(history[-STALLED_PASSES], history[-1])
            ):
                return True
            progress(share_done(history[-1].gap, tol), "Training")

            # Each example's part of the duality gap says how much it needs a cut. After a poor
            # step, what the point inherits from the best weights would hide the step's cause.
            gaps = slacks - dual.slacks(point) - inherited
            largest_gaps = np.argsort(-gaps)[
                : np.count_nonzero(gaps >= min(gaps.max(), gaps.mean() / 2))
            ]
            self._add_cuts(problem, largest_gaps, step, threshold=0.1 * tol * upper / C)
            point = self._between(step) * (1 + min(STRETCH, tol / 16))

    def _add_cuts(
        self, problem: Problem, examples: IndexArray, step: float, threshold: float
    ) -> None:
        dual = self._dual
        idle = dual.zero_cut_shares(examples) > (IDLE_SHARE if dual.n_constraints else 1.0)
        for batch in self._batches(examples[idle]):
            dual.offer(batch, *problem.small_cuts(batch, dual.weights), threshold)
        for batch in self._batches(examples[~idle]):
            point = self._between(step)
            normals, offsets = problem.cuts(batch, point)
            satisfied = offsets <= normals @ point
            normals[satisfied], offsets[satisfied] = 0.0, 0.0
            dual.offer(batch, normals, offsets, threshold)
            if self._local:
                self._local.reuse_cuts(dual, batch, normals, offsets, threshold)

    def _batches(self, examples: IndexArray) -> Iterator[IndexArray]:
        for start in range(0, len(examples), BATCH):
            if not self._dual.degenerate:
                yield examples[start : start + BATCH]

    def _between(self, step: float) -> FloatArray:
        move = step * (self._dual.weights - self._best)
        return self._best + (self._local.clip(move, self._best) if self._local else move)


class _LocalSearch:
    """Keeps the oracle within a radius of the best weights, and offers its old cuts again.

    With weak regularisation the dual's weights stay far off until it has cuts from all round the
    optimum. Cuts found nearby stay useful, so they are cached when the dual drops them.
    """

    def __init__(self, problem: Problem, tol: float) -> None:
        # A cut's error grows with the square of the distance, so nearer ones add nothing.
        self._least_radius = 0.5 * math.sqrt(tol)
        self._radius = FIRST_RADIUS
        self._normals = np.zeros((problem.n_examples, CACHED_CUTS, problem.dimension))
        self._offsets = np.zeros((problem.n_examples, CACHED_CUTS))
        self._counts = np.zeros(problem.n_examples, dtype=np.intp)
        self._since_scan = 0

    def resize(self, improved: bool) -> None:
        self._radius = max(self._least_radius, self._radius * (GROW if improved else SHRINK))

    def clip(self, move: FloatArray, weights: FloatArray) -> FloatArray:
        """The move from `weights`, shortened to the radius if it is longer."""
        longest, length = self._radius * np.linalg.norm(weights), np.linalg.norm(move)
        return move * (longest / length) if length > longest > 0 else move

    def reuse_cuts(
        self,
        dual: Dual,
        batch: IndexArray,
        normals: FloatArray,
        offsets: FloatArray,
        threshold: float,
    ) -> None:
        """Cache a batch of cuts; and, CACHE_SCANS times a pass, offer the most violated ones."""
        places = batch, self._counts[batch] % CACHED_CUTS
        self._normals[places], self._offsets[places] = normals, offsets
        self._counts[batch] += 1
        self._since_scan += len(batch)
        if self._since_scan * CACHE_SCANS < len(self._counts):
            return
        self._since_scan = 0
        for _ in range(CACHE_ROUNDS):
            values = self._offsets - self._normals @ dual.weights
            excess = values.max(axis=1) - dual.slacks(dual.weights)
            examples = np.argsort(-excess)[: min(CACHE_BATCH, np.sum(excess > threshold))]
            if not len(examples):
                return
            places = examples, values[examples].argmax(axis=1)
            dual.offer(examples, self._normals[places], self._offsets[places], threshold)


def train(
    problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
) -> TrainingResult:
    """Solve a problem once, from w = 0."""
    return CuttingPlane(problem.dimension).solve(problem, C, tol, progress)


def train_with_one_slack(
    mean_cut: Callable[[FloatArray], tuple[FloatArray, float]], dimension: int, C: float, tol: float
) -> TrainingResult:
    """The same optimum, with all the examples' cuts averaged into one a pass (Joachims, 2009).

    The dual is tiny, but the passes grow with C / tol. So it stops, unconverged, as soon as the
    gap falls behind the pace that would get to `tol` in time.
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
        point = best + ONE_SLACK_STEP * (dual.weights - best)
    return TrainingResult.from_history(best, history, tol, dual.n_added)


def _no_better(earlier: Bounds, later: Bounds) -> bool:
    """Whether neither bound has moved by a useful amount."""
    gap = earlier.primal - earlier.dual
    fall, rise = earlier.primal - later.primal, later.dual - earlier.dual
    # A dual that is still far below the primal must double, or it would never arrive.
    return not (fall > 1e-4 * gap or rise > min(1e-4 * gap, earlier.dual))

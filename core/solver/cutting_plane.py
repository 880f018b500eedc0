"""The default solver: cutting planes over an exactly solved, warm-started dual."""

import math
from collections.abc import Callable

import numpy as np

from subsetlab.core.solver.dual import Dual
from subsetlab.core.solver.problem import Problem, primal_objective
from subsetlab.core.solver.result import Bounds, TrainingResult
from subsetlab.core.types import FloatArray, IndexArray, Progress, no_progress

BATCH = 32
MAX_PASSES = 2000


class CuttingPlane:
    """Keeps its working sets and dual variables, so each `solve` starts from the last.

    Between calls C may change, and the problem may gain examples at its end.
    """

    def __init__(self, dimension: int) -> None:
        self._dual = Dual(dimension)

    def keep(self, examples: IndexArray) -> None:
        """Forget all other examples, and number these from 0 in the order given."""
        self._dual.keep(examples)

    def transform(self, isometry: Callable[[FloatArray], FloatArray]) -> None:
        """Move to other coordinates, by a map of row vectors that keeps inner products."""
        self._dual.transform(isometry)

    def solve(
        self, problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
    ) -> TrainingResult:
        """Train until the relative duality gap, by the problem's own oracle, is at most `tol`."""
        dual = self._dual
        dual.resize(problem.n_examples, C / problem.n_examples)
        dual.offer(np.zeros(0, dtype=np.intp), dual.keys[:0], np.zeros(0), 0.0)
        history: list[Bounds] = []
        best, best_value = dual.weights.copy(), math.inf
        for _ in range(MAX_PASSES):
            slacks = problem.slacks(dual.weights)
            value = primal_objective(dual.weights, slacks, C)
            if value < best_value:
                best, best_value = dual.weights.copy(), value
            history.append(Bounds(best_value, dual.objective(), dual.n_constraints))
            if history[-1].gap <= tol:
                break
            progress(0.0, "Training")
            gaps = slacks - dual.slacks(dual.weights)
            chosen = np.argsort(-gaps)[: np.count_nonzero(gaps >= 0.5 * gaps.mean())]
            for start in range(0, len(chosen), BATCH):
                examples = chosen[start : start + BATCH]
                normals, offsets = problem.cuts(examples, dual.weights)
                satisfied = offsets <= normals @ dual.weights
                normals[satisfied], offsets[satisfied] = 0.0, 0.0
                dual.offer(examples, normals, offsets, 0.1 * tol * best_value / C)
        return TrainingResult.from_history(best, history, tol)


def train(
    problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
) -> TrainingResult:
    """Solve a problem once, from nothing."""
    return CuttingPlane(problem.dimension).solve(problem, C, tol, progress)

"""Algorithm 1 of Guo and Gomes on cvxopt: plain and slow, to check the default solver against."""

import math

import numpy as np

from subsetlab.core.solver.problem import Isometry, Problem, primal_objective
from subsetlab.core.solver.result import Bounds, TrainingResult, share_done
from subsetlab.core.types import FloatArray, Progress, no_progress

# The dual's matrix is dense, and no constraint is ever dropped.
MAX_CONSTRAINTS = 10_000
_OPTIONS = {"show_progress": False, "abstol": 0.0, "reltol": 1e-10, "feastol": 1e-10}


class Reference:
    """Each pass adds the cuts violated by more than ξ_i + ε, and then solves the dual again.

    A pass that adds nothing leaves an absolute gap of at most C·ε. So unless `epsilon` is fixed,
    it follows the objective down, just under tol · objective / C.
    """

    def __init__(self, dimension: int, epsilon: float | None = None) -> None:
        self._epsilon = epsilon
        self._owners = np.zeros(0, dtype=np.intp)
        self._normals: FloatArray = np.zeros((0, dimension))
        self._offsets = np.zeros(0)

    def transform(self, isometry: Isometry) -> None:
        self._normals = isometry(self._normals)

    def solve(
        self, problem: Problem, C: float, tol: float = 1e-3, progress: Progress = no_progress
    ) -> TrainingResult:
        examples = np.arange(problem.n_examples)
        history: list[Bounds] = []
        best: FloatArray = np.zeros(problem.dimension)
        primal, dual = math.inf, 0.0
        while True:
            weights, bound = self._solve_dual(len(examples), C / len(examples))
            normals, offsets = problem.cuts(examples, weights)
            violations = np.maximum(offsets - normals @ weights, 0.0)
            if (value := primal_objective(weights, violations, C)) < primal:
                best, primal = weights, value
            dual = max(dual, bound)
            history.append(Bounds(primal, dual, len(self._offsets)))

            slacks = np.zeros(len(examples))
            np.maximum.at(slacks, self._owners, self._offsets - self._normals @ weights)
            epsilon = self._epsilon or max(0.9 * tol * primal / C, 1e-13)
            added = violations > slacks + epsilon
            close_enough = self._epsilon is None and history[-1].gap <= tol
            if close_enough or not added.any() or len(self._offsets) >= MAX_CONSTRAINTS:
                return TrainingResult.from_history(best, history, tol)
            progress(share_done(history, tol), "Training")
            self._owners = np.append(self._owners, examples[added])
            self._normals = np.vstack([self._normals, normals[added]])
            self._offsets = np.append(self._offsets, offsets[added])

    def _solve_dual(self, n_examples: int, cap: float) -> tuple[FloatArray, float]:
        """Maximise Σ αb − ½‖Σ αa‖², each example's α ≥ 0 summing to at most `cap`."""
        from cvxopt import matrix, solvers, spmatrix

        count = len(self._offsets)
        if not count:
            return np.zeros(self._normals.shape[1]), 0.0
        gram = self._normals @ self._normals.T
        # cvxopt needs variables of moderate size: α lies between cap and about 1 / ‖a‖².
        unit = cap / math.sqrt(max(1.0, cap * gram.diagonal().mean()))
        signs = [-1.0] * count + [unit / cap] * count
        rows = [*range(count), *(count + self._owners).tolist()]
        solution = solvers.qp(
            matrix(unit * gram),
            matrix(-self._offsets),
            spmatrix(signs, rows, [*range(count)] * 2, (count + n_examples, count)),
            matrix([0.0] * count + [1.0] * n_examples),
            options=_OPTIONS,
        )
        # The bound holds only for a feasible point, which rounding may just have missed.
        masses = unit * np.maximum(np.ravel(solution["x"]), 0.0)
        masses *= cap / np.maximum(np.bincount(self._owners, masses), cap)[self._owners]
        weights = masses @ self._normals
        return weights, float(masses @ self._offsets - 0.5 * weights @ weights)

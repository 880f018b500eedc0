"""SVM_OS (Guo and Gomes, 2009)."""

from typing import Self

import numpy as np

from subsetlab.core.learners.base import SubsetEstimator, linear_scores
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.learners.validation import GroundSets, Subsets, check_examples, check_positive
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.result import warn_if_short
from subsetlab.core.types import FloatArray


class SVMOS(SubsetEstimator):
    """Learns which items are picked out of a ground set."""

    def __init__(
        self, C: float = 1.0, tol: float = 1e-3, fit_intercept: bool = False, solver: str = "auto"
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.solver = solver

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        arrays, masks = check_examples(ground_sets, subsets)
        self._numbers: dict[bytes, int] = {}
        self._shown: list = []
        self._masks: list = []
        self._solver = CuttingPlane(arrays[0].shape[1] + self.fit_intercept)
        return self._learn(arrays, masks)

    def partial_fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        if not hasattr(self, "_solver"):
            return self.fit(ground_sets, subsets)
        ground_sets, subsets = list(ground_sets), list(subsets)
        if not ground_sets and not subsets:
            return self._learn([], [])
        return self._learn(*check_examples(ground_sets, subsets, len(self.coef_)))

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        return linear_scores(self, ground_sets)

    def _learn(self, arrays: list, masks: list) -> Self:
        C, tol = check_positive("C", self.C), check_positive("tol", self.tol)
        numbers = self._numbers
        for array in arrays:
            found = [numbers.setdefault(row.tobytes(), len(numbers)) for row in array]
            self._shown.append(np.array(found, dtype=np.intp))
        self._masks += masks
        rows = np.array([np.frombuffer(row) for row in numbers])
        width = rows.shape[1]
        if self.fit_intercept:
            rows = np.column_stack([rows, np.ones(len(rows))])
        result = self._solver.solve(SubsetProblem(rows, self._shown, self._masks), C, tol)
        self.coef_, self.intercept_ = result.weights[:width], float(result.weights[width:].sum())
        self.objective_, self.gap_ = result.objective, result.gap
        self.n_constraints_, self.converged_ = result.n_constraints, result.converged
        warn_if_short(result, tol, 4)
        return self

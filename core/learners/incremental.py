"""SVM_OS over one collection, retrained as its examples come, change and go."""

from collections.abc import Mapping

import numpy as np

from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.result import TrainingResult
from subsetlab.core.types import Example, FloatArray


class IncrementalSVMOS:
    def __init__(
        self, features: FloatArray, *, fit_intercept: bool = False, tol: float = 1e-3
    ) -> None:
        self._features, self._fit_intercept, self._tol = features, fit_intercept, tol
        self._examples: dict[int, Example] = {}
        self._solver = CuttingPlane(features.shape[1] + fit_intercept)
        self.coef, self.intercept = np.zeros(features.shape[1]), 0.0

    def update(self, examples: Mapping[int, Example], C: float) -> TrainingResult:
        old = self._examples
        kept = {key: i for i, key in enumerate(old) if examples.get(key) == old[key]}
        self._solver.keep(np.array(list(kept.values()), dtype=np.intp))
        self._examples = {key: examples[key] for key in [*kept, *examples]}
        shown = [np.array(example.shown, dtype=np.intp) for example in self._examples.values()]
        used = np.unique(np.concatenate(shown))
        rows = self._features[used]
        if self._fit_intercept:
            rows = np.column_stack([rows, np.ones(len(rows))])
        masks = [example.mask for example in self._examples.values()]
        problem = SubsetProblem(rows, [used.searchsorted(each) for each in shown], masks)
        result = self._solver.solve(problem, C, self._tol)
        width = len(self.coef)
        self.coef, self.intercept = result.weights[:width], float(result.weights[width:].sum())
        return result

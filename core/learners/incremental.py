"""The former way to `SVMOS.fit_rows`, until its last callers have moved."""

from collections.abc import Mapping

import numpy as np

from subsetlab.core.learners.svmos import SVMOS, Features, warm_up
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import Example, Progress, no_progress

__all__ = ["IncrementalSVMOS", "warm_up"]


class IncrementalSVMOS:
    def __init__(self, features: Features, *, fit_intercept: bool = False, tol: float = 1e-3):
        self._features, self._model = features, SVMOS(1.0, tol, fit_intercept)
        self.coef, self.intercept = np.zeros(features.shape[1]), 0.0

    def update(
        self, examples: Mapping[int, Example], C: float, progress: Progress = no_progress
    ) -> TrainingResult:
        if not examples:
            return TrainingResult(self.coef, 0.0, 0.0, 0, True, ())
        model = self._model.set_params(C=C).fit_rows(self._features, examples.values(), progress)
        self.coef, self.intercept = model.coef_, model.intercept_
        state = model.objective_, model.gap_, model.n_constraints_, model.converged_
        return TrainingResult(self.coef, *state, ())

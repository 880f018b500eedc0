"""Each learner, trained on rows of a collection and wrapped as a ``Predictor``."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from subsetlab.core.learners.automatic.itemwise import (
    TOLERANCE,
    Items,
    LogisticSettings,
    fit_logistic,
)
from subsetlab.core.learners.incremental import IncrementalSVMOS
from subsetlab.core.learners.predictor import Linear, Predictor, SolverState
from subsetlab.core.learners.scaling import ScaledRows, Scaler
from subsetlab.core.types import Example, FloatArray

MLSP_C_PER_EXAMPLE = 30.0

# A review reports this itself, in words meant for the person labelling.
warnings.filterwarnings("ignore", "MLSP's weights are close to 0", module=__name__)


@dataclass(eq=False)
class WarmSVMOS:
    """SVM_OS on scaled features, which keeps its working sets from one call to the next."""

    features: FloatArray
    scaler: Scaler
    _svm: IncrementalSVMOS = field(init=False)

    def __post_init__(self) -> None:
        scaled = ScaledRows(self.features, self.scaler)
        self._svm = IncrementalSVMOS(scaled, fit_intercept=True, tol=TOLERANCE)

    def train(self, examples: Mapping[int, Example], C: float) -> Predictor:
        result = self._svm.update(examples, C)
        model = Linear(*self.scaler.unscale(self._svm.coef, self._svm.intercept))
        state = SolverState(result.objective, result.gap, result.n_constraints)
        return Predictor("svmos", model, C, state, len(examples))


def train_logistic(
    features: FloatArray,
    scaler: Scaler,
    examples: Mapping[int, Example],
    settings: LogisticSettings,
    earlier: Linear | None = None,
) -> Predictor:
    """``earlier`` is a fit with the same settings on some of the examples, to start from."""
    start = scaler.scale(earlier.weights, earlier.intercept) if earlier else None
    items = Items.of(features, scaler, examples)
    model = Linear(*scaler.unscale(*fit_logistic(items, settings, start)))
    return Predictor("logistic", model, settings.C, None, len(examples))


def train_mlsp(
    features: FloatArray, scaler: Scaler, examples: Mapping[int, Example], C: float | None
) -> Predictor:
    from subsetlab.core.learners.mlsp import MLSP

    C = C or MLSP_C_PER_EXAMPLE * len(examples)
    ground_sets = [scaler.apply(features[list(each.shown)]) for each in examples.values()]
    mlsp = MLSP(C, tol=TOLERANCE).fit(ground_sets, [each.mask for each in examples.values()])
    model = Linear(*scaler.unscale(np.asarray(mlsp.coef_), mlsp.intercept_))
    state = SolverState(mlsp.objective_, mlsp.gap_, mlsp.n_constraints_)
    return Predictor("mlsp", model, C, state, len(examples))


def train_set_aware(features: FloatArray, examples: Mapping[int, Example]) -> Predictor:
    """It scales its own input and chooses its own C."""
    from subsetlab.core.learners.setaware import SetAwareSVM

    ground_sets = [features[list(each.shown)] for each in examples.values()]
    model = SetAwareSVM().fit(ground_sets, [each.mask for each in examples.values()])
    return Predictor("setaware", model, None, None, len(examples))

"""The model behind a labelling session: quick updates now, heavy refits on the side."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.incremental import IncrementalSVMOS
from subsetlab.core.learners.predictor import TITLES, Linear, Predictor, SolverState
from subsetlab.core.learners.scaling import ScaledRows, Scaler
from subsetlab.core.types import Example, FloatArray

LEARNERS = {"automatic": "Automatic"} | {key: TITLES[key] for key in ("svmos", "mlsp", "setaware")}


@dataclass(frozen=True)
class Review:
    examples: Mapping[int, Example]


class LiveModel:
    def __init__(
        self,
        features: FloatArray,
        learner: str = "automatic",
        C: float | None = None,
        speaking: str | None = None,
    ) -> None:
        if learner not in LEARNERS:
            raise InputError(f"There is no learner {learner!r}; choose from {', '.join(LEARNERS)}.")
        self._features, self._C = features, C
        self._scaled_on: set[int] = set()

    def update(self, examples: Mapping[int, Example]) -> Predictor | None:
        if not examples:
            return None
        first = sorted(examples)[:8]
        rows = {row for key in first for row in examples[key].shown}
        if rows != self._scaled_on:
            self._scaled_on = rows
            self._scaler = Scaler.fit(self._features[np.array(sorted(rows))])
            scaled = ScaledRows(self._features, self._scaler)
            self._svm = IncrementalSVMOS(scaled, fit_intercept=True, tol=1e-2)
        C = self._C or 1.0 * len(examples)
        result = self._svm.update(examples, C)
        model = Linear(*self._scaler.unscale(self._svm.coef, self._svm.intercept))
        state = SolverState(result.objective, result.gap, result.n_constraints)
        return Predictor("svmos", model, C, state, len(examples))

    def review_due(self) -> bool:
        return False

    def review(self, examples: Mapping[int, Example]) -> Review:
        return Review(dict(examples))

    def adopt(self, review: Review) -> str | None:
        return None


def train(
    features: FloatArray, examples: Mapping[int, Example], learner: str, C: float | None = None
) -> tuple[Predictor, str | None]:
    """The model that a session with these examples would settle on, and why, if it changed."""
    model = LiveModel(features, learner, C)
    model.update(examples)
    news = model.adopt(model.review(examples))
    predictor = model.update(examples)
    if predictor is None:
        raise InputError("There are no examples to learn from.")
    return predictor, news

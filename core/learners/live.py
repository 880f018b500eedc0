"""Replaced by core.learners.registry."""

from collections.abc import Mapping

from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import Example, FloatArray, rows_shown

LEARNERS = {name: learner.title for name, learner in registry.LEARNERS.items()}


def svmos_setup(features: FloatArray, examples: Mapping[int, Example]) -> tuple[Scaler, float]:
    return Scaler.fit(features[rows_shown(examples.values())]), registry.svmos_C(len(examples))


class LiveModel:
    def __init__(self, features: FloatArray, learner: str) -> None:
        self._features, self._learner = features, learner

    def update(self, examples: Mapping[int, Example]) -> Predictor | None:
        return train(self._features, examples, self._learner)[0] if examples else None


def train(
    features: FloatArray,
    examples: Mapping[int, Example],
    learner: str = "automatic",
    C: float | None = None,
    scaler: Scaler | None = None,
) -> tuple[Predictor, str | None]:
    predictor = registry.train(learner, features, examples.values(), C, scaler is not None)
    return predictor, predictor.warning or None

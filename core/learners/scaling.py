"""Bringing features to one scale, so that one choice of C suits every collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from subsetlab.core.types import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map v -> (v - centre) * factor, under which the mean squared length is 1."""

    centre: FloatArray
    factor: FloatArray

    @classmethod
    def fit(cls, items: FloatArray) -> Self:
        items = np.asarray(items, dtype=np.float64)
        spread = items.std(axis=0)
        varies = np.ptp(items, axis=0) > 0
        factor = np.zeros_like(spread)
        factor[varies] = 1 / (spread[varies] * np.sqrt(varies.sum()))
        return cls(items.mean(axis=0), factor)

    def apply(self, items: FloatArray) -> FloatArray:
        return (items - self.centre) * self.factor

    def unscale(self, weights: FloatArray, intercept: float) -> tuple[FloatArray, float]:
        """The weights and intercept that give the same scores on raw features."""
        raw = weights * self.factor
        return raw, float(intercept - raw @ self.centre)


class ScaledRows:
    """A feature matrix that scales rows as they are read, so that models can share the raw one."""

    def __init__(self, features: FloatArray, scaler: Scaler) -> None:
        self.shape = features.shape
        self._features = features
        self._scaler = scaler

    def __getitem__(self, rows: IndexArray) -> FloatArray:
        return self._scaler.apply(self._features[rows])

"""Bringing features to one scale, so that one choice of C suits every collection."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from subsetlab.core.types import FloatArray, IndexArray, rows_shown  # noqa: F401


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map v -> (v - centre) * factor, under which the mean squared length is 1."""

    centre: FloatArray
    factor: FloatArray

    @classmethod
    def fit(cls, items: FloatArray, by_column: bool = False) -> Self:
        """One factor suits an image's features; a table's columns each have their own unit."""
        items = np.asarray(items, dtype=np.float64)
        centre, variances = items.mean(axis=0), items.var(axis=0)
        varies = variances > np.maximum((1e-12 * centre) ** 2, 1e-200)  # more than rounding
        if by_column:
            factor = np.zeros_like(centre)
            factor[varies] = (variances[varies] * varies.sum()) ** -0.5
        else:
            factor = np.full_like(centre, variances.sum() ** -0.5 if varies.any() else 1.0)
        return cls(centre, factor)

    def apply(self, items: FloatArray) -> FloatArray:
        scaled = items - self.centre
        scaled *= self.factor
        return scaled

    def unscale(self, weights: FloatArray, intercept: float) -> tuple[FloatArray, float]:
        """The weights and intercept that give the same scores on raw features."""
        raw = weights * self.factor
        return raw, float(intercept - raw @ self.centre)

    def scale(self, weights: FloatArray, intercept: float) -> tuple[FloatArray, float]:
        """The reverse of ``unscale``."""
        scaled = np.divide(weights, self.factor, out=np.zeros_like(weights), where=self.factor > 0)
        return scaled, float(intercept + weights @ self.centre)


class ScaledRows:
    """A feature matrix that scales rows as they are read, so that models can share the raw one."""

    def __init__(self, features: FloatArray, scaler: Scaler) -> None:
        self.shape = features.shape
        self._features = features
        self._scaler = scaler

    def __getitem__(self, rows: IndexArray) -> FloatArray:
        return self._scaler.apply(self._features[rows])

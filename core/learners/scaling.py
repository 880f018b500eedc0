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


@dataclass(eq=False)
class ScaledRows:
    """A feature matrix whose rows are scaled as they are read, so that no other row is touched."""

    features: FloatArray
    scaler: Scaler

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.shape

    def __getitem__(self, rows: IndexArray) -> FloatArray:
        return self.scaler.apply(self.features[rows])

"""Bringing features to one scale, so that one choice of C suits every collection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from subsetlab.core.learners.validation import ROUNDING, check_range
from subsetlab.core.types import FloatArray, IndexArray


def column_moments(items: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation, which is 0 if it varies only by rounding."""
    # A unit keeps extreme squares finite, and a shift keeps what varies beside a large offset.
    unit = np.maximum(np.maximum(items.max(axis=0), -items.min(axis=0)), np.finfo(float).tiny)
    shifted = items - items[0]
    shifted /= unit
    mean = shifted.mean(axis=0)
    shifted -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / len(items))
    return items[0] + mean * unit, spread * unit * (spread > ROUNDING)


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map v -> (v - centre) * factor, under which the mean squared length is 1."""

    centre: FloatArray
    factor: FloatArray

    @classmethod
    def fit(cls, items: FloatArray, by_column: bool = False, groups: Sequence[int] = ()) -> Self:
        """One factor suits each of the ``groups`` of an image's features, given by their widths.

        A table's columns each have their own unit.
        """
        items = np.asarray(items, dtype=np.float64)
        check_range([items])
        centre, spread = column_moments(items)
        widths = [1] * len(centre) if by_column else list(groups) or [len(centre)]
        totals = np.add.reduceat(spread**2 * (spread > 1e-100), np.cumsum([0, *widths[:-1]]))
        factors = np.full(len(widths), 0.0 if len(widths) > 1 or by_column else 1.0)
        factors[totals > 0] = (totals[totals > 0] * np.count_nonzero(totals)) ** -0.5
        return cls(centre, np.repeat(factors, widths))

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

"""Paired comparisons of two models on what neither was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from subsetlab.core.types import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Comparison:
    """The merits of two models, one each per item or per grid."""

    challenger: FloatArray
    holder: FloatArray

    @property
    def gain(self) -> float:
        return float(np.mean(self.challenger - self.holder))

    def wins(self, confidence: float, worthwhile: float = 0.01) -> bool:
        """Whether the challenger's gain is large enough to matter and passes a one-sided t-test."""
        gains = self.challenger - self.holder
        if len(gains) < 2:
            return False
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        return self.gain > max(worthwhile, stdtrit(len(gains) - 1, confidence) * error)

    def reversed(self) -> "Comparison":
        return Comparison(self.holder, self.challenger)

    def __str__(self) -> str:
        return f"{self.challenger.mean():.0%} against {self.holder.mean():.0%}"


def f1_by_item(predicted: BoolArray, liked: FloatArray) -> FloatArray:
    """One merit per item, whose mean is the pooled F1 and whose spread gives its standard error.

    ``liked`` is the share of its showings in which an item was picked. F1 is a ratio of sums,
    so these are the terms of its first-order expansion.
    """
    hits, sizes = 2 * predicted * liked, predicted + liked
    if not sizes.any():
        return np.ones(len(liked))
    f1 = hits.sum() / sizes.sum()
    return f1 + (hits - f1 * sizes) / sizes.mean()

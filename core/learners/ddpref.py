"""A learner in the style of DD-PREF (desJardins, Eaton and Wagstaff, 2006)."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.depth_diversity import Preference, evenness, grow_subsets, level_counts
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

MAX_LEVELS = 12
RIVALS = 10  # for each example
SHARPNESS = 10.0  # of the logistic loss, for margins scaled to unit length
RIDGE = 0.1


class DDPref(SubsetEstimator):
    """Picks ``size`` items greedily, for the most (1 − α)·depth + α·diversity.

    Each feature's quality is a kernel density estimate over the picked items, and its ideal
    diversity is the mean diversity of the picks. Its weight, from 0 to 1, is fitted by L-BFGS-B
    so that each picked subset has a higher utility than subsets that differ by one swap.
    ``size`` defaults to the mean size of the training picks.
    """

    def __init__(self, alpha: float = 0.5, size: int | None = None, seed: int = 0) -> None:
        self.alpha, self.size, self.seed = alpha, size, seed

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        arrays, masks = self._read_examples(ground_sets, subsets)
        if self.size is not None and self.size < 1:
            raise InputError(f"size must be at least 1, not {self.size!r}.")
        if not any(mask.any() for mask in masks):
            raise InputError("Nothing is picked in any example, so there is no preference to fit.")
        self.lowest_ = np.min([items.min(axis=0, initial=np.inf) for items in arrays], axis=0)
        highest = np.max([items.max(axis=0, initial=-np.inf) for items in arrays], axis=0)
        span = highest - self.lowest_
        # Whole numbers with a short range get a level each.
        whole = np.all([(items == items.round()).all(axis=0) for items in arrays], axis=0)
        self.levels_ = np.where(whole, np.minimum(span + 1, MAX_LEVELS), MAX_LEVELS).astype(np.intp)
        self.step_ = np.where(span > 0, span / np.maximum(self.levels_ - 1, 1), 1)

        picks = [self._code(items[mask]) for items, mask in zip(arrays, masks, strict=True)]
        picks = [pick for pick in picks if len(pick)]
        diversity = np.mean([evenness(pick, self.levels_) for pick in picks], axis=0)
        equal = np.ones(len(span))
        self.preference_ = Preference(_density(picks), diversity, equal, equal, self.levels_)
        self.size_ = self.size or max(1, round(np.mean([mask.sum() for mask in masks])))
        self._margins = self._margins_over_rivals(arrays, masks)
        return self._weigh()

    def with_alpha(self, alpha: float) -> Self:
        """The model that ``fit`` would give at another α. Only the weights are fitted again."""
        check_is_fitted(self)
        return copy(self).set_params(alpha=alpha)._weigh()

    def orders(self, ground_sets: GroundSets, size: int) -> list[IndexArray]:
        """The first ``size`` items in the order chosen. Each prefix is the pick for its length."""
        check_is_fitted(self)
        alphas = np.array([self.alpha], dtype=float)
        return [
            grow_subsets(self.preference_, self._code(items), alphas, min(size, len(items)))[0][0]
            if len(items)
            else np.empty(0, dtype=np.intp)
            for items in self._read_sets(ground_sets)
        ]

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """Positive for the items chosen, and higher the earlier they were."""
        check_is_fitted(self)
        arrays = self._read_sets(ground_sets)
        scores: list[FloatArray] = [np.zeros(len(items)) for items in arrays]
        for item_scores, order in zip(scores, self.orders(arrays, self.size_), strict=True):
            item_scores[order] = np.arange(len(order), 0, -1)
        return scores

    def _code(self, items: FloatArray) -> IndexArray:
        nearest = np.rint((items - self.lowest_) / self.step_)
        return np.clip(nearest, 0, self.levels_ - 1).astype(np.intp)

    def _margins_over_rivals(
        self, arrays: Sequence[FloatArray], masks: Sequence[BoolArray]
    ) -> FloatArray:
        """By how much the picks beat their rivals: (rivals, depth or diversity, features)."""
        rng = np.random.default_rng(self.seed)
        margins = []
        for items, mask in zip(arrays, masks, strict=True):
            if mask.all() or not mask.any():
                continue
            pick = self._code(items[mask])
            own = np.array(self.preference_.terms(pick))
            for outsider in self._code(items[rng.choice(np.flatnonzero(~mask), RIVALS)]):
                rival = pick.copy()
                rival[rng.integers(len(pick))] = outsider
                margins.append(len(pick) * (own - self.preference_.terms(rival)))
        return np.reshape(margins, (-1, 2, len(self.levels_)))

    def _weigh(self) -> Self:
        if not 0 <= self.alpha <= 1:
            raise InputError(f"alpha must be from 0 to 1, not {self.alpha!r}.")
        weights = _fit_weights(np.array([1 - self.alpha, self.alpha]) @ self._margins)
        self.preference_ = replace(
            self.preference_, depth_weights=weights, diversity_weights=weights
        )
        return self


def _density(picks: Sequence[IndexArray]) -> FloatArray:
    """A Gaussian kernel estimate at each level, by Silverman's bandwidth, with a peak of 1."""
    counts = np.sum([level_counts(pick, MAX_LEVELS) for pick in picks], axis=0)
    total, levels = counts[0].sum(), np.arange(MAX_LEVELS)
    variance = np.maximum(counts @ levels**2 / total - (counts @ levels / total) ** 2, 0)
    bandwidth = np.maximum(1.06 * np.sqrt(variance) * total**-0.2, 0.5)
    kernels = np.exp(-0.5 * ((levels[:, None] - levels) / bandwidth[:, None, None]) ** 2)
    density = np.einsum("fij,fj->fi", kernels, counts)
    return density / density.max(axis=1, keepdims=True)


def _fit_weights(margins: FloatArray) -> FloatArray:
    n_rivals, n_features = margins.shape
    if not margins.any():
        return np.ones(n_features)
    margins = margins * (SHARPNESS * np.sqrt(n_rivals) / np.linalg.norm(margins))

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        leads = margins @ weights
        value = np.logaddexp(0, -leads).mean() + RIDGE * weights @ weights / 2
        return value, RIDGE * weights - expit(-leads) @ margins / n_rivals

    bounds = [(0, 1)] * n_features
    return minimize(loss, np.zeros(n_features), jac=True, method="L-BFGS-B", bounds=bounds).x

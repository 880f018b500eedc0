"""Learners that are blind to the set: picking everything or at random, and logistic regression."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_examples,
    check_ground_sets,
    check_positive,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

_PRIOR_SPREAD = 7.0  # of Finder's weights, where the items' variances sum to 1
_UNLABELLED_WEIGHT = 0.05  # against 1 for an item that was shown
_HINT_WEIGHT = 1.5  # in log-odds for each standard deviation of the items along a hint
_INTERCEPT_SPREAD = 5.0


class PickEverything(SubsetEstimator):
    """Its F1 is 2p/(1+p) when a share p of the items is liked."""

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        check_examples(ground_sets, subsets)
        return self

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        return [np.ones(len(items)) for items in check_ground_sets(ground_sets)]


class RandomPicks(SubsetEstimator):
    """Picks each item with the probability that a training item was picked."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        picked = np.concatenate(check_examples(ground_sets, subsets)[1])
        self.share_ = picked.sum() / max(len(picked), 1)
        return self

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        check_is_fitted(self)
        rng = np.random.default_rng(self.seed)
        return [self.share_ - rng.random(len(items)) for items in check_ground_sets(ground_sets)]


class ItemLogistic(SubsetEstimator):
    """Logistic regression of picked against unpicked, blind to the set that an item came in.

    Features are centred, then share one scale that brings their mean variance to 1. With
    ``balanced``, the picked items together weigh as much as the unpicked.
    """

    def __init__(self, C: float = 1.0, balanced: bool = True) -> None:
        self.C, self.balanced = C, balanced

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        arrays, masks = check_examples(ground_sets, subsets)
        # Ground sets share images, so each distinct item is fitted once, with its counts.
        row_of: dict[bytes, int] = {}
        shown = [
            np.array([row_of.setdefault(item.tobytes(), len(row_of)) for item in items], np.intp)
            for items in arrays
        ]
        distinct = np.frombuffer(b"".join(row_of)).reshape(len(row_of), arrays[0].shape[1])
        return self.fit_rows(distinct, shown, masks)

    def fit_rows(
        self, features: FloatArray, shown: Sequence[IndexArray], masks: Sequence[BoolArray]
    ) -> Self:
        """As ``fit``, for ground sets given as rows of one matrix."""
        C = check_positive("C", self.C)
        rows, picked = np.concatenate(shown), np.concatenate(masks)
        if picked.all() or not picked.any():
            self.coef_ = np.zeros(features.shape[1])
            self.intercept_ = 1.0 if picked.any() else -1.0
            return self
        cases, counts = np.unique(2 * rows + picked, return_counts=True)
        items, labels = features[cases // 2].astype(float), cases % 2
        centre = np.average(items, axis=0, weights=counts)
        scale = np.sqrt(np.average((items - centre) ** 2, axis=0, weights=counts).mean()) or 1.0
        weights = counts.astype(float)
        if self.balanced:
            weights /= 2 * np.where(labels, picked.mean(), 1 - picked.mean())
        model = LogisticRegression(C=C, max_iter=2000)
        model.fit((items - centre) / scale, labels, sample_weight=weights)
        self.coef_ = model.coef_[0] / scale
        self.intercept_ = float(model.intercept_[0] - centre @ self.coef_)
        return self

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        check_is_fitted(self)
        arrays = check_ground_sets(ground_sets, len(self.coef_))
        return [items @ self.coef_ + self.intercept_ for items in arrays]


class Finder(ItemLogistic):
    """Logistic regression for finding every match, from as little as one example or a hint.

    ``unlabelled`` (m, d) is a sample of the collection. It sets the scale, and its items count
    faintly as unpicked, so grids full of matches do not make everything a match (after Cormack
    and Grossman, 2015). Each row of ``hint`` (k, d) is a direction whose weight starts positive
    and is learnt. ``feature_groups`` are the widths of parts that have scales of their own.
    An item that was shown twice keeps its last answer.
    """

    def __init__(
        self,
        hint: FloatArray | None = None,
        feature_groups: Sequence[int] | None = None,
        unlabelled: FloatArray | None = None,
    ) -> None:
        self.hint, self.feature_groups, self.unlabelled = hint, feature_groups, unlabelled

    def fit(self, ground_sets: GroundSets, subsets: Subsets, targeted: object = None) -> Self:
        """``targeted`` changes nothing, since no size or context is learnt from any set."""
        ground_sets = as_list(ground_sets, "ground_sets")
        if self.hint is not None and not ground_sets:
            return self.fit_items(np.empty((0, np.shape(self.hint)[-1])), np.empty(0, bool))
        return super().fit(ground_sets, subsets)

    def fit_rows(
        self, features: FloatArray, shown: Sequence[IndexArray], masks: Sequence[BoolArray]
    ) -> Self:
        rows, last = np.unique(np.concatenate(shown)[::-1], return_index=True)
        return self.fit_items(features[rows], np.concatenate(masks)[::-1][last])

    def fit_items(self, items: FloatArray, picked: BoolArray) -> Self:
        """As ``fit``, for distinct ``items`` (n, d) and whether each was ``picked`` (n,)."""
        width = items.shape[1]
        others = np.empty((0, width)) if self.unlabelled is None else self.unlabelled
        hints = np.empty((0, width)) if self.hint is None else np.atleast_2d(self.hint)
        rows = np.concatenate([items, others])
        centre = rows.sum(axis=0, dtype=float) / max(len(rows), 1)
        rows = np.subtract(rows, centre, out=np.empty(rows.shape, np.float32))
        factor = _group_factors(rows, self.feature_groups or [width])
        along = rows @ hints.T.astype(np.float32)
        spread = np.sqrt(np.square(along).sum(axis=0) / max(len(rows), 1))
        hints = hints * (_HINT_WEIGHT / np.where(spread > 0, spread, 1))[:, None]
        labels = np.concatenate([picked, np.zeros(len(others), bool)])
        weights = np.repeat([1, _UNLABELLED_WEIGHT], [len(items), len(others)])

        def model(theta: FloatArray) -> tuple[FloatArray, float]:
            """The weights and intercept, from parameters whose prior is standard normal."""
            own, by_hint = theta[:width], 1 + theta[width:-1]
            return _PRIOR_SPREAD * factor * own + by_hint @ hints, _INTERCEPT_SPREAD * theta[-1]

        def objective(theta: FloatArray) -> tuple[float, FloatArray]:
            coef, intercept = model(theta)
            scores = (rows @ coef.astype(np.float32)).astype(float) + intercept
            loss = weights @ np.logaddexp(0, np.where(labels, -scores, scores))
            residuals = weights * (expit(scores) - labels)
            slope = residuals.astype(np.float32) @ rows
            parts = (
                _PRIOR_SPREAD * factor * slope,
                hints @ slope,
                [_INTERCEPT_SPREAD * residuals.sum()],
            )
            return loss + theta @ theta / 2, np.concatenate(parts) + theta

        theta: FloatArray = np.zeros(width + len(hints) + 1)
        if len(items):
            theta = minimize(objective, theta, jac=True, method="L-BFGS-B", tol=1e-6).x
        else:  # only the hints speak: an item must lie a standard deviation along them
            theta[-1] = -_HINT_WEIGHT / _INTERCEPT_SPREAD
        coef, intercept = model(theta)
        self.coef_ = np.asarray(coef)
        self.intercept_ = float(intercept - centre @ self.coef_)
        self.hint_weights_ = 1 + theta[width:-1]
        return self


def _group_factors(centred: FloatArray, widths: Sequence[int]) -> FloatArray:
    """A factor for each column, under which a group's variance is its share of the columns."""
    variances = np.einsum("ij,ij->j", centred, centred) / max(len(centred), 1)
    means = np.array([part.mean() for part in np.split(variances, np.cumsum(widths)[:-1])], float)
    return np.repeat(np.where(means > 0, means * len(variances), 1) ** -0.5, widths)

"""Baselines: picking everything, picking at random, and logistic regression on single items."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    check_examples,
    check_ground_sets,
    check_positive,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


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

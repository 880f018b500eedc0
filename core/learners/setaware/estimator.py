"""The public face of the set-aware learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.setaware.choices import Chooser
from subsetlab.core.learners.setaware.sample import gather
from subsetlab.core.learners.setaware.selection import select
from subsetlab.core.learners.setaware.space import Space, canonical_order
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_positive,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


@dataclass(frozen=True)
class Learned:
    """All that prediction needs."""

    space: Space
    chooser: Chooser

    def scores(self, items: FloatArray, size: int | None = None) -> FloatArray:
        scores = np.empty(len(items))
        if len(items):
            order = canonical_order(items)
            size = None if size is None else min(size, len(items))
            scores[order] = self.chooser.scores(self.space.coordinates(items[order]), size)
        return scores


class SetAwareSVM(SubsetEstimator):
    """Learns picks that depend on the set: on context, on how many, on variety or sameness.

    It tries models from the simplest up, and keeps a richer one only if it predicts held-out
    picks clearly better. It scales its own input and needs no tuning.

    Parameters
    ----------
    C : float or None
        How closely the max-margin parts fit the examples. By default each part chooses its
        own, by cross-validation.
    random_state : int
        Seeds the folds and the clustering. The same examples and seed give the same model.

    Attributes
    ----------
    n_features_in_ : int
        The number of features of an item.
    """

    def __init__(self, C: float | None = None, random_state: int = 0) -> None:
        self.C = C
        self.random_state = random_state

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Learn from these examples alone."""
        with self._all_or_nothing():
            return self._learn([], [], *self._read_examples(ground_sets, subsets))

    def partial_fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Add examples, and learn again from all so far: the result is that of one `fit`."""
        if not hasattr(self, "_learned"):
            return self.fit(ground_sets, subsets)
        if not hasattr(self, "_examples"):
            raise InputError("A saved model does not keep its examples. Call fit with all of them.")
        ground_sets, subsets = as_list(ground_sets, "ground_sets"), as_list(subsets, "subsets")
        if not ground_sets and not subsets:
            return self._learn(*self._examples, [], [])
        return self._learn(*self._examples, *self._read_examples(ground_sets, subsets, reset=False))

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """Each item's score in its set: above 0 exactly when `predict` picks it."""
        return self._scores(ground_sets, None)

    def predict(self, ground_sets: GroundSets, size: int | None = None) -> list[IndexArray]:
        """One ascending array of indices per ground set; with `size`, exactly min(size, n)."""
        size = None if size is None else whole_number("size", size)
        return [np.flatnonzero(scores > 0) for scores in self._scores(ground_sets, size)]

    def findings(self, ground_sets: GroundSets) -> list[Any]:
        """What the model has learned, in sentences, illustrated from ``ground_sets``."""
        from subsetlab.core.learners.setaware.explanations import explain

        return explain(self, ground_sets)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The trained model as JSON and plain arrays."""
        from subsetlab.core.learners.setaware.arrays import to_arrays

        return to_arrays(self)

    @classmethod
    def from_arrays(
        cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "SetAwareSVM":
        """The reverse of `to_arrays`."""
        from subsetlab.core.learners.setaware.arrays import from_arrays

        return from_arrays(description, arrays)

    def _scores(self, ground_sets: GroundSets, size: int | None) -> list[FloatArray]:
        model = learned(self)
        return [model.scores(x, size) for x in self._read_sets(ground_sets)]

    def _learn(
        self,
        old_sets: list[FloatArray],
        old_masks: list[BoolArray],
        new_sets: list[FloatArray],
        new_masks: list[BoolArray],
    ) -> Self:
        C = None if self.C is None else check_positive("C", self.C)
        seed = whole_number("random_state", self.random_state)
        sets, masks = old_sets + [items.copy() for items in new_sets], old_masks + new_masks
        if not any(len(items) for items in sets):
            raise InputError(
                "Every ground set is empty, from example 0 on: there is nothing to learn."
            )
        self._adopt(Learned(*select(gather(sets, masks, C, seed))))
        self._examples: tuple[list[FloatArray], list[BoolArray]] = (sets, masks)
        return self

    def _adopt(self, model: Learned) -> Self:
        self._learned = model
        self.n_features_in_ = len(model.space.mean)
        return self


def learned(model: SetAwareSVM) -> Learned:
    if not hasattr(model, "_learned"):
        raise NotFittedError("This SetAwareSVM is not fitted yet: call fit first.")
    return model._learned


def whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)

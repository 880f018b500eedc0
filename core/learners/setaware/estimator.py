"""The set-aware SVM's public interface."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.set_terms.findings import MAX_SETS, Finding, explain
from subsetlab.core.learners.set_terms.migrations import BoundedSizeRule
from subsetlab.core.learners.set_terms.sample import gather
from subsetlab.core.learners.set_terms.storage import PARTS, read_parts, write_parts
from subsetlab.core.learners.setaware.model import Model, select
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_positive,
    whole_number,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

VERSION = 3


class SetAwareSVM(SubsetEstimator):
    """Learns picks that depend on the set: on context, on how many, on variety or sameness.

    It tries models from the simplest up, and keeps a richer one only if it predicts held-out
    picks clearly better. It scales its own input and needs no tuning.

    Parameters
    ----------
    C : float or None
        How closely the SVMs fit the examples. By default each chooses its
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
        if not hasattr(self, "_model"):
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

    def findings(self, ground_sets: GroundSets) -> list[Finding]:
        """What the model has learned, in sentences, illustrated from the latest ``ground_sets``."""
        model, numbered = self._fitted(), list(enumerate(self._read_sets(ground_sets)))
        latest = {number: items for number, items in numbered[-MAX_SETS:] if len(items)}
        rule = model.size_rule
        return explain(
            model.terms,
            rule.nearest() if isinstance(rule, BoundedSizeRule) else rule,
            latest,
            [model.scores(items) for items in latest.values()],
            [model.item_scores(items) for items in latest.values()],
            model.evidence,
        )

    def without_training_data(self) -> Self:
        """A copy that predicts the same, but holds no examples and so cannot `partial_fit`."""
        model = copy(self)
        model.__dict__.pop("_examples", None)
        return model

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The trained model as JSON and plain arrays."""
        parameters = {name: write_parts(value, {})[0] for name, value in self.get_params().items()}
        model = self._fitted()
        parts = model.scorer, model.terms, model.size_rule, model.evidence
        written, arrays = write_parts(parts, PARTS)
        return {"version": VERSION, "parameters": parameters, "model": written}, arrays

    @classmethod
    def from_arrays(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """The reverse of `to_arrays`."""
        version = description.get("version") if isinstance(description, Mapping) else None
        if isinstance(version, int) and version > VERSION:
            raise InputError(
                "This set-aware model was saved by a newer Subset Lab. Upgrade to use it."
            )
        try:
            model = Model(*read_parts(description["model"], arrays, PARTS))
            # Parts that do not fit together fail here, rather than at the first real prediction.
            items = np.tile(model.terms.space.mean, (3, 1))
            if not np.isfinite([model.scores(items), model.item_scores(items)]).all():
                raise ValueError("it gives scores that are not finite")
            return cls(**description["parameters"])._adopt(model)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"The set-aware model is damaged: {error}") from error

    def _scores(self, ground_sets: GroundSets, size: int | None) -> list[FloatArray]:
        model = self._fitted()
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
        self._adopt(select(gather(sets, masks, C, seed)))
        self._examples: tuple[list[FloatArray], list[BoolArray]] = (sets, masks)
        return self

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.n_features_in_ = len(model.terms.space.mean)
        return self

    def _fitted(self) -> Model:
        self._check_fitted()
        return self._model

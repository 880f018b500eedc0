"""What every learner of subsets shares. It needs no scikit-learn, which is slow to import."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_columns,
    check_examples,
    check_ground_sets,
    check_range,
)
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


class CheckedColumns:
    """Keeps and checks `n_features_in_` and `feature_names_in_`, as scikit-learn does."""

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A call that is refused or interrupted leaves the attributes as they were."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _set_columns(self, width: int | None, columns: list[Any] | None = None) -> None:
        self._columns = columns
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if width is not None:
            self.n_features_in_ = width
        if columns and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _check_fitted(self) -> None:
        if not any(attribute.endswith("_") for attribute in vars(self)):
            not_fitted = lazy.load("sklearn.exceptions").NotFittedError
            raise not_fitted(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _check_like_training(self, ground_sets: list[Any]) -> None:
        self._check_fitted()
        name = type(self).__name__
        check_columns(ground_sets, getattr(self, "_columns", None))
        unnamed = (each for each in ground_sets if not hasattr(each, "columns"))
        if hasattr(self, "feature_names_in_") and any(np.ndim(each) == 2 for each in unnamed):
            warnings.warn(
                f"The input does not have valid feature names, but {name} was fitted with "
                "feature names. Its columns are taken to be those of feature_names_in_.",
                stacklevel=4,
            )


class SubsetLearner(CheckedColumns):
    """Picks the items that `decision_function` scores above 0.

    A subclass reads its input through `_read_examples` and `_read_sets`.
    """

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """One array of item scores per ground set."""
        raise NotImplementedError

    def predict(self, ground_sets: GroundSets) -> list[IndexArray]:
        """One ascending array of picked indices per ground set."""
        return [np.flatnonzero(scores > 0) for scores in self.decision_function(ground_sets)]

    def score(self, ground_sets: GroundSets, subsets: Subsets) -> float:
        """The mean set accuracy of the predictions."""
        ground_sets = as_list(ground_sets, "ground_sets")
        trues = map(np.flatnonzero, check_examples(ground_sets, subsets, raw=True)[1])
        return float(np.mean(list(map(set_accuracy, trues, self.predict(ground_sets)))))

    def _read_examples(
        self, ground_sets: GroundSets, subsets: Subsets, *, reset: bool = True, raw: bool = False
    ) -> tuple[list[FloatArray], list[BoolArray]]:
        """For `fit`; or without `reset`, for examples that must be like the earlier ones."""
        ground_sets = as_list(ground_sets, "ground_sets")
        if not reset:
            self._check_like_training(ground_sets)
        columns, width = check_columns(ground_sets), None if reset else self.n_features_in_
        arrays, masks = check_examples(ground_sets, subsets, width, raw=raw)
        check_range(arrays)
        if reset:
            self._set_columns(arrays[0].shape[1], columns)
        return arrays, masks

    def _read_sets(self, ground_sets: GroundSets) -> list[FloatArray]:
        """For prediction."""
        ground_sets = as_list(ground_sets, "ground_sets")
        self._check_like_training(ground_sets)
        return check_ground_sets(ground_sets, self.n_features_in_)


def best_first(scores: FloatArray) -> IndexArray:
    """Positions by falling score. Ties go to the earlier."""
    return np.argsort(-scores, kind="stable")


def signed(scores: FloatArray, chosen: IndexArray) -> FloatArray:
    """Shift the scores so that zero falls between the chosen items and the rest."""
    if not len(scores):
        return scores
    mask = np.zeros(len(scores), dtype=bool)
    mask[chosen] = True
    lowest_in = scores[mask].min() if mask.any() else scores.max() + 1
    highest_out = scores[~mask].max() if not mask.all() else scores.min() - 1
    shifted = scores - (lowest_in + highest_out) / 2
    return np.where(mask, np.maximum(shifted, 1e-9), np.minimum(shifted, -1e-9))

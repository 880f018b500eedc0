"""What every learner of subsets shares."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_columns,
    check_examples,
    check_ground_sets,
)
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


class SubsetEstimator(BaseEstimator):
    """Picks the items that `decision_function` scores above 0.

    A subclass reads its input through `_read_examples` and `_read_sets`, which keep and check
    `n_features_in_` and `feature_names_in_` as scikit-learn does.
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _read_examples(
        self, ground_sets: GroundSets, subsets: Subsets, *, reset: bool = True, raw: bool = False
    ) -> tuple[list[FloatArray], list[BoolArray]]:
        """For `fit`; or without `reset`, for examples that must be like the earlier ones."""
        ground_sets = as_list(ground_sets, "ground_sets")
        if not reset:
            self._check_like_training(ground_sets)
            return check_examples(ground_sets, subsets, self.n_features_in_, raw=raw)
        columns = check_columns(ground_sets)
        arrays, masks = check_examples(ground_sets, subsets, raw=raw)
        self._set_columns(arrays[0].shape[1], columns)
        return arrays, masks

    def _read_sets(self, ground_sets: GroundSets) -> list[FloatArray]:
        """For prediction."""
        ground_sets = as_list(ground_sets, "ground_sets")
        self._check_like_training(ground_sets)
        return check_ground_sets(ground_sets, self.n_features_in_)

    def _set_columns(self, width: int, columns: list[Any] | None = None) -> None:
        self.n_features_in_, self._columns = width, columns
        vars(self).pop("feature_names_in_", None)
        if columns and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _check_like_training(self, ground_sets: list[Any]) -> None:
        name = type(self).__name__
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {name} is not fitted yet: call fit first.")
        check_columns(ground_sets, getattr(self, "_columns", None))
        unnamed = (each for each in ground_sets if not hasattr(each, "columns"))
        if hasattr(self, "feature_names_in_") and any(np.ndim(each) == 2 for each in unnamed):
            warnings.warn(
                f"A ground set does not have valid feature names, but {name} was fitted with "
                "feature names. Its columns are taken to be those of feature_names_in_.",
                stacklevel=4,
            )


def linear_scores(model: BaseEstimator, ground_sets: GroundSets) -> list[FloatArray]:
    """Each item's score under a model's `coef_` and `intercept_`."""
    if not hasattr(model, "coef_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet: call fit first.")
    coef = np.asarray(model.coef_, dtype=np.float64)
    intercept = getattr(model, "intercept_", 0.0)
    return [items @ coef + intercept for items in check_ground_sets(ground_sets, len(coef))]


def record_result(model: Any, result: TrainingResult) -> None:
    """Set the attributes by which an estimator reports on its solver."""
    model.objective_, model.gap_ = result.objective, result.gap
    model.n_constraints_, model.converged_ = result.n_constraints, result.converged
    model.n_iter_ = len(result.history)


def warn_if_short(model: Any, stacklevel: int = 3) -> None:
    """Solvers never warn; an estimator calls this from its `fit`."""
    if not model.converged_:
        warnings.warn(
            f"Training stopped at a relative duality gap of {model.gap_:.3g}, short of "
            f"tol={model.tol:g}. Scale the features, lower C or raise tol.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )

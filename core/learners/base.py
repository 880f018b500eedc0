"""What every learner of subsets shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from subsetlab.core.errors import InputError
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
from subsetlab.core.solver.algorithm1 import NO_CVXOPT, has_cvxopt
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

SOLVERS = ["auto", "cvxopt"]


class Estimator(BaseEstimator):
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

    def _check_like_training(self, ground_sets: list[Any]) -> None:
        name = type(self).__name__
        if not any(attribute.endswith("_") for attribute in vars(self)):
            raise NotFittedError(f"This {name} is not fitted yet: call fit first.")
        check_columns(ground_sets, getattr(self, "_columns", None))
        unnamed = (each for each in ground_sets if not hasattr(each, "columns"))
        if hasattr(self, "feature_names_in_") and any(np.ndim(each) == 2 for each in unnamed):
            warnings.warn(
                f"The input does not have valid feature names, but {name} was fitted with "
                "feature names. Its columns are taken to be those of feature_names_in_.",
                stacklevel=4,
            )


class SubsetEstimator(Estimator):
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


def check_solver(solver: object) -> None:
    if not isinstance(solver, str) or solver not in SOLVERS:
        raise InputError(f"solver must be one of {SOLVERS}, not {solver!r}.")


def record_result(model: Any, result: TrainingResult) -> None:
    """Set the attributes by which an estimator reports on its solver."""
    model.objective_, model.gap_ = result.objective, result.gap
    model.n_constraints_, model.converged_ = result.n_constraints, result.converged
    model.n_iter_, model.n_added_, model.warm_ = len(result.history), result.n_added, result.warm


def warn_about_solver(model: Any, stacklevel: int = 3) -> None:
    """Solvers never warn; an estimator calls this from its `fit`."""
    if getattr(model, "solver", "") == "cvxopt" and not has_cvxopt():
        warnings.warn(NO_CVXOPT, stacklevel=stacklevel)
    if not model.converged_:
        warnings.warn(
            f"Training stopped at a relative duality gap of {model.gap_:.3g}, short of "
            f"tol={model.tol:g}. Scale the features, above all any huge column such as a "
            "timestamp; or lower C, or raise tol.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )

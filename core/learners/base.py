"""The base classes of the scikit-learn estimators, and how they report on their solvers."""

import warnings
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from subsetlab.core.errors import InputError
from subsetlab.core.learners.subset_learner import CheckedColumns, SubsetLearner
from subsetlab.core.solver.algorithm1 import NO_CVXOPT, has_cvxopt
from subsetlab.core.solver.problem import TrainingResult

SOLVERS = ["auto", "cvxopt"]


class Estimator(CheckedColumns, BaseEstimator):
    """An estimator of anything but subsets."""


class SubsetEstimator(SubsetLearner, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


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

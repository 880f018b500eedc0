"""SVM_OS (Guo and Gomes, 2009)."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import (
    SubsetEstimator,
    check_solver,
    record_result,
    warn_about_solver,
)
from subsetlab.core.learners.kernels import NAMED, Kernel, KernelExpansion, KernelMap
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.learners.rows import DistinctRows
from subsetlab.core.learners.span import SpanSolver
from subsetlab.core.learners.subset_learner import best_first, signed
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_finite,
    check_flag,
    check_positive,
    usable,
    warn_about_offset,
    whole_number,
)
from subsetlab.core.solver.algorithm1 import train_by_algorithm_1
from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray, Progress, no_progress


class Features(Protocol):
    """A matrix, or something that makes its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: IndexArray, /) -> FloatArray: ...


class _StoredExample(NamedTuple):
    """A training example, as rows of the model's own store of items."""

    shown: IndexArray
    mask: BoolArray
    source: Example | None = None  # what `fit_rows` made it from


class SVMOS(SubsetEstimator):
    """Learns which items someone picks out of a ground set, as a score per item.

    It predicts {v : w·v > 0}. Over m examples it minimises ½‖w‖² + (C/m) Σ ξ_i, where for every
    subset ŷ of ground set x_i

        w·φ(x_i, y_i) ≥ w·φ(x_i, ŷ) + 1 − set_accuracy(y_i, ŷ) − ξ_i,

    and φ(x, y) is the sum of the items in y less the sum of the rest. It never rescales its input.

    Parameters
    ----------
    C : float
        How much the training loss counts against the size of w.
    tol : float
        The relative duality gap to reach. Stopping short gives a `ConvergenceWarning`.
    fit_intercept : bool
        Whether to add a constant feature of 1. Its weight is regularised like the others.
    solver : {"auto", "cvxopt"}
        The fast active-set solver, or the paper's Algorithm 1 on cvxopt, for small problems.
    kernel : {"linear", "rbf", "poly"} or a function of two matrices of items
        Items are replaced by features whose inner products are this kernel.
    gamma : float or None
        The named kernel's scale. By default, 1 over the total variance of the distinct items.
    centre : bool
        Whether to subtract each ground set's mean from its items, after the kernel, so that an
        item is judged against the others on offer.
    size : int, "median" or None
        Predict this many items, the best scored; or as many as the median training subset had.
        It does not change training.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        With the linear kernel only.
    intercept_ : float
    size_ : int or None
    objective_ : float
        The objective at the weights found.
    gap_ : float
        `objective_` exceeds the optimum by at most this share of itself.
    n_constraints_ : int
        How many constraints the working sets hold.
    converged_ : bool
        Whether `gap_` is at most `tol`.
    n_iter_ : int
        The passes that the fast solver made in the last call.
    n_added_ : int
        How many constraints the last call added. Some may have been dropped again.
    warm_ : bool
        Whether the last call continued from the working sets of the one before.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the ground sets were data frames with named columns.
    """

    size_: int | None = None
    _expansion: KernelExpansion | None = None
    _centred = False

    def __init__(
        self,
        C: float = 1.0,
        tol: float = 1e-3,
        fit_intercept: bool = False,
        solver: str = "auto",
        *,
        kernel: str | Kernel = "linear",
        gamma: float | None = None,
        centre: bool = False,
        size: int | Literal["median"] | None = None,
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.kernel = kernel
        self.gamma = gamma
        self.centre = centre
        self.size = size

    def fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Train afresh. Ground sets are (n_i, d) arrays; subsets are indices or boolean masks."""
        with self._all_or_nothing():
            arrays, masks = self._read_examples(ground_sets, subsets, raw=True)
            if self.kernel != "rbf" and not self.centre:
                warn_about_offset(arrays)
            self._reset()
            self._train(self._store(arrays, masks))
            self._warn()
        return self

    def partial_fit(self, ground_sets: GroundSets, subsets: Subsets) -> Self:
        """Add examples, and train on all so far, starting from the last solution.

        The result is that of `fit` on them all, within `tol`. Parameters may change between
        calls; on a fitted model, two empty lists retrain it under the new parameters.
        """
        if not hasattr(self, "intercept_"):
            return self.fit(ground_sets, subsets)
        if not hasattr(self, "_examples"):
            raise InputError("This model holds weights but not its examples: call fit instead.")
        ground_sets, subsets = as_list(ground_sets, "ground_sets"), as_list(subsets, "subsets")
        with self._all_or_nothing():
            added = []
            if ground_sets or subsets:
                added = self._store(
                    *self._read_examples(ground_sets, subsets, reset=False, raw=True)
                )
            self._train(self._examples + added)
            self._warn()
        return self

    def fit_rows(
        self, features: Features, examples: Iterable[Example], progress: Progress = no_progress
    ) -> Self:
        """Train on exactly these examples, whose items are rows of `features`. Never warns.

        Given the same `features` object as last time, it reads only the rows that are new, and
        starts from the working sets of the examples that are still there. Rows may have been
        appended to that object, but none changed.
        """
        with self._all_or_nothing():
            if getattr(self, "_features", None) is not features:
                self._set_columns(features.shape[1])
                self._reset(features)
            places: dict[Example | None, list[int]] = {}
            for position, stored in enumerate(self._examples):
                places.setdefault(stored.source, []).append(position)
            kept, added = [], {}
            for number, example in enumerate(examples):
                if positions := places.get(example):
                    kept.append(positions.pop(0))
                else:
                    added[number] = example
            if not kept and not added:
                raise InputError("There are no examples to learn from.")
            kept.sort()
            if self._solver and len(kept) < len(self._examples):
                self._solver.keep(np.array(kept, dtype=np.intp))
            self._train(
                [self._examples[at] for at in kept] + self._store_rows(features, added), progress
            )
        return self

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """One array of item scores per ground set. Items that score above 0 are picked."""
        if hasattr(self, "coef_") and not hasattr(self, "n_features_in_"):  # weights set by hand
            self._set_columns(len(self.coef_))
        return [self._scores(items) for items in self._read_sets(ground_sets)]

    def without_training_data(self) -> Self:
        """A copy that predicts the same, but holds no examples and so cannot `partial_fit`."""
        model = copy.copy(self)
        for name in ("_rows", "_examples", "_solver", "_features", "_row_numbers"):
            model.__dict__.pop(name, None)
        return model

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, FloatArray]]:
        """All that prediction needs, as settings fit for JSON and named arrays."""
        self._check_fitted()
        if callable(self.kernel):
            raise InputError("A model whose kernel is a function cannot be saved.")
        parameters = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        settings = {
            "parameters": parameters | {"centre": self._centred},
            "intercept": self.intercept_,
            "size": self.size_,
            "feature_names": [*getattr(self, "feature_names_in_", [])],
        }
        if not (expansion := self._expansion):
            return settings, {"coefficients": self.coef_}
        settings |= {"kernel": expansion.kernel, "gamma": expansion.gamma}
        return settings, {"coefficients": expansion.coefficients, "landmarks": expansion.landmarks}

    @classmethod
    def from_arrays(cls, settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]) -> Self:
        """The reverse of `to_arrays`. The model predicts, but has no examples to carry on from."""
        try:
            model = cls(**settings["parameters"])
            model._check_parameters()
            model._centred, model.intercept_ = model.centre, float(settings["intercept"])
            model.size_ = (
                None if settings["size"] is None else whole_number("size", settings["size"])
            )
            coefficients = np.array(arrays["coefficients"], dtype=np.float64)
            (width,) = coefficients.shape
            if "kernel" in settings:
                landmarks = np.array(arrays["landmarks"], dtype=np.float64)
                count, width = landmarks.shape
                if count != len(coefficients) or settings["kernel"] not in NAMED:
                    raise ValueError("its kernel does not fit its arrays")
                gamma = check_positive("gamma", settings["gamma"])
                model._expansion = KernelExpansion(
                    settings["kernel"], gamma, landmarks, coefficients
                )
            else:
                model.coef_ = coefficients
            if not all(map(usable, [*arrays.values(), np.array(model.intercept_)])):
                raise ValueError("a weight is not finite")
            if len(names := list(settings["feature_names"])) not in (0, width):
                raise ValueError("its feature names do not fit its arrays")
            model._set_columns(width, names or None)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This is not a saved SVM_OS model: {error}") from None
        return model

    def _scores(self, items: FloatArray) -> FloatArray:
        scores = self._expansion.scores(items) if self._expansion else items @ self.coef_
        if self._centred and len(scores):
            scores -= scores.mean()
        scores += getattr(self, "intercept_", 0.0)
        return scores if self.size_ is None else signed(scores, best_first(scores)[: self.size_])

    def _reset(self, features: Features | None = None) -> None:
        self._rows = DistinctRows(self.n_features_in_)
        self._examples: list[_StoredExample] = []
        self._solver: SpanSolver | None = None
        self._features = features
        self._row_numbers = np.full(0, -1)  # for each row of `features`, its row in `_rows`

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        count = len(getattr(self, "_rows", ()))
        try:
            with super()._all_or_nothing():
                yield
        except BaseException:
            if hasattr(self, "_rows"):
                self._rows.truncate(count)
                self._row_numbers[self._row_numbers >= count] = -1
                self._solver = None  # it may hold examples that the model does not
            raise

    def _store(self, arrays: list[FloatArray], masks: list[BoolArray]) -> list[_StoredExample]:
        known = len(self._rows)
        shown = [self._rows.number(items) for items in arrays]
        if not usable(self._rows.items[known:]):
            check_finite(arrays)
        return list(map(_StoredExample, shown, masks))

    def _store_rows(
        self, features: Features, examples: Mapping[int, Example]
    ) -> list[_StoredExample]:
        if (extra := features.shape[0] - len(self._row_numbers)) > 0:
            self._row_numbers = np.append(self._row_numbers, np.full(extra, -1))
        stored = []
        for number, example in examples.items():
            rows = np.array(example.shown, dtype=np.intp)
            if len(rows) and (rows.min() < 0 or rows.max() >= features.shape[0]):
                raise InputError(f"In example {number}, a row is out of range for the collection.")
            if not example.picked.issubset(example.shown):
                raise InputError(f"In example {number}, a row is picked that was not shown.")
            if len(unread := rows[self._row_numbers[rows] < 0]):
                if not usable(items := features[unread]):
                    raise InputError(f"In example {number}, a feature is not finite, or too large.")
                self._row_numbers[unread] = self._rows.number(items)
            stored.append(_StoredExample(self._row_numbers[rows], example.mask, example))
        return stored

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("centre", self.centre)
        if self.gamma is not None:
            check_positive("gamma", self.gamma)
        if self.size is not None and self.size != "median":
            whole_number("size", self.size)
        check_solver(self.solver)

    def _train(self, stored: list[_StoredExample], progress: Progress = no_progress) -> None:
        self._check_parameters()
        C, tol, constant = float(self.C), float(self.tol), float(self.fit_intercept)
        shown, masks = [each.shown for each in stored], [each.mask for each in stored]
        # A kernel's features change with every new item, so only the plain model starts warm.
        plain = self.kernel == "linear" and not self.centre
        if plain:
            rows, kernel_map = self._rows.with_constant(constant), None
        else:
            rows, shown, kernel_map = self._mapped(shown, constant)

        if self.solver == "cvxopt":
            ground_sets, solver = [rows[each] for each in shown], None
            result = train_by_algorithm_1(SubsetSelection(), ground_sets, masks, C, tol)
        else:
            warm = self._solver if self._solver and plain and constant == self._constant else None
            solver = warm or SpanSolver(one_slack=self._features is None)
            result = solver.solve(rows, shown, masks, C, tol, progress)

        self._examples, self._solver = stored, solver if plain else None
        self._constant: float = constant
        weights, self.intercept_ = result.weights[:-1], float(constant and result.weights[-1])
        self._expansion = kernel_map.expansion(weights) if kernel_map else None
        self.coef_ = weights
        if kernel_map:
            del self.coef_
        self._centred = bool(self.centre)
        size = np.median(list(map(np.sum, masks))) if self.size == "median" else self.size
        self.size_ = None if size is None else int(np.ceil(size))
        record_result(self, result)

    def _mapped(
        self, shown: list[IndexArray], constant: float
    ) -> tuple[FloatArray, list[IndexArray], KernelMap | None]:
        """The rows to train on after the kernel and the centring, and each example's among them."""
        used, places = np.unique(np.concatenate(shown), return_inverse=True)
        ends = np.cumsum(list(map(len, shown)))[:-1]
        rows, kernel_map = self._rows.items[used], None
        if self.kernel != "linear":
            if not len(rows):
                raise InputError("Every ground set is empty: there is nothing to learn.")
            kernel_map = KernelMap(self.kernel, self.gamma, rows)
            rows = kernel_map.coordinates
        if self.centre:
            rows, places = rows[places], np.arange(len(places))
            for items in np.split(rows, ends):
                items -= items.sum(axis=0) / max(len(items), 1)
        rows = np.column_stack([rows, np.full(len(rows), constant)])
        return rows, np.split(places, ends), kernel_map

    def _warn(self) -> None:
        warn_about_solver(self, stacklevel=4)
        # At w = 0 each ground set that has items has a slack of 1.
        at_zero = self.C * np.mean([len(each.mask) > 0 for each in self._examples])
        if self.converged_ and self.objective_ > (1 - 1e-12) * at_zero > 0:
            warnings.warn(
                "SVM_OS's weights are 0, or no better, so its predictions mean nothing. Either the "
                "features are too small for this C, so scale them or raise C; or no linear score "
                "explains the picks, so try a kernel or SetAwareSVM.",
                stacklevel=3,
            )

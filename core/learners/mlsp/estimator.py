"""Maximum-margin set prediction (Lampert, NIPS 2011)."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from subsetlab.core.errors import InputError
from subsetlab.core.learners.base import SubsetEstimator, record_result, warn_about_solver
from subsetlab.core.learners.kernels import Kernel, KernelMap
from subsetlab.core.learners.mlsp import measures
from subsetlab.core.learners.mlsp.problem import listed_problem, train_searched
from subsetlab.core.learners.mlsp.spaces import Cost, CostOption, Labels, Space, check_label_sets
from subsetlab.core.learners.validation import (
    as_list,
    check_examples,
    check_flag,
    check_positive,
    warn_about_offset,
    whole_number,
)
from subsetlab.core.solver.cutting_plane import train
from subsetlab.core.types import BoolArray, FloatArray, Progress, no_progress

_AUC_DEPTH = 1000
_FLAT_SCORES = 0.05


class MLSP(SubsetEstimator):
    """Predicts the set of labels with f(x, y) = w·ψ(x, y) + b above 0.

    Minimises ½‖w‖² + ½b² + (C/m) Σ ξ_i, where ξ_i ≥ 0 and ξ_i ≥ λ(Y_i, y) (1 − v f(x_i, y))
    for every label y, with v = +1 for the right labels Y_i and −1 for the rest.

    By default an input is a ground set, its labels are the indices of its items, and ψ is an
    item's row. ``label_space`` gives other inputs and labels: an object with
    ``features(x, labels)`` and either ``labels(x)`` or, if they are too many to list,
    ``ranked(x, weights)``. ``cost`` is λ, as ``(miss, false_alarm)`` or a function of
    ``(right_labels, label)``. ``kernel``, on rows of ψ, is "linear", "rbf", "poly" or a function
    of two matrices.
    """

    def __init__(
        self,
        C: float = 1e4,
        *,
        tol: float = 1e-3,
        fit_intercept: bool = True,
        cost: CostOption = None,
        kernel: str | Kernel = "linear",
        gamma: float | None = None,
        label_space: Any = None,
    ) -> None:
        self.C = C
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.cost = cost
        self.kernel = kernel
        self.gamma = gamma
        self.label_space = label_space

    def fit(self, ground_sets: Iterable[Any], subsets: Iterable[Any]) -> Self:
        """Learn from inputs and the right labels of each, which may be none."""
        with self._all_or_nothing():
            return self._fit(ground_sets, subsets, no_progress)

    def decision_function(self, ground_sets: Iterable[Any]) -> list[FloatArray]:
        """For each input, the score of every item, or of every label in ``labels(x)``."""
        check_is_fitted(self)
        if self._space and not self._space.listed:
            raise InputError("This label space cannot be listed: use top_labels.")
        return [self._scores(rows) for _, rows in self._tables(ground_sets)]

    def predict(self, ground_sets: Iterable[Any]) -> list[Any]:
        """For each input, ascending indices of items; in a label space, labels, best first."""
        check_is_fitted(self)
        if self._space is None:
            return super().predict(ground_sets)
        return [
            [label for label, _ in takewhile(lambda pair: pair[1] > 0, ranking)]
            for ranking in self._rankings(ground_sets)
        ]

    def top_labels(self, ground_sets: Iterable[Any], k: int) -> list[list[tuple[Any, float]]]:
        """For each input, its k best labels with their scores, whether above 0 or not."""
        check_is_fitted(self)
        k = whole_number("k", k)
        return [list(islice(ranking, k)) for ranking in self._rankings(ground_sets)]

    def score(self, ground_sets: Iterable[Any], subsets: Iterable[Any]) -> float:
        """The mean set accuracy of the predictions."""
        return self._set_scores(*self._examples(ground_sets, subsets))["set_accuracy"]

    def evaluate(self, ground_sets: Iterable[Any], subsets: Iterable[Any]) -> dict[str, float]:
        """max_loss and sum_loss under λ, mauc, precision, recall, f1, jaccard and set_accuracy."""
        inputs, truths = self._examples(ground_sets, subsets)
        scores = self._set_scores(inputs, truths)
        depth = _AUC_DEPTH if self._space and not self._space.listed else None
        curves = []
        for ranking, right in zip(self._rankings(inputs), truths, strict=True):
            top = list(islice(ranking, depth))
            is_right = [label in right for label, _ in top]
            curves.append((is_right, np.array([score for _, score in top]), len(right)))
        return scores | {"mauc": measures.mean_auc(curves)}

    def risk_bound(
        self, delta: float = 0.05, *, n_labels: int | None = None, radius: float | None = None
    ) -> measures.RiskBound:
        """Theorem 1 on the training examples; see its ``value`` and ``vacuous``.

        ``n_labels`` and ``radius`` are the most labels and the longest ψ that any input can have.
        They default to the largest seen in training, unless the labels cannot be listed.
        """
        check_is_fitted(self)
        if not check_positive("delta", delta) < 1:
            raise InputError(f"delta must be under 1, not {delta!r}.")
        seen = self._seen
        if seen.largest_cost > 1:
            raise InputError("The bound needs costs of at most 1.")
        if self._space and not self._space.listed and (n_labels is None or radius is None):
            raise InputError("This label space cannot be listed: give n_labels and radius.")
        n_labels = seen.n_labels if n_labels is None else int(check_positive("n_labels", n_labels))
        radius = seen.radius if radius is None else check_positive("radius", radius)
        if n_labels < seen.n_labels or radius < seen.radius * (1 - 1e-9):
            raise InputError(
                f"Training met {seen.n_labels} labels and a radius of {seen.radius:.6g}; "
                "n_labels and radius cannot be less."
            )
        radius = float(np.hypot(radius, seen.has_intercept))
        return measures.risk_bound(
            seen.margin_loss, seen.squared_norm, seen.n_examples, n_labels, radius, delta
        )

    def _fit(self, ground_sets: Iterable[Any], subsets: Iterable[Any], progress: Progress) -> Self:
        C, tol = check_positive("C", self.C), check_positive("tol", self.tol)
        intercept = check_flag("fit_intercept", self.fit_intercept)
        gamma = None if self.gamma is None else check_positive("gamma", self.gamma)
        cost, kernel_map = Cost.parse(self.cost), None
        space = None if self.label_space is None else Space(self.label_space)
        if space:
            inputs, truths = check_label_sets(ground_sets, subsets)
            self._set_columns(None)
        else:
            inputs, masks = self._read_examples(ground_sets, subsets)
            truths = _as_labels(masks)
            if self.kernel != "rbf":
                warn_about_offset(inputs)

        if space and not space.listed:
            if self.kernel != "linear":
                raise InputError("A kernel needs a label space that labels(x) can list.")
            problem, result = train_searched(
                space, inputs, truths, cost, intercept, C, tol, progress
            )
        else:
            labels, rows = zip(*map(space.table if space else _item_table, inputs), strict=True)
            if not any(map(len, rows)):
                raise InputError("No example has any label to choose from.")
            if self.kernel != "linear":
                kernel_map = KernelMap(self.kernel, gamma, np.vstack([*filter(len, rows)]))
                rows = (*np.split(kernel_map.coordinates, np.cumsum([*map(len, rows)])[:-1]),)
            problem = listed_problem(labels, rows, truths, cost, intercept)
            result = train(problem, C, tol, progress)

        self._space, self._cost = space, cost
        self._weights, self.intercept_ = problem.split(result.weights)
        self._expansion = kernel_map.expansion(self._weights) if kernel_map else None
        record_result(self, result)
        unseen_costs = bool(space and not space.listed and cost.function)
        self._seen = measures.summarise(problem, result.weights, unseen_costs)
        warn_about_solver(self, stacklevel=4)
        if self._seen.score_range < _FLAT_SCORES and self._seen.relative_loss > 0.25:
            warnings.warn(
                "MLSP's weights are close to 0, so its predictions mean little. One noisy label "
                "per example can do this, since an example pays only for its worst label. Use "
                "SVMOS for noisy picks; otherwise raise C, scale the features or try a kernel.",
                stacklevel=3,
            )
        return self

    @property
    def coef_(self) -> FloatArray:
        """The weights w, with the linear kernel."""
        check_is_fitted(self)
        if self._expansion:
            raise AttributeError("coef_ exists only with the linear kernel.")
        return self._weights

    def _examples(self, ground_sets: Any, subsets: Any) -> tuple[list[Any], list[Labels]]:
        check_is_fitted(self)
        if self._space:
            return check_label_sets(ground_sets, subsets)
        ground_sets = as_list(ground_sets, "ground_sets")
        return ground_sets, _as_labels(check_examples(ground_sets, subsets)[1])

    def _tables(self, inputs: Iterable[Any]) -> Iterator[tuple[Sequence[Hashable], FloatArray]]:
        if self._space:
            return map(self._space.table, inputs)
        return map(_item_table, self._read_sets(inputs))

    def _set_scores(self, inputs: list[Any], truths: list[Labels]) -> dict[str, float]:
        return measures.set_scores(truths, list(map(frozenset, self.predict(inputs))), self._cost)

    def _scores(self, rows: FloatArray) -> FloatArray:
        if self._expansion:
            return self._expansion.scores(rows) + self.intercept_
        return rows @ self._weights + self.intercept_

    def _rankings(self, inputs: Iterable[Any]) -> Iterator[Iterable[tuple[Hashable, float]]]:
        if self._space and not self._space.listed:
            for x in inputs:
                ranking = self._space.ranked(x, self._weights)
                yield ((label, score + self.intercept_) for label, score in ranking)
        else:
            for labels, rows in self._tables(inputs):
                scores = self._scores(rows)
                yield [(labels[i], float(scores[i])) for i in np.argsort(-scores, kind="stable")]


def _item_table(items: FloatArray) -> tuple[Sequence[Hashable], FloatArray]:
    """A ground set's labels are the indices of its items."""
    return range(len(items)), items


def _as_labels(masks: list[BoolArray]) -> list[Labels]:
    return [frozenset(np.flatnonzero(mask).tolist()) for mask in masks]

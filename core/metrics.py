"""How well a predicted subset matches the picked one.

Two empty sets score 1 on every metric; exactly one empty set scores 0. Given two lists of subsets,
a metric returns its mean over them, so scikit-learn's ``make_scorer`` takes it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from operator import index
from typing import Any

import numpy as np

from subsetlab.core.errors import InputError

Indices = Iterable[int] | np.ndarray
Metric = Callable[[Any, Any], float]
_SUBSET = list, tuple, set, frozenset, range, np.ndarray


def _averaged(metric: Metric) -> Metric:
    """The metric of two subsets, extended to its mean over two lists of subsets."""

    @wraps(metric)
    def extended(true_indices: Any, predicted_indices: Any) -> float:
        true, predicted = (
            list(each) if isinstance(each, Iterator) else each
            for each in (true_indices, predicted_indices)
        )
        if _is_nested(true) and _is_nested(predicted):
            return mean_scores(true, predicted)[metric.__name__]
        return metric(true, predicted)

    return extended


def _is_nested(values: object) -> bool:
    return isinstance(values, Iterable) and isinstance(next(iter(values), None), _SUBSET)


@_averaged
def set_accuracy(true_indices: Indices, predicted_indices: Indices) -> float:
    """The overlap over the size of the larger set: the lesser of precision and recall."""
    overlap, true, predicted = _sizes(true_indices, predicted_indices)
    return overlap / max(true, predicted) if true or predicted else 1.0


@_averaged
def jaccard(true_indices: Indices, predicted_indices: Indices) -> float:
    """The overlap over the size of the union."""
    overlap, true, predicted = _sizes(true_indices, predicted_indices)
    return overlap / (true + predicted - overlap) if true or predicted else 1.0


@_averaged
def f1(true_indices: Indices, predicted_indices: Indices) -> float:
    """The harmonic mean of precision and recall."""
    overlap, true, predicted = _sizes(true_indices, predicted_indices)
    return 2 * overlap / (true + predicted) if true or predicted else 1.0


@_averaged
def precision(true_indices: Indices, predicted_indices: Indices) -> float:
    """The share of the predicted items that were picked."""
    overlap, true, predicted = _sizes(true_indices, predicted_indices)
    return overlap / predicted if predicted else float(not true)


@_averaged
def recall(true_indices: Indices, predicted_indices: Indices) -> float:
    """The share of the picked items that were predicted."""
    overlap, true, predicted = _sizes(true_indices, predicted_indices)
    return overlap / true if true else float(not predicted)


METRICS: dict[str, Metric] = {
    metric.__name__: metric for metric in (set_accuracy, jaccard, f1, precision, recall)
}


def mean_scores(trues: Iterable[Indices], predictions: Iterable[Indices]) -> dict[str, float]:
    """Every metric, computed per example and then averaged."""
    true_sets = [_as_set(true, "true_indices") for true in trues]
    predicted_sets = [_as_set(predicted, "predicted_indices") for predicted in predictions]
    if len(true_sets) != len(predicted_sets):
        raise InputError(f"Got {len(true_sets)} subsets but {len(predicted_sets)} predictions.")
    if not true_sets:
        raise InputError("There are no examples to score.")
    return {
        name: float(np.mean(list(map(metric, true_sets, predicted_sets))))
        for name, metric in METRICS.items()
    }


def _sizes(true_indices: Indices, predicted_indices: Indices) -> tuple[int, int, int]:
    true = _as_set(true_indices, "true_indices")
    predicted = _as_set(predicted_indices, "predicted_indices")
    return len(true & predicted), len(true), len(predicted)


def _as_set(indices: Indices, name: str) -> set[int]:
    """The items that indices, or a boolean mask, stand for."""
    try:
        values = list(indices.tolist() if isinstance(indices, np.ndarray) else indices)
        if values and all(isinstance(value, bool | np.bool_) for value in values):
            return {position for position, value in enumerate(values) if value}
        items = set(map(index, values))
    except TypeError:
        raise InputError(f"{name} must be a flat collection of integer indices.") from None
    if len(items) < len(values):
        raise InputError(f"{name} repeats an index. A mask must have the boolean dtype.")
    if items and min(items) < 0:
        raise InputError(f"{name} holds the negative index {min(items)}.")
    return items

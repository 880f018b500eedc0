"""Lampert's scores for predicted sets of labels, and the bound of his Theorem 1."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import average_precision_score

from subsetlab.core.learners.mlsp.problem import MarginProblem
from subsetlab.core.metrics import mean_scores
from subsetlab.core.types import FloatArray


def set_scores(
    truths: Sequence[frozenset[Hashable]],
    predictions: Sequence[frozenset[Hashable]],
    cost: Callable[[frozenset[Hashable], Hashable], float] = lambda right, label: 1.0,
) -> dict[str, float]:
    """Max-loss, sum-loss and the usual overlaps: each per example, then averaged."""
    mistakes, numbered_truths, numbered_predictions = [], [], []
    for truth, predicted in zip(truths, predictions, strict=True):
        mistakes.append([cost(truth, label) for label in truth ^ predicted])
        numbers = {label: number for number, label in enumerate(truth | predicted)}
        numbered_truths.append([numbers[label] for label in truth])
        numbered_predictions.append([numbers[label] for label in predicted])
    return {
        "max_loss": float(np.mean([max(costs, default=0.0) for costs in mistakes])),
        "sum_loss": float(np.mean([sum(costs) for costs in mistakes])),
        **mean_scores(numbered_truths, numbered_predictions),
    }


def mean_auc(rankings: Sequence[tuple[ArrayLike, FloatArray, int]]) -> float:
    """The mean area under the examples' precision-recall curves, as average precision.

    A ranking is (which labels are right, their scores, the number of right labels). Right labels
    that it lacks count as never found. Examples with no right label have no curve.
    """
    areas = [
        average_precision_score(is_right, scores) * found / n_right if found else 0.0
        for is_right, scores, n_right in rankings
        if n_right
        for found in [np.count_nonzero(is_right)]
    ]
    return float(np.mean(areas)) if areas else math.nan


@dataclass(frozen=True)
class TrainingSummary:
    """What the bound, and the warning about vanishing weights, need of the training data."""

    n_examples: int
    n_labels: int
    radius: float
    has_intercept: bool
    squared_norm: float
    largest_cost: float
    margin_loss: float
    relative_loss: float  # max-loss, as a share of the worst that is possible
    score_range: float


def summarise(problem: MarginProblem, weights: FloatArray, unseen_costs: bool) -> TrainingSummary:
    """With ``unseen_costs``, a label not held may cost up to 1, so any violation counts as 1."""
    margins = [problem.margins(example, weights) for example in range(problem.n_examples)]

    def worst_costs(below: float) -> FloatArray:
        pairs = zip(problem.costs, margins, strict=True)
        return np.array([costs[margin < below].max(initial=0.0) for costs, margin in pairs])

    margin_losses, largest = worst_costs(1), worst_costs(np.inf)
    signs = np.concatenate(problem.signs)
    return TrainingSummary(
        n_examples=problem.n_examples,
        n_labels=max(map(len, margins)),
        radius=max(float(np.linalg.norm(rows, axis=1).max(initial=0.0)) for rows in problem.rows),
        has_intercept=problem.dimension > problem.width,
        squared_norm=float(weights @ weights),
        largest_cost=float(largest.max()),
        margin_loss=float(np.mean(margin_losses > 0 if unseen_costs else margin_losses)),
        relative_loss=float(worst_costs(1e-12).sum() / (largest.sum() or 1.0)),
        score_range=float(np.ptp(signs * np.concatenate(margins))),
    )


@dataclass(frozen=True)
class RiskBound:
    """An upper bound on the expected max-loss of the randomised predictor around the weights."""

    value: float
    margin_loss: float
    vacuous: bool
    explanation: str

    def __str__(self) -> str:
        return self.explanation


def risk_bound(
    margin_loss: float,
    squared_norm: float,
    n_examples: int,
    n_labels: int,
    radius: float,
    delta: float,
) -> RiskBound:
    """Theorem 1, for costs of at most 1, at most ``n_labels`` labels and ‖ψ‖ up to ``radius``."""
    capacity = (n_labels + 1) * n_examples  # the theorem's r is a strict limit
    if n_examples < 2 or not 0 < squared_norm < capacity:
        reason = (
            "The bound is vacuous: it needs at least two examples and 0 < ‖w‖² < rm, "
            f"but m = {n_examples}, ‖w‖² = {squared_norm:.3g} and rm = {capacity:,}."
        )
        return RiskBound(math.inf, margin_loss, True, reason)
    divergence = radius**2 * squared_norm * (math.log(capacity) - math.log(squared_norm))
    deviation = math.sqrt((divergence + math.log(n_examples / delta)) / (2 * (n_examples - 1)))
    value = margin_loss + squared_norm / n_examples + deviation
    if value >= 1:
        reason = f"The bound, {value:.3g}, is vacuous: max-loss is never over 1."
    else:
        reason = (
            f"With probability {1 - delta:g} or more, the randomised predictor's expected "
            f"max-loss is at most {value:.3g}."
        )
    return RiskBound(value, margin_loss, value >= 1, reason)

"""Logistic regression and the squared-hinge SVM, by Newton's method from a warm start."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

C_STEP = 6.0
C_RANGE = (0.02, 2e4)
NEWTON_STEPS = 30


def log_probabilities(inputs: FloatArray, weights: FloatArray) -> FloatArray:
    """(rows, classes) log probabilities. The first class has log-odds 0."""
    logits = inputs @ weights
    if logits.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([logits, -logits]))
    return log_softmax(np.hstack([np.zeros((len(logits), 1)), logits]), axis=1)


def fit_logistic(
    inputs: FloatArray,
    counts: FloatArray,
    precision: FloatArray,
    prior: FloatArray | None = None,
    start: FloatArray | None = None,
) -> tuple[FloatArray, float]:
    """The (columns, classes − 1) weights, and minus the log evidence by Laplace's approximation.

    ``counts`` holds each row's weight in each class. The weights' Gaussian prior has the mean
    ``prior`` and one ``precision`` per column.
    """
    width, others = inputs.shape[1], counts.shape[1] - 1
    centre = np.zeros((width, others)) if prior is None else prior
    totals = counts.sum(axis=1)

    def cost(weights: FloatArray) -> tuple[float, FloatArray]:
        logs = log_probabilities(inputs, weights)
        penalty = precision @ ((weights - centre) ** 2).sum(axis=1) / 2
        return float(penalty - (counts * logs).sum()), np.exp(logs[:, 1:])

    weights = centre if start is None else start
    value, probabilities = cost(weights)
    for _ in range(50):
        gradient = inputs.T @ (totals[:, None] * probabilities - counts[:, 1:])
        gradient += precision[:, None] * (weights - centre)
        curvature = np.diag(np.repeat(precision, others))
        for a, b in np.ndindex(others, others):
            spread = totals * probabilities[:, a] * ((a == b) - probabilities[:, b])
            curvature[a::others, b::others] += (inputs.T * spread) @ inputs
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(width, others)
        if (gradient * step).sum() < 1e-3:
            break
        for halvings in range(30):
            trial = weights - step / 2**halvings
            trial_value, probabilities = cost(trial)
            if trial_value < value:
                break
        weights, value = trial, trial_value
    occam = np.linalg.slogdet(curvature)[1] - others * np.log(precision).sum()
    return weights, value + float(occam) / 2


def fit_platt(
    scores: FloatArray, picked: BoolArray, slope: float, spread: float
) -> tuple[float, float]:
    """The slope from held-out scores to log-odds, and the log Bayes factor against no slope.

    Its prior has the mean ``slope`` and the standard deviation ``spread``.
    """
    inputs, tallies = np.column_stack([scores, np.ones(len(scores))]), np.eye(2)[picked * 1]
    precision = np.array([spread**-2, 0.1])
    weights, cost = fit_logistic(inputs, tallies, precision, np.array([[slope], [0.0]]))
    return float(weights[0, 0]), fit_logistic(inputs[:, 1:], tallies, precision[1:])[1] - cost


class Labels(NamedTuple):
    """Weighted labels for rows of an input matrix. A row may have several."""

    rows: IndexArray
    signs: FloatArray  # 1 or -1
    weights: FloatArray
    least_squares: bool = False  # whether a margin above 1 costs too


def fit_svm(
    inputs: FloatArray, labels: Labels, C: float, start: FloatArray | None = None
) -> FloatArray:
    """The w that minimises ½‖w‖² + C Σ weight · max(0, 1 − sign · x·w)²."""
    rows, signs, weights, least_squares = labels

    def ridge(active: FloatArray) -> FloatArray:
        totals = np.bincount(rows, active, len(inputs))
        used = inputs[totals > 0]
        hessian = (used.T * totals[totals > 0]) @ used
        hessian[np.diag_indices_from(hessian)] += max(0.5 / C, 1e-12 * hessian.trace())
        target = np.bincount(rows, active * signs, len(inputs)) @ inputs
        return cho_solve(cho_factor(hessian, check_finite=False), target, check_finite=False)

    def objective(w: FloatArray, margins: FloatArray) -> float:
        return float(w @ w / 2 + C * weights @ np.maximum(1 - margins, 0) ** 2)

    if least_squares:
        return ridge(weights)
    w = np.zeros(inputs.shape[1]) if start is None else start
    margins = signs * (inputs @ w)[rows]
    value = objective(w, margins)
    for _ in range(NEWTON_STEPS):
        violated = margins < 1
        step = ridge(weights * violated) - w
        change = signs * (inputs @ step)[rows]
        length = _line_search(w, step, 1 - margins, change, 2 * C * weights)
        w, margins = w + length * step, margins + length * change
        before, value = value, objective(w, margins)
        if before - value <= 1e-3 * value or np.array_equal(violated, margins < 1):
            break
    return w


def _line_search(
    w: FloatArray, step: FloatArray, shortfall: FloatArray, change: FloatArray, costs: FloatArray
) -> float:
    """The best length for the step: a root of a rising, piecewise linear slope."""
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(12):
        left = shortfall - length * change
        pressure = costs * change * (left > 0)
        slope = (w + length * step) @ step - pressure @ left
        better = length - float(slope) / max(float(step @ step + pressure @ change), 1e-300)
        if abs(better - length) <= 1e-3 * length:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length = better if low < better < high else (low + high) / 2
    return float(length)


class Tuned(NamedTuple):
    C: float
    weights: FloatArray  # one row per fold
    loss: float


def tune_svm(
    inputs: FloatArray,
    folds: Sequence[Labels],
    held_out_loss: Callable[[FloatArray], float],
    fixed_C: float | None,
) -> Tuned:
    """Each fold's SVM at the best C: it is raised, or else lowered, while the loss falls."""

    def attempt(C: float, warm: Tuned | None) -> Tuned:
        weights: list[FloatArray] = []
        for index, labels in enumerate(folds):
            guess = warm.weights[index] if warm else weights[-1] if weights else None
            weights.append(fit_svm(inputs, labels, C, guess))
        return Tuned(C, np.array(weights), held_out_loss(np.array(weights)))

    best = first = attempt(fixed_C or C_STEP, None)
    if fixed_C is not None:
        return best
    for factor in (C_STEP, 1 / C_STEP):
        while C_RANGE[0] <= best.C * factor <= C_RANGE[1]:
            trial = attempt(best.C * factor, best)
            if trial.loss > best.loss * 0.998 - 1e-4:
                break
            best = trial
        if best is not first:
            break
    return best

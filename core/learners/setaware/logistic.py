"""Small logistic regressions: calibration, and the choice between branches."""

import numpy as np
from scipy.special import log_softmax

from subsetlab.core.types import FloatArray


def log_chances(inputs: FloatArray, weights: FloatArray) -> FloatArray:
    """Log probabilities of the classes. The first class has log-odds 0."""
    logits = inputs @ weights
    if logits.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([logits, -logits]))
    return log_softmax(np.hstack([np.zeros((len(logits), 1)), logits]), axis=1)


def fit_logistic(
    inputs: FloatArray, tallies: FloatArray, precision: FloatArray, prior: FloatArray | None = None
) -> tuple[FloatArray, float]:
    """Multinomial logistic regression under a Gaussian prior, by Newton's method.

    ``tallies`` holds each row's weight in each class. Returns the weights and minus the log
    evidence (Laplace's approximation), which charges for every weight that the fit leans on.
    """
    width, others = inputs.shape[1], tallies.shape[1] - 1
    centre = np.zeros((width, others)) if prior is None else prior
    totals = tallies.sum(axis=1)

    def cost(weights: FloatArray) -> tuple[float, FloatArray]:
        logs = log_chances(inputs, weights)
        penalty = precision @ ((weights - centre) ** 2).sum(axis=1) / 2
        return float(penalty - (tallies * logs).sum()), np.exp(logs[:, 1:])

    weights = centre
    value, chances = cost(weights)
    for _ in range(50):
        gradient = inputs.T @ (totals[:, None] * chances - tallies[:, 1:])
        gradient += precision[:, None] * (weights - centre)
        curvature = np.diag(np.repeat(precision, others))
        for a, b in np.ndindex(others, others):
            spread = totals * chances[:, a] * ((a == b) - chances[:, b])
            curvature[a::others, b::others] += (inputs.T * spread) @ inputs
        step = np.linalg.solve(curvature, gradient.ravel()).reshape(width, others)
        if (gradient * step).sum() < 1e-3:
            break
        for halvings in range(30):
            trial = weights - step / 2**halvings
            trial_value, chances = cost(trial)
            if trial_value < value:
                break
        weights, value = trial, trial_value
    occam = np.linalg.slogdet(curvature)[1] - others * np.log(precision).sum()
    return weights, value + float(occam) / 2

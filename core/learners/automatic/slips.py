"""Logistic regression for someone who sometimes clicks the wrong tile.

An item is liked with probability q = σ(w·v + b), and a click disagrees with the liking with
probability ε. So no single click can cost more than −log ε, however wrong it looks.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from subsetlab.core.types import FloatArray

SLIP_RATE = 0.05
_SLIP_RATES = (0.005, 0.02, 0.05, 0.1, 0.2)
_CALIBRATION_C = 10.0


class Tallies(NamedTuple):
    """How often each item was picked, and how often it was passed over."""

    picked: FloatArray
    passed: FloatArray


def fit_slips(
    items: FloatArray,
    tallies: Tallies,
    C: float,
    start: FloatArray | None = None,
    slip_rate: float = SLIP_RATE,
) -> tuple[FloatArray, float]:
    """The weights, with the intercept last, and the objective ½‖w‖²/C − log-likelihood."""

    def objective(weights: FloatArray) -> tuple[float, FloatArray]:
        liking = expit(items @ weights[:-1] + weights[-1])
        click = slip_rate + (1 - 2 * slip_rate) * liking
        loss = -tallies.picked @ np.log(click) - tallies.passed @ np.log1p(-click)
        slope = tallies.passed / (1 - click) - tallies.picked / click
        slope *= (1 - 2 * slip_rate) * liking * (1 - liking)
        gradient = np.append(slope @ items + weights[:-1] / C, slope.sum())
        return float(loss + weights[:-1] @ weights[:-1] / (2 * C)), gradient

    start = np.zeros(items.shape[1] + 1) if start is None else start
    options = {"ftol": 1e-6, "maxiter": 200}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return found.x, float(found.fun)


def calibrate(scores: FloatArray, tallies: Tallies) -> tuple[float, float]:
    """From held-out scores: the threshold with the best expected F1, and the loss in nats.

    That F1 is of what the person likes, not of what they click, so slips do not lower the bar.
    """
    centre, spread = scores.mean(), scores.std() or 1.0
    standard = ((scores - centre) / spread)[:, None]
    fits = [fit_slips(standard, tallies, _CALIBRATION_C, None, rate) for rate in _SLIP_RATES]
    (slope, offset), loss = min(fits, key=lambda fit: fit[1])
    if slope <= 1e-6:
        return 0.0, loss
    chances = np.sort(expit(slope * standard[:, 0] + offset))[::-1]
    best_f1 = (2 * chances.cumsum() / (np.arange(1, len(chances) + 1) + chances.sum())).max()
    # With calibrated chances, F1 is highest when the threshold is half that highest F1.
    return float(centre + spread * (logit(best_f1 / 2) - offset) / slope), loss

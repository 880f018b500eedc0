"""The max-margin problem behind every scorer and ranking, and the choice of its C.

    minimise  ½‖w‖² + C Σ_c weight_c · max(0, 1 − margin_c(w))²

A demand c is that an item lie on its side of the boundary, or that a swap lose value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from subsetlab.core.types import BoolArray, FloatArray

C_STEP = 6.0
C_RANGE = (0.02, 2e4)
NEWTON_STEPS = 30


class Tuned(NamedTuple):
    C: float
    weights: FloatArray  # one row per fold
    loss: float


@dataclass(frozen=True)
class Demands:
    """The margins are ``[signs @ items, extra] @ w``; the product is never formed."""

    signs: sparse.csr_array
    extra: FloatArray
    weights: FloatArray
    exact: bool = False  # whether a margin over 1 costs too, as in a least-squares SVM

    def only(self, kept: BoolArray) -> "Demands":
        return Demands(self.signs[kept], self.extra[kept], self.weights[kept], self.exact)

    def joined(self, other: "Demands") -> "Demands":
        signs = sparse.vstack([self.signs, other.signs], format="csr")
        return Demands(
            signs, np.vstack([self.extra, other.extra]), np.append(self.weights, other.weights)
        )

    def margins(self, items: FloatArray, w: FloatArray) -> FloatArray:
        width = items.shape[1]
        return self.signs @ (items @ w[:width]) + self.extra @ w[width:]


def solve(
    items: FloatArray, demands: Demands, C: float, start: FloatArray | None = None
) -> FloatArray:
    """Newton's method on the demands not yet met, which ends in a few steps."""
    if demands.exact:
        return _least_squares(items, demands, C)
    w = np.zeros(items.shape[1] + demands.extra.shape[1]) if start is None else start

    def objective(w: FloatArray, margins: FloatArray) -> float:
        return float(w @ w / 2 + C * demands.weights @ np.maximum(1 - margins, 0) ** 2)

    margins = demands.margins(items, w)
    value = objective(w, margins)
    for _ in range(NEWTON_STEPS):
        unmet = margins < 1
        step = _least_squares(items, demands.only(unmet), C) - w
        change = demands.margins(items, step)
        length = _line_search(w, step, 1 - margins, change, 2 * C * demands.weights)
        w, margins = w + length * step, margins + length * change
        before, value = value, objective(w, margins)
        if before - value <= 1e-3 * value or np.array_equal(unmet, margins < 1):
            break
    return w


def _least_squares(items: FloatArray, demands: Demands, C: float) -> FloatArray:
    """The minimum if all these demands, and no others, stay unmet."""
    used = np.flatnonzero(np.bincount(demands.signs.indices, minlength=len(items)))
    signs, items = demands.signs[:, used], items[used]
    weighted = signs.T.multiply(demands.weights).tocsr()
    extra = demands.extra * demands.weights[:, None]
    cross = items.T @ (weighted @ demands.extra)
    inner = items.T @ ((weighted @ signs) @ items)
    curvature = np.block([[inner, cross], [cross.T, extra.T @ demands.extra]])
    curvature[np.diag_indices_from(curvature)] += max(0.5 / C, 1e-12 * curvature.trace())
    pull = np.concatenate([items.T @ weighted.sum(axis=1), extra.sum(axis=0)])
    return cho_solve(cho_factor(curvature, check_finite=False), pull, check_finite=False)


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


def tune(
    items: FloatArray,
    folds: Sequence[Demands],
    held_out_loss: Callable[[FloatArray], float],
    fixed_C: float | None,
    start: Tuned | None = None,
) -> Tuned:
    """Walk along a ladder of C while the held-out loss of the folds' weights falls."""

    def attempt(C: float, warm: Tuned | None) -> Tuned:
        weights: list[FloatArray] = []
        for index, demands in enumerate(folds):
            guess = warm.weights[index] if warm else weights[-1] if weights else None
            weights.append(solve(items, demands, C, guess))
        return Tuned(C, np.array(weights), held_out_loss(np.array(weights)))

    best = first = attempt(fixed_C or (start.C if start else C_STEP), start)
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

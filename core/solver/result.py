"""What training returns."""

import math
import warnings
from dataclasses import dataclass

from sklearn.exceptions import ConvergenceWarning

from subsetlab.core.types import FloatArray


@dataclass(frozen=True)
class Bounds:
    """Where the optimum was known to lie after one pass over the examples."""

    primal: float
    dual: float
    n_constraints: int

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        if not math.isfinite(self.primal - self.dual):
            return 1.0
        return max(0.0, (self.primal - self.dual) / self.primal) if self.primal > 0 else 0.0


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """Weights, their exact objective, and the relative duality gap that certifies them."""

    weights: FloatArray
    objective: float
    gap: float
    n_constraints: int
    converged: bool
    history: tuple[Bounds, ...]

    @classmethod
    def from_history(
        cls, weights: FloatArray, history: list[Bounds], tol: float
    ) -> "TrainingResult":
        last = history[-1]
        return cls(
            weights.copy(), last.primal, last.gap, last.n_constraints, last.gap <= tol, (*history,)
        )


def share_done(history: list[Bounds], tol: float) -> float:
    """How far the gap has come from 1 towards `tol`, on a log scale."""
    gap = history[-1].gap
    return 1.0 if gap <= tol else max(0.0, math.log(gap) / math.log(tol))


def warn_if_short(result: TrainingResult, tol: float, stacklevel: int = 3) -> None:
    """Solvers never warn; an estimator calls this from its `fit`."""
    if not result.converged:
        warnings.warn(
            f"Training stopped at a relative duality gap of {result.gap:.3g}, short of "
            f"tol={tol:g}. Scale the features, lower C or raise tol.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )

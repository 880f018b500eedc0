"""What the solvers know of a problem, and what they return.

They minimise ½‖w‖² + (C/m) Σ ξ_i over m examples, where ξ_i ≥ 0 and ξ_i ≥ b − w·a for
every cut (a, b) of example i.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from subsetlab.core.types import FloatArray, IndexArray

# A map of row vectors to other coordinates that keeps their inner products.
Isometry: TypeAlias = Callable[[FloatArray], FloatArray]


class StructuredProblem(Protocol):
    """What a structural SVM needs to know about inputs x and outputs y, of any type.

    An output ŷ scores w·φ(x, ŷ). Training asks that the true y outscore each ŷ by Δ(y, ŷ).
    """

    def joint_features(self, x: Any, y: Any, /) -> FloatArray:
        """φ(x, y): a vector, of the same length for every x and y."""

    def loss(self, y: Any, predicted: Any, /) -> float:
        """Δ(y, ŷ): never negative, and 0 when ŷ is y."""

    def most_violated(self, x: Any, y: Any, w: FloatArray, /) -> Any:
        """The oracle: the ŷ with the largest Δ(y, ŷ) + w·φ(x, ŷ), which may be y itself."""

    def predict(self, x: Any, w: FloatArray, /) -> Any:
        """The ŷ with the largest w·φ(x, ŷ)."""


class Problem:
    """Set `n_examples` and `dimension`, and write `cut`, or `cuts` if a batch is quicker."""

    n_examples: int
    dimension: int

    def cut(self, example: int, weights: FloatArray) -> tuple[FloatArray, float]:
        """The example's cut (a, b) with the largest b − w·a, which may be negative."""
        raise NotImplementedError

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """`cut` for several examples, as new arrays: one a per row, and the b."""
        normals, offsets = np.empty((len(examples), self.dimension)), np.empty(len(examples))
        for position, example in enumerate(examples):
            normals[position], offsets[position] = self.cut(int(example), weights)
        return normals, offsets

    def small_cuts(
        self, examples: IndexArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """For examples whose ξ should end at 0: any cut will do that is violated if some cut is.

        Worth overriding when most cuts follow from a few elementary ones.
        """
        return self.cuts(examples, weights)

    def slacks(self, weights: FloatArray) -> FloatArray:
        """Every ξ_i. Worth overriding when it costs much less than building the cuts."""
        normals, offsets = self.cuts(np.arange(self.n_examples), weights)
        return np.maximum(offsets - normals @ weights, 0.0)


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
    n_added: int  # cuts that entered a working set in this call, even if they left it again
    warm: bool  # whether this call began with the working sets of an earlier one

    @classmethod
    def from_history(
        cls,
        weights: FloatArray,
        history: list[Bounds],
        tol: float,
        n_added: int | None = None,
        warm: bool = False,
    ) -> "TrainingResult":
        """Leave out `n_added` for a solver that starts with no cuts and drops none."""
        last = history[-1]
        return cls(
            weights.copy(), last.primal, last.gap, last.n_constraints, last.gap <= tol, (*history,),
            last.n_constraints if n_added is None else n_added, warm,
        )  # fmt: skip


def share_done(gap: float, tol: float) -> float:
    """How far the gap has come from 1 towards `tol`, on a log scale."""
    return 1.0 if gap <= tol else max(0.0, math.log(gap) / math.log(tol))


def primal_objective(weights: FloatArray, slacks: FloatArray, C: float) -> float:
    return float(0.5 * weights @ weights + C * slacks.mean())

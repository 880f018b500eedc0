"""What the solvers know of a problem.

They minimise ½‖w‖² + (C/m) Σ ξ_i over m examples, where ξ_i ≥ 0 and ξ_i ≥ b − w·a for
every cut (a, b) of example i.
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from subsetlab.core.solver.result import TrainingResult
from subsetlab.core.types import FloatArray, IndexArray, Progress

# A map of row vectors to other coordinates that keeps their inner products.
Isometry: TypeAlias = Callable[[FloatArray], FloatArray]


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


class Solver(Protocol):
    """Keeps what it has found, so that a problem which gains examples is solved warm."""

    def __init__(self, dimension: int) -> None: ...

    def transform(self, isometry: Isometry) -> None: ...

    def solve(
        self, problem: Problem, C: float, tol: float = ..., progress: Progress = ...
    ) -> TrainingResult: ...


def primal_objective(weights: FloatArray, slacks: FloatArray, C: float) -> float:
    return float(0.5 * weights @ weights + C * slacks.mean())

"""Algorithm 1 for one example that joins a trained model, one constraint at a time."""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.learners.oracle import most_violated
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.learners.trace import Step
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.problem import Problem, primal_objective
from subsetlab.core.solver.result import Bounds
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

_TOLERANCE = 1e-4


class _LastHeldBack(Problem):
    """SVM_OS, but the last example has only the constraints that it has been given."""

    def __init__(self, whole: SubsetProblem) -> None:
        self.n_examples, self.dimension = whole.n_examples, whole.dimension
        self._whole = whole
        self._normals, self._losses = np.zeros((1, whole.dimension)), np.zeros(1)  # ξ ≥ 0

    def give(self, normal: FloatArray, loss: float) -> None:
        self._normals = np.vstack([self._normals, normal])
        self._losses = np.append(self._losses, loss)

    def violations(self, weights: FloatArray) -> FloatArray:
        return self._losses - self._normals @ weights

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        normals, losses = self._whole.cuts(examples, weights)
        last, worst = examples == self.n_examples - 1, self.violations(weights).argmax()
        normals[last], losses[last] = self._normals[worst], self._losses[worst]
        return normals, losses

    def slacks(self, weights: FloatArray) -> FloatArray:
        return np.append(self._whole.slacks(weights)[:-1], self.violations(weights).max())


def trace_joining(
    rows: FloatArray,
    shown: Sequence[IndexArray],
    masks: Sequence[BoolArray],
    C: float,
    epsilon: float,
    max_steps: int,
) -> tuple[FloatArray, Bounds, list[Step]]:
    """The weights and bounds before the last example has any say, and the steps that it causes.

    The earlier examples stay solved throughout, so every step is one of the last example's.
    """
    whole = SubsetProblem(rows, shown, masks)
    problem, solver = _LastHeldBack(whole), CuttingPlane(whole.dimension)
    items, picked, last = rows[shown[-1]], masks[-1], len(shown) - 1

    def solve() -> tuple[FloatArray, Bounds]:
        result = solver.solve(problem, C, _TOLERANCE)
        primal = primal_objective(result.weights, whole.slacks(result.weights), C)
        return result.weights, Bounds(primal, result.history[-1].dual, result.n_constraints)

    first, start = solve()
    before, steps = first, list[Step]()
    for number in range(1, max_steps + 1):
        subset, violation = most_violated(items @ before, picked)
        slack = float(problem.violations(before).max())
        if violation <= slack + epsilon:
            break
        normal, loss = (
            2.0 * (picked.astype(float) - subset) @ items,
            1 - set_accuracy(picked, subset),
        )
        problem.give(normal, loss)
        after, bounds = solve()
        steps.append(
            Step(
                number, last, subset, normal, loss, violation, slack,
                before, after, bounds.primal, bounds.dual,
            )
        )  # fmt: skip
        before = after
    return first, start, steps

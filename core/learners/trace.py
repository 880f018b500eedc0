"""Algorithm 1 of Guo and Gomes, one constraint at a time, for teaching."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core.learners.oracle import most_violated
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.learners.validation import GroundSets, Subsets, check_examples, check_positive
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.solver.dual import Dual
from subsetlab.core.solver.problem import primal_objective
from subsetlab.core.solver.result import Bounds
from subsetlab.core.types import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Step:
    """One constraint added: ξ ≥ loss − w·normal, for the most violated subset of an example.

    `violation` is H(subset) and `slack` the example's ξ, both at `weights_before`. `primal` and
    `dual` hold after the dual is solved again. The dual only rises; the primal need not fall.
    """

    pass_number: int
    example: int
    subset: BoolArray
    normal: FloatArray
    loss: float
    violation: float
    slack: float
    weights_before: FloatArray
    weights_after: FloatArray
    primal: float
    dual: float

    @property
    def gap(self) -> float:
        return Bounds(self.primal, self.dual, 0).gap


def trace_cutting_plane(
    ground_sets: GroundSets,
    subsets: Subsets,
    C: float = 1.0,
    *,
    epsilon: float = 1e-3,
    fit_intercept: bool = False,
    max_steps: int = 200,
) -> list[Step]:
    """The steps from w = 0 until a pass adds nothing, or `max_steps` are taken.

    With `fit_intercept`, the intercept is the last weight. Passes are numbered from 1.
    """
    arrays, masks = check_examples(ground_sets, subsets)
    C, epsilon = check_positive("C", C), check_positive("epsilon", epsilon)
    if fit_intercept:
        arrays = [np.column_stack([items, np.ones(len(items))]) for items in arrays]
    rows = np.vstack(arrays)
    shown = np.split(np.arange(len(rows)), np.cumsum(list(map(len, arrays)))[:-1])
    problem = SubsetProblem(rows, shown, masks)
    dual = Dual(problem.dimension)
    dual.resize(len(arrays), C / len(arrays))
    owners, normals, losses = np.zeros(0, dtype=np.intp), rows[:0], np.zeros(0)

    steps: list[Step] = []
    for pass_number in range(1, max_steps + 1):
        for example, (items, picked) in enumerate(zip(arrays, masks, strict=True)):
            before = dual.weights.copy()
            subset, violation = most_violated(items @ before, picked)
            slack = float((losses - normals @ before)[owners == example].max(initial=0.0))
            if violation <= slack + epsilon or len(steps) == max_steps:
                continue
            normal = 2.0 * (picked.astype(float) - subset) @ items
            loss = 1.0 - set_accuracy(picked, subset)
            owners, losses = np.append(owners, example), np.append(losses, loss)
            normals = np.vstack([normals, normal])
            dual.solve_over(owners, normals, losses, 1e-6 * epsilon)
            after = dual.weights.copy()
            primal = primal_objective(after, problem.slacks(after), C)
            steps.append(
                Step(
                    pass_number, example, subset, normal, loss, violation, slack,
                    before, after, primal, dual.objective(),
                )
            )  # fmt: skip
        if not steps or steps[-1].pass_number < pass_number:
            break
    return steps

"""The terms of SVM_OS's objective, on the last grid that the class answered."""

from functools import partial
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.training import Trained
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.projects.collection import Collection
from subsetlab.core.solver.algorithm1 import violation
from subsetlab.core.teaching.walkthrough import Walk, last_grid_walk, scaled_grids
from subsetlab.core.types import BoolArray, FloatArray, IndexArray
from subsetlab.core.workers import FOREGROUND

C_VALUES = (0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 2.0, 5.0)
FIRST_C = 0.3
_TOLERANCE = 1e-5
_PROBLEM = SubsetSelection()


class Rival(NamedTuple):
    """A subset other than the pick, by how much the pick outscores it, and by how much it must."""

    subset: BoolArray
    margin: float
    loss: float


class Objective:
    """SVM_OS at each of C_VALUES. ``simulated`` says how many of the grids a rule answered."""

    def __init__(self, trained: Trained, collection: Collection, simulated: int = 0) -> None:
        self.collection, self.simulated, self._trained = collection, simulated, trained
        rows, shown, self._masks = scaled_grids(trained)
        self._sets = [rows[one] for one in shown]
        self._weights = FOREGROUND.call(partial(_solve, rows, shown, self._masks))
        self._walks: dict[float, Walk] = {}
        self.grids, self.picked = len(shown), self._masks[-1]
        self.shown = [*trained.examples.values()][-1].shown
        self.largest_score = max(float(np.abs(self.scores(C)).max()) for C in C_VALUES)

    def scores(self, C: float) -> FloatArray:
        """w·v for each item of the last grid."""
        return self._sets[-1] @ self._weights[C]

    def subset_score(self, subset: BoolArray, C: float) -> float:
        """w·φ(x, subset)."""
        return float(_PROBLEM.joint_features(self._sets[-1], subset) @ self._weights[C])

    def rival(self, subset: BoolArray, C: float) -> Rival:
        margin = self.subset_score(self.picked, C) - self.subset_score(subset, C)
        return Rival(subset, margin, _PROBLEM.loss(self.picked, subset))

    def near_miss(self, C: float) -> BoolArray:
        """The pick, less its lowest scored item and with the highest scored of the others."""
        subset, order = self.picked.copy(), np.argsort(self.scores(C))
        subset[order[self.picked[order]][:1]] = False
        subset[order[~self.picked[order]][-1:]] = True
        return subset

    def worst_rival(self, C: float) -> Rival:
        """The most violated subset, whose loss less its margin is the grid's slack."""
        subset = _PROBLEM.most_violated(self._sets[-1], self.picked, self._weights[C])
        return self.rival(self.near_miss(C) if (subset == self.picked).all() else subset, C)

    def costs(self, C: float) -> tuple[float, float]:
        """½‖w‖², and (C/m) Σ ξ over all the grids."""
        w = self._weights[C]
        slacks = [
            violation(_PROBLEM, x, y, _PROBLEM.most_violated(x, y, w), w)
            for x, y in zip(self._sets, self._masks, strict=True)
        ]
        return float(w @ w / 2), C * max(0.0, float(np.mean(slacks)))

    def needed(self, C: float) -> list[BoolArray]:
        """The rivals whose constraints Algorithm 1 adds for the last grid, in order."""
        if C not in self._walks:
            self._walks[C] = last_grid_walk(self._trained, C)
        beats = self._walks[C].beats
        return [beat.step.subset for beat in beats if beat.step and beat.kind == "added"]


def _solve(
    rows: FloatArray, shown: list[IndexArray], masks: list[BoolArray]
) -> dict[float, FloatArray]:
    from subsetlab.core.learners.subset_problem import SubsetProblem  # these load numba
    from subsetlab.core.solver.cutting_plane import CuttingPlane

    problem = SubsetProblem(rows, shown, masks)
    return {
        C: CuttingPlane(problem.dimension).solve(problem, C, _TOLERANCE).weights for C in C_VALUES
    }

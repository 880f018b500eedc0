"""A trained model as the app and model files use it: fixed, and fed raw features."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from subsetlab.core.types import Example, FloatArray, IndexArray

if TYPE_CHECKING:
    from subsetlab.core.learners.setaware import Finding, SetAwareSVM

TITLES = {
    "svmos": "SVM_OS",
    "logistic": "Logistic regression",
    "mlsp": "MLSP",
    "setaware": "Set-aware SVM",
}
GRIDS_PER_ITEM = 8
_ROWS_AT_ONCE = 2048


class SolverState(NamedTuple):
    objective: float
    gap: float
    n_constraints: int


@dataclass(frozen=True, eq=False)
class Linear:
    """An item's score is weights·v + intercept; the scaling is folded in."""

    weights: FloatArray
    intercept: float


@dataclass(frozen=True, eq=False)
class Predictor:
    name: str  # a key of TITLES
    model: "Linear | SetAwareSVM"
    C: float | None = None
    solver: SolverState | None = None
    trained_on: int = 0  # the number of examples

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def set_aware(self) -> bool:
        return not isinstance(self.model, Linear)

    @property
    def weights(self) -> FloatArray | None:
        return self.model.weights if isinstance(self.model, Linear) else None

    def scores(self, items: FloatArray) -> FloatArray:
        """Each item's score in the ground set that the items make up."""
        if not isinstance(self.model, Linear):
            return self.model.decision_function([items])[0]
        scores = np.empty(len(items))
        # In blocks, because the product widens single-precision rows into a copy.
        for start in range(0, len(items), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            scores[block] = items[block] @ self.model.weights
        return scores + self.model.intercept

    def predict(self, items: FloatArray) -> IndexArray:
        """The positions picked from one ground set."""
        if isinstance(self.model, Linear):
            return np.flatnonzero(self.scores(items) > 0)
        return self.model.predict([items])[0]

    def collection_scores(self, features: FloatArray, grid_size: int, seed: int = 0) -> FloatArray:
        """Score every row. A set-aware model gives each its mean score over seeded grids."""
        count = len(features)
        if count == 0:
            return np.empty(0)
        if not self.set_aware or count <= grid_size:
            return self.scores(features)
        rng = np.random.default_rng(seed)
        totals, times = np.zeros(count), np.zeros(count)
        for _ in range(GRIDS_PER_ITEM):
            # The last grid wraps round to the start, so that every grid has the full size.
            order = np.resize(rng.permutation(count), (-(-count // grid_size), grid_size))
            for rows in order:
                totals[rows] += self.scores(features[rows])
                times[rows] += 1
        return totals / times

    def explain(
        self, features: FloatArray, examples: Mapping[int, Example] | Iterable[Example]
    ) -> "list[Finding]":
        """What a set-aware model has learnt; each group's tiles are rows of ``features``."""
        if isinstance(self.model, Linear):
            return []
        from subsetlab.core.learners.setaware import explain

        listed = examples.values() if isinstance(examples, Mapping) else examples
        grids = [list(example.shown) for example in listed]
        return [
            replace(
                finding,
                groups=[
                    (caption, [grids[grid][position] for grid, position in tiles])
                    for caption, tiles in finding.groups
                ],
            )
            for finding in explain(self.model, [features[rows] for rows in grids])
        ]

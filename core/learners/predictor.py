"""A trained model as the app and model files use it: fixed, and fed raw features."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray

if TYPE_CHECKING:
    from subsetlab.core.learners.setaware import SetAwareSVM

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


class Explanation(NamedTuple):
    kind: str
    sentence: str
    groups: list[tuple[str, list[int]]]  # a caption, and rows of the collection that show it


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

    @property
    def width(self) -> int:
        if isinstance(self.model, Linear):
            return len(self.model.weights)
        return int(self.model.n_features_in_)

    def scores(self, items: FloatArray) -> FloatArray:
        """Each item's score in the ground set that the items make up."""
        if len(items) == 0:
            return np.empty(0)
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
        return np.flatnonzero(self.scores(items) > 0)

    def collection_scores(
        self, features: FloatArray, grid_size: int, seed: int = 0, rounds: int = GRIDS_PER_ITEM
    ) -> FloatArray:
        """Score every row. A set-aware model gives each its mean score over seeded grids."""
        if not self.set_aware:
            return self.scores(features)
        return _mean_over_grids(self.scores, features, grid_size, seed, rounds)

    def collection_picks(self, features: FloatArray, grid_size: int, seed: int = 0) -> BoolArray:
        """The rows picked; by a set-aware model, in most of the same seeded grids."""
        if not self.set_aware:
            return self.scores(features) > 0

        def picked(items: FloatArray) -> FloatArray:
            return (self.scores(items) > 0).astype(float)

        return _mean_over_grids(picked, features, grid_size, seed, GRIDS_PER_ITEM) > 0.5

    def explain(
        self, features: FloatArray, examples: Mapping[int, Example] | Iterable[Example]
    ) -> list[Explanation]:
        """What a set-aware model has learnt; each group's tiles are rows of ``features``."""
        if isinstance(self.model, Linear):
            return []
        from subsetlab.core.learners.setaware import explain

        listed = examples.values() if isinstance(examples, Mapping) else examples
        grids = [list(example.shown) for example in listed]
        return [
            Explanation(
                finding.kind,
                finding.sentence,
                [
                    (caption, [grids[grid][position] for grid, position in tiles])
                    for caption, tiles in finding.groups
                ],
            )
            for finding in explain(self.model, [features[rows] for rows in grids])
        ]


def _mean_over_grids(
    measure: Callable[[FloatArray], FloatArray],
    features: FloatArray,
    grid_size: int,
    seed: int,
    rounds: int,
) -> FloatArray:
    count = len(features)
    if count <= grid_size:
        return measure(features)
    rng = np.random.default_rng(seed)
    totals, times = np.zeros(count), np.zeros(count)
    for _ in range(rounds):
        # The last grid wraps round to the start, so that every grid has the full size.
        for rows in np.resize(rng.permutation(count), (-(-count // grid_size), grid_size)):
            totals[rows] += measure(features[rows])
            times[rows] += 1
    return totals / times

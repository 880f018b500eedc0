"""SVM_OS as a problem for the solvers. Ground sets are lists of rows of one shared matrix."""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.learners.oracle import search_examples
from subsetlab.core.solver.compiled import compiled
from subsetlab.core.solver.problem import Problem
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


class SubsetProblem(Problem):
    """Example i shows `rows[shown[i]]`, of which `masks[i]` were picked."""

    def __init__(
        self, rows: FloatArray, shown: Sequence[IndexArray], masks: Sequence[BoolArray]
    ) -> None:
        self._rows = np.ascontiguousarray(rows, dtype=np.float64)
        self.n_examples, self.dimension = len(shown), rows.shape[1]
        sizes = list(map(len, shown))
        owners = np.repeat(np.arange(self.n_examples), sizes)
        picked = np.concatenate(masks)
        picked_first = np.argsort(2 * owners + ~picked, kind="stable")
        self._members = np.concatenate(shown, dtype=np.intp)[picked_first]
        self._starts = np.concatenate([[0], np.cumsum(sizes)])
        self._n_picked = np.bincount(owners[picked], minlength=self.n_examples)
        self._scores = np.zeros(len(rows))
        self._scored = np.zeros(len(rows), dtype=bool)

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._cuts(examples, weights, one_flip=False)

    def small_cuts(
        self, examples: IndexArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Flips of a single item: when none is violated, no other subset is."""
        return self._cuts(examples, weights, one_flip=True)

    def slacks(self, weights: FloatArray) -> FloatArray:
        layout = self._members, self._starts, self._n_picked
        return search_examples(self._rows @ weights, *layout, np.arange(self.n_examples))[2]

    def _cuts(
        self, examples: IndexArray, weights: FloatArray, one_flip: bool
    ) -> tuple[FloatArray, FloatArray]:
        layout = self._members, self._starts, self._n_picked
        _score_shown(self._rows, weights, *layout[:2], examples, self._scores, self._scored)
        flips, losses, _ = search_examples(self._scores, *layout, examples, one_flip)
        normals = np.zeros((len(examples), self.dimension))
        _sum_flipped(self._rows, *layout, examples, flips, normals)
        return normals, losses


@compiled
def _score_shown(
    rows: FloatArray,
    weights: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    examples: IndexArray,
    scores: FloatArray,
    scored: BoolArray,
) -> None:
    """Score the rows that the examples show, each once. `scored` is all False before and after."""
    for example in examples:
        for row in members[starts[example] : starts[example + 1]]:
            if not scored[row]:
                total = 0.0
                for feature in range(len(weights)):
                    total += rows[row, feature] * weights[feature]
                scores[row], scored[row] = total, True
    for example in examples:
        for position in range(starts[example], starts[example + 1]):
            scored[members[position]] = False


@compiled
def _sum_flipped(
    rows: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    flips: IndexArray,
    normals: FloatArray,
) -> None:
    """φ(x, y) − φ(x, ŷ): twice the dropped items, less twice the added ones."""
    for position in range(len(examples)):
        start, sign = starts[examples[position]], 2.0
        for side in range(2):
            for row in members[start : start + flips[position, side]]:
                for feature in range(rows.shape[1]):
                    normals[position, feature] += sign * rows[row, feature]
            start, sign = start + n_picked[examples[position]], -2.0

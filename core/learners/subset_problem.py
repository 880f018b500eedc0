"""SVM_OS for the fast solver: ground sets are rows of one matrix, and the oracle is O(n log n).

It finds the same subset as the paper's table in `oracle`, without filling the table.
"""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.solver.compiled import compiled, helper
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


def most_violated(scores: FloatArray, picked_mask: BoolArray) -> tuple[BoolArray, float]:
    """The mask of ŷ and H(ŷ), exactly, in O(n log n). H is never negative: ŷ = y gives 0."""
    picked = np.asarray(picked_mask, dtype=bool)
    order = np.argsort(~picked, kind="stable")
    flips, _, violations = search_examples(
        np.array(scores, dtype=np.float64),
        order,
        np.array([0, len(order)]),
        np.array([picked.sum()]),
        np.array([0]),
    )
    subset = picked.copy()
    subset[order[: flips[0, 0]]] = False
    subset[order[picked.sum() :][: flips[0, 1]]] = True
    return subset, float(violations[0])


def search_examples(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    one_flip: bool = False,
) -> tuple[IndexArray, FloatArray, FloatArray]:
    """For each of `examples`: how many items ŷ drops and adds, its loss, and H.

    Example i is `members[starts[i]:starts[i + 1]]`, indices into `scores`, with its `n_picked[i]`
    picked items first. Both parts are left sorted by gain, so ŷ flips the head of each.
    With `one_flip`, ŷ may differ from y in one item at most.
    """
    flips = np.empty((len(examples), 2), dtype=np.intp)
    losses, violations = np.empty(len(examples)), np.empty(len(examples))
    gains = np.empty(len(members))
    _search(scores, members, starts, n_picked, examples, one_flip, gains, flips, losses, violations)
    return flips, losses, violations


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


@compiled
def _search(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    one_flip: bool,
    gains: FloatArray,
    flips: IndexArray,
    losses: FloatArray,
    violations: FloatArray,
) -> None:
    for position in range(len(examples)):
        example = examples[position]
        start, size = starts[example], n_picked[example]
        middle, end = start + size, starts[example + 1]
        drop_gains, add_gains = gains[:size], gains[size : end - start]
        _sort_by_gain(scores, -2.0, members[start:middle], drop_gains)
        _sort_by_gain(scores, 2.0, members[middle:end], add_gains)

        if one_flip:
            best, dropped, added = _best_flip(drop_gains, add_gains)
        else:
            best, dropped, added = _best_subset(drop_gains, add_gains)
        kept = size - dropped
        larger = size if added <= dropped else kept + added
        flips[position, 0], flips[position, 1] = dropped, added
        losses[position] = (larger - kept) / larger if larger else 0.0
        violations[position] = best


@helper
def _best_subset(drop_gains: FloatArray, add_gains: FloatArray) -> tuple[float, int, int]:
    """The largest H, and how many items it drops and adds."""
    size = len(drop_gains)
    # Δ = max(1 − recall, 1 − precision), so each can be maximised alone.
    # Under 1 − recall, items do not interact.
    best, best_dropped, best_added = 0.0, 0, 0
    while best_dropped < size and drop_gains[best_dropped] + 1.0 / size > 0:
        best += drop_gains[best_dropped] + 1.0 / size
        best_dropped += 1
    while best_added < len(add_gains) and add_gains[best_added] > 0:
        best += add_gains[best_added]
        best_added += 1

    # Under 1 − precision = added / (kept + added), H is concave in `added`, and its peak
    # moves up and then down as `kept` falls, so following it takes O(n) steps in all.
    added, drop_total, add_total = 0, 0.0, 0.0
    for dropped in range(size + 1):
        kept = size - dropped
        while added < len(add_gains) and add_gains[added] + _step(kept, added) > 0:
            add_total += add_gains[added]
            added += 1
        while added > 0 and add_gains[added - 1] + _step(kept, added - 1) <= 0:
            added -= 1
            add_total -= add_gains[added]
        if added > dropped:
            value = added / (kept + added) + drop_total + add_total
            if value > best:
                best, best_dropped, best_added = value, dropped, added
        if dropped < size:
            drop_total += drop_gains[dropped]
    return best, best_dropped, best_added


@helper
def _best_flip(drop_gains: FloatArray, add_gains: FloatArray) -> tuple[float, int, int]:
    drop = drop_gains[0] + 1.0 / len(drop_gains) if len(drop_gains) else 0.0
    add = add_gains[0] + 1.0 / (len(drop_gains) + 1) if len(add_gains) else 0.0
    if drop <= 0 and add <= 0:
        return 0.0, 0, 0
    return (drop, 1, 0) if drop > add else (add, 0, 1)


@helper
def _step(kept: int, added: int) -> float:
    """How much 1 − precision rises when one more unpicked item is added."""
    size = kept + added
    return kept / (size * (size + 1.0)) if size else 1.0


@helper
def _sort_by_gain(scores: FloatArray, sign: float, items: IndexArray, gains: FloatArray) -> None:
    """Sort `items` by falling gain, in place, and write the gains.

    The order from the last search is usually almost right, which suits insertion. When it is
    not, heapsort takes over.
    """
    count = len(items)
    for position in range(count):
        gains[position] = sign * scores[items[position]]
    moves_left = 12 * count
    for position in range(1, count):
        gain, item, hole = gains[position], items[position], position
        while hole and gains[hole - 1] < gain:
            gains[hole], items[hole] = gains[hole - 1], items[hole - 1]
            hole -= 1
        gains[hole], items[hole] = gain, item
        moves_left -= position - hole
        if moves_left < 0:
            _heapsort(items, gains)
            return


@helper
def _heapsort(items: IndexArray, gains: FloatArray) -> None:
    root, end = len(items) // 2, len(items)
    while end > 1:
        if root:
            root -= 1
            gain, item = gains[root], items[root]
        else:
            end -= 1
            gain, item = gains[end], items[end]
            gains[end], items[end] = gains[0], items[0]
        hole = root
        while 2 * hole + 1 < end:
            child = 2 * hole + 1
            if child + 1 < end:
                child += gains[child + 1] < gains[child]
            if gains[child] >= gain:
                break
            gains[hole], items[hole] = gains[child], items[child]
            hole = child
        gains[hole], items[hole] = gain, item

"""SVM_OS for the fast solver: ground sets are rows of one matrix, and the oracle is compiled.

It finds as violated a subset as the paper's table in `oracle` does, without filling the table.
"""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.solver.problem import Problem
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

_NO_FLIPS = np.zeros(0)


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
        self._all = np.arange(self.n_examples)
        self._scores = np.zeros(len(rows))
        self._scored = np.zeros(len(rows), dtype=bool)
        self._flipped = np.empty_like(self._members)
        self._n_flipped = np.empty((self.n_examples, 2), dtype=np.intp)
        self._gains = np.empty((2, max(sizes) + 2))
        self._places = np.empty((2, max(sizes) + 2), dtype=np.intp)

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._cuts(examples, weights, one_flip=False)

    def small_cuts(
        self, examples: IndexArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Flips of a single item: when none is violated, no other subset is."""
        return self._cuts(examples, weights, one_flip=True)

    def slacks(self, weights: FloatArray) -> FloatArray:
        return self._search(self._rows @ weights, self._all)[0]

    def mean_cut(self, weights: FloatArray) -> tuple[FloatArray, float]:
        """The mean of every example's cut, for the cost of two products with the rows."""
        flips = np.zeros(len(self._rows))
        losses = self._search(self._rows @ weights, self._all, flips=flips)[1]
        return 2 * flips @ self._rows / self.n_examples, float(losses.mean())

    def _cuts(
        self, examples: IndexArray, weights: FloatArray, one_flip: bool
    ) -> tuple[FloatArray, FloatArray]:
        rows, starts, scores = self._rows, self._starts, self._scores
        _score_sets(rows, weights, self._members, starts, examples, scores, self._scored)
        losses = self._search(scores, examples, one_flip)[1]
        normals = np.zeros((len(examples), self.dimension))
        _sum_flips(rows, self._flipped, self._n_flipped, starts, self._n_picked, examples, normals)
        return normals, losses

    def _search(
        self,
        scores: FloatArray,
        examples: IndexArray,
        one_flip: bool = False,
        flips: FloatArray = _NO_FLIPS,
    ) -> tuple[FloatArray, FloatArray]:
        """H(ŷ) and Δ(y, ŷ) at each example's most violated ŷ, which is left in `_flipped`."""
        violations, losses = np.empty(len(examples)), np.empty(len(examples))
        _search_sets(
            scores, self._members, self._starts, self._n_picked, examples, one_flip,
            self._gains, self._places, self._flipped, self._n_flipped, violations, losses, flips,
        )  # fmt: skip
        return violations, losses


# Below, example i is `members[starts[i]:starts[i + 1]]`, with its `n_picked[i]` picked items first.
# `flipped` has the same layout: the picked part begins with the `n_flipped[i, 0]` items that ŷ
# drops, and the other part with the `n_flipped[i, 1]` that it adds.
# `gains` and `places` are work space.


@compiled
def _score_sets(
    rows: FloatArray,
    weights: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    examples: IndexArray,
    scores: FloatArray,
    scored: BoolArray,
) -> None:
    """Each row is scored once, however many examples show it. `scored` starts and ends False."""
    for example in examples:
        for position in range(starts[example], starts[example + 1]):
            row = members[position]
            if not scored[row]:
                total = 0.0
                for feature in range(len(weights)):
                    total += rows[row, feature] * weights[feature]
                scores[row], scored[row] = total, True
    for example in examples:
        for position in range(starts[example], starts[example + 1]):
            scored[members[position]] = False


@compiled
def _search_sets(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    one_flip: bool,
    gains: FloatArray,
    places: IndexArray,
    flipped: IndexArray,
    n_flipped: IndexArray,
    violations: FloatArray,
    losses: FloatArray,
    flips: FloatArray,
) -> None:
    """Unless `flips` is empty, it counts how often each row is dropped, less how often added."""
    # Helpers are called from here, and not from each other: each level compiles all below it again.
    ranked_gains, open_gains, open_items, buckets = gains[0], gains[1], places[0], places[1]
    for position in range(len(examples)):
        example = examples[position]
        start, end, size = starts[example], starts[example + 1], n_picked[example]
        shown, items = members[start:end], flipped[start:end]
        if one_flip:
            violation, dropped, added = _best_flip(scores, shown, size, items)
        else:
            # A flip raises Δ by 1 / |y| at most, so one that loses more than that never pays.
            floor, n_drops, n_adds = -1.0 / size if size else -1.0, 0, 0
            for side in range(2):
                first, last = (size, len(shown)) if side else (0, size)
                n_sure, n_open = _split_flips(
                    scores, 4.0 * side - 2.0, shown[first:last], floor,
                    ranked_gains[first:], items[first:], open_gains, open_items,
                )  # fmt: skip
                rest = first + n_sure
                rest_gains, rest_items = (
                    ranked_gains[rest : rest + n_open],
                    items[rest : rest + n_open],
                )
                if not _bucket_sort(open_gains, open_items, buckets, rest_gains, rest_items):
                    _heapsort(rest_items, rest_gains)
                n_drops, n_adds = n_adds, n_sure + n_open
            drop_gains, add_gains = ranked_gains[:n_drops], ranked_gains[size : size + n_adds]
            violation, dropped, added = _best_counts(drop_gains, add_gains, size, floor)
        n_flipped[example, 0], n_flipped[example, 1] = dropped, added
        larger = size + added - dropped if added > dropped else size
        violations[position] = violation
        losses[position] = (larger - size + dropped) / larger if larger else 0.0
        if len(flips):
            for at in range(dropped):
                flips[items[at]] += 1
            for at in range(size, size + added):
                flips[items[at]] -= 1


@compiled
def _sum_flips(
    rows: FloatArray,
    flipped: IndexArray,
    n_flipped: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    normals: FloatArray,
) -> None:
    """Add φ(x, y) − φ(x, ŷ) to `normals`: twice the dropped items, less twice the added ones."""
    for position in range(len(examples)):
        example, total = examples[position], normals[position]
        for side in range(2):
            start, scale = starts[example] + side * n_picked[example], 2.0 - 4.0 * side
            end = start + n_flipped[example, side]
            # Four at a time, so that the total is loaded and stored a quarter as often.
            while start + 4 <= end:
                a, b = flipped[start], flipped[start + 1]
                c, d = flipped[start + 2], flipped[start + 3]
                for k in range(len(total)):
                    total[k] += scale * (rows[a, k] + rows[b, k] + rows[c, k] + rows[d, k])
                start += 4
            for at in range(start, end):
                row = flipped[at]
                for k in range(len(total)):
                    total[k] += scale * rows[row, k]


@helper
def _best_flip(
    scores: FloatArray, shown: IndexArray, size: int, flipped: IndexArray
) -> tuple[float, int, int]:
    """As `_best_counts`, for a ŷ that flips one item at most. That is written in `flipped`."""
    best, dropped, added = 0.0, 0, 0
    for position in range(len(shown)):
        item = shown[position]
        value = (
            1 / size - 2 * scores[item] if position < size else 1 / (size + 1) + 2 * scores[item]
        )
        if value > best:
            best, dropped = value, 1 if position < size else 0
            added = 1 - dropped
            flipped[added * size] = item
    return best, dropped, added


@helper
def _best_counts(
    drop_gains: FloatArray, add_gains: FloatArray, size: int, floor: float
) -> tuple[float, int, int]:
    """The largest H, and how many of the first drops and adds it takes.

    Of each, gains above 0 come first, in any order. The rest follow, falling.
    """
    # Δ = max(1 − recall, 1 − precision), so each can be maximised alone.
    # Under 1 − recall, items do not interact.
    best, best_dropped, added, add_total = 0.0, len(drop_gains), 0, 0.0
    for gain in drop_gains:
        best += gain - floor
    while added < len(add_gains) and add_gains[added] > 0:
        add_total += add_gains[added]
        added += 1
    best, best_added = best + add_total, added

    # Under 1 − precision = added / (kept + added), H is concave in `added`, and its peak
    # moves up and then down as `kept` falls, so following it takes O(n) steps in all.
    drop_total = 0.0
    for dropped in range(len(drop_gains) + 1):
        kept = size - dropped
        while added < len(add_gains) and _pays(add_gains[added], kept, added):
            add_total += add_gains[added]
            added += 1
        while added > 0 and not _pays(add_gains[added - 1], kept, added - 1):
            added -= 1
            add_total -= add_gains[added]
        if added > dropped:
            value = added / (kept + added) + drop_total + add_total
            if value > best:
                best, best_dropped, best_added = value, dropped, added
        if dropped < len(drop_gains):
            drop_total += drop_gains[dropped]
    return best, best_dropped, best_added


@helper
def _pays(gain: float, kept: int, added: int) -> bool:
    """Whether an unpicked item's gain, and the rise in 1 − precision that it brings, exceed 0."""
    size = kept + added
    return gain * size * (size + 1) + kept > 0 if size else gain + 1 > 0


@helper
def _split_flips(
    scores: FloatArray,
    sign: float,
    shown: IndexArray,
    floor: float,
    sure_gains: FloatArray,
    sure_items: IndexArray,
    open_gains: FloatArray,
    open_items: IndexArray,
) -> tuple[int, int]:
    """List and count the flips that gain over 0, and those that gain from `floor` to 0."""
    n_sure = n_open = 0
    for item in shown:  # without branches, since they could not be predicted
        gain = sign * scores[item]
        sure_gains[n_sure], sure_items[n_sure] = gain, item
        open_gains[n_open], open_items[n_open] = gain, item
        n_sure += gain > 0
        n_open += (gain > floor) & (gain <= 0)
    return n_sure, n_open


@helper
def _bucket_sort(
    gains: FloatArray,
    items: IndexArray,
    places: IndexArray,
    sorted_gains: FloatArray,
    sorted_items: IndexArray,
) -> bool:
    """Sort by falling gain, into buckets and then by insertion.

    Returns False, with the order unfinished, if the gains are too bunched for that to be quick.
    """
    count, lowest = len(sorted_gains), -1e-300
    for position in range(count):
        if gains[position] < lowest:
            lowest = gains[position]
    per_gain = (count - 1) / lowest
    for bucket in range(count + 1):
        places[bucket] = 0
    for position in range(count):
        places[int(gains[position] * per_gain) + 1] += 1
    for bucket in range(count):
        places[bucket + 1] += places[bucket]
    for position in range(count):
        bucket = int(gains[position] * per_gain)
        sorted_gains[places[bucket]], sorted_items[places[bucket]] = (
            gains[position],
            items[position],
        )
        places[bucket] += 1

    moves_left = 12 * count
    for position in range(1, count):
        gain, item, hole = sorted_gains[position], sorted_items[position], position
        while hole and sorted_gains[hole - 1] < gain:
            sorted_gains[hole], sorted_items[hole] = sorted_gains[hole - 1], sorted_items[hole - 1]
            hole -= 1
        sorted_gains[hole], sorted_items[hole] = gain, item
        moves_left -= position - hole
        if moves_left < 0:
            return False
    return True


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

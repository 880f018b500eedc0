"""SVM_OS for the fast solver: ground sets are rows of one matrix, and the oracle is compiled.

It finds as violated a subset as the paper's table in `oracle` does, without filling the table.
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
        self._gains = np.empty((2, max(sizes) + 2))
        self._items = np.empty((3, max(sizes) + 2), dtype=np.intp)

    def cuts(self, examples: IndexArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._cuts(examples, weights, one_flip=False)

    def small_cuts(
        self, examples: IndexArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Flips of a single item: when none is violated, no other subset is."""
        return self._cuts(examples, weights, one_flip=True)

    def slacks(self, weights: FloatArray) -> FloatArray:
        slacks, layout = np.empty(self.n_examples), (self._members, self._starts, self._n_picked)
        _find_slacks(self._rows @ weights, *layout, self._gains, self._items, slacks)
        return slacks

    def mean_cut(self, weights: FloatArray) -> tuple[FloatArray, float]:
        """The mean of every example's cut, for the cost of two products with the rows."""
        flips, layout = np.zeros(len(self._rows)), (self._members, self._starts, self._n_picked)
        loss = _count_flips(self._rows @ weights, *layout, self._gains, self._items, flips)
        return 2 * flips @ self._rows / self.n_examples, loss / self.n_examples

    def _cuts(
        self, examples: IndexArray, weights: FloatArray, one_flip: bool
    ) -> tuple[FloatArray, FloatArray]:
        normals, losses = np.zeros((len(examples), self.dimension)), np.empty(len(examples))
        _find_cuts(
            self._rows, weights, self._members, self._starts, self._n_picked, examples, one_flip,
            self._scores, self._scored, self._gains, self._items, normals, losses,
        )  # fmt: skip
        return normals, losses


def most_violated(scores: FloatArray, picked_mask: BoolArray) -> tuple[BoolArray, float]:
    """The mask of ŷ and H(ŷ), as training finds them."""
    gains, items = np.empty((2, len(scores) + 2)), np.empty((3, len(scores) + 2), dtype=np.intp)
    shown, size = np.argsort(~picked_mask, kind="stable"), int(picked_mask.sum())
    violation, dropped, added = _search(np.array(scores, dtype=float), shown, size, gains, items)
    subset = picked_mask.copy()
    subset[items[0, :dropped]], subset[items[0, size : size + added]] = False, True
    return subset, violation


# Below, example i is `members[starts[i]:starts[i + 1]]`, with its `n_picked[i]` picked items first.
# `gains` and `items` are work space.


@compiled
def _find_slacks(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    gains: FloatArray,
    items: IndexArray,
    slacks: FloatArray,
) -> None:
    for example in range(len(slacks)):
        shown = members[starts[example] : starts[example + 1]]
        slacks[example] = _search(scores, shown, n_picked[example], gains, items)[0]


@compiled
def _count_flips(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    gains: FloatArray,
    items: IndexArray,
    flips: FloatArray,
) -> float:
    """Count how often each row is dropped, less how often it is added. Returns the total loss."""
    total = 0.0
    for example in range(len(n_picked)):
        shown, size = members[starts[example] : starts[example + 1]], n_picked[example]
        _, dropped, added = _search(scores, shown, size, gains, items)
        for position in range(dropped):
            flips[items[0, position]] += 1
        for position in range(size, size + added):
            flips[items[0, position]] -= 1
        total += _loss(size, dropped, added)
    return total


@compiled
def _find_cuts(
    rows: FloatArray,
    weights: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
    one_flip: bool,
    scores: FloatArray,
    scored: BoolArray,
    gains: FloatArray,
    items: IndexArray,
    normals: FloatArray,
    losses: FloatArray,
) -> None:
    """Each row is scored once, however many examples show it. `scored` starts and ends False."""
    for position in range(len(examples)):
        example = examples[position]
        shown, size = members[starts[example] : starts[example + 1]], n_picked[example]
        for row in shown:
            if not scored[row]:
                total = 0.0
                for feature in range(len(weights)):
                    total += rows[row, feature] * weights[feature]
                scores[row], scored[row] = total, True
        if one_flip:
            dropped, added = _best_flip(scores, shown, size, items[0])
        else:
            _, dropped, added = _search(scores, shown, size, gains, items)
        # φ(x, y) − φ(x, ŷ) is twice the dropped items, less twice the added ones.
        _add_rows(normals[position], 2.0, rows, items[0, :dropped])
        _add_rows(normals[position], -2.0, rows, items[0, size : size + added])
        losses[position] = _loss(size, dropped, added)
    for example in examples:
        for row in members[starts[example] : starts[example + 1]]:
            scored[row] = False


@helper
def _loss(size: int, dropped: int, added: int) -> float:
    larger = size + max(added - dropped, 0)
    return (larger - size + dropped) / larger if larger else 0.0


@helper
def _add_rows(total: FloatArray, scale: float, rows: FloatArray, which: IndexArray) -> None:
    """Four at a time, so that the total is loaded and stored a quarter as often."""
    whole = len(which) // 4 * 4
    for at in range(0, whole, 4):
        a, b, c, d = which[at], which[at + 1], which[at + 2], which[at + 3]
        for k in range(len(total)):
            total[k] += scale * (rows[a, k] + rows[b, k] + rows[c, k] + rows[d, k])
    for row in which[whole:]:
        for k in range(len(total)):
            total[k] += scale * rows[row, k]


@helper
def _best_flip(
    scores: FloatArray, shown: IndexArray, size: int, flipped: IndexArray
) -> tuple[int, int]:
    """As `_search`, for a ŷ that differs from y in one item at most."""
    best, dropped, added = 0.0, 0, 0
    for position in range(len(shown)):
        item = shown[position]
        value = (
            1 / size - 2 * scores[item] if position < size else 1 / (size + 1) + 2 * scores[item]
        )
        if value > best:
            best, dropped, added = value, int(position < size), int(position >= size)
            flipped[0] = flipped[size] = item
    return dropped, added


@compiled
def _search(
    scores: FloatArray, shown: IndexArray, size: int, gains: FloatArray, items: IndexArray
) -> tuple[float, int, int]:
    """The largest H, and how many items it drops and adds.

    The dropped items are left at the start of `items[0]`, and the added ones from `size` on.
    """
    # A flip raises Δ by 1 / |y| at most, so one that loses more than that never pays.
    floor = -1.0 / max(size, 1)
    drop_gains = _rank_flips(scores, -2.0, shown[:size], floor, gains, items, 0)
    add_gains = _rank_flips(scores, 2.0, shown[size:], floor, gains, items, size)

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
def _rank_flips(
    scores: FloatArray,
    sign: float,
    shown: IndexArray,
    floor: float,
    gains: FloatArray,
    items: IndexArray,
    start: int,
) -> FloatArray:
    """The gains above `floor`, with their items in `items[0]` from `start` on.

    Those above 0 always pay, and come first in any order. The rest follow, falling.
    """
    ranked_gains, ranked = gains[0, start:], items[0, start:]
    open_gains, open_items = gains[1], items[1]
    n_sure = n_open = 0
    for item in shown:  # without branches, since they could not be predicted
        gain = sign * scores[item]
        ranked_gains[n_sure], ranked[n_sure] = gain, item
        open_gains[n_open], open_items[n_open] = gain, item
        n_sure += gain > 0
        n_open += (gain > floor) & (gain <= 0)
    end = n_sure + n_open
    _sort_falling(
        open_gains[:n_open], open_items, items[2], ranked_gains[n_sure:end], ranked[n_sure:end]
    )
    return ranked_gains[:end]


@helper
def _sort_falling(
    gains: FloatArray,
    items: IndexArray,
    places: IndexArray,
    sorted_gains: FloatArray,
    sorted_items: IndexArray,
) -> None:
    """A bucket sort, finished by insertion; or by heapsort, if the gains are too bunched."""
    count, lowest = len(gains), -1e-300
    for position in range(count):
        lowest = min(lowest, gains[position])
    per_gain = (count - 1) / lowest
    places[: count + 1] = 0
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
            _heapsort(sorted_items, sorted_gains)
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

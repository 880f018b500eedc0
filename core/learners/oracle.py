"""The most violated constraint of SVM_OS: the subset ŷ that maximises

    H(ŷ) = Δ(y, ŷ) + w·φ(x, ŷ) − w·φ(x, y).

Flipping an item gains −2·score if it was picked and +2·score if not, and Δ depends only on how
many of each kind are flipped. So the best ŷ flips the top few of each kind, by gain.
"""

import numpy as np

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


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


def most_violated_by_table(scores: FloatArray, picked_mask: BoolArray) -> tuple[BoolArray, float]:
    """The same by the paper's O(n²) table, of picked items dropped by unpicked items added."""
    picked, unpicked = np.flatnonzero(picked_mask), np.flatnonzero(~picked_mask)
    picked = picked[np.argsort(scores[picked], kind="stable")]
    unpicked = unpicked[np.argsort(-scores[unpicked], kind="stable")]
    kept = np.arange(len(picked), -1, -1)[:, None]
    larger = np.maximum(len(picked), kept + np.arange(len(unpicked) + 1))
    table = (larger - kept) / np.maximum(larger, 1)
    table[1:] -= 2 * np.cumsum(scores[picked])[:, None]
    table[:, 1:] += 2 * np.cumsum(scores[unpicked])
    dropped, added = np.unravel_index(table.argmax(), table.shape)
    subset = picked_mask.copy()
    subset[picked[:dropped]] = False
    subset[unpicked[:added]] = True
    return subset, float(table[dropped, added])


def search_examples(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
) -> tuple[IndexArray, FloatArray, FloatArray]:
    """For each of `examples`: how many items ŷ drops and adds, its loss, and H.

    Example i is `members[starts[i]:starts[i + 1]]`, indices into `scores`, with its `n_picked[i]`
    picked items first. Both parts are left sorted by gain, so ŷ flips the head of each.
    """
    flips = np.empty((len(examples), 2), dtype=np.intp)
    losses, violations = np.empty(len(examples)), np.empty(len(examples))
    gains = np.empty(len(members))
    _search(scores, members, starts, n_picked, examples, gains, flips, losses, violations)
    return flips, losses, violations


@compiled
def _search(
    scores: FloatArray,
    members: IndexArray,
    starts: IndexArray,
    n_picked: IndexArray,
    examples: IndexArray,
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

        kept = size - best_dropped
        larger = size if best_added <= best_dropped else kept + best_added
        flips[position, 0], flips[position, 1] = best_dropped, best_added
        losses[position] = (larger - kept) / larger if larger else 0.0
        violations[position] = best


@helper
def _step(kept: int, added: int) -> float:
    """How much 1 − precision rises when one more unpicked item is added."""
    size = kept + added
    return kept / (size * (size + 1.0)) if size else 1.0


@helper
def _sort_by_gain(scores: FloatArray, sign: float, items: IndexArray, gains: FloatArray) -> None:
    """Sort `items` by falling gain, in place, and write the gains."""
    count = len(items)
    for position in range(count):
        gains[position] = sign * scores[items[position]]
    stride = 1
    while stride * 9 < count:
        stride = stride * 3 + 1
    while stride:
        for position in range(stride, count):
            gain, item = gains[position], items[position]
            hole = position
            while hole >= stride and gains[hole - stride] < gain:
                gains[hole], items[hole] = gains[hole - stride], items[hole - stride]
                hole -= stride
            gains[hole], items[hole] = gain, item
        stride //= 3

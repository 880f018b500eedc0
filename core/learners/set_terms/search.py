"""An approximate search for the best subset, when picks interact as in `variety`."""

import numpy as np

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.types import FloatArray, IndexArray

STARTS, POLISHED, SWEEPS = 32, 3, 5


class Search:
    """Greedy and local search for a subset of one set."""

    def __init__(self, scores: FloatArray, similar: FloatArray, weights: FloatArray) -> None:
        summed, nearest = weights.reshape(2, -1)
        self._terms = (
            np.ascontiguousarray(scores, dtype=float),
            np.tensordot(summed.astype(np.float32), similar, axes=1),
            similar,
            np.ascontiguousarray(nearest),
        )
        self._by_score = np.argsort(-scores, kind="stable")

    def greedy_gains(self) -> FloatArray:
        """What each item adds when all are taken, the most useful first."""
        return _grow(*self._terms, self._by_score[:1], len(self._by_score))[1]

    def grow(
        self, first: IndexArray, size: int | None = None, noise: FloatArray | float = 0.0
    ) -> tuple[IndexArray, FloatArray]:
        """The items in the order that they are taken, ``first`` first, and what each adds."""
        size = len(self._by_score) if size is None else size
        return _grow(self._terms[0] + noise, *self._terms[1:], first, size)

    def best(self, size: int) -> IndexArray:
        found = self.local_optima(size)
        return max(found, key=lambda subset: _grow(*self._terms, subset, size)[1].sum())

    def local_optima(self, size: int) -> list[IndexArray]:
        """Grow a subset from each of the best items, then improve the best few by swaps."""
        if size in (0, len(self._by_score)):
            return [self._by_score[:size].copy()]
        grown = [_grow(*self._terms, start, size) for start in self._by_score[:STARTS, None]]
        grown.sort(key=lambda result: -result[1].sum())
        distinct = {np.sort(order).tobytes(): order for order, _ in grown}
        return [np.sort(_swap(*self._terms, one)) for one in list(distinct.values())[:POLISHED]]

    def gains(self, chosen: IndexArray) -> FloatArray:
        """Each item's gain given the chosen items other than itself."""
        gains = _gains_without(*self._terms, chosen, -1)
        for item in chosen:
            gains[item] = _gains_without(*self._terms, chosen, item)[item]
        return gains


@helper
def _join(
    gains: FloatArray,
    closest: FloatArray,
    item: int | np.intp,
    pairs: FloatArray,
    similar: FloatArray,
    nearest: FloatArray,
) -> None:
    for other in range(len(gains)):
        gains[other] += pairs[item, other]
    for kind in range(len(nearest)):
        for other in range(len(gains)):
            rise = max(similar[kind, item, other] - closest[kind, other], 0.0)
            closest[kind, other] += rise
            gains[other] += nearest[kind] * rise


@compiled
def _grow(
    scores: FloatArray,
    pairs: FloatArray,
    similar: FloatArray,
    nearest: FloatArray,
    first: IndexArray,
    size: int,
) -> tuple[IndexArray, FloatArray]:
    gains, closest = scores.copy(), np.zeros((len(nearest), len(scores)))
    order, added = np.empty(size, dtype=np.intp), np.empty(size)
    for step in range(size):
        item = first[step] if step < len(first) else gains.argmax()
        order[step], added[step] = item, gains[item]
        gains[item] = -np.inf
        _join(gains, closest, item, pairs, similar, nearest)
    return order, added


@compiled
def _gains_without(
    scores: FloatArray,
    pairs: FloatArray,
    similar: FloatArray,
    nearest: FloatArray,
    chosen: IndexArray,
    left_out: int,
) -> FloatArray:
    gains, closest = scores.copy(), np.zeros((len(nearest), len(scores)))
    for item in chosen:
        if item != left_out:
            gains[item] = -np.inf
            _join(gains, closest, item, pairs, similar, nearest)
    return gains


@compiled
def _swap(
    scores: FloatArray,
    pairs: FloatArray,
    similar: FloatArray,
    nearest: FloatArray,
    start: IndexArray,
) -> IndexArray:
    chosen = start.copy()
    for _ in range(SWEEPS):
        changed = False
        for place in range(len(chosen)):
            gains = _gains_without(scores, pairs, similar, nearest, chosen, chosen[place])
            if gains.max() > gains[chosen[place]] + 1e-9:
                chosen[place], changed = gains.argmax(), True
        if not changed:
            break
    return chosen

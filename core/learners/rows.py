"""The items a model trains on, each stored once however many ground sets show it."""

import numpy as np

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import FloatArray, IndexArray


class DistinctRows:
    """A growing matrix of items, with a last column that is free for the intercept's constant.

    Items are found by a compiled hash table. Putting each through a dict takes several times
    longer than training on them, in benchmarks/solver_peers.py.
    """

    def __init__(self, width: int) -> None:
        self.width, self._count = width, 0
        self._multipliers = np.random.default_rng(0).integers(1, 2**32, width, dtype=np.uint32)
        self._buffer = np.zeros((0, width + 1))
        self._hashes = np.zeros(0, dtype=np.intp)
        self._buckets = np.zeros(0, dtype=np.intp)  # the last row in each bucket, or -1
        self._earlier = np.zeros(0, dtype=np.intp)  # the row before each in its bucket, or -1

    def __len__(self) -> int:
        return self._count

    @property
    def items(self) -> FloatArray:
        return self._buffer[: len(self), : self.width]

    def with_constant(self, constant: float) -> FloatArray:
        self._buffer[: len(self), self.width] = constant
        return self._buffer[: len(self)]

    def number(self, items: FloatArray) -> IndexArray:
        """Each item's row number, shape (n,). Items not seen before are copied in."""
        items = np.require(items, np.float64, ["C", "A", "W"])
        if len(self) + len(items) > len(self._buffer):
            self._rebuild(2 * (len(self) + len(items)))
        numbers = np.empty(len(items), dtype=np.intp)
        bits, stored = items.view(np.uint64), self._buffer.view(np.uint64)  # so NaN equals itself
        table = self._multipliers, self._hashes, self._buckets, self._earlier
        self._count = _find_or_add(bits, stored, len(self), *table, numbers)
        return numbers

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` rows."""
        self._count = count
        self._rebuild(len(self._buffer))

    def _rebuild(self, capacity: int) -> None:
        count, buffer = len(self), np.zeros((capacity, self.width + 1))
        buffer[:count] = self._buffer[:count]
        self._buffer, self._hashes = buffer, np.resize(self._hashes, capacity)
        self._buckets, self._earlier = np.full((2, capacity), -1, dtype=np.intp)
        _link(self._hashes[:count], self._buckets, self._earlier)


@compiled
def _link(hashes: IndexArray, buckets: IndexArray, earlier: IndexArray) -> None:
    for row in range(len(hashes)):
        bucket = hashes[row] % len(buckets)
        earlier[row], buckets[bucket] = buckets[bucket], row


@compiled
def _find_or_add(
    items: np.ndarray,
    stored: np.ndarray,
    count: int,
    multipliers: np.ndarray,
    hashes: IndexArray,
    buckets: IndexArray,
    earlier: IndexArray,
    numbers: IndexArray,
) -> int:
    """Write each item's row in `numbers`, and return the new count of rows."""
    for position in range(len(items)):
        total = np.uint64(0)
        for feature in range(len(multipliers)):
            bits = items[position, feature]
            total += np.uint64(np.uint32(bits ^ bits >> np.uint64(32))) * multipliers[feature]
        key = np.intp((total ^ total >> np.uint64(32)) >> np.uint64(1))
        bucket = key % len(buckets)
        row = buckets[bucket]
        while row >= 0:
            if hashes[row] == key:
                differences = 0
                for feature in range(len(multipliers)):
                    differences += items[position, feature] != stored[row, feature]
                if not differences:
                    break
            row = earlier[row]
        if row < 0:
            row, count = count, count + 1
            hashes[row], earlier[row], buckets[bucket] = key, buckets[bucket], row
            for feature in range(len(multipliers)):
                stored[row, feature] = items[position, feature]
        numbers[position] = row
    return count

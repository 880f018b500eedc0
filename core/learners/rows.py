"""The items a model trains on, each stored once however many ground sets show it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.types import FloatArray, IndexArray

Bits: TypeAlias = NDArray[np.int64]

GLANCE = 8  # features
EMPTY = -1


class Rows:
    """A growing matrix of items. With `constant`, each ends in a 1 that carries the intercept."""

    def __init__(self, width: int, constant: bool) -> None:
        self.width, self.constant, self.count = width, constant, 0
        self._buffer = np.zeros((0, width + constant))

    @property
    def matrix(self) -> FloatArray:
        return self._buffer[: self.count]

    def append(self, items: FloatArray) -> IndexArray:
        """Copy the items in, and return their row numbers."""
        self.reserve(len(items))
        start, self.count = self.count, self.count + len(items)
        self._buffer[start : self.count, : self.width] = items
        self._buffer[start : self.count, self.width :] = 1.0
        return np.arange(start, self.count)

    def reserve(self, extra: int) -> None:
        if self.count + extra > len(self._buffer):
            larger = np.zeros(((self.count + extra) * 3 // 2, self._buffer.shape[1]))
            larger[: self.count] = self.matrix
            self._buffer = larger

    def split(self, weights: FloatArray) -> tuple[FloatArray, float]:
        """Weights over these rows, as coefficients and an intercept."""
        return weights[: self.width].copy(), float(weights[self.width :].sum())


class DistinctRows(Rows):
    """Rows that recognises an item it already holds, bit for bit, reading it only once.

    An item is filed in a hash table under a glance at a few of its features. Only if another item
    is already there does it go under the hash of them all.
    """

    def __init__(self, width: int, constant: bool) -> None:
        super().__init__(width, constant)
        self._multipliers = np.random.default_rng(0).integers(2**62, size=width) * 2 + 1
        self._keys = np.zeros(0, dtype=np.int64)  # what each row is filed under
        self._refile()

    def number(self, items: FloatArray) -> IndexArray:
        """Each item's row number. Items not seen before are appended."""
        items = np.require(items, np.float64, ["C", "A", "W"])
        self.reserve(len(items))
        if len(self._keys) < len(self._buffer):
            self._keys = np.resize(self._keys, len(self._buffer))
            self._refile()
        numbers, start = np.empty(len(items), dtype=np.intp), self.count
        bits, stored = items.view(np.int64), self._buffer.view(np.int64)
        self.count = _number(
            bits, stored, start, self._multipliers, self._keys, self._slots, numbers
        )
        self._buffer[start : self.count, self.width :] = 1.0
        return numbers

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` rows."""
        self.count = count
        self._refile()

    def _refile(self) -> None:
        self._slots = np.full(2 << len(self._keys).bit_length(), EMPTY, dtype=np.intp)
        _file(self._keys[: self.count], self._slots)


@compiled
def _number(
    bits: Bits,
    stored: Bits,
    count: int,
    multipliers: Bits,
    keys: Bits,
    slots: IndexArray,
    numbers: IndexArray,
) -> int:
    """Write `numbers`, storing new items from row `count` on. Returns the new count."""
    width = bits.shape[1]
    for position in range(len(bits)):
        item = bits[position]
        key = _hash(item, multipliers, width // GLANCE + 1)
        slot = _find(key, keys, slots, key)
        if slots[slot] != EMPTY and not _same(item, stored[slots[slot]]):
            key = _hash(item, multipliers, 1)
            slot = _find(key, keys, slots, key)
            while slots[slot] != EMPTY and not _same(item, stored[slots[slot]]):
                slot = _find(key, keys, slots, slot + 1)
        if slots[slot] == EMPTY:
            for feature in range(width):
                stored[count, feature] = item[feature]
            keys[count], slots[slot] = key, count
            count += 1
        numbers[position] = slots[slot]
    return count


@compiled
def _file(keys: Bits, slots: IndexArray) -> None:
    for row in range(len(keys)):
        slot = keys[row] & (len(slots) - 1)
        while slots[slot] != EMPTY:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = row


@helper
def _find(key: int, keys: Bits, slots: IndexArray, start: int) -> int:
    """The first slot from `start` on that is empty, or holds a row filed under `key`."""
    slot = start & (len(slots) - 1)
    while slots[slot] != EMPTY and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@helper
def _hash(item: Bits, multipliers: Bits, step: int) -> int:
    total = 0
    for feature in range(0, len(item), step):
        # Round numbers differ only in their high bits, which a product would push out.
        word = item[feature]
        total += (word ^ (word >> 32)) * multipliers[feature]
    # Slots are chosen by the low bits, and only the high ones depend on all the others.
    return total ^ (total >> 32)


@helper
def _same(item: Bits, other: Bits) -> bool:
    difference = 0
    for feature in range(len(item)):
        difference |= item[feature] ^ other[feature]
    return difference == 0

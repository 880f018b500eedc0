"""The items a model trains on, each stored once however many ground sets show it."""

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import FloatArray, IndexArray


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
    """Rows that recognises an item it already holds, bit for bit."""

    def __init__(self, width: int, constant: bool) -> None:
        super().__init__(width, constant)
        self._numbers: dict[int, int] = {}
        self._multipliers = np.random.default_rng(0).integers(2**62, size=width) * 2 + 1

    def number(self, items: FloatArray) -> IndexArray:
        """Each item's row number. Items not seen before are appended."""
        items = np.require(items, np.float64, ["C", "A", "W"])
        hashes = np.empty(len(items), dtype=np.int64)
        _hash_rows(items.view(np.int64), self._multipliers, hashes)
        known, start = self._numbers, self.count
        numbers = np.empty(len(items), dtype=np.intp)
        unseen: dict[int, int] = {}
        firsts: list[int] = []
        for position, key in enumerate(hashes.tolist()):
            number = known.get(key)
            if number is None:
                number = unseen.setdefault(key, start + len(firsts))
                if number == start + len(firsts):
                    firsts.append(position)
            numbers[position] = number
        if firsts:
            self.append(items[firsts])
            known.update(unseen)
        # Equal hashes do not prove equal rows.
        differs = np.empty(len(items), dtype=bool)
        _compare_rows(items.view(np.int64), self._buffer.view(np.int64), numbers, differs)
        if differs.any():
            numbers[differs] = self.append(items[differs])
        return numbers

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` rows."""
        self.count = count
        self._numbers = {key: number for key, number in self._numbers.items() if number < count}


@compiled
def _hash_rows(
    bits: NDArray[np.int64], multipliers: NDArray[np.int64], hashes: NDArray[np.int64]
) -> None:
    for row in range(len(bits)):
        total = 0
        for feature in range(len(multipliers)):
            # Round numbers differ only in their high bits, which a product would push out.
            word = bits[row, feature]
            total += (word ^ (word >> 32)) * multipliers[feature]
        hashes[row] = total


@compiled
def _compare_rows(
    bits: NDArray[np.int64], stored: NDArray[np.int64], numbers: IndexArray, differs: np.ndarray
) -> None:
    for row in range(len(bits)):
        match, difference = stored[numbers[row]], 0
        for feature in range(bits.shape[1]):
            difference |= bits[row, feature] ^ match[feature]
        differs[row] = difference != 0

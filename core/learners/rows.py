"""The items a model trains on, each stored once however many ground sets show it."""

from hashlib import sha256

import numpy as np

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

SAMPLED_FEATURES = 8


class DistinctRows:
    """A growing matrix of items, with a last column that is free for the intercept's constant.

    Hashing whole items would take several times longer than training on them. So an item is filed
    under a few of its features, and by a digest of them all only if another item is there.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self._buffer = np.zeros((0, width + 1))
        self._numbers: dict[bytes, int] = {}
        self._sampled = np.unique(
            (np.arange(SAMPLED_FEATURES) * 2 + 1) * width // (2 * SAMPLED_FEATURES)
        )

    def __len__(self) -> int:
        return len(self._numbers)

    @property
    def items(self) -> FloatArray:
        return self._buffer[: len(self), : self.width]

    def with_constant(self, constant: float) -> FloatArray:
        self._buffer[: len(self), self.width] = constant
        return self._buffer[: len(self)]

    def number(self, items: FloatArray) -> IndexArray:
        """Each item's row number. Items not seen before are copied in."""
        items = np.require(items, np.float64, ["C", "A", "W"])
        samples = items.take(self._sampled, axis=1)
        numbers = self._file(items, samples.view(f"V{8 * samples.shape[1]}").ravel().tolist())
        others = np.empty(len(items), dtype=bool)
        if _compare(items, self._buffer, numbers, others):
            items = items[others]
            numbers[others] = self._file(items, [b"#" + sha256(item).digest() for item in items])
        return numbers

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` rows."""
        while len(self) > count:
            self._numbers.popitem()

    def _file(self, items: FloatArray, keys: list[bytes]) -> IndexArray:
        known, filed = len(self), self._numbers
        numbers = np.array([filed.setdefault(key, len(filed)) for key in keys], dtype=np.intp)
        if len(self) > len(self._buffer):
            larger = np.zeros((2 * len(self), self.width + 1))
            larger[:known] = self._buffer[:known]
            self._buffer = larger
        if len(self) > known:
            new = numbers >= known
            self._buffer[numbers[new], : self.width] = items[new]
        return numbers


@compiled
def _compare(items: FloatArray, stored: FloatArray, numbers: IndexArray, others: BoolArray) -> int:
    """Mark the items that differ from their stored rows, and count them."""
    count = 0
    for position in range(len(items)):
        item, row, differences = items[position], stored[numbers[position]], 0
        for feature in range(len(item)):
            differences += item[feature] != row[feature]
        others[position] = differences > 0
        count += differences > 0
    return count

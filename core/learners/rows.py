"""The items a model trains on, each stored once however many ground sets show it."""

from hashlib import sha256

import numpy as np

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import FloatArray, IndexArray

SAMPLED_FEATURES = 6
GUESSES = 65_521  # a prime


class DistinctRows:
    """A growing matrix of items, with a last column that is free for the intercept's constant.

    Digesting every item for a dict takes several times longer than training on them, in
    benchmarks/solver_peers.py. So a few of an item's features give a guess at its row, and only
    an item that differs from its guess goes to the dict.
    """

    def __init__(self, width: int) -> None:
        self.width, self._count = width, 0
        self._buffer = np.zeros((0, width + 1))
        self._guesses = np.full(GUESSES, -1, dtype=np.int32)
        self._by_digest: dict[bytes, int] = {}

    def __len__(self) -> int:
        return self._count

    @property
    def items(self) -> FloatArray:
        return self._buffer[: len(self), : self.width]

    def with_constant(self, constant: float) -> FloatArray:
        self._buffer[: len(self), self.width] = constant
        return self._buffer[: len(self)]

    def number(self, items: FloatArray) -> IndexArray:
        """Each item's row number. Items not seen before are copied in."""
        items = np.require(items, np.float64, ["C", "A", "W"])
        if len(self) + len(items) > len(self._buffer):
            larger = np.zeros((2 * (len(self) + len(items)), self.width + 1))
            larger[: len(self)] = self._buffer[: len(self)]
            self._buffer = larger
        numbers = np.empty(len(items), dtype=np.intp)
        bits, stored = items.view(np.uint64), self._buffer.view(np.uint64)  # so NaN equals itself
        self._count, missed = _guess(bits, self._guesses, stored, len(self), numbers)
        if missed:
            others = numbers < 0
            numbers[others] = self._look_up(items[others])
        return numbers

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` rows."""
        self._count = count
        self._guesses[self._guesses >= count] = -1
        self._by_digest = {key: row for key, row in self._by_digest.items() if row < count}

    def _look_up(self, items: FloatArray) -> list[int]:
        known = self._by_digest
        first = len(self) - len(known)
        numbers = [known.setdefault(sha256(item).digest(), first + len(known)) for item in items]
        self._count = first + len(known)
        self._buffer[numbers, : self.width] = items
        return numbers


@compiled
def _guess(
    items: np.ndarray, guesses: np.ndarray, stored: np.ndarray, count: int, numbers: IndexArray
) -> tuple[int, int]:
    """Write each item's row, or -1. Returns the new count of rows, and how many are -1."""
    width, missed = items.shape[1], 0
    for position in range(len(items)):
        place = np.uint64(0)
        for sample in range(SAMPLED_FEATURES):
            feature = (2 * sample + 1) * width // (2 * SAMPLED_FEATURES)
            place = place * np.uint64(1_000_003) + items[position, feature] % np.uint64(GUESSES)
        numbers[position] = place % np.uint64(GUESSES)
    for position in range(len(items)):
        place, item, differences = numbers[position], items[position], 0
        if guesses[place] < 0:
            guesses[place], count = count, count + 1
            for feature in range(width):
                stored[count - 1, feature] = item[feature]
        row = stored[guesses[place]]
        for feature in range(width):
            differences += item[feature] != row[feature]
        numbers[position] = -1 if differences else guesses[place]
        missed += differences > 0
    return count, missed

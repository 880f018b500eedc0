"""The working sets and their dual variables, kept between calls. `pivoting` defines the terms."""

import numpy as np

from subsetlab.core.solver.pivoting import LANES, fill_tableau, pivot, remove_column
from subsetlab.core.solver.problem import Isometry
from subsetlab.core.types import FloatArray, IndexArray

MAX_ROUNDS = 200
MAX_DEPENDENT = 300


class Dual:
    """A feasible point of the dual. An example starts with all its mass on the cut ξ ≥ 0."""

    def __init__(self, dimension: int) -> None:
        self.weights: FloatArray = np.zeros(dimension)
        self.cap = 1.0
        self.keys: FloatArray = np.zeros((0, dimension))
        self.key_offsets = np.zeros(0)
        self.key_masses = np.zeros(0)
        self._key_steps = np.zeros(0)
        self.columns: FloatArray = np.zeros((0, dimension))
        self.offsets = np.zeros(0)
        self.masses = np.zeros(0)
        self.owners = np.zeros(0, dtype=np.intp)
        self.slots = np.zeros(0, dtype=np.intp)
        self.factor = np.zeros((0, 0))
        self.n_free = 0
        self.n_added = 0  # cuts taken in so far, leaving out ξ ≥ 0

    @property
    def free(self) -> IndexArray:
        return self.slots[: self.n_free]

    @property
    def n_constraints(self) -> int:
        """How many cuts carry mass, leaving out ξ ≥ 0."""
        return int(np.count_nonzero(self.key_offsets) + np.count_nonzero(self.offsets[self.free]))

    @property
    def degenerate(self) -> bool:
        """Whether rounding has let in far more free columns than can be independent."""
        return self.n_free > len(self.weights) + MAX_DEPENDENT

    def objective(self) -> float:
        """A lower bound on the optimum, from the dual variables alone."""
        weights = self._implied_weights()
        gain = self.masses @ self.offsets + self.key_masses @ self.key_offsets
        return float(gain - 0.5 * weights @ weights)

    def slacks(self, weights: FloatArray) -> FloatArray:
        """Each example's b − w·a, averaged over its working set by mass."""
        free = self.free
        gradients = self._gains(free) - (self.columns @ weights)[free]
        excess = self.masses[free] / self.cap * gradients
        shares = np.bincount(self.owners[free], excess, minlength=len(self.keys))
        return self.key_offsets - self.keys @ weights + shares

    def zero_cut_shares(self, examples: IndexArray) -> FloatArray:
        """How much of each example's mass has stayed on the cut ξ ≥ 0."""
        return (self.key_offsets[examples] == 0) * self.key_masses[examples] / self.cap

    def resize(self, n_examples: int, cap: float) -> None:
        """Add examples at the end, and scale the variables so that each example's sum to `cap`."""
        for values in (self.masses, self.key_masses, self.weights):
            values *= cap / self.cap
        self.cap = cap
        if extra := n_examples - len(self.keys):
            self.keys = _extended(self.keys, extra)
            self.key_offsets = _extended(self.key_offsets, extra)
            self._key_steps = np.zeros(n_examples)
            self.key_masses = np.append(self.key_masses, np.full(extra, cap))
        self.offer(self.free[:0], self.keys[:0], self.offsets[:0], 0.0)

    def keep(self, examples: IndexArray) -> None:
        """Forget all other examples, and number these from 0 in the order given."""
        numbers = np.full(len(self.keys), -1)
        numbers[examples] = np.arange(len(examples))
        for position in np.flatnonzero(numbers[self.owners[self.free]] < 0)[::-1]:
            self.masses[self.slots[position]] = 0.0
            no_tableau = np.empty((self.n_free, 0))
            remove_column(self.factor, no_tableau, self.slots, self.n_free, int(position))
            self.n_free -= 1
        self.owners[self.free] = numbers[self.owners[self.free]]
        self.keys = self.keys[examples]
        self.key_offsets, self.key_masses = self.key_offsets[examples], self.key_masses[examples]
        self.weights = self._implied_weights()

    def transform(self, isometry: Isometry) -> None:
        """Move to other coordinates, by a map of row vectors that keeps inner products."""
        self.keys, self.columns = isometry(self.keys), isometry(self.columns)
        self.weights = isometry(self.weights[None])[0]

    def offer(
        self, examples: IndexArray, normals: FloatArray, offsets: FloatArray, threshold: float
    ) -> None:
        """Re-solve over the working sets and those new cuts that are violated by `threshold`."""
        n_free, count = self.n_free, len(examples)
        if n_free + count > len(self.slots):
            self._grow(count + 8 + n_free // 4)
        involved = self.slots[: n_free + count]
        offered = involved[n_free:].copy()
        vectors = np.zeros(((count // LANES + 1) * LANES, len(self.weights)))
        self.columns[offered] = np.subtract(normals, self.keys[examples], out=vectors[:count])
        vectors[count] = self.weights
        self.offsets[offered], self.owners[offered] = offsets, examples
        lanes = np.empty((len(vectors), len(involved)))
        tableau, schur = np.empty((len(involved), count + 1)), np.empty((count, count + 1))
        gains = self._gains(involved)
        fill_tableau(
            self.factor, self.columns, involved, n_free, gains, vectors, lanes, tableau, schur
        )
        lengths = lanes.diagonal(n_free).copy()
        self.n_free = pivot(
            self.factor, tableau, schur, lengths, self.slots, n_free, offered,
            self.columns, self.offsets, self.owners, self.masses,
            self.keys, self.key_offsets, self.key_masses,
            self.weights, self.cap, threshold, np.zeros((2, len(self.slots))), self._key_steps,
        )  # fmt: skip
        self.n_added += int(np.count_nonzero(offsets[offered < 0]))

    def solve_over(
        self, owners: IndexArray, normals: FloatArray, offsets: FloatArray, threshold: float
    ) -> None:
        """Offer these cuts, and ξ ≥ 0, until none is violated by `threshold`."""
        owners = np.concatenate([owners, np.arange(len(self.keys))])
        normals, offsets = _extended(normals, len(self.keys)), _extended(offsets, len(self.keys))
        for _ in range(MAX_ROUNDS):
            excess = offsets - normals @ self.weights - self.slacks(self.weights)[owners]
            violated = np.flatnonzero(excess > threshold)
            if not len(violated):
                return
            self.offer(owners[violated], normals[violated], offsets[violated], threshold)

    def _gains(self, slots: IndexArray) -> FloatArray:
        return self.offsets[slots] - self.key_offsets[self.owners[slots]]

    def _implied_weights(self) -> FloatArray:
        return self.cap * self.keys.sum(axis=0) + self.masses @ self.columns

    def _grow(self, extra: int) -> None:
        self.columns = _extended(self.columns, extra)
        self.offsets = _extended(self.offsets, extra)
        self.masses = _extended(self.masses, extra)
        self.owners = _extended(self.owners, extra)
        self.slots = np.append(self.slots, np.arange(len(self.slots), len(self.masses)))
        self.factor = np.pad(self.factor, (0, extra))


def _extended(values: np.ndarray, extra: int) -> np.ndarray:
    return np.concatenate([values, np.zeros((extra, *values.shape[1:]), dtype=values.dtype)])

"""The training examples, with each distinct item stored once, and their cross-validation folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from subsetlab.core.learners.set_terms.features import (
    RBF,
    Ramps,
    Space,
    fit_ramps,
    fit_rbf,
    fit_spaces,
    k_means,
    row_keys,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

FOLDS = 4
MAX_DISTINCT = 30_000
MAX_OBSERVATIONS = 200_000
ITEMS_PER_CLUSTER = 30
CONFIDENCE = 0.975
SMOOTHED_TOGETHER = 200  # a larger set is smoothed in interleaved parts
RIDGE = 0.5

Smoother: TypeAlias = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Sample:
    """An *observation* is one item in one set. Observations lie set after set."""

    space: Space
    items: FloatArray  # coordinates of the distinct items
    rows: IndexArray  # the item of each observation
    picked: BoolArray  # of each observation
    bounds: IndexArray  # where each set's observations start, and where the last ends
    C: float | None = None  # of the SVMs; None to cross-validate it
    seed: int = 0

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no part's draws depend on which parts ran before."""
        return np.random.default_rng(self.seed)

    @property
    def n_sets(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def sizes(self) -> IndexArray:
        return np.diff(self.bounds)

    @cached_property
    def set_index(self) -> IndexArray:
        """The set of each observation."""
        return np.repeat(np.arange(self.n_sets), self.sizes)

    @cached_property
    def counts(self) -> IndexArray:
        return np.bincount(self.set_index[self.picked], minlength=self.n_sets)

    @property
    def n_contrasts(self) -> int:
        """The number of sets in which some items were picked and some were not."""
        return int(((self.counts > 0) & (self.counts < self.sizes)).sum())

    @cached_property
    def averaging(self) -> sparse.csr_array:
        """Multiplying a value per item by this gives each set's mean."""
        entries = (1 / self.sizes[self.set_index], (self.set_index, self.rows))
        return sparse.csr_array(entries, shape=(self.n_sets, len(self.items)))

    @cached_property
    def expansions(self) -> tuple[Ramps | RBF, ...]:
        if self.space.wide:
            return ()
        columns = np.arange(self.items.shape[1])
        return fit_ramps(self.items, columns), fit_rbf(self.items, self.rng())

    @cached_property
    def set_folds(self) -> IndexArray:
        return self.rng().permutation(self.n_sets) % FOLDS

    @cached_property
    def clusters(self) -> IndexArray:
        """Clusters of items that look alike, such as the photographs of one person."""
        count = min(len(self.items) // ITEMS_PER_CLUSTER, 24)
        if count < FOLDS:
            return np.arange(len(self.items))
        return k_means(self.items[:, :48], count, self.rng(), starts=3)

    @cached_property
    def smoothers(self) -> list[Smoother]:
        return [smoother(items) for items in self.sets()]

    @property
    def items_recur(self) -> bool:
        """Whether items recur, and have enough features for a scorer to learn them by heart."""
        return self.space.wide and len(self.items) < 0.8 * len(self.rows)

    def centred(self) -> "Sample | None":
        """The same, with each item taken from its set's mean, if those means really differ."""
        if self.items_recur:
            return None
        observations = self.items[self.rows]
        means = self.set_means(observations)
        if means.var(axis=0).sum() < 2 * (1 / self.sizes).mean():
            return None
        return replace(
            self, items=observations - means[self.set_index], rows=np.arange(len(self.rows))
        )

    def sets(self) -> Iterator[FloatArray]:
        return (self.items[rows] for rows in self.split(self.rows))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.bounds[1:-1])

    def set_means(self, values: FloatArray) -> FloatArray:
        return (np.add.reduceat(values, self.bounds[:-1]).T / self.sizes).T

    def folds(self, labels: BoolArray, among: BoolArray) -> IndexArray:
        """A fold for each observation, for judging a scorer of ``labels`` on what it has not seen.

        Where items recur, items are held out rather than sets. A cluster of look-alikes
        is held out whole, unless the label follows the cluster: then holding it out would hide
        the very thing to be learned.
        """
        if self.n_sets >= FOLDS and not self.items_recur:
            return self.set_folds[self.set_index]
        count, rng = len(self.items), self.rng()
        shown = np.bincount(self.rows[among], minlength=count)
        liked = np.bincount(self.rows[among & labels], minlength=count)
        folds = np.empty(count, dtype=np.intp)
        folds[np.lexsort((rng.random(count), liked / np.maximum(shown, 1)))] = np.arange(count)
        if self.items_recur:
            cluster_liked = np.bincount(self.clusters, liked) + 0.5
            cluster_odds = cluster_liked / (np.bincount(self.clusters, shown - liked) + 0.5)
            ratio = cluster_odds * (shown.sum() - liked.sum() + 0.5) / (liked.sum() + 0.5)
            neutral = (np.abs(np.log(ratio)) < 1) & (np.bincount(self.clusters) > 1)
            folds = np.where(neutral[self.clusters], np.cumsum(neutral)[self.clusters], folds)
        return folds[self.rows] % FOLDS


def gather(
    ground_sets: Sequence[FloatArray], masks: Sequence[BoolArray], C: float | None, seed: int
) -> list[Sample]:
    """The examples in each plausible scaling. Past the limits, the earliest are left out."""
    known: dict[bytes, int] = {}
    rows: list[IndexArray] = []
    picked: list[BoolArray] = []
    shown = 0
    for items, mask in zip(reversed(ground_sets), reversed(masks), strict=True):
        if len(known) >= MAX_DISTINCT or shown >= MAX_OBSERVATIONS:
            break
        if len(items):
            keys = row_keys(items)
            order = np.lexsort((mask, np.unique(keys, return_inverse=True)[1]))
            rows.append(np.array([known.setdefault(k, len(known)) for k in keys[order].tolist()]))
            picked.append(mask[order])
            shown += len(items)
    distinct = np.frombuffer(b"".join(known), dtype=float).reshape(len(known), -1)
    observations = np.concatenate(rows[::-1]), np.concatenate(picked[::-1])
    bounds = np.cumsum([0, *map(len, rows[::-1])])
    return [
        Sample(space, space.coordinates(distinct), *observations, bounds, C, seed)
        for space in fit_spaces(distinct)
    ]


def smoother(coordinates: FloatArray) -> Smoother:
    """Predicts each item's value from the other items' values, by ridge regression."""
    stride = -(-len(coordinates) // SMOOTHED_TOGETHER)
    blocks = []
    for first in range(stride):
        items = coordinates[first::stride]
        inverse = np.linalg.inv(items @ items.T + RIDGE * np.eye(len(items)))
        blocks.append((np.eye(len(items)) - inverse / np.diag(inverse)[:, None]).astype(np.float32))

    def from_others(values: FloatArray) -> FloatArray:
        predicted = np.empty(len(values))
        for first, block in enumerate(blocks):
            predicted[first::stride] = block @ values[first::stride]
        return predicted

    return from_others


def clearly_positive(gains: FloatArray, minimum: float) -> bool:
    """Whether the mean of paired gains, one per set, exceeds ``minimum`` and passes a t-test."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(minimum, stdtrit(len(gains) - 1, CONFIDENCE) * error))

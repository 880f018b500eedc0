"""The training examples, with each distinct item stored once, and their folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from subsetlab.core.learners.setaware.curves import Bends, Bumps, fit_bends, fit_bumps
from subsetlab.core.learners.setaware.relations import fit_lens
from subsetlab.core.learners.setaware.space import (
    Smoother,
    Space,
    fit_spaces,
    k_means,
    row_keys,
    smoother,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

FOLDS = 4
MOST_DISTINCT = 30_000
MOST_SHOWN = 200_000
ITEMS_PER_FAMILY = 30


@dataclass(frozen=True)
class Sample:
    """A *showing* is one item in one set. Showings are laid out set after set."""

    space: Space
    items: FloatArray  # coordinates of the distinct items
    rows: IndexArray  # the item of each showing
    picked: BoolArray  # of each showing
    bounds: IndexArray  # where each set's showings start, and where the last ends
    C: float | None
    seed: int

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
    def owner(self) -> IndexArray:
        """The set of each showing."""
        return np.repeat(np.arange(self.n_sets), self.sizes)

    @cached_property
    def counts(self) -> IndexArray:
        return np.bincount(self.owner[self.picked], minlength=self.n_sets)

    @cached_property
    def shares(self) -> sparse.csr_array:
        """Multiplying a value per item by this gives each set's mean."""
        entries = (1 / self.sizes[self.owner], (self.owner, self.rows))
        return sparse.csr_array(entries, shape=(self.n_sets, len(self.items)))

    @cached_property
    def curves(self) -> tuple[Bends | Bumps, ...]:
        if self.space.wide:
            return ()
        return fit_bends(self.items, np.arange(self.items.shape[1])), fit_bumps(
            self.items, self.rng()
        )

    @cached_property
    def set_folds(self) -> IndexArray:
        return self.rng().permutation(self.n_sets) % FOLDS

    @cached_property
    def families(self) -> IndexArray:
        """Clusters of items that look alike, such as the photographs of one person."""
        count = min(len(self.items) // ITEMS_PER_FAMILY, 24)
        if count < FOLDS:
            return np.arange(len(self.items))
        return k_means(self.items[:, :48], count, self.rng(), starts=3)

    @cached_property
    def lens(self) -> FloatArray:
        return fit_lens(self.sets(), self.items.var(axis=0))

    @cached_property
    def smoothers(self) -> list[Smoother]:
        return [smoother(items) for items in self.sets()]

    @property
    def recites(self) -> bool:
        """Whether items recur, and have enough features for a scorer to learn them by heart."""
        return self.space.wide and len(self.items) < 0.8 * len(self.rows)

    def centred(self) -> "Sample | None":
        """The same, with each item taken from its set's mean, if those means really differ."""
        if self.recites:
            return None
        showings = self.items[self.rows]
        means = self.set_means(showings)
        if means.var(axis=0).sum() < 2 * (1 / self.sizes).mean():
            return None
        return replace(self, items=showings - means[self.owner], rows=np.arange(len(self.rows)))

    def sets(self) -> Iterator[FloatArray]:
        return (self.items[rows] for rows in self.split(self.rows))

    def split(self, per_showing: np.ndarray) -> list[np.ndarray]:
        return np.split(per_showing, self.bounds[1:-1])

    def set_means(self, per_showing: FloatArray) -> FloatArray:
        return (np.add.reduceat(per_showing, self.bounds[:-1]).T / self.sizes).T

    def folds(self, labels: BoolArray, among: BoolArray) -> IndexArray:
        """A fold for each showing, for judging a scorer of ``labels`` on what it has not seen.

        Where a scorer could recite, items are held out rather than sets. A family of look-alikes
        is held out whole, unless the label follows the family: then holding it out would hide
        the very thing to be learned.
        """
        if self.n_sets >= FOLDS and not self.recites:
            return self.set_folds[self.owner]
        count, rng = len(self.items), self.rng()
        shown = np.bincount(self.rows[among], minlength=count)
        liked = np.bincount(self.rows[among & labels], minlength=count)
        dealt = np.empty(count, dtype=np.intp)
        dealt[np.lexsort((rng.random(count), liked / np.maximum(shown, 1)))] = np.arange(count)
        if self.recites:
            family_liked = np.bincount(self.families, liked) + 0.5
            family_odds = family_liked / (np.bincount(self.families, shown - liked) + 0.5)
            ratio = family_odds * (shown.sum() - liked.sum() + 0.5) / (liked.sum() + 0.5)
            neutral = (np.abs(np.log(ratio)) < 1) & (np.bincount(self.families) > 1)
            dealt = np.where(neutral[self.families], np.cumsum(neutral)[self.families], dealt)
        return dealt[self.rows] % FOLDS


def gather(
    ground_sets: Sequence[FloatArray], masks: Sequence[BoolArray], C: float | None, seed: int
) -> list[Sample]:
    """The examples in each plausible scaling. Past the limits, the earliest are left out."""
    known: dict[bytes, int] = {}
    rows: list[IndexArray] = []
    picked: list[BoolArray] = []
    shown = 0
    for items, mask in zip(reversed(ground_sets), reversed(masks), strict=True):
        if len(known) >= MOST_DISTINCT or shown >= MOST_SHOWN:
            break
        if len(items):
            keys = row_keys(items)
            order = np.lexsort((mask, np.unique(keys, return_inverse=True)[1]))
            rows.append(np.array([known.setdefault(k, len(known)) for k in keys[order].tolist()]))
            picked.append(mask[order])
            shown += len(items)
    distinct = np.frombuffer(b"".join(known), dtype=float).reshape(len(known), -1)
    showings = np.concatenate(rows[::-1]), np.concatenate(picked[::-1])
    bounds = np.cumsum([0, *map(len, rows[::-1])])
    return [
        Sample(space, space.coordinates(distinct), *showings, bounds, C, seed)
        for space in fit_spaces(distinct)
    ]

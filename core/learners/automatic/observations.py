"""The training examples in a canonical order, with each distinct item stored once."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

MAX_OBSERVATIONS = 30_000


class LabelledSet(NamedTuple):
    items: FloatArray
    picked: BoolArray
    person: str = ""
    targeted: bool = False  # whether its items were chosen as likely picks


@dataclass(frozen=True)
class Observations:
    """An observation is one item in one set. They lie set after set, and person after person."""

    items: FloatArray  # distinct
    keys: np.ndarray  # of the items
    rows: IndexArray  # the item of each observation
    picked: BoolArray  # of each observation
    sizes: IndexArray  # of each set
    people: tuple[str, ...]
    person: IndexArray  # of each set
    targeted: BoolArray  # of each set

    @cached_property
    def bounds(self) -> IndexArray:
        """Where each set's observations start, and where the last ends."""
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def owner(self) -> IndexArray:
        """The set of each observation."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def counts(self) -> IndexArray:
        """The number of picks in each set."""
        return np.bincount(self.owner[self.picked], minlength=len(self.sizes))

    @cached_property
    def repeated(self) -> BoolArray:
        """Whether each observation's item is shown more than once, so that it can be memorised."""
        return (np.bincount(self.rows) > 1)[self.rows]

    @property
    def viewers(self) -> IndexArray:
        """The number of people who were shown each item."""
        pairs = np.unique(self.rows * len(self.people) + self.person[self.owner])
        return np.bincount(pairs // len(self.people))

    def most_shown(self, count: int) -> IndexArray:
        return np.argsort(-np.bincount(self.rows), kind="stable")[:count]

    def runs(self, labels: IndexArray) -> list[slice]:
        """The observations of each run of sets with equal ``labels``, which ascend."""
        starts = self.bounds[np.unique(labels, return_index=True)[1]].tolist()
        return [slice(*pair) for pair in pairwise([*starts, len(self.rows)])]

    def split(self, per_observation: np.ndarray) -> list[np.ndarray]:
        return np.split(per_observation, self.bounds[1:-1])

    def sets(self, per_item: FloatArray) -> Iterator[FloatArray]:
        return (per_item[rows] for rows in self.split(self.rows))

    def set_means(self, per_observation: FloatArray) -> FloatArray:
        return (np.add.reduceat(per_observation, self.bounds[:-1]).T / self.sizes).T

    def labelled_sets(self) -> Iterator[LabelledSet]:
        """The reverse of `gather`."""
        names = (self.people[number] for number in self.person)
        picked, targeted = self.split(self.picked), self.targeted.tolist()
        return map(LabelledSet, self.sets(self.items), picked, names, targeted)

    def thinned(self, most: int) -> "Observations":
        """Every n-th set, so that about ``most`` to twice as many observations are left."""
        return self.where(self.owner % max(len(self.rows) // most, 1) == 0)

    def without_repeats(self) -> "Observations":
        """Each item in the first set that shows it, so that none can be memorised."""
        first = np.zeros(len(self.rows), dtype=bool)
        first[np.unique(self.rows, return_index=True)[1]] = True
        return self.where(first)

    def where(self, kept: BoolArray) -> "Observations":
        """Only the observations ``kept``."""
        if kept.all():
            return self
        used, rows = np.unique(self.rows[kept], return_inverse=True)
        sets, sizes = np.unique(self.owner[kept], return_counts=True)
        present, person = np.unique(self.person[sets], return_inverse=True)
        people = tuple(self.people[number] for number in present)
        items, keys, picked = self.items[used], self.keys[used], self.picked[kept]
        return Observations(items, keys, rows, picked, sizes, people, person, self.targeted[sets])


def item_keys(items: FloatArray) -> np.ndarray:
    """A 64-bit hash of each item's features."""
    # Adding zero turns -0.0 into 0.0.
    bits = np.add(items, 0.0, dtype=np.float64, order="C").view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits @ np.cumprod(np.full(items.shape[1], 0xBF58476D1CE4E5B9, dtype=np.uint64))


def gather(examples: Iterable[LabelledSet]) -> Observations:
    """A copy of the examples that depends neither on their order nor on that of their items.

    Past the limit it keeps the sets with the lowest hashes. A set that is dropped would be dropped
    from any longer list too, so the result can stand for its input in a later call.
    """
    hashed = []
    for items, mask, person, targeted in examples:
        keys = item_keys(items)
        order = np.lexsort((mask, keys))
        digest = hashlib.sha256(keys[order].tobytes() + mask[order].tobytes()).digest()
        hashed.append((digest, person, targeted, keys[order], mask[order], items, order))
    hashed.sort(key=lambda one: one[:3])
    kept = np.searchsorted(np.cumsum([len(one[3]) for one in hashed]), MAX_OBSERVATIONS) + 1
    _, names, flags, all_keys, picked, arrays, orders = zip(
        *sorted(hashed[:kept], key=lambda one: one[1]), strict=True
    )
    keys, rows = np.unique(np.concatenate(all_keys), return_inverse=True)
    sizes = np.array([len(order) for order in orders])
    distinct = np.empty((len(keys), arrays[0].shape[1]))
    for own, array, order in zip(np.split(rows, sizes.cumsum()[:-1]), arrays, orders, strict=True):
        distinct[own] = array[order]
    people = tuple(sorted(set(names)))
    whose = np.array([people.index(name) for name in names])
    masks = np.concatenate(picked)
    return Observations(distinct, keys, rows, masks, sizes, people, whose, np.array(flags))

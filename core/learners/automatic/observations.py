"""The training examples in an order of their own, with each distinct item stored once."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

MOST_SHOWN = 30_000


@dataclass(frozen=True)
class Observations:
    """An *observation* is one item in one set. They lie set after set, and person after person."""

    items: FloatArray
    keys: np.ndarray  # of the items
    rows: IndexArray  # the item of each observation
    picked: BoolArray  # of each observation
    sizes: IndexArray  # of each set
    people: tuple[str, ...]
    person: IndexArray  # of each set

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
        return np.bincount(self.owner[self.picked], minlength=len(self.sizes))

    def by_set(self) -> list[slice]:
        return [slice(*pair) for pair in pairwise(self.bounds.tolist())]

    def by_person(self) -> list[slice]:
        edges = self.bounds[np.searchsorted(self.person, np.arange(len(self.people) + 1))]
        return [slice(*pair) for pair in pairwise(edges)]

    def split(self, per_observation: np.ndarray) -> list[np.ndarray]:
        return np.split(per_observation, self.bounds[1:-1])

    def sets(self, per_item: FloatArray) -> Iterator[FloatArray]:
        return (per_item[rows] for rows in self.split(self.rows))

    def thinned(self, most: int) -> "Observations":
        """Every second set, or every third, or as few as hold no more than twice ``most``."""
        if (step := len(self.rows) // most) < 2 or len(self.sizes) < 2:
            return self
        sets, masks = list(self.sets(self.items)), self.split(self.picked)
        return gather(sets[::step], masks[::step], [self.people[p] for p in self.person[::step]])

    def without_repeats(self) -> "Observations":
        """Each item in the first set that shows it, so that none can be learned by heart."""
        if len(self.rows) == len(self.items):
            return self
        first = np.zeros(len(self.rows), dtype=bool)
        first[np.unique(self.rows, return_index=True)[1]] = True
        parts = zip(self.sets(self.items), self.split(self.picked), self.split(first), strict=True)
        sets, masks = zip(*((items[new], mask[new]) for items, mask, new in parts), strict=True)
        return gather(sets, masks, [self.people[p] for p in self.person])

    def set_means(self, per_observation: FloatArray) -> FloatArray:
        return (np.add.reduceat(per_observation, self.bounds[:-1]).T / self.sizes).T


def item_keys(items: FloatArray) -> np.ndarray:
    """A number for each item that tells it from any other."""
    bits = np.ascontiguousarray(items + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits @ np.cumprod(np.full(items.shape[1], 0xBF58476D1CE4E5B9, dtype=np.uint64))


def gather(
    sets: Sequence[FloatArray], masks: Sequence[BoolArray], people: Sequence[str]
) -> Observations:
    """Past the limit, a sample of the sets is kept, which does not depend on their order."""
    examples = []
    for items, mask, person in zip(sets, masks, people, strict=True):
        if len(items):
            keys = item_keys(items)
            order = np.lexsort((mask, keys))
            digest = hashlib.sha256(keys[order].tobytes() + mask[order].tobytes()).digest()
            examples.append((digest, person, keys[order], mask[order], items, order))
    examples.sort(key=lambda example: example[:2])
    kept = np.searchsorted(np.cumsum([len(example[2]) for example in examples]), MOST_SHOWN) + 1
    _, owners, keys, picked, arrays, orders = zip(
        *sorted(examples[:kept], key=lambda example: example[1]), strict=True
    )
    distinct, first, rows = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    sizes = np.array([len(order) for order in orders])
    places = zip(
        np.repeat(np.arange(len(sizes)), sizes)[first], np.concatenate(orders)[first], strict=True
    )
    items = np.array([arrays[number][position] for number, position in places])
    names = sorted(set(owners))
    whose = np.array([names.index(name) for name in owners])
    return Observations(items, distinct, rows, np.concatenate(picked), sizes, tuple(names), whose)

"""A model that ranks the items of a set, perhaps with interactions, and takes so many."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core.errors import LimitError
from subsetlab.core.learners.setaware.choices import best_first, signed
from subsetlab.core.learners.setaware.curves import Bends, Bumps
from subsetlab.core.learners.setaware.relations import similarities, standing
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.learners.setaware.sizes import SizeRule
from subsetlab.core.types import FloatArray

LARGEST_RELATED_SET = 2000  # comparing every pair takes memory in the square of this


@dataclass(frozen=True)
class Interaction:
    lens: FloatArray
    separate: bool  # whether each feature has similarities of its own
    weights: FloatArray  # of the summed similarities, then of the greatest
    leanings: FloatArray  # overall, then per feature: below 0 for variety, above for sameness

    def search(self, worth: FloatArray, coordinates: FloatArray) -> Search:
        return Search(worth, similarities(coordinates, self.lens, self.separate), self.weights)

    def between(self, coordinates: FloatArray) -> FloatArray:
        """What choosing one item does to another's gain, when nothing else is chosen."""
        weights = self.weights.reshape(2, -1).sum(axis=0)
        return np.tensordot(weights, similarities(coordinates, self.lens, self.separate), axes=1)


@dataclass(frozen=True)
class Ranking:
    directions: FloatArray | None  # for wide features: the item scores that stand in for them
    curves: tuple[Bends | Bumps, ...]
    standings: tuple[str, ...]
    lens: FloatArray
    weights: FloatArray
    interaction: Interaction | None
    size_rule: SizeRule

    def worth(self, coordinates: FloatArray) -> FloatArray:
        """Each item's value in this set, before any interaction."""
        wide = self.directions is not None
        columns = [coordinates if self.directions is None else coordinates @ self.directions]
        columns += [curves.expand(coordinates) for curves in self.curves]
        columns += [standing(kind, coordinates, self.lens, wide) for kind in self.standings]
        return np.hstack(columns) @ self.weights

    def scores(self, coordinates: FloatArray, size: int | None = None) -> FloatArray:
        if self.interaction or "crowd" in self.standings:
            check_related(len(coordinates))
        worth = self.worth(coordinates)
        search = self.interaction.search(worth, coordinates) if self.interaction else None
        if size is None:
            size = self.size_rule.count(search.greedy_gains() if search else np.sort(worth)[::-1])
        if search is None:
            return signed(worth, best_first(worth)[:size])
        chosen = search.best(size)
        return signed(search.gains(chosen), chosen)


def check_related(count: int) -> None:
    if count > LARGEST_RELATED_SET:
        raise LimitError(
            f"This model compares every pair of items, so a ground set may hold "
            f"{LARGEST_RELATED_SET:,} at most, not {count:,}. Split the set."
        )

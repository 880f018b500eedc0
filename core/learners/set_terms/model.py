"""How a set changes the scores that an item model gives to its items."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from subsetlab.core.learners.set_terms.branches import Mixture
from subsetlab.core.learners.set_terms.context import CONTEXT_FEATURES
from subsetlab.core.learners.set_terms.features import Features, Space
from subsetlab.core.learners.set_terms.variety import Interaction
from subsetlab.core.types import FloatArray

if TYPE_CHECKING:
    from subsetlab.core.learners.set_terms.search import Search

MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Term:
    features: Features
    weights: FloatArray


@dataclass(frozen=True)
class SetTerms:
    """An item scores slope · log-odds + Σ terms + level, unless a mixture replaces all of that."""

    space: Space
    slope: float = 1.0
    level: float = 0.0
    terms: tuple[Term, ...] = ()
    interaction: Interaction | None = None
    mixture: Mixture | None = None

    @property
    def context(self) -> list[Term]:
        """The terms that look at the rest of the set."""
        return [term for term in self.terms if isinstance(term.features, CONTEXT_FEATURES)]

    def item_scores(self, items: FloatArray, log_odds: FloatArray) -> FloatArray:
        """Each item's log-odds in this set while nothing is picked, from its ``log_odds`` alone."""
        coordinates = self.space.coordinates(items)
        if self.mixture:
            branches = self.mixture.gate.probabilities(coordinates)
            return as_log_odds(branches @ self.mixture.item_probabilities(coordinates))
        added = sum(term.features.transform(coordinates) @ term.weights for term in self.terms)
        return self.slope * log_odds + added + self.level

    def search(self, items: FloatArray, scores: FloatArray) -> "Search | None":
        """The search for a subset, given `item_scores`; None if picks do not interact."""
        if self.interaction is None:
            return None
        return self.interaction.search(scores, self.space.coordinates(items))

    def gains(self, items: FloatArray, log_odds: FloatArray) -> FloatArray:
        """What each pick adds as the whole set is taken greedily, in no particular order."""
        scores = self.item_scores(items, log_odds)
        search = self.search(items, scores)
        return search.greedy_gains() if search else scores


def as_log_odds(probabilities: FloatArray) -> FloatArray:
    return logit(np.clip(probabilities, MIN_PROBABILITY, 1 - MIN_PROBABILITY))

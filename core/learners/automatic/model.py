"""The distribution of the picked subset."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

import numpy as np

from subsetlab.core.learners.automatic.observations import item_keys
from subsetlab.core.learners.automatic.utility import Basis, Utility
from subsetlab.core.learners.set_terms.model import SetTerms
from subsetlab.core.learners.set_terms.sizes import (
    SizeRule,
    inclusion_probabilities,
    log_polynomials,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

if TYPE_CHECKING:
    from subsetlab.core.learners.set_terms.search import Search

DRAWS = 200  # of subsets, where picks interact and probabilities have no closed form


class Forecast(NamedTuple):
    probabilities: FloatArray
    scores: FloatArray
    chosen: IndexArray


@dataclass(frozen=True)
class Model:
    utilities: tuple[Utility, ...]  # to be added up
    people: tuple[str, ...]
    slope: float  # from utility to log-odds
    variance: float  # of a predicted utility
    novelty: float  # and its further variance for an item that was never shown
    personal: FloatArray  # the variance of each term in one person's departure from the rest
    size_rules: tuple[SizeRule, ...]  # for anyone, then for each person
    set_terms: SetTerms | None
    level: float = 0.0  # added to the log-odds
    novel_level: float = 0.0  # and added besides, for items that were never shown
    hints: FloatArray | None = None  # (k, d)
    hint_weights: tuple[float, ...] = ()  # each as a share of an apt hint's
    groups: tuple[int, ...] = ()  # the widths of the kinds of features
    evidence: float | None = None  # the log Bayes factor for the utility against blind guessing
    stray: tuple[float, ...] = ()  # the rates of clicks that add an item, and that drop one
    common: BoolArray | None = None  # the landmarks that many people were shown
    surely_empty: float = 0.5  # the probability of no picks from which none may be predicted

    @property
    def has_picks(self) -> bool:
        """Whether it was fitted to any, or rests on hints alone."""
        return len(self.basis.keys) > 0

    @property
    def basis(self) -> Basis:
        return self.utilities[0].basis

    def row(self, person: str | None) -> int:
        names = [normalize("NFC", name) for name in self.people]  # a file's may be in any form
        return names.index(person) + 1 if person in names else 0

    def utility(self, items: FloatArray, person: str | None) -> FloatArray:
        return np.sum([part.of(items, self.row(person)) for part in self.utilities], axis=0)

    def log_odds(self, items: FloatArray, person: str | None) -> FloatArray:
        """Of each item in one set, before the set terms and the size rule."""
        utility = self.utility(items, person)
        if not self.has_picks:  # so only this set can give the hints a scale
            utility = (utility - utility.mean()) / (utility.std() or 1)
        new = np.isin(item_keys(items), self.basis.keys, invert=True).mean()
        deviation = np.sqrt(1 + self.variance + new * self.novelty)
        return self.slope * utility / deviation + self.level + new * self.novel_level

    def forecast(
        self, items: FloatArray, size: int | None, given: BoolArray, person: str | None
    ) -> Forecast:
        """The subset with the highest expected set accuracy, among those that hold ``given``."""
        log_odds, search = self.log_odds(items, person), None
        if self.set_terms:
            log_odds = self.set_terms.item_scores(items, log_odds)
            search = self.set_terms.search(items, log_odds)
        taken = np.flatnonzero(given)
        if search:
            order, gains = search.grow(taken)
            log_odds = gains[np.argsort(order)]
        else:
            order = np.lexsort((-log_odds, ~given))
        free = order[len(taken) :]
        polynomials, more = log_polynomials(log_odds[free]), np.arange(len(free) + 1)
        if size is None:
            rule = self.size_rules[self.row(person)]
            of_size = np.exp(rule.log_probabilities(log_odds, polynomials, len(taken)))
        else:
            of_size = 1.0 * (more == np.clip(size - len(taken), 0, len(free)))
        joint = of_size[:, None] * inclusion_probabilities(log_odds[free], polynomials)
        hits = len(taken) * of_size[:, None] + np.pad(joint.cumsum(axis=1), ((0, 0), (1, 0)))
        larger = len(taken) + np.maximum.outer(more, more)
        empty = of_size[0] * (of_size[0] > self.surely_empty)
        accuracy = np.where(larger > 0, hits / np.maximum(larger, 1), empty).sum(axis=0)
        interaction = self.set_terms and self.set_terms.interaction
        by_accuracy = size is None and not (interaction and interaction.rising)
        count = len(taken) + int(accuracy.argmax() if by_accuracy else of_size.argmax())

        probabilities = np.ones(len(items))
        if search is None:
            added, dropped = self.stray if self.stray and size is None else (0, 0)
            probabilities[free] = added + (1 - added - dropped) * np.clip(joint.sum(axis=0), 0, 1)
            return Forecast(probabilities, log_odds, order[:count])
        probabilities[free] = _sampled_probabilities(search, taken, of_size)[free]
        return Forecast(
            probabilities, log_odds, order[:count] if len(taken) else search.best(count)
        )


def _sampled_probabilities(search: "Search", taken: IndexArray, of_size: FloatArray) -> FloatArray:
    """Pick greedily under Gumbel noise, and stop at each size with its own probability."""
    count = len(taken) + len(of_size) - 1
    reached = np.append(np.ones(len(taken)), 1 - of_size.cumsum()[:-1]).clip(0, 1)
    reached = reached[: max(np.count_nonzero(reached > 1e-6), 1)]
    probabilities = np.zeros(count)
    for noise in np.random.default_rng(0).gumbel(size=(DRAWS, count)):
        probabilities[search.grow(taken, len(reached), noise)[0]] += reached
    return probabilities / DRAWS

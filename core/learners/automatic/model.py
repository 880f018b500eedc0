"""The distribution of the picked subset, and how it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.automatic.set_terms import SetTerms, fit_set_terms
from subsetlab.core.learners.automatic.showings import Showings, item_keys
from subsetlab.core.learners.automatic.sizes import (
    SizeRule,
    fit_level,
    fit_size_rules,
    inclusion_chances,
    log_polynomials,
)
from subsetlab.core.learners.automatic.utility import (
    PROBIT_TO_LOGIT,
    RULE,
    SELECTIVE_RULE,
    TASTE,
    Basis,
    FittedUtility,
    Hypothesis,
    Utility,
    fit_utility,
)
from subsetlab.core.learners.setaware.logistic import fit_logistic
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress, stage

HYPOTHESES = (TASTE, RULE, SELECTIVE_RULE)
MOST_TO_COMPARE = 1000  # showings, on which they are compared
SLOPE_SPREAD = 0.4
DRAWS = 200  # of subsets, where picks interact and chances have no closed form


class Forecast(NamedTuple):
    chances: FloatArray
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

    @property
    def basis(self) -> Basis:
        return self.utilities[0].basis

    def row(self, person: str | None) -> int:
        return self.people.index(person) + 1 if person in self.people else 0

    def utility(self, items: FloatArray, person: str | None) -> FloatArray:
        return np.sum([part.of(items, self.row(person)) for part in self.utilities], axis=0)

    def forecast(
        self, items: FloatArray, size: int | None, given: BoolArray, person: str | None
    ) -> Forecast:
        """The subset with the highest expected set accuracy, among those that hold ``given``."""
        new = np.isin(item_keys(items), self.basis.keys, invert=True).mean()
        doubt = np.sqrt(1 + self.variance + new * self.novelty)
        log_odds, search = self.slope * self.utility(items, person) / doubt, None
        if self.set_terms:
            log_odds = self.set_terms.worth(items, log_odds)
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
            of_size = np.exp(rule.log_chances(log_odds, polynomials, len(taken)))
        else:
            of_size = 1.0 * (more == np.clip(size - len(taken), 0, len(free)))
        joint = of_size[:, None] * inclusion_chances(log_odds[free], polynomials)
        hits = len(taken) * of_size[:, None] + np.pad(joint.cumsum(axis=1), ((0, 0), (1, 0)))
        larger = len(taken) + np.maximum.outer(more, more)
        accuracy = np.where(larger > 0, hits / np.maximum(larger, 1), of_size[0]).sum(axis=0)
        count = len(taken) + int(accuracy.argmax() if size is None else of_size.argmax())

        chances = np.ones(len(items))
        if search is None:
            chances[free] = np.clip(joint.sum(axis=0), 0, 1)
            return Forecast(chances, log_odds, order[:count])
        chances[free] = _drawn_chances(search, taken, of_size)[free]
        return Forecast(chances, log_odds, order[:count] if len(taken) else search.best(count))


def _drawn_chances(search: Search, taken: IndexArray, of_size: FloatArray) -> FloatArray:
    """Pick greedily under Gumbel noise, and stop at each size with its own probability."""
    count = len(taken) + len(of_size) - 1
    reached = np.append(np.ones(len(taken)), 1 - of_size.cumsum()[:-1]).clip(0, 1)
    reached = reached[: max(np.count_nonzero(reached > 1e-6), 1)]
    chances = np.zeros(count)
    for noise in np.random.default_rng(0).gumbel(size=(DRAWS, count)):
        chances[search.grow(taken, len(reached), noise)[0]] += reached
    return chances / DRAWS


def fit_model(showings: Showings, progress: Progress) -> Model:
    some = showings.without_repeats().thinned(MOST_TO_COMPARE)
    hypothesis, fit = _most_probable(some, HYPOTHESES)
    if some is not showings:
        fit = fit_utility(showings, hypothesis, progress=stage(progress, 0, 0.6))
    progress(0.6, "Looking for context and variety")
    slope = _calibrated_slope(fit, showings)
    terms, gains = fit_set_terms(showings, _held_out(fit, showings, slope))
    names = showings.people if len(showings.people) > 1 else ()
    rules = fit_size_rules(showings.split(gains), showings.counts, showings.person)
    if terms is None and {rule.kind for rule in rules} == {"standard"} and fit.strays.any():
        # Nothing else explains these clicks, so predict what was meant.
        meant = replace(showings, picked=showings.picked ^ fit.strays)
        slope = _calibrated_slope(fit, meant)
        gains = _held_out(fit, meant, slope)
        rules = fit_size_rules(meant.split(gains), meant.counts, meant.person)
    spreads = fit.variance, fit.novelty, fit.personal
    return Model((fit.utility,), names, slope, *spreads, rules, terms)


def _most_probable(
    showings: Showings, hypotheses: Sequence[Hypothesis]
) -> tuple[Hypothesis, FittedUtility]:
    """With the odds against it taken off its evidence."""
    several, fits = len(showings.people) > 1, []
    for hypothesis in hypotheses:
        fit = fit_utility(showings, hypothesis)
        evidence = fit.evidence - hypothesis.odds_against[several]
        fits.append((hypothesis, fit._replace(evidence=evidence)))
    return max(fits, key=lambda both: both[1].evidence)


def personalise(model: Model, showings: Showings) -> Model:
    """A model of one more person, with the shared taste held fixed."""
    departure = TASTE._replace(variances=tuple(model.personal))
    once = showings.without_repeats()
    fit = fit_utility(once, departure, model.utility(once.items, None))
    if _most_probable(once, [SELECTIVE_RULE])[1].evidence > fit.evidence:
        return fit_model(showings, no_progress)  # a rule of their own, which owes the rest nothing
    if once is not showings:
        fit = fit_utility(showings, departure, model.utility(showings.items, None))
    gains = showings.split(_held_out(fit, showings, model.slope))
    if terms := model.set_terms:
        for number, items in enumerate(showings.sets(showings.items)):
            gains[number] = terms.worth(items, gains[number])
            if search := terms.search(items, gains[number]):
                gains[number] = search.greedy_gains()
    rules = fit_size_rules(gains, showings.counts, showings.person)[:1]
    return replace(model, utilities=(*model.utilities, fit.utility), people=(), size_rules=rules)


def _held_out(fit: FittedUtility, showings: Showings, slope: float) -> FloatArray:
    log_odds = slope * fit.held_out / np.sqrt(1 + fit.variance)
    return log_odds + fit_level(log_odds, showings.picked)


def _calibrated_slope(fit: FittedUtility, showings: Showings) -> float:
    """Platt's scaling, on items that were shown once: the others can be learned by heart."""
    once = (np.bincount(showings.rows) == 1)[showings.rows]
    inputs = np.column_stack([_held_out(fit, showings, 1.0), np.ones(len(once))])[once]
    tallies, usual = np.eye(2)[showings.picked[once] * 1], np.array([[PROBIT_TO_LOGIT], [0.0]])
    slope = fit_logistic(inputs, tallies, np.array([SLOPE_SPREAD**-2, 0.1]), usual)[0][0, 0]
    return max(float(slope), PROBIT_TO_LOGIT / 2)

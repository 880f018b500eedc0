"""The terms for context and variety, which are fitted to what the utility leaves unexplained.

Swapping a picked item for one that was passed over changes the log-odds of the subset by a linear
function of their weights. Each term has a spike-and-slab prior: most likely it is absent.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from subsetlab.core.learners.automatic.context import (
    Standing,
    as_log_odds,
    fit_branches,
    fit_standing,
    hits_at_size,
)
from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.learners.automatic.sizes import fit_level
from subsetlab.core.learners.automatic.variety import Metric, learned_metric, plain_metric
from subsetlab.core.learners.setaware.branches import Branching
from subsetlab.core.learners.setaware.logistic import fit_logistic
from subsetlab.core.learners.setaware.ranking import Interaction, check_related
from subsetlab.core.learners.setaware.relations import MOST_SEPARATE, channels, fit_lens
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.learners.setaware.space import Space, fit_spaces
from subsetlab.core.learners.setaware.swaps import Swaps
from subsetlab.core.types import FloatArray

FEWEST_SETS, FEWEST_FOR_BRANCHES = 4, 12
LARGEST_SET = 500  # items are compared in pairs
ODDS_AGAINST = 4.0  # the log prior odds against a term
SPREADS = (1.0, 4.0, 16.0)  # of a term's effect on the log-odds, if it is present


@dataclass(frozen=True)
class SetTerms:
    space: Space
    branching: Branching | None = None  # takes the place of the utility
    slope: float = 1.0  # of the utility's log-odds
    level: float = 0.0
    standing: Standing | None = None
    weights: FloatArray = field(default_factory=lambda: np.empty(0))  # of the standing
    metric: Metric | None = None
    interaction: Interaction | None = None

    def worth(self, items: FloatArray, log_odds: FloatArray) -> FloatArray:
        """Each item's log-odds in this set, while nothing is picked."""
        coordinates = self.space.coordinates(items)
        if self.branching:
            tastes = self.branching.item_chances(coordinates)
            return as_log_odds(self.branching.gate.chances(coordinates) @ tastes)
        check_related(len(items))
        context = self.standing.columns(coordinates) @ self.weights if self.standing else 0
        return self.slope * log_odds + context + self.level

    def search(self, items: FloatArray, worth: FloatArray) -> Search | None:
        if self.metric is None or self.interaction is None:
            return None
        return self.interaction.search(worth, self.metric.apply(self.space.coordinates(items)))


class FittedTerms(NamedTuple):
    terms: SetTerms | None
    gains: FloatArray  # held out: what each item adds as a set is picked greedily, set after set


class _Fit(NamedTuple):
    cost: float  # minus the log of the evidence times the prior
    slope: float
    weights: list[FloatArray]  # for each term


class _Variety(NamedTuple):
    metric: Metric
    lens: FloatArray
    points: list[FloatArray]  # of each set, under a metric that was learned without it
    swaps: FloatArray


def fit_set_terms(observations: Observations, log_odds: FloatArray) -> FittedTerms:
    """``log_odds`` are the utility's for each observation, learned without its set."""
    contrasts = ((observations.counts > 0) & (observations.counts < observations.sizes)).sum()
    if contrasts < FEWEST_SETS or observations.sizes.max() > LARGEST_SET:
        return FittedTerms(None, log_odds)
    space = fit_spaces(observations.items)[0]
    coordinates = space.coordinates(observations.items)
    sample = Sample(
        space, coordinates, observations.rows, observations.picked, observations.bounds, None, 0
    )
    swaps, standing = Swaps(sample), fit_standing(sample)
    columns = np.vstack([standing.columns(items) for items in sample.sets()])
    separate = not space.wide and coordinates.shape[1] <= MOST_SEPARATE

    def variety(metric: Metric, by_set: list[Metric]) -> _Variety:
        points = [own.apply(items) for own, items in zip(by_set, sample.sets(), strict=True)]
        lens = np.ones(points[0].shape[1]) if space.wide else fit_lens(points, coordinates.var(0))
        return _Variety(metric, lens, points, swaps.pair_features(points, lens, separate))

    def best_fit(pairs: _Variety) -> _Fit:
        options = product((swaps.signs @ columns, None), (pairs.swaps, None))
        return min((_fit(swaps, log_odds, terms) for terms in options), key=lambda fit: fit.cost)

    plain = plain_metric(sample)
    pairs = variety(plain, [plain] * sample.n_sets)
    fit = best_fit(pairs)
    if space.wide and _leanings(pairs, fit.weights[1], separate)[0] < 0:
        folds = [learned_metric(sample, sample.set_folds != fold) for fold in range(FOLDS)]
        learned = learned_metric(sample, np.ones(sample.n_sets, dtype=bool))
        rival = variety(learned, [folds[fold] for fold in sample.set_folds])
        fit, pairs = min((fit, pairs), (best_fit(rival), rival), key=lambda both: both[0].cost)

    terms, gains = SetTerms(space, slope=fit.slope), fit.slope * log_odds
    if fit.weights[0].size:
        terms = replace(terms, standing=standing, weights=fit.weights[0])
        gains = gains + columns @ fit.weights[0]
    hits, chances = hits_at_size(sample, gains), expit(gains + fit_level(gains, sample.picked))
    if fit.weights[1].size:
        leanings = _leanings(pairs, fit.weights[1], separate)
        interaction = Interaction(pairs.lens, separate, fit.weights[1], leanings)
        terms, greedy = replace(terms, metric=pairs.metric, interaction=interaction), []
        sets = zip(sample.split(gains), pairs.points, sample.split(sample.picked), strict=True)
        for number, (worth, points, mask) in enumerate(sets):
            search = interaction.search(worth, points)
            greedy.append(search.greedy_gains())
            hits[number] = mask[search.best(int(mask.sum()))].sum()
        gains = np.concatenate(greedy)

    may_branch = sample.n_sets >= FEWEST_FOR_BRANCHES and len(observations.people) == 1
    if may_branch and (found := fit_branches(sample, chances, hits)):
        return FittedTerms(SetTerms(space, found[0]), found[1])
    if not terms.standing and not terms.interaction:
        return FittedTerms(None, log_odds)
    level = fit_level(gains, sample.picked)
    return FittedTerms(replace(terms, level=level), gains + level)


def _fit(swaps: Swaps, log_odds: FloatArray, terms: tuple[FloatArray | None, ...]) -> _Fit:
    """Logistic regression on the swaps, in which the picked item should win."""
    blocks = [np.empty((len(swaps.kept), 0)) if term is None else term for term in terms]
    inputs = np.hstack([(swaps.signs @ log_odds)[:, None], *blocks])
    scales = np.append(1, np.maximum(np.sqrt((inputs[:, 1:] ** 2).mean(axis=0)), 0.02))
    tallies = np.column_stack([np.zeros(len(inputs)), swaps.weights])
    centre, fits = np.eye(len(scales), 1), []
    for spread in SPREADS:
        precision = np.append(1, np.full(len(scales) - 1, spread**-2.0))
        fits.append(fit_logistic(inputs / scales, tallies, precision, centre))
    fitted, cost = min(fits, key=lambda fit: fit[1])
    weights = fitted[:, 0] / scales
    present = sum(term is not None for term in terms)
    parts = np.split(weights[1:], [blocks[0].shape[1]])
    return _Fit(cost + ODDS_AGAINST * present, max(float(weights[0]), 0.01), parts)


def _leanings(pairs: _Variety, weights: FloatArray, separate: bool) -> FloatArray:
    """Overall, then for each feature: below 0 if picks repel, above if they attract, else 0."""
    if not weights.size:
        return np.zeros(1)
    compared = np.tile(channels(len(pairs.lens), separate), 2)
    effects = []
    for own in compared == np.unique(compared)[:, None]:
        effect, likeness = pairs.swaps[:, own] @ weights[own], pairs.swaps[:, own].sum(axis=1)
        effects.append(np.sign(effect @ likeness) * effect.std())
    return np.where(np.abs(effects) >= np.abs(effects).max() / 2, effects, 0)

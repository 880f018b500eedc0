"""Which of the shared set terms Automatic uses: a ranking's, a mixture, or none."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.learners.set_terms.branches import fit_mixtures
from subsetlab.core.learners.set_terms.context import fit_typicality
from subsetlab.core.learners.set_terms.features import fit_spaces
from subsetlab.core.learners.set_terms.model import SetTerms, as_log_odds
from subsetlab.core.learners.set_terms.ranking import MAX_TRAINING_SET, Ranking
from subsetlab.core.learners.set_terms.sample import FOLDS, Sample, clearly_positive
from subsetlab.core.learners.set_terms.scorers import fit_scorer
from subsetlab.core.learners.set_terms.sizes import counts_are_steady, fit_level
from subsetlab.core.learners.subset_learner import best_first
from subsetlab.core.types import FloatArray, IndexArray

MIN_SETS_FOR_BRANCHES = 12
WELL_EXPLAINED = 0.25  # with less of the picks' variance left, no branches are sought


class FittedTerms(NamedTuple):
    terms: SetTerms | None
    gains: FloatArray  # held out: what each item adds as a set is picked greedily, set after set


def fit_set_terms(observations: Observations, log_odds: FloatArray) -> FittedTerms:
    """``log_odds`` are the utility's for each observation, learned without its set."""
    best = FittedTerms(None, log_odds)
    counts, sizes = observations.counts, observations.sizes
    if ((counts > 0) & (counts < sizes)).sum() < FOLDS or sizes.max() > MAX_TRAINING_SET:
        return best
    space = next(fit_spaces(observations.items))
    coordinates = space.coordinates(observations.items)
    sample = Sample(space, coordinates, observations.rows, observations.picked, observations.bounds)

    ranking = Ranking(sample, log_odds)
    steady = counts_are_steady(counts, sizes)
    if steady and not space.wide and len(observations.people) == 1:
        ranking.try_linear()
    ranking.add_set_terms([fit_typicality(sample)])
    scores, hits = log_odds, _hits(sample, _top(sample, log_odds))
    if not ranking.is_empty:
        fitted = ranking.finish()
        best = FittedTerms(fitted.terms, np.concatenate(fitted.gains))
        scores, hits = np.concatenate(fitted.scores), _hits(sample, fitted.choose(counts))
    if sample.n_sets < MIN_SETS_FOR_BRANCHES or len(observations.people) > 1:
        return best

    # A mixture must have the lower Brier score, and find as many picks when told their number.
    # If that number is steady, the size rule will supply it, so the mixture must find more.
    errors = (expit(scores + fit_level(scores, sample.picked)) - sample.picked) ** 2
    # Context that still misses some picks may be a branch that it only approximates.
    approximates = best.terms and best.terms.context and (hits < counts).any()
    if errors.mean() < WELL_EXPLAINED * sample.picked.var() and not approximates:
        return best
    for found in fit_mixtures(sample, fit_scorer(sample, sample.picked)):
        own = (found.probabilities - sample.picked) ** 2
        more = _hits(sample, _top(sample, found.probabilities)) - hits
        ranks_well = clearly_positive(more, 0) if steady else not clearly_positive(-more, 0)
        if ranks_well and clearly_positive(sample.set_means(errors - own), 0):
            terms = SetTerms(space, mixture=found.mixture)
            best, errors = FittedTerms(terms, as_log_odds(found.probabilities)), own
    return best


def _top(sample: Sample, scores: FloatArray) -> list[IndexArray]:
    """The best of each set, as many as were picked from it."""
    return [best_first(own)[:k] for own, k in zip(sample.split(scores), sample.counts, strict=True)]


def _hits(sample: Sample, subsets: list[IndexArray]) -> FloatArray:
    sets = zip(sample.split(sample.picked), subsets, strict=True)
    return np.array([mask[subset].sum() for mask, subset in sets], float)

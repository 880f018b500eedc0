"""Fitting the model: the utility first, then the set terms and the size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from subsetlab.core.learners.automatic.model import Model
from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.learners.automatic.set_terms import fit_set_terms
from subsetlab.core.learners.automatic.sizes import (
    fit_level,
    fit_size_rules,
)
from subsetlab.core.learners.automatic.utility import (
    PROBIT_TO_LOGIT,
    RULE,
    SELECTIVE_RULE,
    TASTE,
    FittedUtility,
    Hypothesis,
    fit_utility,
)
from subsetlab.core.learners.setaware.logistic import fit_logistic
from subsetlab.core.types import FloatArray, Progress, no_progress, stage

HYPOTHESES = (TASTE, RULE, SELECTIVE_RULE)
MOST_TO_COMPARE = 1000  # observations, on which they are compared
SLOPE_SPREAD = 0.4


def fit_model(observations: Observations, progress: Progress) -> Model:
    some = observations.without_repeats().thinned(MOST_TO_COMPARE)
    hypothesis, fit = _most_probable(some, HYPOTHESES)
    if some is not observations:
        fit = fit_utility(observations, hypothesis, progress=stage(progress, 0, 0.6))
    progress(0.6, "Looking for context and variety")
    slope = _calibrated_slope(fit, observations)
    terms, gains = fit_set_terms(observations, _held_out(fit, observations, slope))
    names = observations.people if len(observations.people) > 1 else ()
    rules = fit_size_rules(observations.split(gains), observations.counts, observations.person)
    if terms is None and {rule.kind for rule in rules} == {"standard"} and fit.strays.any():
        # Nothing else explains these clicks, so predict what was meant.
        meant = replace(observations, picked=observations.picked ^ fit.strays)
        slope = _calibrated_slope(fit, meant)
        gains = _held_out(fit, meant, slope)
        rules = fit_size_rules(meant.split(gains), meant.counts, meant.person)
    spreads = fit.variance, fit.novelty, fit.personal
    return Model((fit.utility,), names, slope, *spreads, rules, terms)


def _most_probable(
    observations: Observations, hypotheses: Sequence[Hypothesis]
) -> tuple[Hypothesis, FittedUtility]:
    """With the odds against it taken off its evidence."""
    several, fits = len(observations.people) > 1, []
    for hypothesis in hypotheses:
        fit = fit_utility(observations, hypothesis)
        evidence = fit.evidence - hypothesis.odds_against[several]
        fits.append((hypothesis, fit._replace(evidence=evidence)))
    return max(fits, key=lambda both: both[1].evidence)


def personalise(model: Model, observations: Observations) -> Model:
    """A model of one more person, with the shared taste held fixed."""
    departure = TASTE._replace(variances=tuple(model.personal))
    once = observations.without_repeats()
    fit = fit_utility(once, departure, model.utility(once.items, None))
    if _most_probable(once, [SELECTIVE_RULE])[1].evidence > fit.evidence:
        return fit_model(
            observations, no_progress
        )  # a rule of their own, which owes the rest nothing
    if once is not observations:
        fit = fit_utility(observations, departure, model.utility(observations.items, None))
    gains = observations.split(_held_out(fit, observations, model.slope))
    if terms := model.set_terms:
        for number, items in enumerate(observations.sets(observations.items)):
            gains[number] = terms.worth(items, gains[number])
            if search := terms.search(items, gains[number]):
                gains[number] = search.greedy_gains()
    rules = fit_size_rules(gains, observations.counts, observations.person)[:1]
    return replace(model, utilities=(*model.utilities, fit.utility), people=(), size_rules=rules)


def _held_out(fit: FittedUtility, observations: Observations, slope: float) -> FloatArray:
    log_odds = slope * fit.held_out / np.sqrt(1 + fit.variance)
    return log_odds + fit_level(log_odds, observations.picked)


def _calibrated_slope(fit: FittedUtility, observations: Observations) -> float:
    """Platt's scaling, on items that were shown once: the others can be learned by heart."""
    once = (np.bincount(observations.rows) == 1)[observations.rows]
    inputs = np.column_stack([_held_out(fit, observations, 1.0), np.ones(len(once))])[once]
    tallies, usual = np.eye(2)[observations.picked[once] * 1], np.array([[PROBIT_TO_LOGIT], [0.0]])
    slope = fit_logistic(inputs, tallies, np.array([SLOPE_SPREAD**-2, 0.1]), usual)[0][0, 0]
    return max(float(slope), PROBIT_TO_LOGIT / 2)

"""Fitting the model: in full at checkpoints, and one set at a time between them.

A full fit chooses everything: scaling, prior, slope, set terms and size rules. A set that comes
after the last checkpoint updates the utility's posterior alone. The model is therefore the same
function of the list of sets whether they arrive together or one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from subsetlab.core.learners.automatic.model import Model
from subsetlab.core.learners.automatic.observations import (
    LabelledSet,
    Observations,
    gather,
    item_keys,
)
from subsetlab.core.learners.automatic.posterior import Fit
from subsetlab.core.learners.automatic.set_terms import fit_set_terms
from subsetlab.core.learners.automatic.utility import (
    RULE,
    SELECTIVE_RULE,
    TASTE,
    FittedUtility,
    Hypothesis,
    OnlineUtility,
    fit_utility,
)
from subsetlab.core.learners.set_terms.linear import fit_logistic
from subsetlab.core.learners.set_terms.sizes import fit_level, fit_size_rules
from subsetlab.core.types import FloatArray, Progress, no_progress, stage

HYPOTHESES = (TASTE, RULE, SELECTIVE_RULE)
MAX_COMPARED, MAX_COMPARED_PERSONAL = 1000, 200  # observations, to choose a hypothesis on
PROBIT_TO_LOGIT, SLOPE_SPREAD = 1.7, 0.4  # the prior mean and deviation of the slope
CLEANED_SLOPE_SPREAD = 1.0  # a rule may be much sharper once its stray clicks are undone
CHECKPOINTS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)  # times any power of ten
ALWAYS_REFIT = 20  # up to this many sets


def last_checkpoint(count: int, always_refit: int = ALWAYS_REFIT) -> int:
    """How many of ``count`` sets the full fit takes: all of a few, else over three quarters."""
    if count <= always_refit:
        return count
    powers = range(len(str(count)))
    scaled = (each * 10**power // 10 for each in CHECKPOINTS for power in powers)
    return max(each for each in scaled if each <= count)


@dataclass(frozen=True)
class Training:
    """A model, with what it takes to go on training it."""

    model: Model
    online: OnlineUtility
    observations: Observations  # of the sets up to the last checkpoint
    later: tuple[LabelledSet, ...]  # the sets since
    count: int  # of all sets
    people: frozenset[str]


def train(
    previous: Training | None,
    new: Sequence[LabelledSet],
    progress: Progress,
    always_refit: int = ALWAYS_REFIT,
) -> Training:
    """The training after the ``new`` sets, none of which is empty. ``previous`` is not changed."""
    before, people = (previous.count, previous.people) if previous else (0, frozenset())
    count, people = before + len(new), people | {example.person for example in new}
    # Several people's weights are coupled, and the online posterior holds one person's.
    refitted = (last_checkpoint(count, always_refit) if len(people) == 1 else count) - before
    if previous is None or refitted > 0:
        earlier = [*previous.observations.labelled_sets(), *previous.later] if previous else []
        observations, new = gather([*earlier, *new[:refitted]]), new[refitted:]
        del earlier  # a copy of every item
        previous = Training(*fit_model(observations, progress), observations, (), count, people)
    online = previous.online
    for example in new:
        online = online.updated(example)
    model = replace(previous.model, utilities=(online.utility(),)) if new else previous.model
    later = previous.later + tuple(one._replace(items=one.items.copy()) for one in new)
    return Training(model, online, previous.observations, later, count, people)


def fit_model(observations: Observations, progress: Progress) -> tuple[Model, OnlineUtility]:
    """The full fit: the utility first, then the set terms and the size on what it leaves."""
    compared = observations.without_repeats().thinned(MAX_COMPARED)
    _, hypothesis, fitted = _most_probable(compared, HYPOTHESES)
    if compared is not observations:
        fitted = fit_utility(observations, hypothesis, progress=stage(progress, 0, 0.6))
    progress(0.6, "Looking for context and variety")
    fit = fitted.fit
    slope = _calibrated_slope(fit, observations, SLOPE_SPREAD)
    terms, gains = fit_set_terms(observations, _held_out(fit, observations, slope))
    rules = fit_size_rules(observations.split(gains), observations.counts, observations.person)
    if terms is None and {rule.kind for rule in rules} == {"standard"} and fit.mislabelled.any():
        # Nothing else explains these clicks, so predict what was meant.
        meant = replace(observations, picked=observations.picked ^ fit.mislabelled)
        slope = _calibrated_slope(fit, meant, CLEANED_SLOPE_SPREAD)
        gains = _held_out(fit, meant, slope)
        rules = fit_size_rules(meant.split(gains), meant.counts, meant.person)
    names = observations.people if len(observations.people) > 1 else ()
    variances = fit.variance, fitted.novelty, fit.priors.personal.variances
    return Model((fitted.utility,), names, slope, *variances, rules, terms), fitted.online


def _most_probable(
    observations: Observations, hypotheses: Sequence[Hypothesis]
) -> tuple[float, Hypothesis, FittedUtility]:
    """The highest evidence less the odds against it, whose it is, and that fit."""
    several = len(observations.people) > 1
    fits = ((each, fit_utility(observations, each)) for each in hypotheses)
    scored = ((one.fit.evidence - each.odds_against[several], each, one) for each, one in fits)
    return max(scored, key=lambda entry: entry[0])


@dataclass(frozen=True)
class OwnRule:
    """The part of a personal model that does not depend on the group's, and so can be reused."""

    keys: tuple[bytes, ...]  # of the person's sets
    evidence: float  # for a rule of their own, at the last checkpoint
    training: Training | None  # on their first sets alone, if that rule has won since then


def personalise(
    model: Model, examples: Sequence[LabelledSet], previous: OwnRule | None
) -> tuple[Model, OwnRule]:
    """One more person's model: a departure from the group's ``model``, or a rule of their own.

    ``previous`` only saves time. A class needs many of these models, so even the first few sets
    are fitted in full only at checkpoints.
    """
    keys = tuple(item_keys(one.items).tobytes() + one.picked.tobytes() for one in examples)
    if previous and previous.keys != keys[: len(previous.keys)]:
        previous = None
    checkpoint = last_checkpoint(len(examples), always_refit=0)
    first = gather(examples[:checkpoint])
    compared = first.without_repeats().thinned(MAX_COMPARED_PERSONAL)
    if previous and len(previous.keys) >= checkpoint:
        own = replace(previous, keys=keys)
    else:
        own = OwnRule(keys, _most_probable(compared, [SELECTIVE_RULE])[0], None)
    departure = TASTE._replace(variances=tuple(model.personal))
    fitted = fit_utility(compared, departure, model.utility(compared.items, None))
    if own.evidence > fitted.fit.evidence:
        new = examples[own.training.count :] if own.training else examples
        training = train(own.training, new, no_progress, always_refit=0)
        return training.model, replace(own, training=training)
    observations = first if checkpoint == len(examples) else gather(examples)
    if observations is not compared:
        fitted = fit_utility(observations, departure, model.utility(observations.items, None))
    gains = observations.split(_held_out(fitted.fit, observations, model.slope))
    if terms := model.set_terms:
        for number, items in enumerate(observations.sets(observations.items)):
            gains[number] = terms.gains(items, gains[number])
    rules = fit_size_rules(gains, observations.counts, observations.person)[:1]
    utilities = (*model.utilities, fitted.utility)
    return replace(model, utilities=utilities, people=(), size_rules=rules), own


def _held_out(fit: Fit, observations: Observations, slope: float) -> FloatArray:
    """Each observation's log-odds, learned without its set."""
    log_odds = slope * fit.held_out / np.sqrt(1 + fit.variance)
    return log_odds + fit_level(log_odds, observations.picked)


def _calibrated_slope(fit: Fit, observations: Observations, spread: float) -> float:
    """Platt's scaling, on items that were shown once: the others can be memorised."""
    once = (np.bincount(observations.rows) == 1)[observations.rows]
    inputs = np.column_stack([_held_out(fit, observations, 1.0), np.ones(len(once))])[once]
    tallies, prior = np.eye(2)[observations.picked[once] * 1], np.array([[PROBIT_TO_LOGIT], [0.0]])
    slope = fit_logistic(inputs, tallies, np.array([spread**-2, 0.1]), prior)[0][0, 0]
    return max(float(slope), PROBIT_TO_LOGIT / 2)

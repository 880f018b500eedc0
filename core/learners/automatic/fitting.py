"""Fitting the model: in full at checkpoints, and one set at a time between them.

A full fit chooses everything: scaling, prior, slope, set terms and size rules. A set that comes
after the last checkpoint updates the utility's posterior alone. The model is therefore the same
function of the list of sets whether they arrive together or one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from subsetlab.core.learners.automatic.anonymous import CROWD
from subsetlab.core.learners.automatic.model import Model
from subsetlab.core.learners.automatic.observations import (
    LabelledSet,
    Observations,
    gather,
    item_keys,
)
from subsetlab.core.learners.automatic.posterior import Fit
from subsetlab.core.learners.automatic.scaling import Scaling, fit_scaling
from subsetlab.core.learners.automatic.set_terms import fit_set_terms
from subsetlab.core.learners.automatic.utility import (
    RULE,
    SELECTIVE_RULE,
    TASTE,
    TERMS,
    FittedUtility,
    Hypothesis,
    OnlineUtility,
    fit_utility,
    hinted_utility,
)
from subsetlab.core.learners.automatic.vocabulary import Vocabulary, vocabulary_for
from subsetlab.core.learners.set_terms.linear import fit_platt
from subsetlab.core.learners.set_terms.sizes import SizeRule, fit_level, fit_size_rules
from subsetlab.core.types import BoolArray, FloatArray, Progress, no_progress, stage

HYPOTHESES = (TASTE, RULE, SELECTIVE_RULE)
MAX_COMPARED, MAX_COMPARED_PERSONAL = 1000, 200  # observations, to choose a hypothesis on
PROBIT_TO_LOGIT = 1.7  # the prior mean of the slope
ODDS_ON_SIGNAL = 1.5  # the log prior odds that the picks depend on the items at all
LEAST_SIGNAL = 0.02  # of the slope is always kept, so that items are still ranked
MOST_STRAY = 0.5  # of the picks; a rule that explains fewer than it dismisses is no rule
CHECKPOINTS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80)  # times any power of ten
ALWAYS_REFIT = 20  # up to this many sets
FIRST_SHARE, FIRST_SLOPE = 0.25, 0.6  # before any picks: of a set, and for each deviation in it


def hinted_model(hints: FloatArray, groups: tuple[int, ...]) -> Model:
    """The model before any picks."""
    personal = np.array(TASTE.variances)
    rules, level = (SizeRule("share", target=FIRST_SHARE, precision=4.0),), logit(FIRST_SHARE)
    return Model(
        (hinted_utility(hints),), (), FIRST_SLOPE, 0.0, 0.0, personal, rules, None,
        level=level, hints=hints, hint_weights=(1.0,) * len(hints), groups=groups, evidence=0.0,
    )  # fmt: skip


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
    hints: FloatArray | None,
    groups: tuple[int, ...],
    progress: Progress = no_progress,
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
        fitted = fit_model(observations, hints, groups, progress)
        previous = Training(*fitted, observations, (), count, people)
    online, model = previous.online, previous.model
    for example in new:
        online = online.updated(example)
    if new:
        model = replace(
            model, utilities=(online.utility(),), hint_weights=tuple(online.hint_weights)
        )
    later = previous.later + tuple(one._replace(items=one.items.copy()) for one in new)
    return Training(model, online, previous.observations, later, count, people)


def fit_model(
    observations: Observations,
    hints: FloatArray | None,
    groups: tuple[int, ...],
    progress: Progress,
) -> tuple[Model, OnlineUtility]:
    """The full fit: the utility first, then the set terms and the size on what it leaves."""
    compared = observations.without_repeats().thinned(MAX_COMPARED)
    if (vocabulary := vocabulary_for(observations.items)) and len(vocabulary.groups) > 1:
        groups = groups or vocabulary.groups
    scaling = fit_scaling(observations, groups)
    _, hypothesis, fitted = _most_probable(compared, HYPOTHESES, scaling, hints, vocabulary)
    if compared is not observations:
        fitted = fit_utility(
            observations, hypothesis, scaling, hints, vocabulary, None, stage(progress, 0, 0.6)
        )
    progress(0.6, "Looking for context and variety")
    fit = fitted.fit
    slope, evidence = _calibrated_slope(fit, observations, hypothesis.slope_spread)
    log_odds, level = _held_out(fit, observations, slope)
    stray: tuple[float, ...] = ()
    terms, rules = None, (SizeRule("standard"),) * (1 + len(observations.people))
    if (usual := ~observations.targeted[observations.owner]).any():
        terms, gains = fit_set_terms(observations.where(usual), log_odds[usual])
        rules = _size_rules(observations, gains)
    if terms is None and {rule.kind for rule in rules} == {"standard"} and fit.mislabelled.any():
        # Nothing else explains these clicks, so predict what was meant.
        meant = replace(observations, picked=observations.picked ^ fit.mislabelled)
        stray = _stray_shares(fit, meant.picked)
        slope, _ = _calibrated_slope(fit, meant, hypothesis.slope_spread)
        log_odds, level = _held_out(fit, meant, slope)
        rules = _size_rules(meant, log_odds[usual]) if usual.any() else rules
    names = observations.people if len(observations.people) > 1 else ()
    novelty = observations.repeated.mean() * fitted.novelty
    variances = fit.variance, novelty, fit.priors.personal.variances[: len(TERMS)]
    model = Model(
        (fitted.utility,), names, slope, *variances, rules, terms,
        level=level, novel_level=_novel_level(fit, observations, slope, level),
        hints=hints, hint_weights=tuple(fitted.online.hint_weights), groups=groups,
        evidence=evidence, stray=stray,
        common=np.isin(fitted.utility.basis.keys, observations.keys[observations.viewers >= CROWD]),
    )  # fmt: skip
    return model, fitted.online


def _size_rules(observations: Observations, gains: FloatArray) -> tuple[SizeRule, ...]:
    """For anyone, then for each person. ``gains`` are those of the sets that are not targeted."""
    usual = observations.where(~observations.targeted[observations.owner])
    anyone, *rules = fit_size_rules(usual.split(gains), usual.counts, usual.person)
    own = dict(zip(usual.people, rules, strict=True))
    return anyone, *(own.get(name, anyone) for name in observations.people)


def _most_probable(
    observations: Observations,
    hypotheses: Sequence[Hypothesis],
    scaling: Scaling,
    hints: FloatArray | None = None,
    vocabulary: Vocabulary | None = None,
) -> tuple[float, Hypothesis, FittedUtility]:
    """The highest evidence less the odds against it, whose it is, and that fit."""
    several = len(observations.people) > 1
    fits = (
        (each, fit_utility(observations, each, scaling, hints, vocabulary)) for each in hypotheses
    )
    scored = (
        (one.fit.evidence - each.odds_against[several], each, one)
        if not each.robust or max(_stray_shares(one.fit, observations.picked)) <= MOST_STRAY
        else (-np.inf, each, one)
        for each, one in fits
    )
    return max(scored, key=lambda entry: entry[0])


def _stray_shares(fit: Fit, labels: BoolArray) -> tuple[float, ...]:
    """The share of observations that look like stray clicks, where ``labels`` is 0 and 1."""
    return tuple(np.bincount(labels, fit.mislabelled, 2) / np.bincount(labels, None, 2).clip(1))


@dataclass(frozen=True)
class OwnRule:
    """The part of a personal model that does not depend on the group's, and so can be reused."""

    keys: tuple[bytes, ...]  # of the person's sets
    evidence: float  # for a rule of their own, at the last checkpoint
    training: Training | None  # on their first sets alone, if that rule has won since then


def personalise(
    model: Model, examples: Sequence[LabelledSet], previous: OwnRule | None
) -> tuple[Model, OwnRule | None]:
    """One more person's model: a departure from the group's ``model``, or a rule of their own.

    ``previous`` only saves time. A class needs many of these models, so even the first few sets
    are fitted in full only at checkpoints.
    """
    if not model.has_picks:
        return train(None, examples, model.hints, model.groups).model, None
    keys = tuple(item_keys(one.items).tobytes() + one.picked.tobytes() for one in examples)
    if previous and previous.keys != keys[: len(previous.keys)]:
        previous = None
    checkpoint = last_checkpoint(len(examples), always_refit=0)
    first = gather(examples[:checkpoint])
    compared = first.without_repeats().thinned(MAX_COMPARED_PERSONAL)
    scaling = fit_scaling(first, model.groups)
    if previous and len(previous.keys) >= checkpoint:
        own = replace(previous, keys=keys)
    else:
        own = OwnRule(keys, _most_probable(compared, [SELECTIVE_RULE], scaling)[0], None)
    departure = TASTE._replace(variances=tuple(model.personal))
    fitted = fit_utility(compared, departure, scaling, offset=model.utility(compared.items, None))
    if own.evidence > fitted.fit.evidence:
        new = examples[own.training.count :] if own.training else examples
        training = train(own.training, new, model.hints, model.groups, always_refit=0)
        return training.model, replace(own, training=training)
    observations = first if checkpoint == len(examples) else gather(examples)
    if observations is not compared:
        scaling, shared = (
            fit_scaling(observations, model.groups),
            model.utility(observations.items, None),
        )
        fitted = fit_utility(observations, departure, scaling, offset=shared)
    log_odds, level = _held_out(fitted.fit, observations, model.slope)
    gains = observations.split(log_odds)
    if terms := model.set_terms:
        for number, items in enumerate(observations.sets(observations.items)):
            gains[number] = terms.gains(items, gains[number])
    rules = fit_size_rules(gains, observations.counts, observations.person)[:1]
    utilities = (*model.utilities, fitted.utility)
    return replace(
        model,
        utilities=utilities,
        people=(),
        size_rules=rules,
        level=level,
        novel_level=0.0,
        stray=(),
    ), own


def _held_out(fit: Fit, observations: Observations, slope: float) -> tuple[FloatArray, float]:
    """Each observation's log-odds, learned without its set, and the level that they include."""
    log_odds = slope * fit.held_out / np.sqrt(1 + fit.variance)
    level = fit_level(log_odds, observations.picked)
    return log_odds + level, level


def _novel_level(fit: Fit, observations: Observations, slope: float, level: float) -> float:
    """What to add to ``level`` for new items, as far as it was fitted on memorised ones.

    Without that, new items need only what a flattened slope takes from the mean log-odds.
    """
    flattened = max(PROBIT_TO_LOGIT - slope, 0) * fit.held_out.mean() / np.sqrt(1 + fit.variance)
    return float(observations.repeated.mean() * (flattened - level))


def _calibrated_slope(fit: Fit, observations: Observations, spread: float) -> tuple[float, float]:
    """The slope, and the log Bayes factor for the held-out utility against blind guessing.

    It is Platt's scaling, on items that were shown once, since the others can be memorised. That
    is multiplied by the probability that the utility tells anything at all.
    """
    once = ~observations.repeated
    scores, picked = _held_out(fit, observations, 1.0)[0], observations.picked
    slope, _ = fit_platt(scores[once], picked[once], PROBIT_TO_LOGIT, spread)
    _, evidence = fit_platt(scores, picked, PROBIT_TO_LOGIT, spread)
    signal = max(expit(evidence + ODDS_ON_SIGNAL), LEAST_SIGNAL)
    return float(max(slope, PROBIT_TO_LOGIT / 2) * signal), evidence

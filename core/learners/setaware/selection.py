"""Choosing the simplest model that the training sets support."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from subsetlab.core.learners.setaware.branches import Branching, fit_branchings
from subsetlab.core.learners.setaware.choices import (
    Candidate,
    Chooser,
    clearly_positive,
    f1_by_set,
    fit_alone,
    may_be_luck,
)
from subsetlab.core.learners.setaware.ranking import Interaction, Ranking
from subsetlab.core.learners.setaware.ranking_fit import fit_rankings
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer, fit_scorer
from subsetlab.core.learners.setaware.sizes import counts_are_steady, counts_follow
from subsetlab.core.learners.setaware.space import Space
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

WORTHWHILE = 0.01  # of held-out F1, for a richer model to be preferred
GOOD_ENOUGH = 0.975  # nothing richer is tried after this
GOOD_BRANCHING = 0.9  # lower, as a gate always errs on some near ties


def select(scalings: Sequence[Sample]) -> tuple[Space, Chooser]:
    sample, alone = scalings[0], fit_scorer(scalings[0], scalings[0].picked)
    for other in scalings[1:]:
        trial = fit_scorer(other, other.picked)
        if trial.clearly_beats(alone):
            sample, alone = other, trial
    return sample.space, _simplest(sample, alone)


def _simplest(sample: Sample, alone: FittedScorer) -> Chooser:
    best = fit_alone(sample, alone)
    steady = counts_are_steady(sample.counts, sample.sizes)
    if sample.n_sets < FOLDS or merits(sample, best, None, steady).mean() >= GOOD_ENOUGH:
        return best.chooser
    for rival in _rivals(sample, alone):
        repulsion = _repulsion(rival.chooser) or _repulsion(best.chooser)
        counted = steady or _counts_look_alikes(sample, rival) or _counts_look_alikes(sample, best)
        earned = merits(sample, rival, repulsion, counted)
        if not counted and may_be_luck(sample, earned):
            continue
        gains = earned - merits(sample, best, repulsion, counted)
        peers = _uses_context(best.chooser) and isinstance(rival.chooser, Ranking)
        if clearly_positive(gains, WORTHWHILE) or (peers and gains.mean() > 3 * WORTHWHILE):
            best = rival
            enough = GOOD_BRANCHING if isinstance(best.chooser, Branching) else GOOD_ENOUGH
            if merits(sample, best, None, steady).mean() >= enough:
                break
    return best.chooser


def _rivals(sample: Sample, alone: FittedScorer) -> Iterator[Candidate]:
    rankings = fit_rankings(sample, alone)
    if plain := next(rankings, None):
        yield plain
    yield from fit_branchings(sample, alone)
    yield from rankings


def _uses_context(chooser: Chooser) -> bool:
    """Such a model is no simpler than the rankings tried after it, so they need no t-test."""
    return isinstance(chooser, Branching) or (
        isinstance(chooser, Ranking) and bool(chooser.standings)
    )


def _repulsion(chooser: Chooser) -> Interaction | None:
    interaction = chooser.interaction if isinstance(chooser, Ranking) else None
    return interaction if interaction and interaction.leanings.sum() < 0 else None


def _counts_look_alikes(sample: Sample, candidate: Candidate) -> bool:
    """Whether it can tell how many will be picked from how many kinds of item there are."""
    return bool(_repulsion(candidate.chooser)) and counts_follow(
        _taken(candidate), sample.counts, sample.sizes
    )


def _taken(candidate: Candidate) -> IndexArray:
    return np.array([mask.sum() for mask in candidate.held_out])


def merits(
    sample: Sample, candidate: Candidate, repulsion: Interaction | None, counted: bool
) -> FloatArray:
    """Each set's held-out F1, with two corrections for what F1 alone would reward.

    F1 favours picking too many, so a wrong number is charged for if the true one is ``counted``.
    And someone who takes any one of several look-alikes cannot be matched exactly, so under a
    learned ``repulsion`` an item earns half credit for standing in for a picked one.
    """
    truths = sample.split(sample.picked)
    hits = np.array([(a & b).sum() for a, b in zip(truths, candidate.held_out, strict=True)], float)
    if repulsion:
        sets = zip(sample.split(sample.rows), truths, candidate.held_out, strict=True)
        stand_ins = [_stand_ins(repulsion, sample.items[rows], a, b) for rows, a, b in sets]
        hits = (hits + np.maximum(hits, stand_ins)) / 2
    f1 = f1_by_set(sample, candidate.held_out, hits)
    if counted:
        taken = _taken(candidate)
        f1 -= np.abs(taken - sample.counts) / np.maximum(taken + sample.counts, 1)
    return f1


def _stand_ins(
    repulsion: Interaction, items: FloatArray, truth: BoolArray, chosen: BoolArray
) -> float:
    """The best one-to-one matching of chosen to picked items, by how much they repel."""
    between = repulsion.between(items)
    likeness = np.clip(between[truth][:, chosen] / min(between[0, 0], -1e-12), 0, 1)
    return float(likeness[linear_sum_assignment(likeness, maximize=True)].sum())

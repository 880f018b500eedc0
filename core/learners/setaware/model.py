"""An SVM on items with the set terms, and the choice of the simplest that the picks support."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit

from subsetlab.core.learners.set_terms.branches import fit_mixtures
from subsetlab.core.learners.set_terms.context import Density, Products, Ranks, fit_typicality
from subsetlab.core.learners.set_terms.features import Features, canonical_order
from subsetlab.core.learners.set_terms.linear import fit_platt
from subsetlab.core.learners.set_terms.migrations import BoundedSizeRule
from subsetlab.core.learners.set_terms.model import SetTerms
from subsetlab.core.learners.set_terms.ranking import MAX_TRAINING_SET, FittedRanking, Ranking
from subsetlab.core.learners.set_terms.sample import FOLDS, Sample, clearly_positive
from subsetlab.core.learners.set_terms.scorers import FittedScorer, Scorer, fit_scorer
from subsetlab.core.learners.set_terms.sizes import (
    SizeRule,
    counts_are_steady,
    counts_follow,
    fit_size_rules,
    largest_terms,
)
from subsetlab.core.learners.set_terms.variety import Interaction, plain_similarities
from subsetlab.core.learners.subset_learner import best_first, signed
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

MIN_GAIN = 0.01  # of held-out F1, for a richer model to be preferred
GOOD_ENOUGH = 0.975  # nothing richer is tried after this
GOOD_MIXTURE = 0.9  # lower, as a gate always errs on some near ties
CLUSTER_LUCK = 0.45  # how far one cluster can move the share of the shortfall that a model removes
FAINT = 0.02  # keeps the order of the scores, but lets no item be ruled out by them


@dataclass(frozen=True)
class Model:
    """Without a size rule, it picks what scores above 0 or, in a mixture, what is best for F1."""

    scorer: Scorer
    terms: SetTerms
    size_rule: SizeRule | BoundedSizeRule | None = None
    evidence: float | None = None  # the log Bayes factor for the scorer against blind guessing

    def item_scores(self, items: FloatArray) -> FloatArray:
        """Each item's score in this set, before any interaction."""
        log_odds = self.scorer.log_odds(self.terms.space.coordinates(items))
        return self.terms.item_scores(items, log_odds)

    def scores(self, items: FloatArray, size: int | None = None) -> FloatArray:
        """A score for each item of one set, positive exactly for those chosen."""
        scores = np.empty(len(items))
        if len(items):
            order = canonical_order(items)
            scores[order] = self._scores(items[order], size and min(size, len(items)))
        return scores

    def _scores(self, items: FloatArray, size: int | None) -> FloatArray:
        if mixture := self.terms.mixture:
            coordinates = self.terms.space.coordinates(items)
            branches = mixture.gate.probabilities(coordinates)
            return self.mix(branches, mixture.item_probabilities(coordinates), size)
        scores = self.item_scores(items)
        search = self.terms.search(items, scores)
        if size is None:
            if self.size_rule is None:
                return scores
            size = self.size_rule.count(search.greedy_gains() if search else np.sort(scores)[::-1])
        if search is None:
            return signed(scores, best_first(scores)[:size])
        chosen = search.best(size)
        return signed(search.gains(chosen), chosen)

    def mix(self, branches: FloatArray, items: FloatArray, size: int | None = None) -> FloatArray:
        """A set's scores, from the probabilities of its branches and of its items in each."""
        probabilities = branches @ items
        order = best_first(probabilities)
        if size is None and self.size_rule:
            size = self.size_rule.count(probabilities[order])
        elif size is None:
            size = int(expected_f1(branches, items[:, order]).argmax())
        return signed(probabilities, order[:size])


def expected_f1(branches: FloatArray, items: FloatArray) -> FloatArray:
    """The approximate expected F1 of picking the first 0, 1, 2... items.

    When the gate is unsure this peaks at a size that covers several branches: it hedges.
    """
    totals = items.sum(axis=1)
    # The expected size of the true subset, given that it holds one of the items.
    true_sizes = totals + 1 - (items**2).sum(axis=1) / np.maximum(totals, 1e-12)
    taken = np.arange(1, items.shape[1] + 1)
    scores = 2 * np.cumsum(items, axis=1) / (taken + true_sizes[:, None])
    return branches @ np.column_stack([np.prod(1 - items, axis=1), scores])


class Candidate(NamedTuple):
    model: Model
    held_out: list[BoolArray]  # its choice from each training set, made without that set's picks

    @property
    def counts(self) -> IndexArray:
        return np.array([mask.sum() for mask in self.held_out])

    @property
    def repulsion(self) -> Interaction | None:
        interaction = self.model.terms.interaction
        return interaction if interaction and interaction.effects.sum() < 0 else None


def select(scalings: Sequence[Sample]) -> Model:
    """The simplest model that no richer one clearly beats, under the best of the ``scalings``."""
    sample, alone = scalings[0], fit_scorer(scalings[0], scalings[0].picked)
    for other in scalings[1:]:
        trial = fit_scorer(other, other.picked)
        if trial.clearly_beats(alone):
            sample, alone = other, trial

    evidence = fit_platt(alone.held_out, sample.picked, slope=1.0, spread=0.25)[1]
    return replace(_simplest(sample, alone), evidence=evidence)


def _simplest(sample: Sample, alone: FittedScorer) -> Model:
    best = _items_alone(sample, alone)
    steady = counts_are_steady(sample.counts, sample.sizes)
    if sample.n_sets < FOLDS or _merits(sample, best, None, steady).mean() >= GOOD_ENOUGH:
        return best.model
    for rival in _rivals(sample, alone, steady):
        repulsion = rival.repulsion or best.repulsion
        # With one of each kind, the number picked follows the number of kinds.
        counted = steady or any(
            one.repulsion and counts_follow(one.counts, sample.counts, sample.sizes)
            for one in (rival, best)
        )
        earned = _merits(sample, rival, repulsion, counted)
        if not counted and _may_be_luck(sample, earned):
            continue
        gains = earned - _merits(sample, best, repulsion, counted)
        # A ranking is no richer than a model that already uses context, so needs no t-test.
        terms = best.model.terms
        peers = (terms.mixture or terms.context) and not rival.model.terms.mixture
        if clearly_positive(gains, MIN_GAIN) or (peers and gains.mean() > 3 * MIN_GAIN):
            best = rival
            enough = GOOD_MIXTURE if best.model.terms.mixture else GOOD_ENOUGH
            if _merits(sample, best, None, steady).mean() >= enough:
                break
    return best.model


def _items_alone(sample: Sample, fitted: FittedScorer) -> Candidate:
    """The item scorer, trusted less if its lead over picking everything may be luck."""
    candidate = _thresholded(sample, fitted.scorer, fitted.held_out)
    if _may_be_luck(sample, _f1_by_set(sample, candidate.held_out)):
        base, scorer = float(logit(np.clip(sample.picked.mean(), 1e-6, 1 - 1e-6))), fitted.scorer
        faint = Scorer(
            scorer.expansion, FAINT * scorer.weights, base + FAINT * (scorer.bias - base)
        )
        return _thresholded(sample, faint, base + FAINT * (fitted.held_out - base))
    return candidate


def _thresholded(sample: Sample, scorer: Scorer, held_out: FloatArray) -> Candidate:
    """With calibrated probabilities, F1 is highest when the threshold is half that highest F1."""
    ordered = np.sort(expit(held_out))[::-1]
    best_f1 = (2 * np.cumsum(ordered) / (np.arange(len(ordered)) + 1 + ordered.sum())).max()
    threshold = float(logit(best_f1 / 2)) if sample.picked.any() else 0.0
    model = Model(scorer, SetTerms(sample.space, level=-threshold))
    return Candidate(model, sample.split(held_out > threshold))


def _rivals(sample: Sample, alone: FittedScorer, steady: bool) -> Iterator[Candidate]:
    """A plain ranking, mixtures, and a ranking with set terms. Each is fitted when asked for."""
    if sample.n_contrasts < 3:
        yield from _mixtures(sample, alone, steady)
        return
    scorer, ranking = alone.scorer, Ranking(sample, alone.held_out)
    if steady or not sample.items_recur:
        ranking.try_linear()
    yield _ranked(scorer, ranking.finish())
    yield from _mixtures(sample, alone, steady)
    context: list[Features] = [Ranks(sample.space.wide), Products(sample.space.wide)]
    in_pairs = sample.sizes.max() <= MAX_TRAINING_SET
    if in_pairs:
        context += fit_typicality(sample), Density(plain_similarities(sample)[-1])
    # Swaps flatter sameness, since they are told the other picks, so context is also tried alone.
    for interactions in (False, True) if in_pairs else (False,):
        richer = copy(ranking)
        richer.add_set_terms(context, interactions)
        if richer.best is not ranking.best:
            yield _ranked(scorer, richer.finish())


def _ranked(scorer: Scorer, ranking: FittedRanking) -> Candidate:
    sample = ranking.sample
    rule = _size_rule(sample, ranking.gains)
    chosen = zip(sample.sizes, ranking.choose(map(rule.count, ranking.gains)), strict=True)
    masks = [np.isin(np.arange(size), subset) for size, subset in chosen]
    return Candidate(Model(scorer, ranking.terms, rule), masks)


def _mixtures(sample: Sample, alone: FittedScorer, steady: bool) -> Iterator[Candidate]:
    for fitted in fit_mixtures(sample, alone):
        rules = [_size_rule(sample, sample.split(fitted.probabilities))] if steady else []
        for rule in (*rules, None):
            model = Model(alone.scorer, SetTerms(sample.space, mixture=fitted.mixture), rule)
            yield Candidate(model, [model.mix(*one) > 0 for one in fitted.held_out])


def _size_rule(sample: Sample, gains: Sequence[FloatArray]) -> SizeRule:
    return fit_size_rules(gains, sample.counts, np.zeros(sample.n_sets, int), largest_terms)[0]


def _merits(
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
    f1 = _f1_by_set(sample, candidate.held_out, hits)
    if counted:
        taken = candidate.counts
        f1 -= np.abs(taken - sample.counts) / np.maximum(taken + sample.counts, 1)
    return f1


def _stand_ins(
    repulsion: Interaction, items: FloatArray, truth: BoolArray, chosen: BoolArray
) -> float:
    """The best one-to-one matching of chosen to picked items, by how much they repel."""
    between = repulsion.between(items)
    likeness = np.clip(between[truth][:, chosen] / min(between[0, 0], -1e-12), 0, 1)
    return float(likeness[linear_sum_assignment(likeness, maximize=True)].sum())


def _f1_by_set(
    sample: Sample, chosen: list[BoolArray], hits: FloatArray | None = None
) -> FloatArray:
    """``hits`` replaces the number of chosen items that were picked."""
    mask = np.concatenate(chosen)
    both = np.bincount(sample.set_index, mask) + sample.counts
    found = np.bincount(sample.set_index, mask & sample.picked) if hits is None else hits
    return np.where(both > 0, 2 * found / np.maximum(both, 1), 1)


def _may_be_luck(sample: Sample, f1: FloatArray) -> bool:
    """Whether a lead over picking everything is too slight to hold on other items.

    When the same items recur, many sets are not much evidence: what counts is the number of
    clusters that the items come from.
    """
    if not sample.items_recur or not sample.picked.any():
        return False
    everything = (2 * sample.counts / (sample.counts + sample.sizes)).mean()
    needed = (1 - everything) * CLUSTER_LUCK / np.sqrt(sample.clusters.max() + 1)
    return bool(f1.mean() - everything < needed)

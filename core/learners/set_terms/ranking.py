"""Fitting the terms for context and variety to what an item model leaves unexplained.

Swapping a picked item for one that was passed over changes a subset's score by a linear function
of the terms' weights, so they are fitted by logistic regression on swaps. Each group of features
has a spike-and-slab prior, and is kept only if the evidence outweighs the odds against it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.set_terms.features import Features, Linear
from subsetlab.core.learners.set_terms.linear import fit_logistic
from subsetlab.core.learners.set_terms.model import SetTerms, Term
from subsetlab.core.learners.set_terms.sample import FOLDS, Sample
from subsetlab.core.learners.set_terms.sizes import fit_level
from subsetlab.core.learners.set_terms.variety import (
    Interaction,
    Similarity,
    learn_similarity,
    plain_similarities,
    search_over,
)
from subsetlab.core.learners.subset_learner import best_first
from subsetlab.core.types import FloatArray, IndexArray

MAX_SWAPS = 24_000
MAX_TRAINING_SET = 500  # above this, items are not compared in pairs
ODDS_AGAINST = 4.0  # the log prior odds against a group of features
PRIOR_SCALES = (1.0, 4.0, 16.0, 64.0)  # of a column's effect on the log-odds
HARDENING = 16.0
MIN_SLOPE = 0.01
RIVAL_ROUNDS = 2
MAX_LINEAR = 128  # principal axes that a linear ranker uses


class Swaps:
    """Pairs of observations from one set: the first was picked, and the second was not."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        rng, allowance = sample.rng(), max(MAX_SWAPS // sample.n_sets, 20)
        kept, dropped, weights = [], [], []
        for start, mask in zip(sample.bounds, sample.split(sample.picked), strict=False):
            picked, others = start + np.flatnonzero(mask), start + np.flatnonzero(~mask)
            total = len(picked) * len(others)
            drawn = rng.choice(total, min(total, allowance), replace=False)
            kept.append(picked[drawn // max(len(others), 1)])
            dropped.append(others[drawn % max(len(others), 1)])
            weights.append(np.full(len(drawn), min(len(picked), len(others)) / max(len(drawn), 1)))
        self.kept: IndexArray = np.concatenate(kept)
        self.dropped: IndexArray = np.concatenate(dropped)
        self.weights = np.concatenate(weights)
        if sample.items_recur:
            self.weights *= len(sample.items) / len(sample.rows)
        self.set_index = sample.set_index[self.kept]

    def differences(self, values: FloatArray) -> FloatArray:
        """The kept observation's row of ``values``, less the dropped one's."""
        return values[self.kept] - values[self.dropped]

    def pair_differences(self, similarities: Sequence[Similarity]) -> FloatArray:
        """The kept item's summed and greatest kernels with the other picks, less the dropped's.

        ``similarities`` has one for each set.
        """
        blocks, sample = [], self.sample
        sets = zip(sample.sets(), sample.split(sample.picked), similarities, strict=True)
        for index, (items, mask, similarity) in enumerate(sets):
            here, start = self.set_index == index, sample.bounds[index]
            if not here.any():
                continue
            kept, dropped = self.kept[here] - start, self.dropped[here] - start
            kernels = similarity.kernels(items)
            kernels[:, np.arange(len(items)), np.arange(len(items))] = 0
            to_picks = np.pad(kernels[:, :, mask], ((0, 0), (0, 0), (1, 0)))
            totals, ordered = to_picks.sum(axis=2), np.sort(to_picks, axis=2)
            first, second = ordered[:, :, -1], ordered[:, :, -2]
            mutual = kernels[:, dropped, kept]
            rival = np.where(mutual >= first[:, dropped], second[:, dropped], first[:, dropped])
            summed = totals[:, kept] - (totals[:, dropped] - mutual)
            blocks.append(np.vstack([summed, first[:, kept] - rival]).T)
        return np.vstack(blocks).astype(float)


class _Group(NamedTuple):
    features: Features
    columns: FloatArray  # of each observation


class _Pairs(NamedTuple):
    similarity: Similarity
    held_out: list[Similarity]  # for each set, learned without it
    differences: FloatArray  # of each swap


@dataclass(frozen=True)
class _Regression:
    """Logistic regression on comparisons that the picked subset should win.

    The columns are the item model's log-odds, then the groups', then the pairs'.
    """

    inputs: FloatArray
    counts: FloatArray  # the weight of each comparison
    set_index: IndexArray
    scales: FloatArray  # the prior standard deviation of each weight
    weights: FloatArray
    cost: float = np.inf  # minus the log of the evidence times the prior
    groups: tuple[_Group, ...] = ()
    pairs: _Pairs | None = None

    def fitted(self) -> "_Regression":
        """The most probable weights in which that of the item model is positive."""
        wins, prior = np.outer(self.counts, [0, 1]), np.eye(len(self.scales), 1)
        precision, start = self.scales**-2, self.weights[:, None]
        weights, cost = fit_logistic(self.inputs, wins, precision, prior, start)
        if weights[0, 0] < MIN_SLOPE:
            precision[0], weights[0] = 1e12, MIN_SLOPE
            weights, cost = fit_logistic(self.inputs, wins, precision, MIN_SLOPE * prior, weights)
        return replace(self, weights=weights[:, 0], cost=cost)

    def cross_validated(self, sample: Sample, harden: bool) -> "tuple[_Regression, FloatArray]":
        """The fit, and a row of weights for each fold of the sets, fitted without that fold.

        With ``harden`` the prior is widened, unless that misorders clearly more held-out swaps.
        The evidence favours a soft margin, but a nearly hard one finds an exact rule sooner.
        """
        left_out, trials = sample.set_folds[self.set_index], []
        wide = replace(self, scales=np.append(1, HARDENING * self.scales[1:]))
        for fit in (self, wide.fitted()) if harden else (self,):
            parts = [replace(fit, counts=fit.counts * (left_out != f)) for f in range(FOLDS)]
            folds = np.array([part.fitted().weights for part in parts])
            trials.append((fit, folds, (fit.inputs @ folds.T)[np.arange(len(left_out)), left_out]))
        errors = [self.counts @ (margins < 0) for _, _, margins in trials]
        if not harden or errors[1] > 1.2 * errors[0]:
            return trials[0][:2]
        fit, folds, margins = trials[1]
        slope = replace(self, inputs=margins[:, None], scales=np.ones(1), weights=np.zeros(1))
        calibrated = slope.fitted().weights
        return replace(fit, weights=calibrated * fit.weights), calibrated * folds

    def split(self) -> tuple[FloatArray, FloatArray]:
        """The weights of the items' columns, and those of the pairs'."""
        width = 1 + sum(group.columns.shape[1] for group in self.groups)
        return self.weights[:width], self.weights[width:]

    def effects(self) -> FloatArray:
        """Overall, then per feature: below 0 if picks repel, above if they attract, else 0."""
        if self.pairs is None:
            return np.zeros(1)
        compared, weights = np.tile(self.pairs.similarity.compared, 2), self.split()[1]
        effects = []
        for own in compared == np.unique(compared)[:, None]:
            effect = self.pairs.differences[:, own] @ weights[own]
            likeness = self.pairs.differences[:, own].sum(axis=1)
            effects.append(np.sign(effect @ likeness) * effect.std())
        return np.where(np.abs(effects) >= np.abs(effects).max() / 2, effects, 0)


def _regress(swaps: Swaps, inputs: FloatArray, units: FloatArray | None = None) -> _Regression:
    """The prior is widened while the evidence rises. ``units`` are its proportions."""
    if units is None:
        units = 1 / np.maximum(np.sqrt((inputs[:, 1:] ** 2).mean(axis=0)), 0.02)
    start = np.eye(inputs.shape[1])[0]
    best = _Regression(inputs, swaps.weights, swaps.set_index, start, start)
    for scale in PRIOR_SCALES:
        trial = replace(best, scales=np.append(1, scale * units)).fitted()
        if trial.cost >= best.cost:
            break
        best = trial
    return best


class FittedRanking(NamedTuple):
    """The terms, and their scores for each training set: held out, unless picks interact."""

    sample: Sample
    terms: SetTerms
    scores: list[FloatArray]
    gains: list[FloatArray]
    interactions: list[Interaction]  # empty if picks do not interact

    def choose(self, counts: Iterable[int]) -> list[IndexArray]:
        """The best subset of each training set, of the size in ``counts``."""
        if not self.interactions:
            return [best_first(own)[:k] for own, k in zip(self.scores, counts, strict=True)]
        sets = zip(self.interactions, self.scores, self.sample.sets(), counts, strict=True)
        return [one.search(own, items).best(int(k)) for one, own, items, k in sets]


class Ranking:
    """The most probable terms among those offered so far.

    ``log_odds`` are the item model's for each observation, learned without its set. Some set must
    hold both a picked item and one that was passed over.
    """

    def __init__(self, sample: Sample, log_odds: FloatArray) -> None:
        self.sample, self.log_odds, self.swaps = sample, log_odds, Swaps(sample)
        self.linear: Term | None = None  # a linear ranker that has replaced the item model
        self.best = self._fit((), None)

    @property
    def is_empty(self) -> bool:
        """Whether nothing improves on the item model."""
        return not (self.linear or self.best.groups or self.best.pairs)

    def try_linear(self) -> None:
        """Replace the item model by a linear ranker, if that orders held-out sets better.

        A classifier of items learns a poor direction when the standard moves from set to set.
        """
        sample, swaps = self.sample, self.swaps
        features = Linear(np.eye(sample.items.shape[1])[:, :MAX_LINEAR])
        columns = features.transform(sample.items)[sample.rows]
        inputs = swaps.differences(np.column_stack([np.zeros(len(columns)), columns]))
        fit = _regress(swaps, inputs, np.full(columns.shape[1], columns.shape[1] ** 0.5))
        fit, folds = fit.cross_validated(sample, harden=True)
        held_out = _held_out_scores(sample, columns, fit.weights[1:], folds[:, 1:])
        trial = _regress(swaps, swaps.differences(held_out[:, None]))
        if trial.cost < self.best.cost:
            self.linear, self.log_odds, self.best = Term(features, fit.weights[1:]), held_out, trial

    def add_set_terms(self, context: Sequence[Features], interactions: bool = True) -> None:
        """Forward selection among interactions and the groups of ``context``."""
        sample = self.sample
        paired = plain_similarities(sample) if interactions else []
        offers: list[_Group | _Pairs] = [self._pairs(one, [one] * FOLDS) for one in paired]
        offers += map(self._group, context)
        if self._add_best(offers) and not sample.space.wide:
            # The item model was fitted without that term, and may have been misled.
            offers += self._group(Linear()), self._group(sample.expansions[0])
        while (self.best.groups or self.best.pairs) and self._add_best(offers):
            pass
        if sample.space.wide and self.best.effects()[0] < 0:
            folds = [learn_similarity(sample, sample.set_folds != fold) for fold in range(FOLDS)]
            learned = learn_similarity(sample, np.ones(sample.n_sets, dtype=bool))
            self._add_best([self._pairs(learned, folds)])

    def finish(self) -> FittedRanking:
        """The chosen terms, with their scores for the training sets."""
        sample, effects = self.sample, self.best.effects()
        attracts = bool((effects > 0).any())
        fit = self._against_rivals() if attracts else self.best
        # Swaps do not show how gains drift as a subset grows, so unless the size is fixed,
        # only the prior keeps that drift, and so the number picked, in check.
        harden = not np.ptp(sample.counts) if fit.pairs else bool(fit.groups)
        harden = harden and not attracts and not sample.space.wide
        (fit, folds), columns = fit.cross_validated(sample, harden), self._columns(fit.groups)
        (weights, pair_weights), interactions = fit.split(), []
        if fit.pairs:
            # For the same reason the level must be fitted under the weights that will predict.
            scores = sample.split(columns @ weights)
            interactions = [Interaction(one, pair_weights, effects) for one in fit.pairs.held_out]
            sets = zip(interactions, scores, sample.sets(), strict=True)
            gains = [one.search(own, items).greedy_gains() for one, own, items in sets]
        else:
            held_out = _held_out_scores(sample, columns, weights, folds)
            scores = gains = sample.split(held_out)

        level = fit_level(np.concatenate(gains), sample.picked)
        edges = np.cumsum([1, *(group.columns.shape[1] for group in fit.groups)])
        slope, *parts = np.split(weights, edges[:-1])
        terms = [Term(group.features, part) for group, part in zip(fit.groups, parts, strict=True)]
        if self.linear:
            terms.append(replace(self.linear, weights=slope * self.linear.weights))
        interaction = None
        if fit.pairs:
            interaction = Interaction(fit.pairs.similarity, pair_weights, effects, attracts)
        kept = 0.0 if self.linear else float(slope[0])
        model = SetTerms(sample.space, kept, level, tuple(terms), interaction)
        return FittedRanking(sample, model, scores, [one + level for one in gains], interactions)

    def _group(self, features: Features) -> _Group:
        return _Group(features, np.vstack([features.transform(x) for x in self.sample.sets()]))

    def _pairs(self, similarity: Similarity, by_fold: list[Similarity]) -> _Pairs:
        held_out = [by_fold[fold] for fold in self.sample.set_folds]
        return _Pairs(similarity, held_out, self.swaps.pair_differences(held_out))

    def _add_best(self, offers: list[_Group | _Pairs]) -> bool:
        """Move the best of ``offers`` into the model, if it raises the probability."""
        groups, pairs = self.best.groups, self.best.pairs
        fits = [
            self._fit((*groups, one), pairs) if isinstance(one, _Group) else self._fit(groups, one)
            for one in offers
        ]
        index = int(np.argmin([self.best.cost, *(fit.cost for fit in fits)]))
        if index:
            self.best = fits[index - 1]
            del offers[index - 1]
        return index > 0

    def _fit(self, groups: tuple[_Group, ...], pairs: _Pairs | None) -> _Regression:
        inputs = self.swaps.differences(self._columns(groups))
        fit = _regress(self.swaps, np.hstack([inputs, pairs.differences]) if pairs else inputs)
        cost = fit.cost + ODDS_AGAINST * (len(groups) + (pairs is not None))
        return replace(fit, groups=groups, pairs=pairs, cost=cost)

    def _columns(self, groups: Sequence[_Group]) -> FloatArray:
        return np.column_stack([self.log_odds, *(group.columns for group in groups)])

    def _against_rivals(self) -> _Regression:
        """The best fit with further comparisons: against the subsets that its own search finds.

        When picks attract, every swap loses by a wide margin, so swaps cannot teach which group
        of like items to prefer. That turns on the items' own features, so those are added too.
        """
        sample, fit, pairs = self.sample, self.best, self.best.pairs
        assert pairs is not None
        if not sample.space.wide:
            others = (group for group in fit.groups if not isinstance(group.features, Linear))
            fit = self._fit((self._group(Linear()), *others), pairs)
        columns, masks = sample.split(self._columns(fit.groups)), sample.split(sample.picked)
        for _ in range(RIVAL_ROUNDS):
            rows, sets, (weights, pair_weights) = [], [], fit.split()
            for index, items in enumerate(sample.sets()):
                own, picked = columns[index], np.flatnonzero(masks[index])
                kernels = pairs.held_out[index].kernels(items)
                truth = _subset_features(own, kernels, picked)
                search = search_over(own @ weights, kernels, pair_weights)
                for rival in search.local_optima(len(picked)):
                    # A rival that differs more must lose by more.
                    margin = max(int((~masks[index][rival]).sum()), 1) ** 0.5
                    rows.append((truth - _subset_features(own, kernels, rival)) / margin)
                    sets.append(index)
            fit = replace(
                fit,
                inputs=np.vstack([fit.inputs, rows]),
                counts=np.append(fit.counts, np.ones(len(rows))),
                set_index=np.append(fit.set_index, sets),
            ).fitted()
        return fit


def _held_out_scores(
    sample: Sample, columns: FloatArray, weights: FloatArray, folds: FloatArray
) -> FloatArray:
    """Each observation's score under its fold's weights, at the level that ``weights`` give."""
    centre, own = columns.mean(axis=0), folds[sample.set_folds[sample.set_index]]
    return ((columns - centre) * own).sum(axis=1) + centre @ weights


def _subset_features(columns: FloatArray, kernels: FloatArray, subset: IndexArray) -> FloatArray:
    """The sums over a subset of its columns, and of its summed and greatest earlier kernels."""
    subset = np.sort(subset)
    earlier = np.tril(kernels[:, subset][:, :, subset], -1)
    greatest = earlier.max(axis=2, initial=0).sum(axis=1)
    return np.concatenate([columns[subset].sum(axis=0), earlier.sum(axis=(1, 2)), greatest])

"""Training a ranking: swapping a picked item for an unpicked one must lose a margin of value.

Groups of features are offered one by one, and kept if held-out swaps are judged better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from subsetlab.core.learners.setaware.choices import Candidate, best_first
from subsetlab.core.learners.setaware.curves import Bends, Bumps
from subsetlab.core.learners.setaware.evidence import clearly_positive
from subsetlab.core.learners.setaware.margins import Demands, Tuned, solve, tune
from subsetlab.core.learners.setaware.ranking import Interaction, Ranking
from subsetlab.core.learners.setaware.relations import (
    MOST_SEPARATE,
    STANDINGS,
    channels,
    similarities,
    standing,
)
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer
from subsetlab.core.learners.setaware.sizes import fit_size_rule
from subsetlab.core.types import FloatArray, IndexArray

MOST_SWAPS = 24_000
LARGEST_TRAINING_SET = 500  # above this, items are not compared in pairs
MUST_GAIN = 0.04  # the share of the held-out loss that a group of features has to remove
NOTABLE = 0.3  # an interaction is reported if it is this strong, beside the strongest


@dataclass(frozen=True)
class _Design:
    """The features on offer, already scaled, and how they fared."""

    columns: FloatArray  # per showing
    scales: FloatArray
    pairs: FloatArray  # per swap
    pair_scales: FloatArray
    curves: tuple[Bends | Bumps, ...] = ()
    standings: tuple[str, ...] = ()
    separate: bool = False


@dataclass(frozen=True)
class _Trial:
    design: _Design
    tuned: Tuned
    losses: FloatArray  # per set


def fit_rankings(sample: Sample, alone: FittedScorer) -> Iterator[Candidate]:
    """Ever richer rankings. Each is fitted only when asked for."""
    swaps = _Swaps(sample)
    if len(np.unique(swaps.owner)) < 3:
        return
    directions, base = None, sample.items[sample.rows]
    if sample.space.wide:
        direction, held_out = swaps.fit_direction()
        directions = np.column_stack([alone.scorer.weights, direction])
        base = np.column_stack([alone.held_out - alone.scorer.bias, held_out])
    nothing = np.empty((len(swaps.owner), 0))
    best = swaps.judge(_Design(*swaps.scaled(base), nothing, np.empty(0)), None)
    yield swaps.candidate(best, directions)

    plain, related = best, sample.sizes.max() <= LARGEST_TRAINING_SET
    for curves in sample.curves:
        design = swaps.widened(best.design, curves.expand(base))
        best = swaps.better(best, replace(design, curves=(*design.curves, curves)))
    if best is not plain:
        yield swaps.candidate(best, directions)

    own = best
    for kind in STANDINGS if related else STANDINGS[1:]:
        columns = np.vstack([standing(kind, items, sample.space.wide) for items in swaps.sets()])
        design = swaps.widened(best.design, columns, each=True)
        best = swaps.better(best, replace(design, standings=(*design.standings, kind)))
    if best is not own:
        yield swaps.candidate(best, directions)

    if related:
        unpaired = best
        can_separate = not sample.space.wide and base.shape[1] <= MOST_SEPARATE
        for separate in (False, True) if can_separate else (False,):
            pairs = swaps.pair_features(separate)
            scales = np.maximum(pairs.std(axis=0), 0.1) * np.sqrt(pairs.shape[1])
            design = replace(best.design, pairs=pairs / scales, pair_scales=scales)
            best = swaps.better(best, replace(design, separate=separate))
        if best is not unpaired:
            if best.design.standings:  # they may only have stood in for the interaction
                kept = {"columns": own.design.columns, "scales": own.design.scales}
                lean = swaps.judge(replace(best.design, standings=(), **kept), None)
                if not _improves(best, lean):
                    best = lean
            yield swaps.candidate(best, directions)


def _improves(trial: _Trial, on: _Trial) -> bool:
    return clearly_positive(on.losses - trial.losses, MUST_GAIN * on.losses.mean() + 1e-3)


def _logistic_losses(margins: FloatArray, weights: FloatArray) -> FloatArray:
    """Each margin's loss at the best common slope, so that C does not set the scale."""
    slope = 1 / max(float(np.abs(margins).mean()), 1e-9)
    for _ in range(8):
        wrong = 0.5 - 0.5 * np.tanh(slope * margins / 2)
        pull = weights * wrong * margins
        step = pull.sum() / max(float(pull @ (margins * (1 - wrong))), 1e-12)
        slope = float(np.clip(slope + step, slope / 3, slope * 3))
    return np.logaddexp(0, -slope * margins)


class _Swaps:
    """Pairs of showings from one set, the first picked and the second not."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        rng, allowance = sample.rng(), max(MOST_SWAPS // sample.n_sets, 20)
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
        self.owner = sample.owner[self.kept]
        self.folds = sample.set_folds[self.owner]
        self.signs = self._signs(self.kept, self.dropped, len(sample.rows))

    @staticmethod
    def _signs(plus: IndexArray, minus: IndexArray, width: int) -> sparse.csr_array:
        columns = np.column_stack([plus, minus]).ravel()
        entries = (np.tile([1.0, -1.0], len(plus)), columns, 2 * np.arange(len(plus) + 1))
        return sparse.csr_array(entries, shape=(len(plus), width))

    def sets(self) -> Iterator[FloatArray]:
        return (self.sample.items[rows] for rows in self.sample.split(self.sample.rows))

    def _loss(self, margins: FloatArray) -> float:
        return float(np.average(_logistic_losses(margins, self.weights), weights=self.weights))

    def fit_direction(self) -> tuple[FloatArray, FloatArray]:
        """A ranking SVM on wide features, and each showing's held-out score."""
        sample = self.sample
        folds = sample.folds(sample.picked, np.ones(len(sample.rows), dtype=bool))
        demands = Demands(
            self._signs(sample.rows[self.kept], sample.rows[self.dropped], len(sample.items)),
            np.empty((len(self.kept), 0)),
            self.weights * len(sample.items) / len(sample.rows),
        )

        def held_out(weights: FloatArray) -> FloatArray:
            return (sample.items @ weights.T)[sample.rows, folds]

        tuned = tune(
            sample.items,
            [
                demands.only((folds[self.kept] != fold) & (folds[self.dropped] != fold))
                for fold in range(FOLDS)
            ],
            lambda weights: self._loss(self.signs @ held_out(weights)),
            sample.C,
        )
        direction = solve(sample.items, demands, tuned.C, tuned.weights.mean(axis=0))
        return direction, held_out(tuned.weights)

    def scaled(self, columns: FloatArray, each: bool = False) -> tuple[FloatArray, FloatArray]:
        """Columns whose variances within sets sum to 1, and what they were divided by."""
        spread = (columns - self.sample.set_means(columns)[self.sample.owner]).var(axis=0)
        if not (each or self.sample.space.wide):
            spread = np.full(len(spread), spread.mean() if len(spread) else 0)
        scales = np.sqrt(np.maximum(spread, 1e-4) * len(spread))
        return columns / scales, scales

    def widened(self, design: _Design, columns: FloatArray, each: bool = False) -> _Design:
        columns, scales = self.scaled(columns, each)
        return replace(
            design,
            columns=np.hstack([design.columns, columns]),
            scales=np.concatenate([design.scales, scales]),
        )

    def pair_features(self, separate: bool) -> FloatArray:
        """The kept item's similarity to the other picks, less the dropped item's."""
        blocks = []
        masks = self.sample.split(self.sample.picked)
        for index, (items, mask) in enumerate(zip(self.sets(), masks, strict=True)):
            here, start = self.owner == index, self.sample.bounds[index]
            if not here.any():
                continue
            kept, dropped = self.kept[here] - start, self.dropped[here] - start
            similar = similarities(items, separate)
            similar[:, np.arange(len(items)), np.arange(len(items))] = 0
            to_picks = np.pad(similar[:, :, mask], ((0, 0), (0, 0), (1, 0)))
            totals, ordered = to_picks.sum(axis=2), np.sort(to_picks, axis=2)
            first, second = ordered[:, :, -1], ordered[:, :, -2]
            mutual = similar[:, dropped, kept]
            rival = np.where(mutual >= first[:, dropped], second[:, dropped], first[:, dropped])
            summed = totals[:, kept] - (totals[:, dropped] - mutual)
            blocks.append(np.vstack([summed, first[:, kept] - rival]).T)
        return np.vstack(blocks).astype(float)

    def judge(self, design: _Design, start: Tuned | None) -> _Trial:
        demands = Demands(self.signs, design.pairs, self.weights)
        swaps = np.arange(len(self.folds))

        def held_out(weights: FloatArray) -> FloatArray:
            return demands.margins(design.columns, weights.T)[swaps, self.folds]

        tuned = tune(
            design.columns,
            [demands.only(self.folds != fold) for fold in range(FOLDS)],
            lambda weights: self._loss(held_out(weights)),
            self.sample.C,
            start,
        )
        losses = _logistic_losses(held_out(tuned.weights), self.weights)
        counts = np.bincount(self.owner)
        return _Trial(
            design, tuned, np.bincount(self.owner, losses)[counts > 0] / counts[counts > 0]
        )

    def better(self, best: _Trial, design: _Design) -> _Trial:
        """``design``, which extends the best so far, if it clearly improves on it."""
        shared = best.design.columns.shape[1]
        guess = np.zeros((FOLDS, design.columns.shape[1] + design.pairs.shape[1]))
        guess[:, :shared] = best.tuned.weights[:, :shared]
        trial = self.judge(design, best.tuned._replace(weights=guess))
        return trial if _improves(trial, best) else best

    def candidate(self, trial: _Trial, directions: FloatArray | None) -> Candidate:
        sample, design = self.sample, trial.design
        width = design.columns.shape[1]
        demands = Demands(self.signs, design.pairs, self.weights)
        w = solve(design.columns, demands, trial.tuned.C, trial.tuned.weights.mean(axis=0))
        interaction = None
        if design.pairs.size:
            leanings = self._leanings(design, w[width:], demands.margins(design.columns, w))
            interaction = Interaction(design.separate, w[width:] / design.pair_scales, leanings)

        # The folds' weights are brought to the final scale, since one threshold serves them all.
        folds = trial.tuned.weights
        usual = np.abs(demands.margins(design.columns, np.vstack([w, folds]).T)).mean(axis=0)
        folds = (folds * usual[0] / np.maximum(usual[1:, None], 1e-12))[sample.set_folds]
        centres = design.columns.mean(axis=0)
        worths = [
            (columns - centres) @ weights[:width] + centres @ w[:width]
            for columns, weights in zip(sample.split(design.columns), folds, strict=True)
        ]

        def searches() -> Iterator:
            assert interaction is not None
            for worth, items, weights in zip(worths, self.sets(), folds, strict=True):
                own = replace(interaction, weights=weights[width:] / design.pair_scales)
                yield own.search(worth, items)

        if interaction:
            gains = [search.greedy_gains() for search in searches()]
            rule = fit_size_rule(gains, sample.counts, relative=False)
            chosen = [s.best(rule.count(g)) for s, g in zip(searches(), gains, strict=True)]
        else:
            gains = [np.sort(worth)[::-1] for worth in worths]
            rule = fit_size_rule(gains, sample.counts, relative=True)
            chosen = [best_first(v)[: rule.count(g)] for v, g in zip(worths, gains, strict=True)]
        ranking = Ranking(
            directions,
            design.curves,
            design.standings,
            w[:width] / design.scales,
            interaction,
            rule,
        )
        masks = [np.isin(np.arange(n), one) for n, one in zip(sample.sizes, chosen, strict=True)]
        return Candidate(ranking, masks)

    def _leanings(self, design: _Design, weights: FloatArray, margins: FloatArray) -> FloatArray:
        """The share of the margin that each kind of similarity supplies, signed."""
        compared = np.tile(channels(self.sample.items.shape[1], design.separate), 2)
        leanings = []
        for channel in np.unique(compared):
            features = design.pairs[:, compared == channel]
            supplied = features @ weights[compared == channel]
            share = np.abs(supplied).mean() / max(float(np.abs(margins).mean()), 1e-12)
            leanings.append(share * np.sign(supplied @ features.sum(axis=1)))
        strengths = np.abs(leanings)
        return np.where(strengths >= NOTABLE * strengths.max(), leanings, 0)

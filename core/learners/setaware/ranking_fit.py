"""Training a ranking: groups of features are offered in turn, and kept if they help."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from subsetlab.core.learners.setaware.choices import Candidate, best_first, clearly_positive
from subsetlab.core.learners.setaware.curves import Bends, Bumps
from subsetlab.core.learners.setaware.margins import Tuned, solve
from subsetlab.core.learners.setaware.ranking import Interaction, Ranking
from subsetlab.core.learners.setaware.relations import MOST_SEPARATE, STANDINGS, channels, standing
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.learners.setaware.sizes import SizeRule, fit_size_rule
from subsetlab.core.learners.setaware.swaps import Swaps, rival_demands
from subsetlab.core.types import FloatArray, IndexArray

LARGEST_TRAINING_SET = 500  # above this, items are not compared in pairs
MUST_GAIN = 0.03  # the share of the held-out loss that a group of features has to remove
RIVAL_ROUNDS = 2
NOTABLE = 0.2  # an interaction is reported if it matters this much, beside the strongest


@dataclass(frozen=True)
class _Design:
    """The features on offer, each already divided by its scale."""

    columns: FloatArray  # per showing
    scales: FloatArray
    pairs: FloatArray  # per swap
    pair_scales: FloatArray
    directions: FloatArray | None
    curves: tuple[Bends | Bumps, ...] = ()
    standings: tuple[str, ...] = ()
    separate: bool = False


@dataclass(frozen=True)
class _Trial:
    design: _Design
    tuned: Tuned
    losses: FloatArray  # per set

    def improves_on(self, other: "_Trial") -> bool:
        return clearly_positive(other.losses - self.losses, MUST_GAIN * other.losses.mean() + 1e-3)


def fit_rankings(sample: Sample, alone: FittedScorer) -> Iterator[Candidate]:
    """Ever richer rankings. Each is fitted only when asked for."""
    swaps = Swaps(sample)
    if len(np.unique(swaps.owner)) < 3:
        return
    plain = own = _judge(swaps, _plain_design(swaps, alone), None)
    yield _candidate(swaps, plain)

    for curves in sample.curves:
        design = _widened(sample, own.design, curves.expand(sample.items)[sample.rows], each=False)
        own = _better(swaps, own, replace(design, curves=(*design.curves, curves)))
    if own is not plain:
        yield _candidate(swaps, own)

    in_pairs, relative = sample.sizes.max() <= LARGEST_TRAINING_SET, own
    for kind in STANDINGS if in_pairs else STANDINGS[1:]:
        columns = np.vstack(
            [standing(kind, items, sample.lens, sample.space.wide) for items in sample.sets()]
        )
        design = _widened(sample, relative.design, columns, each=True)
        relative = _better(swaps, relative, replace(design, standings=(*design.standings, kind)))
    if relative is not own:
        yield _candidate(swaps, relative)

    paired = _with_pairs(swaps, own) if in_pairs else own
    if paired is not own and relative is not own:
        pairs = paired.design
        both = replace(
            relative.design,
            pairs=pairs.pairs,
            pair_scales=pairs.pair_scales,
            separate=pairs.separate,
        )
        if not (trial := _better(swaps, relative, both)).improves_on(paired):
            trial = paired
        paired = own if trial is relative else trial
    if paired is not own:
        yield _candidate(swaps, paired)


def _plain_design(swaps: Swaps, alone: FittedScorer) -> _Design:
    """The coordinates or, if they are many, two held-out scores that stand in for them."""
    sample = swaps.sample
    if sample.space.wide:
        direction, held_out = swaps.fit_direction()
        directions = np.column_stack([alone.scorer.weights, direction])
        columns = np.column_stack([alone.held_out - alone.scorer.bias, held_out])
    else:
        directions, columns = None, sample.items[sample.rows]
    scales = _scales(sample, columns, each=sample.space.wide)
    return _Design(
        columns / scales, scales, np.empty((len(swaps.owner), 0)), scales[:0], directions
    )


def _scales(sample: Sample, columns: FloatArray, each: bool) -> FloatArray:
    """What to divide by, column by column or all alike, for variances within sets to sum to 1."""
    variances = (columns - sample.set_means(columns)[sample.owner]).var(axis=0)
    totals = variances * len(variances) if each else np.full(len(variances), variances.sum())
    return np.sqrt(np.maximum(totals, 1e-4 * len(variances)))


def _widened(sample: Sample, design: _Design, columns: FloatArray, each: bool) -> _Design:
    scales = _scales(sample, columns, each)
    return replace(
        design,
        columns=np.hstack([design.columns, columns / scales]),
        scales=np.concatenate([design.scales, scales]),
    )


def _with_pairs(swaps: Swaps, best: _Trial) -> _Trial:
    can_separate = not swaps.sample.space.wide and 1 < swaps.sample.items.shape[1] <= MOST_SEPARATE
    for separate in (False, True) if can_separate else (False,):
        pairs = swaps.pair_features(swaps.sample.sets(), swaps.sample.lens, separate)
        scales = np.maximum(pairs.std(axis=0), 0.1) * np.sqrt(pairs.shape[1])
        design = replace(best.design, pairs=pairs / scales, pair_scales=scales, separate=separate)
        best = _better(swaps, best, design)
    return best


def _judge(swaps: Swaps, design: _Design, start: Tuned | None) -> _Trial:
    tuned = swaps.tune(design.columns, design.pairs, start)
    margins = swaps.held_out_margins(design.columns, design.pairs, tuned.weights)
    return _Trial(design, tuned, swaps.set_losses(margins))


def _better(swaps: Swaps, best: _Trial, design: _Design) -> _Trial:
    """``design``, which extends the best so far, if it clearly improves on it."""
    shared = best.design.columns.shape[1]
    guess = np.zeros((FOLDS, design.columns.shape[1] + design.pairs.shape[1]))
    guess[:, :shared] = best.tuned.weights[:, :shared]
    trial = _judge(swaps, design, best.tuned._replace(weights=guess))
    return trial if trial.improves_on(best) else best


def _candidate(swaps: Swaps, trial: _Trial) -> Candidate:
    sample, design, folds = swaps.sample, trial.design, trial.tuned.weights
    width, demands = design.columns.shape[1], swaps.demands(design.pairs)
    w = solve(design.columns, demands, trial.tuned.C, folds.mean(axis=0))
    interaction = None
    if design.pairs.size:
        interaction = Interaction(sample.lens, design.separate, w, _leanings(swaps, trial, w))
        if (interaction.leanings > 0).any():
            w, folds = _against_rivals(swaps, trial, interaction)
        interaction = replace(interaction, weights=w[width:] / design.pair_scales)

    # The folds' weights are brought to the final scale, since one threshold serves them all.
    usual = np.abs(demands.margins(design.columns, np.vstack([w, folds]).T)).mean(axis=0)
    folds = folds * usual[0] / np.maximum(usual[1:, None], 1e-12)
    level = design.columns.mean(axis=0) @ w[:width]
    worths = sample.split(swaps.held_out_worth(design.columns, folds) + level)
    if interaction:
        rule, chosen = _search_each(sample, worths, _per_set(swaps, design, interaction, folds))
    else:
        gains = [np.sort(worth)[::-1] for worth in worths]
        rule = fit_size_rule(gains, sample.counts, relative=True)
        chosen = [best_first(v)[: rule.count(g)] for v, g in zip(worths, gains, strict=True)]
    weights = w[:width] / design.scales
    ranking = Ranking(
        design.directions, design.curves, design.standings, sample.lens, weights, interaction, rule
    )
    masks = [np.isin(np.arange(n), one) for n, one in zip(sample.sizes, chosen, strict=True)]
    return Candidate(ranking, masks)


def _per_set(
    swaps: Swaps, design: _Design, interaction: Interaction, folds: FloatArray
) -> list[Interaction]:
    """The interaction of each set's fold."""
    weights = folds[:, design.columns.shape[1] :] / design.pair_scales
    return [replace(interaction, weights=weights[fold]) for fold in swaps.set_folds]


def _against_rivals(
    swaps: Swaps, trial: _Trial, interaction: Interaction
) -> tuple[FloatArray, FloatArray]:
    """The final weights and the folds', after some rounds of adding the search's answers."""
    design, C, folds = trial.design, trial.tuned.C, trial.tuned.weights
    whole = swaps.demands(design.pairs)
    parts = swaps.by_fold(whole)
    for _ in range(RIVAL_ROUNDS):
        worths = swaps.sample.split(swaps.held_out_worth(design.columns, folds))
        interactions = _per_set(swaps, design, interaction, folds)
        rivals, owners = rival_demands(swaps.sample, worths, interactions)
        rivals = replace(rivals, extra=rivals.extra / design.pair_scales)
        whole, left_out = whole.joined(rivals), swaps.set_folds[owners]
        parts = [part.joined(rivals.only(left_out != fold)) for fold, part in enumerate(parts)]
        folds = np.array(
            [solve(design.columns, p, C, w) for p, w in zip(parts, folds, strict=True)]
        )
    return solve(design.columns, whole, C, folds.mean(axis=0)), folds


def _search_each(
    sample: Sample, worths: list[FloatArray], interactions: list[Interaction]
) -> tuple[SizeRule, list[IndexArray]]:
    """The size rule, and the choice from each training set."""

    def searches() -> Iterator[Search]:  # made twice rather than kept: each is n² in size
        for worth, items, interaction in zip(worths, sample.sets(), interactions, strict=True):
            yield interaction.search(worth, items)

    gains = [search.greedy_gains() for search in searches()]
    rule = fit_size_rule(gains, sample.counts, relative=False)
    return rule, [one.best(rule.count(g)) for one, g in zip(searches(), gains, strict=True)]


def _leanings(swaps: Swaps, trial: _Trial, w: FloatArray) -> FloatArray:
    """How much worse the fit is without each kind of similarity, signed as its effect is."""
    design = trial.design
    compared = np.tile(channels(swaps.sample.items.shape[1], design.separate), 2)

    def loss(pairs: FloatArray) -> float:
        demands = swaps.demands(pairs)
        refitted = solve(design.columns, demands, trial.tuned.C, w)
        return float(swaps.set_losses(demands.margins(design.columns, refitted)).mean())

    whole, missed, signs = loss(design.pairs), [], []
    for channel in np.unique(compared):
        own = compared == channel
        supplied = design.pairs[:, own] @ w[design.columns.shape[1] :][own]
        signs.append(np.sign(supplied @ design.pairs[:, own].sum(axis=1)))
        missed.append(max(loss(design.pairs * ~own) - whole, 1e-9))
    shares = np.array(missed) / max(missed)
    return np.where(shares >= NOTABLE, shares * signs, 0)

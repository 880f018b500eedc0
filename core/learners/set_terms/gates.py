"""The gate of a mixture: it tells from a set's items which branch applies.

One kind of gate counts a *trait*: a kind of item that nobody labelled, such as sunglasses.
A regression of the branch on the set's mean gives a rough direction among the items. It is too
rough to count with: a small error on every item outweighs a narrow majority. So the search
assumes that the trait is discrete. It rounds the items' projections to two or three levels,
turns the direction towards the rounded values and towards the sets it still gets wrong, and
repeats. Starts that leave out a fold of the sets double as cross-validation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from subsetlab.core.learners.set_terms.features import expanded, whiten
from subsetlab.core.learners.set_terms.linear import fit_logistic, log_probabilities
from subsetlab.core.learners.set_terms.sample import Sample
from subsetlab.core.learners.set_terms.scorers import (
    Detector,
    FittedDetector,
    as_detector,
    fit_scorer,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

GATE_FOLDS = 8
SHARPNESS = 2.0
MIN_SETS_FOR_TRAITS = 16  # sets
POOLINGS = ("share", "count", "any")
MIN_GAIN = 2.0  # nats of held-out evidence that a later kind of gate needs over an earlier
PRIOR_SCALES = (0.3, 1.0, 3.0, 10.0, 30.0)  # prior standard deviations of the log-odds

TRAIT_FOLDS = 5
RESAMPLES = 3  # starts per fold
STEPS = 14
SETTLING = 5  # further steps that ignore the branches, so that only a real trait survives
RANKS = (8, 16, 32, 64)
SETS_PER_COORDINATE = 3
COST_PER_COORDINATE = 0.1  # nats
# Where the levels start: two kinds; for, neutral and against; a rare kind on either side.
LEVELS = ((-1.0, 1.0), (-1.2, 0.0, 1.2), (-0.3, 2.5), (-2.5, 0.3))


@dataclass(frozen=True)
class Gate:
    """A logistic regression on what the detectors find in the set, and on its statistics."""

    detectors: tuple[Detector, ...]
    pooling: str  # one of POOLINGS
    weights: FloatArray  # of the counts, the statistics and a constant

    def probabilities(self, coordinates: FloatArray) -> FloatArray:
        """The probability of each branch, for one set."""
        found = [pool(self.pooling, one.log_odds(coordinates)) for one in self.detectors]
        inputs = np.concatenate([found, statistics(coordinates), [1]])
        return np.exp(log_probabilities(inputs[None], self.weights))[0]

    def influences(self, coordinates: FloatArray) -> FloatArray:
        """One row per branch: how far each item tips the set towards it, beside the mean item."""
        count = len(coordinates)
        found = expit([one.log_odds(coordinates) for one in self.detectors]).reshape(-1, count)
        offsets = coordinates - coordinates.mean(axis=0)
        inputs = np.hstack([found.T, offsets, np.abs(offsets), offsets, offsets])
        logits = np.column_stack([np.zeros(count), inputs @ self.weights[:-2]])
        logits -= logits.mean(axis=1, keepdims=True)
        return (logits - logits.mean(axis=0)).T


class FittedGate(NamedTuple):
    gate: Gate
    held_out: FloatArray  # log probabilities of each branch, for each training set
    loss: float


def pool(kind: str, log_odds: FloatArray) -> FloatArray:
    """For each detector's column of log-odds, the share or count of items it finds, or if any."""
    if kind == "any":
        return expit(log_odds.max(axis=0))
    return _votes(log_odds).sum(axis=0) / (len(log_odds) if kind == "share" else 1)


def _votes(log_odds: FloatArray) -> FloatArray:
    """Sharper than probabilities, or small errors on many new items would add up to a majority."""
    return expit(SHARPNESS * log_odds)


def statistics(coordinates: FloatArray) -> FloatArray:
    summaries = [summary(coordinates, axis=0) for summary in (np.mean, np.std, np.min, np.max)]
    return np.concatenate([*summaries, [np.log(len(coordinates))]])


def fit_gate(sample: Sample, branches: IndexArray, experts: Sequence[FittedDetector]) -> FittedGate:
    """The kind of gate that best predicts each set's branch under cross-validation."""
    problem = _Problem(sample, branches)
    best = problem.constant()
    for trial in problem.trials(experts):
        if trial.loss < best.loss - MIN_GAIN:
            best = trial
        if best.loss < 0.05 * sample.n_sets:
            break
    return best


class _Problem:
    def __init__(self, sample: Sample, branches: IndexArray) -> None:
        self.sample = sample
        self.truth = np.eye(branches.max() + 1)[branches]
        self.folds = np.argsort(np.argsort(branches, kind="stable")) % GATE_FOLDS
        self.statistics = np.array([statistics(sample.items[r]) for r in sample.split(sample.rows)])

    def trials(self, experts: Sequence[FittedDetector]) -> Iterator[FittedGate]:
        """Kinds of gate, from the one with the least to learn."""
        yield self.counting(experts)
        yield self.one_statistic()
        yield self.linear()
        if self.sample.n_sets >= MIN_SETS_FOR_TRAITS:
            yield self.by_traits()

    def constant(self) -> FittedGate:
        return self.fit((), "share", np.empty((self.sample.n_sets, 0)), None)

    def counting(self, found: Sequence[FittedDetector]) -> FittedGate:
        """A gate on how much of the set each detector claims.

        Its confidence is set by held-out detections, as it will meet new items. Its loss is
        taken on familiar items, since other kinds of gate can be judged on no others.
        """
        sample, detectors = self.sample, tuple(one.detector for one in found)

        def fit(kind: str, log_odds: FloatArray) -> FittedGate:
            counts = [pool(kind, one) for one in sample.split(log_odds)]
            return self.fit(detectors, kind, np.array(counts), None)

        held_out = np.column_stack([one.held_out for one in found])
        kinds = [kind for kind in POOLINGS if kind != "count" or np.ptp(sample.sizes)]
        fits = [fit(kind, held_out) for kind in kinds]
        best = min(fits, key=lambda one: one.loss + MIN_GAIN * (one.gate.pooling != "share"))
        if not sample.items_recur:
            return best
        familiar = np.column_stack([one.scorer.log_odds(sample.items) for one in detectors])
        familiar = familiar[sample.rows]
        loss = min(best.loss, fit(best.gate.pooling, familiar).loss)
        if best.gate.pooling == "any":
            return best._replace(loss=loss)

        # Errors on new items shift every set alike, so the fit has taken them for its threshold.
        errors = (_votes(held_out) - _votes(familiar)) @ best.gate.weights[: len(detectors)]
        errors *= sample.sizes.mean() if best.gate.pooling == "count" else 1
        shifts = [np.bincount(sample.clusters[sample.rows], one) / len(one) for one in errors.T]
        variance = 2 * np.square(shifts).sum(axis=1).mean()
        shrinkage = (1 + np.pi / 8 * variance) ** -0.5
        gate = replace(best.gate, weights=shrinkage * best.gate.weights)
        return FittedGate(gate, log_softmax(shrinkage * best.held_out, axis=1), loss)

    def by_traits(self) -> FittedGate:
        branches = self.truth.T[1:] if self.truth.shape[1] == 2 else self.truth.T
        traits = [find_trait(self.sample, taken > 0) for taken in branches]
        kinds = [kind[self.sample.rows] for trait in traits for kind in trait.kinds]
        everywhere = np.ones(len(self.sample.rows), dtype=bool)
        scorers = [fit_scorer(self.sample, kind, two_level=True) for kind in kinds]
        fitted = self.counting(
            [as_detector(self.sample, *one, everywhere) for one in zip(scorers, kinds, strict=True)]
        )
        # The traits were fitted to these very sets: only the search's own folds judge it fairly.
        counts = np.column_stack([trait.held_out for trait in traits])
        fair = self.fit(fitted.gate.detectors[:1] * len(traits), "share", counts, None)
        shrinkage = _confidence(fair.held_out) / max(_confidence(fitted.held_out), 1e-9)
        if shrinkage >= 1:
            return fitted._replace(loss=fair.loss)
        return fair._replace(gate=replace(fitted.gate, weights=fitted.gate.weights * shrinkage))

    def one_statistic(self) -> FittedGate:
        spread = self.statistics.std(axis=0)
        width = self.sample.items.shape[1]
        usable = (spread > 1e-9) & (np.arange(len(spread)) % width < 32)
        centred = (self.statistics - self.statistics.mean(axis=0)) / np.maximum(spread, 1e-9)
        correlation = np.abs(centred.T @ self.truth).max(axis=1) * usable
        mixing = np.eye(len(spread), 1, -int(correlation.argmax()))
        fitted = self.fit((), "share", self.statistics @ mixing, mixing)
        return fitted._replace(loss=fitted.loss + np.log(usable.sum() + 1))

    def linear(self) -> FittedGate:
        """The best gate on the set's mean, over how many coordinates it may use."""
        width = self.sample.items.shape[1]
        ranks = {min(rank, width) for rank in (8, 24, 64)} if self.sample.space.wide else {width}
        mixings = [np.eye(self.statistics.shape[1], rank) for rank in sorted(ranks)]
        fits = [self.fit((), "share", self.statistics @ mixing, mixing) for mixing in mixings]
        return min(fits, key=lambda fitted: fitted.loss)

    def fit(
        self, detectors: tuple[Detector, ...], kind: str, raw: FloatArray, mixing: FloatArray | None
    ) -> FittedGate:
        """``raw`` holds the detectors' counts or, with ``mixing``, mixtures of the statistics."""
        centre, spread = raw.mean(axis=0), np.maximum(raw.std(axis=0), 1e-9)
        inputs = np.column_stack([(raw - centre) / spread, np.ones(len(raw))])
        width = raw.shape[1]
        precisions = [np.append(np.full(width, width / s**2), 1 / (4 + s**2)) for s in PRIOR_SCALES]
        fits = [fit_logistic(inputs, self.truth, precision) for precision in precisions]
        best = int(np.argmin([cost for _, cost in fits]))
        held_out = np.empty_like(self.truth)
        for fold in np.unique(self.folds):
            out = self.folds == fold
            fold_weights, _ = fit_logistic(inputs[~out], self.truth[~out], precisions[best])
            held_out[out] = log_probabilities(inputs[out], fold_weights)

        slopes = fits[best][0][:-1] / spread[:, None]
        weights = np.zeros((len(detectors) + self.statistics.shape[1] + 1, slopes.shape[1]))
        weights[-1] = fits[best][0][-1] - centre @ slopes
        if mixing is None:
            weights[:width] = slopes
        else:
            weights[:-1] = mixing @ slopes
        loss = -float(np.maximum((held_out * self.truth).sum(axis=1), -6).sum())
        return FittedGate(Gate(detectors, kind, weights), held_out, loss)


def _confidence(log_probabilities: FloatArray) -> float:
    return float(
        (log_probabilities - log_probabilities.mean(axis=1, keepdims=True)).std(axis=0).mean()
    )


class Trait(NamedTuple):
    kinds: list[BoolArray]  # over the distinct items: the top level and, of three, the bottom
    held_out: FloatArray  # each set's standardised count, by a trait found without that set


def find_trait(sample: Sample, taken: BoolArray) -> Trait:
    """The trait whose count best predicts ``taken``: which sets took the branch."""
    rng = sample.rng()
    folds = np.argsort(np.argsort(taken, kind="stable")) % TRAIT_FOLDS
    left_out = np.tile(np.arange(TRAIT_FOLDS + 1), RESAMPLES)  # the last fold is empty
    seen = (folds[:, None] != left_out).astype(float)
    resampled = seen * rng.exponential(size=seen.shape)
    resampled[:, -TRAIT_FOLDS - 1 :] = seen[:, -TRAIT_FOLDS - 1 :]

    least, held_out = np.full(TRAIT_FOLDS + 1, np.inf), np.zeros(sample.n_sets)
    kinds: list[BoolArray] = []
    carried: dict[tuple[float, ...], FloatArray] = {}
    for items in _bases(sample):
        means = _standardised(sample.averaging @ items)
        rough = _regress(means, taken - taken.mean(), resampled)
        price = COST_PER_COORDINATE * items.shape[1]
        for start in LEVELS:
            begin = rough.copy()
            if start in carried and sample.space.wide:  # go on from the best in fewer dimensions
                begin[:, : TRAIT_FOLDS + 1] = 0
                begin[: len(carried[start]), : TRAIT_FOLDS + 1] = carried[start]
            if start in LEVELS[:2]:
                natural = _natural(sample, items, means, start, taken, seen)
                begin[:, TRAIT_FOLDS + 1 : 2 * (TRAIT_FOLDS + 1)] = natural
            levels, values, ended = _sharpen(sample, items, means, begin, start, taken, seen)
            counts = _standardised(sample.averaging @ values)
            losses = _losses(counts, taken)
            # A fold may choose only among its own starts; the final choice may take any.
            costs = np.where(
                left_out == np.arange(TRAIT_FOLDS + 1)[:, None], (losses * seen).sum(0), np.inf
            )
            costs[TRAIT_FOLDS] = losses.sum(axis=0)
            winners, scores = costs.argmin(axis=1), costs.min(axis=1) + price
            carried[start] = ended[:, winners]
            for fold in np.flatnonzero(scores < least):
                held_out[folds == fold] = counts[folds == fold, winners[fold]]
            if scores[TRAIT_FOLDS] < least[TRAIT_FOLDS]:
                best = levels[:, winners[TRAIT_FOLDS]]
                kinds = [best == len(start) - 1, best == 0][: len(start) - 1]
            least = np.minimum(least, scores)
    return Trait(kinds, held_out)


def _natural(
    sample: Sample,
    items: FloatArray,
    means: FloatArray,
    start: tuple[float, ...],
    taken: BoolArray,
    seen: FloatArray,
) -> FloatArray:
    """For each fold, the direction of the best trait among those found without using the picks."""
    axes = np.eye(items.shape[1], min(items.shape[1], 32), dtype=np.float32)
    blind = np.zeros((sample.n_sets, axes.shape[1]))
    _, values, directions = _sharpen(sample, items, means, axes, start, taken, blind)
    correlation = _standardised(sample.averaging @ values).T @ (
        (taken - taken.mean())[:, None] * seen
    )
    best = np.abs(correlation[:, : TRAIT_FOLDS + 1]).argmax(axis=0)
    return directions[:, best] * np.where(correlation[best, np.arange(TRAIT_FOLDS + 1)] < 0, -1, 1)


def _bases(sample: Sample) -> Iterator[FloatArray]:
    """Whitened coordinates, in as many dimensions as the number of sets can pin down."""
    most = max(sample.n_sets // SETS_PER_COORDINATE, 32)
    if sample.space.wide:
        items = whiten(sample.items[:, : RANKS[-1]], most).astype(np.float32)
        yield from (items[:, :rank] for rank in sorted({min(r, items.shape[1]) for r in RANKS}))
        return
    yield whiten(sample.items, sample.items.shape[1]).astype(np.float32)
    ramped = expanded(sample.items, sample.expansions[0])
    if ramped.shape[1] <= most:
        yield whiten(ramped, most).astype(np.float32)


def _standardised(columns: FloatArray) -> FloatArray:
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)


def _unit(directions: FloatArray) -> FloatArray:
    return (directions / (np.linalg.norm(directions, axis=0) + 1e-12)).astype(np.float32)


def _regress(means: FloatArray, target: FloatArray, weightings: FloatArray) -> FloatArray:
    ridge = 0.6 * means.shape[1] * np.eye(means.shape[1])
    fits = [
        np.linalg.solve(means.T * w @ means + ridge, means.T * w @ target) for w in weightings.T
    ]
    return _unit(np.column_stack(fits))


def _sharpen(
    sample: Sample,
    items: FloatArray,
    means: FloatArray,
    directions: FloatArray,
    start: tuple[float, ...],
    taken: BoolArray,
    seen: FloatArray,
) -> tuple[np.ndarray, FloatArray, FloatArray]:
    """Each item's level, that level's value, and the direction, with one column per start."""
    centres = np.tile(np.array(start, dtype=np.float32)[:, None], directions.shape[1])
    offset = 2.5 * np.log(taken.mean() / (1 - taken.mean()))
    rate = np.clip(len(taken) / 300, 0.4, 0.7)  # few sets would rate it towards their noise
    for step in range(STEPS + SETTLING):
        projections = items @ directions
        levels = np.zeros(projections.shape, dtype=np.int8)
        for edge in (centres[1:] + centres[:-1]) / 2:
            levels += projections > edge
        values = np.zeros_like(projections)
        for level, centre in enumerate(centres):
            members = (levels == level).astype(np.float32)
            total = np.einsum("ij,ij->j", members, projections)
            centre[:] = (total + 0.1 * centre) / (np.einsum("ij->j", members) + 0.1)
            values += members * centre
        towards = items.T @ values / len(items)
        if step < STEPS:
            wrong = taken[:, None] - expit(4 * _standardised(sample.averaging @ values) + offset)
            # Taking off half the old direction doubles the step, which otherwise crawls.
            towards += (
                means.T @ (wrong * seen) * rate / np.maximum(seen.sum(axis=0), 1) - directions / 2
            )
        directions = _unit(towards)
    return levels, values, directions


def _losses(counts: FloatArray, taken: BoolArray) -> FloatArray:
    """Each set's loss under each column's best threshold and slope, from a coarse grid."""
    share = 1 - taken.mean()
    ordered = np.sort(counts, axis=0)
    place = int(np.clip(round(share * len(counts)), 1, len(counts) - 1))
    margins = (counts - (ordered[place - 1] + ordered[place]) / 2) * np.where(taken, 1, -1)[:, None]
    losses = np.logaddexp(0, -np.multiply.outer([0.3, 1, 2, 4, 8, 16], margins))
    return losses[losses.sum(axis=1).argmin(axis=0), :, np.arange(counts.shape[1])].T

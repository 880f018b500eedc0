"""Telling from a set's items which branch applies, having seen one answer per set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from subsetlab.core.learners.setaware.logistic import fit_logistic, log_chances
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import (
    Detector,
    FittedDetector,
    as_detector,
    fit_scorer,
)
from subsetlab.core.learners.setaware.traits import find_trait
from subsetlab.core.types import FloatArray, IndexArray

GATE_FOLDS = 8
SHARPNESS = 2.0
FEWEST_FOR_TRAITS = 16  # sets
TALLIES = ("share", "count", "any")
MUST_GAIN = 2.0  # nats of held-out evidence that a later kind of gate needs over an earlier
SPREADS = (0.3, 1.0, 3.0, 10.0, 30.0)  # prior standard deviations of the log-odds


@dataclass(frozen=True)
class Gate:
    """A logistic regression on what the detectors find in the set, and on its statistics."""

    detectors: tuple[Detector, ...]
    tally: str
    weights: FloatArray  # of the tallies, the statistics and a constant

    def chances(self, coordinates: FloatArray) -> FloatArray:
        found = [tally(self.tally, one.log_odds(coordinates)) for one in self.detectors]
        inputs = np.concatenate([found, statistics(coordinates), [1]])
        return np.exp(log_chances(inputs[None], self.weights))[0]

    def pulls(self, coordinates: FloatArray) -> FloatArray:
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
    held_out: FloatArray  # log chances of each branch, for each training set
    loss: float


def tally(kind: str, log_odds: FloatArray) -> FloatArray:
    """For each column of log-odds, a detector's, what it finds in the set."""
    if kind == "any":
        return expit(log_odds.max(axis=0))
    return _votes(log_odds).sum(axis=0) / (len(log_odds) if kind == "share" else 1)


def _votes(log_odds: FloatArray) -> FloatArray:
    """Sharper than chances, or faint doubts about many strangers would add up to a majority."""
    return expit(SHARPNESS * log_odds)


def statistics(coordinates: FloatArray) -> FloatArray:
    summaries = [summary(coordinates, axis=0) for summary in (np.mean, np.std, np.min, np.max)]
    return np.concatenate([*summaries, [np.log(len(coordinates))]])


def fit_gate(sample: Sample, branches: IndexArray, experts: Sequence[FittedDetector]) -> FittedGate:
    problem = _Problem(sample, branches)
    best = problem.constant()
    for trial in problem.trials(experts):
        if trial.loss < best.loss - MUST_GAIN:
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
        if self.sample.n_sets >= FEWEST_FOR_TRAITS:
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
            tallies = [tally(kind, one) for one in sample.split(log_odds)]
            return self.fit(detectors, kind, np.array(tallies), None)

        held_out = np.column_stack([one.held_out for one in found])
        kinds = [kind for kind in TALLIES if kind != "count" or np.ptp(sample.sizes)]
        fits = [fit(kind, held_out) for kind in kinds]
        best = min(fits, key=lambda one: one.loss + MUST_GAIN * (one.gate.tally != "share"))
        if not sample.recites:
            return best
        familiar = np.column_stack([one.scorer.log_odds(sample.items) for one in detectors])
        familiar = familiar[sample.rows]
        loss = min(best.loss, fit(best.gate.tally, familiar).loss)
        if best.gate.tally == "any":
            return best._replace(loss=loss)

        # Errors on strangers shift every set alike, so the fit has taken them for its threshold.
        errors = (_votes(held_out) - _votes(familiar)) @ best.gate.weights[: len(detectors)]
        errors *= sample.sizes.mean() if best.gate.tally == "count" else 1
        shifts = [np.bincount(sample.families[sample.rows], one) / len(one) for one in errors.T]
        variance = 2 * np.square(shifts).sum(axis=1).mean()
        caution = (1 + np.pi / 8 * variance) ** -0.5
        gate = replace(best.gate, weights=caution * best.gate.weights)
        return FittedGate(gate, log_softmax(caution * best.held_out, axis=1), loss)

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
        caution = _boldness(fair.held_out) / max(_boldness(fitted.held_out), 1e-9)
        if caution >= 1:
            return fitted._replace(loss=fair.loss)
        return fair._replace(gate=replace(fitted.gate, weights=fitted.gate.weights * caution))

    def one_statistic(self) -> FittedGate:
        spread = self.statistics.std(axis=0)
        width = self.sample.items.shape[1]
        usable = (spread > 1e-9) & (np.arange(len(spread)) % width < 32)
        centred = (self.statistics - self.statistics.mean(axis=0)) / np.maximum(spread, 1e-9)
        telling = np.abs(centred.T @ self.truth).max(axis=1) * usable
        mixing = np.eye(len(spread), 1, -int(telling.argmax()))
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
        """``raw`` holds the detectors' tallies or, with ``mixing``, mixtures of the statistics."""
        centre, spread = raw.mean(axis=0), np.maximum(raw.std(axis=0), 1e-9)
        inputs = np.column_stack([(raw - centre) / spread, np.ones(len(raw))])
        width = raw.shape[1]
        precisions = [np.append(np.full(width, width / s**2), 1 / (4 + s**2)) for s in SPREADS]
        fits = [fit_logistic(inputs, self.truth, precision) for precision in precisions]
        best = int(np.argmin([cost for _, cost in fits]))
        held_out = np.empty_like(self.truth)
        for fold in np.unique(self.folds):
            out = self.folds == fold
            fold_weights, _ = fit_logistic(inputs[~out], self.truth[~out], precisions[best])
            held_out[out] = log_chances(inputs[out], fold_weights)

        slopes = fits[best][0][:-1] / spread[:, None]
        weights = np.zeros((len(detectors) + self.statistics.shape[1] + 1, slopes.shape[1]))
        weights[-1] = fits[best][0][-1] - centre @ slopes
        if mixing is None:
            weights[:width] = slopes
        else:
            weights[:-1] = mixing @ slopes
        loss = -float(np.maximum((held_out * self.truth).sum(axis=1), -6).sum())
        return FittedGate(Gate(detectors, kind, weights), held_out, loss)


def _boldness(log_chances: FloatArray) -> float:
    return float((log_chances - log_chances.mean(axis=1, keepdims=True)).std(axis=0).mean())

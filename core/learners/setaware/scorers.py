"""Linear or curved SVMs that judge one item at a time, calibrated on what they did not see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from subsetlab.core.learners.setaware.curves import Bends, Bumps, with_curves
from subsetlab.core.learners.setaware.logistic import fit_logistic, log_chances
from subsetlab.core.learners.setaware.margins import Demands, solve, tune
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.space import Smoother, smoother
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

ROUNDS = 4
BIAS_FEATURE = 3.0  # large, so that the bias is hardly regularised
USUAL_SLOPE = 3.0  # log-odds per unit of margin, believed until held-out items say otherwise
MUST_GAIN = 6.0  # nats of held-out evidence


@dataclass(frozen=True)
class Scorer:
    curves: Bends | Bumps | None
    weights: FloatArray
    bias: float

    def log_odds(self, coordinates: FloatArray) -> FloatArray:
        return with_curves(coordinates, self.curves) @ self.weights + self.bias


class FittedScorer(NamedTuple):
    scorer: Scorer
    held_out: FloatArray  # log-odds of every showing, from the fold that left it out
    loss: float  # in nats, counting each distinct item once

    def clearly_beats(self, other: "FittedScorer") -> bool:
        return self.loss < 0.97 * other.loss - MUST_GAIN


def fit_scorer(
    sample: Sample, labels: BoolArray, among: BoolArray | None = None, two_level: bool = False
) -> FittedScorer:
    """Learn ``labels`` from the showings ``among``, with curves only if they earn their place.

    ``two_level`` asks for scores that bunch at two values, which a detector's correction relies
    on. With wide features, least squares gives those.
    """
    among = np.ones(len(labels), dtype=bool) if among is None else among
    liked, shown = int(labels[among].sum()), int(among.sum())
    if liked in (0, shown):
        bias = 12.0 if liked else -12.0
        constant = Scorer(None, np.zeros(sample.items.shape[1]), bias)
        return FittedScorer(constant, np.full(len(labels), bias), 0.0)

    problem = _Problem(sample, labels, among, exact=two_level and sample.space.wide)
    best = problem.fit(None)
    for curves in sample.curves:
        if best.loss > MUST_GAIN:
            trial = problem.fit(curves)
            if trial.clearly_beats(best):
                best = trial
    return best


class _Problem:
    """The showings, merged where item, fold and label all agree."""

    def __init__(self, sample: Sample, labels: BoolArray, among: BoolArray, exact: bool) -> None:
        self.sample, self.exact = sample, exact
        self.showing_folds = sample.folds(labels, among)
        codes = (sample.rows * FOLDS + self.showing_folds) * 2 + labels
        codes, repeats = np.unique(codes[among], return_counts=True)
        self.used, self.rows = np.unique(codes // (2 * FOLDS), return_inverse=True)
        self.folds: IndexArray = codes // 2 % FOLDS
        self.labels: BoolArray = codes % 2 == 1
        self.weights = repeats * len(codes) / repeats.sum()
        if sample.space.wide:
            self.weights *= len(self.used) / len(codes)

    def demands(self, kept: BoolArray) -> Demands:
        """Both classes weigh the same, which keeps the folds' biases comparable."""
        labels, weights = self.labels[kept], self.weights[kept]
        signs = np.where(labels, 1.0, -1.0)
        share = np.bincount(labels, weights, minlength=2) / max(weights.sum(), 1e-9)
        entries = (signs, self.rows[kept], np.arange(len(signs) + 1))
        return Demands(
            sparse.csr_array(entries, shape=(len(signs), len(self.used))),
            BIAS_FEATURE * signs[:, None],
            weights / (2 * share[labels.astype(int)]),
            self.exact,
        )

    def calibrate(self, scores: FloatArray) -> tuple[float, float, float]:
        """Platt's slope and offset for held-out scores, and the loss that is left."""
        tallies = self.weights[:, None] * np.column_stack([~self.labels, self.labels])
        disliked, liked = tallies.sum(axis=0)
        inputs = np.column_stack([scores, np.ones(len(scores))])
        prior = np.array([[USUAL_SLOPE], [np.log(liked / disliked)]])
        # A fold with one class to learn from says nothing about the scorer.
        sound = np.array([len(set(self.labels[self.folds != f])) == 2 for f in range(FOLDS)])
        tallies *= sound[self.folds, None]
        weights, _ = fit_logistic(inputs, tallies, np.array([0.3, 0.3]), prior)
        if weights[0, 0] < 0.05:  # keep the order of the items, but claim nothing for it
            weights = np.array([[0.05], prior[1]])
        loss = -(tallies * log_chances(inputs, weights)).sum()
        return float(weights[0, 0]), float(weights[1, 0]), float(loss)

    def fit(self, curves: Bends | Bumps | None) -> FittedScorer:
        everything = with_curves(self.sample.items, curves)
        items = everything[self.used]

        def scores(of: FloatArray, weights: FloatArray) -> FloatArray:
            return of @ weights[:, :-1].T + BIAS_FEATURE * weights[:, -1]

        def held_out(weights: FloatArray) -> FloatArray:
            return scores(items, weights)[self.rows, self.folds]

        tuned = tune(
            items,
            [self.demands(self.folds != fold) for fold in range(FOLDS)],
            lambda weights: self.calibrate(held_out(weights))[2] / self.weights.sum(),
            self.sample.C,
        )
        slope, offset, loss = self.calibrate(held_out(tuned.weights))
        w = solve(items, self.demands(self.folds >= 0), tuned.C, tuned.weights.mean(axis=0))
        scorer = Scorer(curves, slope * w[:-1], float(slope * BIAS_FEATURE * w[-1] + offset))
        per_showing = scores(everything, tuned.weights)[self.sample.rows, self.showing_folds]
        return FittedScorer(scorer, slope * per_showing + offset, loss)


@dataclass(frozen=True)
class Correction:
    """Moves each item's score by the error that a ridge regression on the rest of its set predicts.

    A scorer errs alike on items that look alike: all of a stranger's photographs may score a
    little high. Within one set that shows, since the scores should sit at two levels.
    """

    low: float  # the usual log-odds of an item without the label
    high: float
    slope: float = 1.0
    offset: float = 0.0

    def apply(self, log_odds: FloatArray, from_others: Smoother) -> FloatArray:
        corrected = log_odds
        for _ in range(ROUNDS):
            errors = self.low + (self.high - self.low) * expit(corrected) - log_odds
            corrected = log_odds + from_others(errors)
        return self.slope * corrected + self.offset


@dataclass(frozen=True)
class Detector:
    scorer: Scorer
    correction: Correction | None
    centred: bool = False  # whether items are measured from their set's mean

    def log_odds(self, coordinates: FloatArray) -> FloatArray:
        """For the items of one set."""
        if self.centred:
            coordinates = coordinates - coordinates.mean(axis=0)
        alone = self.scorer.log_odds(coordinates)
        return self.correction.apply(alone, smoother(coordinates)) if self.correction else alone


class FittedDetector(NamedTuple):
    detector: Detector
    held_out: FloatArray  # log-odds of every showing


def as_detector(
    sample: Sample, fitted: FittedScorer, labels: BoolArray, among: BoolArray
) -> FittedDetector:
    """The scorer, with a correction unless that predicts held-out ``labels`` clearly worse."""
    plain = FittedDetector(Detector(fitted.scorer, None), fitted.held_out)
    if not sample.space.wide or labels[among].all() or not labels[among].any():
        return plain
    low, high = (float(fitted.held_out[among & side].mean()) for side in (~labels, labels))
    sets = zip(sample.split(fitted.held_out), sample.smoothers, strict=True)
    corrected = np.concatenate([Correction(low, high).apply(*one) for one in sets])

    inputs = np.column_stack([corrected, np.ones(len(corrected))])[among]
    tallies = np.eye(2)[labels[among].astype(int)] * len(sample.items) / len(sample.rows)
    unchanged = np.array([[1.0], [0.0]])
    weights, _ = fit_logistic(inputs, tallies, np.array([4.0, 1.0]), unchanged)
    before = -(tallies * log_chances(fitted.held_out[among, None], unchanged[:1])).sum()
    if -(tallies * log_chances(inputs, weights)).sum() > 1.05 * before + 3:
        return plain
    slope, offset = map(float, weights[:, 0])
    detector = Detector(fitted.scorer, Correction(low, high, slope, offset))
    return FittedDetector(detector, slope * corrected + offset)

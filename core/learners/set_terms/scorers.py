"""SVMs that score one item at a time, calibrated by cross-validation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from subsetlab.core.learners.set_terms.features import RBF, Ramps, expanded
from subsetlab.core.learners.set_terms.linear import (
    Labels,
    fit_logistic,
    fit_svm,
    log_probabilities,
    tune_svm,
)
from subsetlab.core.learners.set_terms.sample import FOLDS, Sample, Smoother, smoother
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

ROUNDS = 4
BIAS_FEATURE = 3.0  # large, so that the bias is hardly regularised
PRIOR_SLOPE = 3.0  # log-odds per unit of margin
MIN_GAIN = 6.0  # nats of held-out evidence


@dataclass(frozen=True)
class Scorer:
    expansion: Ramps | RBF | None
    weights: FloatArray
    bias: float

    def log_odds(self, coordinates: FloatArray) -> FloatArray:
        return expanded(coordinates, self.expansion) @ self.weights + self.bias


class FittedScorer(NamedTuple):
    scorer: Scorer
    held_out: FloatArray  # log-odds of every observation, from the fold that left it out
    loss: float  # in nats, counting each distinct item once

    def clearly_beats(self, other: "FittedScorer") -> bool:
        return self.loss < 0.97 * other.loss - MIN_GAIN


def fit_scorer(
    sample: Sample, labels: BoolArray, among: BoolArray | None = None, two_level: bool = False
) -> FittedScorer:
    """A scorer of ``labels``, from the observations ``among``. It is linear unless that is worse.

    ``two_level`` asks for scores that bunch at two values, which a detector's correction relies
    on. With wide features, least squares gives those.
    """
    among = np.ones(len(labels), dtype=bool) if among is None else among
    liked, shown = int(labels[among].sum()), int(among.sum())
    if liked in (0, shown):
        bias = 12.0 if liked else -12.0
        constant = Scorer(None, np.zeros(sample.items.shape[1]), bias)
        return FittedScorer(constant, np.full(len(labels), bias), 0.0)

    problem = _Problem(sample, labels, among, least_squares=two_level and sample.space.wide)
    best = problem.fit(None)
    for expansion in sample.expansions:
        if best.loss > MIN_GAIN:
            trial = problem.fit(expansion)
            if trial.clearly_beats(best):
                best = trial
    return best


class _Problem:
    """The observations, merged where item, fold and label all agree."""

    def __init__(
        self, sample: Sample, labels: BoolArray, among: BoolArray, least_squares: bool
    ) -> None:
        self.sample, self.least_squares = sample, least_squares
        self.observation_folds = sample.folds(labels, among)
        codes = (sample.rows * FOLDS + self.observation_folds) * 2 + labels
        codes, repeats = np.unique(codes[among], return_counts=True)
        self.used, self.rows = np.unique(codes // (2 * FOLDS), return_inverse=True)
        self.folds: IndexArray = codes // 2 % FOLDS
        self.labels: BoolArray = codes % 2 == 1
        self.weights = repeats * len(codes) / repeats.sum()
        if sample.space.wide:
            self.weights *= len(self.used) / len(codes)

    def balanced(self, kept: BoolArray) -> Labels:
        """Both classes weigh the same, which keeps the folds' biases comparable."""
        labels, weights = self.labels[kept], self.weights[kept]
        share = np.bincount(labels, weights, minlength=2) / max(weights.sum(), 1e-9)
        weights = weights / (2 * share[labels.astype(int)])
        return Labels(self.rows[kept], np.where(labels, 1.0, -1.0), weights, self.least_squares)

    def calibrate(self, scores: FloatArray) -> tuple[float, float, float]:
        """Platt's slope and offset for held-out scores, and the loss that is left."""
        counts = self.weights[:, None] * np.column_stack([~self.labels, self.labels])
        disliked, liked = counts.sum(axis=0)
        inputs = np.column_stack([scores, np.ones(len(scores))])
        prior = np.array([[PRIOR_SLOPE], [np.log(liked / disliked)]])
        # A fold with one class to learn from says nothing about the scorer.
        sound = np.array([len(set(self.labels[self.folds != f])) == 2 for f in range(FOLDS)])
        counts *= sound[self.folds, None]
        weights, _ = fit_logistic(inputs, counts, np.array([0.3, 0.3]), prior)
        if weights[0, 0] < 0.05:  # keep the order of the items, but claim nothing for it
            weights = np.array([[0.05], prior[1]])
        loss = -(counts * log_probabilities(inputs, weights)).sum()
        return float(weights[0, 0]), float(weights[1, 0]), float(loss)

    def fit(self, expansion: Ramps | RBF | None) -> FittedScorer:
        inputs = expanded(self.sample.items, expansion)
        inputs = np.column_stack([inputs, np.full(len(inputs), BIAS_FEATURE)])
        items = inputs[self.used]

        def held_out(weights: FloatArray) -> FloatArray:
            return (items @ weights.T)[self.rows, self.folds]

        tuned = tune_svm(
            items,
            [self.balanced(self.folds != fold) for fold in range(FOLDS)],
            lambda weights: self.calibrate(held_out(weights))[2] / self.weights.sum(),
            self.sample.C,
        )
        slope, offset, loss = self.calibrate(held_out(tuned.weights))
        w = fit_svm(items, self.balanced(self.folds >= 0), tuned.C, tuned.weights.mean(axis=0))
        scorer = Scorer(expansion, slope * w[:-1], float(slope * BIAS_FEATURE * w[-1] + offset))
        values = (inputs @ tuned.weights.T)[self.sample.rows, self.observation_folds]
        return FittedScorer(scorer, slope * values + offset, loss)


@dataclass(frozen=True)
class Correction:
    """Moves each item's score by the error that a ridge regression on the rest of its set predicts.

    A scorer errs alike on items that look alike: all photographs of a new person may score a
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
    held_out: FloatArray  # log-odds of every observation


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
    counts = np.eye(2)[labels[among].astype(int)] * len(sample.items) / len(sample.rows)
    unchanged = np.array([[1.0], [0.0]])
    weights, _ = fit_logistic(inputs, counts, np.array([4.0, 1.0]), unchanged)
    before = -(counts * log_probabilities(fitted.held_out[among, None], unchanged[:1])).sum()
    if -(counts * log_probabilities(inputs, weights)).sum() > 1.05 * before + 3:
        return plain
    slope, offset = map(float, weights[:, 0])
    detector = Detector(fitted.scorer, Correction(low, high, slope, offset))
    return FittedDetector(detector, slope * corrected + offset)

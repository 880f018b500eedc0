"""An item scorer that corrects itself on the set it is shown.

A scorer errs in the same way on items that look alike: all of a stranger's photographs may
score a little high. Within one set that shows, since the scores should sit at two levels. So
each item's score is moved by the error that a ridge regression on the *other* items predicts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from subsetlab.core.learners.setaware.odds import fit_odds, log_chances
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer, Scorer
from subsetlab.core.learners.setaware.space import Smoother, smoother
from subsetlab.core.types import BoolArray, FloatArray

ROUNDS = 4


@dataclass(frozen=True)
class Correction:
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
    weights, _ = fit_odds(inputs, tallies, np.array([4.0, 1.0]), unchanged)
    before = -(tallies * log_chances(fitted.held_out[among, None], unchanged[:1])).sum()
    if -(tallies * log_chances(inputs, weights)).sum() > 1.05 * before + 3:
        return plain
    slope, offset = map(float, weights[:, 0])
    detector = Detector(fitted.scorer, Correction(low, high, slope, offset))
    return FittedDetector(detector, slope * corrected + offset)

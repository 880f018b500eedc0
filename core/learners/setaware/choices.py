"""What every kind of model offers, and the simplest kind: items judged alone."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit

from subsetlab.core.learners.setaware.evidence import f1_by_set, may_be_luck
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer, Scorer
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

FAINT = 0.02  # keeps the order of the scores, but lets no item be ruled out by them


class Chooser(Protocol):
    def scores(self, coordinates: FloatArray, size: int | None = None) -> FloatArray:
        """A score for each item of one set, positive exactly for those chosen."""


class Candidate(NamedTuple):
    chooser: Chooser
    held_out: list[BoolArray]  # its choice from each training set, made without that set's picks


def best_first(scores: FloatArray) -> IndexArray:
    return np.argsort(-scores, kind="stable")


def signed(scores: FloatArray, chosen: IndexArray) -> FloatArray:
    """Shift the scores so that zero falls between the chosen items and the rest."""
    mask = np.zeros(len(scores), dtype=bool)
    mask[chosen] = True
    lowest_in = scores[mask].min() if mask.any() else scores.max() + 1
    highest_out = scores[~mask].max() if not mask.all() else scores.min() - 1
    shifted = scores - (lowest_in + highest_out) / 2
    return np.where(mask, np.maximum(shifted, 1e-9), np.minimum(shifted, -1e-9))


@dataclass(frozen=True)
class Alone:
    """Picks each item whose log-odds pass a threshold, whatever else is shown."""

    scorer: Scorer
    threshold: float

    def scores(self, coordinates: FloatArray, size: int | None = None) -> FloatArray:
        scores = self.scorer.log_odds(coordinates) - self.threshold
        return scores if size is None else signed(scores, best_first(scores)[:size])


def fit_alone(sample: Sample, fitted: FittedScorer) -> Candidate:
    """The item scorer, trusted less if its lead over picking everything may be luck."""
    candidate = _thresholded(sample, fitted.scorer, fitted.held_out)
    if may_be_luck(sample, f1_by_set(sample, candidate.held_out)):
        base = float(logit(np.clip(sample.picked.mean(), 1e-6, 1 - 1e-6)))
        scorer = fitted.scorer
        faint = Scorer(scorer.curves, FAINT * scorer.weights, base + FAINT * (scorer.bias - base))
        return _thresholded(sample, faint, base + FAINT * (fitted.held_out - base))
    return candidate


def _thresholded(sample: Sample, scorer: Scorer, held_out: FloatArray) -> Candidate:
    """With calibrated chances, F1 is highest when the threshold is half that highest F1."""
    chances = np.sort(expit(held_out))[::-1]
    best_f1 = (2 * np.cumsum(chances) / (np.arange(len(chances)) + 1 + chances.sum())).max()
    threshold = float(logit(best_f1 / 2)) if sample.picked.any() else 0.0
    return Candidate(Alone(scorer, threshold), sample.split(held_out > threshold))

"""What every kind of model offers, the simplest kind, and when a richer one does better."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logit, stdtrit

from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import FittedScorer, Scorer
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

CONFIDENCE = 0.975
FAMILY_LUCK = 0.45  # how far one family can move the share of the shortfall that a model removes
FAINT = 0.02  # keeps the order of the scores, but lets no item be ruled out by them


class Chooser(Protocol):
    def scores(self, coordinates: FloatArray, size: int | None = None) -> FloatArray:
        """A score for each item of one set, positive exactly for those chosen."""


class Candidate(NamedTuple):
    chooser: Chooser
    held_out: list[BoolArray]  # its choice from each training set, made without that set's picks
    chances: FloatArray | None = None  # of each showing, likewise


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


def clearly_positive(gains: FloatArray, worthwhile: float) -> bool:
    """Whether paired gains, one per set, are large enough to matter and pass a t-test."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(worthwhile, stdtrit(len(gains) - 1, CONFIDENCE) * error))


def f1_by_set(
    sample: Sample, chosen: list[BoolArray], hits: FloatArray | None = None
) -> FloatArray:
    """``hits`` replaces the number of chosen items that were picked."""
    mask = np.concatenate(chosen)
    both = np.bincount(sample.owner, mask) + sample.counts
    found = np.bincount(sample.owner, mask & sample.picked) if hits is None else hits
    return np.where(both > 0, 2 * found / np.maximum(both, 1), 1)


def may_be_luck(sample: Sample, f1: FloatArray) -> bool:
    """Whether a lead over picking everything is too slight to hold on other items.

    When the same items recur, many sets are not much evidence: what counts is the number of
    families that the items come from.
    """
    if not sample.recites or not sample.picked.any():
        return False
    everything = (2 * sample.counts / (sample.counts + sample.sizes)).mean()
    needed = (1 - everything) * FAMILY_LUCK / np.sqrt(sample.families.max() + 1)
    return bool(f1.mean() - everything < needed)

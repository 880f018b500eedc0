"""Calibrated probabilities for a whole collection, and an estimate of the matches not yet seen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.record import Grid
from subsetlab.core.cycle.training import Features, unlabelled_rows
from subsetlab.core.learners.registry import FINDER, LEARNERS
from subsetlab.core.types import BoolArray, FloatArray

_FOLDS = 5
_SCORES = np.linspace(-15, 15, 121)  # the curves are tabulated at these
_SLOPES, _SHIFTS = np.geomspace(0.3, 6, 25), np.linspace(-6, 6, 49)
_USUAL_SLOPE, _SLOPE_SPREAD = 1.8, 0.4  # the spread is of its logarithm
_USUAL_SHIFT, _SHIFT_SPREAD = 0.7, 1.2  # above 0, as Finder counts unseen items against a match
# The share of labels that no score explains: slips, and matches of a kind not met yet.
_UNEXPLAINED = np.array([0, *np.geomspace(1e-4, 0.1, 7)])
_UNEXPLAINED_PRIOR = np.array([0.65, *[0.05] * 7])
_DRAWS = 2000


class Estimate(NamedTuple):
    """A count: the median, and the ends of a 90% range."""

    middle: int
    low: int
    high: int


class Calibrated(NamedTuple):
    probabilities: FloatArray  # (n,); held out where there is a label, NaN without features
    remaining: Estimate  # of the matches among the candidates without a label


def finder_scores(
    features: Features,
    labels: Mapping[int, bool],
    hint: FloatArray | None = None,
    held_out: bool = False,
) -> FloatArray:
    """Finder's log-odds (n,), given the ``labels`` of some rows; NaN without features.

    With ``held_out``, those rows' own scores are cross-validated.
    """
    rows = np.array(sorted(labels, key=lambda row: (labels[row], row)), np.intp)
    picked, items = np.array([labels[row] for row in rows], bool), features.matrix[rows]
    unlabelled = features.matrix[unlabelled_rows(features.ready, rows.tolist())]
    model = LEARNERS[FINDER].build()
    model.set_params(hint=hint, feature_groups=features.groups, unlabelled=unlabelled)

    def score(matrix: FloatArray, trained_on: BoolArray) -> FloatArray:
        model.fit_items(items[trained_on], picked[trained_on])
        return np.asarray(matrix @ model.coef_.astype(np.float32) + model.intercept_, float)

    scores, fold = score(features.matrix, np.ones(len(rows), bool)), np.arange(len(rows)) % _FOLDS
    for number in np.unique(fold) if held_out else ():
        # With its only match held out, a model could not know what a match is.
        if picked[fold != number].any() or not picked.any():
            scores[rows[fold == number]] = score(items[fold == number], fold != number)
    return np.where(features.ready, scores, np.nan)


def calibrate(
    features: Features,
    labels: Mapping[int, bool],
    candidates: BoolArray,
    hint: FloatArray | None = None,
) -> Calibrated:
    """Each row's probability of being a match, given the ``labels`` of some rows.

    Finder's cross-validated scores are mapped to probabilities by a sigmoid (Platt, 1999),
    averaged over the posterior of its slope and shift.
    """
    scores = finder_scores(features, labels, hint, held_out=True)
    rows, picked = np.array(list(labels), np.intp), np.array(list(labels.values()), bool)
    unseen = candidates & ~np.isnan(scores)
    unseen[rows] = False
    curves, posterior = _posterior(scores[rows], picked)
    probabilities = np.interp(scores, _SCORES, posterior.sum(axis=0) @ curves)
    # Those without features yet are a fair sample, so they hold as many matches as the others.
    everything = candidates.sum() - candidates[rows].sum()
    counts = _histogram(scores[unseen]) * everything / max(unseen.sum(), 1)
    return Calibrated(probabilities, _remaining(counts, curves, posterior))


def widened(remaining: Estimate, answered: Sequence[Grid], unseen: int) -> Estimate:
    """With a range that reaches as far as the search's last rate of finds could go on.

    Grids full of matches do not show where the matches end, so the model cannot know. But the
    ``unseen`` items all rank below the second half of the last grid, so they are no richer.
    """
    dealt = [grid for grid in answered if grid.shown.sampler not in ("review", "imported")]
    if not dealt or (last := dealt[-1]).shown.sampler != "likeliest":
        return remaining
    rate = last.example.mask[len(last.items) // 2 :].mean()
    return remaining._replace(high=max(remaining.high, round(rate * unseen)))


def _posterior(scores: FloatArray, picked: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Sigmoids (curves, scores), and the probability (unexplained shares, curves) of each."""
    slopes, shifts = (each.ravel() for each in np.meshgrid(_SLOPES, _SHIFTS))
    curves = 1 / (1 + np.exp(-(np.outer(slopes, _SCORES) + shifts[:, None]).clip(-30, 30)))
    observed = _UNEXPLAINED[:, None, None] * (1 - 2 * curves) + curves
    log = np.log(observed) @ _histogram(scores[picked])
    log += np.log1p(-observed) @ _histogram(scores[~picked])
    log -= (np.log(slopes / _USUAL_SLOPE) / _SLOPE_SPREAD) ** 2 / 2
    log -= ((shifts - _USUAL_SHIFT) / _SHIFT_SPREAD) ** 2 / 2
    posterior = np.exp(log - log.max()) * _UNEXPLAINED_PRIOR[:, None]
    return curves, posterior / posterior.sum()


def _histogram(scores: FloatArray) -> FloatArray:
    nearest = np.interp(scores, _SCORES, np.arange(len(_SCORES))).round().astype(np.intp)
    return np.bincount(nearest, minlength=len(_SCORES)).astype(float)


def _remaining(counts: FloatArray, curves: FloatArray, posterior: FloatArray) -> Estimate:
    rng = np.random.default_rng(0)
    drawn = rng.choice(posterior.size, _DRAWS, p=posterior.ravel())
    share, curve = np.unravel_index(drawn, posterior.shape)
    rates = curves[curve] + _UNEXPLAINED[share, None] * (1 - curves[curve])
    totals = rng.binomial(counts.round().astype(int), rates).sum(axis=1)
    return Estimate(*(int(each) for each in np.quantile(totals, [0.5, 0.05, 0.95]).round()))

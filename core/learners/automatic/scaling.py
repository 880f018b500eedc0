"""How much each feature, and each group of features, counts in the distance between items."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.learners.scaling import column_moments
from subsetlab.core.learners.validation import MAX_COLUMNS
from subsetlab.core.types import FloatArray

MAX_WEIGHED = 200  # items, on which the groups are weighed
GROUP_RATIOS = (4.0, 32.0)  # by which one group may outweigh the others
ODDS_AGAINST_RATIO = 1.0  # the log prior odds against each, beside equal weights
NOISE_RATIOS = np.geomspace(0.003, 10, 8)  # of the noise's variance to the signal's


@dataclass(frozen=True)
class Scaling:
    """Under it, the training items have mean 0 and a mean squared length of 1."""

    mean: FloatArray
    scale: FloatArray

    def apply(self, items: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            points = items - self.mean
            points /= self.scale
        return np.clip(points, -1e6, 1e6, out=points)


def fit_scaling(observations: Observations, groups: tuple[int, ...] = ()) -> Scaling:
    """``groups`` are the widths of the kinds of features, which the picks weigh.

    A table's columns weigh the same. Those of a long descriptor keep their proportions, since its
    faint ones are mostly noise, unless a few dwarf the rest as mixed units do.
    """
    mean, spread = column_moments(observations.items)
    edges = np.cumsum(groups[:-1], dtype=int)
    shares = [_shares(part, len(groups) > 1) for part in np.split(spread, edges)]
    if len(shares) > 1:
        chosen = observations.most_shown(MAX_WEIGHED)
        points = _scaling(mean, spread, np.hstack(shares)).apply(observations.items[chosen])
        weights = _group_weights(np.hsplit(points, edges), _liking(observations)[chosen])
        shares = list(map(np.multiply, shares, weights))
    return _scaling(mean, spread, np.hstack(shares))


def selective(scaling: Scaling, observations: Observations) -> Scaling:
    """Features weigh more by what chance cannot explain of their χ² for a slope or for a peak."""
    points, liking = scaling.apply(observations.items), _liking(observations)
    deviations = points.std(axis=0) * (scaling.scale < np.finfo(float).max)
    points /= np.where(deviations > 0, deviations, np.inf)
    distance = np.abs(points)
    slope, peak = liking @ points, liking @ distance / np.maximum(distance.std(axis=0), 0.1)
    chi_square = np.maximum(slope**2, peak**2) / len(liking)
    relevance = 1 + np.maximum(
        chi_square - np.log(2 * max(int(np.count_nonzero(deviations)), 1)), 0
    )
    return _scaling(scaling.mean, deviations * scaling.scale, deviations**2 * relevance)


def effective_count(shares: FloatArray) -> float:
    """The number of equal shares that would be as evenly spread as these."""
    return float(shares.sum() ** 2 / max(shares @ shares, 1e-300))


def _shares(spread: FloatArray, descriptor: bool) -> FloatArray:
    """Each feature's share of its group's variance, once scaled."""
    shares, count = (spread / (spread.max() or 1)) ** 2, np.count_nonzero(spread)
    if count <= MAX_COLUMNS or (not descriptor and effective_count(shares) < count / 16):
        shares = 1.0 * (spread > 0)
    return shares / (shares.sum() or 1)


def _scaling(mean: FloatArray, spread: FloatArray, shares: FloatArray) -> Scaling:
    """The scaling that gives each feature its share. One that never varies is ignored."""
    scale = spread * np.sqrt(shares.sum() / np.maximum(shares, 1e-100))
    return Scaling(mean, np.where(spread > 0, scale, np.finfo(float).max))


def _liking(observations: Observations) -> FloatArray:
    """How much more each item was picked than the rest of its sets, standardised."""
    shares = observations.set_means(observations.picked * 1.0)[observations.owner]
    totals = np.bincount(observations.rows, observations.picked - shares)
    liking = totals / np.bincount(observations.rows)
    return (liking - liking.mean()) / max(liking.std(), 1e-9)


def _group_weights(parts: list[FloatArray], liking: FloatArray) -> FloatArray:
    """A weight for each part's columns: the mean over weightings, by their evidence.

    That is the evidence of a ridge regression on ``liking``, over a range of noise levels.
    """
    grams, count = np.array([part @ part.T for part in parts]), len(parts)
    ratios = np.vstack([np.ones(count), *(ratio ** np.eye(count) for ratio in GROUP_RATIOS)])
    evidence = []
    for weights in ratios / ratios.mean(axis=1, keepdims=True):
        values, vectors = np.linalg.eigh(np.tensordot(weights, grams, 1))
        variances = np.maximum(values, 0) + NOISE_RATIOS[:, None]
        misfit = ((liking @ vectors) ** 2 / variances).sum(axis=1) + 1e-9
        costs = len(liking) * np.log(misfit) + np.log(variances).sum(axis=1)
        evidence.append(np.logaddexp.reduce(-costs / 2))
    beliefs = softmax(evidence - ODDS_AGAINST_RATIO * (ratios.max(axis=1) > 1))
    return np.exp(beliefs @ np.log(ratios))

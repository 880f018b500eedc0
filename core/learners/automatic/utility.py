"""What an item is worth whatever it is shown with: a Gaussian process with several terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from subsetlab.core.learners.automatic.observations import Observations, item_keys
from subsetlab.core.learners.automatic.posterior import Prior, fit_posterior
from subsetlab.core.learners.setaware.curves import Bends, fit_bends
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress

TERMS = ("smooth", "item", "linear", "neighbours", "bends", "level")
PERSONAL_SHARE = 0.5
MOST_LANDMARKS = 640
MOST_AXES, MOST_NEIGHBOURHOODS = 64, 24
MOST_NAMED = 16  # features that are taken to mean something alone
MOST_STANDARDISED = 128
SHARPNESS = 0.5  # of the smooth kernel, unless the features are few
PROBIT_TO_LOGIT = 1.7


class Hypothesis(NamedTuple):
    """A prior over utilities. The most probable, given the picks, is used."""

    variances: tuple[float, ...]  # of each term, before any picks are seen; noise has variance 1
    strength: float  # how many well-measured weights those are worth
    selective: bool  # whether a few features may matter far more than the rest
    power: float  # of the distance in the smooth kernel: 2 is Gaussian, and 1 has heavier tails
    odds_against: tuple[float, float]  # logarithms, beside taste: for one person, and for several


TASTE = Hypothesis((0.4, 0.6, 0.03, 0.3, 0.1, 2.0), 20.0, False, 1.0, (0.0, 0.0))
RULE = Hypothesis((1.0, 0.3, 50.0, 0.3, 3.0, 50.0), 2.0, False, 2.0, (4.0, 4.0))
# Its odds are long because it weighs features on the very picks that it is judged by.
SELECTIVE_RULE = RULE._replace(selective=True, odds_against=(7.5, 20.0))


@dataclass(frozen=True)
class Scaling:
    """Under it, the training items have mean 0 and a mean squared length of 1."""

    mean: FloatArray
    scale: FloatArray

    def apply(self, items: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.clip((items - self.mean) / self.scale, -1e6, 1e6)


def fit_scaling(observations: Observations, selective: bool) -> Scaling:
    """If ``selective``, features weigh more the more clearly the picks depend on them.

    Otherwise a table's columns weigh the same. Those of a long descriptor keep their proportions,
    since its faint ones are mostly noise, unless a few dwarf the rest as mixed units do.
    """
    # Dividing by the largest value first keeps the squares of extreme units finite.
    unit = np.maximum(np.abs(observations.items).max(axis=0), np.finfo(float).tiny)
    shrunk = observations.items / unit
    mean, spread = shrunk.mean(axis=0), shrunk.std(axis=0)
    varies, scale = spread > 1e-12, np.full(len(unit), np.finfo(float).max)
    if varies.any():
        standard = (shrunk[:, varies] - mean[varies]) / spread[varies]
        spread = (spread * unit)[varies]
        shares = (spread / spread.max()) ** 2
        if len(shares) <= MOST_STANDARDISED or _effective_count(shares) < len(shares) / 16:
            shares = np.ones(len(shares))
        if selective:
            shares *= _relevance(standard, observations)
        scale[varies] = spread * np.sqrt(shares.sum() / np.maximum(shares, 1e-100))
    return Scaling(mean * unit, scale)


def _effective_count(shares: FloatArray) -> float:
    return float(shares.sum() ** 2 / max(shares @ shares, 1e-300))


def _relevance(standard: FloatArray, observations: Observations) -> FloatArray:
    """1, plus what chance cannot explain of each feature's χ² for a slope or for a peak."""
    surprise = (
        observations.picked - observations.set_means(observations.picked * 1.0)[observations.owner]
    )
    liking = np.bincount(observations.rows, surprise) / np.bincount(observations.rows)
    liking = (liking - liking.mean()) / max(liking.std(), 1e-9)
    distance = np.abs(standard)
    slope, peak = liking @ standard, liking @ distance / np.maximum(distance.std(axis=0), 0.1)
    chi_square = np.maximum(slope**2, peak**2) / len(liking)
    return 1 + np.maximum(chi_square - np.log(2 * len(slope)), 0)


@dataclass(frozen=True)
class Basis:
    """The functions of an item that its utility is a weighted sum of."""

    scaling: Scaling
    landmarks: FloatArray  # scaled training items
    keys: np.ndarray  # of the landmarks
    sharpness: float
    power: float
    bends: Bends

    @cached_property
    def _squared_lengths(self) -> FloatArray:
        return (self.landmarks**2).sum(axis=1)

    def functions(self, items: FloatArray) -> list[FloatArray]:
        """A block of columns for each of ``TERMS``."""
        points = self.scaling.apply(items)
        products = points @ self.landmarks.T
        ours, theirs = (points**2).sum(axis=1)[:, None], self._squared_lengths
        same = item_keys(items)[:, None] == self.keys
        squares = np.where(same, 0, np.maximum(ours + theirs - 2 * products, 0))
        return [
            np.exp(-np.minimum((self.sharpness * squares) ** (self.power / 2), 50)),
            same,
            points,
            np.maximum(products, 0) / np.sqrt(np.maximum(ours * theirs, 1e-12)),
            self.bends.expand(points),
            np.ones((len(items), 1)),
        ]


@dataclass(frozen=True)
class Utility:
    basis: Basis
    weights: tuple[FloatArray, ...]  # for each term: a row for anyone, then one for each person

    def of(self, items: FloatArray, row: int) -> FloatArray:
        blocks = zip(self.basis.functions(items), self.weights, strict=True)
        return np.sum([block @ weights[row] for block, weights in blocks], axis=0)


class FittedUtility(NamedTuple):
    utility: Utility
    held_out: FloatArray  # of each observation, learned without its set
    variance: float  # of those
    novelty: float  # the further variance of an item that was never shown
    personal: FloatArray  # the variance of each term in one person's departure from the rest
    evidence: float  # the log probability of each pick given the others, summed
    strays: BoolArray


def named_features(points: FloatArray) -> IndexArray:
    """All of a few features; of many, those that carry a good share of the relevance."""
    shares = points.var(axis=0)
    least = 0 if np.count_nonzero(shares > 1e-100) <= MOST_NAMED else 1 / MOST_NAMED
    return np.flatnonzero(shares > max(least, 1e-100))


def fit_utility(
    observations: Observations,
    hypothesis: Hypothesis,
    known: FloatArray | None = None,
    progress: Progress = no_progress,
) -> FittedUtility:
    """With ``known``, each item's utility to others, it learns a departure from that."""
    scaling = fit_scaling(observations, hypothesis.selective)
    points, shown = scaling.apply(observations.items), np.bincount(observations.rows)
    chosen = np.argsort(-shown, kind="stable")[:MOST_LANDMARKS]
    sharpness = max(SHARPNESS, 3 / max(_effective_count(points.var(axis=0)), 1))
    bends = fit_bends(points, named_features(points))
    basis = Basis(
        scaling, points[chosen], observations.keys[chosen], sharpness, hypothesis.power, bends
    )
    blocks = np.split(observations.items, range(2048, len(points), 2048))

    # Each term's functions are mixed into a few columns, whose weights are independent.
    smooth, _, linear, neighbours, *_ = basis.functions(observations.items[chosen])
    values, vectors = eigh(smooth, driver="evd")
    values, every = np.maximum(values, 0), len(chosen) == len(points)
    nugget = 0.01 if every else 0.05
    if not every and shown.max() == 1:
        values, vectors = values[values > 1e-3], vectors[:, values > 1e-3]
    mixings = [
        vectors / (values + nugget),
        nugget * vectors / (values + nugget),
        _axes(linear, vectors, MOST_AXES),
        _axes(neighbours, vectors, MOST_NEIGHBOURHOODS),
        np.eye(len(bends.columns)),
    ]
    parts = [[f @ m for f, m in zip(basis.functions(x), mixings, strict=False)] for x in blocks]
    smooth, item, *rest = (np.vstack(part) for part in zip(*parts, strict=True))
    means = [part.mean(axis=0) for part in rest]
    spreads = [max(np.sqrt(part.var(axis=0).sum()), 1e-3) for part in rest]
    rest = [(part - mean) / spread for part, mean, spread in zip(rest, means, spreads, strict=True)]
    design = np.hstack([smooth + item, *rest, np.ones((len(points), 1))])
    term = np.repeat([1, 2, 3, 4, 5], [len(values), *map(len, means), 1])
    loadings = 1.0 * (term == np.arange(len(TERMS))[:, None])
    loadings[0, : len(values)] = values
    if not every:
        loadings[0], loadings[1] = loadings[0] + nugget * loadings[1], 0

    usuals = np.outer((1, PERSONAL_SHARE), hypothesis.variances)
    shared, personal = (Prior(loadings, usual, usual, hypothesis.strength) for usual in usuals)
    known = np.zeros(len(points)) if known is None else known
    fit = fit_posterior(
        design[observations.rows],
        observations,
        shared,
        personal,
        known[observations.rows],
        progress,
    )

    shared, personal, _ = fit.priors
    variances = np.array([shared.variances, *[personal.variances] * (len(fit.weights) - 1)])
    nuggets = variances[:, 1:2] / variances[:, :1] if every else nugget
    duals = (fit.weights[:, term == 1] / (values + nuggets)) @ vectors.T
    weights, level = [duals, nuggets * duals], fit.weights[:, -1:]
    for number, (mixing, mean, spread) in enumerate(zip(mixings[2:], means, spreads, strict=True)):
        mixed = fit.weights[:, term == number + 2] / spread
        weights.append(mixed @ mixing.T)
        level = level - mixed @ mean[:, None]
    totals = tuple(np.vstack([part[0], part[0] + part[1:]]) for part in (*weights, level))
    unseen = np.mean(1 / (vectors**2 @ (1 / shared.of_weights[term == 1])))
    novelty = float(unseen * (shown[observations.rows] > 1).mean())
    return FittedUtility(
        Utility(basis, totals),
        fit.held_out,
        fit.variance,
        novelty,
        personal.variances,
        fit.evidence,
        fit.strays,
    )


def _axes(block: FloatArray, vectors: FloatArray, most: int) -> FloatArray:
    """Orthonormal directions that hold most of the variance of a block's rows."""
    if block.shape[1] <= most:
        return np.eye(block.shape[1])
    return np.linalg.qr((block - block.mean(axis=0)).T @ vectors[:, -most:])[0]

"""An item's utility, whatever it is shown with: a Gaussian process with several terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from subsetlab.core.learners.automatic.hints import HintPrior
from subsetlab.core.learners.automatic.observations import LabelledSet, Observations, item_keys
from subsetlab.core.learners.automatic.posterior import BATCH, Fit, Posterior, Prior, fit_posterior
from subsetlab.core.learners.automatic.scaling import Scaling, effective_count, selective
from subsetlab.core.learners.automatic.vocabulary import Vocabulary
from subsetlab.core.learners.set_terms.features import Ramps, fit_ramps, unit_rows
from subsetlab.core.types import FloatArray, IndexArray, Progress, no_progress

TERMS = ("smooth", "item", "linear", "neighbours", "ramps", "level")
PERSONAL_HINT = 0.02  # the variance of one person's departure from a hint's weight
PERSONAL_SHARE = 0.5
MAX_LANDMARKS = 640
MAX_AXES, MAX_WORD_AXES, MAX_NEIGHBOURHOODS = 64, 32, 24
MAX_RAMPS = 16  # features that get a piecewise linear function of their own
SHARPNESS = 0.5  # of the smooth kernel, unless the features are few
NUGGET = 0.05  # the item term's variance over the smooth term's, where it cannot be learned


class Hypothesis(NamedTuple):
    """A prior over utilities. The most probable, given the picks, is used."""

    variances: tuple[float, ...]  # of each term, before any picks are seen; noise has variance 1
    words: float  # the same, of the part of the linear term that lies along the vocabulary
    strength: float  # of those variances, in well-measured weights
    hint_unit: float  # an apt hint's weight, for each standard deviation along it
    slope_spread: float  # the prior deviation of the slope from utility to log-odds
    selective: bool  # whether a few features may matter far more than the rest
    robust: bool  # whether a pick that contradicts the rest is more likely a slip than a taste
    power: float  # of the distance in the smooth kernel: 2 is Gaussian, and 1 has heavier tails
    odds_against: tuple[float, float]  # logarithms, beside taste: for one person, and for several


TASTE = Hypothesis(
    (0.4, 0.6, 0.3, 0.3, 0.1, 2.0),
    words=0.2,
    strength=20.0,
    hint_unit=0.4,
    slope_spread=0.4,
    selective=False,
    robust=False,
    power=1.0,
    odds_against=(0, 0),
)
RULE = Hypothesis(
    (1.0, 0.3, 50.0, 0.3, 3.0, 50.0),
    words=10.0,
    strength=2.0,
    hint_unit=2.0,
    slope_spread=1.0,
    selective=False,
    robust=True,
    power=2.0,
    odds_against=(3, 4),
)
# Its odds are long because it weighs features on the very picks that it is judged by.
SELECTIVE_RULE = RULE._replace(selective=True, odds_against=(7, 20))


@dataclass(frozen=True)
class Basis:
    """The functions of an item that its utility is a weighted sum of."""

    scaling: Scaling
    landmarks: FloatArray  # scaled training items
    keys: np.ndarray  # of the landmarks
    sharpness: float
    power: float
    ramps: Ramps

    @cached_property
    def _squared_lengths(self) -> FloatArray:
        return (self.landmarks**2).sum(axis=1)

    def raw_landmarks(self) -> FloatArray:
        """The landmarks as raw features, to within rounding."""
        return self.landmarks * self.scaling.scale + self.scaling.mean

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
            self.ramps.transform(points),
            np.ones((len(items), 1)),
        ]


@dataclass(frozen=True)
class Utility:
    basis: Basis
    weights: tuple[FloatArray, ...]  # for each term: a row for anyone, then one for each person

    def of(self, items: FloatArray, row: int) -> FloatArray:
        """The utility of each item, under one row of the weights."""
        blocks = zip(self.basis.functions(items), self.weights, strict=True)
        return np.sum([block @ weights[row] for block, weights in blocks], axis=0)


@dataclass(frozen=True)
class Design:
    """Mixes the basis functions into the columns of the regression, whose priors are independent.

    The columns are those of each explicit term (linear, neighbours, ramps), a constant, and those
    of the kernel, which is the smooth term plus ``nugget`` times the item term. The first of the
    linear columns are the hints, then praise and the vocabulary's axes.
    """

    basis: Basis
    mixings: tuple[FloatArray, ...]  # for each explicit term: (its functions, its columns)
    centre: FloatArray  # of the explicit columns
    kernel_mixing: FloatArray  # (landmarks, the kernel's columns)
    nugget: float

    def rows(self, items: FloatArray) -> FloatArray:
        """The design matrix, (items, columns)."""
        design = np.empty((len(items), len(self.centre) + 1 + self.kernel_mixing.shape[1]))
        for start in range(0, len(items), BATCH):
            batch = slice(start, start + BATCH)
            design[batch] = self.mixed(self.basis.functions(items[batch]))
        return design

    def mixed(self, functions: list[FloatArray]) -> FloatArray:
        """The design matrix, from the items' basis functions."""
        smooth, item, *rest, ones = functions
        explicit = np.hstack(list(map(np.matmul, rest, self.mixings))) - self.centre
        return np.hstack([explicit, ones, (smooth + self.nugget * item) @ self.kernel_mixing])

    def term_weights(self, weights: FloatArray) -> list[FloatArray]:
        """For each of ``TERMS``, the weights of its functions, from those of the columns."""
        explicit, level, kernel = np.split(weights, [len(self.centre), len(self.centre) + 1])
        parts = np.split(explicit, np.cumsum([mixing.shape[1] for mixing in self.mixings[:-1]]))
        smooth, level = self.kernel_mixing @ kernel, level - explicit @ self.centre
        return [smooth, self.nugget * smooth, *map(np.matmul, self.mixings, parts), level]


@dataclass(frozen=True)
class OnlineUtility:
    """One person's utility, with what it takes to learn from more sets under the same prior."""

    design: Design
    posterior: Posterior
    amplitude: float  # the prior variance of the smooth term
    kernel_variances: FloatArray  # the prior variance of each of the kernel's columns
    hint_units: FloatArray  # each hint's weight if it were apt

    @property
    def hint_weights(self) -> FloatArray:
        """Each hint's weight, as a share of an apt one's."""
        return self.posterior.mean[: len(self.hint_units)] / self.hint_units

    def utility(self) -> Utility:
        weights = self.design.term_weights(self.posterior.mean)
        return Utility(self.design.basis, tuple(term[None] for term in weights))

    def updated(self, example: LabelledSet) -> "OnlineUtility":
        """After one more set. The order of its items makes no difference."""
        order = np.lexsort((example.picked, item_keys(example.items)))
        items, picked = example.items[order].astype(float), example.picked[order]
        grown = self._with_landmarks(items)
        posterior = grown.posterior
        for start in range(0, len(items), BATCH):
            batch = slice(start, start + BATCH)
            rows = grown.design.rows(items[batch])
            posterior = posterior.updated(rows, picked[batch], example.targeted)
        return replace(grown, posterior=posterior)

    def _with_landmarks(self, items: FloatArray) -> "OnlineUtility":
        """New items become landmarks while there is room, by Gram-Schmidt on the kernel."""
        design, basis = self.design, self.design.basis
        keys, first = np.unique(item_keys(items), return_index=True)
        new = items[first[~np.isin(keys, basis.keys)][: MAX_LANDMARKS - len(basis.keys)]]
        if not len(new):
            return self
        landmarks = np.vstack([basis.landmarks, basis.scaling.apply(new)])
        basis = replace(basis, landmarks=landmarks, keys=np.append(basis.keys, item_keys(new)))
        smooth, item, *_ = basis.functions(new)
        to_old, to_new = np.hsplit(smooth + design.nugget * item, [len(design.basis.keys)])
        columns = to_old @ design.kernel_mixing
        covariance = columns * self.kernel_variances  # of the new items with the old weights
        values, vectors = eigh(self.amplitude * to_new - covariance @ columns.T)
        values = np.maximum(values, self.amplitude * design.nugget)
        added = np.vstack([-design.kernel_mixing @ covariance.T, self.amplitude * np.eye(len(new))])
        padding = (0, len(new)), (0, 0)
        kernel = np.hstack([np.pad(design.kernel_mixing, padding), added @ (vectors / values)])
        linear, neighbours, ramps = design.mixings
        mixings = linear, np.pad(neighbours, padding), ramps
        return replace(
            self,
            design=replace(design, basis=basis, mixings=mixings, kernel_mixing=kernel),
            posterior=self.posterior.extended(values),
            kernel_variances=np.append(self.kernel_variances, values),
        )


class FittedUtility(NamedTuple):
    utility: Utility
    online: OnlineUtility  # of the shared weights
    fit: Fit
    novelty: float  # the kernel's further variance for an item that was never shown


def fit_utility(
    observations: Observations,
    hypothesis: Hypothesis,
    scaling: Scaling,
    hints: FloatArray | None = None,
    vocabulary: Vocabulary | None = None,
    offset: FloatArray | None = None,
    progress: Progress = no_progress,
) -> FittedUtility:
    """The posterior utility; with ``offset``, each item's utility to others, the difference."""
    shown, chosen = np.bincount(observations.rows), observations.most_shown(MAX_LANDMARKS)
    scaling = selective(scaling, observations) if hypothesis.selective else scaling
    basis = _fit_basis(observations, scaling, hypothesis.power, chosen)
    functions, complete = basis.functions(observations.items[chosen]), len(chosen) == len(shown)
    smooth, _, linear, neighbours, ramps, _ = functions
    values, vectors = eigh(smooth, driver="evd")
    values = np.maximum(values, 0)
    if not complete and shown.max() == 1:
        values, vectors = values[values > 1e-3], vectors[:, values > 1e-3]
    along = _hint_columns(scaling, hints)
    given, words, of_words = along.shape[1], along[:, :0], hypothesis.words
    if vocabulary:
        words = _word_columns(scaling, vocabulary, linear, vectors)
        # As far as the picks have weighed SigLIP 2 above the other features.
        of_words *= (
            max(np.square(linear[:, -vocabulary.groups[-1] :]).sum(axis=1).mean(), 0.01) ** 2
        )
        if not hypothesis.robust:  # a taste may follow praise, and a rule does not
            along = np.hstack([along, _hint_columns(scaling, vocabulary.praise[None])])
    count = along.shape[1]
    mixings = (
        np.hstack([along, words, _axes(linear, vectors, MAX_AXES)]),
        _axes(neighbours, vectors, MAX_NEIGHBOURHOODS),
        np.eye(ramps.shape[1]),
    )
    widths = [mixing.shape[1] for mixing in mixings]
    design = Design(basis, mixings, np.zeros(sum(widths)), vectors / (values + NUGGET), NUGGET)
    rows = (
        design.mixed(functions)[np.argsort(chosen)] if complete else design.rows(observations.items)
    )

    # Each explicit term is centred, and scaled to a total variance of 1. After TERMS come the
    # vocabulary, and a term for each hint.
    term = np.repeat([2, 3, 4, 5, 0], [*widths, 1, len(values)])  # each column's place in TERMS
    term[:count] = len(TERMS) + 1 + np.arange(count)
    term[count : count + words.shape[1]] = len(TERMS)
    explicit, terms = rows[:, : sum(widths)], term[: sum(widths)]
    spreads = np.maximum(np.sqrt(np.bincount(terms, explicit.var(axis=0))), 1e-3)[terms]
    explicit /= spreads
    centre = explicit.mean(axis=0)
    explicit -= centre
    scaled = map(np.divide, mixings, np.split(spreads, np.cumsum(widths[:-1])))
    design = replace(design, mixings=tuple(scaled), centre=centre)

    # If every item is a landmark, the kernel's columns are its eigenvectors whatever the nugget,
    # so the item term can have a variance of its own.
    loadings = 1.0 * (term == np.arange(len(TERMS) + 1 + count)[:, None])
    loadings[:2, term == 0] = (values, values**0) if complete else (values + NUGGET, 0 * values)
    of_hints = [PERSONAL_HINT / PERSONAL_SHARE] * count
    initial = np.outer((1, PERSONAL_SHARE), [*hypothesis.variances, of_words, *of_hints])
    shared, personal = (Prior(loadings, each, each, hypothesis.strength) for each in initial)
    offset = np.zeros(len(shown)) if offset is None else offset
    priors = shared, personal, HintPrior.initial(hypothesis.hint_unit, count, given)
    fit = fit_posterior(rows, observations, *priors, offset, hypothesis.robust, progress)

    def under(prior: Prior) -> Design:
        nugget = prior.variances[1] / prior.variances[0] if complete else NUGGET
        return replace(design, kernel_mixing=vectors / (values + nugget), nugget=nugget)

    shared, common, own = fit.priors.shared, under(fit.priors.shared), under(fit.priors.personal)
    by_row = common.term_weights(fit.weights[0]), *map(own.term_weights, fit.weights[1:])
    weights = tuple(
        np.array([anyone, *(anyone + each for each in people)])
        for anyone, *people in zip(*by_row, strict=True)
    )
    kernel_variances = shared.of_weights[term == 0]
    units = np.full(given, hypothesis.hint_unit)
    unseen = np.mean(1 / (vectors**2 @ (1 / kernel_variances)))
    return FittedUtility(
        Utility(basis, weights),
        OnlineUtility(common, fit.posterior, shared.variances[0], kernel_variances, units),
        fit,
        float(unseen),
    )


def hinted_utility(hints: FloatArray) -> Utility:
    """The utility before any picks: the sum of an item's positions along the (k, d) ``hints``."""
    width, none = hints.shape[1], np.empty((1, 0))
    scaling, ramps = Scaling(np.zeros(width), np.ones(width)), fit_ramps(hints, np.arange(0))
    basis = Basis(scaling, hints[:0], item_keys(hints[:0]), SHARPNESS, TASTE.power, ramps)
    return Utility(basis, (none, none, hints.sum(axis=0)[None], none, none, np.zeros((1, 1))))


def _hint_columns(scaling: Scaling, hints: FloatArray | None) -> FloatArray:
    """(d, k) unit directions that order scaled items as the hints order raw ones."""
    if hints is None:
        return np.empty((len(scaling.scale), 0))
    return unit_rows(unit_rows(hints) * _relative_scale(scaling)).T


def _word_columns(
    scaling: Scaling, vocabulary: Vocabulary, points: FloatArray, vectors: FloatArray
) -> FloatArray:
    """(d, k) directions that hold most of the variance of the scaled ``points``' word scores."""
    width = vocabulary.axes.shape[1]
    axes = (vocabulary.axes * _relative_scale(scaling)[-width:]).T
    leading = axes @ _axes(points[:, -width:] @ axes, vectors, MAX_WORD_AXES)
    return np.pad(leading / (np.abs(leading).max() or 1), ((points.shape[1] - width, 0), (0, 0)))


def _relative_scale(scaling: Scaling) -> FloatArray:
    scale = np.where(scaling.scale < np.finfo(float).max, scaling.scale, 0)
    return scale / (scale.max() or 1)


def _fit_basis(
    observations: Observations, scaling: Scaling, power: float, landmarks: IndexArray
) -> Basis:
    points = scaling.apply(observations.items)
    shares = np.einsum("ij,ij->j", points, points) / len(points)
    sharpness = max(SHARPNESS, 3 / max(effective_count(shares), 1))
    # Ramps go to all of a few features; of many, to those with a good share of the variance.
    least = 1e-100 if np.count_nonzero(shares > 1e-100) <= MAX_RAMPS else 1 / MAX_RAMPS
    ramps = fit_ramps(points, np.flatnonzero(shares > least))
    keys = observations.keys[landmarks]
    return Basis(scaling, points[landmarks], keys, sharpness, power, ramps)


def _axes(block: FloatArray, vectors: FloatArray, most: int) -> FloatArray:
    """Orthonormal directions that hold most of the variance of a block's rows."""
    if block.shape[1] <= most:
        return np.eye(block.shape[1])
    return np.linalg.qr((block - block.mean(axis=0)).T @ vectors[:, -most:])[0]

"""Bayesian probit regression with weights for everyone, for each person and for each set.

    P(picked) = ε + (1 − 2ε) Φ(x·(w + v_person) + b_set)

Expectation propagation approximates the posterior. Between its sweeps, MacKay's fixed point moves
the prior variances, and the label noise ε, towards the highest evidence.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, block_diag, lapack
from scipy.special import ndtr

from subsetlab.core.learners.automatic.hints import HintPrior
from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.types import BoolArray, FloatArray, Progress

SWEEPS = 10
DAMPING = 0.8
LABEL_NOISE, LABEL_NOISE_STRENGTH = 0.01, 50  # its prior mean, and that mean's weight in picks
SET_VARIANCE = 0.3
MAX_NOISE = 0.2
NOISE_INFLATION, NOISE_DECAY = 8.0, 0.7  # in a robust fit
BATCH = 1024  # rows that are handled at once


@dataclass(frozen=True)
class Prior:
    """Weight r has the variance Σ_term variances[term] · loadings[term, r]."""

    loadings: FloatArray
    initial: FloatArray  # each term's variance before any picks are seen
    variances: FloatArray
    strength: float = 2.0  # of the initial variances, in well-measured weights

    @property
    def of_weights(self) -> FloatArray:
        return self.variances @ self.loadings

    def updated(self, squared_slopes: FloatArray, curvatures: FloatArray) -> "Prior":
        """One step of MacKay's, from the log evidence's derivatives in each weight's mean."""
        squares = self.variances**2 * (self.loadings @ squared_slopes)
        measured = self.variances * (self.loadings @ np.maximum(curvatures, 0))
        variances = (squares + self.strength * self.initial) / (measured + self.strength)
        return replace(self, variances=variances)


class Priors(NamedTuple):
    shared: Prior
    personal: Prior
    sets: Prior


class Sites(NamedTuple):
    """For each pick, the Gaussian observation of its utility that stands in for it."""

    precision: FloatArray
    shift: FloatArray  # the observed value times the precision

    @classmethod
    def initial(cls, picked: BoolArray) -> "Sites":
        return cls(np.full(len(picked), 0.3), picked - 0.5)

    def updated(
        self, picked: BoolArray, mean: FloatArray, variance: FloatArray, noise: float
    ) -> "Sites":
        """One damped step of moment matching, from each utility's moments given the other picks."""
        signs = np.where(picked, 1.0, -1.0)
        margin = signs * mean / np.sqrt(1 + variance)
        density = np.exp(-np.minimum(margin**2, 200) / 2) / np.sqrt(2 * np.pi * (1 + variance))
        slope = signs * (1 - 2 * noise) * density / _likelihood(margin, noise)
        curvature = slope * (slope + mean / (1 + variance))
        precision = np.maximum(curvature / np.maximum(1 - curvature * variance, 1e-3), 1e-5)
        shift = slope + precision * (mean + variance * slope)
        return Sites(
            self.precision + DAMPING * (precision - self.precision),
            self.shift + DAMPING * (shift - self.shift),
        )


def _likelihood(margin: FloatArray, noise: float) -> FloatArray:
    return noise + (1 - 2 * noise) * ndtr(margin)


@dataclass(frozen=True)
class Posterior:
    """The Gaussian posterior of w, to which further sets can be added one at a time."""

    mean: FloatArray
    covariance: FloatArray
    label_noise: float
    set_variance: float

    def extended(self, variances: FloatArray) -> "Posterior":
        """With more weights, on which no earlier pick depends."""
        mean = np.append(self.mean, np.zeros(len(variances)))
        return replace(self, mean=mean, covariance=block_diag(self.covariance, np.diag(variances)))

    def updated(self, design: FloatArray, picked: BoolArray, targeted: bool) -> "Posterior":
        """After one more set, whose items have the rows of ``design``. It costs O(items · D²)."""
        cross, expected = design @ self.covariance, design @ self.mean
        kernel = cross @ design.T + (0 if targeted else self.set_variance)
        sites = Sites.initial(picked)
        for sweep in range(SWEEPS):
            unit, targets = np.sqrt(sites.precision), sites.shift / sites.precision
            root = _inverse_root(unit[:, None] * kernel * unit)
            whitened = root @ (unit * (targets - expected))
            if sweep < SWEEPS - 1:
                explained = 1 - (root**2).sum(axis=0)
                cavity = _cavity(targets, unit, whitened @ root, explained)
                sites = sites.updated(picked, *cavity, self.label_noise)
        gain = (root * unit) @ cross
        mean, covariance = self.mean + whitened @ gain, self.covariance - gain.T @ gain
        return replace(self, mean=mean, covariance=covariance)


class Fit(NamedTuple):
    posterior: Posterior
    weights: FloatArray  # w, then each person's v if there are several
    priors: Priors
    held_out: FloatArray  # each observation's x·(w + v), learned without its set
    variance: float  # of such a prediction, on average
    evidence: float  # the log probability of each pick given the others, summed
    mislabelled: BoolArray  # the observations that are probably noise


def fit_posterior(
    design: FloatArray,
    data: Observations,
    shared: Prior,
    personal: Prior,
    hints: HintPrior,
    offset: FloatArray,
    robust: bool,
    progress: Progress,
) -> Fit:
    """``design`` has x for each distinct item, and ``offset`` a fixed part of its utility.

    The first columns, and the last terms of ``shared``, are those of the ``hints``.

    The likelihood is not log-concave, and a wide prior has a local optimum that bends to fit the
    mislabelled picks. A ``robust`` fit avoids it by updating the sites as if ε were larger: high
    at first, then a multiple of its estimate. The evidence always uses the estimate itself.
    """
    set_variance, fixed, count = np.array([SET_VARIANCE]), offset, len(hints.means)
    priors = Priors(shared, personal, Prior(np.ones((1, 1)), set_variance, set_variance))
    sites, noise = Sites.initial(data.picked), LABEL_NOISE
    assumed = MAX_NOISE if robust else noise
    for sweep in range(SWEEPS):
        progress(sweep / SWEEPS, "Learning each item's utility")
        variances = np.append(priors.shared.variances[: -count or None], hints.variances)
        priors = priors._replace(shared=replace(priors.shared, variances=variances))
        offset = (fixed + design[:, :count] @ hints.means)[data.rows]
        targets = sites.shift / sites.precision - offset
        fit = Regression(design, targets, sites.precision, data, priors)
        mean, variance = _cavity(targets + offset, fit.unit, fit.residuals, fit.explained)
        margin = np.where(data.picked, mean, -mean) / np.sqrt(1 + variance)
        likelihood = _likelihood(margin, noise)
        flipped = noise * ndtr(-margin) / likelihood
        if sweep < SWEEPS - 1:
            sites = sites.updated(data.picked, mean, variance, assumed)
            priors = fit.updated_priors()
            slopes, curvatures = fit.slopes.sum(axis=0)[:count], fit.shared_curvature[:count]
            hints = hints.updated(slopes, curvatures, len(data.rows))
            expected = flipped.sum() + LABEL_NOISE * LABEL_NOISE_STRENGTH
            noise = min(expected / (len(flipped) + LABEL_NOISE_STRENGTH), MAX_NOISE)
            inflated = min(max(NOISE_INFLATION * noise, NOISE_DECAY * assumed), MAX_NOISE)
            assumed = inflated if robust else noise
    weights = fit.weights()
    weights[0, :count] += hints.means
    return Fit(
        Posterior(weights[0], fit.root.T @ fit.root, assumed, float(priors.sets.variances[0])),
        weights,
        priors,
        offset + fit.without_each_set(),
        float(variance.mean()),
        float(np.log(likelihood).sum()),
        assumed * ndtr(-margin) > _likelihood(margin, assumed) / 2,
    )


class Regression:
    """The exact posterior given Gaussian observations, which are scaled to unit noise.

    The weights of a person or a set are integrated out, block by block. That leaves the
    observations with the precision I − BBᵀ − QQᵀ, where B is block diagonal and Q is due to w.
    Only one block of the design's rows, and of Q, is in memory at a time.
    """

    def __init__(
        self,
        design: FloatArray,
        targets: FloatArray,
        precision: FloatArray,
        data: Observations,
        priors: Priors,
    ) -> None:
        self.design, self.targets, self.data, self.priors = design, targets, data, priors
        self.unit, self.several = np.sqrt(precision), len(data.people) > 1
        self.blocks = data.runs(data.person if self.several else data.bounds[:-1] // BATCH)
        self.set_unit = self.unit * ~data.targeted[data.owner]  # a targeted set has no offset
        self.B: list[FloatArray] = []
        self.residuals, width = self.unit * targets, design.shape[1]
        gram, moment = np.zeros((width, width), order="F"), np.zeros(width)
        for block in self.blocks:
            rows = self._rows(block)
            self.B.append(B := self._local_factor(block, rows))
            self.residuals[block] -= B @ (B.T @ self.residuals[block])
            moment += self.residuals[block] @ rows
            for sign, factor in ((1.0, rows), (-1.0, B.T @ rows)):
                gram = blas.dsyrk(sign, factor.T, 1.0, gram, lower=1, overwrite_c=1)

        scale = np.sqrt(priors.shared.of_weights)
        self.personal_curvature = np.diag(gram) * (1 - 1 / len(data.people))
        root = _inverse_root(scale[:, None] * gram * scale)
        self.shared_curvature = (1 - np.einsum("ij,ij->j", root, root)) / scale**2
        self.root = root * scale  # w has the covariance rootᵀ root

        whitened = self.root @ moment
        self.explained = np.empty(len(targets))  # the diagonal of BBᵀ + QQᵀ
        self.slopes = np.empty((len(self.blocks), width))  # of the log evidence, from each block
        self.set_curvature = self.set_unit @ self.set_unit
        for number, (block, rows, B, Q) in enumerate(self._factors()):
            self.residuals[block] -= Q @ whitened
            self.slopes[number] = self.residuals[block] @ rows
            self.explained[block] = np.einsum("ij,ij->i", B, B) + np.einsum("ij,ij->i", Q, Q)
            sets = self._set_columns(block).T
            self.set_curvature -= ((sets @ B) ** 2).sum() + ((sets @ Q) ** 2).sum()

    def _rows(self, block: slice) -> FloatArray:
        return self.unit[block, None] * self.design[self.data.rows[block]]

    def _set_columns(self, block: slice) -> FloatArray:
        owner = self.data.owner[block]
        return (owner[:, None] == np.arange(owner[0], owner[-1] + 1)) * self.set_unit[block, None]

    def _local_factor(self, block: slice, rows: FloatArray) -> FloatArray:
        columns = self._set_columns(block) * np.sqrt(self.priors.sets.variances)
        if self.several:
            columns = np.hstack([columns, rows * np.sqrt(self.priors.personal.of_weights)])
        if len(columns) < columns.shape[1]:  # a square root of the same covariance is smaller
            covariance = columns @ columns.T
            jitter = 1e-12 * covariance.trace() * np.eye(len(rows))
            columns = np.linalg.cholesky(covariance + jitter)
        return columns @ _inverse_root(columns.T @ columns).T

    def _factors(self) -> Iterator[tuple[slice, FloatArray, FloatArray, FloatArray]]:
        """Each block, with its rows of the design, of B and of Q."""
        for block, B in zip(self.blocks, self.B, strict=True):
            rows = self._rows(block)
            local = rows - B @ (B.T @ rows)
            yield block, rows, B, blas.dtrmm(1.0, self.root, local.T, lower=1, overwrite_b=1).T

    def weights(self) -> FloatArray:
        """The posterior means: a row for w, then one for each person's v if there are several."""
        shared, personal, _ = self.priors
        common = self.slopes.sum(axis=0, keepdims=True) * shared.of_weights
        return np.vstack([common, self.slopes * personal.of_weights]) if self.several else common

    def updated_priors(self) -> Priors:
        shared, personal, sets = self.priors
        if self.several:
            personal = personal.updated((self.slopes**2).sum(axis=0), self.personal_curvature)
        set_slopes = np.bincount(self.data.owner, self.set_unit * self.residuals)
        return Priors(
            shared.updated(self.slopes.sum(axis=0) ** 2, self.shared_curvature),
            personal,
            sets.updated(np.array([set_slopes @ set_slopes]), np.array([self.set_curvature])),
        )

    def without_each_set(self) -> FloatArray:
        """Each observation's predicted value, given the other sets."""
        errors, bounds = [], self.data.bounds
        for block, _, B, Q in self._factors():
            edges = bounds[(block.start <= bounds) & (bounds <= block.stop)] - block.start
            for start, stop in pairwise(edges):
                factor = np.hstack([B[start:stop], Q[start:stop]])
                precision = np.eye(stop - start) - factor @ factor.T
                errors.append(np.linalg.solve(precision, self.residuals[block][start:stop]))
        return self.targets - np.concatenate(errors) / self.unit


def _cavity(
    targets: FloatArray, unit: FloatArray, residuals: FloatArray, explained: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The mean and variance of what each site observes, given the other sites."""
    left = np.maximum(1 - explained, 1e-9)
    return targets - residuals / left / unit, np.maximum(explained, 0) / left / unit**2


def _inverse_root(gram: FloatArray) -> FloatArray:
    """The lower triangular L with LᵀL = (I + gram)⁻¹. It reads gram's lower half, and spoils it."""
    gram.flat[:: len(gram) + 1] += 1 + 1e-14 * gram.trace()
    return lapack.dtrtri(lapack.dpotrf(gram, lower=1)[0], lower=1, overwrite_c=1)[0]

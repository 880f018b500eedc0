"""Bayesian probit regression with weights for everyone, for each person and for each set.

    P(picked) = ε + (1 − 2ε) Φ(x·(w + v_person) + b_set)

Expectation propagation approximates the posterior. Between its sweeps, MacKay's fixed point moves
the prior variances, and the rate ε of stray clicks, towards the highest evidence.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import ndtr

from subsetlab.core.learners.automatic.observations import Observations
from subsetlab.core.types import BoolArray, FloatArray, Progress

SWEEPS = 10
DAMPING = 0.8
STRAY_RATE, STRAY_RATE_WORTH = 0.01, 50  # before any picks are seen, and in how many observations
SET_VARIANCE = 0.3


@dataclass(frozen=True)
class Prior:
    """Weight r has the variance Σ_term variances[term] · loadings[term, r]."""

    loadings: FloatArray
    usual: FloatArray  # each term's variance before any picks are seen
    variances: FloatArray
    strength: float = 2.0  # how many well-measured weights the usual variances are worth

    @property
    def of_weights(self) -> FloatArray:
        return self.variances @ self.loadings

    def updated(self, pulls: FloatArray, information: FloatArray) -> "Prior":
        """From the squared slope and the curvature of the log evidence in each weight's mean."""
        squares = self.variances**2 * (self.loadings @ pulls)
        measured = self.variances * (self.loadings @ np.maximum(information, 0))
        variances = (squares + self.strength * self.usual) / (measured + self.strength)
        return replace(self, variances=variances)


class Priors(NamedTuple):
    shared: Prior
    personal: Prior
    sets: Prior


class Posterior(NamedTuple):
    weights: FloatArray  # w, then each person's v if there are several
    priors: Priors
    held_out: FloatArray  # each observation's x·(w + v), learned without its set
    variance: float  # of such a prediction, on average
    evidence: float  # the log probability of each pick given the others, summed
    strays: BoolArray  # the clicks that were probably not meant


def fit_posterior(
    design: FloatArray,
    observations: Observations,
    shared: Prior,
    personal: Prior,
    known: FloatArray,
    progress: Progress,
) -> Posterior:
    """``design`` has x for each observation, and ``known`` a part of its utility that is fixed."""
    offsets = np.array([SET_VARIANCE])
    priors = Priors(shared, personal, Prior(np.ones((1, 1)), offsets, offsets))
    signs, stray_rate = np.where(observations.picked, 1.0, -1.0), STRAY_RATE
    # Each pick is stood in for by a Gaussian observation, shift / precision, of its utility.
    precision, shift = np.full(len(signs), 0.3), 0.5 * signs
    for sweep in range(SWEEPS):
        progress(sweep / SWEEPS, "Learning what each item is worth")
        fit = Regression(design, shift / precision - known, precision, observations, priors)
        mean, variance = fit.without_each_observation()
        mean += known
        margin = signs * mean / np.sqrt(1 + variance)
        chance = stray_rate + (1 - 2 * stray_rate) * ndtr(margin)
        unmeant = stray_rate * ndtr(-margin) / chance
        if sweep == SWEEPS - 1:
            break
        density = np.exp(-np.minimum(margin**2, 200) / 2) / np.sqrt(2 * np.pi * (1 + variance))
        slope = signs * (1 - 2 * stray_rate) * density / chance
        curvature = slope * (slope + mean / (1 + variance))
        matched = np.maximum(curvature / np.maximum(1 - curvature * variance, 1e-3), 1e-5)
        precision += DAMPING * (matched - precision)
        shift += DAMPING * (slope + matched * (mean + variance * slope) - shift)
        strays = unmeant.sum() + STRAY_RATE * STRAY_RATE_WORTH
        stray_rate = min(strays / (len(signs) + STRAY_RATE_WORTH), 0.2)
        priors = fit.better_priors()
    held_out, evidence = known + fit.without_each_set(), float(np.log(chance).sum())
    return Posterior(
        fit.weights(), priors, held_out, float(variance.mean()), evidence, unmeant > 0.5
    )


class Regression:
    """The exact posterior given Gaussian observations, which are scaled to unit noise.

    The weights of a person or a set are integrated out, block by block. That leaves the
    observations with the precision I − BBᵀ − QQᵀ, where B is block diagonal and Q is due to w.
    """

    def __init__(
        self,
        design: FloatArray,
        targets: FloatArray,
        precision: FloatArray,
        observations: Observations,
        priors: Priors,
    ) -> None:
        self.observations, self.priors, self.targets = observations, priors, targets
        self.unit = np.sqrt(precision)
        self.rows = self.unit[:, None] * design
        self.people = observations.by_person() if len(observations.people) > 1 else []
        blocks = self.people or observations.by_set()
        local, self.residuals = self.rows.copy(), self.unit * targets
        self.B: list[FloatArray] = []  # for each set
        for block in blocks:
            B = self._local_factor(block)
            local[block] -= B @ (B.T @ local[block])
            self.residuals[block] -= B @ (B.T @ self.residuals[block])
            first, last = observations.owner[[block.start, block.stop - 1]]
            edges = observations.bounds[first : last + 2] - block.start
            self.B += [B[start:stop] for start, stop in pairwise(edges)]

        scale = np.sqrt(priors.shared.of_weights)
        gram = self.rows.T @ local
        root = _inverse_root(scale[:, None] * gram * scale)
        self.shared_information = (1 - np.einsum("ij,ij->j", root, root)) / scale**2
        self.personal_information = np.diag(gram) * (1 - 1 / len(blocks))
        self.Q = blas.dtrmm(1.0, root * scale, local.T, lower=1, overwrite_b=1).T
        self.residuals -= self.Q @ (self.Q.T @ (self.unit * targets))

    def _local_factor(self, block: slice) -> FloatArray:
        owner = self.observations.owner[block]
        columns = (owner[:, None] == np.arange(owner[0], owner[-1] + 1)) * self.unit[block, None]
        columns *= np.sqrt(self.priors.sets.variances)
        if self.people:
            personal = self.rows[block] * np.sqrt(self.priors.personal.of_weights)
            columns = np.hstack([columns, personal])
        if len(columns) < columns.shape[1]:  # a square root of the same covariance is smaller
            covariance = columns @ columns.T
            columns = np.linalg.cholesky(
                covariance + 1e-12 * covariance.trace() * np.eye(len(owner))
            )
        return columns @ _inverse_root(columns.T @ columns).T

    def _pulls(self) -> FloatArray:
        blocks = [slice(None), *self.people]
        return np.array([self.residuals[block] @ self.rows[block] for block in blocks])

    def weights(self) -> FloatArray:
        shared, personal, _ = self.priors
        return self._pulls() * [shared.of_weights, *[personal.of_weights] * len(self.people)]

    def better_priors(self) -> Priors:
        (shared, personal, sets), pulls = self.priors, self._pulls() ** 2
        if self.people:
            personal = personal.updated(pulls[1:].sum(axis=0), self.personal_information)
        set_pulls, set_information = np.zeros(1), np.array([self.unit @ self.unit])
        for rows, B in zip(self.observations.by_set(), self.B, strict=True):
            unit = self.unit[rows]
            set_pulls += (unit @ self.residuals[rows]) ** 2
            set_information -= ((unit @ B) ** 2).sum() + ((unit @ self.Q[rows]) ** 2).sum()
        shared = shared.updated(pulls[0], self.shared_information)
        return Priors(shared, personal, sets.updated(set_pulls, set_information))

    def without_each_observation(self) -> tuple[FloatArray, FloatArray]:
        """The mean and variance of what each observes, given the others."""
        explained = np.concatenate([np.einsum("ij,ij->i", B, B) for B in self.B])
        explained = np.minimum(explained + np.einsum("ij,ij->i", self.Q, self.Q), 1 - 1e-9)
        mean = self.targets - self.residuals / (1 - explained) / self.unit
        return mean, explained / (1 - explained) / self.unit**2

    def without_each_set(self) -> FloatArray:
        errors = []
        for rows, B in zip(self.observations.by_set(), self.B, strict=True):
            precision = np.eye(len(B)) - B @ B.T - self.Q[rows] @ self.Q[rows].T
            errors.append(np.linalg.solve(precision, self.residuals[rows]))
        return self.targets - np.concatenate(errors) / self.unit


def _inverse_root(gram: FloatArray) -> FloatArray:
    """The lower triangular L with LᵀL = (I + gram)⁻¹."""
    gram.flat[:: len(gram) + 1] += 1 + 1e-14 * gram.trace()
    return lapack.dtrtri(lapack.dpotrf(gram, lower=1)[0], lower=1, overwrite_c=1)[0]

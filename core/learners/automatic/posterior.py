"""Bayesian probit regression with weights for everyone, for each person and for each set.

    P(picked) = ε + (1 − 2ε) Φ(x·(w + v_person) + b_set)

Expectation propagation approximates the posterior. Between its sweeps, MacKay's fixed point moves
the prior variances, and the rate ε of stray clicks, towards the highest evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack
from scipy.special import ndtr

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

SWEEPS = 12
DAMPING = 0.8
STRAY_RATE, STRAY_PRIOR_CLICKS = 0.01, 50
SET_VARIANCE = 0.3


@dataclass(frozen=True)
class Prior:
    """Weight r has variance Σ_term variances[term] · loadings[term, r]."""

    loadings: FloatArray
    usual: FloatArray  # each term's variance before any picks are seen
    strength: FloatArray  # how many well-measured weights that belief is worth
    variances: FloatArray

    @property
    def of_weights(self) -> FloatArray:
        return self.variances @ self.loadings

    def updated(self, squares: FloatArray, measured: FloatArray) -> "Prior":
        """From each weight's squared mean and the share of its variance that the picks removed,
        both in units of its prior variance."""
        shares = self.variances[:, None] * self.loadings / np.maximum(self.of_weights, 1e-300)
        spread = self.variances * (shares @ squares) + self.strength * self.usual
        return replace(self, variances=spread / (shares @ measured + self.strength))


class Posterior(NamedTuple):
    weights: FloatArray
    root: FloatArray  # the covariance of the weights is rootᵀ root
    personal: FloatArray  # a row of v for each person
    prior: Prior
    personal_prior: Prior
    held_out: FloatArray  # each showing's utility x·(w + v), had its own pick not been seen
    held_out_variance: FloatArray
    stray_rate: float


def fit_posterior(
    design: FloatArray,
    picked: BoolArray,
    owner: IndexArray,
    people: Sequence[slice],
    prior: Prior,
    personal_prior: Prior,
    known: FloatArray | float = 0.0,
) -> Posterior:
    """``owner`` is each showing's set. ``people`` holds each one's showings, or is empty.

    ``known`` is a part of each showing's utility that is not to be learned.
    """
    signs, stray_rate = np.where(picked, 1.0, -1.0), STRAY_RATE
    precision, shift = np.full(len(signs), 0.4), 0.5 * signs
    for sweep in range(SWEEPS):
        fit = _regress(
            design, precision, shift - precision * known, owner, people, prior, personal_prior
        )
        variance = fit.variance / np.maximum(1 - precision * fit.variance, 1e-9)
        mean = fit.mean + known
        mean += variance * (precision * mean - shift)
        if sweep == SWEEPS - 1:
            break
        margin = signs * mean / np.sqrt(1 + variance)
        chance = stray_rate + (1 - 2 * stray_rate) * ndtr(margin)
        density = np.exp(-np.minimum(margin**2, 200) / 2) / np.sqrt(2 * np.pi * (1 + variance))
        slope = signs * (1 - 2 * stray_rate) * density / chance
        curvature = np.maximum(slope * (slope + mean / (1 + variance)), 0)
        matched = np.maximum(curvature / np.maximum(1 - curvature * variance, 1e-3), 1e-6)
        precision += DAMPING * (matched - precision)
        shift += DAMPING * (slope + matched * (mean + variance * slope) - shift)
        strays = (stray_rate * ndtr(-margin) / chance).sum() + STRAY_RATE * STRAY_PRIOR_CLICKS
        stray_rate = min(strays / (len(signs) + STRAY_PRIOR_CLICKS), 0.2)
        prior, personal_prior = fit.prior, fit.personal_prior
    held_out = known + fit.utility + fit.covariance * (precision * mean - shift)
    return Posterior(
        fit.weights, fit.root, fit.personal, prior, personal_prior, held_out, variance, stray_rate
    )


class _Gaussian(NamedTuple):
    weights: FloatArray
    root: FloatArray
    personal: FloatArray
    mean: FloatArray  # of each showing's utility plus its set's offset
    variance: FloatArray
    utility: FloatArray
    covariance: FloatArray
    prior: Prior
    personal_prior: Prior


def _regress(
    design: FloatArray,
    precision: FloatArray,
    shift: FloatArray,
    owner: IndexArray,
    people: Sequence[slice],
    prior: Prior,
    personal_prior: Prior,
) -> _Gaussian:
    """The exact posterior if each showing were a Gaussian observation shift / precision."""
    # Integrating out a set's offset takes part of the set's weighted mean from its rows.
    totals = np.bincount(owner, precision)
    averaging = sparse.csr_array((precision / totals[owner], (owner, np.arange(len(owner)))))
    left = (1 / (1 + SET_VARIANCE * totals))[owner]
    means, targets = (averaging @ design)[owner], shift / precision
    mean_target = (averaging @ targets)[owner]
    rows = np.sqrt(precision)[:, None] * (design - (1 - np.sqrt(left))[:, None] * means)
    targets = np.sqrt(precision) * (targets - (1 - np.sqrt(left)) * mean_target)
    queries = design - (1 - left)[:, None] * means
    mean, variance = (1 - left) * mean_target, (1 - left) / totals[owner]

    # Integrating out a person's weights whitens their rows.
    own = personal_prior.of_weights
    for person in people:
        scaled = rows[person] * own
        whitener = _inverse_root(scaled @ rows[person].T)
        rows[person], targets[person] = whitener @ rows[person], whitener @ targets[person]
        gain = (queries[person] * own) @ rows[person].T
        variance[person] += queries[person] ** 2 @ own - (gain**2).sum(axis=1)
        mean[person] += gain @ targets[person]
        queries[person] -= gain @ rows[person]

    scale = np.sqrt(prior.of_weights)
    root = _inverse_root(scale[:, None] * (rows.T @ rows) * scale)
    standard = root.T @ (root @ (scale * (targets @ rows)))
    updated = prior.updated(standard**2, 1 - (root**2).sum(axis=0))
    weights, root = scale * standard, root * scale
    mean += queries @ weights
    variance += (blas.dtrmm(1.0, root, queries.T, lower=1) ** 2).sum(axis=0)

    residuals, utility = targets - rows @ weights, design @ weights
    pulls = np.array([residuals[p] @ rows[p] for p in people]).reshape(len(people), len(own))
    for person, pull in zip(people, pulls, strict=True):
        utility[person] += design[person] @ (own * pull)
    if people:
        measured = own * np.einsum("ij,ij->j", rows, rows) * (1 - 1 / len(people))
        personal_prior = personal_prior.updated(own * (pulls**2).sum(axis=0), measured)
    covariance = np.maximum(variance - (1 - left) / totals[owner], 0)
    return _Gaussian(
        weights, root, own * pulls, mean, variance, utility, covariance, updated, personal_prior
    )


def _inverse_root(gram: FloatArray) -> FloatArray:
    """The lower triangular L with LᵀL = (I + gram)⁻¹."""
    gram[np.diag_indices_from(gram)] += 1 + 1e-13 * gram.trace()
    return lapack.dtrtri(lapack.dpotrf(gram, lower=1)[0], lower=1)[0]

"""The conditional logit for subsets, with tastes that may differ between people.

Given how many items were picked from a grid, person i picks the subset S with a probability
proportional to exp(Σ_{j∈S} x_j·β_i). Intercepts for the person and the grid cancel, so one
likelihood serves "pick any", "pick k" and a single pick. Tastes are β_i ~ N(mean, Σ), where
Σ = Z diag(variances) Zᵀ for given loadings Z.

The mixed model is fitted by Gaussian variational approximation: each person's likelihood is
replaced by a Gaussian one, whose slope and curvature are averages over their posterior. What
remains is a random-effects meta-analysis of people.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, stats

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

SIGNIFICANCE = 0.01  # at which a simpler model is given up
_RIDGE = 1e-3  # keeps an effect finite when it decides every choice
_UNBOUNDED_ERROR = 3.0  # a standard error this large comes from the ridge, not from the answers
_MAX_VARIANCE = 25.0
_MAX_STEPS = 60
_DAMPING = 0.7


class Fit(NamedTuple):
    mean: FloatArray
    errors: FloatArray  # standard errors, clustered by person; infinite where unbounded
    low: FloatArray  # of the 95% interval
    high: FloatArray
    p_values: FloatArray
    covariance: FloatArray  # Σ; zero unless people were found to differ
    pooled: FloatArray  # the ordinary conditional logit
    pooled_errors: FloatArray
    directions: FloatArray  # 1 or -1 where the sign is known, even if the size is not; otherwise 0


class _Grids(NamedTuple):
    """Grids of one size, with one number of picks."""

    items: FloatArray  # grid, item, term
    chosen: FloatArray  # the sum over the picked items
    picks: int
    person: IndexArray
    noise: FloatArray  # a fixed draw for each grid, with which posteriors are averaged over


class _Likelihoods(NamedTuple):
    """For each person, exp(linear·β − ½ βᵀ precision β)."""

    linear: FloatArray
    precision: FloatArray


class _Combined(NamedTuple):
    mean: FloatArray
    scores: FloatArray  # each person's gradient of the marginal likelihood, at the mean
    weights: FloatArray  # and their information about the mean
    total: FloatArray


def fit_logit(
    terms: FloatArray, picked: BoolArray, grid: IndexArray, person: IndexArray, loadings: FloatArray
) -> Fit:
    """The mean effects and their covariance between people, for ``terms`` of shape (rows, terms).

    There is a row for each item shown. Terms are of about unit scale, and people are numbered
    from 0. Every grid must have an item that was picked and one that was not.
    """
    batches, people = _batches(terms, picked, grid, person), int(person.max()) + 1
    best, likelihoods = _fit_pooled(batches, people)
    mixed, covariance = _fit_mixed(batches, likelihoods, loadings)
    pooled, fits = _combine(likelihoods, np.zeros_like(covariance)), [mixed]
    if not _people_differ(pooled, loadings):
        # Differences too small to prove still shrink the pooled estimate: its interval spans both.
        fits, covariance = [pooled, mixed], np.zeros_like(covariance)
    means, errors = np.array([fit.mean for fit in fits]), np.array([*map(_jackknife, fits)])
    margins = errors * stats.t.ppf(0.975, people - 1)
    low, high = (means - margins).min(axis=0), (means + margins).max(axis=0)
    p_values = 2 * stats.t.sf(np.abs(means / errors).min(axis=0), people - 1)
    directions = (low > 0) * 1.0 - (high < 0)
    # An unbounded effect has no interval, so its sign is tested by the ratio of likelihoods.
    for term in np.flatnonzero(np.isinf(high)):
        without = _batches(terms * (np.arange(len(low)) != term), picked, grid, person)
        if stats.chi2.sf(2 * (best - _fit_pooled(without, people)[0]), 1) < SIGNIFICANCE:
            directions[term] = np.sign(pooled.mean[term])
    pooled_errors = _jackknife(pooled)
    return Fit(
        means[0], errors[0], low, high, p_values, covariance, pooled.mean, pooled_errors, directions
    )


def subset_moments(
    items: FloatArray, utilities: FloatArray, picks: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Over each grid's subsets of this size: log Σ exp(utility), and the mean and covariance of
    the sum of the subset's items.

    Exact, by walking along the items with the number still to pick as the state.
    """
    grids, size, width = items.shape
    log_sums = np.full((size + 1, picks + 1, grids), -np.inf)  # from this item on, with r to pick
    log_sums[:, 0] = 0
    for j in reversed(range(size)):
        taking = utilities[:, j] + log_sums[j + 1, :-1]
        log_sums[j, 1:] = np.logaddexp(log_sums[j + 1, 1:], taking)
    reachable = np.where(np.isfinite(log_sums), log_sums, 0)
    take = np.exp(utilities.T[:, None] + log_sums[1:, :-1] - reachable[:-1, 1:])

    # For each state: its probability, then that times the expected sum of the items taken so far.
    states = np.zeros((picks + 1, grids, 1 + width))
    states[picks, :, 0] = 1
    joint = np.empty((grids, size, 1 + width))  # the same, for the event that an item is taken
    for j in range(size):
        moved = states[1:] * take[j, :, :, None]
        joint[:, j] = moved.sum(axis=0)
        states[1:] -= moved
        moved[:, :, 1:] += moved[:, :, :1] * items[:, j]
        states[:-1] += moved
    mean = states[0, :, 1:]
    half = items.mT @ (joint[:, :, 1:] + joint[:, :, :1] * items / 2)
    return log_sums[0, picks], mean, half + half.mT - mean[:, :, None] * mean[:, None]


def _batches(
    terms: FloatArray, picked: BoolArray, grid: IndexArray, person: IndexArray
) -> list[_Grids]:
    order, rng = np.argsort(grid, kind="stable"), np.random.default_rng(0)
    sizes, counts = np.bincount(grid)[grid[order]], np.bincount(grid, picked)[grid[order]]
    batches = []
    for size, picks in np.unique(np.column_stack([sizes, counts]).astype(int), axis=0):
        rows = order[(sizes == size) & (counts == picks)].reshape(-1, size)
        items, mask = terms[rows] - terms[rows].mean(axis=1, keepdims=True), picked[rows]
        if 2 * picks > size:  # leaving items out is picking their opposites, and is quicker
            items, mask, picks = -items, ~mask, size - picks
        chosen = (items * mask[:, :, None]).sum(axis=1)
        batches.append(
            _Grids(items, chosen, picks, person[rows[:, 0]], rng.normal(size=chosen.shape))
        )
    return batches


def _expand(
    batches: list[_Grids], tastes: FloatArray, spread: FloatArray | None = None
) -> tuple[float, _Likelihoods]:
    """The log-likelihood, and each person's as a Gaussian around their taste.

    With ``spread``, a square root of each posterior's covariance, it is averaged over that.
    """
    people, width = tastes.shape
    total, slope, curvature = 0.0, np.zeros((people, width)), np.zeros((people, width * width))
    for items, chosen, picks, person, noise in batches:
        points = [tastes[person]]
        if spread is not None:
            offset = _times(spread[person], noise)
            points = [points[0] + offset, points[0] - offset]
        shares = np.full(len(person), 1 / len(points))
        by_person = sparse.csr_array((shares, (person, range(len(person)))), (people, len(person)))
        for point in points:
            log_sum, mean, covariance = subset_moments(items, _times(items, point), picks)
            total += ((chosen * point).sum() - log_sum.sum()) / len(points)
            slope += by_person @ (chosen - mean)
            curvature += by_person @ covariance.reshape(len(person), -1)
    precision = curvature.reshape(people, width, width)
    return total, _Likelihoods(slope + _times(precision, tastes), precision)


def _combine(likelihoods: _Likelihoods, covariance: FloatArray) -> _Combined:
    """The mean taste by generalised least squares, given the covariance between people."""
    identity = np.eye(len(covariance))
    shrink = np.linalg.inv(identity + likelihoods.precision @ covariance)
    weights, linear = shrink @ likelihoods.precision, _times(shrink, likelihoods.linear)
    total = weights.sum(axis=0) + _RIDGE * identity
    mean = np.linalg.solve(total, linear.sum(axis=0))
    return _Combined(mean, linear - weights @ mean, weights, total)


def _fit_pooled(batches: list[_Grids], people: int) -> tuple[float, _Likelihoods]:
    """The best log-likelihood of one shared taste, and each person's around it, by Newton steps."""
    width = batches[0].items.shape[2]
    taste, step, best = np.zeros(width), np.zeros(width), -np.inf
    for _ in range(_MAX_STEPS):
        trial = taste + step
        value, expanded = _expand(batches, np.tile(trial, (people, 1)))
        if (value := value - _RIDGE * float(trial @ trial) / 2) < best:
            step /= 2
        else:
            taste, best, likelihoods = trial, value, expanded
            step = _combine(likelihoods, np.zeros((width, width))).mean - taste
        if np.abs(step).max() < 1e-4:
            break
    return best, likelihoods


def _fit_mixed(
    batches: list[_Grids], likelihoods: _Likelihoods, loadings: FloatArray
) -> tuple[_Combined, FloatArray]:
    """The mean and Σ, by updating the variances and each person's likelihood in turn."""
    variances = np.zeros(loadings.shape[1])
    combined = _combine(likelihoods, loadings * variances @ loadings.T)
    for _ in range(_MAX_STEPS):
        before = np.concatenate([combined.mean, np.sqrt(variances)])
        variances = np.minimum(_scoring_step(combined, loadings, variances)[0], _MAX_VARIANCE)
        covariance = loadings * variances @ loadings.T
        combined = _combine(likelihoods, covariance)
        tastes = combined.mean + combined.scores @ covariance
        posterior = covariance - covariance @ combined.weights @ covariance
        _, new = _expand(
            batches, tastes, np.linalg.cholesky(posterior + 1e-8 * np.eye(len(loadings)))
        )
        likelihoods = _Likelihoods(
            *(a + _DAMPING * (b - a) for a, b in zip(likelihoods, new, strict=True))
        )
        combined = _combine(likelihoods, covariance)
        if np.abs(np.concatenate([combined.mean, np.sqrt(variances)]) - before).max() < 2e-3:
            break
    return combined, covariance


def _scoring_step(
    combined: _Combined, loadings: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """A step of Fisher scoring on the restricted likelihood, kept ≥ 0; and its information."""
    loaded = combined.weights @ loadings
    overlap = loadings.T @ loaded
    used_by_mean = (loaded * (np.linalg.inv(combined.total) @ loaded)).sum(axis=1)
    excess = (combined.scores @ loadings) ** 2 - overlap.diagonal(axis1=1, axis2=2) + used_by_mean
    information = (overlap**2).sum(axis=0) / 2 + 1e-9 * np.eye(len(variances))
    root = np.linalg.cholesky(information)
    target = root.T @ variances + np.linalg.solve(root, excess.sum(axis=0) / 2)
    return optimize.nnls(root.T, target)[0], information


def _people_differ(pooled: _Combined, loadings: FloatArray) -> bool:
    """The one-sided score test that every variance is 0, against its mixture of chi-squares."""
    count = loadings.shape[1]
    step, information = _scoring_step(pooled, loadings, np.zeros(count))
    positive = np.arange(1, count + 1)
    tails = stats.chi2.sf(step @ information @ step, positive)
    return bool(stats.binom.pmf(positive, count, 0.5) @ tails < SIGNIFICANCE)


def _jackknife(combined: _Combined) -> FloatArray:
    """Standard errors, by leaving out each person: with few, the sandwich's are too small."""
    shifts = np.linalg.solve(combined.total - combined.weights, combined.scores[:, :, None])[..., 0]
    errors = np.sqrt((len(shifts) - 1) * shifts.var(axis=0))
    from_model = np.sqrt(np.linalg.inv(combined.total).diagonal())
    return np.where(
        from_model > _UNBOUNDED_ERROR, np.inf, np.where(errors > 1e-6, errors, from_model)
    )


def _times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    return (matrices @ vectors[:, :, None])[:, :, 0]

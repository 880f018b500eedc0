"""Solving SVM_OS in the span of the training items, where the optimal weights always lie."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cholesky, solve_triangular

from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.solver.cutting_plane import CuttingPlane, train_with_one_slack
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress

# With more items per feature than this, their span saves less than it costs.
SPAN_LIMIT = 0.6
# An item's least distance from the earlier ones' span, as a share of the longest item's length.
LEAST_PIVOT = 1e-4
# One slack is tried first for a rough answer, on many examples that show each item many times.
ROUGH_TOL, MANY_EXAMPLES, MANY_REPEATS = 1e-2, 100, 10
# Large sets are first solved on every eighth item, if that leaves this many per set and feature.
STRIDE, SAMPLE_PER_SET, SAMPLE_PER_FEATURE = 8, 40, 40
SAMPLE_TOL = 0.02


class SpanSolver:
    """The fast solver, kept warm. Between calls, `rows` may only grow at its end.

    While the items are few and independent, it works on the rows of their Gram matrix's Cholesky
    factor. Those have the items' inner products, and new items leave the old ones as they were.
    """

    def __init__(self, one_slack: bool = True) -> None:
        """`one_slack` allows a quicker first solve, which leaves no working sets for the next."""
        self._one_slack = one_slack
        self._solver = CuttingPlane(0)
        self._factor: FloatArray | None = np.zeros((0, 0))
        self._cold = True

    def keep(self, examples: IndexArray) -> None:
        """Forget all other examples, and number these from 0 in the order given."""
        if self._solver.n_examples:
            self._solver.keep(examples)

    def solve(
        self,
        rows: FloatArray,
        shown: Sequence[IndexArray],
        masks: Sequence[BoolArray],
        C: float,
        tol: float,
        progress: Progress = no_progress,
    ) -> TrainingResult:
        """The result's weights are over the columns of `rows`."""
        cold, self._cold = self._cold, False
        many = len(shown) >= MANY_EXAMPLES and sum(map(len, shown)) >= MANY_REPEATS * len(rows)
        if self._one_slack and cold and many and tol >= ROUGH_TOL:
            problem = SubsetProblem(rows, shown, masks)
            result = train_with_one_slack(problem.mean_cut, problem.dimension, C, tol)
            if result.converged:
                return result
        if (factor := self._factor) is not None and (len(rows) > len(factor) or not len(rows)):
            self._factor = _extended(factor, rows)
            if self._factor is None:
                self._solver.transform(partial(_to_features, factor=factor, rows=rows))
            else:
                padding = ((0, 0), (0, len(rows) - len(factor)))
                self._solver.transform(lambda vectors: np.pad(vectors, padding))
        if (factor := self._factor) is None:
            start = _solve_sample(rows, shown, masks, C) if cold else None
            return self._solver.solve(SubsetProblem(rows, shown, masks), C, tol, progress, start)
        result = self._solver.solve(SubsetProblem(factor, shown, masks), C, tol, progress)
        return replace(result, weights=_to_features(result.weights, factor, rows))


def _solve_sample(
    rows: FloatArray, shown: Sequence[IndexArray], masks: Sequence[BoolArray], C: float
) -> FloatArray | None:
    """Weights near the optimum, from a sample of each set's items; None if the sets are small."""
    n_shown = sum(map(len, shown))
    if (
        n_shown < STRIDE * SAMPLE_PER_SET * len(shown)
        or min(n_shown, len(rows)) < STRIDE * SAMPLE_PER_FEATURE * rows.shape[1]
    ):
        return None
    samples = [np.argsort(mask, kind="stable")[::STRIDE] for mask in masks]
    used, places = np.unique(
        np.concatenate([each[sample] for each, sample in zip(shown, samples, strict=True)]),
        return_inverse=True,
    )
    shown = np.split(places, np.cumsum(list(map(len, samples)))[:-1])
    masks = [mask[sample] for mask, sample in zip(masks, samples, strict=True)]
    # φ is a sum over items, so each sampled item stands for STRIDE of them.
    return SpanSolver().solve(STRIDE * rows[used], shown, masks, C, SAMPLE_TOL).weights


def _extended(factor: FloatArray, rows: FloatArray) -> FloatArray | None:
    """The factor of all the rows, from that of the first. None if too many, or dependent."""
    known, new = len(factor), rows[len(factor) :]
    if not 0 < len(rows) <= SPAN_LIMIT * rows.shape[1]:
        return None
    larger = np.pad(factor, (0, len(new)))
    along = solve_triangular(factor, rows[:known] @ new.T, lower=True, check_finite=False).T
    larger[known:, :known] = along
    try:
        larger[known:, known:] = cholesky(new @ new.T - along @ along.T, True, check_finite=False)
    except LinAlgError:
        return None
    longest = np.einsum("ij,ij->i", larger, larger).max() ** 0.5
    return larger if larger.diagonal().min() > LEAST_PIVOT * longest else None


def _to_features(vectors: FloatArray, factor: FloatArray, rows: FloatArray) -> FloatArray:
    """Vectors over the columns of `rows`, from their coordinates in the span."""
    shares = solve_triangular(factor, vectors.T, trans="T", lower=True, check_finite=False)
    return shares.T @ rows[: len(factor)]

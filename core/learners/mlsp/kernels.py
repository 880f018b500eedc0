"""A kernel as explicit features, so that the one linear solver serves every kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from subsetlab.core.errors import InputError
from subsetlab.core.types import FloatArray

Kernel: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]

MAX_LANDMARKS = 2000
_NAMED = {"rbf": rbf_kernel, "poly": polynomial_kernel}


def make_kernel(kernel: str | Kernel, gamma: float | None, rows: FloatArray) -> Kernel:
    if callable(kernel):
        return kernel
    if kernel not in _NAMED:
        raise InputError(f'kernel must be "linear", "rbf", "poly" or a function, not {kernel!r}.')
    if gamma is None:
        gamma = 1 / (float(rows.var(axis=0).sum()) or 1.0)
    return partial(_NAMED[kernel], gamma=gamma)


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Coordinates in the span of some landmarks. Among them, inner products equal the kernel."""

    kernel: Kernel
    landmarks: FloatArray
    factor: FloatArray

    @classmethod
    def fit(cls, kernel: Kernel, landmarks: FloatArray) -> Self:
        if len(landmarks) > MAX_LANDMARKS:
            landmarks = np.random.default_rng(0).choice(landmarks, MAX_LANDMARKS, replace=False)
        gram = np.asarray(kernel(landmarks, landmarks), dtype=np.float64)
        if gram.shape != (len(landmarks),) * 2 or not np.isfinite(gram).all():
            raise InputError("kernel(A, B) must return finite numbers, len(A) rows by len(B).")
        scale = np.abs(gram).max()
        triangle, pivots, rank, _ = dpstrf(gram, tol=1e-10 * scale, lower=True)
        order, factor = pivots - 1, np.tril(triangle)[:, :rank]
        if not rank or np.abs(gram[np.ix_(order, order)] - factor @ factor.T).max() > 1e-4 * scale:
            raise InputError("The kernel must be symmetric, positive semi-definite and not zero.")
        return cls(kernel, landmarks[order[:rank]], factor[:rank].copy())

    def transform(self, rows: FloatArray) -> FloatArray:
        similarities = np.asarray(self.kernel(self.landmarks, rows))
        return np.ascontiguousarray(solve_triangular(self.factor, similarities, lower=True).T)

    def scores(self, rows: FloatArray, weights: FloatArray) -> FloatArray:
        if not len(rows):
            return np.zeros(0)
        expansion = solve_triangular(
            self.factor, weights, lower=True, trans="T", check_finite=False
        )
        return np.asarray(self.kernel(rows, self.landmarks)) @ expansion

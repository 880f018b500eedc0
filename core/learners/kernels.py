"""A kernel as explicit features, so that the one linear solver serves every kernel."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from sklearn.gaussian_process.kernels import PairwiseKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from subsetlab.core.errors import InputError
from subsetlab.core.types import FloatArray

Kernel: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]

MAX_LANDMARKS = 2000
NAMED = {"rbf": rbf_kernel, "poly": polynomial_kernel}


@dataclass(frozen=True, eq=False)
class KernelExpansion:
    """The score Σ_j coefficients_j · k(v, landmarks_j)."""

    kernel: str | Kernel
    gamma: float
    landmarks: FloatArray
    coefficients: FloatArray

    def scores(self, items: FloatArray) -> FloatArray:
        if not len(items):
            return np.zeros(0)
        return _gram(self.kernel, self.gamma, items, self.landmarks) @ self.coefficients


class KernelMap:
    """`coordinates` has a row for each item, and their inner products equal the kernel.

    Past MAX_LANDMARKS distinct items that holds only roughly, and a warning says so.
    """

    def __init__(self, kernel: str | Kernel, gamma: float | None, items: FloatArray) -> None:
        if not callable(kernel) and not (isinstance(kernel, str) and kernel in NAMED):
            names = ", ".join(f'"{name}"' for name in ("linear", *NAMED))
            raise InputError(f"kernel must be {names} or a function, not {kernel!r}.")
        distinct, places = np.unique(items, axis=0, return_inverse=True)
        self._kernel = kernel
        self._gamma = gamma or 1 / (float(distinct.var(axis=0).sum()) or 1.0)
        whole = _OfMatrices(metric=lambda left, right: _gram(kernel, self._gamma, left, right))
        count = min(len(distinct), MAX_LANDMARKS)
        self._map = Nystroem(whole, n_components=count, random_state=0).fit(distinct)
        coordinates = self._map.transform(distinct)
        self.coordinates: FloatArray = coordinates[places]

        gram, own = whole(self._map.components_), coordinates[self._map.component_indices_]
        if not np.abs(gram - own @ own.T).max() < 1e-4 * np.abs(gram).max():
            raise InputError(
                "The kernel must be symmetric, positive semi-definite and not zero. Rounding can "
                "spoil that if the items lie far from the origin: then subtract their mean."
            )
        if count < len(distinct):
            warnings.warn(
                f"The kernel is approximated on {count:,} of the {len(distinct):,} distinct "
                "items in training; objective_ and gap_ are those of the approximation.",
                stacklevel=4,
            )

    def expansion(self, weights: FloatArray) -> KernelExpansion:
        """The score of any item, from weights over the coordinates."""
        coefficients = weights @ self._map.normalization_
        return KernelExpansion(self._kernel, self._gamma, self._map.components_, coefficients)


class _OfMatrices(PairwiseKernel):
    """Nystroem calls a plain function on each pair of rows, but a kernel object on matrices."""

    def __call__(self, left: FloatArray, right: FloatArray | None = None) -> FloatArray:
        return self.metric(left, left if right is None else right)


def _gram(kernel: str | Kernel, gamma: float, left: FloatArray, right: FloatArray) -> FloatArray:
    values = kernel(left, right) if callable(kernel) else NAMED[kernel](left, right, gamma=gamma)
    gram = np.asarray(values, dtype=np.float64)
    if gram.shape != (len(left), len(right)) or not np.isfinite(gram).all():
        raise InputError("kernel(A, B) must return finite numbers, len(A) rows by len(B).")
    return gram

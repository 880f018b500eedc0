"""The terms of an item's utility, each as columns of a regression."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from subsetlab.core.learners.automatic.showings import Showings
from subsetlab.core.types import FloatArray

MOST_LANDMARKS = 640
LINEAR, SHARPNESS, ITEM = 0.3, 0.5, 0.05
MIXED = 30


@dataclass(frozen=True)
class Scaling:
    """Under it, the training items have mean 0 and a mean squared length of 1."""

    mean: FloatArray
    scale: FloatArray

    def apply(self, items: FloatArray) -> FloatArray:
        return np.clip((items - self.mean) / self.scale, -1e6, 1e6)


def fit_scaling(items: FloatArray) -> Scaling:
    # Dividing by the largest value first keeps the squares of extreme units finite.
    unit = np.maximum(np.abs(items).max(axis=0), np.finfo(float).tiny)
    shrunk = items / unit
    spread = shrunk.std(axis=0)
    varies = spread > 1e-12
    spread *= unit
    scale = np.full(len(unit), np.finfo(float).max)
    if varies.any():
        scale[varies] = spread[varies]
        if varies.sum() > 128:
            scale[varies] = np.maximum(scale[varies], np.median(spread[varies]))
        scale[varies] *= np.linalg.norm(spread[varies] / scale[varies])
    return Scaling(shrunk.mean(axis=0) * unit, scale)


@dataclass(frozen=True)
class Smooth:
    """A Gaussian process over items, in the eigenvectors of its kernel on some of them."""

    landmarks: FloatArray
    keys: np.ndarray
    vectors: FloatArray
    values: FloatArray

    def columns(self, points: FloatArray, keys: np.ndarray) -> FloatArray:
        similar = kernel(points, self.landmarks) + ITEM * (keys[:, None] == self.keys)
        return similar @ self.vectors / (self.values + ITEM)


def kernel(left: FloatArray, right: FloatArray) -> FloatArray:
    products = left @ right.T
    distances = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * products
    return LINEAR * products + np.exp(-np.clip(SHARPNESS * distances, 0, 50))


def fit_smooth(showings: Showings, points: FloatArray) -> Smooth:
    chosen = np.argsort(-np.bincount(showings.rows), kind="stable")[:MOST_LANDMARKS]
    values, vectors = eigh(kernel(points[chosen], points[chosen]), driver="evd")
    return Smooth(points[chosen], showings.keys[chosen], vectors, np.maximum(values, 0))

"""The coordinates that every part of the set-aware model works in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh

from subsetlab.core.types import FloatArray, IndexArray

NARROW = 32  # up to this many features, each is taken to mean something alone
MOST_COMPONENTS = 384
SMOOTHED_TOGETHER = 200  # a larger set is smoothed in interleaved parts
RIDGE = 0.5

Smoother: TypeAlias = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Space:
    """Scales the features and, when they are many, turns them to their principal axes.

    The coordinates of the training items have mean 0 and variances that sum to 1 at most.
    """

    mean: FloatArray
    scale: FloatArray
    axes: FloatArray | None

    @property
    def wide(self) -> bool:
        return self.axes is not None

    def coordinates(self, items: FloatArray) -> FloatArray:
        scaled = (items - self.mean) / self.scale
        return scaled if self.axes is None else scaled @ self.axes


def fit_spaces(items: FloatArray) -> list[Space]:
    """The scalings worth trying, the likelier first.

    Few features are each standardised. Many may be one descriptor, whose faint features are
    mostly noise and must stay faint, or a table in mixed units: only the picks can tell.
    """
    # Dividing by the largest value first keeps the squares of extreme units finite.
    unit = np.maximum(np.abs(items).max(axis=0), np.finfo(float).tiny)
    shrunk = items / unit
    mean, spread = shrunk.mean(axis=0) * unit, shrunk.std(axis=0)
    varies = spread > 1e-12
    spread *= unit * varies
    ignored = np.finfo(float).max
    each = np.where(varies, spread * np.sqrt(varies.sum()), ignored)
    if items.shape[1] <= NARROW or not varies.any():
        return [Space(mean, each, None if items.shape[1] <= NARROW else np.zeros((len(mean), 1)))]

    relative = spread[varies] / spread.max()
    together = np.where(varies, spread.max() * np.linalg.norm(relative), ignored)
    low, middle = np.quantile(relative, [0.02, 0.5])
    scales = [together] if low > 0.2 else [together, each] if middle > 0.03 else [each, together]
    return [_rotated(items, mean, scale) for scale in scales]


def _rotated(items: FloatArray, mean: FloatArray, scale: FloatArray) -> Space:
    count, width = items.shape
    scaled = (items - mean) / scale
    by_items = count < width
    variances, vectors = eigh(scaled @ scaled.T if by_items else scaled.T @ scaled, driver="evd")
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:MOST_COMPONENTS]
    axes = scaled.T @ vectors[:, kept] / np.sqrt(variances[kept]) if by_items else vectors[:, kept]
    return Space(mean, scale, np.ascontiguousarray(axes))


def row_keys(items: FloatArray) -> np.ndarray:
    """One sortable value per row, equal exactly when the rows are."""
    rows = np.ascontiguousarray(items + 0.0)  # adding zero turns -0.0 into 0.0
    return rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()


def canonical_order(items: FloatArray) -> IndexArray:
    """An order that depends on the items' values alone, so that ties and rounding do too."""
    return np.argsort(row_keys(items), kind="stable")


def squared_distances(left: FloatArray, right: FloatArray) -> FloatArray:
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.maximum(squares, 0)


def whiten(coordinates: FloatArray, most: int) -> FloatArray:
    """The leading principal components of the rows, each with variance 1."""
    centred = coordinates - coordinates.mean(axis=0)
    variances, vectors = eigh(centred.T @ centred / len(centred), driver="evd")
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:most]
    return centred @ (vectors[:, kept] / np.sqrt(variances[kept]))


def smoother(coordinates: FloatArray) -> Smoother:
    """Predicts each item's value from the other items' values, by ridge regression."""
    stride = -(-len(coordinates) // SMOOTHED_TOGETHER)
    blocks = []
    for first in range(stride):
        items = coordinates[first::stride]
        inverse = np.linalg.inv(items @ items.T + RIDGE * np.eye(len(items)))
        blocks.append((np.eye(len(items)) - inverse / np.diag(inverse)[:, None]).astype(np.float32))

    def from_others(values: FloatArray) -> FloatArray:
        predicted = np.empty(len(values))
        for first, block in enumerate(blocks):
            predicted[first::stride] = block @ values[first::stride]
        return predicted

    return from_others

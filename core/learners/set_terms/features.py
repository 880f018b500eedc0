"""The coordinates that the set terms work in, and features of single items."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.learners.scaling import column_moments
from subsetlab.core.types import FloatArray, IndexArray

NARROW = 32  # up to this many features, each is taken to mean something alone
MAX_COMPONENTS = 384
MAX_KNOTS = 10
LANDMARKS = 96


class Features(Protocol):
    def transform(self, coordinates: FloatArray) -> FloatArray:
        """An (items, columns) array for the items of one set."""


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


def fit_spaces(items: FloatArray) -> Iterator[Space]:
    """The scalings to try, the likelier first.

    Few features are each standardised. Many may be one descriptor, whose faint features are
    mostly noise and must stay faint, or a table in mixed units: only the picks can tell.
    """
    mean, spread = column_moments(items)
    varies, ignored = spread > 0, np.finfo(float).max
    each = np.where(varies, spread * np.sqrt(varies.sum()), ignored)
    if items.shape[1] <= NARROW or not varies.any():
        yield Space(mean, each, None if items.shape[1] <= NARROW else np.zeros((len(mean), 1)))
        return

    relative = spread[varies] / spread.max()
    together = np.where(varies, spread.max() * np.linalg.norm(relative), ignored)
    low, middle = np.quantile(relative, [0.02, 0.5])
    scales = [together] if low > 0.2 else [together, each] if middle > 0.03 else [each, together]
    for scale in scales:
        yield Space(mean, scale, _principal_axes((items - mean) / scale, MAX_COMPONENTS, 1e-9)[0])


def _principal_axes(rows: FloatArray, most: int, least: float) -> tuple[FloatArray, FloatArray]:
    """As columns, with their variances, down to the share ``least`` of the first's."""
    rows, tall = rows - rows.mean(axis=0), len(rows) > rows.shape[1]
    values, vectors = np.linalg.eigh(rows.T @ rows if tall else rows @ rows.T)  # the smaller
    kept = np.flatnonzero(values > least * values[-1])[::-1][:most]
    axes = vectors[:, kept] if tall else rows.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
    return np.ascontiguousarray(axes * signs), values[kept] / max(len(rows) - 1, 1)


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


def unit_rows(rows: FloatArray) -> FloatArray:
    """Each row at length 1, unless it is all zeros."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def whiten(coordinates: FloatArray, most: int) -> FloatArray:
    """The leading principal components of the rows, each with variance 1."""
    axes, variances = _principal_axes(coordinates, most, 1e-6)
    return (coordinates - coordinates.mean(axis=0)) @ (axes / np.sqrt(variances))


def k_means(points: FloatArray, count: int, rng: np.random.Generator, starts: int) -> IndexArray:
    """The tightest of several k-means clusterings, numbered from 0 with none empty."""
    count = min(count, len(np.unique(points.round(9), axis=0)))
    best, least = np.zeros(len(points), dtype=np.intp), np.inf
    kmeans2 = lazy.load("scipy.cluster.vq").kmeans2
    for _ in range(starts if count > 1 else 0):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            centres, labels = kmeans2(points, count, iter=12, minit="++", seed=rng)
        spread = ((points - centres[labels]) ** 2).sum()
        if spread < least:
            best, least = labels, spread
    return np.unique(best, return_inverse=True)[1]


@dataclass(frozen=True)
class Linear:
    """The coordinates, or their projections on the columns of ``directions``."""

    directions: FloatArray | None = None

    def transform(self, coordinates: FloatArray) -> FloatArray:
        return coordinates if self.directions is None else coordinates @ self.directions


@dataclass(frozen=True)
class Ramps:
    """A piecewise linear function of each feature: one ramp between each pair of knots."""

    columns: np.ndarray
    starts: FloatArray
    ends: FloatArray
    height: float

    def transform(self, coordinates: FloatArray) -> FloatArray:
        ramps = (coordinates[:, self.columns] - self.starts) / (self.ends - self.starts)
        return self.height * (np.clip(ramps, 0, 1) - 0.5)


@dataclass(frozen=True)
class RBF:
    """A Gaussian kernel, by the Nyström method."""

    landmarks: FloatArray
    gamma: float
    mixing: FloatArray

    def transform(self, coordinates: FloatArray) -> FloatArray:
        distances = squared_distances(coordinates, self.landmarks)
        return np.exp(-self.gamma * distances) @ self.mixing


def fit_ramps(coordinates: FloatArray, columns: np.ndarray) -> Ramps:
    knots = []
    for column in coordinates.T[columns]:
        values = np.unique(column)
        if len(values) > MAX_KNOTS:
            shares = np.linspace(0.01, 0.99, MAX_KNOTS)
            values = np.unique(np.quantile(column, shares, method="nearest"))
        knots.append(values)
    return Ramps(
        columns=np.repeat(columns, np.array([len(values) - 1 for values in knots], dtype=int)),
        starts=np.concatenate([[], *(values[:-1] for values in knots)]),
        ends=np.concatenate([[], *(values[1:] for values in knots)]),
        height=float(max(len(knots), 1) ** -0.5),
    )


def fit_rbf(coordinates: FloatArray, rng: np.random.Generator) -> RBF:
    count, width = coordinates.shape
    # Two items are 2 apart, squared, on average. Few dimensions leave room for finer detail.
    gamma, seed = max(0.5, 5 / width), int(rng.integers(2**31))
    nystroem = lazy.load("sklearn.kernel_approximation").Nystroem
    kernel = nystroem(gamma=gamma, n_components=min(count, LANDMARKS), random_state=seed)
    kernel.fit(coordinates)
    return RBF(kernel.components_, gamma, 2 * kernel.normalization_.T)


def expanded(coordinates: FloatArray, expansion: Ramps | RBF | None) -> FloatArray:
    if expansion is None:
        return coordinates
    return np.hstack([coordinates, expansion.transform(coordinates)])

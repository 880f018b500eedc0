"""Non-linear item features, for likings that are not "more is better"."""

from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem

from subsetlab.core.learners.setaware.space import squared_distances
from subsetlab.core.types import FloatArray

MOST_KNOTS = 10
LANDMARKS = 96


@dataclass(frozen=True)
class Bends:
    """A piecewise linear function of each feature: one ramp between each pair of knots."""

    columns: np.ndarray
    starts: FloatArray
    ends: FloatArray
    height: float

    def expand(self, coordinates: FloatArray) -> FloatArray:
        ramps = (coordinates[:, self.columns] - self.starts) / (self.ends - self.starts)
        return self.height * (np.clip(ramps, 0, 1) - 0.5)


@dataclass(frozen=True)
class Bumps:
    """A Gaussian kernel, by the Nyström method."""

    landmarks: FloatArray
    sharpness: float
    mixing: FloatArray

    def expand(self, coordinates: FloatArray) -> FloatArray:
        distances = squared_distances(coordinates, self.landmarks)
        return np.exp(-self.sharpness * distances) @ self.mixing


def fit_bends(coordinates: FloatArray, columns: np.ndarray) -> Bends:
    knots = []
    for column in coordinates.T[columns]:
        values = np.unique(column)
        if len(values) > MOST_KNOTS:
            shares = np.linspace(0.01, 0.99, MOST_KNOTS)
            values = np.unique(np.quantile(column, shares, method="nearest"))
        knots.append(values)
    return Bends(
        columns=np.repeat(columns, np.array([len(values) - 1 for values in knots], dtype=int)),
        starts=np.concatenate([[], *(values[:-1] for values in knots)]),
        ends=np.concatenate([[], *(values[1:] for values in knots)]),
        height=float(max(len(knots), 1) ** -0.5),
    )


def fit_bumps(coordinates: FloatArray, rng: np.random.Generator) -> Bumps:
    count, width = coordinates.shape
    # Two items are 2 apart, squared, on average. Few dimensions leave room for finer detail.
    sharpness, seed = max(0.5, 5 / width), int(rng.integers(2**31))
    kernel = Nystroem(gamma=sharpness, n_components=min(count, LANDMARKS), random_state=seed)
    kernel.fit(coordinates)
    return Bumps(kernel.components_, sharpness, 2 * kernel.normalization_.T)


def with_curves(coordinates: FloatArray, curves: Bends | Bumps | None) -> FloatArray:
    return coordinates if curves is None else np.hstack([coordinates, curves.expand(coordinates)])

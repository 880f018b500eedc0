"""What can be said of an item only by looking at the rest of its set."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.stats import rankdata

from subsetlab.core.learners.setaware.space import squared_distances
from subsetlab.core.types import FloatArray

# Squared distances at which similarity falls to 1/e. Two random items are 2 apart on average.
REACHES = (0.02, 0.08, 0.3, 1.2)
FEATURE_REACHES = (0.02, 2.0)  # the same, along one standardised feature
MOST_SEPARATE = 16  # features that get similarities of their own
LEADING = 6  # coordinates that are multiplied by the set's mean

STANDINGS = ("crowd", "ranks", "products")


def fit_lens(sets: Iterable[FloatArray], variances: FloatArray) -> FloatArray:
    """A scale per coordinate, small where even an item's nearest neighbour differs from it.

    What makes two shots one burst is what they share, not the sharpness that tells them apart.
    """
    some = [items[:200] for items in islice(sets, 60) if len(items) > 1]
    lens = np.ones(len(variances))
    for _ in range(2 if some and variances.sum() > 0 else 0):
        gaps = []
        for items in some:
            distances = squared_distances(items * lens, items * lens)
            np.fill_diagonal(distances, np.inf)
            gaps.append((items - items[distances.argmin(axis=1)]) ** 2)
        weights = 1 / (np.vstack(gaps).mean(axis=0) / (2 * variances + 1e-12) + 0.03)
        lens = np.sqrt(weights / (weights @ variances))
    return lens


def similarities(coordinates: FloatArray, lens: FloatArray, separate: bool) -> FloatArray:
    """A stack of item-by-item similarities: overall, then feature by feature if ``separate``."""
    distances = squared_distances(coordinates * lens, coordinates * lens).astype(np.float32)
    exponents = [distances / reach for reach in REACHES]
    if separate:
        for column in coordinates.T.astype(np.float32):
            gaps = (column[:, None] - column) ** 2 * coordinates.shape[1]
            exponents += [gaps / reach for reach in FEATURE_REACHES]
    # The cap keeps clear of subnormal numbers, on which arithmetic is very slow.
    return np.exp(-np.minimum(exponents, 30, dtype=np.float32))


def channels(width: int, separate: bool) -> np.ndarray:
    """The feature that each similarity compares, or -1 for all of them."""
    own = np.repeat(np.arange(width if separate else 0), len(FEATURE_REACHES))
    return np.concatenate([np.full(len(REACHES), -1), own])


def standing(kind: str, coordinates: FloatArray, lens: FloatArray, wide: bool) -> FloatArray:
    """Features of each item that depend on the set it is shown in."""
    count, width = coordinates.shape
    mean = coordinates.mean(axis=0)
    offsets = coordinates - mean
    separate = not wide and width <= MOST_SEPARATE
    if kind == "crowd":  # how typical the item is, and how much company it has
        near = similarities(coordinates, lens, separate)
        near[:, np.arange(count), np.arange(count)] = 0
        company = near.sum(axis=2).T
        distance = np.linalg.norm(offsets, axis=1)
        return np.column_stack(
            [
                distance,
                distance**2,
                coordinates @ mean,
                company / max(count - 1, 1),
                company / (company.max(axis=0) + 0.1),
                near[: len(REACHES)].max(axis=2).T,
            ]
        )
    if kind == "ranks":  # where it stands on each feature
        columns = offsets[:, :LEADING] if wide else offsets
        ranks = (rankdata(columns, axis=0) - 0.5) / count
        extremes = [columns == columns.max(axis=0), columns == columns.min(axis=0)]
        scaled = columns / np.maximum(columns.std(axis=0), 1e-9)
        return np.hstack([ranks, np.abs(ranks - 0.5), scaled, np.abs(columns), *extremes])
    leading = LEADING if not separate else 12
    return (offsets[:, :leading, None] * mean[:leading]).reshape(count, -1)

"""Features of an item that depend on the rest of its set."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.learners.set_terms.features import squared_distances
from subsetlab.core.learners.set_terms.sample import Sample
from subsetlab.core.learners.set_terms.variety import (
    BANDWIDTHS,
    MAX_SEPARATE,
    Similarity,
    check_pairs,
)
from subsetlab.core.types import FloatArray

REFERENCE_ITEMS = 200
LEADING = 6  # principal axes that stand in for many features


@dataclass(frozen=True)
class Typicality:
    """How typical an item is of its set and, in the last column, whether another dominates it."""

    reference: FloatArray  # training items, to tell what is typical of this set from any set
    better: FloatArray  # for each feature: 1 if more is better, -1 if less is, 0 if neither

    def transform(self, coordinates: FloatArray) -> FloatArray:
        check_pairs(count := len(coordinates))
        others = (coordinates.sum(axis=0) - coordinates) / max(count - 1, 1)
        here = squared_distances(coordinates, coordinates) + np.diag(np.full(count, np.inf))
        anywhere = squared_distances(coordinates, self.reference)
        densities = [
            np.exp(-here / bandwidth).sum(axis=1) / max(count - 1, 1)
            - np.exp(-anywhere / bandwidth).mean(axis=1)
            for bandwidth in BANDWIDTHS[-2:]
        ]
        no_worse, ahead = np.ones((count, count), bool), np.zeros((count, count), bool)
        for merit in (coordinates * self.better).T[self.better != 0]:
            no_worse &= merit >= merit[:, None]
            ahead |= merit > merit[:, None]
        dominated = (no_worse & ahead).any(axis=1)
        return np.column_stack([(coordinates * others).sum(axis=1), *densities, dominated])


def fit_typicality(sample: Sample) -> Typicality:
    better = np.zeros(sample.items.shape[1])
    if not sample.space.wide:
        residuals = sample.picked - sample.set_means(sample.picked * 1.0)[sample.set_index]
        slopes = residuals[:, None] * sample.items[sample.rows]
        clear = np.abs(slopes.sum(axis=0)) > 3 * np.linalg.norm(slopes, axis=0)
        # On one feature alone, to be undominated is only to be the best.
        better = np.sign(slopes.sum(axis=0)) * clear * (clear.sum() > 1)
    reference = sample.rng().permutation(len(sample.items))[:REFERENCE_ITEMS]
    return Typicality(sample.items[reference], better)


@dataclass(frozen=True)
class Density:
    """An item's distance from its set's mean, and how many neighbours it has under each kernel."""

    similarity: Similarity

    def transform(self, coordinates: FloatArray) -> FloatArray:
        count, mean = len(coordinates), coordinates.mean(axis=0)
        near = self.similarity.kernels(coordinates)
        near[:, np.arange(count), np.arange(count)] = 0
        density, distance = near.sum(axis=2).T, np.linalg.norm(coordinates - mean, axis=1)
        shares = density / max(count - 1, 1), density / (density.max(axis=0) + 0.1)
        nearest = near[: len(BANDWIDTHS)].max(axis=2).T
        return np.column_stack([distance, distance**2, coordinates @ mean, *shares, nearest])


@dataclass(frozen=True)
class Ranks:
    """An item's rank and standard score in its set, on each feature."""

    wide: bool

    def transform(self, coordinates: FloatArray) -> FloatArray:
        offsets = (coordinates - coordinates.mean(axis=0))[:, : LEADING if self.wide else None]
        ranks = (lazy.load("scipy.stats").rankdata(offsets, axis=0) - 0.5) / len(offsets)
        extremes = [offsets == offsets.max(axis=0), offsets == offsets.min(axis=0)]
        scaled = offsets / np.maximum(offsets.std(axis=0), 1e-9)
        return np.hstack([ranks, np.abs(ranks - 0.5), scaled, np.abs(offsets), *extremes])


@dataclass(frozen=True)
class Products:
    """Each feature of an item times each feature of its set's mean."""

    wide: bool

    def transform(self, coordinates: FloatArray) -> FloatArray:
        leading = LEADING if self.wide or coordinates.shape[1] > MAX_SEPARATE else 2 * LEADING
        mean = coordinates[:, :leading].mean(axis=0)
        return ((coordinates[:, :leading] - mean)[:, :, None] * mean).reshape(len(coordinates), -1)


CONTEXT_FEATURES = (Typicality, Density, Ranks, Products)

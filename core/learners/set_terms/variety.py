"""Variety and sameness: how picks interact.

An item's gain, given the others chosen, is its own score, plus for each similarity a weight
times its summed similarity to them, plus another weight times its greatest similarity to them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import eigh

from subsetlab.core import lazy
from subsetlab.core.errors import LimitError
from subsetlab.core.learners.set_terms.features import squared_distances, unit_rows
from subsetlab.core.learners.set_terms.sample import Sample
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

if TYPE_CHECKING:
    from subsetlab.core.learners.set_terms.search import Search

# Squared distances at which similarity falls to 1/e. Two random items are 2 apart on average.
BANDWIDTHS = (0.02, 0.08, 0.3, 1.2)
FEATURE_BANDWIDTHS = (0.02, 2.0)  # the same, along one standardised feature
MAX_SEPARATE = 16  # features that get similarities of their own
MAX_PAIRED = 2000  # items in a set: comparing every pair takes memory in the square of this
LEADING, MAX_AXES = 24, 100  # principal axes: to start with, and to learn from
KINDS_PER_PICK = 1.3  # kinds in the collection, for each in the largest subset
SHRINKAGE = 0.3
ROUNDS, MAX_CLUSTERED = 8, 500


def check_pairs(count: int) -> None:
    if count > MAX_PAIRED:
        raise LimitError(
            f"This model compares every pair of items, so a ground set may hold "
            f"{MAX_PAIRED:,} at most, not {count:,}. Split the set."
        )


@dataclass(frozen=True)
class Similarity:
    """Gaussian kernels of several bandwidths."""

    projection: FloatArray | None  # of a long descriptor; a table's columns stay as they are
    scales: FloatArray  # of each projected coordinate
    separate: bool = False  # whether each feature also has kernels of its own

    def points(self, coordinates: FloatArray) -> FloatArray:
        if self.projection is None:
            return coordinates
        return unit_rows(coordinates[:, : len(self.projection)] @ self.projection)

    def kernels(self, coordinates: FloatArray) -> FloatArray:
        """(kernels, items, items): over all features, then feature by feature if ``separate``."""
        check_pairs(len(coordinates))
        points = self.points(coordinates)
        distances = squared_distances(points * self.scales, points * self.scales)
        exponents = [distances.astype(np.float32) / bandwidth for bandwidth in BANDWIDTHS]
        for column in points.T.astype(np.float32) if self.separate else ():
            gaps = (column[:, None] - column) ** 2 * points.shape[1]
            exponents += [gaps / bandwidth for bandwidth in FEATURE_BANDWIDTHS]
        # The cap keeps clear of subnormal numbers, on which arithmetic is very slow.
        return np.exp(-np.minimum(exponents, 30, dtype=np.float32))

    @property
    def compared(self) -> IndexArray:
        """The feature that each kernel compares, or -1 for all of them."""
        own = np.repeat(np.arange(len(self.scales) * self.separate), len(FEATURE_BANDWIDTHS))
        return np.concatenate([np.full(len(BANDWIDTHS), -1), own])


def plain_similarities(sample: Sample) -> list[Similarity]:
    """Those that need no picks, the simplest first. Wide features use whitened leading axes."""
    if sample.space.wide:
        axes = np.diag(1 / np.maximum(sample.items[:, :MAX_AXES].std(axis=0), 1e-9))[:, :LEADING]
        return [Similarity(axes, np.ones(axes.shape[1]))]
    scales = fit_scales(sample.sets(), sample.items.var(axis=0))
    options = (False, True) if 1 < len(scales) <= MAX_SEPARATE else (False,)
    return [Similarity(None, scales, separate) for separate in options]


def fit_scales(sets: Iterable[FloatArray], variances: FloatArray) -> FloatArray:
    """A scale per coordinate, small where even an item's nearest neighbour differs from it.

    What makes two shots one burst is what they share, not the sharpness that tells them apart.
    """
    some = [items[:200] for items in islice(sets, 60) if len(items) > 1]
    scales = np.ones(len(variances))
    for _ in range(2 if some and variances.sum() > 0 else 0):
        gaps = []
        for items in some:
            distances = squared_distances(items * scales, items * scales)
            np.fill_diagonal(distances, np.inf)
            gaps.append((items - items[distances.argmin(axis=1)]) ** 2)
        weights = 1 / (np.vstack(gaps).mean(axis=0) / (2 * variances + 1e-12) + 0.03)
        scales = np.sqrt(weights / (weights @ variances))
    return scales


def learn_similarity(sample: Sample, among: BoolArray) -> Similarity:
    """For wide features: Fisher's discriminant of unlabelled kinds, from the sets ``among``.

    An item that was passed over is taken to be of the kind of its nearest pick, and a cluster of
    items to be one kind. Each round finds those anew, under the projection of the last.
    """
    similarity, items = plain_similarities(sample)[0], sample.items[:, :MAX_AXES]
    sets = zip(sample.split(sample.rows), sample.split(sample.picked), among, strict=True)
    split = [(rows[mask], rows[~mask]) for rows, mask, used in sets if used and mask.any()]
    if not any(len(passed) for _, passed in split):
        return similarity
    pool = items[np.unique(sample.rows[among[sample.set_index]])[:MAX_CLUSTERED]]
    kinds = max(int(KINDS_PER_PICK * sample.counts.max()), 2)
    hierarchy = lazy.load("scipy.cluster.hierarchy")
    for round_ in range(ROUNDS):
        points = similarity.points(items)
        gaps = np.vstack(
            [
                items[passed]
                - items[picks[squared_distances(points[passed], points[picks]).argmin(1)]]
                for picks, passed in split
            ]
        )
        within = gaps.T @ gaps / (2 * len(gaps))
        if round_ > 1:  # before that, the clusters are mostly wrong
            tree = hierarchy.linkage(similarity.points(pool), "ward")
            clusters = hierarchy.fcluster(tree, kinds, "maxclust")
            same = clusters[:, None] == clusters
            residuals = pool - same @ pool / same.sum(axis=1, keepdims=True)
            within = (within + residuals.T @ residuals / len(pool)) / 2
        within += (SHRINKAGE * within.diagonal().mean() + 1e-12) * np.eye(len(within))
        axes = eigh(pool.T @ pool / len(pool), within)[1][:, -kinds:]
        similarity = Similarity(axes, np.ones(axes.shape[1]))
    return similarity


def search_over(scores: FloatArray, kernels: FloatArray, weights: FloatArray) -> "Search":
    """A `Search`. Its module loads numba, which a model with no interaction never needs."""
    return lazy.load("subsetlab.core.learners.set_terms.search").Search(scores, kernels, weights)


@dataclass(frozen=True)
class Interaction:
    similarity: Similarity
    weights: FloatArray  # of the summed kernels, then of the greatest
    effects: FloatArray  # overall, then per feature: below 0 for variety, above for sameness
    rising: bool = False  # whether gains grow with the subset, so that they cannot choose its size

    def search(self, scores: FloatArray, coordinates: FloatArray) -> "Search":
        return search_over(scores, self.similarity.kernels(coordinates), self.weights)

    def between(self, coordinates: FloatArray) -> FloatArray:
        """(items, items): what choosing one item adds to another's gain, if none else is chosen."""
        weights = self.weights.reshape(2, -1).sum(axis=0)
        return np.tensordot(weights, self.similarity.kernels(coordinates), axes=1)

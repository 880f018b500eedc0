"""What makes two items alike, for someone who takes one of each kind."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh
from sklearn.preprocessing import normalize

from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.space import squared_distances
from subsetlab.core.types import BoolArray, FloatArray

LEADING, MOST_AXES = 24, 100  # principal axes: to start with, and to learn from
KINDS_PER_PICK = 1.3  # kinds in the collection, for each in the largest subset
SHRINKAGE = 0.3
ROUNDS, MOST_CLUSTERED = 8, 500


@dataclass(frozen=True)
class Metric:
    """Coordinates in which look-alikes are near. Two items at random are 2 apart, squared."""

    projection: FloatArray | None  # of a long descriptor; a table's columns stay as they are

    def apply(self, coordinates: FloatArray) -> FloatArray:
        if self.projection is None:
            return coordinates
        return normalize(coordinates[:, : len(self.projection)] @ self.projection)


def plain_metric(sample: Sample) -> Metric:
    """It needs no picks: the leading principal axes, each with the same weight."""
    if not sample.space.wide:
        return Metric(None)
    spreads = np.maximum(sample.items[:, :MOST_AXES].std(axis=0), 1e-9)
    return Metric(np.diag(1 / spreads)[:, :LEADING])


def learned_metric(sample: Sample, among: BoolArray) -> Metric:
    """Fisher's discriminant of kinds that nobody named, from the sets ``among``.

    An item that was passed over is taken to be of the kind of its nearest pick, and a cluster of
    items to be one kind. Each round finds those anew, under the metric of the last.
    """
    metric, items = plain_metric(sample), sample.items[:, :MOST_AXES]
    sets = zip(sample.split(sample.rows), sample.split(sample.picked), among, strict=True)
    split = [(rows[mask], rows[~mask]) for rows, mask, used in sets if used and mask.any()]
    if not any(len(passed) for _, passed in split):
        return metric
    pool = items[np.unique(sample.rows[among[sample.owner]])[:MOST_CLUSTERED]]
    kinds = max(int(KINDS_PER_PICK * sample.counts.max()), 2)
    for round_ in range(ROUNDS):
        points = metric.apply(items)
        gaps = np.vstack(
            [
                items[passed]
                - items[picks[squared_distances(points[passed], points[picks]).argmin(1)]]
                for picks, passed in split
            ]
        )
        within = gaps.T @ gaps / (2 * len(gaps))
        if round_ > 1:  # before that, the clusters are mostly wrong
            clusters = fcluster(linkage(metric.apply(pool), "ward"), kinds, "maxclust")
            same = clusters[:, None] == clusters
            residuals = pool - same @ pool / same.sum(axis=1, keepdims=True)
            within = (within + residuals.T @ residuals / len(pool)) / 2
        within += (SHRINKAGE * within.diagonal().mean() + 1e-12) * np.eye(len(within))
        metric = Metric(eigh(pool.T @ pool / len(pool), within)[1][:, -kinds:])
    return metric

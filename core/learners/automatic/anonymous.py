"""A group's model with nothing in it that belongs to one person."""

from dataclasses import replace

import numpy as np

from subsetlab.core.learners.automatic.model import Model
from subsetlab.core.learners.automatic.observations import item_keys
from subsetlab.core.learners.automatic.utility import Utility
from subsetlab.core.types import FloatArray

CROWD = 5  # people who must have been shown an item for it to keep a weight of its own
CLUSTER = 10  # the fewest of the other items that are merged into one landmark
RIDGE = 1e-3


def anonymous(model: Model) -> Model:
    """The shared taste alone, with no names, nobody's own term and no weight for a rare item.

    A landmark's weight has the sign of its picks. So those that few people saw give way to the
    centres of their clusters, which are weighted to give nearly the same utility.
    """
    if not model.people:
        return model
    (utility,), basis = model.utilities, model.basis
    kept = np.zeros(len(basis.keys), dtype=bool) if model.common is None else model.common
    smooth, item, linear, neighbours, ramps, level = (each[0] for each in utility.weights)
    centres = _cluster_centres(basis.landmarks[~kept]) if not kept.all() else basis.landmarks[:0]
    merged = replace(basis, landmarks=centres, keys=item_keys(centres))

    items = basis.raw_landmarks()
    old, new = basis.functions(items), merged.functions(items)
    lost = old[0] @ (smooth * ~kept) + old[3] @ (neighbours * ~kept)
    columns = np.hstack([new[0], new[3]])
    means = columns.mean(axis=0)
    columns -= means
    gram = columns.T @ columns + RIDGE * len(items) / CLUSTER * np.eye(len(means))
    fitted = np.linalg.solve(gram, lost @ columns)
    added = np.split(fitted, 2)
    weights = (
        np.append(smooth[kept], added[0]),
        np.append(item[kept], np.zeros(len(centres))),
        linear,
        np.append(neighbours[kept], added[1]),
        ramps,
        level + lost.mean() - means @ fitted,
    )
    landmarks = np.vstack([basis.landmarks[kept], centres])
    basis = replace(basis, landmarks=landmarks, keys=np.append(basis.keys[kept], merged.keys))
    shared = Utility(basis, tuple(each[None] for each in weights))
    rules = model.size_rules[:1]
    return replace(model, utilities=(shared,), people=(), size_rules=rules, common=None)


def _cluster_centres(points: FloatArray) -> FloatArray:
    """The means of clusters of `CLUSTER` points or more, by halving along the longest axis."""
    if len(points) < 2 * CLUSTER:
        # Too few to hide among stand as the mean of all items, which is the origin.
        return points.mean(axis=0, keepdims=True) * (len(points) >= CLUSTER)
    centred = points - points.mean(axis=0)
    order = np.argsort(np.linalg.eigh(centred @ centred.T)[1][:, -1], kind="stable")
    return np.vstack([_cluster_centres(points[half]) for half in np.array_split(order, 2)])

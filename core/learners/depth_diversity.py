"""The utility of a subset as depth plus diversity, and the greedy search for a good one.

utility(s) = (1 − α) · Σ_f w_f · mean_{v∈s} q_f(v_f)  +  α · Σ_f u_f · (1 − (d_f − div_f(s))²)

Each feature's values are coded as levels. div_f(s) is the entropy of the levels in s, divided by
the most that so many items could have: 0 when all are alike, 1 when they spread evenly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from subsetlab.core.types import FloatArray, IndexArray


@dataclass(frozen=True)
class Preference:
    quality: FloatArray  # q: (features, levels), from 0 to 1
    diversity: FloatArray  # d: (features,), from 0 to 1
    depth_weights: FloatArray  # w: (features,)
    diversity_weights: FloatArray  # u: (features,)
    levels: IndexArray  # how many levels each feature has

    def item_quality(self, codes: IndexArray) -> FloatArray:
        """q_f(v_f) for each item and feature."""
        return self.quality[np.arange(codes.shape[1]), codes]

    def terms(self, codes: IndexArray) -> tuple[FloatArray, FloatArray]:
        """The depth and the diversity of a non-empty subset, feature by feature, unweighted."""
        miss = self.diversity - evenness(codes, self.levels)
        return self.item_quality(codes).mean(axis=0), 1 - miss**2


def level_counts(codes: IndexArray, width: int) -> IndexArray:
    """How many of the items have each level of each feature: (features, width)."""
    n_features = codes.shape[1]
    cells = codes + width * np.arange(n_features)
    return np.bincount(cells.ravel(), minlength=n_features * width).reshape(n_features, width)


def evenness(codes: IndexArray, levels: IndexArray) -> FloatArray:
    """div_f of a non-empty subset, for each feature."""
    counts = level_counts(codes, int(levels.max()))
    return _evenness(xlogy(counts, counts).sum(axis=1), len(codes), levels)


def _evenness(count_log_count: FloatArray, size: int, levels: IndexArray) -> FloatArray:
    most = np.log(np.maximum(np.minimum(size, levels), 2))
    return (np.log(size) - count_log_count / size) / most


def grow_subsets(
    preference: Preference,
    codes: IndexArray,
    alphas: FloatArray,
    size: int,
    starts: IndexArray | None = None,
) -> tuple[IndexArray, FloatArray]:
    """Run one greedy search for each α, side by side, each from its start or the deepest item.

    Returns the items in the order they were added, (searches, size), and each final utility.
    """
    n_items, n_features = codes.shape
    width = preference.quality.shape[1]
    searches, features = np.arange(len(alphas)), np.arange(n_features)
    depth = preference.item_quality(codes) @ preference.depth_weights
    weight_at_level = csr_array(
        (
            np.tile(preference.diversity_weights, n_items),
            (codes + width * features).ravel(),
            n_features * np.arange(n_items + 1),
        ),
        shape=(n_items, n_features * width),
    )
    rise = np.diff(xlogy(np.arange(size + 1), np.arange(size + 1)))  # of c·log c, from c to c + 1

    order = np.empty((len(alphas), size), dtype=np.intp)
    counts = np.zeros((n_features, width, len(alphas)), dtype=np.intp)
    count_log_count = np.zeros((n_features, len(alphas)))
    depth_so_far = np.zeros(len(alphas))
    for step in range(size):
        # An item changes a feature's evenness only through its level, so score levels, not items.
        after = count_log_count[:, None] + rise[counts]
        miss = preference.diversity[:, None, None] - _evenness(
            after, step + 1, preference.levels[:, None, None]
        )
        diversity = weight_at_level @ (1 - miss**2).reshape(-1, len(alphas))
        utility = (1 - alphas) * (depth_so_far + depth[:, None]) / (step + 1) + alphas * diversity
        utility[order[:, :step].T, searches] = -np.inf
        if step > 0:
            added = utility.argmax(axis=0)
        else:
            added = np.full(len(alphas), depth.argmax()) if starts is None else starts
        order[:, step] = added
        cells = features[:, None], codes[added].T, searches
        count_log_count = after[cells]
        counts[cells] += 1
        depth_so_far += depth[added]
    return order, utility[added, searches]

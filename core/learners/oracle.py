"""SVM_OS as the paper states it: joint features, set loss, and the most violated subset."""

import numpy as np

from subsetlab.core.types import BoolArray, FloatArray


class SubsetSelection:
    """A `StructuredProblem`. An input is an (n, d) ground set, and an output a mask of n items."""

    def joint_features(self, x: FloatArray, y: BoolArray) -> FloatArray:
        return x[y].sum(axis=0) - x[~y].sum(axis=0)

    def loss(self, y: BoolArray, predicted: BoolArray) -> float:
        larger = max(y.sum(), predicted.sum())
        return float(1 - (y & predicted).sum() / larger) if larger else 0.0

    def most_violated(self, x: FloatArray, y: BoolArray, w: FloatArray) -> BoolArray:
        return most_violated_by_table(x @ w, y)[0]

    def predict(self, x: FloatArray, w: FloatArray) -> BoolArray:
        return x @ w > 0


def most_violated_by_table(scores: FloatArray, picked_mask: BoolArray) -> tuple[BoolArray, float]:
    """The ŷ that maximises H(ŷ) = Δ(y, ŷ) + w·φ(x, ŷ) − w·φ(x, y), and H(ŷ), in O(n²).

    Flipping an item gains −2·score if it was picked and +2·score if not, and Δ depends only on how
    many of each kind are flipped. So the best ŷ flips the top few of each kind, and a table of
    picked items dropped by unpicked items added holds every candidate.
    """
    picked, unpicked = np.flatnonzero(picked_mask), np.flatnonzero(~picked_mask)
    picked = picked[np.argsort(scores[picked], kind="stable")]
    unpicked = unpicked[np.argsort(-scores[unpicked], kind="stable")]
    kept = np.arange(len(picked), -1, -1)[:, None]
    larger = np.maximum(len(picked), kept + np.arange(len(unpicked) + 1))
    table = (larger - kept) / np.maximum(larger, 1)
    table[1:] -= 2 * np.cumsum(scores[picked])[:, None]
    table[:, 1:] += 2 * np.cumsum(scores[unpicked])
    dropped, added = np.unravel_index(table.argmax(), table.shape)
    subset = picked_mask.copy()
    subset[picked[:dropped]] = False
    subset[unpicked[:added]] = True
    return subset, float(table[dropped, added])

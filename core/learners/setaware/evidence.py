"""When a richer model has done enough better to replace a simpler one."""

import numpy as np
from scipy.special import stdtrit

from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.types import BoolArray, FloatArray

CONFIDENCE = 0.975
FAMILY_LUCK = 0.45  # how far one family can move the share of the shortfall that a model removes


def clearly_positive(gains: FloatArray, worthwhile: float) -> bool:
    """Whether paired gains, one per set, are large enough to matter and pass a t-test."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(worthwhile, stdtrit(len(gains) - 1, CONFIDENCE) * error))


def f1_by_set(
    sample: Sample, chosen: list[BoolArray], hits: FloatArray | None = None
) -> FloatArray:
    """``hits`` replaces the number of chosen items that were picked."""
    mask = np.concatenate(chosen)
    both = np.bincount(sample.owner, mask) + sample.counts
    found = np.bincount(sample.owner, mask & sample.picked) if hits is None else hits
    return np.where(both > 0, 2 * found / np.maximum(both, 1), 1)


def may_be_luck(sample: Sample, f1: FloatArray) -> bool:
    """Whether a lead over picking everything is too slight to hold on other items.

    When the same items recur, many sets are not much evidence: what counts is the number of
    families that the items come from.
    """
    if not sample.recites or not sample.picked.any():
        return False
    everything = (2 * sample.counts / (sample.counts + sample.sizes)).mean()
    needed = (1 - everything) * FAMILY_LUCK / np.sqrt(sample.families.max() + 1)
    return bool(f1.mean() - everything < needed)

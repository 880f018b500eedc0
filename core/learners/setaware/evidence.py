"""When a richer model has done enough better to replace a simpler one."""

import numpy as np
from scipy.special import stdtrit

from subsetlab.core.types import FloatArray

CONFIDENCE = 0.975


def clearly_positive(gains: FloatArray, worthwhile: float) -> bool:
    """Whether paired gains, one per set, are large enough to matter and pass a t-test."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(worthwhile, stdtrit(len(gains) - 1, CONFIDENCE) * error))

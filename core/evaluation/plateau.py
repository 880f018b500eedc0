"""Whether more labelling has stopped helping."""

from collections.abc import Sequence

import numpy as np

MIN_GRIDS = 12
WORTHWHILE_GAIN = 0.03


def has_plateaued(scores: Sequence[float]) -> bool:
    """Whether the recent random grids' scores (0 to 1, oldest first) have stopped rising."""
    if len(scores) < MIN_GRIDS:
        return False
    window = max(MIN_GRIDS // 2, len(scores) // 3)
    earlier, later = scores[-2 * window : -window], scores[-window:]
    return bool(np.mean(later) - np.mean(earlier) < WORTHWHILE_GAIN)

"""Whether more labelling has stopped helping."""

from collections.abc import Sequence

import numpy as np

MIN_GRIDS = 12
WORTHWHILE_GAIN = 0.05
SHARP_FALL = 0.15


def has_plateaued(scores: Sequence[float] | np.ndarray) -> bool:
    """Whether the recent random grids' scores (0 to 1, oldest first) have stopped rising.

    The last third is compared with the third before. Single grids are noisy, so the gain must be
    small even with its standard error added. After a sharp fall, more labelling is what helps.
    """
    if len(scores) < MIN_GRIDS:
        return False
    window = max(MIN_GRIDS // 2, len(scores) // 3)
    earlier, later = np.asarray(scores[-2 * window :], dtype=float).reshape(2, window)
    gain = later.mean() - earlier.mean()
    error = np.sqrt((earlier.var(ddof=1) + later.var(ddof=1)) / window)
    return bool(gain > -SHARP_FALL and gain + error < WORTHWHILE_GAIN)

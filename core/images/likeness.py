"""Near-duplicates: images whose coarse layout of light and colour is almost the same."""

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray, IndexArray

# The least correlation between two signatures.
BURST, SIMILAR = 0.93, 0.85
_SIDE = 10
_BLOCK = 512


def signature(image: Image.Image) -> FloatArray:
    """A unit vector that a small shift, or a change of exposure or size, hardly moves."""
    # Bilinear shrinking overlaps the cells, which is what forgives the shift.
    cells = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), dtype=np.float32)
    colour = cells.mean(axis=(0, 1))
    # The overall colour counts for little, but tells plain images apart.
    vector = np.concatenate([(cells - colour).ravel(), 2 * (colour - 127.5)])
    return vector / (np.linalg.norm(vector) or 1)


def group(signatures: FloatArray, threshold: float) -> IndexArray:
    """For each row, the first row of its group.

    A row joins the likest group whose first row it resembles, so a slow pan does not chain
    unlike images into one group.
    """
    leaders = np.arange(len(signatures))
    leads = np.ones(len(signatures), dtype=bool)
    for start in range(0, len(signatures), _BLOCK):
        likeness = signatures[start : start + _BLOCK] @ signatures[: start + _BLOCK].T
        for row, alike in enumerate(likeness, start):
            near = np.flatnonzero((alike[:row] >= threshold) & leads[:row])
            if len(near):
                leaders[row], leads[row] = near[alike[near].argmax()], False
    return leaders

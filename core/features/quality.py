"""How well a photograph was taken: its sharpness, its brightness, and how much is clipped."""

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray

SIDE = 720  # larger images are measured at this shortest side, where sensor noise has averaged out
WIDTH = 3
SHARPNESS, BRIGHTNESS, CLIPPED = range(WIDTH)
# Each column then varies among photographs about as much as a few of DINOv2's together.
SCALES = np.array([6.0, 30.0, 30.0], dtype=np.float32)

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_COARSE = 4  # pixels
_BLACK, _WHITE = 4, 251


def describe(image: Image.Image) -> FloatArray:
    grey = image.convert("L")
    if (scale := SIDE / min(grey.size)) < 1:
        size = round(grey.width * scale), round(grey.height * scale)
        grey = grey.resize(size, Image.Resampling.LANCZOS)
    levels = np.asarray(grey, dtype=np.float32)
    clipped = np.mean((levels <= _BLACK) | (levels >= _WHITE))
    return SCALES * np.array([_sharpness(levels), levels.mean() / 255, clipped], dtype=np.float32)


def _sharpness(levels: FloatArray) -> float:
    """The log of fine detail's energy over coarse detail's.

    Blur takes the first and leaves the second, and a change of exposure scales both alike. Each
    direction counts apart, because a shaken camera blurs along one only.
    """
    padded = np.pad(levels, _COARSE, mode="edge")
    height, width = levels.shape

    def energy(down: int, across: int) -> float:
        before = padded[_COARSE - down :, _COARSE - across :][:height, :width]
        after = padded[_COARSE + down :, _COARSE + across :][:height, :width]
        curvature = (before + after - 2 * levels).ravel()
        return float(curvature @ curvature) / levels.size

    # The constants make a blank image unsharp, and not 0 over 0.
    ratios = [
        (energy(down, across) + 0.01) / (energy(_COARSE * down, _COARSE * across) + 1)
        for down, across in _DIRECTIONS
    ]
    return float(np.mean(np.log(ratios)))

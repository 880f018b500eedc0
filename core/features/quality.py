"""How well a photograph was taken: its sharpness, its brightness, and how much is clipped."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray

SIDE = 720  # larger images are measured at this shortest side, where sensor noise has averaged out
WIDTH = 3
SHARPNESS, BRIGHTNESS, CLIPPED = range(WIDTH)
# Each column then varies among photographs about as much as a few of DINOv2's together.
SCALES = np.array([6.0, 30.0, 30.0], dtype=np.float32)

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_OCTAVE_WEIGHTS = np.array([16, 8, 4, 2, 1]) / 31  # finest first
_LEAST_DETAIL = 1e-5  # makes a blank image unsharp, and not the log of 0
_BLACK, _WHITE = 4, 251


def describe(image: Image.Image, version: int = 2) -> FloatArray:
    """Sharpness, brightness and the share clipped, times ``SCALES``: shape (3,).

    Version 1 is for the stored models that were trained on it.
    """
    grey = image.convert("L") if version == 1 else image.convert("L").convert("F")
    if (scale := SIDE / min(grey.size)) < 1:
        size = round(grey.width * scale), round(grey.height * scale)
        grey = grey.resize(size, Image.Resampling.LANCZOS)
    levels = np.asarray(grey, dtype=np.float32)
    sharpness = _sharpness_1(levels) if version == 1 else _sharpness(grey)
    clipped = np.mean((levels <= _BLACK) | (levels >= _WHITE))
    return SCALES * np.array([sharpness, levels.mean() / 255, clipped], dtype=np.float32)


def _sharpness(grey: Image.Image) -> float:
    """The log of detail's energy over the squared brightness, averaged over five octaves.

    Blur cannot change the brightness, and exposure scales both alike. Once blur has left only
    noise in the fine octaves, the coarse ones go on falling. Each direction counts apart, because
    a shaken camera blurs along one only.
    """
    light = float(np.asarray(grey).mean()) ** 2 + 1
    energies = []
    for _ in _OCTAVE_WEIGHTS:
        curvatures = _curvatures(np.asarray(grey), step=1)
        energies.append([np.square(curvature).mean() for curvature in curvatures])
        grey = grey.reduce(2)
    logs = np.log(np.array(energies) / light + _LEAST_DETAIL)
    return float(np.average(logs.mean(axis=1), weights=_OCTAVE_WEIGHTS))


def _sharpness_1(levels: FloatArray) -> float:
    """The log of fine detail's energy over coarse detail's, which heavy blur raises again."""
    fine, coarse = (
        np.array([float(c.ravel() @ c.ravel()) / c.size for c in _curvatures(levels, step)])
        for step in (1, 4)
    )
    return float(np.mean(np.log((fine + 0.01) / (coarse + 1))))


def _curvatures(levels: FloatArray, step: int) -> Iterator[FloatArray]:
    """The second differences in each direction, between pixels ``step`` apart."""
    padded = np.pad(levels, step, mode="edge")
    height, width = levels.shape
    for down, across in _DIRECTIONS:
        before = padded[step - step * down :, step - step * across :][:height, :width]
        after = padded[step + step * down :, step + step * across :][:height, :width]
        yield before + after - 2 * levels

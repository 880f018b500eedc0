"""Classic descriptors: oriented gradients (HOG), a colour layout and a colour histogram.

The blocks are scaled here, once, so that a linear model needs only to centre them.
"""

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray, IndexArray

SIDE = 96  # every image is squeezed to this square
CELLS = 12
ORIENTATIONS = 9
LAYOUT_CELLS = 6
COLOUR_LEVELS = 4

HOG = slice(0, CELLS**2 * ORIENTATIONS)
LAYOUT = slice(HOG.stop, HOG.stop + LAYOUT_CELLS**2 * 3)
HISTOGRAM = slice(LAYOUT.stop, LAYOUT.stop + COLOUR_LEVELS**3)

_LAYOUT_WEIGHT = 2.0
_HISTOGRAM_WEIGHT = 2.0
# Added to a neighbourhood's gradient energy, so that noise in flat areas is not blown up.
_NOISE_ENERGY = 0.5

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
# Columns: brightness, red against green, yellow against blue.
_OPPONENT = np.array([[0.15, 1, 0.5], [0.29, -1, 0.5], [0.06, 0, -1]], dtype=np.float32)
_CELL_OF_LINE = np.arange(SIDE) * CELLS // SIDE
_FIRST_BIN = (_CELL_OF_LINE[:, None] * CELLS + _CELL_OF_LINE) * ORIENTATIONS


def describe(image: Image.Image) -> FloatArray:
    square = squeeze(image)
    colours = np.asarray(square)
    layout = np.asarray(square.reduce(SIDE // LAYOUT_CELLS), dtype=np.float32) / 255 @ _OPPONENT
    counts = np.bincount(colour_bins(colours).ravel(), minlength=COLOUR_LEVELS**3)
    blocks = (
        _oriented_gradients(colours.astype(np.float32) @ _LUMA / 255).ravel(),
        _LAYOUT_WEIGHT * layout.ravel(),
        _HISTOGRAM_WEIGHT * np.sqrt(counts / SIDE**2),
    )
    return np.concatenate(blocks, dtype=np.float32)


def squeeze(image: Image.Image) -> Image.Image:
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def colour_bins(colours: np.ndarray) -> IndexArray:
    """Each pixel's place in the colour histogram."""
    levels = (colours // (256 // COLOUR_LEVELS)).astype(np.intp)
    return (levels[..., 0] * COLOUR_LEVELS + levels[..., 1]) * COLOUR_LEVELS + levels[..., 2]


def _oriented_gradients(grey: FloatArray) -> FloatArray:
    """(row, column, orientation). Bin k holds gradients at k·20°, clockwise from rightward."""
    down, across = np.gradient(grey)
    strength = np.sqrt(down**2 + across**2)
    position = np.arctan2(down, across) * (ORIENTATIONS / np.pi)
    lower = np.floor(position)
    upper_share = position - lower
    cells = np.zeros(HOG.stop)
    for step, share in ((0, 1 - upper_share), (1, upper_share)):
        bins = _FIRST_BIN + (lower.astype(np.intp) + step) % ORIENTATIONS
        cells += np.bincount(bins.ravel(), (strength * share).ravel(), HOG.stop)
    histograms = cells.reshape(CELLS, CELLS, ORIENTATIONS)

    # Dividing by the contrast of the 3×3 cells around takes out the lighting.
    energy = np.pad((histograms**2).sum(axis=2), 1, mode="edge")
    energy = energy[:-2] + energy[1:-1] + energy[2:]
    energy = energy[:, :-2] + energy[:, 1:-1] + energy[:, 2:]
    return np.sqrt(histograms / np.sqrt(energy + _NOISE_ENERGY)[..., None])

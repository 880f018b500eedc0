"""The features of Guo and Gomes: 32×30 grey levels, row by row, from 0 to 255."""

import numpy as np
from PIL import Image

from subsetlab.core.types import FloatArray

WIDTH, HEIGHT = 32, 30


def describe(image: Image.Image) -> FloatArray:
    small = image.convert("L").resize((WIDTH, HEIGHT), Image.Resampling.BOX)
    return np.asarray(small, dtype=np.float32).ravel()

"""Small JPEG copies for the grids."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from subsetlab.core.images.decode import decode

THUMBNAIL_SIZE = 256
# Mean differences, in grey levels: between JPEG libraries, and once the JPEG's blocks have moved.
_UNTURNED_ERROR, _TURNED_ERROR = 0.25, 5.0


class Thumbnail(NamedTuple):
    jpeg: bytes
    width: int  # of the original, upright
    height: int
    note: str


def thumbnail(path: str | Path, size: int = THUMBNAIL_SIZE) -> bytes:
    """An upright JPEG with no metadata, whose longest side is at most ``size``."""
    return make_thumbnail(path, size).jpeg


def make_thumbnail(path: str | Path, size: int = THUMBNAIL_SIZE) -> Thumbnail:
    decoded = decode(path, size)
    scale = min(1.0, size / max(decoded.width, decoded.height))
    shape = max(1, round(decoded.width * scale)), max(1, round(decoded.height * scale))
    buffer = io.BytesIO()
    # Small originals are shown enlarged, which would enlarge the JPEG's flaws too.
    quality = 85 if scale < 1 else 92
    decoded.image.resize(shape, Image.Resampling.LANCZOS).save(buffer, "JPEG", quality=quality)
    return Thumbnail(buffer.getvalue(), decoded.width, decoded.height, decoded.note)


def same_picture(old: bytes, new: bytes) -> bool:
    """Whether two thumbnails are of one picture, which its orientation tag may have turned."""
    before, after = (Image.open(io.BytesIO(jpeg), formats=["JPEG"]) for jpeg in (old, new))
    pixels = np.asarray(after, dtype=np.int16)
    turned = [(before.transpose(turn), _TURNED_ERROR) for turn in Image.Transpose]
    return any(
        image.size == after.size and np.abs(pixels - np.asarray(image)).mean() < error
        for image, error in [(before, _UNTURNED_ERROR), *turned]
    )

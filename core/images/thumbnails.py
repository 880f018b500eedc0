"""Small JPEG copies for the grids."""

import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from subsetlab.core.images.decode import decode

THUMBNAIL_SIZE = 256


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

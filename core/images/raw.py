"""Camera RAW files, through the preview that the camera stored in them."""

import io
from contextlib import suppress
from typing import BinaryIO

import rawpy
from PIL import ExifTags, Image

_FULL_SIZE = 0.9  # of the sensor's longest side; previews leave out a margin
_EXIF_ORIENTATIONS = {3: 3, 5: 8, 6: 6}  # by LibRaw's flip


def read_raw(file: BinaryIO, shortest_side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """The picture, not yet turned upright, and the size that it has at its fullest.

    Where the preview is too small for the purpose, the sensor's data is developed instead.
    """
    with rawpy.imread(file) as raw:
        sensor, flip = (raw.sizes.width, raw.sizes.height), raw.sizes.flip
        image: Image.Image | None = None
        with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            preview = raw.extract_thumb()
            if isinstance(preview.data, bytes):
                image = Image.open(io.BytesIO(preview.data), formats=["JPEG"])
            else:
                image = Image.fromarray(preview.data)
        full = image is not None and max(image.size) >= _FULL_SIZE * max(sensor)
        if image is None or not (full or (shortest_side and min(image.size) >= shortest_side)):
            half = bool(shortest_side and min(sensor) >= 2 * shortest_side)
            pixels = raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
            image = Image.fromarray(pixels)
    if flip in _EXIF_ORIENTATIONS:
        image.getexif()[ExifTags.Base.Orientation] = _EXIF_ORIENTATIONS[flip]
    return image, image.size if full else sensor

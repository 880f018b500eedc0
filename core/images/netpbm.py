"""PGM and PPM samples that Pillow would read one at a time, in Python.

That is every text file, and every binary one whose maximum is not 255, as scientific cameras
write. A large one would take it many seconds.
"""

import re
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

_COMMENT = re.compile(rb"#[^\r\n]*")
_NUMBERS = re.compile(rb"[0-9\s]*")


def read_samples(image: ImageFile.ImageFile, file: BinaryIO) -> Image.Image | None:
    """The opened image, stretched from its stated maximum to 255. None for any other image."""
    if image.format != "PPM" or image.mode not in ("L", "I", "RGB"):
        return None
    decoder, _, offset, arguments = image.tile[0]
    if decoder not in ("ppm", "ppm_plain") or not isinstance(arguments, tuple):
        return None
    maximum, bands = arguments[-1], len(image.getbands())
    count = image.width * image.height * bands
    file.seek(offset)
    if decoder == "ppm":
        dtype = np.dtype(">u2" if maximum > 255 else "u1")
        data = file.read(count * dtype.itemsize)
        samples = np.frombuffer(data, dtype, count=len(data) // dtype.itemsize)
    else:
        samples = _parse(file.read())
    if len(samples) < count:
        raise ValueError("truncated")
    levels = np.rint(np.arange(maximum + 1) / maximum * 255).astype(np.uint8)
    stretched = levels[np.minimum(samples[:count], np.uint16(maximum))]
    shape = (image.height, image.width) if bands == 1 else (image.height, image.width, bands)
    return Image.fromarray(stretched.reshape(shape))


def _parse(text: bytes) -> np.ndarray:
    """The numbers up to the first thing that is not one."""
    numbers = _NUMBERS.match(_COMMENT.sub(b" ", text))
    digits = numbers[0].strip() if numbers else b""
    return np.fromstring(digits, np.uint32, sep=" ") if digits else np.empty(0, np.uint32)

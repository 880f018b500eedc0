"""Reading any ordinary image file as upright 8-bit RGB."""

import io
import os
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from pillow_heif import register_heif_opener

from subsetlab.core.images.colour import to_eight_bit, to_srgb
from subsetlab.core.images.files import BadFileError, HugeFileError, open_file
from subsetlab.core.images.formats import DECODERS, HEAD_BYTES, looks_like_image
from subsetlab.core.images.netpbm import read_samples
from subsetlab.core.images.progressive import without_detail

MAX_PIXELS = 300_000_000
MAX_FILE_BYTES = 4 * 2**30

# Images this large are decoded one at a time, so that threads do not multiply the memory.
_LARGE_PIXELS = 30_000_000
_large_decode = threading.Lock()

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)

Image.init()
register_heif_opener()
# Pillow's own limit refuses a 200-megapixel phone photograph, and can only be set globally.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Decoded:
    """An image, perhaps reduced, with the upright size of the original."""

    image: Image.Image
    width: int
    height: int


def load_image(path: str | Path) -> Image.Image:
    """Read an image file as an upright 8-bit RGB Pillow image.

    The format is told from the content, not the name. EXIF orientation and colour profiles are
    applied, transparency is put on white, and an animation gives its first frame. A file that
    cannot be read raises a ``ValueError`` that names it and the cause.
    """
    return decode(path).image


def decode(path: str | Path, shortest_side: int | None = None, rough: bool = False) -> Decoded:
    """Read an image, shrinking it cheaply for as long as both sides keep ``shortest_side``.

    ``rough`` allows a slightly softer result where that is much faster.
    """
    with open_file(path) as file:
        length = os.fstat(file.fileno()).st_size
        if length == 0:
            raise BadFileError(path, "the file is empty")
        if length > MAX_FILE_BYTES:
            raise HugeFileError(path, f"the file is over the limit of {MAX_FILE_BYTES >> 30} GB")
        head = file.read(HEAD_BYTES)
        try:
            return _decode(file, shortest_side, rough)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            cause = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels"
            raise HugeFileError(path, cause) from error
        except Exception as error:  # decoders report damage with almost every kind of error
            raise BadFileError(path, _cause(error, head)) from error


def _decode(file: BinaryIO, shortest_side: int | None, rough: bool) -> Decoded:
    # Pillow closes no file that it was handed, and the pixels outlive the file.
    source = Image.open(file, formats=[name for name in DECODERS if name in Image.OPEN])
    width, height = source.size
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if source.format == "TIFF" and _area_stored(source) < width * height:
        raise ValueError("truncated")  # Pillow would fill the rest with black
    progressive = bool(source.info.get("progressive"))
    extent = None
    if shortest_side:
        if rough and progressive and min(width, height) >= 8 * shortest_side:
            file.seek(0)
            source = Image.open(io.BytesIO(without_detail(file.read())), formats=["JPEG"])
        if drafted := source.draft(None, (shortest_side, shortest_side)):
            extent = drafted[1][2:]
    # A progressive JPEG is held whole while it is decoded, however small the result.
    held = width * height if progressive else source.width * source.height
    with _large_decode if held > _LARGE_PIXELS else nullcontext():
        image = read_samples(source, file) or source
        image.load()
        # Read after loading: TIFF and HEIF turn themselves upright, and then drop the tag.
        orientation = _orientation(image)
        image = to_eight_bit(image)
        if shortest_side:
            image = _shrink(image, extent or image.size, shortest_side)
        image = to_srgb(image, source.info.get("icc_profile"))
        if orientation in _UPRIGHT:
            image = image.transpose(_UPRIGHT[orientation])
        elif image is source:
            image = source.copy()  # a plain image, with no tie to the file or its tags
    image.info = {}  # or a later step would apply the orientation or profile again
    return Decoded(image, *((height, width) if orientation in _SIDEWAYS else (width, height)))


def _area_stored(image: ImageFile.ImageFile) -> int:
    boxes = (tile.extents for tile in image.tile if tile.extents)
    return sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)


def _shrink(image: Image.Image, extent: tuple[float, float], shortest_side: int) -> Image.Image:
    """``extent`` is the picture's exact size in these pixels, of which the last may be partial."""
    if (factor := min(image.size) // shortest_side) > 1:
        image, extent = image.reduce(factor), (extent[0] / factor, extent[1] / factor)
    if extent == image.size:
        return image
    # A partial pixel would shift the picture a little, and DINOv2 notices even that.
    width, height = (int(shortest_side * (side / min(extent))) for side in extent)
    return image.resize((width, height), Image.Resampling.LANCZOS, (0, 0, *extent))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata is no reason to lose the picture
        return 1


def _cause(error: Exception, head: bytes) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    if isinstance(error, UnidentifiedImageError):
        if looks_like_image(head):
            return "the image is damaged or cut short, or is of a kind that is not supported"
        return "it is not an image in a supported format"
    detail = " ".join(str(error).split())[:120] or type(error).__name__
    if "truncated" in detail.lower() or "not enough image data" in detail:
        return "the file is cut short (truncated)"
    return f"the image is damaged ({detail})"

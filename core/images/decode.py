"""Reading any ordinary image file as upright 8-bit RGB."""

import os
import threading
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from pillow_heif import register_heif_opener

from subsetlab.core import lazy
from subsetlab.core.images.colour import from_cicp, to_eight_bit, to_srgb
from subsetlab.core.images.files import BadFileError, HugeFileError, open_file
from subsetlab.core.images.formats import (
    DECODERS,
    HEAD_BYTES,
    RAW_SUFFIXES,
    TIFF_SIGNATURES,
    looks_like_image,
)

MAX_PIXELS = 300_000_000
MAX_SIDE = 200_000  # resampling takes memory in proportion to the longest side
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
    note: str = ""  # what had to be decided in order to show it


def load_image(path: str | Path) -> Image.Image:
    """Read an image file as an upright 8-bit RGB Pillow image.

    The format is told from the content, not the name. EXIF orientation and colour profiles are
    applied, transparency is put on white, and an animation gives its first frame. A file that
    cannot be read raises a ``ValueError`` that names it and the cause. If a range had to be
    guessed or channels combined, a warning says how, as does the image's ``info["note"]``.
    """
    decoded = decode(path)
    if decoded.note:
        decoded.image.info["note"] = decoded.note
        warnings.warn(f"{Path(path).name}: {decoded.note}.", stacklevel=2)
    return decoded.image


def decode(path: str | Path, shortest_side: int | None = None) -> Decoded:
    """Read an image, shrinking it cheaply for as long as both sides keep ``shortest_side``."""
    with open_file(path) as file:
        length = os.fstat(file.fileno()).st_size
        if length == 0:
            raise BadFileError(path, "the file is empty")
        if length > MAX_FILE_BYTES:
            raise HugeFileError(path, f"the file is over the limit of {MAX_FILE_BYTES >> 30} GB")
        head = file.read(HEAD_BYTES)
        try:
            return _decode(file, Path(path).suffix.lower(), head, shortest_side)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            cause = (
                f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels, "
                f"or of {MAX_SIDE:,} pixels a side"
            )
            raise HugeFileError(path, cause) from error
        except Exception as error:  # decoders report damage with almost every kind of error
            raise BadFileError(path, _cause(error, head)) from error


def open_with_pillow(file: BinaryIO) -> ImageFile.ImageFile:
    """The image, not yet decoded. Pillow closes no file that it was handed."""
    return Image.open(file, formats=[name for name in DECODERS if name in Image.OPEN])


def _open(
    file: BinaryIO, suffix: str, head: bytes, shortest_side: int | None
) -> tuple[Image.Image, tuple[int, int]]:
    """The picture from the library that reads its kind, and its full size."""
    tiff = head.startswith(TIFF_SIGNATURES)
    file.seek(0)
    if suffix in RAW_SUFFIXES and (tiff or not looks_like_image(head)):
        return lazy.load("subsetlab.core.images.raw").read_raw(file, shortest_side)
    if tiff and (image := lazy.load("subsetlab.core.images.tiff").read_tiff(file, MAX_PIXELS)):
        return image, image.size
    image = open_with_pillow(file)
    if image.format == "TIFF" and _area_stored(image) < image.width * image.height:
        raise ValueError("truncated")  # Pillow would fill the rest with black
    return image, image.size


def _decode(file: BinaryIO, suffix: str, head: bytes, shortest_side: int | None) -> Decoded:
    source, (width, height) = _open(file, suffix, head, shortest_side)
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Image.DecompressionBombError
    # A progressive JPEG is held whole while it is decoded, however small the result.
    whole = source.width * source.height if source.info.get("progressive") else 0
    drafted = source.draft(None, (shortest_side, shortest_side)) if shortest_side else None
    held = whole or source.width * source.height
    with _large_decode if held > _LARGE_PIXELS else nullcontext():
        source.load()
        # Read after loading: TIFF and HEIF turn themselves upright, and then drop the tag.
        orientation = _orientation(source)
        image = to_eight_bit(source)
        note = image.info.get("note", "")
        if shortest_side:
            image = _shrink(image, drafted[1][2:] if drafted else image.size, shortest_side)
        profile, codes = source.info.get("icc_profile"), source.info.get("nclx_profile")
        if codes and (converted := from_cicp(image, codes)):
            image, profile = converted, None
        image = to_srgb(image, profile)
        if orientation in _UPRIGHT:
            image = image.transpose(_UPRIGHT[orientation])
        elif image is source:
            image = source.copy()  # a plain image, with no tie to the file or its tags
    image.info = {}  # or a later step would apply the orientation or profile again
    width, height = (height, width) if orientation in _SIDEWAYS else (width, height)
    return Decoded(image, width, height, note)


def _area_stored(image: ImageFile.ImageFile) -> int:
    boxes = (tile.extents for tile in image.tile if tile.extents)
    return sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)


def _shrink(image: Image.Image, extent: tuple[float, float], shortest_side: int) -> Image.Image:
    """The image reduced. ``extent`` is its exact size in pixels, which may be fractional."""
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
    if isinstance(error, NotImplementedError):
        return f"this kind of image is not supported ({detail}); export it as JPEG or PNG"
    if type(error).__name__.startswith("LibRaw"):
        return "the RAW file is damaged, or is from a camera that is not supported"
    if "truncated" in detail.lower() or "not enough image data" in detail:
        return "the file is cut short (truncated)"
    return f"the image is damaged ({detail})"

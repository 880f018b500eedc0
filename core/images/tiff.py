"""TIFFs that Pillow reads wrongly or not at all: deep, of many channels, or newly compressed."""

from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from subsetlab.core.images.colour import scaled

_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
# Pillow's libtiff has these everywhere. The others depend on how it was built.
_ORDINARY = (
    COMPRESSION.NONE, COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4,
    COMPRESSION.LZW, COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE, COMPRESSION.PACKBITS,
)  # fmt: skip
_PLAIN_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_tiff(file: BinaryIO, max_pixels: int) -> Image.Image | None:
    """The first picture in 8 bits, with any ``note`` in its info. None for an ordinary TIFF."""
    with tifffile.TiffFile(file) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        channel_pages = _channel_pages(series, page)
        alpha = any(extra in _ALPHAS for extra in page.extrasamples[:1])
        colours = 1 if page.photometric in _GREYS else 3
        channels = len(channel_pages) * (page.samplesperpixel - alpha)
        shallow = page.bitspersample <= 8 and page.sampleformat == SAMPLEFORMAT.UINT
        plain = page.photometric not in (*_GREYS, PHOTOMETRIC.RGB) or (
            shallow and channels == colours
        )
        big_endian_bigtiff = tiff.is_bigtiff and tiff.byteorder == ">"
        if plain and page.compression in _ORDINARY and not big_endian_bigtiff:
            return None
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise NotImplementedError(f"TIFF compression {int(page.compression)}")
        if len(channel_pages) * page.size > 4 * max_pixels or page.size > (
            page.samplesperpixel * max_pixels
        ):
            raise Image.DecompressionBombError
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > tiff.filehandle.size or len(ends) < np.prod(page.chunked):
            raise ValueError("truncated")  # the rest would be filled with black
        # Squeezing is off, so each page is (planes, depth, rows, columns, samples).
        pages = [page] if len(channel_pages) == 1 else [series[at] for at in channel_pages]
        planes = [np.moveaxis(one.asarray(squeeze=False)[:, 0], 0, -1) for one in pages if one]
        samples = np.dstack([plane.reshape(*plane.shape[:2], -1) for plane in planes])
        if plain:
            image = _plain_picture(samples, page)
        else:
            image = _picture(samples, page, colours, alpha and len(pages) == 1)
        image.info["icc_profile"] = page.tags.valueof("InterColorProfile")
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        return image


def _channel_pages(series: Any, page: Any) -> list[int]:
    """The page of each ImageJ or OME channel, at the first time and depth."""
    axes = series.axes[: len(series.axes) - len(page.axes)]
    if "C" not in axes:
        return [0]
    numbers = np.arange(np.prod(series.shape[: len(axes)])).reshape(series.shape[: len(axes)])
    return list(numbers[tuple(slice(None) if axis == "C" else 0 for axis in axes)].tolist())


def _plain_picture(samples: np.ndarray, page: Any) -> Image.Image:
    """Samples of at most 8 bits as they are stored, with no range to judge."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        return Image.fromarray((page.colormap.T >> 8).astype(np.uint8)[samples[..., 0].astype(int)])
    # JPEG's decoder has turned its YCbCr into RGB.
    known = page.photometric in (*_GREYS, PHOTOMETRIC.RGB, PHOTOMETRIC.SEPARATED)
    if page.bitspersample > 8 or not (known or page.compression == COMPRESSION.JPEG):
        raise NotImplementedError(f"TIFF colour space {int(page.photometric)}")
    pixels = samples[..., :4].astype(np.uint8) * (255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = 255 - pixels[..., 0]
    mode = "CMYK" if page.photometric == PHOTOMETRIC.SEPARATED else _PLAIN_MODES[pixels.shape[2]]
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def _picture(samples: np.ndarray, page: Any, colours: int, has_alpha: bool) -> Image.Image:
    opacity = samples[..., colours] if has_alpha else None
    if has_alpha:
        samples = np.delete(samples, colours, axis=2)
    count = samples.shape[2]
    if colours == 1 and count > 1:
        # Each stain or band has a brightness of its own.
        each = [scaled(samples[..., channel], stretch=True)[0] for channel in range(count)]
        if count == 2:
            pixels, how = np.dstack([*each, each[0]]), "shown as magenta and green"
        elif count == 3:
            pixels, how = np.dstack(each), "shown as red, green and blue"
        else:
            pixels, how = np.dstack(each).mean(axis=2, dtype=np.float32).round(), "averaged in grey"
        note = f"its {count} channels were each stretched to the full range, then {how}"
    else:
        pixels, note = scaled(samples[..., 0] if colours == 1 else samples[..., :3])
        if count > colours:
            note = f"of its {count} channels, only red, green and blue are shown"
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = 255 - pixels
    image = Image.fromarray(pixels.astype(np.uint8))
    if opacity is not None:
        opaque = 1 if opacity.dtype.kind == "f" else 2**page.bitspersample - 1
        image.putalpha(Image.fromarray((opacity * (255 / opaque)).clip(0, 255).astype(np.uint8)))
    image.info["note"] = note
    return image

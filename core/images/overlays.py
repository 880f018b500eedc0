"""Signed maps as pictures: orange counts for, blue against, which all colour vision tells apart."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from subsetlab.core.types import FloatArray

_FOR, _AGAINST, _NEUTRAL = (235, 110, 10), (30, 100, 220), (245, 244, 240)
_PICTURE_WIDTH = 320


def signed_picture(values: FloatArray) -> Image.Image:
    paper = Image.new("RGB", values.shape[::-1], _NEUTRAL)
    picture = _painted(paper, values / _strong([values]), opacity=1)
    height = round(_PICTURE_WIDTH * picture.height / picture.width)
    return picture.resize((_PICTURE_WIDTH, height), Image.Resampling.NEAREST)


def tinted(images: Sequence[Image.Image], maps: Sequence[FloatArray]) -> list[Image.Image]:
    """Each image in grey under its map. One scale serves all, so that they can be compared."""
    scale = _strong(maps)
    greys = [ImageOps.grayscale(image).convert("RGB") for image in images]
    return [_painted(grey, values / scale, 0.75) for grey, values in zip(greys, maps, strict=True)]


def _strong(maps: Sequence[FloatArray]) -> float:
    magnitudes = np.abs(np.concatenate([values.ravel() for values in maps]))
    return float(np.quantile(magnitudes, 0.98)) or 1.0


def _painted(image: Image.Image, values: FloatArray, opacity: float) -> Image.Image:
    smooth = Image.fromarray(values.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
    signed = np.asarray(smooth).clip(-1, 1)[..., None]
    weight = opacity * np.abs(signed)
    blend = (1 - weight) * np.asarray(image) + weight * np.where(signed > 0, _FOR, _AGAINST)
    return Image.fromarray(blend.round().astype(np.uint8))

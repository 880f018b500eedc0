"""From any depth, palette, transparency or colour profile to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION

from subsetlab.core.types import FloatArray

_WHITE_IS_ZERO = 0


def to_eight_bit(image: Image.Image) -> Image.Image:
    """The image in a mode that can be resampled: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith("I") or image.mode == "F":
        return _from_deep_grey(image)
    if image.mode == "LAB":
        profiles = ImageCms.createProfile("LAB"), ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(*profiles, "LAB", "RGB").apply(image)
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """An 8-bit image as opaque RGB, through its ICC profile if it has a usable one."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None when there is nothing to convert, or the profile is damaged or for another mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB IEC"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _from_deep_grey(image: Image.Image) -> Image.Image:
    samples = np.asarray(image)
    values = samples.astype(np.float32)
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        black, white = 0.0, 2.0 ** tags.get(BITSPERSAMPLE, (16,))[0] - 1
    else:
        black, white = _guess_range(values, floating=image.mode == "F")
    np.nan_to_num(values, copy=False, nan=black, posinf=white, neginf=black)
    np.clip(values, black, white, out=values)
    values *= 255 / (white - black)
    values -= black * 255 / (white - black)
    if tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO and image.mode != "I":
        values = 255 - values
    if isinstance(transparent := image.info.get("transparency"), int):
        values[samples == transparent] = 255
    return Image.fromarray(np.rint(values, out=values).astype(np.uint8))


def _guess_range(values: FloatArray, floating: bool) -> tuple[float, float]:
    """Floating-point and signed samples state no white: take the first usual scale that fits."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    for white in (1.0, 255.0, 65535.0) if floating else (255.0, 65535.0):
        overshoot = 0.1 * min(white, high) if floating else 0  # filters ring a little
        if -overshoot <= low and high <= white + overshoot:
            return 0.0, white
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))

"""From any depth, palette, transparency or colour profile to 8-bit sRGB."""

import io
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

_PQ, _HLG = 16, 18
_WHITE_NITS = 203  # of a white surface in an HDR picture, by ITU-R BT.2408
_KNEE = 0.75  # of that white: anything dimmer is shown as it is
# From linear light in BT.2020 and in Display P3.
_TO_SRGB = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}


def to_eight_bit(image: Image.Image) -> Image.Image:
    """The image in a mode that can be resampled: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith("I") or image.mode == "F":
        samples = np.asarray(image)
        # Pillow widens a PGM's 16 bits to 32.
        grey, note = scaled(
            samples.astype(np.uint16) if image.format == "PPM" and image.mode == "I" else samples
        )
        if isinstance(transparent := image.info.get("transparency"), int):
            grey[samples == transparent] = 255
        image = Image.fromarray(grey)
        image.info["note"] = note
        return image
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
    """The transform to sRGB; None if the profile is sRGB, damaged or for another mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB IEC"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def from_cicp(image: Image.Image, colours: Mapping[str, int]) -> Image.Image | None:
    """A HEIF picture in sRGB, if its ITU-T H.273 codes say that it is HDR or of a wide gamut."""
    primaries, transfer = colours["color_primaries"], colours["transfer_characteristics"]
    if image.mode[:3] != "RGB" or (transfer not in (_PQ, _HLG) and primaries not in _TO_SRGB):
        return None
    return image.filter(_cicp_table(primaries, transfer))


@lru_cache(maxsize=4)
def _cicp_table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, 65)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1)
    if transfer == _PQ:  # ITU-R BT.2100, table 4
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = 10_000 / _WHITE_NITS * ratio ** (1 / 0.1593017578125)
    elif transfer == _HLG:  # table 5, on a display of 1,000 nits
        curved = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, curved)
        light = 1000 / _WHITE_NITS * scene * (scene @ [0.2627, 0.678, 0.0593])[..., None] ** 0.2
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    light = np.maximum(light @ np.transpose(_TO_SRGB.get(primaries, np.eye(3))), 0)
    if transfer in (_PQ, _HLG):  # highlights roll off, keeping their hue
        peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
        light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(len(steps), encoded.clip(0, 1).astype(np.float32))


def scaled(samples: np.ndarray, stretch: bool = False) -> tuple[np.ndarray, str]:
    """Samples of any type in 8 bits, and a note if their range had to be judged from them."""
    values = samples.astype(np.float32)
    finite = values[np.isfinite(values)] if samples.dtype.kind == "f" else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if samples.ndim == 2 and samples.dtype.kind != "f":  # past a sensor's few hot pixels
        usual = float(np.quantile(finite, 0.999, method="higher"))
        high = usual if max(low, 0) < usual < high / 4 else high
    black, white, note = _range(samples.dtype, low, high, stretch)
    np.nan_to_num(values, copy=False, nan=black, posinf=white, neginf=black)
    np.clip(values, black, white, out=values)
    values *= 255 / (white - black)
    values -= black * 255 / (white - black)
    return np.rint(values, out=values).astype(np.uint8), note


def _range(dtype: np.dtype, low: float, high: float, stretch: bool) -> tuple[float, float, str]:
    if dtype.kind == "u" and dtype.itemsize == 2 and not stretch:
        # Cameras of 10 to 14 bits store their counts as they are, in a 16-bit file.
        bits = next(bits for bits in (8, 10, 12, 14, 16) if high < 2**bits)
        return 0.0, 2.0**bits - 1, "" if bits == 16 else f"it was read as {bits}-bit data"
    floating = dtype.kind == "f"
    for white in () if stretch else (1.0, 255.0, 65535.0):
        overshoot = 0.1 * white if floating else 0  # filters ring a little
        if -overshoot <= low and white / (10 if white == 1 else 2) < high <= white + overshoot:
            return 0.0, white, ""
    if low == high:
        low, high = (min(low, 0.0), max(high, 0.0)) if high else (0.0, 1.0)
    return low, high, "it states no white, so its own darkest and brightest were used"

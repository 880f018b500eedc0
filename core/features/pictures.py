"""A linear model's weights, and its evidence in one image, as signed pictures.

Positive values speak for picking. Every picture spans the whole image, so it can be stretched
over it. Orange counts for and blue against, which all colour vision tells apart.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from subsetlab.core.errors import InputError
from subsetlab.core.features import classic, dinov2, pixels, siglip2
from subsetlab.core.features.kinds import FeatureKind, feature_kind
from subsetlab.core.types import FloatArray

if TYPE_CHECKING:
    from subsetlab.core.features.transformer import Dinov2, SiglipImage

_GLYPH_SIDE = 17
_MAP_SIDE = 96
_FOR, _AGAINST, _NEUTRAL = (235, 110, 10), (30, 100, 220), (245, 244, 240)
_PICTURE_WIDTH = 320


def weights_picture(weights: FloatArray, features: str | FeatureKind) -> FloatArray | None:
    """A 2-D array of the pixels' weights, or of strokes along HOG's edges; None for a network."""
    name = _checked_kind(weights, features).parts[0].name
    if name == "pixels":
        return np.reshape(weights, (pixels.HEIGHT, pixels.WIDTH))
    if name == "classic":
        cells = np.reshape(weights[classic.HOG], (classic.CELLS, classic.CELLS, -1))
        strokes = np.einsum("rco,oyx->rycx", cells, _glyphs())
        return strokes.reshape(classic.CELLS * _GLYPH_SIDE, -1)
    return None


def evidence_map(
    image: Image.Image,
    weights: FloatArray,
    features: str | FeatureKind,
    average: FloatArray | None = None,
) -> FloatArray:
    """A 2-D array over the image, of what each place adds to its score.

    For pixels and classic features the map sums to w·(v − average); given the collection's mean
    features, it shows what sets this image apart. For a network it is how far the score falls
    when its result may not attend to that place, and is 0 outside the crop that DINOv2 sees. The
    maps of joined features are added. Beside other features, SigLIP 2 counts only if its weights
    are here, since the built-in collections are labelled without them.
    """
    kind, image = _checked_kind(weights, features), image.convert("RGB")
    first = kind.parts[0]
    evidence: FloatArray = np.zeros((_MAP_SIDE, _MAP_SIDE))  # sharpness and exposure have no place
    if first.name == "dinov2":
        falls = _falls(dinov2.network(), dinov2.crop(image), weights[: first.width])
        evidence = _stretched(falls, np.array(dinov2.crop_box(image.size)) / (image.size * 2))
    elif first.name in ("pixels", "classic"):
        vector = pixels.describe(image) if first.name == "pixels" else classic.describe(image)
        centred = vector if average is None else vector - average[: first.width]
        terms = weights[: first.width] * centred
        if first.name == "pixels":
            return terms.reshape(pixels.HEIGHT, pixels.WIDTH)
        evidence = (
            _spread(terms[classic.HOG], classic.CELLS)
            + _spread(terms[classic.LAYOUT], classic.LAYOUT_CELLS)
            + _colour_evidence(image, terms[classic.HISTOGRAM])
        )
    if kind.text_columns and (not kind.joins or siglip2.weights_present()):
        network, own = siglip2.network(), kind.text_scale * weights[kind.text_columns]
        falls = _stretched(_falls(network, siglip2.squeeze(image), own), np.array([0, 0, 1, 1]))
        # A fall is that of nine patches, where a classic term is that of one pixel.
        evidence += falls / (3 * _MAP_SIDE / network.grid) ** 2 if kind.has("classic") else falls
    return evidence


def _checked_kind(weights: FloatArray, features: str | FeatureKind) -> FeatureKind:
    kind = feature_kind(features)
    if np.shape(weights) != (kind.width,):
        raise InputError(f"{kind.name} features need {kind.width} weights, not {np.size(weights)}.")
    return kind


def _glyphs() -> FloatArray:
    """For each orientation, a soft stroke at right angles to its gradient."""
    down, across = np.indices((_GLYPH_SIDE, _GLYPH_SIDE)) - _GLYPH_SIDE // 2
    angles = np.arange(classic.ORIENTATIONS)[:, None, None] * np.pi / classic.ORIENTATIONS
    off_line = np.abs(across * np.cos(angles) + down * np.sin(angles))
    radius = np.hypot(down, across)
    # Faded towards the centre, where all the strokes cross.
    return np.clip(1 - off_line, 0, 1) * np.clip(radius / 3, 0.15, 1) * (radius <= _GLYPH_SIDE / 2)


def _spread(terms: FloatArray, cells: int) -> FloatArray:
    side = classic.SIDE // cells
    return np.kron(terms.reshape(cells, cells, -1).sum(axis=2), np.full((side, side), side**-2))


def _colour_evidence(image: Image.Image, terms: FloatArray) -> FloatArray:
    """Each pixel's share of its colour's term. Absent colours' terms are spread over all."""
    bins = classic.colour_bins(np.asarray(classic.squeeze(image)))
    counts = np.bincount(bins.ravel(), minlength=len(terms))
    return terms[bins] / counts[bins] + terms[counts == 0].sum() / bins.size


def _falls(network: "Dinov2 | SiglipImage", seen: np.ndarray, weights: FloatArray) -> FloatArray:
    """For each patch, of shape (grid, grid), how far the score falls when it is hidden."""
    places = np.indices((network.grid, network.grid)).reshape(2, -1)
    # Neighbours hold much the same, so a patch is hidden together with the eight around it.
    hidden = np.abs(places[:, :, None] - places[:, None, :]).max(axis=0) <= 1
    tokens = network.masked_class_tokens(seen, hidden)
    return ((tokens[0] - tokens[1:]) @ weights).reshape(network.grid, network.grid)


def _stretched(values: FloatArray, box: FloatArray) -> FloatArray:
    """A map with the values in a box, whose edges are shares of the image's sides."""
    left, top = np.floor(box[:2] * _MAP_SIDE).astype(int).tolist()
    right, bottom = np.ceil(box[2:] * _MAP_SIDE).astype(int).tolist()
    seen = Image.fromarray(values.astype(np.float32))
    seen = seen.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    evidence = np.zeros((_MAP_SIDE, _MAP_SIDE))
    evidence[top:bottom, left:right] = np.asarray(seen)
    return evidence


def signed_picture(values: FloatArray) -> Image.Image:
    background = Image.new("RGB", values.shape[::-1], _NEUTRAL)
    picture = _painted(background, values / _colour_scale([values]), opacity=1)
    height = round(_PICTURE_WIDTH * picture.height / picture.width)
    return picture.resize((_PICTURE_WIDTH, height), Image.Resampling.NEAREST)


def tinted(images: Sequence[Image.Image], maps: Sequence[FloatArray]) -> list[Image.Image]:
    """Each image in grey under its map. One scale serves all, so that they can be compared."""
    scale = _colour_scale(maps)
    greys = [ImageOps.grayscale(image).convert("RGB") for image in images]
    return [_painted(grey, values / scale, 0.75) for grey, values in zip(greys, maps, strict=True)]


def _colour_scale(maps: Sequence[FloatArray]) -> float:
    magnitudes = np.abs(np.concatenate([values.ravel() for values in maps]))
    return float(np.quantile(magnitudes, 0.98)) or 1.0


def _painted(image: Image.Image, values: FloatArray, opacity: float) -> Image.Image:
    smooth = Image.fromarray(values.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
    signed = np.asarray(smooth).clip(-1, 1)[..., None]
    weight = opacity * np.abs(signed)
    blend = (1 - weight) * np.asarray(image) + weight * np.where(signed > 0, _FOR, _AGAINST)
    return Image.fromarray(blend.round().astype(np.uint8))

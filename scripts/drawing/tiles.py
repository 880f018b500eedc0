"""A block as a picture: a bevelled tile over a row of bins, with its own bin marked."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter, ImageFont

from subsetlab.core.datasets.blocks import COLOURS, RANGES, random_blocks
from subsetlab.core.types import FloatArray, IndexArray

SIZE = 192
COUNT = 360
_SCALE = 4  # drawn this much larger, then reduced, for smooth edges
_PAINTS = dict(
    zip(COLOURS, ("#d93a3f", "#f58a2e", "#f7d13d", "#35a873", "#3a8ee6", "#7445b8"), strict=True)
)
_CENTRE = np.array([96, 79])


def sample_blocks() -> IndexArray:
    """The blocks of the built-in collection, all different."""
    rng = np.random.default_rng(0)
    return rng.permutation(np.unique(random_blocks(rng, 2 * COUNT), axis=0))[:COUNT]


def draw_block(block: IndexArray) -> Image.Image:
    size, sides, colour, own_bin = block.tolist()
    paint = np.array(ImageColor.getrgb(_PAINTS[COLOURS[colour - 1]]))
    radius = np.interp(size, RANGES["size"], (20, 70))
    angles = np.pi / 2 + np.pi * (2 * np.arange(sides) + 1) / sides  # flat side down
    corners = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    centre = _CENTRE - (0, (corners[:, 1].min() + corners[:, 1].max()) / 2)

    picture = Image.new("RGB", (SIZE * _SCALE,) * 2, "#f4f1ea")
    shadow = Image.new("L", picture.size)
    ImageDraw.Draw(shadow).polygon(_scaled(centre + corners + (2, 4)), fill=90)
    picture.paste("#3b3550", mask=shadow.filter(ImageFilter.BoxBlur(3 * _SCALE)))
    pen = ImageDraw.Draw(picture)
    for side in range(sides):
        ends = corners[[side - 1, side]]
        outward = ends.sum(axis=0) / np.linalg.norm(ends.sum(axis=0))
        facet = centre + np.vstack([ends, (0, 0)])
        pen.polygon(_scaled(facet), fill=_shaded(paint, 0.4 * float(outward @ (-0.5, -0.86))))
    for corner in corners:
        pen.line(_scaled(centre + np.array([corner, (0, 0)])), _shaded(paint, -0.3), _SCALE)
    pen.polygon(_scaled(centre + 0.68 * corners), _shaded(paint, 0), _shaded(paint, 0.3), _SCALE)
    _draw_bins(pen, own_bin)
    return picture.reduce(_SCALE)


def _draw_bins(pen: ImageDraw.ImageDraw, own_bin: int) -> None:
    first, last = RANGES["bin"]
    for number, x in enumerate(np.linspace(22, SIZE - 22, last - first + 1), first):
        centre = np.array([x, 172])
        half = 13 if number == own_bin else 3
        box = _scaled(np.array([centre - half, centre + half]))
        pen.rounded_rectangle(box, 6 * _SCALE, "#3b3f52" if number == own_bin else "#cbc6ba")
        if number == own_bin:
            font = ImageFont.load_default(21 * _SCALE)
            pen.text(tuple(centre * _SCALE), str(number), "white", font, "mm", stroke_width=1)


def _scaled(points: FloatArray) -> list[float]:
    return (points * _SCALE).ravel().tolist()


def _shaded(paint: np.ndarray, light: float) -> tuple[int, ...]:
    """Mixed towards white for positive light, and towards black for negative."""
    towards = 255 if light > 0 else 0
    return tuple(round(part) for part in paint + abs(light) * (towards - paint))

"""Colour, light and frame the portraits."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image, ImageFilter

from drawing.camera import POSES, View, photograph
from drawing.cast import CAST, Person, linear
from drawing.figure import sculpt_body, sculpt_head
from drawing.paint import (
    MOODS,
    Canvas,
    paint_brows,
    paint_complexion,
    paint_eyes,
    paint_mouth,
)
from drawing.sunglasses import lens, wear_sunglasses
from subsetlab.core.types import FloatArray

SIZE = 192
DRAWN_AT = 464  # pixels across the camera's view, of which a portrait keeps about nine tenths
SHOTS = list(product(POSES, MOODS, ("open", "sunglasses")))
_GLOSS = {"skin": 0.05, "hair": 0.075, "gold": 0.8}


def draw_person(number: int) -> Iterator[tuple[dict[str, str], Image.Image]]:
    """The attributes and portrait of each of the 32 shots of one person, counted from 0."""
    person = CAST[number]
    head, body = sculpt_head(person), sculpt_body(person)
    views = {pose: photograph(head, body, pose, DRAWN_AT) for pose in POSES}
    for shot, (pose, expression, eyes) in enumerate(SHOTS):
        attributes = {"pose": pose, "expression": expression, "eyes": eyes}
        attributes["lighting"] = lighting(number, shot)
        rng = np.random.default_rng([number, shot])
        yield attributes, portrait(person, views[pose], attributes, rng)


def lighting(number: int, shot: int) -> str:
    """People pair off with opposite lighting, so half of each person and of each shot is dim."""
    rank = np.random.default_rng(number // 2).permutation(len(SHOTS))[shot]
    return "dim" if (rank + number) % 2 else "bright"


def portrait(
    person: Person, view: View, attributes: dict[str, str], rng: np.random.Generator
) -> Image.Image:
    dim = attributes["lighting"] == "dim"
    lamp_side = rng.uniform(-0.65, 0.65)
    layer = np.zeros((len(view.covered), 4), dtype=np.float32)
    layer[view.covered, :3] = _lit(_colours(person, view, attributes), view, lamp_side, dim)
    layer[view.covered, 3] = 1
    if attributes["eyes"] == "sunglasses":
        wear_sunglasses(layer, view, person)
    warmth = rng.uniform(-0.035, 0.035)
    exposure = np.array([0.74, 0.7, 0.8] if dim else [1, 1, 1]) * rng.uniform(0.95, 1.05)
    layer[:, :3] *= exposure * (1 + warmth, 1, 1 - warmth)
    across = round(len(layer) ** 0.5)
    figure = _framed(_encoded(layer.reshape(across, across, 4)), rng)

    picture = _wall(person, lamp_side, dim)
    shadow = figure.getchannel("A").filter(ImageFilter.GaussianBlur(7)).point(lambda a: a // 5)
    picture.paste("#1c1838", (round(-12 * lamp_side), 5), shadow)
    picture.paste(figure, mask=figure)
    return picture


def _colours(person: Person, view: View, attributes: dict[str, str]) -> FloatArray:
    paints = {
        "skin": person.skin, "neck": person.skin, "hair": person.hair, "beard": person.hair,
        "cloth": person.cloth, "trim": person.trim, "gold": "#ffc94a",
    }  # fmt: skip
    colours = np.empty_like(view.local)
    for material, paint in paints.items():
        colours[view.material == material] = linear(paint)
    x, y, z = view.local.T
    if person.outfit == "stripes":
        colours[(view.material == "cloth") & ((y + 0.25 * z) % 0.2 < 0.075)] = linear(person.trim)

    face = (view.material == "skin") & (z > 0.15)
    canvas = Canvas(x[face], y[face], colours[face])
    paint_complexion(canvas, person, attributes["expression"])
    if attributes["eyes"] == "sunglasses":
        canvas.fill(lens(canvas.x, canvas.y + 0.04), linear(person.skin) * 0.45, 0.5, soft=0.06)
    else:
        paint_eyes(canvas, person, attributes["expression"], attributes["pose"])
    paint_brows(canvas, person, attributes["expression"])
    colours[face] = canvas.colour
    if person.beard == "full":
        face |= (view.material == "beard") & (z > 0.15)
    canvas = Canvas(x[face], y[face], colours[face])
    paint_mouth(canvas, person, attributes["expression"])
    colours[face] = canvas.colour
    return colours


def _lit(colours: FloatArray, view: View, lamp_side: float, dim: bool) -> FloatArray:
    lamp = _unit(lamp_side, 0.5, 0.85)
    facing = np.clip((view.normal @ lamp + 0.3) / 1.3, 0, 1)
    direct = (facing * (0.25 + 0.75 * view.sunlit))[:, None]
    # Skin glows red in its shadows; without that it looks like stone.
    flesh = np.isin(view.material, ("skin", "neck"))[:, None]
    glow = np.where(flesh, (0.56, 0.45, 0.42), (0.46, 0.46, 0.52)).astype(np.float32)
    sky = 1 + 0.3 * np.minimum(view.normal[:, 1], 0)
    ambient = glow * (sky * (0.42 + 0.62 * view.openness))[:, None]
    light = ambient + direct * (1.06 - glow)

    gloss = np.zeros(len(colours), dtype=np.float32)
    for material, amount in _GLOSS.items():
        gloss[view.material == material] = amount
    shine = (
        gloss * view.sunlit * np.clip(view.normal @ _unit(*lamp + np.array([0, 0, 1])), 0, 1) ** 22
    )
    behind = _unit(-np.sign(lamp_side), 0.5, -0.25)
    rim = np.clip(view.normal @ behind, 0, 1) ** 2 * view.openness**2 * (0.55 if dim else 0.2)
    return colours * light + shine[:, None] + rim[:, None] * (0.6 * colours + (0.16, 0.18, 0.26))


def _unit(*parts: float) -> FloatArray:
    return (np.array(parts) / np.linalg.norm(parts)).astype(np.float32)


def _encoded(light: FloatArray) -> Image.Image:
    return Image.fromarray((255 * np.clip(light, 0, 1) ** (1 / 2.2) + 0.5).astype(np.uint8))


def _framed(figure: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Crop as a hand-held camera would: never quite level, centred or at the same distance."""
    level = figure.rotate(rng.uniform(-2.5, 2.5), Image.Resampling.BILINEAR)
    half = figure.width * rng.uniform(0.435, 0.455)
    x, y = figure.width * (0.5 + rng.uniform(-0.012, 0.012, 2))
    return level.resize(
        (SIZE, SIZE), Image.Resampling.LANCZOS, (x - half, y - half, x + half, y + half)
    )


def _wall(person: Person, lamp_side: float, dim: bool) -> Image.Image:
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    glow = np.exp(-((x - lamp_side) ** 2 + (y + 0.35) ** 2) / 1.5)[..., None]
    paint = linear(person.wall)
    if dim:
        dusk = paint**2.5 * (0.12, 0.12, 0.14) + (0.008, 0.012, 0.07)
        return _encoded(dusk * (0.45 + 0.85 * glow))
    return _encoded(paint ** (1.35 - 0.75 * glow))

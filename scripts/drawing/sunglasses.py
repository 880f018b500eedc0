"""Sunglasses: a flat front and two flat arms, too thin to be made of clay."""

import numpy as np

from drawing.camera import View
from drawing.cast import Person, linear
from drawing.paint import EYE_Y, Canvas, rounded_box
from subsetlab.core.types import FloatArray

_FRAME = linear("#17161c")
_FRONT, _WRAP = 1.08, 0.36  # each half of the front sweeps back from the bridge at this slope
_HINGE = 0.76


def lens(x: FloatArray, y: FloatArray) -> FloatArray:
    corner = np.where(y > EYE_Y, 0.12, 0.23).astype(np.float32)
    return rounded_box(np.abs(x) - 0.39, y - EYE_Y + 0.04, 0.335, 0.24, corner)


def wear_sunglasses(layer: FloatArray, view: View, person: Person) -> None:
    """Draw them over an RGBA layer, (pixels, 4), wherever nothing is nearer the camera."""
    for side in (-1, 1):
        splay = (0.96 * person.width - _HINGE) / 0.6
        hinge_z = _FRONT - _WRAP * _HINGE
        (_, y, z), seen = _meet(view, (side, 0, splay), _HINGE + splay * hinge_z)
        arm = rounded_box(z - hinge_z / 2, y - EYE_Y - 0.11, hinge_z / 2, 0.035, 0.02)
        layer[seen & (arm < 0)] = (*_FRAME, 1)
    for side in (-1, 1):
        (x, y, _), seen = _meet(view, (side * _WRAP, 0, 1), _FRONT, slack=0.12)
        bar = rounded_box(x, y - EYE_Y - 0.11, _HINGE, 0.045, 0.04)
        front = seen & (side * x >= 0) & (np.minimum(lens(x, y), bar) < 0)
        x, y = x[front], y[front]
        canvas = Canvas(x, y, np.tile(_FRAME, (len(x), 1)))
        glass = lens(x, y) + 0.04
        canvas.fill(glass, linear("#1e2333"))
        canvas.fill(np.maximum(glass, 0.03 * (y - EYE_Y + 0.1)), linear("#3a4563"), 0.8, 0.006)
        slant = x - side * 0.39 - 0.6 * (y - EYE_Y)
        for middle, width in ((-0.1, 0.04), (0.0, 0.014)):
            canvas.fill(np.maximum(glass, np.abs(slant - middle) - width), linear("#cfe0ff"), 0.12)
        layer[front] = np.column_stack([canvas.colour, np.ones(len(x))])


def _meet(
    view: View, normal: tuple[float, float, float], offset: float, slack: float = 0.03
) -> tuple[FloatArray, np.ndarray]:
    """Where each ray meets a plane, and whether it gets that far."""
    facing = view.direction @ np.array(normal)
    travel = (offset - view.rays @ np.array(normal, dtype=np.float32)) / (facing or 1e-9)
    return (view.rays + travel[:, None] * view.direction).T, travel < view.depth + slack

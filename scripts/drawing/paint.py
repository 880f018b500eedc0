"""Eyes, brows and mouths, painted on the clay as seen from the front."""

from dataclasses import dataclass

import numpy as np

from drawing.cast import Person, linear
from subsetlab.core.types import FloatArray

EYE_X, EYE_Y = 0.36, 0.07
MOUTH_Y = -0.6
INK, TEETH = linear("#261619"), linear("#fffdf8")


@dataclass(frozen=True)
class Mood:
    brow: tuple[float, float, float]  # heights of the inner end, the middle and the outer end
    lid: float  # how far above the eye's centre the upper lid lies
    lid_slope: float  # positive when the lid falls towards the nose


MOODS = {
    "neutral": Mood((0.4, 0.43, 0.4), 0.11, 0),
    "happy": Mood((0.44, 0.52, 0.44), 0.13, 0),
    "sad": Mood((0.55, 0.42, 0.34), 0.1, -0.4),
    "angry": Mood((0.3, 0.43, 0.55), 0.075, 0.5),
}
_GAZE = {"straight": (0, 0), "left": (0.035, 0), "right": (-0.035, 0), "up": (0, 0.04)}


class Canvas:
    """Colours at scattered points. Shapes are signed distances at those points."""

    def __init__(self, x: FloatArray, y: FloatArray, colour: FloatArray) -> None:
        self.x, self.y, self.colour = x, y, colour

    def fill(
        self, shape: FloatArray, colour: FloatArray, opacity: float = 1, soft: float = 0.008
    ) -> None:
        inside = np.flatnonzero(shape < soft)
        cover = np.minimum(0.5 - shape[inside] / (2 * soft), 1)
        cover = opacity * cover**2 * (3 - 2 * cover)
        self.colour[inside] += cover[:, None] * (colour - self.colour[inside])


def oval(x: FloatArray, y: FloatArray, width: float, height: float) -> FloatArray:
    return (np.hypot(x / width, y / height) - 1) * min(width, height)


def rounded_box(
    x: FloatArray, y: FloatArray, width: float, height: float, corner: float | FloatArray
) -> FloatArray:
    across, up = np.abs(x) - width + corner, np.abs(y) - height + corner
    outside = np.hypot(np.maximum(across, 0), np.maximum(up, 0))
    return outside + np.minimum(np.maximum(across, up), 0) - corner


def _arc(
    x: FloatArray, y: FloatArray, span: tuple[float, float], heights: tuple[float, float, float]
) -> FloatArray:
    """The distance to a parabola through three evenly spaced heights."""
    along = np.linspace(*span, 40, dtype=np.float32)
    curve = np.polyval(np.polyfit(np.linspace(*span, 3), heights, 2), along).astype(np.float32)
    near = (np.abs(y - curve.mean()) < 0.3) & (x > span[0] - 0.15) & (x < span[1] + 0.15)
    distance = np.ones_like(x)
    distance[near] = np.hypot(x[near, None] - along, y[near, None] - curve).min(axis=1)
    return distance


def paint_complexion(canvas: Canvas, person: Person, expression: str) -> None:
    side, y = np.abs(canvas.x), canvas.y
    rosy = linear(person.skin) * np.array([1.0, 0.52, 0.52])
    canvas.fill(oval(side - 0.53, y + 0.27, 0.17, 0.13), rosy, 0.55, soft=0.13)
    canvas.fill(oval(side, y + 0.19, 0.1, 0.08), rosy, 0.35, soft=0.09)
    canvas.fill(oval(side - 0.062, y + 0.19 + 0.088 * person.nose, 0.034, 0.014), rosy * 0.3, 0.7)
    if person.beard == "stubble":
        line = np.interp(side, (0, 0.2, 0.45, 0.7, 0.9), (-0.35, -0.36, -0.46, -0.36, 0))
        canvas.fill(y - line, linear(person.hair), 0.45, soft=0.05)
    if "freckles" in person.extras:
        for across, down in ((0.36, 0.2), (0.46, 0.25), (0.55, 0.19), (0.4, 0.3), (0.58, 0.29)):
            canvas.fill(np.hypot(side - across, y + down) - 0.016, rosy * 0.55, 0.7)
    if expression == "angry":
        canvas.fill(oval(side, y - 0.1, 0.7, 0.5), rosy, 0.45, soft=0.3)
    if expression == "sad":
        width = 0.062 * np.clip((-0.14 - y) / 0.2, 0.05, 1)
        for across in (-0.47, 0.47):
            drop = np.hypot(
                (canvas.x - across) / width, (y + 0.33) / np.where(y > -0.33, 0.2, 0.07)
            )
            canvas.fill(0.06 * (drop - 1), linear("#8fd4ff"))
            canvas.fill(np.hypot(canvas.x - across + 0.018, y + 0.33) - 0.016, TEETH)


def paint_eyes(canvas: Canvas, person: Person, expression: str, pose: str) -> None:
    mood = MOODS[expression]
    outward, up = np.abs(canvas.x) - EYE_X, canvas.y - EYE_Y
    lid = up - mood.lid - mood.lid_slope * outward
    eye = np.maximum(oval(outward, up, 0.165, 0.15), lid)
    if expression == "happy":
        eye = np.maximum(eye, -0.085 - 1.6 * outward**2 - up)
    lashes = 0.042 if "lashes" in person.extras else 0.026
    above = np.maximum(oval(outward - 0.008, up - lashes, 0.172, 0.15), lid - lashes)
    canvas.fill(eye - 0.03, linear(person.skin) * 0.6, 0.5, soft=0.035)
    canvas.fill(np.maximum(above, -0.01 - up), INK)
    if "lashes" in person.extras and expression != "sad":
        canvas.fill(_arc(outward, up, (0.13, 0.22), (0.07, 0.075, 0.115)) - 0.017, INK)
    canvas.fill(eye, TEETH)

    gaze_x, gaze_y = _GAZE[pose]
    across = canvas.x - np.sign(canvas.x) * (EYE_X - 0.012) - gaze_x
    from_pupil = np.hypot(across, up - gaze_y - 0.005)
    canvas.fill(np.maximum(eye, from_pupil - 0.12), linear(person.iris) * 0.45)
    canvas.fill(np.maximum(eye, from_pupil - 0.104), linear(person.iris))
    canvas.fill(np.maximum(eye, from_pupil - 0.068), INK * 0.4)
    canvas.fill(np.maximum(eye, np.hypot(across + 0.036, up - gaze_y - 0.04) - 0.027), TEETH * 1.3)


def paint_brows(canvas: Canvas, person: Person, expression: str) -> None:
    outward = np.abs(canvas.x) - EYE_X
    hair = linear(person.hair)
    thickness = 0.04 if "lashes" in person.extras else 0.052
    taper = np.interp(outward, (-0.2, 0.05, 0.22), (1.05, 1, 0.65))
    brow = _arc(outward, canvas.y, (-0.2, 0.2), MOODS[expression].brow) - thickness * taper
    canvas.fill(brow, hair * min(0.6, 0.16 * linear(person.skin).mean() / hair.mean()))


def paint_mouth(canvas: Canvas, person: Person, expression: str) -> None:
    x, y = canvas.x, canvas.y - MOUTH_Y
    skin = linear(person.skin)
    lipstick = "lipstick" in person.extras
    lips = skin * ((0.74, 0.27, 0.4) if lipstick else (0.8, 0.5, 0.52))
    inside = linear("#35121a")
    if expression == "happy":
        top = 0.11 + 0.42 * x**2
        mouth = np.maximum(oval(x, y - 0.15, 0.38, 0.35), y - top)
    elif expression == "angry":
        bowed = y + 0.45 * x**2
        mouth = rounded_box(x, bowed + 0.01, 0.3, 0.11, 0.09)
    elif expression == "sad":
        mouth = _arc(x, y, (-0.27, 0.27), (-0.12, 0.06, -0.12)) - 0.028
    else:
        mouth = _arc(x, y, (-0.21, 0.21), (0.025, 0.018, 0.025)) - 0.019
    closed = expression in ("neutral", "sad")
    fullness = (0.046 if lipstick else 0.036) * (1 if closed else 0.55)
    if person.beard == "full":  # fuller lips, or the mouth is lost in it
        lips, fullness = skin * (0.95, 0.62, 0.62), 1.4 * fullness
    canvas.fill(mouth - fullness * np.clip(1.1 - (x / 0.36) ** 2, 0.3, 1), lips)
    canvas.fill(mouth, inside)
    if expression == "happy":
        canvas.fill(np.maximum(mouth + 0.012, oval(x, y + 0.19, 0.2, 0.12)), linear("#e8697a"))
        canvas.fill(np.maximum(mouth + 0.01, top - 0.105 - y), TEETH * 1.15)
    if expression == "angry":
        canvas.fill(mouth + 0.022, TEETH * 1.15)
        gaps = np.minimum(np.abs(bowed + 0.01) - 0.008, np.abs((x + 0.06) % 0.12 - 0.06) - 0.004)
        canvas.fill(np.maximum(mouth, gaps), inside, 0.7)

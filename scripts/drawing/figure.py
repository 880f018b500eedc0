"""One person's head and shoulders in clay, as parts named for what they are made of."""

import numpy as np

from drawing.cast import Person
from drawing.clay import Clay, X, Y
from drawing.hair import AROUND, SKULL_CENTRE, Barber, skull_radii

_BEARD_LINE = ((0, 14, 30, 50, 68, 80, 90, 100), (-0.35, -0.36, -0.45, -0.4, -0.1, 0.1, -0.4, -1.4))


def sculpt_head(person: Person) -> dict[str, Clay]:
    skin = Clay().add(SKULL_CENTRE, skull_radii(person))
    jaw = (0.76 * person.jaw * person.width, 0.7 * person.length, 0.76)
    skin.add((0, -0.36, 0.13), jaw, 0.2)
    skin.add((0, -0.78 * person.length, 0.42), (0.32 * person.jaw, 0.28, 0.3), 0.18)
    skin = skin.softened(0.06)
    parts = Barber(person).parts()
    if person.beard == "full":
        beard = skin.grown(0.06).add((0, -0.88 * person.length, 0.42), (0.42, 0.34, 0.36), 0.12)
        beard.keep(0.7 * (Y - np.interp(AROUND, *_BEARD_LINE)).astype(np.float32))
        parts["beard"] = beard.softened()
    if person.beard == "moustache":
        parts["beard"] = Clay()
        for side in (-1, 1):
            path = [
                (side * 0.05, -0.35, 0.92),
                (side * 0.18, -0.37, 0.89),
                (side * 0.33, -0.39, 0.83),
            ]
            parts["beard"].roll(path, (0.06, 0.07, 0.03))

    skin.add((0, -0.05, 0.9), (0.07, 0.2, 0.1), 0.08)
    skin.add((0, -0.19, 1.0), np.array([0.125, 0.1, 0.17]) * person.nose, 0.07)
    ear = 0.92 * person.width
    if person.style not in ("scarf", "bob", "long", "waves"):
        for side in (-1, 1):
            skin.add((side * ear, -0.08, -0.02), (0.16, 0.22, 0.13), 0.04)
            skin.carve((side * (ear + 0.07), -0.07, 0.1), (0.07, 0.12, 0.08), 0.05)
    if "earrings" in person.extras:
        parts["gold"] = Clay()
        for side in (-1, 1):
            parts["gold"].add((side * (ear + 0.04), -0.34, 0.05), 0.085)
    return {"skin": skin, **parts}


def sculpt_body(person: Person) -> dict[str, Clay]:
    neck = Clay().add((0, -1.1, -0.14), (0.37 * person.jaw, 1.0, 0.37))
    breadth = 1.36 * person.jaw
    cloth = Clay().add((0, -2.2, -0.18), (breadth, 0.8, 0.68))
    cloth.add((0, -1.75, -0.2), (0.7, 0.42, 0.45), 0.2)
    trim = Clay()
    if person.style == "scarf":
        for height, radius in ((-1.15, 0.46), (-1.36, 0.58), (-1.56, 0.66)):
            trim.ring((0, height, -0.12), radius, 0.19, tilt=0.3)
    elif person.outfit == "polo neck":
        for height in (-1.26, -1.34, -1.42):
            trim.ring((0, height, -0.14), 0.37, 0.11, tilt=0.15)
    elif person.outfit == "hood":
        trim.ring((0, -1.36, -0.16), 0.56, 0.19, tilt=0.4)
    else:
        neck.add((0, -1.6, -0.12), (0.5, 0.3, 0.45), 0.1)
        trim.ring((0, -1.43, -0.13), 0.45, 0.095, tilt=0.35)
    if person.outfit == "jacket":
        for side in (-1, 1):
            path = [(side * 0.46, -1.33, -0.2), (side * 0.5, -1.6, 0.24), (side * 0.3, -2.3, 0.5)]
            cloth.roll(path, (0.11, 0.13, 0.08))
        trim.add((0, -2.15, -0.1), (0.62, 0.75, 0.66)).keep(np.abs(X) - 0.55)
    return {"neck": neck, "cloth": cloth.softened(), "trim": trim.softened()}

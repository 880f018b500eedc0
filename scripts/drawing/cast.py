"""The twenty drawn people. None is modelled on anyone."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from subsetlab.core.types import FloatArray


def linear(colour: str) -> FloatArray:
    """A colour as amounts of light, which can be added and multiplied."""
    return (np.array(ImageColor.getrgb(colour), dtype=np.float32) / 255) ** 2.2


@dataclass(frozen=True)
class Person:
    skin: str
    hair: str
    style: str
    outfit: str
    cloth: str
    trim: str
    wall: str
    iris: str = "#4a2c1a"
    width: float = 1.0
    jaw: float = 1.0
    length: float = 1.0
    nose: float = 1.0
    beard: str = ""  # "full", "stubble" or "moustache"
    extras: tuple[str, ...] = ()  # "lashes", "lipstick", "earrings", "freckles"


IVORY, FAIR, PEACH, SAND = "#fbd9c4", "#f6c9aa", "#f0bb96", "#e8b78a"
OLIVE, TAN, BRONZE, BROWN, DEEP = "#dba577", "#cb9063", "#ba8055", "#a46c47", "#8f5c3e"
BLACK, DARK, CHESTNUT, AUBURN = "#2e2a33", "#46302a", "#74452b", "#96402a"
GINGER, BLOND, GREY, SILVER = "#d06a2e", "#e2b45e", "#8e9099", "#d5d6de"
BLUE, GREEN, HAZEL = "#3f77ad", "#4c8559", "#80602c"
WHITE = "#f6f3ee"
SKY, MINT, LILAC, BLUSH, BUTTER = "#b5daf5", "#b7e6d2", "#d5caf6", "#f9cdd6", "#fae6a8"
AQUA, SAGE, PERIWINKLE = "#aee3e6", "#d2e5b6", "#c0cdf8"
_MADE_UP = ("lashes", "lipstick", "earrings")

# fmt: off
CAST = (
    Person(PEACH, CHESTNUT, "swept", "crew", "#2f6fb5", "#255a96", BUTTER, BLUE, jaw=1.04),
    Person(BROWN, BLACK, "afro", "crew", "#f2b134", "#dc9420", AQUA, jaw=0.95, nose=1.1,
           extras=_MADE_UP),
    Person(IVORY, GINGER, "long", "stripes", "#2d7f6e", WHITE, MINT, GREEN, 0.96, 0.93, nose=0.85,
           extras=("lashes", "freckles")),
    Person(TAN, BLACK, "quiff", "jacket", "#39466b", WHITE, BLUSH, length=1.05, nose=1.1,
           beard="full"),
    Person(SAND, BLACK, "bob", "polo neck", "#d9534f", "#c6443f", SKY, jaw=0.96, length=0.95,
           nose=0.85, extras=("lashes", "lipstick")),
    Person(DEEP, BLACK, "cropped", "hood", "#e8743b", "#d9632c", PERIWINKLE, jaw=1.06, nose=1.2),
    Person(FAIR, SILVER, "bun", "jacket", "#8559a8", WHITE, SAGE, BLUE, 1.02, 1.02, 0.96,
           extras=_MADE_UP),
    Person(OLIVE, DARK, "scarf", "crew", "#33527a", "#2f9a9a", BLUSH, HAZEL, 0.96, 0.95,
           extras=("lashes", "lipstick")),
    Person(FAIR, AUBURN, "beanie", "crew", "#47694f", "#e0a030", SKY, GREEN, 1.02, 1.05,
           beard="full"),
    Person(BRONZE, DARK, "curls", "stripes", "#c8453c", WHITE, MINT, width=0.97, length=1.03),
    Person(FAIR, BLOND, "waves", "crew", "#5661c9", "#4650b0", LILAC, BLUE, 0.97, 0.92, nose=0.9,
           extras=("lashes", "lipstick")),
    Person(BROWN, GREY, "bald", "polo neck", "#35707f", "#2c606e", BUTTER, width=1.03, jaw=1.06,
           nose=1.2, beard="full"),
    Person(SAND, BLACK, "fringe", "hood", "#4c9f70", "#408c61", LILAC, length=0.98, nose=0.9),
    Person(DEEP, DARK, "twin buns", "stripes", "#7b4fc0", "#f5d76e", BLUSH, width=0.98, jaw=0.94,
           length=0.96, nose=1.05, extras=_MADE_UP),
    Person(PEACH, GREY, "receding", "jacket", "#8a5a3c", "#cfe3f5", AQUA, HAZEL, 1.04, 1.08, 1.02,
           1.25, "moustache"),
    Person(TAN, BLACK, "long", "crew", "#d6457f", "#f0b445", SAGE, width=0.96, jaw=0.92,
           length=1.03, extras=("lashes", "lipstick")),
    Person(IVORY, BLOND, "quiff", "hood", "#c44545", "#b03a3a", PERIWINKLE, BLUE, 0.97, 1.0, 1.04,
           extras=("freckles",)),
    Person(BRONZE, DARK, "locs", "jacket", "#3f7fc1", WHITE, BUTTER, jaw=1.02, length=1.04,
           nose=1.15, beard="stubble"),
    Person(OLIVE, "#8a55b5", "bob", "jacket", "#3b3b48", "#f2c14e", MINT, HAZEL, 1.02, 1.0, 0.95,
           0.9, extras=("lashes",)),
    Person(OLIVE, DARK, "swept", "polo neck", "#e3a23b", "#d0902c", SKY, GREEN, 0.98, 1.05, 1.06,
           1.1, "stubble"),
)
# fmt: on

"""Neutral things to ask a class for. Each is about the picture, never about the person in it."""

import numpy as np

from subsetlab.core.datasets.rules import Attributes, Rule
from subsetlab.core.types import IndexArray


def _asking_for(key: str, title: str, wanted: dict[str, str]) -> Rule:
    def choose(faces: Attributes) -> IndexArray:
        return np.flatnonzero([wanted.items() <= face.items() for face in faces])

    return Rule(key, title, f"Pick everyone {title}", False, tuple(wanted), choose)


# A pose is named from the sitter's side, and a class sees it from the other.
_TO_OUR_LEFT, _TO_OUR_RIGHT = {"pose": "right"}, {"pose": "left"}
_SHADED, _OPEN = {"eyes": "sunglasses"}, {"eyes": "open"}
_WANTED = {
    "passport": ("facing the camera, without sunglasses", {"pose": "straight"} | _OPEN),
    "sunglasses": ("wearing sunglasses", _SHADED),
    "up": ("looking up", {"pose": "up"}),
    "left": ("looking to our left", _TO_OUR_LEFT),
    "up-shaded": ("looking up, in sunglasses", {"pose": "up"} | _SHADED),
    "left-shaded": ("looking to our left, in sunglasses", _TO_OUR_LEFT | _SHADED),
    "right-open": ("looking to our right, without sunglasses", _TO_OUR_RIGHT | _OPEN),
}
PROMPTS = {key: _asking_for(key, title, wanted) for key, (title, wanted) in _WANTED.items()}

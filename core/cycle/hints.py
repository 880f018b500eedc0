"""Words and pictures that say what someone is looking for, before any pick."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.types import FloatArray

MAX_HINTS = 8
REFERENCE_ROWS = 48  # the first of a collection, which is read in a shuffled order

_BETWEEN = re.compile(r"[,;，、]|\s+but\s+|(?<!black)\s+and\s+|\s+(?=(?:not|no|without)\s)")
_NEGATION = re.compile(r"^(?:(?:not|no|without)\s+|[-−]\s*)")


class Hint(NamedTuple):
    """One of a text, an item of the collection, and a picture from outside it."""

    text: str = ""
    sign: int = 1  # -1 for what is not wanted
    item: int | None = None
    picture: str = ""  # a digest

    def __str__(self) -> str:
        subject = self.text or "a picture"
        return subject if self.sign > 0 else f"no {subject}"


def hints_in(words: str) -> tuple[Hint, ...]:
    """A hint for each phrase: "sunsets, not people" gives sunsets, and people with sign -1."""
    phrases = (phrase.strip(" .!?") for phrase in _BETWEEN.split(" ".join(words.lower().split())))
    hints = (Hint(_NEGATION.sub("", one), -1 if _NEGATION.match(one) else 1) for one in phrases)
    return tuple(dict.fromkeys(hint for hint in hints if any(map(str.isalnum, hint.text))))


def picture_direction(
    vector: FloatArray, reference: FloatArray, groups: Sequence[int] | None = None
) -> FloatArray:
    """The (d,) direction from typical items toward this one, with each group counting equally.

    ``reference`` is an (n, d) sample of the collection, and ``groups`` the widths of its parts.
    """
    edges = np.cumsum(groups or [len(vector)])[:-1]
    offsets = np.split(vector - reference.mean(axis=0), edges)
    spreads = (part.sum() for part in np.split(reference.var(axis=0), edges))
    # A few measurements, such as sharpness, say nothing of what is in a picture.
    weights = [len(offset) >= max(map(len, offsets)) / 10 for offset in offsets]
    parts = zip(offsets, spreads, weights, strict=True)
    return np.concatenate([weight * offset / (spread or 1.0) for offset, spread, weight in parts])

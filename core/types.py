"""Types shared by every layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IndexArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]

# Called with the share done, from 0 to 1, and what is being done.
Progress: TypeAlias = Callable[[float, str], None]


def no_progress(share: float, message: str) -> None:
    """The progress callback for callers that show nothing."""


@dataclass(frozen=True)
class Example:
    """A ground set, as rows of a collection's feature matrix, and the rows that were picked."""

    shown: tuple[int, ...]
    picked: frozenset[int]

    @property
    def mask(self) -> BoolArray:
        return np.array([row in self.picked for row in self.shown], dtype=bool)

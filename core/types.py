"""Types shared by every layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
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


def stage(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a part of the work, which runs from ``start`` to ``end`` of the whole."""
    return lambda share, message: progress(start + share * (end - start), message)


@dataclass(frozen=True)
class Example:
    """A ground set, as rows of a collection's feature matrix, and the rows that were picked."""

    shown: tuple[int, ...]
    picked: frozenset[int]
    person: str = ""  # who picked, where several people's examples are trained on together
    targeted: bool = False  # the set was chosen by score, so its size and context mean nothing

    @property
    def mask(self) -> BoolArray:
        return np.array([row in self.picked for row in self.shown], dtype=bool)


def renumbered(examples: Iterable[Example], rows: Iterable[int]) -> list[Example]:
    """The same examples, for a matrix that holds only these rows, in this order."""
    new = {row: at for at, row in enumerate(rows)}.__getitem__
    return [
        replace(each, shown=tuple(map(new, each.shown)), picked=frozenset(map(new, each.picked)))
        for each in examples
    ]


def rows_shown(examples: Iterable[Example]) -> IndexArray:
    return np.unique(np.fromiter((row for each in examples for row in each.shown), np.intp))


def as_arrays(
    features: FloatArray, examples: Sequence[Example]
) -> tuple[list[FloatArray], list[IndexArray]]:
    """Examples as the ground sets and subsets that ``fit`` takes."""
    ground_sets = [features[list(example.shown)] for example in examples]
    return ground_sets, [np.flatnonzero(example.mask) for example in examples]

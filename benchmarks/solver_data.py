"""What the solver's benchmarks share: the faces, a stopwatch, and an independent objective."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
from common import real_data

from subsetlab import SVMOS, embed
from subsetlab.core.cycle.protocol import paper_split
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.listing import SourceFile
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.learners.oracle import most_violated_by_table
from subsetlab.core.types import Example

Result = TypeVar("Result")


@cache
def faces(resolution: str) -> list[SourceFile]:
    return load_cmu(real_data("cmu-faces.tar.gz"), resolution).files


@cache
def features(kind: str) -> np.ndarray:
    files = faces("quarter" if kind == "pixels" else "full")
    return embed([file.path for file in files], kind).astype(np.float64)


def examples(rule: str, n_sets: int = 200, set_size: int = 100, seed: int = 0) -> list[Example]:
    """Simulated picks among the photographs of 12 people."""
    attributes = [file.attributes for file in faces("quarter")]
    groups = [file.group for file in faces("quarter")]
    return paper_split(attributes, groups, FACE_RULES[rule], seed, n_sets, 1, set_size).train


def warm_up() -> None:
    """Load or compile the solver's loops, so that no timing includes that."""
    SVMOS().fit([np.eye(3)], [[0]])


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The median seconds of processor time, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result


def objective(weights: np.ndarray, ground_sets: Sequence, subsets: Sequence, C: float) -> float:
    """By the paper's table, on the ground sets as given. No solver here trains with it."""
    slacks = [
        most_violated_by_table(items @ weights, np.isin(np.arange(len(items)), picks))[1]
        for items, picks in zip(ground_sets, subsets, strict=True)
    ]
    return float(weights @ weights / 2 + C * np.mean(slacks))

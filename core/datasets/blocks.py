"""The blocks world of tasks 6 to 8.

Guo and Gomes give neither ranges nor weights, so these are a re-creation. Results are compared
across versions, so the numbers here do not change.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.depth_diversity import Preference, grow_subsets
from subsetlab.core.types import FloatArray, IndexArray

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple")
RANGES = {"size": (1, 10), "sides": (3, 10), "colour": (1, len(COLOURS)), "bin": (1, 9)}
SHARE_PICKED = 0.2
ALPHA = 0.5  # the share of a subset's utility that comes from diversity

_LOWEST, _HIGHEST = np.array(list(RANGES.values())).T
_LEVELS = _HIGHEST - _LOWEST + 1


@dataclass(frozen=True)
class FeaturePreference:
    """What a simulated user wants of one feature."""

    ideal: float = 0  # quality falls in a line from 1 here to 0 at the farthest value
    depth_weight: float = 0
    diversity: float = 0  # 0 for all alike, 1 for an even spread
    diversity_weight: float = 0


# A slight liking for the nearest bin settles ties between blocks that are otherwise equal.
_NEAR_BIN = FeaturePreference(ideal=1, depth_weight=0.05)

TASKS = {
    6: {  # child
        "size": FeaturePreference(ideal=5.5, depth_weight=1),
        "sides": FeaturePreference(ideal=3, depth_weight=1),
        "colour": FeaturePreference(diversity=1, diversity_weight=10),
        "bin": _NEAR_BIN,
    },
    7: {  # mosaic
        "size": FeaturePreference(ideal=1, depth_weight=1),
        "sides": FeaturePreference(ideal=3, depth_weight=0.5, diversity=1, diversity_weight=2),
        "colour": FeaturePreference(),
        "bin": _NEAR_BIN,
    },
    8: {  # tower
        "size": FeaturePreference(ideal=10, depth_weight=1),
        "sides": FeaturePreference(diversity=0, diversity_weight=0.25),
        "colour": FeaturePreference(diversity=0, diversity_weight=1),
        "bin": _NEAR_BIN,
    },
}


def random_blocks(rng: np.random.Generator, count: int) -> IndexArray:
    """Rows of size, sides, colour and bin, each uniform over its range."""
    return rng.integers(_LOWEST, _HIGHEST + 1, size=(count, len(RANGES)))


def block_attributes(block: Sequence[int] | IndexArray) -> dict[str, str]:
    """A block as the text attributes that a collection keeps."""
    attributes = {name: str(value) for name, value in zip(RANGES, block, strict=True)}
    return attributes | {"colour": COLOURS[int(attributes["colour"]) - 1]}


def block_features(attributes: Sequence[Mapping[str, str]]) -> IndexArray:
    """The inverse of ``block_attributes``, for many blocks."""
    rows = [
        [int(one["size"]), int(one["sides"]), COLOURS.index(one["colour"]) + 1, int(one["bin"])]
        for one in attributes
    ]
    return np.array(rows, dtype=np.intp).reshape(-1, len(RANGES))


def pick_blocks(task: int, blocks: IndexArray) -> IndexArray:
    """The fifth of the blocks that the task's user picks: the best of a search from each block."""
    preference = task_preference(task)
    if len(blocks) == 0:
        return np.empty(0, dtype=np.intp)
    by_value = np.lexsort(blocks.T)  # so that ties do not depend on the order shown
    orders, utilities = grow_subsets(
        preference,
        blocks[by_value] - _LOWEST,
        alphas=np.full(len(blocks), ALPHA),
        size=max(1, round(SHARE_PICKED * len(blocks))),
        starts=np.arange(len(blocks)),
    )
    return np.sort(by_value[orders[utilities.argmax()]])


def block_task(
    task: int, rng: np.random.Generator, n_sets: int, set_size: int = 100
) -> tuple[list[FloatArray], list[IndexArray]]:
    """Fresh ground sets of blocks, and the subset picked from each."""
    sets = [random_blocks(rng, set_size) for _ in range(n_sets)]
    return [blocks.astype(float) for blocks in sets], [pick_blocks(task, one) for one in sets]


def task_preference(task: int) -> Preference:
    if task not in TASKS:
        raise InputError(f"The block tasks are 6, 7 and 8, not {task!r}.")
    wanted = [TASKS[task][name] for name in RANGES]
    quality = np.ones((len(RANGES), _LEVELS.max()))
    for row, one, (low, high) in zip(quality, wanted, RANGES.values(), strict=True):
        distance = np.abs(np.arange(low, high + 1) - one.ideal)
        row[: len(distance)] = 1 - distance / distance.max()
    return Preference(
        quality,
        diversity=np.array([one.diversity for one in wanted], dtype=float),
        depth_weights=np.array([one.depth_weight for one in wanted], dtype=float),
        diversity_weights=np.array([one.diversity_weight for one in wanted], dtype=float),
        levels=_LEVELS,
    )

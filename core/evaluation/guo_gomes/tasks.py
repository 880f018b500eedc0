"""The eight tasks, and how large a run is."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core.datasets.blocks import block_task
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation import protocol
from subsetlab.core.types import Example, FloatArray

FACE_TASKS = (1, 2, 3, 4, 5)
BLOCK_TASKS = (6, 7, 8)
TASKS = FACE_TASKS + BLOCK_TASKS
TIMED_TASK = 5
C_VALUES = tuple(10.0**power for power in range(-6, 5))


@dataclass(frozen=True)
class Plan:
    splits: int = 5
    face_sets: int = protocol.TRAIN_SETS
    block_sets: int = 100
    test_sets: int = protocol.TEST_SETS
    set_size: int = protocol.SET_SIZE
    folds: int = 5
    alphas: tuple[float, ...] = (0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    timed_sets: tuple[int, ...] = (25, 50, 100, 150, 200)
    timing_repeats: int = 3

    def split_seeds(self, seed: int) -> range:
        """No two seeds share a split."""
        return range(seed * FULL.splits, seed * FULL.splits + self.splits)


FULL = Plan()
QUICK = Plan(
    splits=2,
    face_sets=20,
    block_sets=20,
    test_sets=20,
    set_size=25,
    folds=2,
    alphas=(0, 0.5),
    timed_sets=(5, 10, 20),
    timing_repeats=1,
)


@dataclass(frozen=True)
class Faces:
    pixels: FloatArray
    attributes: list[dict[str, str]]
    people: list[str | None]


@dataclass(frozen=True)
class TaskData:
    features: FloatArray
    train: list[Example]
    test: list[Example]


def face_data(task: int, faces: Faces, seed: int, plan: Plan) -> TaskData:
    rule = FACE_RULES[f"task{task}"]
    sizes = plan.face_sets, plan.test_sets, plan.set_size
    split = protocol.paper_split(faces.attributes, faces.people, rule, seed, *sizes)
    return TaskData(faces.pixels.astype(float), *split)


def block_data(task: int, seed: int, plan: Plan) -> TaskData:
    n_sets, size = plan.block_sets + plan.test_sets, plan.set_size
    ground_sets, subsets = block_task(task, np.random.default_rng(seed), n_sets, size)
    examples = [
        Example(tuple(range(start, start + size)), frozenset((start + subset).tolist()))
        for start, subset in zip(range(0, n_sets * size, size), subsets, strict=True)
    ]
    return TaskData(
        np.vstack(ground_sets), examples[: plan.block_sets], examples[plan.block_sets :]
    )

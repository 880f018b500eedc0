"""The rows of the study: their data, their score and their target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from subsetlab.core.datasets import synthetic
from subsetlab.core.datasets.blocks import block_task
from subsetlab.core.datasets.dataset import Dataset as Faces
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation.protocol import SET_SIZE, paper_split
from subsetlab.core.types import Example, FloatArray, IndexArray

CMU, DRAWN = "CMU faces", "Drawn faces"
FEATURES = {CMU: "dinov2", DRAWN: "classic"}
NOT_BELOW_EVERYTHING, A_THIRD_OF_SHORTFALL = "not below pick-everything", "a third of the shortfall"


@dataclass(frozen=True)
class Task:
    source: str
    rule: str
    metric: str
    target: float | str  # a score out of 100, or a comparison
    train_sets: int
    test_sets: int
    size: int | None = None  # the number to pick, where the benchmark gives it

    @property
    def title(self) -> str:
        return f"{self.source}, {self.rule}"


TASKS = [
    Task(CMU, "task 1", "f1", 50, 200, 100),
    Task(CMU, "task 2", "f1", 85, 200, 100),
    Task(CMU, "task 3", "f1", NOT_BELOW_EVERYTHING, 200, 100),
    Task(CMU, "task 4", "f1", 75, 200, 100),
    Task(CMU, "task 5", "f1", NOT_BELOW_EVERYTHING, 200, 100),
    *(Task(DRAWN, f"task {number}", "f1", 85, 200, 100) for number in range(1, 6)),
    *(
        Task("Blocks", f"task {number}", "f1", A_THIRD_OF_SHORTFALL, 100, 100)
        for number in (6, 7, 8)
    ),
    Task("EquiVSet", "moons", "jaccard", 95, 1000, 1000, synthetic.MINORITY),
    Task("EquiVSet", "Gaussians", "jaccard", 89, 1000, 1000, synthetic.MINORITY),
    Task("Points", "top 3", "set_accuracy", 90, 50, 500),
    Task("Points", "one per cluster", "one_each", 90, 100, 500),
]
_POINTS = {"moons": synthetic.moons, "Gaussians": synthetic.gaussians, "top 3": synthetic.top_three}


class TaskSets(NamedTuple):
    features: FloatArray
    train: list[Example]
    test: list[Example]
    clusters: IndexArray | None = None  # of each row, for scoring only


def task_sets(task: Task, faces: Faces | None, seed: int) -> TaskSets:
    if faces is not None:
        rule = FACE_RULES[task.rule.replace(" ", "")]
        sizes = task.train_sets, task.test_sets, SET_SIZE
        split = paper_split(faces.attributes, faces.groups, rule, seed, *sizes)
        return TaskSets(faces.features.astype(float), *split)

    rng, count, clusters = np.random.default_rng(seed), task.train_sets + task.test_sets, None
    if task.source == "Blocks":
        ground_sets, subsets = block_task(int(task.rule.split()[-1]), rng, count)
    elif task.rule in _POINTS:
        ground_sets, subsets = _POINTS[task.rule](rng, count)
    else:
        (ground_sets, subsets), memberships = synthetic.one_per_cluster(rng, count)
        clusters = np.concatenate(memberships)
    rows = np.arange(count * len(ground_sets[0])).reshape(count, -1)
    examples = [
        Example(tuple(shown.tolist()), frozenset(shown[subset].tolist()))
        for shown, subset in zip(rows, subsets, strict=True)
    ]
    split_at = task.train_sets
    return TaskSets(np.vstack(ground_sets), examples[:split_at], examples[split_at:], clusters)

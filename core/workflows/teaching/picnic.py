"""A picnic: water and an apple beat two apples, so an item's worth depends on the basket."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import BASELINE, train
from subsetlab.core.types import Example, FloatArray
from subsetlab.core.workflows.teaching.demo import SET_AWARE

KINDS = ("water", "apple", "sandwich", "cheese", "cupcake", "pear")
TABLE_SIZE = 8
TRAINING_TABLES, TEST_TABLES = 100, 200
_FEWEST_KINDS, _MOST_KINDS = 3, 5


class Food(NamedTuple):
    kind: str
    size: float  # from 0 to 1


class Packer(NamedTuple):
    """A trained learner, and the share of new tables from which it packs one of each kind."""

    model: Predictor
    one_of_each: float

    def scores(self, table: Sequence[Food]) -> list[float]:
        """It packs whatever scores above 0."""
        return self.model.scores(features(table)).tolist()


# It has apples and water, to go with the lesson's words.
FIRST_TABLE = [
    Food("apple", 0.95),
    Food("water", 0.5),
    Food("sandwich", 0.85),
    Food("apple", 0.3),
    Food("cupcake", 0.6),
    Food("apple", 0.7),
    Food("water", 0.1),
    Food("sandwich", 0.35),
]


class Contest(NamedTuple):
    packers: list[Packer]  # SVM_OS, then the set-aware learner
    chance: float  # of packing one of each kind, by tossing a coin for each item


def lay_table(number: int) -> list[Food]:
    return _random_table(np.random.default_rng(number)) if number else FIRST_TABLE


def features(table: Sequence[Food]) -> FloatArray:
    """All that a learner is told of an item: a column for each kind, and its size."""
    rows = [[*(food.kind == kind for kind in KINDS), food.size] for food in table]
    return np.array(rows, dtype=float).reshape(len(table), len(KINDS) + 1)


def simulated_basket(table: Sequence[Food]) -> list[int]:
    """The positions of the biggest item of each kind."""
    smallest_first = sorted(range(len(table)), key=lambda at: table[at].size)
    return sorted({table[at].kind: at for at in smallest_first}.values())


def faults(table: Sequence[Food], basket: Iterable[int]) -> tuple[list[str], list[str]]:
    """The kinds that were packed more than once, and those on the table that were left out."""
    packed = Counter(table[at].kind for at in basket)
    offered = [kind for kind in KINDS if any(food.kind == kind for food in table)]
    return [k for k in offered if packed[k] > 1], [k for k in offered if not packed[k]]


def train_packers(seed: int = 0) -> Contest:
    """SVM_OS and the set-aware learner, taught the same simulated baskets."""
    for_training, for_tests = np.random.default_rng(seed).spawn(2)
    tables = [_random_table(for_training) for _ in range(TRAINING_TABLES)]
    tests = [_random_table(for_tests) for _ in range(TEST_TABLES)]
    matrix = np.vstack([features(table) for table in tables])
    rows_of = np.arange(len(matrix)).reshape(-1, TABLE_SIZE).tolist()
    examples = [
        Example(tuple(rows), frozenset(rows[at] for at in simulated_basket(table)))
        for table, rows in zip(tables, rows_of, strict=True)
    ]
    packers = []
    for learner in (BASELINE, SET_AWARE):
        model = train(learner, matrix, examples)
        right = [not any(faults(table, model.predict(features(table)))) for table in tests]
        packers.append(Packer(model, float(np.mean(right))))
    ways = [math.prod(Counter(food.kind for food in table).values()) for table in tests]
    return Contest(packers, float(np.mean(ways)) / 2**TABLE_SIZE)


def _random_table(rng: np.random.Generator) -> list[Food]:
    count = rng.integers(_FEWEST_KINDS, _MOST_KINDS + 1)
    offered = rng.choice(KINDS, count, replace=False)
    laid = rng.permutation([*offered, *rng.choice(offered, TABLE_SIZE - len(offered))])
    return [Food(str(kind), rng.random()) for kind in laid]

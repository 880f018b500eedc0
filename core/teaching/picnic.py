"""A picnic: water and an apple beat two apples, so an item's value depends on the basket."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.protocol import stack_examples
from subsetlab.core.cycle.training import Features
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import BASELINE
from subsetlab.core.teaching.faces import fit
from subsetlab.core.teaching.race import SET_AWARE
from subsetlab.core.types import FloatArray

KINDS = ("water", "apple", "sandwich", "cheese", "cupcake", "pear")
TRAINING_TABLES, TEST_TABLES = 100, 200
_FEWEST_KINDS, _MOST_KINDS = 2, 4  # a table has two of each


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


# Two big apples and two small bottles, to go with the lesson's words.
FIRST_TABLE = [
    Food("apple", 0.95),
    Food("water", 0.25),
    Food("sandwich", 0.85),
    Food("cupcake", 0.2),
    Food("cupcake", 0.8),
    Food("apple", 0.7),
    Food("water", 0.0),
    Food("sandwich", 0.15),
]


class Contest(NamedTuple):
    packers: list[Packer]  # SVM_OS, then the set-aware learner
    chance: float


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


def chance(table: Sequence[Food]) -> float:
    """The probability of packing one of each pair, by tossing a coin for each item."""
    return 0.5 ** (len(table) // 2)


def train_packers(seed: int = 0) -> Contest:
    """SVM_OS and the set-aware learner, taught the same simulated baskets."""
    for_training, for_tests = np.random.default_rng(seed).spawn(2)
    tables = [_random_table(for_training) for _ in range(TRAINING_TABLES)]
    tests = [_random_table(for_tests) for _ in range(TEST_TABLES)]
    matrix, examples = stack_examples(list(map(features, tables)), map(simulated_basket, tables))
    packers = []
    for learner in (BASELINE, SET_AWARE):
        model = fit(learner, Features.complete(matrix), examples).predictor
        right = [not any(faults(table, model.predict(features(table)))) for table in tests]
        packers.append(Packer(model, float(np.mean(right))))
    return Contest(packers, float(np.mean(list(map(chance, tests)))))


def _random_table(rng: np.random.Generator) -> list[Food]:
    count = rng.integers(_FEWEST_KINDS, _MOST_KINDS + 1)
    offered = rng.choice(KINDS, count, replace=False)
    return [Food(str(kind), rng.random()) for kind in rng.permutation([*offered, *offered])]

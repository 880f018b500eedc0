"""Simulated examples, with the people used for testing kept out of training."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.rules import Attributes, Rule
from subsetlab.core.errors import InputError
from subsetlab.core.types import Example, FloatArray, IndexArray

# The face protocol of Guo and Gomes.
TRAIN_PEOPLE = 12
TRAIN_SETS = 200
TEST_SETS = 100
SET_SIZE = 100


class Split(NamedTuple):
    train: list[Example]
    test: list[Example]


def split_people(
    groups: Sequence[str | None], seed: int, n_train: int = TRAIN_PEOPLE
) -> tuple[IndexArray, IndexArray]:
    """The rows of ``n_train`` people drawn at random, and the rows of everyone else."""
    people = sorted({group for group in groups if group is not None})
    if any(group is None for group in groups):
        raise InputError("Splitting by person needs to know who is in every image.")
    if not 0 < n_train < len(people):
        raise InputError(
            f"Training on {n_train} people and testing on others is not possible "
            f"with images of {len(people)}."
        )
    shuffled = np.random.default_rng(seed).permutation(len(people))
    training = {people[index] for index in shuffled[:n_train]}
    in_training = np.array([group in training for group in groups])
    return np.flatnonzero(in_training), np.flatnonzero(~in_training)


def stack_examples(
    ground_sets: Sequence[FloatArray], subsets: Iterable[Iterable[int]]
) -> tuple[FloatArray, list[Example]]:
    """Ground sets that share no items, as one matrix and examples of its rows."""
    examples, start = [], 0
    for items, subset in zip(ground_sets, subsets, strict=True):
        rows = range(start, start := start + len(items))
        examples.append(Example(tuple(rows), frozenset(rows[at] for at in subset)))
    return np.vstack(ground_sets), examples


def draw_examples(
    attributes: Attributes,
    rows: Sequence[int] | IndexArray,
    rule: Rule,
    rng: np.random.Generator,
    n_sets: int,
    set_size: int,
) -> list[Example]:
    """Ground sets drawn uniformly from ``rows``, none repeating an item, with the rule's picks."""
    if set_size > len(rows):
        raise InputError(f"Sets of {set_size} cannot be drawn from {len(rows)} images.")
    return [rule.example(attributes, draw(rows, set_size, rng)) for _ in range(n_sets)]


def paper_split(
    attributes: Attributes,
    groups: Sequence[str | None],
    rule: Rule,
    seed: int,
    n_train_sets: int = TRAIN_SETS,
    n_test_sets: int = TEST_SETS,
    set_size: int = SET_SIZE,
) -> Split:
    """Training sets from 12 people and test sets from the others.

    The seed alone decides the people and the ground sets: every rule sees the same ones.
    """
    train_rows, test_rows = split_people(groups, seed)
    train_rng, test_rng = np.random.default_rng(seed).spawn(2)
    return Split(
        draw_examples(attributes, train_rows, rule, train_rng, n_train_sets, set_size),
        draw_examples(attributes, test_rows, rule, test_rng, n_test_sets, set_size),
    )

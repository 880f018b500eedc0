"""From inputs and their right labels to a problem for the solver."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.mlsp.problem import MarginProblem, train_by_search
from subsetlab.core.learners.mlsp.spaces import (
    Cost,
    Labels,
    Space,
    check_label_sets,
    in_order,
)
from subsetlab.core.learners.validation import (
    check_examples,
    check_ground_sets,
)
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import FloatArray, Progress


def read_examples(inputs: Any, answers: Any, space: Space | None) -> tuple[list[Any], list[Labels]]:
    if space:
        return check_label_sets(inputs, answers)
    arrays, masks = check_examples(inputs, answers)
    return arrays, [frozenset(np.flatnonzero(mask).tolist()) for mask in masks]


def label_tables(
    inputs: Iterable[Any], space: Space | None, width: int | None = None
) -> Iterator[tuple[Sequence[Hashable], FloatArray]]:
    """Each input's labels, and their ψ."""
    if space is None:
        yield from ((range(len(items)), items) for items in check_ground_sets(inputs, width))
    else:
        for x in inputs:
            labels = space.labels(x)
            yield labels, space.features(x, labels)


def listed_problem(
    labels: Sequence[Sequence[Hashable]],
    rows: Sequence[FloatArray],
    truths: list[Labels],
    cost: Cost,
    intercept: bool,
) -> MarginProblem:
    problem = MarginProblem(len(truths), max(block.shape[1] for block in rows), intercept)
    for example, right in enumerate(truths):
        if unknown := in_order(right.difference(labels[example])):
            raise InputError(f"In example {example}, {unknown[0]!r} is not one of the labels.")
        if len(rows[example]):
            problem.add(example, rows[example], *cost.signed(right, labels[example]))
    return problem


def train_searched(
    space: Space,
    inputs: list[Any],
    truths: list[Labels],
    cost: Cost,
    intercept: bool,
    C: float,
    tol: float,
    progress: Progress,
) -> tuple[MarginProblem, TrainingResult]:
    if not any(truths):
        raise InputError("Every answer is empty, so there is nothing to search for.")
    first = next(example for example, right in enumerate(truths) if right)
    width = space.features(inputs[first], in_order(truths[first])).shape[1]
    problem = MarginProblem(len(inputs), width, intercept)
    held: list[set[Hashable]] = [set() for _ in inputs]

    def hold(example: int, labels: list[Hashable]) -> None:
        new = [label for label in labels if label not in held[example]]
        held[example].update(new)
        rows = space.features(inputs[example], new)
        problem.add(example, rows, *cost.signed(truths[example], new))

    def search(example: int, weights: FloatArray) -> None:
        coef, offset = problem.split(weights)
        hold(example, space.rivals(inputs[example], truths[example], coef, 1 + offset, cost))

    for example, right in enumerate(truths):
        hold(example, in_order(right))
    return problem, train_by_search(problem, search, C, tol, progress)

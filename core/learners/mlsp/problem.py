"""Margin constraints, one for each label, as a problem for the shared solver."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.mlsp.spaces import Cost, Labels, Space, in_order
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.problem import (
    Bounds,
    Problem,
    TrainingResult,
    primal_objective,
    share_done,
)
from subsetlab.core.types import FloatArray, Progress, no_progress

MAX_SEARCHES = 200


class MarginProblem(Problem):
    """ξ_i ≥ λ (1 − v (w·ψ + b)) for each row ψ of example i, with its sign v and its cost λ.

    The intercept b, if there is one, is the last weight.
    """

    def __init__(self, n_examples: int, width: int, intercept: bool) -> None:
        self.n_examples, self.width, self.dimension = n_examples, width, width + intercept
        self.rows: list[FloatArray] = [np.zeros((0, width))] * n_examples
        self.signs: list[FloatArray] = [np.zeros(0)] * n_examples
        self.costs: list[FloatArray] = [np.zeros(0)] * n_examples

    def add(self, example: int, rows: FloatArray, signs: FloatArray, costs: FloatArray) -> None:
        for held, new in ((self.rows, rows), (self.signs, signs), (self.costs, costs)):
            held[example] = np.concatenate([held[example], new]) if len(held[example]) else new

    def split(self, weights: FloatArray) -> tuple[FloatArray, float]:
        return weights[: self.width], float(weights[self.width :].sum())

    def margins(self, example: int, weights: FloatArray) -> FloatArray:
        coef, intercept = self.split(weights)
        return self.signs[example] * (self.rows[example] @ coef + intercept)

    def cut(self, example: int, weights: FloatArray) -> tuple[FloatArray, float]:
        costs, normal = self.costs[example], np.ones(self.dimension)
        if not len(costs):
            return np.zeros(self.dimension), 0.0
        worst = np.argmax(costs * (1 - self.margins(example, weights)))
        normal[: self.width] = self.rows[example][worst]
        return costs[worst] * self.signs[example][worst] * normal, float(costs[worst])

    def slacks(self, weights: FloatArray) -> FloatArray:
        return np.array(
            [
                (costs * (1 - self.margins(example, weights))).max(initial=0.0)
                for example, costs in enumerate(self.costs)
            ]
        )


def train_by_search(
    problem: MarginProblem,
    search: Callable[[int, FloatArray], None],
    C: float,
    tol: float,
    progress: Progress = no_progress,
) -> TrainingResult:
    """Train when only ``search(example, weights)`` can add an example's most violated constraint.

    Searching is the costly step, so all that it has found is solved for before it runs again.
    The gap is that of the whole problem: the primal is taken after a search of every example.
    """
    solver = CuttingPlane(problem.dimension)
    history: list[Bounds] = []
    best: FloatArray = np.zeros(problem.dimension)
    best_value = np.inf
    for _ in range(MAX_SEARCHES):
        gap = history[-1].gap if history else 1.0
        result = solver.solve(problem, C, max(tol / 2, gap / 20))
        for example in range(problem.n_examples):
            progress(share_done(gap, tol), f"search {len(history) + 1}")
            search(example, result.weights)
        value = primal_objective(result.weights, problem.slacks(result.weights), C)
        if value < best_value:
            best, best_value = result.weights, value
        history.append(Bounds(best_value, result.history[-1].dual, result.n_constraints))
        if history[-1].gap <= tol or not result.converged:
            break
    return TrainingResult.from_history(best, history, tol)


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

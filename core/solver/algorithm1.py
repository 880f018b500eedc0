"""Algorithm 1 of Guo and Gomes, as printed: plain and slow, and the reference for the fast solver.

A teaching page shows `algorithm_1` and steps through it, so keep it short and its lines narrow.
"""
# ruff: noqa: SIM300  (the paper's H is no constant)

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np

from subsetlab.core.solver.problem import (
    Bounds,
    StructuredProblem,
    TrainingResult,
    primal_objective,
)
from subsetlab.core.types import FloatArray, IndexArray

# For each example, its constraints (a, b), which stand for ξ ≥ b − w·a.
WorkingSets: TypeAlias = list[list[tuple[FloatArray, float]]]

NO_CVXOPT = "cvxopt is not installed, so Subset Lab's own QP solver stands in for it."
MAX_CONSTRAINTS = 10_000
FIRST_EPSILON, LEAST_EPSILON = 0.1, 1e-13
# A constraint met with this much to spare is left out of the QP until it is violated again.
SPARE = 0.02


def algorithm_1(
    problem: StructuredProblem,
    x: Sequence[Any],
    y: Sequence[Any],
    C: float,
    ε: float,
    solve_dual: Callable[[WorkingSets, float], FloatArray],
) -> FloatArray:
    """Weights whose objective, ½‖w‖² + (C/m) Σ ξ_i, is within C·ε of the least."""
    φ, Δ = problem.joint_features, problem.loss
    m = len(x)
    S: WorkingSets = [[] for i in range(m)]
    w = solve_dual(S, C / m)
    changed = True
    while changed:
        changed = False
        for i in range(m):
            ŷ = problem.most_violated(x[i], y[i], w)
            δφ = φ(x[i], y[i]) - φ(x[i], ŷ)
            H = Δ(y[i], ŷ) - w @ δφ
            ξ = max([0] + [b - w @ a for a, b in S[i]])
            if H > ξ + ε:
                S[i].append((δφ, Δ(y[i], ŷ)))
                w = solve_dual(S, C / m)
                changed = True
    return w


def train_by_algorithm_1(
    problem: StructuredProblem, x: Sequence[Any], y: Sequence[Any], C: float, tol: float
) -> TrainingResult:
    """Train to a relative gap. A rough run bounds the optimum, which says what ε is enough."""
    ε, history = FIRST_EPSILON, []
    while True:
        dual = DualQP(len(problem.joint_features(x[0], y[0])))
        with suppress(TooManyConstraintsError):
            algorithm_1(problem, x, y, C, ε, dual.solve)
        primal = objective(problem, x, y, C, dual.weights)
        history.append(Bounds(primal, dual.objective, dual.n_constraints))
        if history[-1].gap <= tol or ε <= LEAST_EPSILON or dual.n_constraints == MAX_CONSTRAINTS:
            return TrainingResult.from_history(dual.weights, history, tol)
        ε = max(min(ε / 10, 0.9 * tol * dual.objective / C), LEAST_EPSILON)


def violation(problem: StructuredProblem, x: Any, y: Any, ŷ: Any, w: FloatArray) -> float:
    """H(ŷ) = Δ(y, ŷ) + w·φ(x, ŷ) − w·φ(x, y)."""
    φ = problem.joint_features
    return float(problem.loss(y, ŷ) + w @ φ(x, ŷ) - w @ φ(x, y))


def objective(
    problem: StructuredProblem, x: Sequence[Any], y: Sequence[Any], C: float, w: FloatArray
) -> float:
    slacks = [
        violation(problem, *example, problem.most_violated(*example, w), w)
        for example in zip(x, y, strict=True)
    ]
    return primal_objective(w, np.maximum(slacks, 0.0), C)


def has_cvxopt() -> bool:
    """It has no wheel for some platforms."""
    return find_spec("cvxopt") is not None


class TooManyConstraintsError(Exception):
    pass


class DualQP:
    """Maximises Σ αb − ½‖w‖², where w = Σ αa and each example's α ≥ 0 sum to at most `cap`."""

    def __init__(self, dimension: int) -> None:
        self.weights: FloatArray = np.zeros(dimension)
        self.objective, self.n_constraints = 0.0, 0
        self._solve = _by_cvxopt if has_cvxopt() else _by_active_set
        self._spare: set[tuple[int, int]] = set()

    def solve(self, S: WorkingSets, cap: float) -> FloatArray:
        places = [(i, j) for i, constraints in enumerate(S) for j in range(len(constraints))]
        if len(places) > MAX_CONSTRAINTS:
            raise TooManyConstraintsError
        if not places:
            return self.weights
        owners = np.array([i for i, _ in places])
        normals = np.array([S[i][j][0] for i, j in places], dtype=np.float64)
        offsets = np.array([S[i][j][1] for i, j in places], dtype=np.float64)
        held = np.array([place not in self._spare for place in places])
        while True:
            self.weights, self.objective = self._solve(
                owners[held], normals[held], offsets[held], cap
            )
            violations, slacks = offsets - normals @ self.weights, np.zeros(len(S))
            np.maximum.at(slacks, owners[held], violations[held])
            excess = violations - slacks[owners]
            if not (excess > 0).any():
                break
            held |= excess > 0
        self._spare = {places[at] for at in np.flatnonzero(excess < -SPARE)}
        self.n_constraints = len(places)
        return self.weights


def _by_cvxopt(
    owners: IndexArray, normals: FloatArray, offsets: FloatArray, cap: float
) -> tuple[FloatArray, float]:
    from cvxopt import matrix, solvers, spmatrix

    count, n_examples = len(offsets), int(owners.max()) + 1
    gram = normals @ normals.T
    # cvxopt needs variables of moderate size: α lies between cap and about 1 / ‖a‖².
    unit = cap / math.sqrt(max(1.0, cap * gram.diagonal().mean()))
    signs = [-1.0] * count + [unit / cap] * count
    rows = [*range(count), *(count + owners).tolist()]
    solution = solvers.qp(
        matrix(unit * gram),
        matrix(-offsets),
        spmatrix(signs, rows, [*range(count)] * 2, (count + n_examples, count)),
        matrix([0.0] * count + [1.0] * n_examples),
        options={"show_progress": False, "abstol": 0.0, "reltol": 1e-10, "feastol": 1e-10},
    )
    # The bound holds only for a feasible point, which rounding may just have missed.
    α = unit * np.maximum(np.ravel(solution["x"]), 0.0)
    α *= cap / np.maximum(np.bincount(owners, α), cap)[owners]
    weights = α @ normals
    return weights, float(α @ offsets - 0.5 * weights @ weights)


def _by_active_set(
    owners: IndexArray, normals: FloatArray, offsets: FloatArray, cap: float
) -> tuple[FloatArray, float]:
    from subsetlab.core.solver.dual import Dual  # loads numba

    dual = Dual(normals.shape[1])
    dual.resize(int(owners.max()) + 1, cap)
    dual.solve_over(owners, normals, offsets, threshold=1e-12)
    return dual.weights, dual.objective()

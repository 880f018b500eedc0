"""A structural SVM for any problem that someone writes, and a check on its oracle."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import Any, Self

import numpy as np
from scipy import sparse

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.learners.base import Estimator, check_solver, record_result, warn_about_solver
from subsetlab.core.learners.validation import as_list, check_columns, check_positive, usable
from subsetlab.core.solver.algorithm1 import train_by_algorithm_1
from subsetlab.core.solver.cutting_plane import train
from subsetlab.core.solver.problem import Problem, StructuredProblem
from subsetlab.core.types import FloatArray

MAX_OUTPUTS = 100_000
LARGEST_GROUND_SET = 8
CASES_PER_SIZE = 30
# How far the outputs' scores spread, in units of the loss. Oracles go wrong where the two compete.
SPREADS = (0.03, 0.1, 0.3, 1.0, 3.0)


class StructuredSVM(Estimator):
    """Learns the weights of a `StructuredProblem`, by the cutting plane that trains SVM_OS.

    Over m examples it minimises ½‖w‖² + (C/m) Σ ξ_i, where for every output ŷ

        w·φ(x_i, y_i) ≥ w·φ(x_i, ŷ) + Δ(y_i, ŷ) − ξ_i.

    `C`, `tol` and `solver`, and the attributes `coef_`, `objective_`, `gap_`, `n_constraints_`,
    `converged_` and `n_iter_`, are as in `SVMOS`. The gap is only as true as the problem's oracle:
    test that with `check_oracle`.
    """

    def __init__(
        self, problem: StructuredProblem, C: float = 1.0, *, tol: float = 1e-3, solver: str = "auto"
    ) -> None:
        self.problem = problem
        self.C = C
        self.tol = tol
        self.solver = solver

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> Self:
        """Learn from inputs and the true output of each. The rows of a matrix are its inputs."""
        C, tol = check_positive("C", self.C), check_positive("tol", self.tol)
        check_solver(self.solver)
        inputs, tables = _inputs(X)
        columns = check_columns(tables)
        cuts = _Cuts(_Checked(self.problem), inputs, as_list(y, "y"))
        if self.solver == "cvxopt":
            result = train_by_algorithm_1(cuts.problem, cuts.inputs, cuts.outputs, C, tol)
        else:
            result = train(cuts, C, tol)
        self.coef_ = result.weights
        record_result(self, result)
        self._set_columns(_width(tables), columns)
        warn_about_solver(self)
        if result.history[-1].dual > (1 + 1e-6) * result.objective:
            warnings.warn(
                "most_violated missed an output that it had found before, so it is not exact, and "
                "objective_ and gap_ are too low. check_oracle shows a case.",
                stacklevel=2,
            )
        return self

    def predict(self, X: Iterable[Any]) -> list[Any]:
        """The best-scored output for each input."""
        inputs, tables = _inputs(X)
        self._check_like_training(tables)
        width, expected = _width(tables), getattr(self, "n_features_in_", None)
        if width and expected and width != expected:
            raise InputError(f"X has {width} features, but StructuredSVM is expecting {expected}.")
        return [self.problem.predict(x, self.coef_) for x in inputs]

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """1 less the mean loss of the predictions."""
        predictions, outputs = self.predict(X), as_list(y, "y")
        _check_paired(predictions, outputs)
        return 1 - float(np.mean(list(map(self.problem.loss, outputs, predictions))))


class OracleError(AssertionError):
    """An oracle's answer `found` is worse than `best`, for the input `x`, truth `y` and `w`."""

    x: Any
    y: Any
    w: FloatArray
    found: Any
    best: Any


def check_oracle(
    problem: StructuredProblem,
    X: Iterable[Any],
    y: Iterable[Any],
    outputs: Callable[[Any], Iterable[Any]] | None = None,
    *,
    seed: int = 0,
) -> int:
    """Compare `most_violated` and `predict` with brute force, under many weights.

    `outputs(x)` lists every output of an input, and the examples with the fewest are tried first.
    It may be left out when inputs are ground sets and outputs are boolean masks: parts of the
    ground sets are then tried, from one item up to eight.

    Returns the number of comparisons. The first that differs, which is the smallest, raises an
    `AssertionError` that shows it, and has it as `x`, `y`, `w`, `found` and `best`.
    """
    checked, rng = _Checked(problem), np.random.default_rng(seed)
    inputs, truths = _inputs(X)[0], as_list(y, "y")
    _check_paired(inputs, truths)
    cases = _listed(inputs, truths, outputs) if outputs else _parts(inputs, truths, rng)
    count = 0
    for x, truth, candidates in cases:
        case = _Case(checked, x, truth, candidates)
        for w, method in product(case.weights(rng), ("most_violated", "predict")):
            count += 1
            if case.error(method, w):
                raise case.simplest_error(method, w)
    return count


class _Checked:
    """A problem whose every answer is checked, since a mistake in one would train silently."""

    def __init__(self, problem: StructuredProblem) -> None:
        if isinstance(problem, type):
            raise InputError(f"Pass an object, {problem.__name__}(), and not its class.")
        for name in ("joint_features", "loss", "most_violated", "predict"):
            if not callable(getattr(problem, name, None)):
                raise InputError(f"The problem needs a method {name}: see StructuredProblem.")
        self._problem, self._dimension = problem, 0

    def joint_features(self, x: Any, y: Any) -> FloatArray:
        found = self._problem.joint_features(x, y)
        vector = np.array(found, dtype=np.float64)
        self._dimension = self._dimension or vector.size
        if vector.shape != (self._dimension,) or not vector.size:
            raise InputError(
                "joint_features must return a flat vector, of one length for every x and y. For "
                f"y = {y!r} it gave {'None' if found is None else f'the shape {vector.shape}'}."
            )
        if not usable(vector):
            raise InputError(f"joint_features gave NaN, inf or a huge value for y = {y!r}.")
        return vector

    def loss(self, y: Any, predicted: Any) -> float:
        found = self._problem.loss(y, predicted)
        if found is None or np.ndim(found) or not 0 <= found < math.inf:
            raise InputError(f"loss({y!r}, {predicted!r}) is {found!r}, not a number from 0 up.")
        return float(found)

    def most_violated(self, x: Any, y: Any, w: FloatArray) -> Any:
        return self._problem.most_violated(x, y, w.copy())

    def predict(self, x: Any, w: FloatArray) -> Any:
        return self._problem.predict(x, w.copy())

    def check_truth(self, y: Any) -> None:
        if (loss := self.loss(y, y)) > 1e-9:
            raise InputError(f"The loss of a right answer must be 0, but for {y!r} it is {loss:g}.")


class _Cuts(Problem):
    """Examples of a structured problem, as the fast solver sees them."""

    def __init__(self, problem: _Checked, inputs: list[Any], outputs: list[Any]) -> None:
        _check_paired(inputs, outputs)
        for y in outputs:
            problem.check_truth(y)
        self.problem, self.inputs, self.outputs = problem, inputs, outputs
        self._true_features = list(map(problem.joint_features, inputs, outputs))
        self.n_examples, self.dimension = len(inputs), len(self._true_features[0])

    def cut(self, example: int, weights: FloatArray) -> tuple[FloatArray, float]:
        x, y = self.inputs[example], self.outputs[example]
        rival = self.problem.most_violated(x, y, weights)
        normal = self._true_features[example] - self.problem.joint_features(x, rival)
        return normal, self.problem.loss(y, rival)


class _Case:
    """One example with all its outputs written out."""

    def __init__(self, problem: _Checked, x: Any, y: Any, outputs: list[Any]) -> None:
        problem.check_truth(y)
        self._problem, self._x, self._y, self._outputs = problem, x, y, outputs
        self._features = np.array([problem.joint_features(x, each) for each in outputs])
        self._losses = np.array([problem.loss(y, each) for each in outputs])

    def weights(self, rng: np.random.Generator) -> Iterator[FloatArray]:
        """Weights to test under: zero, then one-digit random ones, half biased to the truth."""
        to_truth = self._problem.joint_features(self._x, self._y) - self._features.mean(axis=0)
        yield np.zeros(len(to_truth))
        for spread, bias in product(SPREADS, (0, 1)):
            w = rng.normal(size=len(to_truth)) + bias * to_truth / (np.abs(to_truth).mean() or 1)
            w *= spread * (self._losses.max() or 1) / (np.std(self._features @ w) or 1)
            yield np.array([float(f"{value:.0e}") for value in w])

    def error(self, method: str, w: FloatArray) -> OracleError | None:
        problem, x, y, with_loss = self._problem, self._x, self._y, method == "most_violated"
        found = problem.most_violated(x, y, w) if with_loss else problem.predict(x, w)
        if found is None and not any(each is None for each in self._outputs):
            raise InputError(f"{method} returned None.")
        value = w @ problem.joint_features(x, found) + (problem.loss(y, found) if with_loss else 0)
        values = self._features @ w + with_loss * self._losses
        if abs(value - values.max()) <= 1e-7 * (1 + np.abs(values).max()):
            return None
        best, formula = self._outputs[values.argmax()], "Δ + w·φ" if with_loss else "w·φ"
        error = OracleError(
            f"{method} differs from brute force over {len(values):,} outputs.\n"
            f"x = {x!r}\ny = {y!r}\nw = {w!r}\n"
            f"{method} gives {found!r}, with {formula} = {value:.6g}\n"
            f"brute force gives {best!r}, with {formula} = {values.max():.6g}"
            + "\nSo its answer is not one of the outputs."
            * bool(value > values.max())
        )
        error.x, error.y, error.w, error.found, error.best = x, y, w, found, best
        return error

    def simplest_error(self, method: str, w: FloatArray) -> OracleError:
        """The error, with as many weights set to 0 as still show it."""
        for position in np.flatnonzero(w):
            simpler = np.where(np.arange(len(w)) == position, 0.0, w)
            w = simpler if self.error(method, simpler) else w
        return self.error(method, w) or OracleError(
            f"{method} gives varying answers for one input."
        )


def _listed(
    inputs: list[Any], truths: list[Any], outputs: Callable[[Any], Iterable[Any]]
) -> list[tuple[Any, Any, list[Any]]]:
    cases = []
    for number, (x, y) in enumerate(zip(inputs, truths, strict=True)):
        listed = list(islice(outputs(x), MAX_OUTPUTS + 1))
        if not listed:
            raise InputError(f"outputs(x) lists nothing for example {number}.")
        if len(listed) > MAX_OUTPUTS:
            raise LimitError(
                f"Example {number} has over {MAX_OUTPUTS:,} outputs. Use smaller ones."
            )
        cases.append((x, y, listed))
    return sorted(cases, key=lambda case: len(case[2]))


def _parts(
    inputs: list[Any], truths: list[Any], rng: np.random.Generator
) -> Iterator[tuple[Any, Any, list[Any]]]:
    examples = [(np.asarray(x), np.asarray(y)) for x, y in zip(inputs, truths, strict=True)]
    if not all(y.dtype == bool and y.ndim == 1 and y.shape == x.shape[:1] for x, y in examples):
        raise InputError(
            "These outputs are not boolean masks of their inputs' items, so pass `outputs`: "
            "a function that lists every output of an input."
        )
    for size in range(1, min(LARGEST_GROUND_SET, max(len(y) for _, y in examples)) + 1):
        subsets = list(np.array(list(product([False, True], repeat=size))))
        large_enough = [example for example in examples if len(example[1]) >= size]
        for _ in range(CASES_PER_SIZE):
            x, y = large_enough[rng.integers(len(large_enough))]
            # Picks may be rare, so each case has its own share of them.
            odds = np.where(y, rng.random() / max(y.sum(), 1), rng.random() / max((~y).sum(), 1))
            part = np.sort(rng.choice(len(y), size, replace=False, p=odds / odds.sum()))
            yield x[part], y[part], subsets


def _inputs(X: Any) -> tuple[list[Any], list[Any]]:
    """The inputs, and what may have columns: X itself if it is a matrix, or else each input."""
    if sparse.issparse(X):
        return list(X.toarray()), [X]
    if getattr(X, "ndim", None) == 2:
        return list(np.asarray(X)), [X]
    inputs = as_list(X, "X")
    return inputs, inputs


def _width(tables: list[Any]) -> int | None:
    """The number of features, if X is a matrix, or a list of matrices that agree on it."""
    widths = {x.shape[1] if getattr(x, "ndim", None) == 2 else None for x in tables}
    return widths.pop() if len(widths) == 1 else None


def _check_paired(inputs: list[Any], outputs: list[Any]) -> None:
    if len(inputs) != len(outputs):
        raise InputError(f"Got {len(inputs)} inputs but {len(outputs)} outputs.")
    if not inputs:
        raise InputError("There are no examples: pass at least one input and its output.")

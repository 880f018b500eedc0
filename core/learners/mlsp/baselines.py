"""The four methods that Lampert compares MLSP with. Each learns weights for the same ψ."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC, OneClassSVM

from subsetlab.core.learners.mlsp.problem import MarginProblem, train_by_search
from subsetlab.core.learners.mlsp.spaces import Cost, Labels, Space, in_order
from subsetlab.core.solver.problem import Problem, TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, Progress, no_progress


def train_independent(
    features: FloatArray, is_right: BoolArray, C: float
) -> tuple[FloatArray, FloatArray]:
    """A binary SVM for each column of ``is_right``: weights by label, and intercepts."""
    weights = np.zeros((is_right.shape[1], features.shape[1]))
    intercepts = np.where(is_right[0], 1.0, -1.0)  # kept for a label that never varies
    for label, column in enumerate(is_right.T):
        if column.any() and not column.all():
            svm = SVC(C=C / len(features), kernel="linear").fit(features, column)
            weights[label], intercepts[label] = svm.coef_[0], svm.intercept_[0]
    return weights, intercepts


def train_ssvm(
    space: Space,
    inputs: Sequence[Any],
    truths: Sequence[Labels],
    cost: Cost,
    C: float,
    tol: float,
    progress: Progress = no_progress,
) -> TrainingResult:
    """A single-label structured SVM with slack rescaling, and one example for each right label.

    ξ ≥ Δ (1 + f(x, y) − f(x, y_i)), where Δ is λ for a wrong label. Between two right labels Δ is
    0: were each asked to beat the other, w = 0 would be the optimum. An input with no right label
    is never seen.
    """
    answered = [(x, right) for x, right in zip(inputs, truths, strict=True) if right]
    pairs = [(x, right) for x, right in answered for _ in right]
    right_rows = np.concatenate([space.features(x, in_order(right)) for x, right in answered])
    problem = MarginProblem(len(pairs), right_rows.shape[1], intercept=False)
    held: list[set[Hashable]] = [set() for _ in pairs]

    def search(example: int, weights: FloatArray) -> None:
        x, right = pairs[example]
        rivals = space.rivals(x, right, weights, 1 - float(right_rows[example] @ weights), cost)
        new = [label for label in rivals if label not in held[example]]
        held[example].update(new)
        differences = space.features(x, new) - right_rows[example]
        problem.add(example, differences, *cost.signed(right, new))

    return train_by_search(problem, search, C, tol, progress)


class PowerSetProblem(Problem):
    """P-SSVM: a structured SVM whose outputs are all the subsets of a listed space.

    ξ ≥ max-loss(Y_i, Y) + f(x, Y) − f(x, Y_i) for every set Y, where f sums over its labels.
    """

    def __init__(
        self, space: Space, inputs: Sequence[Any], truths: Sequence[Labels], cost: Cost
    ) -> None:
        self._examples = [
            (rows, *cost.signed(right, labels))
            for (labels, rows), right in zip(map(space.table, inputs), truths, strict=True)
        ]
        self.n_examples, self.dimension = len(self._examples), self._examples[0][0].shape[1]

    def cut(self, example: int, weights: FloatArray) -> tuple[FloatArray, float]:
        # The worst set flips every label on the wrong side of 0, and at most one more for its cost.
        rows, signs, costs = self._examples[example]
        margins = signs * (rows @ weights)
        flipped = margins < 0
        flipped[np.argmax(costs - np.maximum(margins, 0))] = True
        return signs[flipped] @ rows[flipped], float(costs[flipped].max())


def train_jkse(
    space: Space, inputs: Sequence[Any], truths: Sequence[Labels], nu: float
) -> FloatArray:
    """Joint kernel support estimation: a one-class SVM on ψ of the right pairs alone."""
    pairs = zip(inputs, truths, strict=True)
    rows = np.concatenate([space.features(x, in_order(right)) for x, right in pairs if right])
    return OneClassSVM(kernel="linear", nu=nu, tol=1e-6).fit(rows).coef_[0] / (nu * len(rows))

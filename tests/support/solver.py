"""Slow, plain versions of what the solver computes, and small problems to try it on."""

from itertools import product

import numpy as np
from scipy.optimize import minimize

from subsetlab import set_accuracy
from subsetlab.core.learners.oracle import most_violated_by_table


def every_subset(picked):
    """Each subset as a row of a mask, and its loss."""
    subsets = np.array(list(product([False, True], repeat=len(picked))), dtype=bool)
    larger = np.maximum(subsets.sum(axis=1), picked.sum())
    return subsets, (larger - (subsets & picked).sum(axis=1)) / np.maximum(larger, 1)


def violation(scores, picked, subset):
    joint = np.where(subset, scores, -scores).sum() - np.where(picked, scores, -scores).sum()
    return 1 - set_accuracy(picked, subset) + joint


def every_cut(items, picked):
    subsets, losses = every_subset(picked)
    return 2.0 * (picked.astype(float) - subsets) @ items, losses


def solve_full_qp(cuts, C):
    """The primal, with one (normals, offsets) per example written out, by SLSQP."""
    count, width = len(cuts), cuts[0][0].shape[1]
    owners = np.repeat(np.arange(count), [len(offsets) for _, offsets in cuts])
    matrix = np.hstack([np.vstack([normals for normals, _ in cuts]), np.eye(count)[owners]])
    offsets = np.concatenate([offsets for _, offsets in cuts])
    solution = minimize(
        lambda x: x[:width] @ x[:width] / 2 + C * x[width:].mean(),
        np.append(np.zeros(width), np.full(count, offsets.max())),
        jac=lambda x: np.append(x[:width], np.full(count, C / count)),
        bounds=[(None, None)] * width + [(0, None)] * count,
        constraints={
            "type": "ineq",
            "fun": lambda x: matrix @ x - offsets,
            "jac": lambda _: matrix,
        },
        method="SLSQP",
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert (matrix @ solution.x - offsets).min() > -1e-7
    return solution.x[:width], solution.fun


def slacks(model, ground_sets, masks):
    scores = model.decision_function(ground_sets)
    return np.array([most_violated_by_table(*pair)[1] for pair in zip(scores, masks, strict=True)])


def objective(model, ground_sets, masks):
    norm = model.coef_ @ model.coef_ + model.intercept_**2
    return norm / 2 + model.C * slacks(model, ground_sets, masks).mean()


def noisy_examples(seed, n_sets=6, largest=6, width=3, pool=40, noise=0.5):
    """Ground sets of varied size out of one pool of items, picked by a linear rule with noise."""
    rng = np.random.default_rng(seed)
    items = rng.normal(size=(pool, width))
    scores = items @ rng.normal(size=width) / np.sqrt(width)
    shown = [rng.integers(pool, size=rng.integers(1, largest + 1)) for _ in range(n_sets)]
    masks = [scores[rows] + noise * rng.normal(size=len(rows)) > 0.2 for rows in shown]
    return [items[rows] for rows in shown], masks


class Multiclass:
    def __init__(self, n_classes):
        self.k = n_classes

    def joint_features(self, x, y):  # x, in the block of class y
        return np.outer(np.eye(self.k)[y], x).ravel()

    def loss(self, y, predicted):
        return float(y != predicted)

    def most_violated(self, x, y, w):
        return np.argmax(w.reshape(self.k, -1) @ x + (np.arange(self.k) != y))

    def predict(self, x, w):
        return np.argmax(w.reshape(self.k, -1) @ x)

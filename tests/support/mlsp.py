"""Label spaces, and an independent solver, for testing MLSP and its baselines."""

import numpy as np
from cvxopt import matrix, solvers


def solve_written_out(cuts, C):
    """The optimum and weights of the whole QP. `cuts` holds a list of (a, b) for each example."""
    m = len(cuts)
    width = len(next(a for example in cuts for a, _ in example))
    rows, bounds = [], []
    for example, constraints in enumerate(cuts):
        for a, b in [*constraints, (np.zeros(width), 0.0)]:
            rows.append(-np.concatenate([a, np.eye(m)[example]]))
            bounds.append(-float(b))
    solution = solvers.qp(
        matrix(np.diag([1.0] * width + [0.0] * m)),
        matrix([0.0] * width + [C / m] * m),
        matrix(np.array(rows)),
        matrix(bounds),
        options={"show_progress": False},
    )
    assert solution["status"] == "optimal"
    return solution["primal objective"], np.array(solution["x"]).ravel()[:width]


class Rows:
    """An input is a matrix, and its labels are named after the rows."""

    def features(self, x, labels):
        return x[[int(label[1:]) for label in labels]]


class ListedRows(Rows):
    def labels(self, x):
        return [f"y{row}" for row in range(len(x))]


class RankedRows(Rows):
    def ranked(self, x, weights):
        return (f"y{row}" for row in np.argsort(-x @ weights))


def noisy_examples(seed, m=8, width=3, noise=0.4):
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=width)
    sets = [rng.normal(size=(rng.integers(1, 7), width)) for _ in range(m)]
    picks = [np.flatnonzero(x @ direction + noise * rng.normal(size=len(x)) > 0.3) for x in sets]
    return sets, picks


def named(picks):
    return [frozenset(f"y{row}" for row in pick) for pick in picks]

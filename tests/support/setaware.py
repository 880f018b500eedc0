"""Small simulated choices for the set-aware learner's tests."""

from functools import cache

import numpy as np

from subsetlab.core.datasets import synthetic
from subsetlab.core.learners.setaware import SetAwareSVM
from subsetlab.core.metrics import mean_scores

TEST_SETS = 40


def best(scores, count):
    return np.sort(np.argsort(-scores)[:count])


def points(rule, n_sets, shift=0.0):
    rng = np.random.default_rng(7)
    sets = [
        rng.normal(size=(rng.integers(12, 20), 3)) + shift * rng.normal(size=3)
        for _ in range(n_sets + TEST_SETS)
    ]
    return sets, [rule(items) for items in sets]


def majority(n_sets):
    """Wide, recurring items with two hidden traits: the majority in one flips the other's sign.

    The test sets are drawn from items that training never shows.
    """
    rng = np.random.default_rng(7)
    traits = rng.choice([-1.0, 1.0], size=(400, 2))
    items = traits @ rng.normal(size=(2, 40)) + rng.normal(size=(400, 40))
    shown = [rng.choice(200, 21, replace=False) for _ in range(n_sets)]
    shown += [200 + rng.choice(200, 21, replace=False) for _ in range(TEST_SETS)]
    picks = [np.flatnonzero(traits[rows, 1] * traits[rows, 0].sum() > 0) for rows in shown]
    return [items[rows] for rows in shown], picks


def one_colour(n_sets):
    """The best three that share a colour, which is the first feature."""
    rng = np.random.default_rng(7)
    sets = [
        np.column_stack([rng.permutation(np.arange(15) % 3), rng.normal(size=15)])
        for _ in range(n_sets + TEST_SETS)
    ]
    picks = []
    for items in sets:
        trios = [best(np.where(items[:, 0] == c, items[:, 1], -np.inf), 3) for c in range(3)]
        picks.append(trios[np.argmax([items[trio, 1].sum() for trio in trios])])
    return sets, picks


WORLDS = {
    "alone": lambda: points(lambda x: np.flatnonzero(x[:, 0] + x[:, 1] > 0.7), 20),
    "band": lambda: points(lambda x: np.flatnonzero(abs(x[:, 0]) < 0.5), 30),
    "top": lambda: points(lambda x: best(x[:, 0] - x[:, 2], 4), 30, shift=1),
    "share": lambda: points(lambda x: best(x[:, 0], round(len(x) / 2.01)), 30, shift=1),
    "above mean": lambda: points(lambda x: np.flatnonzero(x[:, 0] > x[:, 0].mean()), 30, shift=2),
    "odd one": lambda: points(lambda x: best(((x - x.mean(0)) ** 2).sum(1), 1), 40, shift=2),
    "if any": lambda: points(lambda x: np.flatnonzero(x[:, int(x[:, 2].max() > 1.7)] > 0.3), 60),
    "majority": lambda: majority(80),
    "clusters": lambda: synthetic.one_per_cluster(np.random.default_rng(7), 30 + TEST_SETS)[0],
    "one colour": lambda: one_colour(50),
}


@cache
def trained(world):
    """The model, and test sets with their picks. Shared between tests: do not change them."""
    sets, picks = WORLDS[world]()
    model = SetAwareSVM().fit(sets[:-TEST_SETS], picks[:-TEST_SETS])
    return model, sets[-TEST_SETS:], picks[-TEST_SETS:]


def f1_of(model, sets, picks):
    return mean_scores(picks, model.predict(sets))["f1"]

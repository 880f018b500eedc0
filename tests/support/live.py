"""Small simulated collections for the tests of the registry and of model files."""

import numpy as np

from subsetlab.core.metrics import f1
from subsetlab.core.types import Example


def plain(items):
    return items[:, 0] + items[:, 1] > 1


def top_three(items):
    return np.isin(np.arange(len(items)), np.argsort(items[:, 0])[-3:])


def grids(rule, count, seed, width=6, size=16, shift=0.0, slips=0.0):
    """Features and examples. ``shift`` moves each grid's items together."""
    rng = np.random.default_rng(seed)
    sets = rng.normal(size=(count, size, width)) + shift * rng.normal(size=(count, 1, width))
    examples = {}
    for key, items in enumerate(sets):
        rows = np.arange(key * size, (key + 1) * size)
        picked = rule(items) ^ (rng.random(size) < slips)
        examples[key] = Example(tuple(rows.tolist()), frozenset(rows[picked].tolist()))
    return sets.reshape(-1, width), examples


def mean_f1(predictor, features, examples):
    return np.mean(
        [
            f1(np.flatnonzero(each.mask), predictor.predict(features[list(each.shown)]))
            for each in examples.values()
        ]
    )


def first(examples, count):
    return {key: examples[key] for key in sorted(examples)[:count]}

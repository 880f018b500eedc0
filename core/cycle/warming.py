"""Loading and compiling what training needs, before anyone is waiting for it."""

import numpy as np

from subsetlab.core.learners.registry import BASELINE, DEFAULT, train
from subsetlab.core.types import Example


def warm_up_learners() -> None:
    """Train the learners that follow every grid, on made-up examples."""
    features = np.random.default_rng(0).normal(size=(48, 32)).astype(np.float32)
    examples = [
        Example(tuple(range(start, start + 8)), frozenset({start, start + 1}))
        for start in range(0, len(features), 8)
    ]
    for name in (BASELINE, DEFAULT):
        for count in (1, len(examples)):  # fewer items than features, then more
            train(name, features, examples[:count]).predict(features[:8])

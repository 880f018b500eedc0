"""Smoothing and baselines for learning curves."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import comb

import numpy as np

from subsetlab.core.types import FloatArray

Metric = Callable[[Iterable[int], Iterable[int]], float]


def window_for(count: int) -> int:
    """Short while there are few grids, so that the first rise shows."""
    return min(max(count // 4, 3), 15)


def rolling(scores: Sequence[float], window: int) -> tuple[FloatArray, FloatArray]:
    """The mean of each score with those just before it, and that mean's standard error."""
    spans = [np.array(scores[max(0, end - window) : end]) for end in range(1, len(scores) + 1)]
    errors = [span.std(ddof=1) / np.sqrt(len(span)) if len(span) > 1 else 0.0 for span in spans]
    return np.array([span.mean() for span in spans]), np.array(errors)


def everything_score(metric: Metric, shown: int, picked: int) -> float:
    return metric(range(picked), range(shown))


@cache
def random_score(metric: Metric, shown: int, picked: int) -> float:
    """The exact expected score of a random subset as large as the true one."""
    total = 0.0
    for hits in range(max(0, 2 * picked - shown), picked + 1):
        ways = comb(picked, hits) * comb(shown - picked, picked - hits)
        total += ways * metric(range(picked), range(picked - hits, 2 * picked - hits))
    return total / comb(shown, picked)

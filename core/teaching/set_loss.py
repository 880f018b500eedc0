"""Why train on a set's loss: three linear SVMs on the same rare, noisy picks in the plane."""

import math
import warnings
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.oracle import most_violated_by_table
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import BoolArray, FloatArray
from subsetlab.core.workers import FOREGROUND

GRID_SIZE, TRAINING_GRIDS, TEST_GRIDS = 24, 40, 100
DRAWS = 6  # one draw would mislead: near the edge, SVM_OS learns from some and not from others
SHARES = (0.05, 0.08, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
DISTANCES = (4.0, 3.0, 2.5, 2.0, 1.75, 1.5, 1.25, 1.0)  # from least overlap to most
_C = 10.0


class Clouds(NamedTuple):
    """Two unit Gaussians ``distance`` apart, and the probability that an item is a picked one."""

    share: float
    distance: float

    @property
    def overlap(self) -> float:
        """The area that the two densities have in common."""
        return math.erfc(self.distance / math.sqrt(8))


FEW, MANY, RARE_AND_NOISY = Clouds(0.1, 2.0), Clouds(0.3, 1.5), Clouds(0.08, 1.5)


@dataclass(frozen=True, eq=False)
class Fits:
    """One learner's boundary in each draw, and its means over all the test grids."""

    weights: FloatArray  # (DRAWS, 3): across, up and the intercept
    items_right: float
    set_accuracy: float
    size: float  # the number of items that it picks from a grid
    picks_nothing: int  # in this many draws
    slack: float  # SVM_OS's mean ξ on the training grids, at these weights


@dataclass(frozen=True, eq=False)
class Comparison:
    points: FloatArray  # (n, 2): the training items of the first draw
    picked: BoolArray  # (n,)
    size: float  # the true number of picks in a test grid
    single: Fits
    svmos: Fits
    balanced: Fits

    @property
    def share(self) -> float:
        """The share of items picked, which is also the set accuracy of picking everything."""
        return self.size / GRID_SIZE


@cache
def compare(clouds: Clouds, seed: int = 0) -> Comparison:
    """An SVM on single items, SVM_OS and an SVM with balanced classes, on the same grids."""
    return FOREGROUND.call(partial(_compare, clouds, seed))


def draw_grids(
    clouds: Clouds, count: int, rng: np.random.Generator
) -> tuple[FloatArray, BoolArray]:
    """Items (count, GRID_SIZE, 2) and picks (count, GRID_SIZE), with a pick in every grid.

    The random numbers do not depend on ``clouds``, so a slider moves the same points.
    """
    from scipy.stats import binom

    sizes = binom(GRID_SIZE, clouds.share)
    quantiles = sizes.pmf(0) + rng.random(count) * sizes.sf(0)
    picked = np.arange(GRID_SIZE) < sizes.ppf(quantiles)[:, None]
    items = rng.normal(size=(count, GRID_SIZE, 2))
    items[..., 0] += (picked - 0.5) * clouds.distance
    return items, picked


def _compare(clouds: Clouds, seed: int) -> Comparison:
    from sklearn.svm import SVC

    from subsetlab.core.learners.svmos import SVMOS

    streams = np.random.default_rng(seed).spawn(DRAWS)
    training = [draw_grids(clouds, TRAINING_GRIDS, rng) for rng in streams]
    tests, truths = zip(*(draw_grids(clouds, TEST_GRIDS, rng) for rng in streams), strict=True)
    singles = [(items.reshape(-1, 2), picked.ravel()) for items, picked in training]
    truth = np.concatenate(truths)

    def scored(models: list[SVC | SVMOS]) -> Fits:
        weights = np.array([np.append(model.coef_, model.intercept_) for model in models])
        by_draw = [items @ w[:2] + w[2] > 0 for items, w in zip(tests, weights, strict=True)]
        predicted = np.concatenate(by_draw)
        slacks = [
            most_violated_by_table(items @ w[:2] + w[2], picked)[1]
            for grids, w in zip(training, weights, strict=True)
            for items, picked in zip(*grids, strict=True)
        ]
        return Fits(
            weights,
            items_right=float((predicted == truth).mean()),
            set_accuracy=float(np.mean(list(map(set_accuracy, truth, predicted)))),
            size=float(predicted.sum(axis=1).mean()),
            picks_nothing=sum(not picks.any() for picks in by_draw),
            slack=float(np.mean(slacks)),
        )

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SVM_OS's weights are 0")  # the slide is about that
        svmos = [SVMOS(_C, fit_intercept=True).fit(list(x), list(y)) for x, y in training]
    single, balanced = (
        [SVC(kernel="linear", class_weight=weight).fit(*data) for data in singles]
        for weight in (None, "balanced")
    )
    size = float(truth.sum(axis=1).mean())
    return Comparison(*singles[0], size, scored(single), scored(svmos), scored(balanced))

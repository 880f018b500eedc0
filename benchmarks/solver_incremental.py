"""Adding example 200 by `partial_fit`, against the same solver starting afresh."""

from functools import partial

import numpy as np
from common import print_table
from solver_data import examples, features, timed

from subsetlab import SVMOS
from subsetlab.core.cycle.warming import warm_up_learners
from subsetlab.core.datasets.cmu_names import CREDIT
from subsetlab.core.types import as_arrays

SEEDS = range(5)


def summary(name: str, seconds: list[list[float]]) -> list[str]:
    afresh, *warm = 1e3 * np.mean(seconds, axis=0)
    ratio = afresh / warm[0]
    return [name, *(f"{each:.1f}" for each in (afresh, *warm)), f"{ratio:.1f}×"]


def through_partial_fit(rule: str, C: float, seed: int) -> list[float]:
    ground_sets, subsets = as_arrays(features("pixels") / 255, examples(rule, seed=seed))
    afresh = timed(partial(SVMOS(C).fit, ground_sets, subsets))[0]
    model = SVMOS(C).fit(ground_sets[:-1], subsets[:-1])
    return [afresh, timed(partial(model.partial_fit, ground_sets[-1:], subsets[-1:]))[0]]


def main() -> None:
    warm_up_learners()
    print_table(
        ["partial_fit, set 200 of 100 images", "afresh, ms", "add", "ratio"],
        [
            summary(f"{rule}, C = {C:g}", [through_partial_fit(rule, C, seed) for seed in SEEDS])
            for rule in ("task2", "task5")
            for C in (1e-3, 0.1, 1.0)
        ],
    )
    print(CREDIT)


if __name__ == "__main__":
    main()

"""One more example, continuing from the last fit, against the same solver starting afresh."""

from functools import partial

import numpy as np
from common import print_table
from solver_data import examples, faces, features, timed, warm_up

from subsetlab import SVMOS
from subsetlab.core.datasets.cmu_names import CREDIT
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.learners.registry import train
from subsetlab.core.types import Example, as_arrays

SEEDS = range(5)
GRIDS, GRID_SIZE, TIMED_GRIDS = 300, 24, 10


def summary(name: str, seconds: list[list[float]]) -> list[str]:
    afresh, *warm = 1e3 * np.mean(seconds, axis=0)
    ratio = afresh / warm[0]
    return [name, *(f"{each:.1f}" for each in (afresh, *warm)), f"{ratio:.1f}×"]


def through_partial_fit(rule: str, C: float, seed: int) -> list[float]:
    ground_sets, subsets = as_arrays(features("pixels") / 255, examples(rule, seed=seed))
    afresh = timed(partial(SVMOS(C).fit, ground_sets, subsets))[0]
    model = SVMOS(C).fit(ground_sets[:-1], subsets[:-1])
    return [afresh, timed(partial(model.partial_fit, ground_sets[-1:], subsets[-1:]))[0]]


def simulated_grids(kind: str, distinct: bool, noise: float) -> tuple[np.ndarray, list[Example]]:
    """The passport rule on the CMU faces. A distinct image is a face's features plus noise."""
    rng, matrix = np.random.default_rng(0), features(kind).astype(np.float32)
    picks = FACE_RULES["passport"].pick([file.attributes for file in faces("full")])
    liked = np.isin(np.arange(len(matrix)), picks)
    shown = np.array([rng.permutation(len(matrix))[:GRID_SIZE] for _ in range(GRIDS + TIMED_GRIDS)])
    picked = liked[shown] ^ (rng.random(shown.shape) < noise)
    if distinct:
        jitter = rng.normal(size=(shown.size, matrix.shape[1])) * matrix.std(axis=0) / 2
        matrix = (matrix[shown.ravel()] + jitter).astype(np.float32)
        shown = np.arange(shown.size).reshape(shown.shape)
    return matrix, [
        Example(tuple(rows.tolist()), frozenset(rows[mask].tolist()))
        for rows, mask in zip(shown, picked, strict=True)
    ]


def through_train(kind: str, distinct: bool, noise: float) -> list[str]:
    """As the app trains: the mean over grids 301 to 310, each continued from the one before."""
    matrix, grids = simulated_grids(kind, distinct, noise)
    model, seconds = None, []
    for count in range(GRIDS - 2, GRIDS + TIMED_GRIDS + 1):
        took, model = timed(partial(train, "svmos", matrix, grids[:count], previous=model))
        seconds.append(took)
    warm = np.mean(seconds[-TIMED_GRIDS:])
    afresh = timed(partial(train, "svmos", matrix, grids), repeats=3)[0]
    told = timed(partial(train, "svmos", matrix, grids, model.C), repeats=3)[0]
    times = (f"{1e3 * each:.1f}" for each in (warm, afresh, told))
    shares = (f"{warm / each:.3f}" for each in (afresh, told))
    return [kind, f"{len(matrix):,}", f"{noise:.0%}", *times, *shares]


def main() -> None:
    warm_up()
    print_table(
        [
            "features", "images", "stray clicks", "one more grid, ms", "afresh",
            "afresh, C given", "share of afresh", "share, C given",
        ],
        [
            through_train(kind, distinct, noise)
            for kind in ("classic", "dinov2")
            for distinct in (False, True)
            for noise in (0.0, 0.05)
        ],
    )  # fmt: skip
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

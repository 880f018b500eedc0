"""Adding example 200, and editing or deleting one, against the same solver starting afresh."""

from copy import deepcopy
from functools import partial

import numpy as np
from common import print_table
from solver_data import examples, features, judged, timed

from subsetlab import SVMOS
from subsetlab.core.datasets.cmu import CREDIT
from subsetlab.core.learners.registry import svmos_C
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import Example, as_arrays
from subsetlab.core.workflows.warming import warm_up_learners

SEEDS = range(5)


def summary(name: str, seconds: list[list[float]]) -> list[str]:
    afresh, *warm = 1e3 * np.mean(seconds, axis=0)
    ratio = afresh / warm[0]
    return [name, *(f"{each:.1f}" for each in (afresh, *warm)), "≥ 10×", judged(ratio, ratio >= 10)]


def through_partial_fit(rule: str, C: float, seed: int) -> list[float]:
    ground_sets, subsets = as_arrays(features("pixels") / 255, examples(rule, seed=seed))
    afresh = timed(partial(SVMOS(C).fit, ground_sets, subsets))[0]
    model = SVMOS(C).fit(ground_sets[:-1], subsets[:-1])
    return [afresh, timed(partial(model.partial_fit, ground_sets[-1:], subsets[-1:]))[0]]


def with_slips(example: Example, share: float, rng: np.random.Generator) -> Example:
    slips = {row for row in example.shown if rng.random() < share}
    return Example(example.shown, example.picked ^ slips)


def as_the_app_does(raw: np.ndarray, grids: list[Example], share: float, seed: int) -> list[float]:
    """With the app's scaling, C and tolerance, after the earlier grids came one at a time."""
    rng = np.random.default_rng(seed)
    keyed = {key: with_slips(grid, share, rng) for key, grid in enumerate(grids)}
    scaled = Scaler.fit(raw).apply(raw)
    new_model = partial(SVMOS, fit_intercept=True, tol=1e-2)

    def seconds(model: SVMOS, held: dict[int, Example]) -> float:
        model.set_params(C=svmos_C(len(held)))
        return timed(partial(model.fit_rows, scaled, held.values()))[0]

    model = new_model()
    for count in range(len(keyed) - 10, len(keyed)):
        seconds(model, {key: keyed[key] for key in range(count)})
    added = seconds(model, keyed)
    edited = seconds(
        deepcopy(model, {id(scaled): scaled}), keyed | {7: with_slips(keyed[7], 0.2, rng)}
    )
    deleted = seconds(model, {key: keyed[key] for key in keyed if key != 7})
    return [seconds(new_model(), keyed), added, edited, deleted]


def on_faces(kind: str, share: float, seed: int) -> list[float]:
    return as_the_app_does(features(kind), examples("passport", 200, 24, seed), share, seed)


def on_distinct_items(width: int, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    raw = rng.normal(size=(300 * 24, width)) / np.sqrt(1 + np.arange(width))
    scores = raw @ rng.normal(size=width)
    liked = frozenset(np.flatnonzero(scores > 0.7 * scores.std()).tolist())
    shown = [tuple(range(start, start + 24)) for start in range(0, len(raw), 24)]
    return as_the_app_does(raw, [Example(rows, liked & set(rows)) for rows in shown], 0.05, seed)


def main() -> None:
    warm_up_learners()
    print_table(
        ["partial_fit, set 200 of 100 images", "afresh, ms", "add", "target", "measured"],
        [
            summary(f"{rule}, C = {C:g}", [through_partial_fit(rule, C, seed) for seed in SEEDS])
            for rule in ("task2", "task5")
            for C in (1e-3, 0.1, 1.0)
        ],
    )
    rows = [
        summary(
            f"grid 200, {kind}, {share:.0%} slips", [on_faces(kind, share, seed) for seed in SEEDS]
        )
        for kind in ("dinov2", "classic")
        for share in (0.0, 0.05)
    ]
    rows += [
        summary(
            f"grid 300, distinct items, {width} features, 5% slips",
            [on_distinct_items(width, seed) for seed in SEEDS],
        )
        for width in (384, 2000)
    ]
    print_table(["grids of 24", "afresh, ms", "add", "edit", "delete", "target", "measured"], rows)
    print(CREDIT)


if __name__ == "__main__":
    main()

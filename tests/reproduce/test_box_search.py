"""The search by integral images, against looking at every box of small images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.learners.mlsp import MLSP
from subsetlab.core.reproduce.lampert import detection
from subsetlab.core.reproduce.lampert.boxes import (
    MOST_DETECTIONS,
    N_WORDS,
    RADIUS,
    BoxSpace,
    box_cost,
    match,
    overlap,
)

SHAPES = [(4, 4), (7, 5), (6, 9)]


class EveryBox:
    features = BoxSpace(SHAPES).features

    def labels(self, words):
        return [
            (float(left), float(top), float(left + width), float(top + height))
            for width, height in SHAPES
            for top in range(words.shape[0] - height + 1)
            for left in range(words.shape[1] - width + 1)
        ]


def scene(seed, size):
    rng = np.random.default_rng(seed)
    words = rng.integers(N_WORDS, size=size, dtype=np.uint8)
    boxes = EveryBox().labels(words)
    rows = EveryBox().features(words, boxes)
    weights = 5 * rng.normal(size=rows.shape[1])
    assert np.linalg.norm(rows, axis=1).max() <= RADIUS
    return words, weights, dict(zip(boxes, rows @ weights, strict=True))


SCENES = pytest.mark.parametrize(("seed", "size"), [(0, (12, 41)), (1, (40, 13)), (2, (6, 8))])


@SCENES
def test_every_score(seed, size):
    words, weights, exhaustive = scene(seed, size)
    scores = BoxSpace(SHAPES).scores(words, weights)
    assert BoxSpace(SHAPES).size(words) == len(exhaustive)
    assert scores[np.isfinite(scores)] == pytest.approx(list(exhaustive.values()))


@SCENES
@pytest.mark.parametrize("n_right", [0, 1, 3])
@pytest.mark.parametrize("margin", [-100.0, 1.0, 30.0])
def test_the_most_violated_box(seed, size, n_right, margin):
    words, weights, exhaustive = scene(seed, size)
    right = frozenset(sorted(exhaustive, key=exhaustive.get, reverse=True)[:n_right])
    values = {b: box_cost(right, b) * (margin + s) for b, s in exhaustive.items() if b not in right}
    found = BoxSpace(SHAPES).rivals(words, right, weights, margin)
    assert (values[found[0]] if found else 0) == pytest.approx(max(0, *values.values()))


@SCENES
def test_merging(seed, size):
    words, weights, exhaustive = scene(seed, size)
    kept = []
    for box in sorted(exhaustive, key=exhaustive.get, reverse=True):
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        if not any(k[0] <= x <= k[2] and k[1] <= y <= k[3] for k in kept):
            kept.append(box)
    assert list(BoxSpace(SHAPES).ranked(words, weights)) == kept[:MOST_DETECTIONS]


def test_training_by_search_reaches_the_optimum_over_every_box():
    inputs = [scene(seed, (10, 12))[0] for seed in range(4)]
    answers = [[(1.0, 2.0, 5.0, 6.0)], [], [(0.0, 0.0, 7.0, 5.0), (8.0, 6.0, 12.0, 10.0)], []]
    searched, listed = (
        MLSP(300, tol=1e-6, cost=box_cost, label_space=space).fit(inputs, answers)
        for space in (BoxSpace(SHAPES), EveryBox())
    )
    assert searched.objective_ == pytest.approx(listed.objective_, rel=1e-5)


def test_a_micrograph_has_over_a_million_boxes():
    assert BoxSpace().size(np.zeros((240, 320), np.uint8)) > 10**6


@given(*[st.integers(0, 20).map(lambda n: n / 2)] * 2, *[st.integers(6, 20)] * 2)
def test_a_drawn_box_becomes_the_candidate_that_overlaps_it_most(left, top, width, height):
    words = np.zeros((20, 20), np.uint8)
    drawn = (left, top, left + width / 2, top + height / 2)
    best = max(overlap(box, drawn) for box in EveryBox().labels(words))
    assert overlap(BoxSpace(SHAPES).nearest(words, drawn), drawn) == pytest.approx(best)


def test_costs_fall_with_overlap():
    right = {(0.0, 0.0, 10.0, 10.0)}
    costs = [box_cost(right, (0.0, 0.0, 10.0, height)) for height in (10.0, 20.0, 40.0)]
    assert [*costs, box_cost(right, (10.0, 0.0, 20.0, 10.0))] == [1, 0, 0.5, 1]


def test_scores_on_a_case_worked_by_hand():
    one, near, other = (0.0, 0.0, 10.0, 10.0), (1.0, 0.0, 11.0, 10.0), (50.0, 0.0, 60.0, 10.0)
    assert match([near, one], [one]).tolist() == [True, False]
    rankings = [([near, one, other], np.array([3.0, 2.0, -1.0])), ([one], np.array([-2.0]))]
    truths = [[one, other], []]
    scores = detection.measure(rankings, truths, threshold=0)
    assert (scores["max_loss"], scores["sum_loss"], scores["f1"]) == (0.5, 1, 0.75)
    assert scores["pooled_f1"] == 0.5
    assert scores["average_precision"] == pytest.approx((1 + 2 / 3) / 2)
    assert detection.best_threshold(rankings, truths) == -1.5

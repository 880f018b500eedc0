import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.learners.oracle import most_violated_by_table
from subsetlab.core.learners.subset_problem import SubsetProblem
from support.solver import every_cut, every_subset, violation


def most_violated(scores, picked):
    """With items of one feature each, a cut's normal shows which were flipped."""
    count, scores = len(scores), np.array(scores, dtype=float)
    problem = SubsetProblem(np.eye(count), [np.arange(count)], [picked])
    (normal,), (loss,) = problem.cuts(np.array([0]), scores)
    (slack,) = problem.slacks(scores)
    assert loss - normal @ scores == pytest.approx(slack, abs=1e-10)
    assert np.array_equal(problem.mean_cut(scores)[0], normal)
    return picked ^ (normal != 0), slack


ORACLES = [most_violated, most_violated_by_table]
tied = st.sampled_from([0.0, 0.05, -0.05, 0.125, -0.125, 0.25, -0.25, 0.5, -0.5])


def check_against_all_subsets(oracle, scores, picked):
    subsets, losses = every_subset(picked)
    largest = (losses + 2 * (subsets - picked.astype(float)) @ scores).max()
    subset, value = oracle(scores, picked)
    assert value == pytest.approx(largest, abs=1e-12)
    assert violation(scores, picked, subset) == pytest.approx(largest, abs=1e-12)


@pytest.mark.parametrize("oracle", ORACLES)
@given(st.lists(st.tuples(tied | st.floats(-1, 1), st.booleans()), max_size=12))
def test_against_all_subsets(oracle, items):
    table = np.array(items).reshape(-1, 2)
    check_against_all_subsets(oracle, table[:, 0], table[:, 1] > 0)


@pytest.mark.parametrize("oracle", ORACLES)
@pytest.mark.parametrize("size", range(13))
def test_every_number_of_picks_from_none_to_all(oracle, size):
    rng = np.random.default_rng(size)
    for count in range(size + 1):
        picked = rng.permutation(size) < count
        for scale in (0, 0.02, 0.1):
            scores = scale * (rng.integers(-2, 3, size) + np.where(picked, 1, -1))
            check_against_all_subsets(oracle, scores, picked)


@pytest.mark.parametrize("size", [30, 100, 1000])
def test_large_sets_agree_with_the_table(size):
    rng = np.random.default_rng(size)
    for _ in range(60):
        picked = rng.random(size) < rng.random() ** 2
        signal = rng.uniform(0, 3) * np.where(picked, 1, -1) + rng.normal()
        scores = (rng.normal(size=size) + signal) * 10 ** rng.uniform(-2, 1) / size
        subset, value = most_violated(scores, picked)
        assert value == pytest.approx(most_violated_by_table(scores, picked)[1], abs=1e-10)
        assert value == pytest.approx(violation(scores, picked, subset), abs=1e-10)


def test_a_single_flip_is_violated_whenever_any_subset_is():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(200):
        picked = rng.random(6) < rng.random()
        items = np.where(picked, 1, -1)[:, None] * rng.uniform(0.05, 0.8, (6, 1))
        problem = SubsetProblem(items, [np.arange(6)], [picked])
        normal, offset = problem.small_cuts(np.array([0]), np.ones(1))
        normals, offsets = every_cut(items, picked)
        assert (np.isclose(normals[:, 0], normal[0, 0]) & np.isclose(offsets, offset)).any()
        violated = (offsets - normals[:, 0]).max() > 0
        assert (offset[0] > normal[0, 0]) == violated
        seen.add(violated)
    assert seen == {True, False}


def test_scores_too_bunched_for_the_bucket_sort():
    rng = np.random.default_rng(0)
    picked = np.arange(400) < 100
    scores = np.where(picked, 1, -1) * rng.uniform(1e-3, 1.001e-3, 400)
    scores[[0, -1]] *= 4.9
    expected = most_violated_by_table(scores, picked)[1]
    assert most_violated(scores, picked)[1] == pytest.approx(expected, abs=1e-12)

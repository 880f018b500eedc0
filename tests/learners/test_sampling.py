import numpy as np

from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.learners.sampling import doubtful_grid, doubtful_rows, next_sampler

ALONG_FIRST = Predictor("svmos", Linear(np.array([1.0, 0.0]), 0.0))


def test_it_asks_near_the_boundary_and_reads_only_the_candidates():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 2))
    features[1::2] = np.nan
    rows = doubtful_grid(ALONG_FIRST, features, np.arange(0, 20_000, 2), np.zeros(20_000), 24, rng)
    assert len(set(rows)) == 24
    assert np.abs(features[rows, 0]).max() < 0.05


def test_a_burst_of_doubtful_look_alikes_takes_one_tile():
    rng = np.random.default_rng(0)
    features = np.vstack([np.zeros((40, 8)), rng.normal(size=(160, 8))])
    scores = np.r_[np.zeros(40), rng.uniform(0.1, 1, 160)]
    rows = doubtful_rows(features, scores, np.arange(200), np.zeros(200), 6, rng)
    assert np.count_nonzero(rows < 40) == 1


def test_items_shown_least_come_first():
    rng = np.random.default_rng(0)
    features, times_shown = rng.normal(size=(40, 2)), np.r_[np.zeros(4), np.ones(6), np.full(30, 2)]
    rows = doubtful_rows(features, features[:, 0], np.arange(40), times_shown, 6, rng)
    assert len(set(rows)) == 6
    assert set(range(4)) <= set(rows) <= set(range(10))


def test_identical_items_and_small_pools():
    rng, features = np.random.default_rng(0), np.ones((30, 2))
    assert len(set(doubtful_grid(ALONG_FIRST, features, np.arange(30), np.zeros(30), 6, rng))) == 6
    assert set(doubtful_grid(ALONG_FIRST, features, np.array([3, 5]), np.zeros(30), 6, rng)) == {
        3,
        5,
    }


def test_random_grids_are_mixed_in_and_come_first():
    assert [next_sampler(turn, True) for turn in range(8)] == ["random", *["doubtful"] * 3] * 2
    assert {next_sampler(turn, False) for turn in range(8)} == {"random"}

import numpy as np

from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.record import Settings
from subsetlab.core.cycle.sampling import doubtful_rows

MIXED = Settings(grid_size=24, learner="svmos", sampler="mixed")


def test_it_asks_near_the_boundary_and_reads_only_the_candidates():
    features = np.random.default_rng(0).normal(size=(20_000, 2))
    features[1::2] = np.nan
    cycle = in_memory(features, MIXED, np.arange(0, 20_000, 2))
    cycle.answer_as(lambda items: np.flatnonzero(features[list(items), 0] > 0))
    grid = cycle.current()
    assert len(set(grid.items)) == 24
    spread = cycle.model().predictor.scores(features[::2]).std()
    assert np.abs(grid.prediction.scores).max() < 0.1 * spread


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
    for rows, size in ((range(30), 24), ([3, 5], 2)):
        cycle = in_memory(np.ones((30, 2)), MIXED, rows)
        cycle.answer_as(lambda items: [0])
        assert len(set(cycle.current().items) & set(rows)) == size


def test_random_grids_are_mixed_in_and_come_first():
    features = np.random.default_rng(0).normal(size=(100, 2))

    def samplers(picks):
        cycle = in_memory(features, MIXED)
        return [cycle.answer_as(lambda items: picks).shown.sampler for _ in range(8)]

    assert samplers([0]) == ["random", *["doubtful"] * 3] * 2
    assert set(samplers([])) == {"random"}

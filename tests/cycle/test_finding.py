import numpy as np
import pytest

from subsetlab import simulate
from subsetlab.core.cycle.calibration import calibrate
from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.record import Settings
from subsetlab.core.cycle.training import Features
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.errors import InputError


def clusters(sizes, seed=0):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    items = rng.normal(size=(len(sizes), 32))[kinds] + rng.normal(0, 0.5, (len(kinds), 32))
    return items.astype(np.float32), kinds


def found(items, kinds, wanted, n_grids, **options):
    data = Dataset(items, [{"kind": kind} for kind in kinds])
    options = {"sampler": "likeliest", "start": [np.argmax(kinds == 0)], "test_grids": 1, **options}
    curve = simulate(data, lambda grid: grid.kind.isin(wanted), n_grids=n_grids, **options)
    assert curve.grids.tolist() == list(range(1, len(curve) + 1))
    return curve.found.tolist()


@pytest.mark.parametrize("learner", ["automatic", "logistic"])
def test_a_rare_kind_is_found_from_one_example(learner):
    first, second = found(*clusters([26, *[120] * 10]), [0], 2, learner=learner)
    assert 0.9 < first <= 25 / 26 and second == 1


def test_random_grids_find_few_in_that_time():
    assert (
        found(*clusters([26, *[120] * 10]), [0], 2, sampler="random", learner="logistic")[1] < 0.2
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_second_kind_is_found_when_the_first_runs_dry(seed):
    assert found(*clusters([20, 40, *[300] * 8], seed), [0, 1], 6)[-1] == 1


def test_nothing_is_shown_twice_and_then_it_ends():
    assert found(*clusters([20, 40]), [0], 9, start=[])[2:] == [1]


@pytest.mark.parametrize("options", [{"start": [60]}, {"start": 3}, {"sampler": "best"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        found(*clusters([20, 40]), [0], 1, **options)


def test_a_picture_starts_the_search_and_full_grids_do_not_make_everything_a_match():
    items, kinds = clusters([100, *[120] * 8])
    hints = (Hint(item=int(np.argmax(kinds == 0))),)
    cycle = in_memory(items, Settings(sampler="likeliest", hints=hints))
    for _ in range(2):
        grid = cycle.answer_as(lambda rows: np.flatnonzero(kinds[list(rows)] == 0))
        assert len(grid.picked) == len(grid.predicted) == 24
    assert np.array_equal(cycle.model().predictor.scores(items) > 0, kinds == 0)


@pytest.mark.parametrize(("sampler", "run"), [("random", 3), ("likeliest", 7)])
def test_a_run_of_accepted_grids_is_followed_by_one_without_stars(sampler, run):
    cycle = in_memory(clusters([200, 200])[0], Settings(learner="finder", sampler=sampler))
    for _ in range(run):
        grid = cycle.current()
        assert not grid.is_blind
        cycle.submit(grid.token, [0], stars=[0], accepted=[0])
    assert cycle.current().is_blind and cycle.current().prediction


def test_probabilities_are_calibrated_and_the_range_holds_the_truth():
    rng = np.random.default_rng(0)
    items = rng.normal(size=(6000, 8)).astype(np.float32)
    truth = 1 / (1 + np.exp(2 - 2 * items[:, 0]))
    matches, ready = rng.random(6000) < truth, np.arange(6000) < 4000
    labels = dict(enumerate(matches[:600].tolist()))
    probabilities, remaining = calibrate(Features("", items, ready), labels, np.ones(6000, bool))
    assert np.abs(probabilities - truth)[600:4000].mean() < 0.04
    assert np.isnan(probabilities[4000:]).all()
    assert 0.7 * remaining.high < remaining.low < matches[600:].sum() < remaining.high

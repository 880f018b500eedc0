import itertools
from dataclasses import replace

import numpy as np
import pytest

from subsetlab import SVMOS, datasets, simulate
from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.record import Settings
from subsetlab.core.cycle.simulation import Simulation
from subsetlab.core.reproduce import labelling

VALUES = {
    "pose": ["straight", "left", "right", "up"],
    "expression": ["neutral", "happy", "sad", "angry"],
    "eyes": ["open", "sunglasses"],
}


@pytest.fixture(scope="module")
def faces():
    """Ten people, whose features are their attributes with a little noise."""
    looks = list(itertools.product(*VALUES.values())) * 10
    words = [word for words in VALUES.values() for word in words]
    features = np.array([[word in look for word in words] for look in looks], dtype=float)
    features += np.random.default_rng(0).normal(0, 0.1, features.shape)
    attributes = [dict(zip(VALUES, look, strict=True)) for look in looks]
    return datasets.Dataset(features, attributes, [f"p{row // 32}" for row in range(len(looks))])


@pytest.mark.parametrize("sampler", ["random", "mixed"])
def test_nothing_of_the_test_people_reaches_the_model(faces, sampler):
    simulation = Simulation(faces, "passport", seed=0, test_grids=20)
    known, held_out = simulation.split
    assert not {faces.groups[row] for row in known} & {faces.groups[row] for row in held_out}
    hidden = faces.features.copy()
    hidden[held_out] = np.nan
    blind = Simulation(replace(faces, features=hidden), "passport", seed=0)
    [model], [same] = (each.models("automatic", [5], 0, sampler) for each in (simulation, blind))
    assert np.array_equal(model.scores(faces.features[:24]), same.scores(faces.features[:24]))
    assert simulation.scores(model.predict)["f1"] > 0.85 > simulation.baselines()["pick_everything"]


def test_its_model_is_the_one_that_the_cycle_trains_grid_by_grid(faces):
    simulation = Simulation(faces, "passport", seed=4)
    cycle = in_memory(faces.features, Settings(seed=4), simulation.split[0])
    for _ in range(3):
        cycle.answer_as(lambda items: np.flatnonzero(simulation.pick(items)))
    [model], items = simulation.models("automatic", [3]), faces.features[:24]
    assert np.array_equal(model.scores(items), cycle.model().predictor.scores(items))


def test_a_curve_for_a_function_and_an_estimator(faces):
    estimator = SVMOS(C=10, fit_intercept=True)
    clean, noisy = (
        simulate(faces, lambda grid: grid.pose == "up", estimator, n_grids=3, noise=noise)
        for noise in (0, 1)
    )
    assert clean.grids.tolist() == [1, 2, 3]
    assert clean.f1.iloc[-1] > 0.9 > 0.1 > noisy.f1.iloc[-1]
    assert clean.chance[0] == pytest.approx(0.25, abs=0.04)
    assert clean.pick_everything[0] == pytest.approx(0.4, abs=0.04)
    assert not hasattr(estimator, "coef_")


def test_choices_for_testing_share_no_item_with_those_for_training():
    blocks = datasets.load_blocks()
    numbered = replace(blocks, features=np.arange(len(blocks))[:, None])
    (train, picks), (test, _) = (
        datasets.make_choices(numbered, "task7", 10, grid_size=20, test=test) for test in (0, 1)
    )
    assert not np.intersect1d(train, test).size
    assert {len(each) for each in picks} == {4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user": "nobody"}, "choose from passport"),
        ({"user": "task6"}, "needs these attributes"),
        ({"user": lambda grid: [99]}, "out of range"),
        ({"learner": SVMOS}, r"SVMOS\(\)"),
        ({"grid_size": 200}, "cannot be dealt from 128"),
        ({"n_grids": 0}, "n_grids"),
        ({"noise": 2}, "noise"),
    ],
)
def test_bad_calls_name_their_cause(faces, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(faces, **{"user": "passport", **options})


def test_the_study_puts_each_learner_beside_the_baselines(faces):
    condition = labelling.Condition("random grids", "passport", (2, 4), 2)
    results = {("Toy", condition, seed): labelling.trial(faces, condition, seed) for seed in (0, 1)}
    frame = labelling.write_up([], 0, results).tables["labelling"].frame
    assert frame[["grids", "seeds"]].to_numpy().tolist() == [[2, 2], [4, 2]]
    for learner in ("Automatic", "SVM_OS", "Logistic regression"):
        assert float(frame[learner][1].split()[0]) > 2 * frame["pick everything"][1]

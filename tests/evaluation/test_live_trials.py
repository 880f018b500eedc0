import itertools

import numpy as np
import pytest

from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation import live_trials, sessions
from subsetlab.core.evaluation.sessions import Faces, Simulation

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
    return Faces(features, attributes, [f"p{row // 32}" for row in range(len(looks))])


@pytest.mark.parametrize("mixed", [False, True])
def test_nothing_of_the_test_people_reaches_the_model(faces, mixed):
    simulation = Simulation(faces, FACE_RULES["passport"], seed=0)
    session = simulation.label(5, mixed=mixed)
    people = {faces.groups[row] for example in session.examples for row in example.shown}
    assert len(people) == 6
    hidden = np.where(np.isin(faces.groups, list(people))[:, None], faces.features, np.nan)
    blind = Simulation(faces._replace(features=hidden), FACE_RULES["passport"], seed=0)
    weights = blind.label(5, mixed=mixed).predictors[-1].weights
    assert np.array_equal(weights, session.predictors[-1].weights)
    assert simulation.score(session.predictors[-1].predict) > 85 > simulation.pick_everything()


def test_slips_flip_their_share_of_the_same_grids(faces):
    simulation = Simulation(faces, FACE_RULES["passport"], seed=0)
    clean, noisy = (simulation.label(3, "svmos", slips).examples for slips in (0, 0.3))
    assert [each.shown for each in clean] == [each.shown for each in noisy]
    assert 12 < sum(len(a.picked ^ b.picked) for a, b in zip(clean, noisy, strict=True)) < 32


def test_a_trial_makes_a_table(faces, monkeypatch):
    monkeypatch.setattr(live_trials, "GRIDS", 4)
    monkeypatch.setattr(live_trials, "CHECKED_AT", (4,))
    monkeypatch.setattr(sessions, "TEST_GRIDS", 5)
    units = live_trials.units({"Toy": faces}, [0])
    results = {unit.name: unit.function(**unit.arguments) for unit in units}
    frame = live_trials.table(results, ["Toy"], [0]).frame
    assert len(frame) == 5
    assert float(frame["Automatic"][0]) > float(frame["Pick everything"][0])


def test_misses_are_reported_as_misses(faces):
    rising = list(np.linspace(50, 88, 20))
    run = {
        f"{way} {learner}": rising
        for way in ("random", "mixed")
        for learner in ("automatic", "svmos")
    }
    run |= {"slips automatic": [70] * 20, "slips svmos": [60] * 20}
    run |= {"logistic": [59, 90, 80], "everything": 20}
    results = {unit.name: run for unit in live_trials.units({"Toy": faces}, [0, 1])}
    frame = live_trials.table(results, ["Toy"], [0, 1]).frame
    passport = frame[frame["Work"].str.contains("passport")]
    assert passport[["Measured", "Met"]].to_numpy().tolist() == [
        ["-1.0", "yes"],
        ["-22.0", "no"],
        ["+0.0", "yes"],
        ["loses 18.0 ± 0.0", "no"],
        ["20 grids (random grids: 20)", "no"],
    ]

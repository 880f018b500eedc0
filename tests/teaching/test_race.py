from copy import copy
from types import SimpleNamespace

import numpy as np
import pytest

from subsetlab import simulate
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.errors import InputError
from subsetlab.core.teaching.faces import fit
from subsetlab.core.teaching.race import (
    MAX_GRIDS,
    Playback,
    Race,
    SwapGrid,
    own_rule,
    traits,
)

PASSPORT, TASK_2 = FACE_RULES["passport"], FACE_RULES["task2"]


def arrive(playback):
    while playback.behind:
        playback.race.job.wait()
        playback.tick()


def curves(race, grids):
    return [[scored.f1 for scored in pair] for pair in race.after[: grids + 1]]


def test_a_seed_gives_one_run_whether_stepped_or_run_ahead(faces):
    stepped, leapt = (Playback(Race(faces, TASK_2, 7, "logistic")) for _ in range(2))
    for _ in range(11):
        stepped.step(1)
        arrive(stepped)
    leapt.step(11)
    arrive(leapt)
    assert stepped.at == leapt.at == 11
    assert curves(stepped.race, 11) == curves(leapt.race, 11)
    assert Race(faces, TASK_2, 8).grids[0].shown != leapt.race.grids[0].shown
    assert [scored.model.trained_on for scored in leapt.pair] == [11, 10]


def test_its_curve_is_the_one_that_the_library_simulates(faces):
    race = Race(faces, PASSPORT, 5, "logistic")
    race.train_to(3)
    race.job.wait()
    for side, learner in enumerate(["svmos", "logistic"]):
        curve = simulate(race.simulation.data, PASSPORT, learner, n_grids=3, test_grids=60, seed=5)
        assert [pair[side].f1 for pair in race.after[1:]] == pytest.approx(curve["f1"])


def test_it_is_scored_on_people_it_never_trains_on(faces):
    race = Race(faces, PASSPORT, 0, "logistic")
    race.train_to(4)
    race.job.wait()
    trained, tested = (
        {faces.people[row] for example in examples for row in example.shown}
        for examples in (race.grids, race.simulation.tests)
    )
    assert (len(trained), len(tested), trained & tested) == (12, 8, set())


def test_play_pause_and_restart(faces):
    playback = Playback(Race(faces, PASSPORT, 0, "logistic"))
    playback.toggle()
    while playback.at < 5:
        playback.tick()
    playback.toggle()
    playback.tick()
    assert (playback.at, playback.moving) == (5, False)
    assert playback.race.guess(1, 0).predicted == frozenset(), "predicted before it is learnt"
    assert [scored.f1 for scored in playback.race.after[0]] == [None, None]
    assert playback.pair.svmos.f1 > playback.race.everything + 0.3
    playback.step(-MAX_GRIDS)
    assert playback.at == 0


def test_a_failure_in_training_stops_the_play_and_is_told(faces, monkeypatch):
    def refuse(learner, features, examples):
        raise InputError("No good.")

    monkeypatch.setattr("subsetlab.core.teaching.race.fit", refuse)
    playback = Playback(Race(faces, PASSPORT, 0))
    playback.step(5)
    arrive(playback)
    assert (playback.at, playback.moving, playback.error) == (0, False, "No good.")


def test_real_people_are_not_ranked(faces):
    race = Race(copy(faces), PASSPORT, 0)
    race.train_to(2)
    race.job.wait()
    assert any(finding.groups for finding in race.findings(2) if finding.kind == "items")
    race.faces.collection = SimpleNamespace(drawn=False)
    assert not any(finding.groups for finding in race.findings(2) if finding.kind == "items")


@pytest.mark.parametrize("key", FACE_RULES)
def test_shifting_the_majority_reaches_both_branches_of_every_rule(faces, key):
    swaps = SwapGrid(Race(faces, FACE_RULES[key], 0))
    branches = set()
    for side in (0, 1):
        for _ in range(len(swaps.shown) + 2):
            swaps.shift_majority(side)
            assert len(set(swaps.shown)) == 24 and set(swaps.shown) <= set(swaps.race.test_rows)
            branches.add(FACE_RULES[key].first_branch([faces.attributes[r] for r in swaps.shown]))
        assert swaps.counts[side] == 24
    assert branches == ({True, False} if FACE_RULES[key].depends_on_set else {None})


def composed(faces, pick=(), these=(), those=(), otherwise=()):
    return own_rule(faces, {"pick": pick, "these": these, "those": those, "otherwise": otherwise})


def test_a_student_can_compose_one_of_the_papers_rules(faces):
    assert {"in dim light", "looking sad", "facing up", "with open eyes"} < set(traits(faces))
    rule = composed(faces, ["facing left"], ["in sunglasses"], ["with open eyes"], ["facing right"])
    assert Race(faces, rule, 0).simulation.tests == Race(faces, TASK_2, 0).simulation.tests
    either = composed(faces, ["facing left", "in sunglasses", "facing up"])
    assert len(either.pick(faces.attributes)) == len(faces.attributes) / 4


def test_an_unfinished_rule_is_refused(faces):
    with pytest.raises(InputError, match="Choose which"):
        composed(faces)
    for half in ({"these": ["facing up"]}, {"otherwise": ["facing up"]}):
        with pytest.raises(InputError, match="Finish the condition"):
            composed(faces, ["facing left"], **half)


@pytest.mark.parametrize("those", [["looking sad", "in dim light"], ["facing up"]])
def test_faces_can_be_swapped_under_any_composed_rule(faces, those):
    swaps = SwapGrid(Race(faces, composed(faces, ["facing left"], ["facing up"], those), 0))
    for _ in range(12):
        swaps.shift_majority(1)
    assert len(set(swaps.shown)) == 24 and swaps.counts[1] >= swaps.counts[0]


def test_a_swap_changes_one_thing_about_one_face_and_can_be_taken_back(faces):
    swaps = SwapGrid(Race(faces, TASK_2, 0))
    dealt = list(swaps.shown)
    swaps.swap(4)
    before, after = faces.attributes[dealt[4]], faces.attributes[swaps.shown[4]]
    assert [name for name in ("pose", "expression", "eyes") if before[name] != after[name]] == [
        "eyes"
    ]
    swaps.swap(4)
    assert swaps.shown == dealt


def test_only_the_set_aware_learner_changes_its_mind_about_other_faces(faces):
    race = Race(faces, TASK_2, 0)
    rng, swaps = np.random.default_rng(0), SwapGrid(race)
    examples = [faces.labelled(TASK_2, draw(race.training_rows, 24, rng)) for _ in range(200)]
    svmos, rival = (fit(name, faces.features, examples).predictor for name in ("svmos", "setaware"))
    for _ in range(6):
        swaps.shift_majority(1)
    tests = race.simulation.tests
    assert faces.mean_f1(rival, tests) > faces.mean_f1(svmos, tests) + 0.1
    assert not swaps.flipped(svmos)
    assert len(swaps.flipped(rival)) >= 3

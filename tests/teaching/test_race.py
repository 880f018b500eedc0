from copy import copy
from types import SimpleNamespace

import pytest

from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.errors import InputError
from subsetlab.core.workflows.teaching.playback import Playback
from subsetlab.core.workflows.teaching.race import MAX_GRIDS, RIVALS, Race
from subsetlab.core.workflows.teaching.swapping import SwapBoard


def arrive(playback):
    while playback.behind:
        playback.race.job.wait()
        playback.tick()


def curves(race, laps):
    return [[lap[rival].f1 for rival in RIVALS] for lap in race.laps[: laps + 1]]


def test_a_seed_gives_one_run_whether_stepped_or_run_ahead(faces):
    stepped, leapt = (Playback(Race(faces, "task2", 7)) for _ in range(2))
    for _ in range(6):
        stepped.step(1)
        arrive(stepped)
    leapt.step(6)
    arrive(leapt)
    assert stepped.at == leapt.at == 6
    assert curves(stepped.race, 6) == curves(leapt.race, 6)
    assert Race(faces, "task2", 8).grids != leapt.race.grids
    assert [leapt.lap[rival].model.trained_on for rival in RIVALS] == [6, 5]


def test_it_is_scored_on_people_it_never_trains_on(faces):
    race = Race(faces, "passport", 0)
    trained, tested = (
        {faces.people[row] for example in examples for row in example.shown}
        for examples in (race.grids, race.tests)
    )
    assert (len(trained), len(tested), trained & tested) == (12, 8, set())


def test_play_pause_and_restart(faces):
    playback = Playback(Race(faces, "passport", 0))
    playback.toggle()
    while playback.at < 3:
        playback.tick()
    playback.toggle()
    playback.tick()
    assert (playback.at, playback.moving) == (3, False)
    assert playback.race.guess(1, "svmos").predicted == frozenset(), "predicted before it is learnt"
    assert playback.lap["svmos"].f1 > playback.race.everything + 0.3
    playback.step(-MAX_GRIDS)
    assert playback.at == 0


def test_a_failure_in_training_stops_the_play_and_is_told(faces, monkeypatch):
    def refuse(self, examples):
        raise InputError("No good.")

    monkeypatch.setattr(Race, "_set_aware", refuse)
    playback = Playback(Race(faces, "passport", 0))
    playback.step(5)
    arrive(playback)
    assert (playback.at, playback.moving, playback.error) == (0, False, "No good.")


def test_real_people_are_not_ranked(faces):
    race = Race(copy(faces), "passport", 0)
    race.head_for(2)
    race.job.wait()
    assert any(finding.groups for finding in race.findings(2) if finding.kind == "items")
    race.faces.collection = SimpleNamespace(drawn=False)
    assert not any(finding.groups for finding in race.findings(2) if finding.kind == "items")


@pytest.mark.parametrize("key", FACE_RULES)
def test_leaning_reaches_both_branches_of_every_rule(faces, key):
    board = SwapBoard(Race(faces, key, 0))
    branches = set()
    for side in (0, 1):
        for _ in range(len(board.shown) + 2):
            board.lean(side)
            assert len(set(board.shown)) == 24 and set(board.shown) <= set(board.race.strangers)
            branches.add(FACE_RULES[key].first_branch([faces.attributes[r] for r in board.shown]))
        assert board.counts[side] == 24
    assert branches == ({True, False} if FACE_RULES[key].depends_on_set else {None})


def test_a_swap_changes_one_thing_about_one_face_and_can_be_taken_back(faces):
    board = SwapBoard(Race(faces, "task2", 0))
    dealt = list(board.shown)
    board.swap(4)
    before, after = faces.attributes[dealt[4]], faces.attributes[board.shown[4]]
    assert [name for name in ("pose", "expression", "eyes") if before[name] != after[name]] == [
        "eyes"
    ]
    board.swap(4)
    assert board.shown == dealt


def test_only_the_set_aware_learner_changes_its_mind_about_other_faces(faces):
    race = Race(faces, "task2", 0)
    lap, board = race.finish(200), SwapBoard(race)
    for _ in range(6):
        board.lean(1)
    assert lap["setaware"].f1 > lap["svmos"].f1 + 0.1
    assert not board.flipped(lap["svmos"].model)
    assert len(board.flipped(lap["setaware"].model)) >= 3

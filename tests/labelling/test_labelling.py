from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from subsetlab import f1
from subsetlab.core.cycle.sampling import CHECK_EVERY
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.features import dinov2
from subsetlab.core.labelling import curves, history, insight
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.learners import registry
from subsetlab.core.projects.collection import Collection
from support.browser import is_passport
from support.projects import label, make_photos, ready_project, scored


@pytest.fixture
def faces(tmp_path):
    project = ready_project(tmp_path / "faces", seed=3, learner="svmos")
    yield project
    project.close()


def test_five_grids_teach_the_passport_rule(faces):
    label(faces.labeller, 7, is_passport)
    scores = curves.curve(curves.points(faces.journal), "f1").scores
    assert len(scores) == 6  # the first grid had no model to score
    assert np.mean(scores[4:]) > 0.75


def test_check_grids_show_people_never_trained_on(faces):
    label(faces.labeller, 2 * CHECK_EVERY, is_passport)
    people = {True: set(), False: set()}
    for grid in faces.journal.answered():
        people[grid.is_check] |= {faces.collection.items[item].person for item in grid.items}
    assert people[True]
    assert not people[True] & people[False]
    assert len(faces.labeller.model().examples) == 2 * CHECK_EVERY - 2
    assert CHECK_EVERY not in curves.curve(curves.points(faces.journal), "f1").steps


def test_a_grid_dealt_during_an_import_spares_the_held_back(faces):
    early = SimpleNamespace(
        items=faces.collection.items[:60], importing=True, present=np.ones(60, bool)
    )
    assert 0 < sum(item.held_back for item in early.items) < 24
    pools = Collection.pools(early, [], faces.labeller.settings)
    assert not any(early.items[item].held_back for item in pools.training)


def test_people_labelled_while_checks_were_off_are_not_used_for_checks(faces):
    faces.labeller.change_settings(check_grids=False)
    label(faces.labeller, CHECK_EVERY - 1, is_passport)
    faces.labeller.change_settings(check_grids=True)
    assert not faces.labeller.current().is_check


def test_a_grid_is_scored_before_it_is_trained_on(project):
    label(project.labeller, 3)
    label(project.labeller, 1, likes=lambda name: "blue" in name)
    assert curves.curve(curves.points(project.journal), "f1").scores[-2:] == [1, 0]


def test_seen_images_are_those_trained_on(project):
    first, second = label(project.labeller), label(project.labeller)
    assert second.prediction.seen == set(first.items) & set(second.items) != set()


def test_stars_stay_put_through_a_restart_and_follow_the_settings(project):
    label(project.labeller, 2)
    project.labeller.current()
    project.labeller.catch_up()
    shown = project.labeller.current()
    project.close()
    reopened = ready_project(project.folder)
    assert reopened.labeller.current() == shown
    reopened.labeller.change_settings(features="pixels", C=0.01)
    again = scored(reopened.labeller)
    assert (again.token, again.prediction.features) == (shown.token, "pixels")
    label(reopened.labeller, 2)
    ((step, change),) = curves.changes(curves.points(reopened.journal))
    assert step == 3
    assert "C = 0.01" in change


def test_a_new_grid_size_replaces_a_reopened_grid_and_keeps_its_picks(project):
    last = label(project.labeller, 2)
    project.labeller.undo(project.labeller.current().token)
    picks = project.labeller.current().picked
    project.labeller.change_settings(grid_size=8)
    grid = scored(project.labeller)
    assert (len(grid.items), grid.prediction.trained_on) == (8, 1)
    (undone,) = history.matching(project.journal.grids(), project.collection.items, "undone")
    assert (undone.id, undone.picked) == (last.id, picks) and picks


def test_editing_and_deleting_give_the_model_of_a_fresh_start(project):
    grids = [label(project.labeller) for _ in range(6)]
    before = project.labeller.model()
    project.journal.edit(grids[1].id, frozenset(grids[1].items[:5]))
    project.journal.delete(grids[3].id)
    kept, fresh = project.labeller.model(), Labeller(project.collection, project.journal).model()
    ours, theirs = kept.predictor.solver, fresh.predictor.solver
    assert ours.objective == pytest.approx(theirs.objective, rel=registry.TOLERANCE)
    assert np.corrcoef(kept.predictor.weights, fresh.predictor.weights)[0, 1] > 0.98
    assert kept.predictor.solver.objective != pytest.approx(before.predictor.solver.objective, 0.1)


def test_undo_then_the_same_answer_deals_the_same_grid(project):
    label(project.labeller, 2)
    following = project.labeller.current()
    project.labeller.undo(following.token)
    assert len(project.labeller.model().examples) == 1
    label(project.labeller)
    again = project.labeller.current()
    assert (again.number, again.items) == (following.number, following.items)


def test_starting_afresh_keeps_the_old_examples(project):
    label(project.labeller, 3)
    project.journal.start_afresh()
    assert project.labeller.model() is None
    assert scored(project.labeller).prediction is None
    aside = history.matching(project.journal.grids(), project.collection.items, "archived")
    project.journal.restore(*(grid.id for grid in aside))
    assert scored(project.labeller).prediction.trained_on == 3


def test_history_finds_a_name_in_either_unicode_form(project):
    label(project.labeller, 1)
    items = [replace(item, name="Café.png") for item in project.collection.items]
    for typed, found in (("café", 1), (" CAFE\u0301", 1), ("cafés", 0)):
        assert len(history.matching(project.journal.grids(), items, "answered", typed)) == found


def test_contradictions_are_found(project):
    label(project.labeller, 5)
    assert history.contradictions(project.journal.grids()) == []
    contrary = label(project.labeller, likes=lambda name: "red" not in name)
    found = history.contradictions(project.journal.grids())
    assert {contradiction.item for contradiction in found} == contrary.prediction.seen != set()


def test_only_random_grids_feed_the_main_curve(project):
    project.labeller.change_settings(sampler="mixed")
    label(project.labeller, 6)
    points = curves.points(project.journal)
    doubtful = {point.step for point in points if point.grid.shown.sampler == "doubtful"}
    assert doubtful
    assert set(curves.curve(points, "f1").steps) == set(range(2, 7)) - doubtful


@pytest.mark.parametrize("learner", ["mlsp", "setaware", "automatic"])
def test_every_learner_predicts(project, learner):
    project.labeller.change_settings(learner=learner)
    label(project.labeller, 5)
    token = label(project.labeller).token
    project.labeller.catch_up()
    grid = project.journal.find(token)
    assert grid.prediction.learner == learner
    assert f1(grid.predicted, grid.baseline.predicted) > 0.8
    assert curves.points(project.journal)[-1].score("f1") > 0.8


def test_learning_can_be_switched_off(project):
    project.labeller.change_settings(learner="off")
    assert label(project.labeller, 3).prediction is None
    assert curves.curve(curves.points(project.journal), "f1").scores == []


def test_offline_the_app_stays_on_classic_and_says_so(tmp_path, monkeypatch):
    def unreachable(progress):
        raise UnavailableError("no network")

    monkeypatch.setattr(dinov2, "weights_present", lambda: False)
    monkeypatch.setattr(dinov2, "fetch_weights", unreachable)
    photos = make_photos(tmp_path / "unseen", start=5000)
    project = ready_project(tmp_path / "offline", photos, features="auto")
    assert project.collection.offline == "no network"
    note = insight.grid_note(project.labeller, label(project.labeller, 2))
    assert note.startswith("Classic features give the stars until DINOv2")


def test_what_it_thinks_you_like_is_neither_on_screen_nor_picked_already(project):
    label(project.labeller, 2)
    grid = scored(project.labeller)
    liked = insight.likes(project.labeller, grid, 3)
    assert [project.collection.items[item].name[:3] for item in liked] == ["red"] * 3
    assert not set(liked) & set(grid.items).union(*(g.picked for g in project.journal.grids()))


def test_grids_are_scored_again_once_the_wanted_features_can_be_had(faces, monkeypatch):
    monkeypatch.setattr(faces.collection, "work", lambda features: None)
    monkeypatch.setattr(dinov2, "weights_present", lambda: False)
    faces.labeller.change_settings(features="dinov2")
    pretrained = faces.collection.features.known("dinov2")
    pretrained.matrix[:] = np.random.default_rng(0).normal(size=pretrained.matrix.shape)
    pretrained.ready[:] = False
    shown = label(faces.labeller, 3, is_passport)
    assert shown.prediction.features == "classic"
    pretrained.ready[:] = True
    faces.labeller.catch_up()
    assert [grid.prediction.features for grid in faces.journal.answered()[1:]] == ["dinov2"] * 2
    assert faces.journal.find(shown.token).answer.stars == shown.predicted


def test_a_collection_smaller_than_a_grid_can_be_labelled(tmp_path):
    project = ready_project(tmp_path / "few", make_photos(tmp_path / "four", 4))
    assert len(label(project.labeller, 9).items) == 4


@pytest.mark.parametrize(
    "change",
    [{"grid_size": 5}, {"grid_size": 101}, {"C": 0}, {"C": float("nan")}, {"learner": "x"}],
)
def test_bad_settings_are_refused(project, change):
    before = project.labeller.settings
    with pytest.raises(InputError):
        project.labeller.change_settings(**change)
    assert project.labeller.settings == before


@pytest.mark.parametrize("positions", [[-1], [12], ["0"], [True], [None]])
def test_bad_positions_are_refused(project, positions):
    with pytest.raises(InputError):
        project.labeller.submit(project.labeller.current().token, positions)

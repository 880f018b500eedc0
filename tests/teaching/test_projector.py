import pytest

from subsetlab.core.errors import InputError
from subsetlab.core.projects.project_folder import delete_folder
from subsetlab.core.teaching.lesson import STEPS, Lesson
from subsetlab.core.teaching.projector import FIRST_QUESTION, QUESTIONS, Projector, Run
from subsetlab.core.teaching.resources import Resources
from support.projects import label, make_photos, ready_project


@pytest.fixture
def projector(faces):
    return Projector(None, faces.collection, faces)


def answer(projector, *answers):
    for positions in answers:
        projector.labeller.submit(projector.current().token, positions, response_ms=900)


def scores(projector):
    projector.labeller.catch_up()
    return projector.curve().scores


def test_after_a_reset_the_same_grids_come_again(projector):
    answer(projector, [0], [1])
    projector.labeller.skip(projector.current().token)
    before = projector.run().examples
    projector.reset()
    assert (
        projector.run().examples == ()
        and projector.labeller.scored(projector.current()).prediction is None
    )
    assert projector.journal.last_closed() is None, "undo must not reach behind a reset"
    answer(projector, [0], [1])
    assert projector.run().examples == before
    projector.labeller.catch_up()
    assert projector.curve().steps == [2], "the curve counts from the reset"


def test_a_reset_can_be_undone_even_when_pressed_twice(projector):
    answer(projector, [0, 3], [], [5])
    run, curve, waiting = projector.run(), scores(projector), projector.current().items
    assert not projector.can_bring_back
    projector.reset()
    projector.reset()
    projector.bring_back()
    assert (projector.run(), scores(projector)) == (run, curve)
    assert projector.current().items == waiting


def test_accepted_stars_and_skips_come_back_as_they_were(projector):
    answer(projector, [0, 3])
    projector.labeller.skip(projector.current().token)
    projector.labeller.submit(projector.current().token, [1, 2], stars=[1, 2], accepted=[1, 2])
    answer(projector, [5])
    scores(projector)
    run, curve, waiting = projector.run(), projector.curve(), projector.current().items
    assert curve.steps == [4], "accepted stars are no score"
    projector.reset()
    projector.bring_back()
    scores(projector)
    assert (projector.run(), projector.curve(), projector.current().items) == (run, curve, waiting)


def test_no_run_of_the_class_is_ever_lost(projector):
    answer(projector, [0])
    first = projector.run()
    projector.reset()
    answer(projector, [1], [2])
    second = projector.run()
    projector.load_rehearsal()
    rehearsal = projector.run()
    projector.reset()
    for expected in (second, first, rehearsal, second):
        projector.bring_back()
        assert projector.run() == expected


def test_a_run_set_aside_by_the_first_release_comes_back(projector):
    run = {"question": "Hats", "grid_size": 12, "examples": [[list(range(12)), [3]]]}
    projector.journal.store(set_aside=run | {"simulated": 0})
    projector.bring_back()
    assert (projector.run().question, projector.run().examples[0].picked) == ("Hats", {3})


def test_a_reset_takes_a_reopened_grid_too(projector):
    answer(projector, [0], [1])
    projector.labeller.undo(projector.current().token)
    projector.reset()
    assert projector.current().picked == frozenset() and not scores(projector)


def test_a_rehearsal_is_simulated_until_one_is_saved(projector):
    with pytest.raises(InputError, match="nothing to save"):
        projector.save_rehearsal()
    projector.load_rehearsal()
    assert projector.run().simulated == 5
    assert len(scores(projector)) == 4, "the first grid has no model to score"
    assert sum(scores(projector)[-2:]) / 2 > 0.7
    projector.ask("Pick the hats", 12)
    answer(projector, [2], [4, 5])
    own = projector.run()
    projector.save_rehearsal()
    projector.ask(FIRST_QUESTION, 24)
    projector.load_rehearsal()
    assert projector.run() == own and own.simulated == 0
    assert len(projector.current().items) == 12


def test_a_saved_simulation_is_still_called_simulated(projector):
    projector.load_rehearsal()
    answer(projector, [1])
    projector.save_rehearsal()
    projector.reset()
    projector.load_rehearsal()
    assert (projector.run().simulated, len(projector.run().examples)) == (5, 6)


def test_asking_the_same_again_loses_nothing(projector):
    answer(projector, [0])
    projector.ask(f" {FIRST_QUESTION}  ")
    projector.ask("   ")
    assert len(projector.run().examples) == 1


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_question_has_something_to_pick(projector, faces, question):
    projector.ask(question, 12)
    assert 3 <= len(faces.labelled(QUESTIONS[question], projector.current().items).picked) <= 9


def test_the_lesson_comes_back_after_a_restart_and_stays_on_svmos(faces, tmp_path):
    first = Lesson(tmp_path / "lesson.sqlite", faces)
    first.projector.load_rehearsal()
    first.turn(3)
    answer(first.secret.projector, [1])
    second = Lesson(tmp_path / "lesson.sqlite", faces)
    assert (second.step, second.secret.grids) == ("objective", 1)
    assert second.projector.current().token == first.projector.current().token
    assert {grid.model_settings.learner for grid in second.projector.journal.grids()} == {"svmos"}
    second.turn(99)
    assert second.step == list(STEPS)[-1]
    second.reset(second.projector)
    assert (second.step, second.secret.grids, scores(second.projector)) == ("picnic", 0, [])
    second.bring_back(second.projector)
    assert (second.step, second.secret.grids, len(scores(second.projector))) == ("pick", 1, 4)
    second.projector.journal.store(step="guess")  # as an earlier release may have left it
    assert second.step == "picnic"


def test_a_class_never_adds_to_the_projects_examples(tmp_path):
    project = ready_project(
        tmp_path / "project", make_photos(tmp_path / "photos"), features="pixels"
    )
    other = ready_project(tmp_path / "other", tmp_path / "photos", features="pixels")
    resources = Resources(tmp_path / "resources")
    label(project.labeller)
    revision = project.journal.revision()
    lesson = resources.lesson()
    assert lesson.projector_for(project).labeller.collection.drawn

    lesson.projector.ask("Pick the hats", 12)
    lesson.use_images(project, True)
    own = lesson.projector_for(project)
    assert own.run() == Run("Pick the hats", 12)
    assert own.labeller.collection is project.collection
    assert lesson.projector_for(other) is lesson.projector, "photographs are shown on purpose only"
    answer(own, [0])
    lesson.reset(own)
    assert not own.run().examples and lesson.can_bring_back(own)
    assert project.journal.revision() == revision

    project.collection.removed = set(range(0, len(project.collection.items), 2))
    own.reset()
    assert project.collection.removed.isdisjoint(own.current().items)


def test_a_change_of_images_can_be_undone(faces, tmp_path):
    project = ready_project(
        tmp_path / "project", make_photos(tmp_path / "photos"), features="pixels"
    )
    lesson = Lesson(None, faces)
    lesson.projector.ask("Pick the hats", 12)
    answer(lesson.projector, [0], [1])
    run = lesson.projector.run()
    assert (lesson.use_images(project, True), lesson.use_images(project, True)) == (2, 0)
    assert lesson.can_bring_back(lesson.projector_for(project))
    lesson.bring_back(lesson.projector_for(project))
    assert lesson.projector_for(project).run() == run

    lesson.use_images(project, True)
    lesson.projector_for(project).ask("Pick the cats")
    assert lesson.use_images(project, False) == 2, "the new question displaces the hats"
    lesson.bring_back(lesson.projector_for(project))
    assert lesson.projector_for(project).run() == run


def test_a_project_deleted_and_made_again_is_shown_only_when_chosen_again(faces, tmp_path):
    lesson = Lesson(None, faces)
    old = ready_project(tmp_path / "project", make_photos(tmp_path / "photos"), features="pixels")
    lesson.use_images(old, True)
    answer(lesson.projector_for(old), [0])
    old.close()
    delete_folder(old.folder)
    new = ready_project(old.folder, tmp_path / "photos", features="pixels")
    assert lesson.projector_for(new) is lesson.projector
    lesson.use_images(new, True)
    own = lesson.projector_for(new)
    assert own.labeller.collection is new.collection and not own.run().examples


def test_the_picks_of_the_former_present_page_join_the_lesson_once(faces, tmp_path):
    old = Projector(tmp_path / "present.sqlite", faces.collection, faces)
    runs = []
    for position in range(3):
        old.ask(f"Question {position}")
        answer(old, [position])
        runs.append(old.run())
        if position == 0:
            old.save_rehearsal()
    old.journal.database.close()
    Lesson(tmp_path / "lesson.sqlite", faces).projector.journal.database.close()
    projector = Lesson(tmp_path / "lesson.sqlite", faces).projector
    for expected in (*runs[::-1], runs[-1]):
        projector.bring_back()
        assert projector.run() == expected
    projector.load_rehearsal()
    assert projector.run() == runs[0]

import os
import time

import numpy as np
import pytest

from subsetlab.core.cycle import scoring
from subsetlab.core.cycle.loop import Cycle, in_memory
from subsetlab.core.cycle.record import MemoryRecord, Settings, ShownGrid
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.learners.baselines import ItemLogistic
from subsetlab.core.learners.registry import LEARNERS, TOLERANCE, Learner, train
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from subsetlab.core.workers import FOREGROUND
from support.live import plain

FEATURES = np.random.default_rng(0).normal(size=(200, 6))
SOURCE = in_memory(FEATURES, Settings()).source


def user(items):
    return np.flatnonzero(plain(FEATURES[list(items)]))


def as_shipped(learner="automatic", journal=None, **learners):
    """A cycle with a journal and worker processes, as the app has."""
    journal = journal or Journal(Database())
    journal.store(learner=learner)
    extra = {name: Learner(name, name.title(), made) for name, made in learners.items()}
    return Cycle(SOURCE, SOURCE, journal, learners=LEARNERS | extra)


def held_until(path):
    class Held(ItemLogistic):
        def fit(self, sets, picks):
            while not path.exists():
                time.sleep(0.01)
            return super().fit(sets, picks)

    return Held


def agrees_with_a_fresh_fit(journal, grid):
    """SVM_OS's tolerance is a relative gap, so it is held to that."""
    before = [each.example for each in journal.answered() if each.number < grid.number]
    fresh, stored = train(grid.prediction.learner, FEATURES, before), grid.prediction
    if fresh.solver:
        return stored.solver.objective == pytest.approx(fresh.solver.objective, rel=TOLERANCE)
    return stored.scores == pytest.approx(fresh.scores(FEATURES[list(grid.items)]), abs=1e-3)


def test_a_grid_is_predicted_from_the_grids_before_it():
    cycle = in_memory(FEATURES, Settings(learner="logistic"), with_baseline=True)
    first, *rest = [cycle.answer_as(user) for _ in range(4)]
    assert (first.prediction, first.baseline) == (None, None)
    assert [grid.prediction.trained_on for grid in rest] == [1, 2, 3]
    assert [grid.baseline.trained_on for grid in rest] == [1, 2, 3]
    assert (rest[-1].prediction.learner, rest[-1].baseline.title) == ("logistic", "SVM_OS")
    assert rest[-1].baseline.predicted and rest[-1].baseline.solver.passes


def test_the_same_answers_give_the_same_scores_however_fast_they_come():
    slowly, at_once = as_shipped(), as_shipped()
    simulated = in_memory(FEATURES, Settings(), with_baseline=True)
    for _ in range(20):
        slowly.current()
        slowly.catch_up()
        slowly.answer_as(user)
    for _ in range(20):
        at_once.answer_as(user)
        simulated.answer_as(user)
    at_once.catch_up()
    slow, fast, in_process = (
        [each for grid in cycle.record.grids()[1:] for each in (grid.prediction, grid.baseline)]
        for cycle in (slowly, at_once, simulated)
    )
    assert slow == fast and [each.trained_on for each in fast[::2]] == list(range(1, 20))
    for ours, theirs in zip(fast, in_process, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-6)


def test_a_grid_comes_at_once_and_is_scored_by_its_own_model_later(tmp_path):
    cycle = as_shipped("held", held=held_until(tmp_path / "go"))
    answered = [cycle.answer_as(user) for _ in range(4)]
    assert [grid.prediction for grid in answered] == [None] * 4
    assert cycle.awaits_prediction(cycle.current()) and not cycle.catch_up(0.05)
    (tmp_path / "go").touch()
    assert cycle.catch_up()
    scored = cycle.record.grids()[1:]
    assert [(grid.prediction.learner, grid.prediction.trained_on) for grid in scored] == [
        ("held", count) for count in (1, 2, 3, 4)
    ]
    assert [grid.answer.stars for grid in scored[:3]] == [None] * 3


@pytest.mark.parametrize("learner", ["automatic", "svmos"])
def test_after_an_edit_an_undo_or_a_restart_scores_are_those_of_a_fresh_fit(learner):
    cycle = as_shipped(learner)
    journal = cycle.record

    def check(cycle):
        cycle.current()
        cycle.catch_up()
        for grid in [*journal.answered()[1:], journal.open_grid()]:
            assert agrees_with_a_fresh_fit(journal, grid)

    for _ in range(7):
        grid = cycle.scored(cycle.current())
        cycle.submit(grid.token, user(grid.items).tolist(), stars=[0])
    second, last = journal.answered()[1], journal.answered()[-1]
    journal.edit(second.id, frozenset(second.items) - second.picked)
    assert last.prediction not in [grid.prediction for grid in journal.answered()]
    check(cycle)
    assert journal.find(last.token).prediction.scores != last.prediction.scores
    assert journal.find(last.token).answer.stars == {last.items[0]}
    journal.undo(cycle.current().token)
    cycle.submit(cycle.current().token, [3])
    journal.delete(second.id)
    check(cycle)
    cycle.close()
    journal.restore(second.id)
    check(as_shipped(learner, journal))


def test_a_prediction_from_examples_that_have_changed_is_not_stored():
    cycle = as_shipped("svmos")
    first, second = cycle.answer_as(user), cycle.scored(cycle.answer_as(user))
    examples = {first.id: first.example}
    cycle.close()
    cycle.record.edit(first.id, frozenset(first.items) - first.picked)
    cycle.record.store_prediction(second, "prediction", second.prediction, examples)
    assert second.prediction and cycle.record.find(second.token).prediction is None


@pytest.mark.parametrize(
    ("fault", "cause"), [("1 / 0", "ZeroDivisionError"), ("os._exit(3)", "stopped unexpectedly")]
)
def test_a_learner_that_crashes_says_so_and_the_grids_keep_coming(fault, cause):
    class Broken(ItemLogistic):
        def fit(self, sets, picks):
            return os._exit(3) if "exit" in fault else 1 / 0

    cycle = as_shipped("broken", broken=Broken)
    cycle.answer_as(user)
    grid = cycle.scored(cycle.current())
    assert grid.prediction is None and not cycle.awaits_prediction(grid)
    assert cycle.failure(grid).startswith("Broken failed.") and cause in cycle.failure(grid)
    with pytest.raises(SubsetLabError, match=cause):
        cycle.model()
    cycle.record.store(learner="svmos")
    grid = cycle.scored(cycle.current())
    assert (grid.prediction.learner, cycle.failure(grid)) == ("svmos", "")


def test_a_learner_that_hangs_gives_way_to_the_next_one_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "_UNWANTED_FIT_SECONDS", 0)
    cycle = as_shipped("held", held=held_until(tmp_path / "never"))
    cycle.answer_as(user)
    stuck = cycle.answer_as(user)
    cycle.record.store(learner="svmos")
    assert cycle.scored(cycle.current()).prediction.trained_on == 2
    assert "another learner was chosen" in cycle.failure(stuck)


def test_models_are_fitted_in_another_process():
    class Where(ItemLogistic):
        def fit(self, sets, picks):
            raise SubsetLabError(str(os.getpid()))

    cycle = as_shipped("where", where=Where)
    cycle.answer_as(user)
    worker = FOREGROUND.call(os.getpid)
    assert worker != os.getpid() and str(worker) in cycle.failure(cycle.scored(cycle.current()))


@pytest.fixture(scope="module")
def class_model():
    others = in_memory(FEATURES, Settings())
    for _ in range(5):
        others.answer_as(user)
    return others.model()


def test_a_latecomer_starts_from_the_picks_of_the_class(class_model):
    record = MemoryRecord(Settings(seed=1))
    latecomer = Cycle(SOURCE, SOURCE, record, shared=lambda: class_model, with_baseline=False)
    grid = latecomer.scored(latecomer.current())
    assert (grid.prediction.learner, grid.prediction.trained_on) == ("automatic", 0)
    assert grid.predicted & {grid.items[at] for at in user(grid.items)}
    assert latecomer.suggest(grid.token, [0]).probabilities != list(grid.prediction.probabilities)
    latecomer.answer_as(user)
    assert latecomer.scored(latecomer.current()).prediction.trained_on == 1


def test_a_class_model_never_scores_a_grid_that_was_answered_before_it_was_fitted(class_model):
    """It may have learnt from that very answer."""
    models = [None]
    student = Cycle(
        SOURCE, SOURCE, MemoryRecord(Settings()), shared=lambda: models[-1], worker=None
    )
    first = student.answer_as(user)
    models.append(class_model)
    assert student.current().prediction and student.scored(first).prediction is None


def test_skipping_a_doubtful_grid_brings_other_images():
    cycle = as_shipped()
    cycle.record.store(sampler="mixed")
    for _ in range(2):
        cycle.answer_as(user)
    skipped = cycle.current()
    cycle.record.skip(skipped.token)
    following = cycle.current()
    assert (skipped.shown.sampler, following.shown.sampler) == ("doubtful", "doubtful")
    assert not set(skipped.items) & set(following.items)


def test_a_reopened_grid_takes_the_current_model():
    cycle = as_shipped()
    for _ in range(3):
        cycle.answer_as(user)
    cycle.record.undo(cycle.current().token)
    before = cycle.scored(cycle.current())
    cycle.record.store(learner="svmos")
    after = cycle.scored(cycle.current())
    assert (before.prediction.learner, after.prediction.learner) == ("automatic", "svmos")
    assert (after.answer, after.token) == (before.answer, before.token)


def test_practice_grids_are_not_trained_on():
    def plan(number):
        return ShownGrid(tuple(range(12)), "practice") if number == 1 else None

    cycle = in_memory(FEATURES, Settings(learner="svmos"), plan=plan)
    assert [cycle.answer_as(user).trains for _ in range(2)] == [False, True]


def test_accepted_suggestions_are_marked_only_where_they_were_kept():
    cycle = in_memory(FEATURES, Settings(learner="svmos"))
    cycle.answer_as(user)
    grid = cycle.current()
    cycle.submit(grid.token, [0, 1], stars=[1, 2], accepted=[1, 2])
    answer = cycle.record.find(grid.token).answer
    assert (answer.accepted, answer.predictions_accepted) == ({grid.items[1]}, True)


def test_suggestions_follow_the_clicks_and_leave_the_scored_prediction_alone():
    cycle = in_memory(FEATURES, Settings())
    for _ in range(8):
        cycle.answer_as(lambda items: np.argsort(FEATURES[list(items), 0])[-3:])
    grid = cycle.current()
    worst_first = np.argsort(FEATURES[list(grid.items), 0]).tolist()
    untouched = cycle.suggest(grid.token, [])
    assert {grid.items[at] for at in untouched.positions} == grid.predicted
    after_two = cycle.suggest(grid.token, worst_first[:2])
    assert len(untouched.positions) == 3
    assert len(after_two.positions) == 1  # this person takes three
    assert [after_two.probabilities[at] for at in worst_first[:2]] == pytest.approx([1, 1])
    assert cycle.record.find(grid.token) == grid

import threading

import numpy as np
import pytest

from subsetlab.core.cycle.loop import Cycle, in_memory
from subsetlab.core.cycle.record import MemoryRecord, Settings, ShownGrid
from subsetlab.core.cycle.training import Features, Trainer
from subsetlab.core.learners.baselines import ItemLogistic
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import LEARNERS, Learner, train
from subsetlab.core.types import Example
from support.live import first, grids, plain

FEATURES = np.random.default_rng(0).normal(size=(200, 6))


def user(items):
    return np.flatnonzero(plain(FEATURES[list(items)]))


@pytest.fixture
def may_finish(monkeypatch):
    """Registers a learner whose fit ends only while this event is set."""
    event = threading.Event()

    class Slow(ItemLogistic):
        def fit(self, sets, picks):
            event.wait()
            return super().fit(sets, picks)

    monkeypatch.setitem(LEARNERS, "slow", Learner("slow", "Slow", Slow))
    yield event
    event.set()


def test_a_grid_is_predicted_from_the_grids_before_it():
    cycle = in_memory(FEATURES, Settings(learner="logistic"), with_svmos=True)
    deals = [cycle.answer_as(user).deal for _ in range(4)]
    assert (deals[0].scores, deals[0].svmos_predicted) == (None, None)
    assert [deal.setup.trained_on for deal in deals] == [0, 1, 2, 3]
    setup = deals[3].setup
    assert (setup.model, setup.solver_title, setup.solver_trained_on) == ("logistic", "SVM_OS", 3)
    assert deals[3].svmos_predicted


def test_svmos_stands_in_and_says_so(may_finish):
    cycle = in_memory(FEATURES, Settings(learner="slow"))
    cycle.patience = 0.01
    cycle.answer_as(user)
    setup = cycle.answer_as(user).deal.setup
    assert (setup.model, setup.stand_in) == ("svmos", True)
    may_finish.set()
    assert len(cycle.model().examples) == 2
    setup = cycle.current().deal.setup
    assert (setup.model, setup.stand_in, setup.trained_on) == ("slow", False, 2)


def test_an_earlier_model_serves_only_while_its_examples_stand(may_finish):
    matrix, examples = grids(plain, 8, seed=0)
    features, trainer = Features("", matrix, np.ones(len(matrix), bool)), Trainer()

    def trained_on(examples, patience=0):
        trained = trainer.model("slow", None, features, examples, patience)
        return trained and (len(trained.examples), trained.predictor.trained_on)

    may_finish.set()
    assert [trained_on(first(examples, count), None) for count in (6, 7)] == [(6, 6), (7, 7)]
    may_finish.clear()
    assert trained_on(examples) == (7, 7)
    assert trained_on(first(examples, 6)) == (6, 6)
    assert trained_on(examples | {0: Example(examples[0].shown, frozenset())}) is None


def test_a_learner_that_fails_leaves_the_grids_coming(monkeypatch):
    class Broken(ItemLogistic):
        def fit(self, sets, picks):
            raise ZeroDivisionError

    monkeypatch.setitem(LEARNERS, "broken", Learner("broken", "Broken", Broken))
    cycle = in_memory(FEATURES, Settings(learner="broken"))
    cycle.patience = 5
    cycle.answer_as(user)
    assert cycle.current().deal.setup.stand_in
    with pytest.raises(ZeroDivisionError):
        cycle.model()


def test_a_latecomer_starts_from_the_picks_of_the_class():
    others = in_memory(FEATURES, Settings(learner="logistic"))
    for _ in range(5):
        others.answer_as(user)
    record = MemoryRecord(Settings(learner="automatic", seed=1))
    class_model = train("automatic", FEATURES, others.examples().values())
    latecomer = Cycle(others.source, record, shared=lambda features: class_model)
    grid = latecomer.current()
    assert (grid.deal.setup.model, grid.deal.svmos_predicted) == ("automatic", None)
    assert grid.predicted & {grid.items[at] for at in user(grid.items)}
    assert latecomer.suggest(grid.token, [0]).probabilities != list(grid.deal.probabilities)


def test_the_class_predicts_while_a_students_own_model_trains(monkeypatch):
    matrix, examples = grids(plain, 6, seed=0)
    class_model, may_finish = train("automatic", matrix, examples.values()), threading.Event()
    personalised = Predictor.personalised
    monkeypatch.setattr(
        Predictor, "personalised", lambda *given: may_finish.wait(60) and personalised(*given)
    )
    source = in_memory(matrix, Settings()).source
    student = Cycle(source, MemoryRecord(Settings()), shared=lambda features: class_model)
    student.patience = 0.01
    student.answer_as(lambda items: [0, 1])
    assert student.current().predicted and student.model().predictor is class_model
    may_finish.set()
    assert student.model().predictor.trained_on == 1


def test_practice_grids_are_not_trained_on():
    def plan(number):
        return ShownGrid(tuple(range(12)), "practice") if number == 1 else None

    cycle = in_memory(FEATURES, Settings(learner="svmos"), plan=plan)
    assert [cycle.answer_as(user).trains for _ in range(2)] == [False, True]


def test_accepted_suggestions_are_marked_only_where_they_were_kept():
    cycle = in_memory(FEATURES, Settings(learner="svmos"))
    cycle.answer_as(user)
    grid = cycle.current()
    cycle.submit(grid.token, [0, 1], predictions_shown=True, accepted=[1, 2])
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
    assert cycle.record.find(grid.token).deal == grid.deal

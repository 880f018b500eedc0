"""Whatever is done, in whichever tab, every view agrees with a plain list of what happened."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from subsetlab.core.labelling import curves, history, insight
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from support.projects import make_photos, ready_project

POSITIONS = st.sets(st.integers(0, 5), max_size=3)
ANY = st.integers(0, 99)


@dataclass
class Card:
    """A grid, as someone keeping notes on paper would know it."""

    id: int
    number: int
    items: tuple
    token: str
    place: str = "screen"
    picked: frozenset | None = None
    ever_picked: set = field(default_factory=set)

    def pick(self, positions):
        picked = frozenset(self.items[at] for at in positions)
        self.ever_picked.add(picked)
        return picked


class History(RuleBasedStateMachine):
    def __init__(self, collection):
        super().__init__()
        self.collection, self.folder = collection, tempfile.TemporaryDirectory()
        self.cards, self.fresh_start, self.other_tab = {}, 0, None
        self.open()
        self.journal.store(features="pixels", learner="svmos", grid_size=6, check_grids=False, C=1)
        self.look()

    def open(self):
        self.journal = Journal(Database(Path(self.folder.name) / "journal.sqlite"))
        self.journal.database.read("PRAGMA synchronous = OFF")
        self.labeller = Labeller(self.collection, self.journal)

    def teardown(self):
        self.labeller.close()
        self.journal.database.close()
        self.folder.cleanup()

    def at(self, *places):
        found = (card for card in self.cards.values() if card.place in places)
        return sorted(found, key=lambda card: card.number)

    def next_number(self):
        return 1 + max((c.number for c in self.cards.values() if c.place != "gone"), default=0)

    def answered(self):
        return [card for card in self.cards.values() if card.picked is not None]

    def examples_change(self):
        for card in self.at("screen"):
            card.place = "gone" if card.picked is None else card.place

    def look(self):
        """Open the Label page."""
        grid, waiting = self.labeller.current(), self.at("screen")
        if waiting:
            assert grid.id in [card.id for card in waiting]
        else:
            self.cards[grid.id] = Card(grid.id, self.next_number(), grid.items, grid.token)
        self.shown = card = self.cards[grid.id]
        card.token = grid.token
        assert (grid.number, grid.picked) == (card.number, card.picked or frozenset())
        return card

    @rule(answers=st.lists(POSITIONS, min_size=1, max_size=3))
    def submit(self, answers):
        for positions in answers:
            card = self.look()
            assert self.labeller.submit(card.token, sorted(positions)) == "stored"
            card.place, card.picked = "in use", card.pick(positions)

    @rule()
    def skip(self):
        card = self.look()
        self.labeller.skip(card.token)
        card.place = "skipped"

    @rule(times=st.integers(1, 3))
    def undo(self, times):
        for _ in range(times):
            self.labeller.undo(self.look().token)
            if closed := [c for c in self.at("in use", "skipped") if c.id > self.fresh_start]:
                self.examples_change()
                closed[-1].place, closed[-1].token = "screen", None

    @precondition(lambda self: self.at("in use"))
    @rule(which=ANY, positions=POSITIONS)
    def edit(self, which, positions):
        card = one_of(self.at("in use"), which)
        self.change_picks(card, card.pick(positions))

    @precondition(lambda self: any(len(card.ever_picked) > 1 for card in self.at("in use")))
    @rule(which=ANY)
    def go_back_to_earlier_picks(self, which):
        card = one_of([card for card in self.at("in use") if len(card.ever_picked) > 1], which)
        self.change_picks(card, one_of(history.earlier_picks(self.journal)[card.id], which).picked)

    def change_picks(self, card, picked):
        self.journal.edit(card.id, picked)
        if picked != card.picked:
            self.examples_change()
        card.picked = picked

    @precondition(lambda self: self.at("in use"))
    @rule(which=ANY)
    def delete(self, which):
        card = one_of(self.at("in use"), which)
        self.journal.delete(card.id)
        card.place = "deleted"
        self.examples_change()

    @rule()
    def start_afresh(self):
        self.journal.start_afresh()
        self.examples_change()
        for card in self.at("in use", "screen"):
            card.place = "archived"
        self.fresh_start = max(self.cards)

    @precondition(lambda self: len(self.answered()) > len(self.at("in use")))
    @rule(which=st.none() | ANY)
    def restore(self, which):
        unused = [card for card in self.answered() if card.place != "in use"]
        cards = unused if which is None else [one_of(unused, which)]
        self.journal.restore(*(card.id for card in cards))
        for card in cards:
            card.place = "in use"
        self.examples_change()

    @rule(size=st.integers(6, 8), C=st.sampled_from([1, 5]))
    def change_settings(self, size, C):
        if size != self.labeller.settings.grid_size:
            self.examples_change()
            for card in self.at("screen"):
                card.place = "skipped"
        self.labeller.change_settings(grid_size=size, C=C)

    @rule()
    def open_another_tab(self):
        card = self.look()
        self.other_tab = card, card.token

    @precondition(lambda self: self.other_tab)
    @rule(positions=POSITIONS)
    def submit_from_the_other_tab(self, positions):
        (card, token), self.other_tab = self.other_tab, None
        stored = self.labeller.submit(token, sorted(positions)) == "stored"
        assert stored == (token == card.token and card.place in ("screen", "gone", "skipped"))
        picked = frozenset(card.items[at] for at in positions)
        if stored or picked or card.picked is not None:
            card.pick(positions)
        if stored:
            if card.place != "screen":
                self.examples_change()
            card.number = self.next_number() if card.place == "gone" else card.number
            card.place, card.picked = "in use", picked

    @rule()
    def restart(self):
        self.labeller.close()
        self.journal.database.close()
        self.open()

    @invariant()
    def history_lists_every_answer_once(self):
        listed = [
            (grid.number, grid.picked, kind == "answered", history.can_restore(grid))
            for kind in ("answered", "undone", "deleted", "archived")
            for grid in history.matching(self.journal.grids(), (), kind)
        ]
        assert len({number for number, *_ in listed}) == len(listed)
        assert set(listed) == {
            (card.number, card.picked, card.place == "in use", card.place != "in use")
            for card in self.answered()
        }

    @invariant()
    def no_picks_are_lost(self):
        earlier = history.earlier_picks(self.journal)
        for card in self.answered():
            assert {card.picked} | {one.picked for one in earlier[card.id]} == card.ever_picked

    @invariant()
    def curves_solver_and_model_follow_the_grids_in_use(self):
        self.labeller.catch_up()
        in_use, points = self.at("in use"), curves.points(self.journal)
        assert [(p.step, p.grid.picked) for p in points] == [(c.number, c.picked) for c in in_use]
        trained_on = [p.grid.prediction.trained_on if p.scored else 0 for p in points]
        assert trained_on == list(range(len(in_use)))
        model, panel = self.labeller.model(), insight.solver_panel(self.labeller)
        if not in_use:
            assert model is panel is None
            return
        assert {key: (e.shown, e.picked) for key, e in model.examples.items()} == {
            card.id: (card.items, card.picked) for card in in_use
        }
        assert panel.trained_on == len(in_use)
        assert panel.objectives[-1] == model.predictor.solver.objective
        assert set(panel.steps[:-1]) <= {card.number for card in in_use}

    @invariant()
    def the_open_grid_was_predicted_from_the_grids_in_use(self):
        grid = self.journal.open_grid()
        if grid and not grid.reopened:
            prediction = self.labeller.scored(grid).prediction
            assert (prediction.trained_on if prediction else 0) == len(self.at("in use"))
            if prediction and grid.model_settings == self.labeller.model_settings:
                assert prediction.scores == self.labeller.predict(grid.items).scores


def one_of(choices, which):
    return choices[which % len(choices)]


@pytest.fixture
def collection(tmp_path):
    photos = make_photos(tmp_path / "photos", 30)
    project = ready_project(tmp_path / "project", photos, features="pixels")
    yield project.collection
    project.close()


def test_no_sequence_of_changes_makes_the_history_lie(collection):
    run_state_machine_as_test(
        lambda: History(collection),
        settings=settings(phases=[Phase.generate], max_examples=40, stateful_step_count=25),
    )

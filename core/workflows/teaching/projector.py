"""The picks of a class, kept apart from every project's examples, and safe to reset."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.storage.database import Database
from subsetlab.core.storage.grids import Grid
from subsetlab.core.storage.journal import Journal
from subsetlab.core.storage.settings import Settings
from subsetlab.core.types import Example
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.labelling import Labeller
from subsetlab.core.workflows.teaching.faces import Faces
from subsetlab.core.workflows.teaching.prompts import PROMPTS

GRID_SIZES = (12, 18, 24)
GRID_SIZE = 18
QUESTIONS = {rule.description: rule for rule in PROMPTS.values()}
FIRST_QUESTION = PROMPTS["passport"].description
OPEN_QUESTION = "Pick the ones that fit"
_SIMULATED_GRIDS = 5


@dataclass(frozen=True)
class Run:
    """A question and the grids answered for it: enough to put the page back as it was."""

    question: str
    grid_size: int = GRID_SIZE
    examples: tuple[Example, ...] = ()
    simulated: int = 0  # how many of the first examples a rule answered

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "examples": [[one.shown, one.picked] for one in self.examples]}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        examples = (Example(tuple(shown), frozenset(picked)) for shown, picked in saved["examples"])
        return cls(**{**saved, "examples": tuple(examples)})


class Projector:
    """Always SVM_OS. After a reset the same grids come again, so a rehearsal foretells the day.

    ``faces`` is the same collection, where the neutral questions have known answers.
    """

    def __init__(self, path: Path | None, collection: Collection, faces: Faces | None) -> None:
        self.faces = faces
        self.journal = Journal(Database(path))
        self.labeller = Labeller(collection, self.journal, self._plan)
        self._replaying: Sequence[Example] = ()
        self._lock = threading.RLock()
        if not self.journal.revision():
            question = FIRST_QUESTION if faces else OPEN_QUESTION
            self.journal.store(
                learner="svmos", check_grids=False, grid_size=GRID_SIZE, looking_for=question
            )

    def current(self) -> Grid | None:
        with self._lock:
            return self.labeller.current()

    def run(self) -> Run:
        settings, answered = self.journal.settings(), self.journal.answered()
        # One that was undone and answered again has a response time, and is the class's own.
        replayed = answered[: self.journal.value("simulated", 0)]
        simulated = sum(
            grid.answer is not None and grid.answer.response_ms is None for grid in replayed
        )
        examples = tuple(grid.example for grid in answered)
        return Run(settings.looking_for, settings.grid_size, examples, simulated)

    def reset(self) -> None:
        """Start again from no examples. ``bring_back`` undoes it."""
        now = self.journal.settings()
        self._replace_with(Run(now.looking_for, now.grid_size))

    def ask(self, question: str = "", grid_size: int = 0) -> None:
        """Reset to another question or size of grid. Asking for the same changes nothing."""
        now = self.journal.settings()
        asked = Run(" ".join(question.split()) or now.looking_for, grid_size or now.grid_size)
        if asked != Run(now.looking_for, now.grid_size):
            self._replace_with(asked)

    @property
    def can_bring_back(self) -> bool:
        return self.journal.value("set_aside") is not None

    def bring_back(self) -> None:
        """Return to the run that the last reset or rehearsal replaced."""
        if saved := self.journal.value("set_aside"):
            self._replace_with(Run.from_json(saved), forget_set_aside=True)

    @property
    def has_rehearsal(self) -> bool:
        return self.journal.value("rehearsal") is not None

    def save_rehearsal(self) -> None:
        run = self.run()
        if not run.examples:
            raise InputError("Answer a few grids first: there is nothing to save yet.")
        self.journal.store(rehearsal=run.to_json())

    def load_rehearsal(self) -> None:
        """The saved run, or a simulated one where none was saved."""
        saved = self.journal.value("rehearsal")
        self._replace_with(Run.from_json(saved) if saved else self._simulated_run())

    def _simulated_run(self) -> Run:
        if self.faces is None:
            raise InputError("No rehearsal has been saved for these images.")
        now = self.journal.settings()
        question = now.looking_for if now.looking_for in QUESTIONS else FIRST_QUESTION
        settings = Settings(looking_for=question, grid_size=now.grid_size)
        examples = tuple(
            self.faces.labelled(QUESTIONS[question], self._seeded_grid(number, settings))
            for number in range(_SIMULATED_GRIDS)
        )
        return Run(question, now.grid_size, examples, len(examples))

    def _replace_with(self, run: Run, forget_set_aside: bool = False) -> None:
        with self._lock:
            old = self.run()
            self.labeller.change_settings(looking_for=run.question, grid_size=run.grid_size)
            with self.journal.database.transaction():
                # An empty run is not worth keeping, so a second reset cannot lose the first's.
                if old.examples and old != run:
                    self.journal.store(set_aside=old.to_json())
                elif forget_set_aside:
                    self.journal.store(set_aside=None)
                self.journal.start_afresh()
                past = self.journal.grids()
                self.journal.store(
                    turns_before=sum(grid.state != "withdrawn" for grid in past),
                    simulated=run.simulated,
                    show_predictions=True,
                )
            self._replay(run.examples)

    def _replay(self, examples: Sequence[Example]) -> None:
        """Answer each grid as the class would, so that every one is scored before it is learnt."""
        self._replaying = examples
        try:
            for example in examples:
                if grid := self.labeller.current():
                    picked = [
                        at for at, item in enumerate(grid.deal.items) if item in example.picked
                    ]
                    self.labeller.submit(grid.token, picked)
        finally:
            self._replaying = ()

    def _plan(self, turn: int) -> Sequence[int]:
        number = max(0, turn - 1 - self.journal.value("turns_before", 0))
        if number < len(self._replaying):
            return self._replaying[number].shown
        return self._seeded_grid(number, self.journal.settings())

    def _seeded_grid(self, number: int, settings: Settings) -> Sequence[int]:
        rng = np.random.default_rng([settings.seed, number])
        rows = np.arange(len(self.labeller.collection.items))
        if self.faces and (rule := QUESTIONS.get(settings.looking_for)):
            return self.faces.worth_showing(rule, rows, settings.grid_size, rng).shown
        return rng.permutation(rows)[: settings.grid_size].tolist()

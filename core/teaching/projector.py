"""The picks of a class, kept apart from every project's examples, and safe to reset."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from subsetlab.core.cycle.record import Grid, Settings
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.rules import CLASS_QUESTIONS
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import curves
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.learners.registry import BASELINE
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.types import Example

GRID_SIZES = (12, 18, 24)
GRID_SIZE = 18
QUESTIONS = {rule.description: rule for rule in CLASS_QUESTIONS.values()}
FIRST_QUESTION = CLASS_QUESTIONS["passport"].description
OPEN_QUESTION = "Pick the ones that fit"
_SIMULATED_GRIDS = 5


class Turn(NamedTuple):
    """A grid that was answered or skipped. All but ``shown`` hold items in increasing order."""

    shown: tuple[int, ...]
    picked: tuple[int, ...] | None  # None: skipped
    stars: tuple[int, ...] | None = None  # those on the screen; None: no prediction was seen
    accepted: tuple[int, ...] = ()

    @classmethod
    def of(cls, grid: Grid) -> Self:
        if grid.state == "skipped" or grid.answer is None:
            return cls(grid.items, None)
        stars = None if grid.answer.stars is None else tuple(sorted(grid.answer.stars))
        accepted = tuple(sorted(grid.answer.accepted))
        return cls(grid.items, tuple(sorted(grid.picked)), stars, accepted)

    def positions(self, items: Sequence[int]) -> list[int]:
        return [self.shown.index(item) for item in items]


@dataclass(frozen=True)
class Run:
    """A question and the grids shown for it: enough to put the page back as it was."""

    question: str
    grid_size: int = GRID_SIZE
    turns: tuple[Turn, ...] = ()
    simulated: int = 0  # how many of the first examples a rule answered

    @property
    def examples(self) -> tuple[Example, ...]:
        answered = (turn for turn in self.turns if turn.picked is not None)
        return tuple(Example(turn.shown, frozenset(turn.picked or ())) for turn in answered)

    def to_json(self) -> dict[str, Any]:
        saved = dict(vars(self))
        saved["examples"] = saved.pop("turns")
        return saved

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        def read(turn: list[list[int] | None]) -> Turn:
            parts: list[Any] = [None if items is None else tuple(items) for items in turn]
            return Turn(*parts)

        turns = map(read, saved["examples"])
        return cls(saved["question"], saved["grid_size"], tuple(turns), saved["simulated"])


class Projector:
    """A labeller for a show of hands. After a reset the same grids come again.

    ``faces`` is given where the collection is one whose built-in questions have known answers.
    ``settings`` replace those that a new record starts with.
    """

    def __init__(
        self, path: Path | None, collection: Collection, faces: Faces | None, **settings: object
    ) -> None:
        self.faces = faces
        self.journal = Journal(Database(path))
        self.labeller = Labeller(collection, self.journal, self._plan)
        self._replaying: Sequence[Turn] = ()
        self._lock = threading.RLock()  # no grid is shown in the middle of a replay
        if not self.journal.revision():
            question = FIRST_QUESTION if faces else OPEN_QUESTION
            usual = {"learner": BASELINE, "grid_size": GRID_SIZE, "looking_for": question}
            self.journal.store(check_grids=False, **usual | settings)

    def close(self) -> None:
        self.labeller.close()
        self.journal.database.close()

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
        start = self._grids_before
        skipped = [g for g in self.journal.grids() if g.state == "skipped" and g.number > start]
        turns = map(Turn.of, sorted(answered + skipped, key=lambda grid: grid.number))
        return Run(settings.looking_for, settings.grid_size, tuple(turns), simulated)

    def curve(self) -> curves.Curve:
        """F1 by grid, counted from the last reset."""
        curve, start = curves.curve(curves.points(self.journal), "f1"), self._grids_before
        return replace(curve, steps=[step - start for step in curve.steps])

    def last_scored(self) -> curves.Point | None:
        return next((one for one in reversed(curves.points(self.journal)) if one.scored), None)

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

    def take_over_from(self, other: Self) -> None:
        """Keep the size, and a question that was typed, when the images change."""
        asked = other.journal.settings()
        typed = asked.looking_for not in (*QUESTIONS, OPEN_QUESTION)
        self.ask(asked.looking_for if typed else "", asked.grid_size)

    def import_runs(self, other: Self) -> None:
        """Make every run of ``other`` one to bring back. Its rehearsal is ours, if we have none."""
        runs = [*self._set_aside(), other.run(), *other._set_aside()]
        if rehearsal := other.journal.value("rehearsal"):
            runs.append(Run.from_json(rehearsal))
            if not self.has_rehearsal:
                self.journal.store(rehearsal=rehearsal)
        self.journal.store(set_aside=[run.to_json() for run in dict.fromkeys(runs) if run.examples])

    @property
    def resets(self) -> int:
        """How often picks have been set aside or brought back."""
        return int(self.journal.value("resets", 0))

    @property
    def can_bring_back(self) -> bool:
        return bool(self._set_aside())

    def bring_back(self) -> None:
        """Return to the picks last replaced. Pressed again and again, it visits every run."""
        with self._lock:
            if runs := self._set_aside():
                self._replace_with(runs[0], comes_back_first=False)

    @property
    def has_rehearsal(self) -> bool:
        return self.journal.value("rehearsal") is not None

    def save_rehearsal(self) -> None:
        run = self.run()
        if not run.examples:
            raise InputError("Answer a few grids first: there is nothing to save yet.")
        with self._lock, self.journal.database.transaction():
            if earlier := self.journal.value("rehearsal"):
                self._put_aside(Run.from_json(earlier), run, comes_back_first=False)
            self.journal.store(rehearsal=run.to_json())

    def load_rehearsal(self) -> None:
        """The saved run, or a simulated one where none was saved."""
        with self._lock:
            saved = self.journal.value("rehearsal")
            run = Run.from_json(saved) if saved else self.simulated_run()
            self._replace_with(run)
            self.journal.store(loaded=run.to_json())

    def simulated_run(self) -> Run:
        """The first grids of a built-in question, as its rule answers them."""
        if self.faces is None:
            raise InputError("No rehearsal has been saved for these images.")
        now = self.journal.settings()
        question = now.looking_for if now.looking_for in QUESTIONS else FIRST_QUESTION
        settings = Settings(looking_for=question, grid_size=now.grid_size)
        examples = (
            self.faces.labelled(QUESTIONS[question], self._seeded_grid(number, settings))
            for number in range(_SIMULATED_GRIDS)
        )
        turns = tuple(Turn(one.shown, tuple(sorted(one.picked))) for one in examples)
        return Run(question, now.grid_size, turns, len(turns))

    def _set_aside(self) -> list[Run]:
        """The runs that were replaced, in the order in which they are brought back."""
        saved = self.journal.value("set_aside") or []
        runs = saved if isinstance(saved, list) else [saved]  # the first release kept one
        return [Run.from_json(run) for run in runs]

    def _put_aside(self, old: Run, new: Run, comes_back_first: bool) -> None:
        runs = [run for run in self._set_aside() if run not in (old, new)]
        if old.examples and old != new:
            runs.insert(0 if comes_back_first else len(runs), old)
        self.journal.store(set_aside=[run.to_json() for run in runs])

    def _replace_with(self, run: Run, comes_back_first: bool = True) -> None:
        """Set the present run aside, first or last in line to be brought back, and play this."""
        with self._lock:
            old, loaded = self.run(), self.journal.value("loaded")
            # A rehearsal that was only loaded must not come between the class and its own picks.
            comes_back_first &= not (loaded and old == Run.from_json(loaded))
            self.labeller.change_settings(looking_for=run.question, grid_size=run.grid_size)
            with self.journal.database.transaction():
                self._put_aside(old, run, comes_back_first)
                self.journal.start_afresh()
                numbers = [g.number for g in self.journal.grids() if g.state != "withdrawn"]
                self.journal.store(
                    turns_before=max(numbers, default=0),
                    simulated=run.simulated,
                    loaded=None,
                    resets=self.resets + bool(old.examples or run.examples),
                    show_predictions=True,
                )
            self._replay(run.turns)

    def _replay(self, turns: Sequence[Turn]) -> None:
        """Answer each grid as the class did, so that every one is scored before it is learnt."""
        self._replaying = turns
        try:
            for turn in turns:
                if (grid := self.labeller.current()) is None:
                    break
                if turn.picked is None:
                    self.labeller.skip(grid.token)
                    continue
                self.labeller.submit(
                    grid.token,
                    turn.positions(turn.picked),
                    stars=None if turn.stars is None else turn.positions(turn.stars),
                    accepted=turn.positions(turn.accepted),
                )
        finally:
            self._replaying = ()

    @property
    def _grids_before(self) -> int:
        return int(self.journal.value("turns_before", 0))

    def _plan(self, turn: int) -> Sequence[int]:
        number = max(0, turn - 1 - self._grids_before)
        if number < len(self._replaying):
            return self._replaying[number].shown
        return self._seeded_grid(number, self.journal.settings())

    def _seeded_grid(self, number: int, settings: Settings) -> Sequence[int]:
        rng = np.random.default_rng([settings.seed, number])
        rows = np.flatnonzero(self.labeller.collection.present)
        if self.faces and (rule := QUESTIONS.get(settings.looking_for)):
            return self.faces.mixed_example(rule, rows, settings.grid_size, rng).shown
        return draw(rows, settings.grid_size, rng)

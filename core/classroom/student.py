"""One student or participant: their file, their place in a round, and what they agreed to show."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from subsetlab.core.classroom import codes, trials
from subsetlab.core.classroom.class_folder import ClassPlan, Round
from subsetlab.core.classroom.images import ClassImages
from subsetlab.core.cycle.hints import hints_in
from subsetlab.core.cycle.loop import SharedModel, items_at
from subsetlab.core.cycle.record import OFF, Grid, Outcome, Settings
from subsetlab.core.errors import AccessError, InputError, StorageError, UnavailableError
from subsetlab.core.labelling.curves import Point, Verdict, verdict
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from subsetlab.core.workers import next_worker

FILE_NAME = "student.sqlite"
AWAY_AFTER_SECONDS = 30
METRIC = "set_accuracy"
ERASED = "Your data has been erased, so nothing more is saved."
SERVER_FAULT = "That could not be saved. Tell whoever runs this: their terminal says why."
_EARLIER_DEVICES = 4
_FORMAT_2_BATCH = 5

Stage = Literal["consent", "instructions", "grid", "end"]


class Score(NamedTuple):
    """The set accuracy of a grid's prediction, and of guessing."""

    match: float
    chance: float


class Batch(NamedTuple):
    """Answers that entered the class's model together."""

    name: str
    size: int


@dataclass(frozen=True)
class Identity:
    pseudonym: str
    device: str  # the digest of their browser's cookie, together with any id
    seed: int
    joined_at: float
    participant_id: str = ""  # from a study's link
    earlier_devices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sharing:
    picks: bool = False
    agreement: bool = False


@dataclass(frozen=True)
class Enrolment:
    """A student's part in a round: their grids are those with ids above ``after``."""

    round: int
    after: int
    rule: str


class Student:
    """Safe to share between threads. Nothing waits for a model while it holds ``lock``."""

    # Set by ``enrol``.
    enrolment: Enrolment
    round: Round
    labeller: Labeller

    def __init__(
        self, folder: Path, plan: Callable[[], ClassPlan], newcomer: Identity | None = None
    ) -> None:
        self.folder, self._plan = folder, plan
        self.lock = threading.RLock()
        self.closed = False
        self.seen_at = -float("inf")
        self.source: str | None = None  # the device that they were last heard from; never stored
        self.damaged: set[tuple[int, int]] = set()  # grids that cannot be read, by round and number
        self.database = Database(folder / FILE_NAME)
        self._journal = journal = Journal(self.database)  # for what belongs to no round
        try:
            # SQLite would keep up to 2 MB of each student's pages, which are never read again.
            self.database.read("PRAGMA cache_size = -128")
            if newcomer:
                journal.store(student=_write_identity(newcomer))
            self.identity = _read_identity(journal.value("student"))
            sharing = journal.value("sharing", {"picks": False, "agreement": False})
            self.sharing = Sharing(sharing["picks"], sharing["agreement"])
            self.wants_predictions: bool = journal.value("show_predictions", True)
            self._enrolments = [
                Enrolment(saved["round"], saved["after"], saved["rule"])
                for saved in journal.value("enrolments", [])
            ]
            self._consented = {event.detail["round"] for event in journal.events("consented")}
            # By round and number: after an undo, the same images come again as another grid.
            # Format 2 stored only that stars were sent, and not which.
            self._stars_sent: dict[tuple[int, ...], list[int] | None] = {
                tuple(event.detail["turn"]): event.detail.get("stars")
                for event in journal.events("predictions shown")
            }
            self.batches = {
                each["token"]: Batch(each["batch"], each.get("size", _FORMAT_2_BATCH))
                for each in (event.detail for event in journal.events("batched"))
            }
        except (KeyError, TypeError, ValueError, StorageError) as error:
            self.database.close()
            raise StorageError(f"{folder / FILE_NAME} cannot be used: {error}") from error

    @property
    def pseudonym(self) -> str:
        return self.identity.pseudonym

    @property
    def name(self) -> str:
        """Their id in a study, or else their pseudonym."""
        return self.identity.participant_id or self.pseudonym

    @property
    def personal_code(self) -> str:
        """What lets their id carry on in another browser. It changes each time it is used."""
        return codes.grouped(codes.personal_code(self.identity.device), 4, "-")

    @property
    def present(self) -> bool:
        return time.monotonic() - self.seen_at < AWAY_AFTER_SECONDS

    @property
    def blind(self) -> bool:
        """Whether predictions, and all that tells of them, are kept from this student's phone."""
        return not self._plan().predictions or self._learner() == OFF

    def enrolment_in(self, round_number: int) -> Enrolment | None:
        return next((part for part in self._enrolments if part.round == round_number), None)

    def enrol(
        self, round_number: int, images: ClassImages, rule: str, shared: SharedModel | None
    ) -> None:
        """Start a new cycle in this round. If they were in it already, their rule is kept."""
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            if enrolment is None:
                last = self.database.read("SELECT coalesce(max(id), 0) FROM grids")[0][0]
                enrolment = Enrolment(round_number, last, rule)
                saved = [
                    {"round": each.round, "after": each.after, "rule": each.rule}
                    for each in (*self._enrolments, enrolment)
                ]
                self._journal.store(enrolments=saved)
                self._enrolments.append(enrolment)
            self.enrolment, self.round = enrolment, self._plan().rounds[round_number - 1]
            if hasattr(self, "labeller"):
                self.labeller.close()
            self._images = images
            self.labeller = self._new_labeller(enrolment, images, shared)
            with suppress(UnavailableError):  # the room has warned of it
                self.labeller.hints.prepare(self._settings().hints, images.kind_for(images.setting))

    def stage(self) -> Stage:
        with self.in_use():
            if (study := self.round.study) is None:
                return "grid"
            if self.enrolment.round not in self._consented:
                return "consent"
            grids = self.labeller.journal.grids()
            if not grids:
                return "instructions" if study.instructions else "grid"
            return "end" if self.answered() >= study.length else "grid"

    def answered(self) -> int:
        """The number of the last grid answered in this round."""
        with self.lock:
            damaged = [] if self.closed else self.labeller.journal.damaged()
            return max([*(grid.number for grid in self.answered_grids()), *damaged], default=0)

    def current(self) -> Grid:
        """The grid to answer, at once. Its prediction may follow."""
        with self.in_use():
            if self.stage() in ("consent", "end"):
                raise InputError("There is no grid to answer now.")
            self.seen_at = time.monotonic()
            grid = self.labeller.current()
            assert grid, "a round always has images"
            return grid

    def may_see_stars(self, grid: Grid) -> bool:
        return self.wants_predictions and not self.blind and grid.shown.sampler != "attention"

    def grid_with_stars(self, token: str) -> Grid | None:
        """The open grid, if it has this token and its stars may be sent; otherwise None."""
        with self.in_use():
            grid = self.labeller.journal.open_grid()
            if grid and grid.token == token and self.may_see_stars(grid):
                return self.current()
            return None

    def record_stars_sent(self, grid: Grid) -> None:
        """Call before a phone is sent a grid's stars. They count as seen from then on."""
        with self.in_use():
            grid = self.labeller.journal.find(grid.token)
            if grid.prediction is None:
                return
            turn, positions = (self.enrolment.round, grid.number), _starred(grid)
            if self._stars_sent.get(turn) != positions:
                self._journal.record("predictions shown", turn=turn, stars=positions)
                self._stars_sent[turn] = positions

    def submit(self, token: str, positions: Sequence[int], **details: Any) -> Outcome:
        """Store an answer with the stars last sent for its grid, whatever the phone reports.

        An answer that was on its way when its round ended is kept in that round.
        """
        with self.in_use():
            labeller, round_number = self._labeller_of(token)
            study, grid = self._plan().rounds[round_number - 1].study, labeller.journal.find(token)
            if study and study.pick and len(items_at(grid.items, positions)) != study.pick:
                raise InputError(f"Pick exactly {study.pick}.")
            details |= {"stars": self._stars_seen(round_number, grid), "shown_at": grid.dealt_at}
            # One write to disk holds the answer and the next grid.
            with self.database.transaction():
                outcome = labeller.submit(token, positions, **details)
                if labeller is self.labeller and self.stage() == "grid":
                    self.current()
            return outcome

    def skip(self, token: str) -> None:
        with self.in_use():
            if not self.round.study and self._labeller_of(token)[0] is self.labeller:
                self.labeller.skip(token)

    def undo(self, token: str) -> None:
        with self.in_use():
            if not self.round.study:
                self.labeller.undo(token)

    def consent(self) -> None:
        with self.in_use():
            if self.round.study and self.enrolment.round not in self._consented:
                self._journal.record("consented", round=self.enrolment.round)
                self._consented.add(self.enrolment.round)

    def add_device(self, device: str) -> None:
        with self.in_use():
            earlier = [self.identity.device, *self.identity.earlier_devices][:_EARLIER_DEVICES]
            identity = replace(self.identity, device=device, earlier_devices=tuple(earlier))
            self._journal.store(student=_write_identity(identity))
            self.identity = identity

    def share(self, picks: bool, agreement: bool) -> None:
        with self.in_use():
            self._journal.store(sharing={"picks": picks, "agreement": agreement})
            self.sharing = Sharing(picks, agreement)

    def choose_predictions(self, shown: bool) -> None:
        with self.in_use():
            self._journal.store(show_predictions=shown)
            self.wants_predictions = shown

    def join_batch(self, token: str, batch: Batch) -> None:
        """Note that an answer has gone into the class's model, and with which others."""
        with self.lock:
            if not self.closed:
                self._journal.record("batched", token=token, batch=batch.name, size=batch.size)
                self.batches[token] = batch

    def scores(self) -> list[Score | None]:
        """One for each answered grid; None if it has no prediction, or its stars were accepted."""
        return [_score(grid) for grid in self.answered_grids()]

    def verdict(self) -> Verdict:
        return verdict([Point(grid) for grid in self.answered_grids()])

    def answered_grids(self) -> list[Grid]:
        """Those of this round, by number."""
        with self.lock:
            if self.closed:
                return []
            return self._undamaged(self.labeller.journal, self.enrolment, len(self._images.items))

    def finish_scoring(self, round_number: int, images: ClassImages, deadline: float) -> None:
        """Wait until a round's answered grids are scored, or ``time.monotonic()`` is past that."""
        with suppress(AccessError), self.errors_explained(), ExitStack() as cleanup:
            with self.in_use():
                if (enrolment := self.enrolment_in(round_number)) is None:
                    return
                labeller = self.labeller
                if enrolment != self.enrolment:
                    labeller = self._new_labeller(enrolment, images)
                    cleanup.enter_context(closing(labeller))
            for grid in labeller.journal.answered():
                if grid.prediction is None and grid.model_settings.learner != OFF:
                    labeller.scored(grid, max(0, deadline - time.monotonic()))

    def answers(self, round_number: int, images: int) -> list[Grid]:
        """Every answered grid of a round that has this many images, read again from the disk."""
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            if self.closed or enrolment is None:
                return []
            return self._undamaged(self._journal_of(enrolment), enrolment, images)

    def had_answered(self, round_number: int, by: float) -> bool:
        """Whether they have answered a grid of that round that was shown by that time."""
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            grids = self._journal_of(enrolment).grids() if enrolment else []
            return any(grid.answer and grid.dealt_at <= by for grid in grids)

    def close(self) -> None:
        """Drop their models, here and in the worker. An open tab is refused from now on."""
        with self.lock:
            self.closed = True
            if hasattr(self, "labeller"):
                self.labeller.close()
            self.database.close()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the lock for a student's request, unless they have been erased."""
        with self.lock, self.errors_explained():
            if self.closed:
                raise AccessError(ERASED)
            yield

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        """Put storage errors in words for a phone. The originals may name a folder."""
        try:
            yield
        except sqlite3.ProgrammingError:
            if self.closed:  # erased during a wait, which holds no lock
                raise AccessError(ERASED) from None
            raise
        except StorageError as error:
            if str(error) != SERVER_FAULT:
                logging.getLogger(__name__).error("A student's request failed: %s", error)
            raise StorageError(SERVER_FAULT) from None

    def _new_labeller(
        self, enrolment: Enrolment, images: ClassImages, shared: SharedModel | None = None
    ) -> Labeller:
        task = self._plan().rounds[enrolment.round - 1]
        return Labeller(
            images,
            self._journal_of(enrolment),
            partial(trials.grid_for, task, images, own_seed=self.identity.seed),
            self._settings,
            shared,
            with_baseline=False,  # no phone shows its curve
            worker=next_worker() if task.trains else None,
        )

    def _stars_seen(self, round_number: int, grid: Grid) -> list[int] | None:
        if (turn := (round_number, grid.number)) not in self._stars_sent:
            return None
        positions = self._stars_sent[turn]
        return _starred(grid) if positions is None else positions

    def _learner(self) -> str:
        return self.round.learner if self._plan().training and self.round.trains else OFF

    def _settings(self) -> Settings:
        return Settings(
            grid_size=self.round.grid_size,
            features=self._images.setting,
            learner=self._learner(),
            show_predictions=self.wants_predictions,
            hints=hints_in(self.round.words),
        )

    def _journal_of(self, enrolment: Enrolment) -> Journal:
        later = (part.after for part in self._enrolments if part.round > enrolment.round)
        return Journal(self.database, enrolment.after, min(later, default=None))

    def _labeller_of(self, token: str) -> tuple[Labeller, int]:
        """A cycle over the round that showed this grid, and that round's number."""
        uid = token.partition(".")[0]
        if any(grid.uid == uid for grid in self.labeller.journal.grids()):
            return self.labeller, self.enrolment.round
        for enrolment in self._enrolments:
            if any(grid.uid == uid for grid in self._journal_of(enrolment).grids()):
                return self._new_labeller(enrolment, self._images), enrolment.round
        raise InputError("That grid is not one of yours, so it was not saved.")

    def _undamaged(self, journal: Journal, enrolment: Enrolment, images: int) -> list[Grid]:
        """The answered grids, but for damaged ones, which are noted."""
        grids = journal.answered()
        invalid = {grid.number for grid in grids if not _shows_images(grid, images)}
        self.damaged |= {(enrolment.round, number) for number in (*journal.damaged(), *invalid)}
        return [grid for grid in grids if grid.number not in invalid]


def _write_identity(identity: Identity) -> dict[str, object]:
    return {
        "pseudonym": identity.pseudonym,
        "device": identity.device,
        "seed": identity.seed,
        "joined_at": identity.joined_at,
        "participant_id": identity.participant_id,
        "earlier_devices": list(identity.earlier_devices),
    }


def _read_identity(saved: dict[str, Any]) -> Identity:
    """Format 1 had no studies, and so neither ids nor a second device."""
    return Identity(
        pseudonym=saved["pseudonym"],
        device=saved["device"],
        seed=saved["seed"],
        joined_at=saved["joined_at"],
        participant_id=saved.get("participant_id", ""),
        earlier_devices=tuple(saved.get("earlier_devices", ())),
    )


def _starred(grid: Grid) -> list[int]:
    return [at for at, item in enumerate(grid.items) if item in grid.predicted]


def _score(grid: Grid) -> Score | None:
    point = Point(grid)
    return Score(point.score(METRIC), point.chance(METRIC)) if point.on_main_curve else None


def _shows_images(grid: Grid, images: int) -> bool:
    items = grid.items
    return len(set(items)) == len(items) and min(items) >= 0 and max(items) < images

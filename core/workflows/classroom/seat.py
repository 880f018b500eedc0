"""One student: their file, their model, and what they have agreed to show."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from subsetlab.core.errors import AccessError, StorageError
from subsetlab.core.storage.class_folder import ClassPlan
from subsetlab.core.storage.database import Database
from subsetlab.core.storage.grids import Grid
from subsetlab.core.storage.journal import Journal, Outcome
from subsetlab.core.storage.round_journal import RecentJournal, RoundJournal, last_grid_id
from subsetlab.core.storage.settings import Settings
from subsetlab.core.workflows.classroom.images import ClassImages
from subsetlab.core.workflows.labelling import Labeller

FILE_NAME = "student.sqlite"
AWAY_AFTER_SECONDS = 15
# A whole class would retune its C at the same moments, which costs more than all its training.
SVMOS_C = 10.0
ERASED = "Your data has been erased, so nothing more is saved."
SERVER_FAULT = "That could not be saved. Tell the lecturer, whose terminal says why."


@dataclass(frozen=True)
class Student:
    pseudonym: str
    device: str  # the digest of their browser's cookie
    seed: int
    joined_at: float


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


class Seat:
    labeller: "StudentLabeller"  # set by ``enrol``

    def __init__(
        self, folder: Path, plan: Callable[[], ClassPlan], newcomer: Student | None = None
    ) -> None:
        self.folder, self.plan = folder, plan
        self.lock = threading.RLock()
        self.closed = False
        self.heard_at = -float("inf")
        self.database = Database(folder / FILE_NAME)
        self._values = values = Journal(self.database)
        try:
            # SQLite would keep up to 2 MB of each student's pages, which are never read again.
            self.database.read("PRAGMA cache_size = -128")
            if newcomer:
                values.store(student=asdict(newcomer))
            self.student = Student(**values.value("student"))
            self.sharing = Sharing(**values.value("sharing", {}))
            self.show_predictions: bool = values.value("show_predictions", True)
            self._enrolments = [Enrolment(**saved) for saved in values.value("enrolments", [])]
        except (TypeError, ValueError, StorageError) as error:
            self.database.close()
            raise StorageError(f"{folder / FILE_NAME} cannot be used: {error}") from error

    @property
    def pseudonym(self) -> str:
        return self.student.pseudonym

    @property
    def present(self) -> bool:
        return time.monotonic() - self.heard_at < AWAY_AFTER_SECONDS

    def enrolment(self, round_number: int) -> Enrolment | None:
        return next((part for part in self._enrolments if part.round == round_number), None)

    def enrol(self, round_number: int, images: ClassImages, rule: str) -> None:
        """Move to a round, or back into it after a restart, which keeps the rule dealt then."""
        with self.lock:
            enrolment = self.enrolment(round_number)
            if enrolment is None:
                enrolment = Enrolment(round_number, last_grid_id(self.database), rule)
                self._values.store(enrolments=[*map(asdict, [*self._enrolments, enrolment])])
                self._enrolments.append(enrolment)
                if hasattr(self, "labeller"):
                    self.labeller.finish(enrolment.after)
            self.labeller = StudentLabeller(self, images, enrolment)

    def current(self) -> tuple["StudentLabeller", Grid]:
        with self.in_use():
            self.heard_at = time.monotonic()
            grid = self.labeller.current()
            assert grid, "a round always has images"
            return self.labeller, grid

    def share(self, sharing: Sharing) -> None:
        with self.in_use():
            self._values.store(sharing=asdict(sharing))
            self.sharing = sharing

    def choose_predictions(self, shown: bool) -> None:
        with self.in_use():
            self._values.store(show_predictions=shown)
            self.show_predictions = shown

    def scores(self) -> list[float | None]:
        with self.lock:
            return [] if self.closed else self.labeller.journal.scores()

    def recent(self) -> list[Grid]:
        """The latest answered grids of this round."""
        with self.lock:
            return [] if self.closed else self.labeller.journal.answered()

    def journal_of(self, enrolment: Enrolment) -> Journal:
        """Every grid of one round."""
        later = (part.after for part in self._enrolments if part.round > enrolment.round)
        return RoundJournal(self.database, enrolment.after, min(later, default=None))

    def close(self) -> None:
        """Drop everything held in memory. A tab that is still open is refused from now on."""
        with self.lock:
            self.closed = True
            if hasattr(self, "labeller"):
                self.labeller.close()
            self.database.close()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For whatever a student sets off. A storage error may name a folder, so it is logged."""
        with self.lock:
            if self.closed:
                raise AccessError(ERASED)
            try:
                yield
            except StorageError as error:
                if str(error) != SERVER_FAULT:
                    logging.getLogger(__name__).error("A student's request failed: %s", error)
                raise StorageError(SERVER_FAULT) from None


class StudentLabeller(Labeller):
    """A student's labelling in one round, on the lecturer's settings."""

    journal: RecentJournal
    collection: ClassImages

    def __init__(self, seat: Seat, images: ClassImages, enrolment: Enrolment) -> None:
        super().__init__(images, RecentJournal(seat.database, enrolment.after), self._next_items)
        self._seat, self.lock = seat, seat.lock
        self.enrolment = enrolment
        self.round = seat.plan().rounds[enrolment.round - 1]

    @property
    def settings(self) -> Settings:
        seed = self.round.seed
        return Settings(
            looking_for=self.enrolment.rule or self.round.prompt,
            grid_size=self.round.grid_size,
            features=self.collection.setting,
            learner=self.round.learner if self._seat.plan().training else "off",
            C=SVMOS_C if self.round.learner == "svmos" else None,
            show_predictions=self._seat.show_predictions,
            seed=seed if self.round.same_grids else seed + self._seat.student.seed,
        )

    @property
    def blind(self) -> bool:
        plan = self._seat.plan()
        return not (plan.predictions and plan.training)

    def change_settings(self, **changes: Any) -> None:
        if set(changes) != {"show_predictions"}:
            raise AccessError("Only the lecturer can change the class's settings.")
        self._seat.choose_predictions(bool(changes["show_predictions"]))

    def submit(self, *answer: Any, **details: Any) -> Outcome:
        with self._seat.in_use():
            return super().submit(*answer, **details)

    def skip(self, token: str) -> None:
        with self._seat.in_use():
            super().skip(token)

    def undo(self, token: str) -> None:
        with self._seat.in_use():
            if self.journal.until is None:  # a finished round would never show the grid again
                super().undo(token)

    def finish(self, last_grid: int) -> None:
        """The round is over, though an answer already on its way is still taken."""
        self.journal.until = last_grid
        super().forget()

    def close(self) -> None:
        super().forget()
        self.record = self.journal = RecentJournal(self.journal.database, self.journal.after)

    def _next_items(self, _turn: int) -> Sequence[int]:
        # The labeller's own count of turns stops growing once old grids leave memory.
        shown = (grid.number for grid in self.journal.grids() if grid.state != "withdrawn")
        number, seed = 1 + max(shown, default=0), self.settings.seed
        count, size = len(self.collection.items), self.round.grid_size
        items = np.random.default_rng([seed, number]).choice(count, size, replace=False)
        order = np.random.default_rng([seed, number, self._seat.student.seed])
        return order.permutation(items).tolist()


def newcomer(pseudonym: str, device: str) -> Student:
    return Student(pseudonym, device, 1 + secrets.randbelow(10**9), time.time())

"""One student or participant: their file, their place in a round, and what they agreed to show."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from subsetlab.core.classroom import trials
from subsetlab.core.classroom.class_folder import ClassPlan, Round
from subsetlab.core.classroom.images import ClassImages
from subsetlab.core.cycle.loop import SharedModel
from subsetlab.core.cycle.record import OFF, Grid, Outcome, Settings
from subsetlab.core.errors import AccessError, InputError, StorageError
from subsetlab.core.labelling.curves import Point, Verdict, verdict
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal

FILE_NAME = "student.sqlite"
AWAY_AFTER_SECONDS = 30
METRIC = "set_accuracy"
# Old grids leave memory and the model, so that a submit costs the same however long a round runs.
KEPT_GRIDS, DROPPED_AT_ONCE = 40, 20
# A whole class would retune its C at the same moments, which costs more than all its training.
FIXED_C = {"svmos": 10.0}
# The class trains in one queue. Past these seconds, the student's last model predicts a grid.
PATIENCE = 0.2
ERASED = "Your data has been erased, so nothing more is saved."
SERVER_FAULT = "That could not be saved. Tell whoever runs this: their terminal says why."
_EARLIER_DEVICES = 4

Stage = Literal["consent", "instructions", "grid", "end"]


class Score(NamedTuple):
    """The set accuracy of a grid's prediction, and of guessing."""

    match: float
    chance: float


@dataclass(frozen=True)
class Identity:
    pseudonym: str
    device: str  # the digest of their browser's cookie, together with any id
    seed: int
    joined_at: float
    participant_id: str = ""  # from a study's link
    earlier_devices: Sequence[str] = ()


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
        self.heard_at = -float("inf")
        self.damaged: set[tuple[int, int]] = set()  # grids that cannot be read, by round and number
        self.database = Database(folder / FILE_NAME)
        self._values = values = Journal(self.database)
        try:
            # SQLite would keep up to 2 MB of each student's pages, which are never read again.
            self.database.read("PRAGMA cache_size = -128")
            if newcomer:
                values.store(student=asdict(newcomer))
            self.identity = Identity(**values.value("student"))
            self.sharing = Sharing(**values.value("sharing", {}))
            self.wants_predictions: bool = values.value("show_predictions", True)
            self._enrolments = [Enrolment(**saved) for saved in values.value("enrolments", [])]
            self._consented = {event.detail["round"] for event in values.events("consented")}
            # By round and number: after an undo, the same images come again as another grid.
            self._marked = {tuple(e.detail["turn"]) for e in values.events("predictions shown")}
            self.batches = {e.detail["token"]: e.detail["batch"] for e in values.events("batched")}
        except (KeyError, TypeError, ValueError, StorageError) as error:
            self.database.close()
            raise StorageError(f"{folder / FILE_NAME} cannot be used: {error}") from error

    @property
    def pseudonym(self) -> str:
        return self.identity.pseudonym

    @property
    def name(self) -> str:
        """As the export knows them."""
        return self.identity.participant_id or self.pseudonym

    @property
    def present(self) -> bool:
        return time.monotonic() - self.heard_at < AWAY_AFTER_SECONDS

    @property
    def blind(self) -> bool:
        """Whether predictions, and all that tells of them, are kept from this student's phone."""
        return not self._plan().predictions or self._learner() == OFF

    def enrolment_in(self, round_number: int) -> Enrolment | None:
        return next((part for part in self._enrolments if part.round == round_number), None)

    def enrol(
        self, round_number: int, images: ClassImages, rule: str, shared: SharedModel | None
    ) -> None:
        """Move to a round, or back into it after a restart, which keeps the rule dealt then."""
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            if enrolment is None:
                last = self.database.read("SELECT coalesce(max(id), 0) FROM grids")[0][0]
                enrolment = Enrolment(round_number, last, rule)
                self._values.store(enrolments=[*map(asdict, [*self._enrolments, enrolment])])
                self._enrolments.append(enrolment)
            self.enrolment, self.round = enrolment, self._plan().rounds[round_number - 1]
            self._images, self._shared = images, shared
            self._earlier_scores: list[Score | None] = []
            self._label_after(enrolment.after)
            self._drop_old_grids()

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
            journal = self.labeller.journal
            numbers = (
                () if self.closed else (*(g.number for g in self.recent()), *journal.damaged())
            )
            return max(numbers, default=0)

    def current(self) -> Grid:
        """The grid to answer, dealt if need be."""
        with self.in_use():
            if self.stage() in ("consent", "end"):
                raise InputError("There is no grid to answer now.")
            self.heard_at = time.monotonic()
            self._drop_old_grids()
            grid = self.labeller.current()
            assert grid, "a round always has images"
            return grid

    def show_predictions(self, grid: Grid) -> bool:
        """Whether this grid's predictions may be sent. If so, they count as seen from now on."""
        with self.in_use():
            asked = grid.deal.sampler != "attention" and self.wants_predictions
            shown = asked and not self.blind and grid.deal.scores is not None
            if shown and (turn := (self.enrolment.round, grid.number)) not in self._marked:
                self._values.record("predictions shown", turn=turn)
                self._marked.add(turn)
            return shown

    def submit(self, token: str, positions: Sequence[int], **details: Any) -> Outcome:
        """An answer that was on its way when its round ended is still kept, in that round."""
        with self.in_use():
            labeller, round_number = self._holder_of(token)
            task = self._plan().rounds[round_number - 1]
            grid, wanted = labeller.journal.find(token), task.study and task.study.pick
            if wanted and len(set(map(repr, positions))) != wanted:
                raise InputError(f"Pick exactly {wanted}.")
            marked = (round_number, grid.number) in self._marked
            details |= {} if marked else {"accepted": ()}
            details |= {"predictions_shown": marked, "shown_at": grid.dealt_at}
            # With no model to wait for, one write to disk holds the answer and the next grid.
            at_once = labeller is self.labeller and self._learner() == OFF
            with self.database.transaction() if at_once else nullcontext():
                outcome = labeller.submit(token, positions, **details)
                if at_once and self.stage() == "grid":
                    self.current()
            return outcome

    def skip(self, token: str) -> None:
        with self.in_use():
            if not self.round.study and self._holder_of(token)[0] is self.labeller:
                self.labeller.skip(token)

    def undo(self, token: str) -> None:
        with self.in_use():
            if not self.round.study:
                self.labeller.undo(token)

    def consent(self) -> None:
        with self.in_use():
            if self.round.study and self.enrolment.round not in self._consented:
                self._values.record("consented", round=self.enrolment.round)
                self._consented.add(self.enrolment.round)

    def add_device(self, device: str) -> None:
        with self.in_use():
            earlier = [self.identity.device, *self.identity.earlier_devices][:_EARLIER_DEVICES]
            identity = replace(self.identity, device=device, earlier_devices=earlier)
            self._values.store(student=asdict(identity))
            self.identity = identity

    def share(self, picks: bool, agreement: bool) -> None:
        with self.in_use():
            self._values.store(sharing=asdict(Sharing(picks, agreement)))
            self.sharing = Sharing(picks, agreement)

    def choose_predictions(self, shown: bool) -> None:
        with self.in_use():
            self._values.store(show_predictions=shown)
            self.wants_predictions = shown

    def join_batch(self, token: str, batch: str) -> None:
        """Note that an answer has gone into the class's model, and with which others."""
        with self.lock:
            if not self.closed:
                self._values.record("batched", token=token, batch=batch)
                self.batches[token] = batch

    def scores(self) -> list[Score | None]:
        """For every answered grid; None where there was no model, or its stars were accepted."""
        with self.lock:
            return [] if self.closed else [*self._earlier_scores, *map(_score, self.recent())]

    def verdict(self) -> Verdict:
        return verdict([Point(grid) for grid in self.recent()])

    def recent(self) -> list[Grid]:
        """The latest answered grids of this round."""
        with self.lock:
            if self.closed:
                return []
            return self._sound(self.labeller.journal, self.enrolment, len(self._images.items))

    def answers(self, round_number: int, images: int) -> list[Grid]:
        """Every answered grid of a round that has this many images, read again from the disk."""
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            if self.closed or enrolment is None:
                return []
            return self._sound(self._journal_of(enrolment), enrolment, images)

    def had_answered(self, round_number: int, by: float) -> bool:
        with self.lock:
            enrolment = self.enrolment_in(round_number)
            grids = self._journal_of(enrolment).grids() if enrolment else []
            return any(grid.answer and grid.dealt_at <= by for grid in grids)

    def close(self) -> None:
        """Drop everything held in memory. A tab that is still open is refused from now on."""
        with self.lock:
            self.closed = True
            if hasattr(self, "labeller"):
                self._label_after(self.enrolment.after)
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

    def _label_after(self, grid_id: int) -> None:
        """Start the cycle anew, on the grids that follow this one."""
        if hasattr(self, "labeller"):
            self.labeller.forget()
        self.labeller = Labeller(
            self._images,
            Journal(self.database, grid_id),
            partial(trials.deal, self.round, self._images, own_seed=self.identity.seed),
            self._settings,
            self._shared,
        )
        self.labeller.with_svmos = False  # no phone shows its curve
        self.labeller.patience = PATIENCE

    def _drop_old_grids(self) -> None:
        grids = self.labeller.journal.grids()
        spare = max((grid.number for grid in grids), default=0) - 1 - KEPT_GRIDS
        if old := [grid for grid in grids if grid.number <= spare - spare % DROPPED_AT_ONCE]:
            self._earlier_scores += [_score(grid) for grid in old if grid.state == "answered"]
            self._label_after(old[-1].id)

    def _learner(self) -> str:
        return self.round.learner if self._plan().training and self.round.trains else OFF

    def _settings(self) -> Settings:
        return Settings(
            grid_size=self.round.grid_size,
            features=self._images.setting,
            learner=self._learner(),
            C=FIXED_C.get(self.round.learner),
            show_predictions=self.wants_predictions,
        )

    def _journal_of(self, enrolment: Enrolment) -> Journal:
        later = (part.after for part in self._enrolments if part.round > enrolment.round)
        return Journal(self.database, enrolment.after, min(later, default=None))

    def _holder_of(self, token: str) -> tuple[Labeller, int]:
        """The cycle that dealt this grid, and its round's number."""
        uid = token.partition(".")[0]
        if any(grid.uid == uid for grid in self.labeller.journal.grids()):
            return self.labeller, self.enrolment.round
        for enrolment in self._enrolments[-2:-1]:
            journal = self._journal_of(enrolment)
            if any(grid.uid == uid for grid in journal.grids()):
                return Labeller(self._images, journal), enrolment.round
        raise InputError("The class has moved on, so that grid was not saved.")

    def _sound(self, journal: Journal, enrolment: Enrolment, images: int) -> list[Grid]:
        """The answered grids, but for damaged ones, which are noted."""
        grids = journal.answered()
        odd = {grid.number for grid in grids if not _shows_images(grid, images)}
        self.damaged |= {(enrolment.round, number) for number in (*journal.damaged(), *odd)}
        return [grid for grid in grids if grid.number not in odd]


def _score(grid: Grid) -> Score | None:
    point = Point(grid)
    return Score(point.score(METRIC), point.chance(METRIC)) if point.on_main_curve else None


def _shows_images(grid: Grid, images: int) -> bool:
    items = grid.deal.items
    return len(set(items)) == len(items) and min(items) >= 0 and max(items) < images

"""The class itself: who is in it, what they are asked to do, and what is kept of them."""

import logging
import secrets
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from subsetlab.core.errors import AccessError, InputError, LimitError, StorageError
from subsetlab.core.learners.live import LEARNERS
from subsetlab.core.storage.class_folder import ClassFolder, ClassPlan, Pictures, Round
from subsetlab.core.storage.settings import MAX_PROMPT, MIN_GRID
from subsetlab.core.storage.spreadsheet import csv_bytes
from subsetlab.core.workflows.classroom import codes
from subsetlab.core.workflows.classroom.images import ClassImages, open_images
from subsetlab.core.workflows.classroom.pooling import Pool
from subsetlab.core.workflows.classroom.pseudonyms import new_pseudonym
from subsetlab.core.workflows.classroom.seat import SERVER_FAULT, Seat, newcomer
from subsetlab.core.workflows.classroom.throttle import Throttle
from subsetlab.core.workflows.exporting import CHOICE_COLUMNS, choice_rows

MAX_PLACES, MAX_CLASS_GRID, MAX_RULES, MAX_SEED = 200, 36, 12, 999_999
WRONG_CODES, SECONDS_PER_CODE = 10, 6
SWITCHES = ("predictions", "training", "joining", "places")
_log = logging.getLogger(__name__)


class Room:
    plan: ClassPlan

    def __init__(self, folder: ClassFolder) -> None:
        self.warnings: list[str] = []
        self._folder = folder
        self._lock = threading.RLock()
        self._throttle = Throttle(WRONG_CODES, SECONDS_PER_CODE)
        self._connections: Counter[int] = Counter()
        self._opened: dict[Pictures | None, ClassImages] = {}
        self._seats: dict[str, Seat] = {}  # replaced, never changed, so it is read without the lock
        self._save(folder.plan() or _new_plan())
        self._load_seats()
        try:
            self._begin()
        except StorageError as error:
            if self.round.pictures is None:
                raise
            self.warnings.append(f"{error} A new round has begun, with the drawn faces.")
            self.start_round(Round(new_seed()))

    @property
    def round(self) -> Round:
        return self.plan.rounds[-1]

    @property
    def seats(self) -> list[Seat]:
        """In the order of joining, which is the only order that students are ever put in."""
        return list(self._seats.values())

    def seat(self, device: str | None) -> Seat | None:
        return self._seats.get(codes.digest(device)) if device else None

    def pulse(self, device: str | None) -> str:
        """Changes whenever this phone should draw its page again."""
        if seat := self.seat(device):
            seat.heard_at = time.monotonic()
        return f"{self._version}.{seat is not None:d}.{self._connections[_slot(device)]}"

    def connected(self, device: str | None) -> None:
        """A phone that wakes has a new session, whose buttons are dead until it draws again."""
        self._connections[_slot(device)] += 1

    def join(self, device: str, code: str, address: str) -> Seat:
        if not self.seat(device) and not self._throttle.guess(
            address, codes.matches(code, self.plan.code)
        ):
            raise AccessError("That is not this class's code. Check it on the lecturer's screen.")
        with self._lock:
            if seat := self.seat(device):
                return seat
            if not self.plan.joining:
                raise AccessError("The lecturer has closed this class to newcomers.")
            if len(self._seats) >= self.plan.places:
                raise LimitError(
                    f"The class is full: it has {self.plan.places} places. Tell the lecturer."
                )
            return self._admit(codes.digest(device))

    def switch(self, **changes: Any) -> None:
        """Change what takes effect at once, within the round."""
        if unknown := set(changes) - set(SWITCHES):
            raise InputError(f"A class has no switch called {min(unknown)!r}.")
        if not 1 <= changes.get("places", 1) <= MAX_PLACES:
            raise LimitError(f"A class has 1 to {MAX_PLACES} places.")
        with self._lock:
            self._save(replace(self.plan, **changes))

    def new_code(self) -> None:
        with self._lock:
            self._save(replace(self.plan, code=codes.new_code(codes.JOIN_CODE_LENGTH)))

    def start_round(self, task: Round) -> None:
        """Earlier rounds stay, for export, until their students or the class are erased."""
        rules = tuple(dict.fromkeys(rule.strip() for rule in task.rules if rule.strip()))
        task = replace(task, prompt=task.prompt.strip() or Round().prompt, rules=rules)
        with self._lock:
            _check(task, len(self._images(task.pictures).items))
            # A round that nobody was in is only being set up.
            kept = self.plan.rounds if self._seats else self.plan.rounds[:-1]
            self._save(replace(self.plan, rounds=(*kept, task)))
            self._begin()

    def erase(self, seat: Seat) -> None:
        """Remove a student for good: from the disk, from memory and from the pooled model."""
        with self._lock:
            if seat not in self.seats:
                return
            seat.close()
            try:
                self._folder.erase(seat.folder)
            except StorageError as error:
                _log.error("%s Delete %s by hand.", error, seat.folder)
                raise StorageError(SERVER_FAULT) from None
            finally:
                self._seats = {key: other for key, other in self._seats.items() if other != seat}
                self.pool = self._new_pool()
            if self.plan.exported:
                count = self.plan.erased_since_export + 1
                self.plan = replace(self.plan, erased_since_export=count)
                with suppress(StorageError):  # the erasure itself has succeeded
                    self._save(self.plan, seen=False)

    def start_new_class(self) -> None:
        """Erase every student and every round. The old code stops working."""
        with self._lock:
            for seat in self.seats:
                seat.close()
            self._seats, self.warnings = {}, []
            for student in self._folder.students():
                self._folder.erase(student)
            self._save(replace(_new_plan(), places=self.plan.places))
            self._begin()

    def export(self, round_number: int) -> bytes:
        """One row for each item shown in a round. It is never written to the server's disk."""
        if not 1 <= round_number <= len(self.plan.rounds):
            raise InputError(f"This class has no round {round_number}.")
        with self._lock:
            items = self._images(self.plan.rounds[round_number - 1].pictures).named_items
            self._save(replace(self.plan, exported=True, erased_since_export=0), seen=False)
        rows: list[tuple[object, ...]] = []
        for seat in sorted(self.seats, key=lambda seat: seat.pseudonym):
            with seat.lock:
                if not seat.closed and (part := seat.enrolment(round_number)):
                    choices = choice_rows(seat.pseudonym, seat.journal_of(part), items)
                    rows += [(*row, part.rule) for row in choices]
        return csv_bytes((*CHOICE_COLUMNS, "rule"), rows)

    def close(self) -> None:
        for seat in self.seats:
            seat.close()
        for images in self._opened.values():
            images.close()

    def _save(self, plan: ClassPlan, seen: bool = True) -> None:
        self._folder.save_plan(plan)
        self.plan = plan
        if seen:
            self._version = secrets.token_hex(4)

    def _load_seats(self) -> None:
        seats = []
        for folder in self._folder.students():
            try:
                seats.append(Seat(folder, lambda: self.plan))
            except StorageError as error:
                _log.warning("%s", error)
                self.warnings.append(
                    "A student's file is damaged, and is left out. Starting a new class erases it."
                )
        seats.sort(key=lambda seat: seat.student.joined_at)
        self._seats = {seat.student.device: seat for seat in seats}

    def _admit(self, device: str) -> Seat:
        student = newcomer(new_pseudonym({seat.pseudonym for seat in self.seats}), device)
        folder, seat = self._folder.new_student(), None
        try:
            seat = Seat(folder, lambda: self.plan, student)
            self._enrol(seat)
        except StorageError as error:
            _log.error("A student could not join: %s", error)
            if seat:
                seat.close()
            self._folder.erase(folder)
            raise StorageError(SERVER_FAULT) from None
        self._seats = {**self._seats, device: seat}
        return seat

    def _begin(self) -> None:
        self.images = self._images(self.round.pictures)
        self.images.work(self.images.setting)
        for seat in self.seats:
            self._enrol(seat)
        self.pool = self._new_pool()
        self._version = secrets.token_hex(4)

    def _enrol(self, seat: Seat) -> None:
        """With a rule picked at random from those that the fewest students have."""
        number, rules = len(self.plan.rounds), self.round.rules
        dealt = Counter(part.rule for other in self.seats if (part := other.enrolment(number)))
        fewest = min((dealt[rule] for rule in rules), default=0)
        rule = secrets.choice([rule for rule in rules if dealt[rule] == fewest] or [""])
        seat.enrol(number, self.images, rule)

    def _images(self, pictures: Pictures | None) -> ClassImages:
        if pictures not in self._opened:
            self._opened[pictures] = open_images(pictures, self._folder.path)
        return self._opened[pictures]

    def _new_pool(self) -> Pool:
        return Pool(lambda: [seat.recent() for seat in self.seats], self.images)


def new_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


def _slot(device: str | None) -> int:
    """Bounded however many visitors come. Two in one slot only redraw once more than needed."""
    return hash(device) % 65_536


def _new_plan() -> ClassPlan:
    return ClassPlan(codes.new_code(codes.JOIN_CODE_LENGTH), (Round(new_seed()),))


def _check(task: Round, images: int) -> None:
    if not MIN_GRID <= task.grid_size <= MAX_CLASS_GRID:
        raise LimitError(f"A class's grid holds {MIN_GRID} to {MAX_CLASS_GRID} images.")
    if task.grid_size > images:
        raise InputError(f"Grids of {task.grid_size} need more images than the {images} there are.")
    if len(task.rules) > MAX_RULES:
        raise LimitError(f"At most {MAX_RULES} rules can be dealt.")
    if max(map(len, (task.prompt, *task.rules))) > MAX_PROMPT:
        raise LimitError(f"A prompt or a rule has at most {MAX_PROMPT} characters.")
    if not 0 <= task.seed <= MAX_SEED:
        raise InputError(f"The seed is a whole number from 0 to {MAX_SEED:,}.")
    if task.learner not in LEARNERS:
        raise InputError(f"Unknown learner {task.learner!r}: choose from {', '.join(LEARNERS)}.")

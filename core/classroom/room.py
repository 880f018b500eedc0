"""The class itself: who is in it, what they are asked to do, and what is kept of them."""

import logging
import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.access import Throttle, source_of
from subsetlab.core.classroom.answers import CLASS_COLUMNS, answer_table
from subsetlab.core.classroom.class_folder import ClassFolder, ClassPlan, Pictures, Round
from subsetlab.core.classroom.class_model import Answered, ClassModel, batched_answers
from subsetlab.core.classroom.images import ClassImages, import_pictures, open_images
from subsetlab.core.classroom.student import SERVER_FAULT, Identity, Student
from subsetlab.core.classroom.study_file import (
    MAX_GRID,
    MAX_PLACES,
    MAX_SEED,
    Study,
    StudyError,
    line_of,
    parse_study,
    read_study,
)
from subsetlab.core.cycle.hints import MAX_HINTS, hints_in
from subsetlab.core.cycle.record import MAX_PROMPT, MIN_GRID
from subsetlab.core.cycle.training import Trained, warm_up
from subsetlab.core.errors import (
    AccessError,
    InputError,
    LimitError,
    StorageError,
    UnavailableError,
)
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.learners import registry
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.paths import data_home
from subsetlab.core.spreadsheet import frame_csv
from subsetlab.core.workers import POOL

MAX_RULES, MAX_ID = 12, 100
WRONG_CODES, SECONDS_PER_CODE = 10, 6
_LONGEST_EXPORT_WAIT_SECONDS = 60  # a learner that hangs must not withhold the answers
_WRONG_CODE = "That is not the right code. Check it where you were given it."
_WRONG_PERSONAL_CODE = "That is not the personal code of this id."
SWITCHES = ("predictions", "training", "joining", "places", "shared_address")
# What platforms leave in a link that they have not filled in: {{%PID%}}, %SURVEY_CODE%, [ID], XXXX.
# U+FFFD is what remains of one that begins like an escape, such as %DEVICE%.
_PLACEHOLDER = re.compile(r"[{}\ufffd]|%.*%|^(\[.*\]|<.*>|\$.*|X{3,}|null|undefined)$")
_log = logging.getLogger(__name__)


class IdInUseError(AccessError):
    """The id has begun in another browser, and its personal code is needed."""


class Room:
    plan: ClassPlan

    def __init__(self, path: Path | None = None) -> None:
        load_learner_files()  # a round may use one of their learners
        self.folder = ClassFolder(path or data_home() / "classroom")
        self.study_folder = Path.cwd()  # where a study's images are looked for
        self.draft: str | None = None  # a study's text, as it is being edited on the board
        self._warnings: list[str] = []
        self._lock = threading.RLock()
        self._throttle = Throttle(WRONG_CODES, SECONDS_PER_CODE)
        self._opened: dict[Pictures | str, ClassImages] = {}
        # In the order of joining, which is the only order that students are ever put in.
        # Both are replaced, never changed, so they are read without the lock.
        self.students: list[Student] = []
        self._by_device: dict[str, Student] = {}
        try:
            self._save(self.folder.plan() or _new_plan())
            self._load_students()
            self._resume_round()
            if self._shares_model and any(student.batches for student in self.students):
                self.model.up_to_date()  # so that the first to join starts from it
        except BaseException:
            self.close()
            raise

    @property
    def round(self) -> Round:
        return self.plan.rounds[-1]

    @property
    def learns_together(self) -> bool:
        """Whether students' models start from the class's: not with rules, nor in a study."""
        task = self.round
        return task.learner == registry.DEFAULT and not task.rules and not task.study

    @property
    def _shares_model(self) -> bool:
        return self.learns_together and self.plan.training

    def round_numbered(self, number: int) -> Round:
        if not 1 <= number <= len(self.plan.rounds):
            raise InputError(f"This class has no round {number}.")
        return self.plan.rounds[number - 1]

    def start_workers(self) -> None:
        """Return once every worker is ready to fit a student's model, if this round has any."""
        if self.round.trains:
            warm_up(POOL, baseline=False)

    def warnings(self) -> list[str]:
        damaged = [
            f"Grid {grid} of {student.name} in round {number} is damaged, and is left out."
            for student in self.students
            for number, grid in sorted(student.damaged)
        ]
        outdated = [
            f"Your download of round {number} holds someone who has since been erased. Delete "
            "that file, and download the round again."
            for number in self.plan.outdated_downloads
        ]
        return [*dict.fromkeys(self._warnings), *damaged, *outdated]

    def join_link(self, address: str) -> str:
        """The link to join by. A study's ends in ``name=``, to be followed by a person's id."""
        name = self.round.study and self.round.study.id_parameter
        return f"{address}/join?code={self.plan.code}" + (f"&{name}=" if name else "")

    def participant_id(self, parameters: Mapping[str, str]) -> str:
        """The id in a link's query, or empty.

        If this round asks for none, an earlier study's parameter still finds its participant.
        """
        name = self.round.study.id_parameter if self.round.study else ""
        earlier = [task.study.id_parameter for task in reversed(self.plan.rounds) if task.study]
        names = [name] if name else filter(None, earlier)
        given = next((parameters[each] for each in names if each in parameters), "").strip()
        # A platform's placeholder, left unfilled, would make everyone the same participant.
        if (name and given in ("", name)) or _PLACEHOLDER.search(given):
            raise InputError(
                f"This link lacks your id{name and f' ({name})'}. Go back to where you were "
                "invited, and open the study from there."
            )
        if len(given) > MAX_ID or not given.isprintable():
            raise InputError(f"An id has at most {MAX_ID} characters, on one line.")
        return given

    def student(self, device: str | None, participant_id: str = "") -> Student | None:
        return self._by_device.get(_key(device, participant_id)) if device else None

    def version(self, student: Student | None) -> str:
        """Text that changes when the phone should reload its screen. Marks the student present."""
        if student:
            student.seen_at = time.monotonic()
        return f"{self._version}.{student is not None:d}"

    def join(
        self, device: str, code: str, address: str, participant_id: str = "", personal: str = ""
    ) -> Student:
        """The student for this browser and id, new if need be. Joining a study is consent to it.

        An id that has begun in another browser also needs its ``personal`` code.
        """
        key = _key(device, participant_id)
        if key not in self._by_device:
            self._throttle.check(address, code, self.plan.code, _WRONG_CODE)
        with self._lock:
            student = (
                self._by_device.get(key)
                or self._resume(key, participant_id, personal, address)
                or self._admit(key, participant_id)
            )
            student.source = source_of(address)
            student.consent()
            return student

    def switch(self, **changes: Any) -> None:
        """Change what takes effect at once, within the round."""
        if unknown := set(changes) - set(SWITCHES):
            raise InputError(f"A class has no switch called {min(unknown)!r}.")
        if not 1 <= changes.get("places", 1) <= MAX_PLACES:
            raise LimitError(f"A class has 1 to {MAX_PLACES:,} places, not {changes['places']:,}.")
        with self._lock:
            self._save(replace(self.plan, **changes))

    def new_code(self) -> None:
        with self._lock:
            self._save(replace(self.plan, code=codes.new_code(codes.JOIN_CODE_LENGTH)))

    def start_round(self, task: Round, any_seed: bool = False) -> None:
        """Move everyone to a new round. Earlier ones stay, for export.

        Nothing changes if this same round, or with ``any_seed`` one like it, has no answer yet.
        """
        rules = tuple(dict.fromkeys(rule.strip() for rule in task.rules if rule.strip()))
        prompt = task.prompt.strip() or Round().prompt
        task = replace(task, prompt=prompt, rules=rules, words=task.words.strip())
        with self._lock:
            images = self._images(task)
        _check(task, len(images.items))
        _prepare_words(task.words, images)
        with self._lock:
            again = self.round == (replace(task, seed=self.round.seed) if any_seed else task)
            if not again or any(student.answered() for student in self.students):
                self._add(task)

    def start_study(self, source: str) -> bool:
        """Run the study of this text. Returns whether that began a new round."""
        return self._run(parse_study(source), "The study")

    def run_study_file(self, path: Path) -> None:
        """Run the file's study. While the file is unchanged, edits made on the board stand."""
        study, self.study_folder = read_study(path), path.resolve().parent
        if not self.round.study or study.source != self.plan.study_file:
            self._run(study, path.name, study_file=study.source)
        elif study != self.round.study:
            self._warnings.append(
                f"The study runs as it was edited on the board, which is not what {path.name} says."
            )

    def erase(self, student: Student) -> None:
        """Remove a student for good: from the disk, from memory and from the class's model."""
        with self._lock:
            if student not in self.students:
                return
            outdated = {*self.plan.outdated_downloads, *self._downloads_holding(student)}
            student.close()
            try:
                self.folder.erase(student.folder)
            except StorageError as error:
                _log.error("%s Delete %s by hand.", error, student.folder)
                raise StorageError(SERVER_FAULT) from None
            finally:
                self._set_students([other for other in self.students if other is not student])
                self._new_class_model(self.students if self.learns_together else [])
            self._class_model()  # starts the refit
            self._note_downloads(self.plan.downloaded_at, outdated)

    def start_new_class(self) -> None:
        """Erase every student and every round. The old code stops working."""
        with self._lock:
            for student in self.students:
                student.close()
            self._set_students([])
            self._warnings, self.draft = [], None
            for folder in self.folder.students():
                self.folder.erase(folder)
            self._save(replace(_new_plan(), places=self.plan.places))
            self._begin()
            for pictures in [key for key in self._opened if isinstance(key, Pictures)]:
                self._opened.pop(pictures).close()
            self.folder.erase_materials()

    def answers(self, number: int, download: bool = False) -> pd.DataFrame:
        """A round's long table.

        A download waits for predictions, and is remembered in case someone in it is erased.
        """
        with self._lock:
            plan, students, task = self.plan, self.students, self.round_numbered(number)
            images = self._images(task)
            if download:
                times = plan.downloaded_at | {number: time.time()}
                self._note_downloads(times, {*plan.outdated_downloads} - {number})
        if download and task.trains:
            deadline = time.monotonic() + _LONGEST_EXPORT_WAIT_SECONDS
            for student in students:
                student.finish_scoring(number, images, deadline)
        return answer_table(students, number, task, images.named_items)

    def attributes(self, number: int) -> dict[str, dict[str, str]]:
        """The built-in attributes of a round's images, by image name."""
        with self._lock:
            items = self._images(self.round_numbered(number)).named_items
        return {item.name: item.attributes for item in items if item.attributes}

    def export(self, number: int) -> bytes:
        """A round as CSV, which is never written to the server's disk."""
        table = self.answers(number, download=True)
        return frame_csv(table if self.round_numbered(number).study else table[CLASS_COLUMNS])

    def close(self) -> None:
        for student in self.students:
            student.close()
        for images in self._opened.values():
            images.close()
        self.folder.close()

    def _save(self, plan: ClassPlan) -> None:
        """Store the plan, and have every phone reload its screen."""
        self.folder.save_plan(plan)
        self.plan, self._version = plan, secrets.token_hex(4)

    def _note_downloads(self, times: dict[int, float], outdated: set[int]) -> None:
        rounds = tuple(sorted(outdated))
        self.plan = replace(self.plan, downloaded_at=times, outdated_downloads=rounds)
        with suppress(StorageError):  # a full disk must stop neither a download nor an erasure
            self.folder.save_plan(self.plan)

    def _set_students(self, students: list[Student]) -> None:
        self.students = students
        self._by_device = {
            device: student
            for student in students
            for device in (student.identity.device, *student.identity.earlier_devices)
        }

    def _load_students(self) -> None:
        students = []
        for folder in self.folder.students():
            try:
                students.append(Student(folder, lambda: self.plan))
            except StorageError as error:
                _log.warning("%s", error)
                self._warnings.append(
                    "A student's file is damaged, and is left out. Starting a new class erases it."
                )
        self._set_students(sorted(students, key=lambda student: student.identity.joined_at))

    def _resume_round(self) -> None:
        try:
            self._begin()
            _prepare_words(self.round.words, self.images)
        except UnavailableError as error:
            self._warnings.append(f"Newcomers start without the round's words. {error}")
        except StorageError as error:
            if self.round.pictures is None or self.round.study:
                raise
            self._warnings.append(f"{error} A new round has begun, with the drawn faces.")
            self._add(Round(new_seed()))

    def _resume(self, key: str, participant_id: str, personal: str, address: str) -> Student | None:
        """The student who has this id in another browser, once their personal code is given."""
        by_id = {student.identity.participant_id: student for student in self.students}
        if not participant_id or (student := by_id.get(participant_id)) is None:
            return None
        if not personal.strip():
            raise IdInUseError("")
        try:
            self._throttle.check(address, personal, student.personal_code, _WRONG_PERSONAL_CODE)
        except AccessError as error:
            raise IdInUseError(str(error)) from None
        student.add_device(key)
        self._set_students(self.students)
        return student

    def _admit(self, key: str, participant_id: str) -> Student:
        what = "study" if self.round.study else "class"
        if not self.plan.joining:
            raise AccessError(f"This {what} is closed to newcomers.")
        if len(self.students) >= self.plan.places:
            raise LimitError(f"This {what} is full: it has {self.plan.places} places.")
        # An id fixes the seed, so that another lab's run gives that id the same screens.
        seed = 1 + int(codes.digest(participant_id or codes.new_token()), 16) % 10**9
        pseudonym = codes.new_pseudonym({student.pseudonym for student in self.students})
        identity = Identity(pseudonym, key, seed, time.time(), participant_id)
        folder, student = self.folder.new_student(), None
        try:
            student = Student(folder, lambda: self.plan, identity)
            self._enrol(student)
        except StorageError as error:
            _log.error("A student could not join: %s", error)
            if student:
                student.close()
            self.folder.erase(folder)
            raise StorageError(SERVER_FAULT) from None
        self._set_students([*self.students, student])
        return student

    def _run(self, study: Study, name: str, **changes: Any) -> bool:
        """Returns whether a new round began, as it does only if the design has changed."""
        if self._amend(study, changes):
            return False
        task = Round(study.seed, study.question, (), study.same_grids, study.grid_size)
        with _reported_at("images", study, name):
            path = self.study_folder / Path(study.images).expanduser()
            pictures = import_pictures(path, self.folder.imports) if study.images else None
            task = replace(task, pictures=pictures, study=study, words=study.words)
            with self._lock:
                images = self._images(task)
            _check_enough(study.grid_size, len(images.items))
        with _reported_at("words", study, name):
            _prepare_words(study.words, images)
        switches = {"predictions": True, "training": True} if study.predictions else {}
        with self._lock:
            if not self._amend(study, changes):  # a second press, while the images were read
                self._add(task, places=study.places, joining=True, **switches, **changes)
        return True

    def _amend(self, study: Study, changes: dict[str, Any]) -> bool:
        """If the running study has the same design, replace it in its round and return True."""
        with self._lock:
            running = self.round.study
            if running is None or running.design != study.design:
                return False
            places = self.plan.places if study.places == running.places else study.places
            rounds = (*self.plan.rounds[:-1], replace(self.round, study=study))
            self._save(replace(self.plan, rounds=rounds, places=places, **changes))
            for student in self.students:
                student.round = self.round
            return True

    def _add(self, task: Round, **switches: Any) -> None:
        # A round without students is replaced, unless a warning about its download is pending.
        used = self.students or len(self.plan.rounds) in self.plan.outdated_downloads
        kept = self.plan.rounds if used else self.plan.rounds[:-1]
        self.folder.attributes(len(kept) + 1).unlink(missing_ok=True)
        self._save(replace(self.plan, rounds=(*kept, task), **switches))
        self._begin()

    def _begin(self) -> None:
        self.images = self._images(self.round)
        if self.round.trains:
            self.images.work(self.images.setting)
        self._new_class_model(self.students)
        self._version = secrets.token_hex(4)

    def _new_class_model(self, students: list[Student]) -> None:
        """These students get new cycles, which drops the models that started from the old one."""
        number = len(self.plan.rounds)
        self.model = ClassModel(
            lambda: self._batched(number), self.images, hints_in(self.round.words)
        )
        for student in students:
            self._enrol(student)

    def _batched(self, number: int) -> list[Answered]:
        students = [student for student in self.students if student.enrolment.round == number]
        return batched_answers(students, self.plan.shared_address)

    def _enrol(self, student: Student) -> None:
        """Put a student in this round, with a random one of the rules that fewest have."""
        number, rules = len(self.plan.rounds), self.round.rules
        rule = ""
        if rules:
            enrolments = (other.enrolment_in(number) for other in self.students)
            given = Counter(enrolment.rule for enrolment in enrolments if enrolment)
            fewest = min(given[each] for each in rules)
            rule = secrets.choice([each for each in rules if given[each] == fewest])
        shared = self._class_model if self.learns_together else None
        student.enrol(number, self.images, rule, shared)

    def _class_model(self) -> Trained | None:
        """What a student's model starts from, if anything. It holds nobody's examples."""
        fitted = self.model.latest() if self._shares_model else None
        return Trained(fitted.predictor, fitted.features, {}) if fitted else None

    def _images(self, task: Round) -> ClassImages:
        if (key := task.pictures or task.features) not in self._opened:
            self._opened[key] = open_images(task.pictures, self.folder.path, task.features)
        return self._opened[key]

    def _downloads_holding(self, student: Student) -> list[int]:
        try:
            return [n for n, at in self.plan.downloaded_at.items() if student.had_answered(n, at)]
        except StorageError:  # damage must not stand in the way of an erasure
            return list(self.plan.downloaded_at)


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def whole_number(typed: str, name: str) -> int:
    """The number typed in a text box. A number box would quietly keep its last valid value."""
    if not typed.strip().isdecimal() or len(typed) > MAX_ID:
        raise InputError(f"{name} must be a whole number, not “{typed[:MAX_ID]}”.")
    return int(typed)


def _key(device: str, participant_id: str) -> str:
    """The digest that finds a student. It includes the id, as one browser may serve several."""
    return codes.digest(device + participant_id)


def _new_plan() -> ClassPlan:
    return ClassPlan(codes.new_code(codes.JOIN_CODE_LENGTH), (Round(new_seed()),))


def _check_enough(grid_size: int, images: int) -> None:
    if grid_size > images:
        raise InputError(f"Grids of {grid_size} need more images than the {images} there are.")


def _prepare_words(words: str, images: ClassImages) -> None:
    """Refuse words that cannot be used, and download what the others need."""
    if len(words) > MAX_PROMPT or len(hints := hints_in(words)) > MAX_HINTS:
        raise LimitError(f"The words are at most {MAX_HINTS} phrases, and {MAX_PROMPT} characters.")
    kind = KINDS[images.kind_for(images.setting)]
    if hints and not kind.text_columns:
        raise InputError(f"These images' features, {kind.title}, cannot be compared with words.")
    if hints:
        images.directions(hints, kind.name)


@contextmanager
def _reported_at(key: str, study: Study, name: str) -> Iterator[None]:
    """Report what goes wrong in the block as a mistake on this key's line."""
    try:
        yield
    except (InputError, UnavailableError) as error:
        raise StudyError(name, line_of(study.source, key), str(error)) from error


def _check(task: Round, images: int) -> None:
    if not MIN_GRID <= task.grid_size <= MAX_GRID:
        raise LimitError(
            f"A class's grid holds {MIN_GRID} to {MAX_GRID} images, not {task.grid_size}."
        )
    _check_enough(task.grid_size, images)
    if len(task.rules) > MAX_RULES:
        raise LimitError(f"At most {MAX_RULES} rules can be given.")
    if max(map(len, (task.prompt, *task.rules))) > MAX_PROMPT:
        raise LimitError(f"A prompt or a rule has at most {MAX_PROMPT} characters.")
    if not 0 <= task.seed <= MAX_SEED:
        raise InputError(f"The seed is a whole number from 0 to {MAX_SEED}.")
    learner = registry.find_learner(task.learner)
    if task.words and not learner.hints:
        raise InputError(f"{learner.title} cannot start from words. Clear them, or choose another.")

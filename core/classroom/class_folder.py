"""The class folder: the plan in ``class.json``, and each student in ``students/ID/``.

Nothing about a student is written outside their folder, so removing it erases them. The keys in
``_plan_to_dict`` are the format: to change one, raise ``FORMAT`` and add a step to ``_upgraded``.
"""

import json
import os
import secrets
import shutil
import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from subsetlab.core.atomic import replacing
from subsetlab.core.classroom.study_file import Study, study_from_dict, study_to_dict
from subsetlab.core.errors import StorageError
from subsetlab.core.learners.registry import DEFAULT
from subsetlab.core.projects.collection import EARLIER_AUTO

FORMAT = 3
NEUTRAL_PROMPT = "Pick the pictures you would put on a poster"
_PLAN, _LECTURERS = "class.json", "lecturers.json"
_KEPT_PLAN = "class.format-{}.json"  # as it was before an upgrade
_ERASING = "erasing-"
_SHARED_ATTRIBUTES = "attributes.csv"  # format 2 had one table for all rounds


@dataclass(frozen=True)
class Pictures:
    """The first ``count`` images of a project, so that adding more changes no seeded grid."""

    folder: str
    count: int
    features: str = "auto"


@dataclass(frozen=True)
class Round:
    """One task for the whole class. Every model starts afresh with it."""

    seed: int = 0
    prompt: str = NEUTRAL_PROMPT
    rules: tuple[str, ...] = ()  # assigned evenly, one to each student, in place of the prompt
    same_grids: bool = True
    grid_size: int = 12
    learner: str = DEFAULT
    pictures: Pictures | None = None  # None: the drawn faces
    study: Study | None = None
    words: str = ""  # what every model starts from
    features: str = "auto"  # of the drawn faces; other pictures name their own

    @property
    def trains(self) -> bool:
        """Whether models are trained. A study that hides predictions trains none."""
        return self.study is None or self.study.predictions


@dataclass(frozen=True)
class ClassPlan:
    code: str
    rounds: tuple[Round, ...]
    predictions: bool = True
    training: bool = True
    joining: bool = True
    places: int = 60
    downloaded_at: dict[int, float] = field(default_factory=dict)  # by round
    outdated_downloads: tuple[int, ...] = ()  # rounds whose file holds someone since erased
    shared_address: bool = False  # whether browsers at one address count as different people
    study_file: str = ""  # the text of the file that the server was last started with


class ClassFolder:
    """Reads and writes a class's files. It is locked, so that one server at a time has it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.imports = path / "images"  # a project for each study that names its own images
        self._students = path / "students"
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._students.mkdir(exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot use {path}: {error.strerror}.") from error
        self._lock = _locked(path / "lock")
        for interrupted in self._students.glob(f"{_ERASING}*"):
            _shred(interrupted)

    def plan(self) -> ClassPlan | None:
        """None for a new class. A plan of an earlier format is upgraded, and the old file kept."""
        if (saved := self._read(_PLAN)) is None:
            return None
        try:
            plan = _plan_from_dict(_upgraded(saved))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise self._damaged(_PLAN) from error
        if saved["format"] != FORMAT:
            with replacing(self.path / _KEPT_PLAN.format(saved["format"])) as kept:
                kept.write((self.path / _PLAN).read_bytes())
            if (shared := self.path / _SHARED_ATTRIBUTES).exists():
                for number in range(1, len(plan.rounds) + 1):
                    with replacing(self.attributes(number)) as own:
                        own.write(shared.read_bytes())
            self.save_plan(plan)
        return plan

    def attributes(self, round_number: int) -> Path:
        """Where the table of attributes that is attached to a round is kept."""
        return self.path / f"attributes-{round_number}.csv"

    def save_plan(self, plan: ClassPlan) -> None:
        self._write(_PLAN, _plan_to_dict(plan))

    def lecturers(self) -> dict[str, float]:
        """When each lecturer's sign-in expires, by the digest of their browser's cookie."""
        return dict((self._read(_LECTURERS) or {}).get("until", {}))

    def save_lecturers(self, until: dict[str, float]) -> None:
        self._write(_LECTURERS, {"until": until})

    def students(self) -> list[Path]:
        return sorted(path for path in self._students.iterdir() if path.is_dir())

    def new_student(self) -> Path:
        return self._students / secrets.token_hex(8)

    def erase(self, student: Path) -> None:
        """Overwrite and delete a student's folder. After a crash, the next start finishes it."""
        try:
            if student.exists():
                _shred(student.rename(student.with_name(_ERASING + student.name)))
        except OSError as error:
            raise StorageError(f"The data could not be erased: {error.strerror}.") from error

    def erase_materials(self) -> None:
        """Delete the attached tables, the studies' images, and plans kept from before upgrades."""
        for path in (*self.path.glob("attributes*.csv"), *self.path.glob(_KEPT_PLAN.format("*"))):
            path.unlink(missing_ok=True)
        shutil.rmtree(self.imports, ignore_errors=True)

    def close(self) -> None:
        self._lock.close()

    def _read(self, name: str) -> dict[str, Any] | None:
        try:
            saved = dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            raise self._damaged(name) from error
        if saved.get("format") not in range(1, FORMAT + 1):
            raise StorageError(
                f"{self.path / name} was saved by another version of Subset Lab. Use that "
                f"version, or move {self.path} away to start a new class."
            )
        return saved

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with replacing(self.path / name) as file:
            file.write(json.dumps({"format": FORMAT, **content}, indent=1).encode())

    def _damaged(self, name: str) -> StorageError:
        return StorageError(
            f"{self.path / name} is damaged. It was left untouched: move {self.path} away to "
            "start a new class."
        )


def _upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """A plan of any released format, in the current one."""
    if saved["format"] == 1:
        # It had no studies, and did not say which rounds were downloaded: it may have been any.
        every = range(1, len(saved["rounds"]) + 1)
        saved = saved | {
            "rounds": [task | {"study": None} for task in saved["rounds"]],
            "downloaded_at": dict.fromkeys(every if saved["exported"] else (), time.time()),
            "outdated_downloads": every if saved["erased_since_export"] else (),
        }
    if saved["format"] <= 2:
        rounds = [_round_of_format_2(task) for task in saved["rounds"]]
        saved = saved | {"rounds": rounds, "shared_address": False, "study_file": ""}
    return saved


def _round_of_format_2(saved: dict[str, Any]) -> dict[str, Any]:
    """It had no words, and keeps the features that "auto" then stood for."""
    if (own := saved["pictures"]) and own["features"] == "auto":
        own = own | {"features": EARLIER_AUTO}
    return saved | {"pictures": own, "words": "", "features": EARLIER_AUTO}


def _plan_to_dict(plan: ClassPlan) -> dict[str, Any]:
    return {
        "code": plan.code,
        "rounds": [_round_to_dict(task) for task in plan.rounds],
        "predictions": plan.predictions,
        "training": plan.training,
        "joining": plan.joining,
        "places": plan.places,
        "downloaded_at": plan.downloaded_at,
        "outdated_downloads": plan.outdated_downloads,
        "shared_address": plan.shared_address,
        "study_file": plan.study_file,
    }


def _plan_from_dict(saved: dict[str, Any]) -> ClassPlan:
    return ClassPlan(
        code=saved["code"],
        rounds=tuple(map(_round_from_dict, saved["rounds"])),
        predictions=saved["predictions"],
        training=saved["training"],
        joining=saved["joining"],
        places=saved["places"],
        downloaded_at={int(number): at for number, at in saved["downloaded_at"].items()},
        outdated_downloads=tuple(saved["outdated_downloads"]),
        shared_address=saved["shared_address"],
        study_file=saved["study_file"],
    )


def _round_to_dict(task: Round) -> dict[str, Any]:
    own = task.pictures
    return {
        "seed": task.seed,
        "prompt": task.prompt,
        "rules": task.rules,
        "same_grids": task.same_grids,
        "grid_size": task.grid_size,
        "learner": task.learner,
        "pictures": own and {"folder": own.folder, "count": own.count, "features": own.features},
        "study": task.study and study_to_dict(task.study),
        "words": task.words,
        "features": task.features,
    }


def _round_from_dict(saved: dict[str, Any]) -> Round:
    own = saved["pictures"]
    return Round(
        seed=saved["seed"],
        prompt=saved["prompt"],
        rules=tuple(saved["rules"]),
        same_grids=saved["same_grids"],
        grid_size=saved["grid_size"],
        learner=saved["learner"],
        pictures=own and Pictures(own["folder"], own["count"], own["features"]),
        study=saved["study"] and study_from_dict(saved["study"]),
        words=saved["words"],
        features=saved["features"],
    )


def _locked(path: Path) -> sqlite3.Connection:
    """A connection that holds an exclusive lock, until it is closed or the process ends."""
    try:
        connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise StorageError(f"Cannot use {path.parent}: {error}.") from error
        raise StorageError(
            "A class is already running on this computer. Stop it first, or give this one its "
            "own folder by setting SUBSETLAB_HOME."
        ) from error
    return connection


def _shred(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            # Overwriting may need room that a full disk lacks; the removal must still happen.
            with suppress(OSError), path.open("r+b") as file:
                file.write(bytes(path.stat().st_size))
                file.flush()
                os.fsync(file.fileno())
    shutil.rmtree(folder)

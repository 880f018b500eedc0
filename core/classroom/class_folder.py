"""Where a class is kept: its plan in one file, and each student in a folder of their own.

Nothing about a student is written outside that folder, so removing it removes them.
"""

import json
import os
import secrets
import shutil
import sqlite3
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from subsetlab.core.atomic import replacing
from subsetlab.core.classroom.study_file import Study
from subsetlab.core.errors import StorageError
from subsetlab.core.learners.registry import DEFAULT

FORMAT = 2
NEUTRAL_PROMPT = "Pick the pictures you would put on a poster"
_ERASING = "erasing-"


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
    rules: tuple[str, ...] = ()  # dealt evenly, one to each student, in place of the prompt
    same_grids: bool = True
    grid_size: int = 12
    learner: str = DEFAULT
    pictures: Pictures | None = None  # None: the drawn faces
    study: Study | None = None

    @property
    def trains(self) -> bool:
        """A study that hides predictions makes none, and so can take hundreds of people."""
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


class ClassFolder:
    """Held by one server at a time, so that no other can keep what this one erases."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.attributes = path / "attributes.csv"  # the table attached to the analysis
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
        if (saved := self._read("class.json")) is None:
            return None
        try:
            return _plan(saved)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise self._damaged("class.json") from error

    def save_plan(self, plan: ClassPlan) -> None:
        self._write("class.json", asdict(plan))

    def lecturers(self) -> dict[str, float]:
        """When each signed-in browser's stay ends, by the digest of its cookie."""
        return dict((self._read("lecturers.json") or {}).get("until", {}))

    def save_lecturers(self, until: dict[str, float]) -> None:
        self._write("lecturers.json", {"until": until})

    def students(self) -> list[Path]:
        return sorted(path for path in self._students.iterdir() if path.is_dir())

    def new_student(self) -> Path:
        return self._students / secrets.token_hex(8)

    def erase(self, student: Path) -> None:
        """Marked first, so that the next start finishes an erasure that a crash interrupts."""
        try:
            if student.exists():
                _shred(student.rename(student.with_name(_ERASING + student.name)))
        except OSError as error:
            raise StorageError(f"The data could not be erased: {error.strerror}.") from error

    def erase_materials(self) -> None:
        self.attributes.unlink(missing_ok=True)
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
        if saved.pop("format", None) not in (1, FORMAT):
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


def _plan(saved: dict[str, Any]) -> ClassPlan:
    rounds = tuple(map(_round, saved.pop("rounds")))
    if "exported" in saved:  # format 1 did not say which rounds, so it may have been any
        every = range(1, len(rounds) + 1)
        saved["downloaded_at"] = dict.fromkeys(every if saved.pop("exported") else (), time.time())
        saved["outdated_downloads"] = every if saved.pop("erased_since_export") else ()
    downloaded_at = {int(number): at for number, at in saved.pop("downloaded_at").items()}
    outdated = tuple(saved.pop("outdated_downloads"))
    return ClassPlan(
        **saved, rounds=rounds, downloaded_at=downloaded_at, outdated_downloads=outdated
    )


def _round(saved: dict[str, Any]) -> Round:
    pictures = saved["pictures"] and Pictures(**saved["pictures"])
    study = Study(**saved["study"]) if saved.get("study") else None
    return Round(**{**saved, "rules": tuple(saved["rules"]), "pictures": pictures, "study": study})


def _locked(path: Path) -> sqlite3.Connection:
    """SQLite's lock works on every system, and ends with the process."""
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

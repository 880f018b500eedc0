"""One SQLite file: checked before it is touched, and durable once a transaction returns."""

import glob
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from subsetlab.core.atomic import replacing
from subsetlab.core.errors import StorageError
from subsetlab.core.projects import migrations

_preparing = threading.Lock()


class ClosedError(StorageError, sqlite3.ProgrammingError):
    """A database was used after it was closed, as by a tab that still shows a deleted project."""


class Database:
    """A connection that threads share. Without a path, the database lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self.rollbacks = 0  # lets a cache know that what it read may never have been stored
        self.closed = False
        self.lock = threading.RLock()  # held, it keeps other threads off the connection
        with self._explained():
            if path is not None:
                _prepare(path)
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            # A rollback journal keeps the project one file, readable on a full disk.
            for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                self._connection.execute(f"PRAGMA {pragma}")
            if path is None:
                migrations.migrate(self._connection)

    def read(self, query: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with self.lock, self._explained():
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the block is stored, or none of it. An inner block joins the outer one."""
        with self.lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield self._connection
                self._connection.execute("COMMIT")
            except BaseException:
                self.rollbacks += 1
                self._connection.rollback()
                raise

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy."""
        with self.lock, self._explained(), closing(sqlite3.connect(path)) as copy:
            self._connection.backup(copy)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self.closed:
            raise ClosedError("That project has been deleted or closed, so nothing was changed.")
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise StorageError(_explain(error, self.path)) from error
        except OSError as error:
            raise StorageError(f"Cannot use {self.path}: {error.strerror}.") from error


def connect_existing(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(file_uri(path.resolve(), mode), uri=True)


def file_uri(path: PurePath, mode: str) -> str:
    """Unlike ``as_uri``, this never makes a network share's server a host, which SQLite refuses."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


def earlier_formats(path: Path) -> list[Path]:
    """The copies of a database that were kept from before each upgrade."""
    return sorted(path.parent.glob(f"{glob.escape(path.stem)}.format-*{path.suffix}"))


def _prepare(path: Path) -> None:
    """Check the file, and create or upgrade it if need be.

    A new file appears whole, so an empty one is always damage and never a fresh start.
    """
    with _preparing:
        if not path.exists():
            with closing(Database()) as empty, replacing(path) as file:
                file.write(empty._connection.serialize())
        if (version := _checked_version(path)) < len(migrations.STEPS):
            _upgrade(path, version)


def _upgrade(path: Path, version: int) -> None:
    """Migrate a copy, keep the old file under another name, then swap the copy in."""
    copy = path.with_name(f".{path.name}.{os.getpid()}.upgrading")
    try:
        with closing(connect_existing(path, "ro")) as old, closing(sqlite3.connect(copy)) as new:
            old.backup(new)
            new.execute("PRAGMA secure_delete = ON")
            migrations.migrate(new)
        shutil.copymode(path, copy)
        kept = path.with_name(f"{path.stem}.format-{version}{path.suffix}")
        with path.open("rb") as source, replacing(kept) as target:
            shutil.copyfileobj(source, target)
        shutil.copymode(path, kept)
        copy.replace(path)
    finally:
        copy.unlink(missing_ok=True)


def _checked_version(path: Path) -> int:
    """The format version of a sound project."""
    # After a crash SQLite must roll its journal back, which a read-only connection cannot.
    mode = "rw" if Path(f"{path}-journal").exists() else "ro"
    with closing(connect_existing(path, mode)) as probe:
        if probe.execute("PRAGMA page_count").fetchone()[0] == 0:
            raise StorageError(damaged(path, "the file is empty"))
        version = int(probe.execute("PRAGMA user_version").fetchone()[0])
        if probe.execute("PRAGMA application_id").fetchone()[0] != migrations.APPLICATION_ID:
            raise StorageError(f"{path} is not a Subset Lab project. It was left untouched.")
        if version > len(migrations.STEPS):
            raise StorageError(
                f"{path} was saved by a newer Subset Lab (format {version}; this one reads up to "
                f"{len(migrations.STEPS)}). Upgrade Subset Lab to open it. It was left untouched."
            )
        verdict = probe.execute("PRAGMA quick_check(1)").fetchone()[0]
        if verdict != "ok":
            raise StorageError(damaged(path, " ".join(verdict.split())))
        if not _layout_of_version(version) <= _layout(probe):
            raise StorageError(damaged(path, "a table is missing or altered"))
    return version


def _layout(connection: sqlite3.Connection) -> set[str]:
    return {row[0] for row in connection.execute("SELECT sql FROM sqlite_master")}


def _layout_of_version(version: int) -> set[str]:
    with closing(sqlite3.connect(":memory:")) as model:
        migrations.migrate(model, version)
        return _layout(model)


def damaged(path: Path | None, cause: object) -> str:
    return f"{path} is damaged ({cause}). It was left untouched: open a backup or an export."


def _explain(error: Exception, path: Path | None) -> str:
    # Text that cannot be decoded comes without a code.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(path, error)
    cause = {
        sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
        sqlite3.SQLITE_IOERR: "the disk is full or failing. Check it and try again",
        sqlite3.SQLITE_READONLY: "the project is read-only",
        sqlite3.SQLITE_CANTOPEN: "its folder is missing, read-only or on a full disk",
        sqlite3.SQLITE_BUSY: "another program has locked the project. Close it and try again",
    }.get(code, str(error))
    return f"That was not saved: {cause}. Everything saved before is safe."

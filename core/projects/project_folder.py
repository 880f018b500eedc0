"""A project's folder: what it holds, checking it, looking into it unopened, and deleting it.

The folder's database holds the images and the first question. Each further question about those
images is a database of the same format in ``questions/N``, with no images of its own.
"""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from subsetlab.core.errors import StorageError
from subsetlab.core.projects.catalog import DATABASE_NAME, Catalog
from subsetlab.core.projects.database import Database, connect_existing, damaged, earlier_formats
from subsetlab.core.projects.journal import Journal

IMAGES_FOLDER, DROPPED_FOLDER, QUESTIONS_FOLDER = "images", "dropped", "questions"
COMPARISON = "comparison/comparison.csv"  # the scores of the last comparison of learners
AS_OPENED = "as-opened"  # in an unpacked export: its fingerprint before any work was done on it
# The folders under IMAGES_FOLDER that hold dropped files, an export's images, and an archive's.
_COPIES = re.compile(rf"{DROPPED_FOLDER}|source-[0-9]+|[0-9a-f]{{16}}")


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def home_of(folder: Path) -> Path:
    """The project that a question's folder belongs to; for a project's folder, itself."""
    asked = folder.parent.name == QUESTIONS_FOLDER and folder.name.isdecimal()
    return folder.parent.parent if asked and is_project(folder.parent.parent) else folder


def question_folders(home: Path) -> list[Path]:
    """The project's own folder, then its further questions in the order they were asked."""
    further = [path for path in (home / QUESTIONS_FOLDER).glob("*") if home_of(path) == home]
    return [home, *sorted(filter(is_project, further), key=lambda path: int(path.name))]


def holds_copies(home: Path, root: Path) -> bool:
    """Whether Subset Lab filled this folder itself. ``home`` may also hold a person's originals."""
    return root.parent == home / IMAGES_FOLDER and bool(_COPIES.fullmatch(root.name))


def delete_folder(folder: Path) -> None:
    """Delete what Subset Lab wrote for a project or a question, and nothing else."""
    for question in question_folders(folder)[1:]:
        delete_folder(question)
    try:
        # The database goes first: if another program holds it open, nothing has been lost.
        for name in (DATABASE_NAME, "present.sqlite"):
            (folder / name).unlink(missing_ok=True)
            for other in (folder / f"{name}-journal", *earlier_formats(folder / name)):
                other.unlink(missing_ok=True)
        (folder / AS_OPENED).unlink(missing_ok=True)
        if (folder / COMPARISON).is_file():
            (folder / COMPARISON).unlink()
    except OSError as error:
        raise StorageError(f"{error.filename} could not be deleted: {error.strerror}.") from error
    made = [root for root in (folder / IMAGES_FOLDER).glob("*") if holds_copies(folder, root)]
    if (folder / "comparison" / "report.json").is_file():  # as earlier releases left it
        made.append(folder / "comparison")
    for root in made:
        shutil.rmtree(root, ignore_errors=True)
    for name in (IMAGES_FOLDER, QUESTIONS_FOLDER, "comparison", "incoming", ""):
        with suppress(OSError):
            (folder / name).rmdir()


def check_integrity(catalog: Catalog, journal: Journal) -> None:
    """Read everything once, so that values which make no sense are refused now and not later."""
    try:
        cause = _fault(catalog, journal)
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "a stored value cannot be read"
    if cause:
        raise StorageError(damaged(journal.database.path, cause))


def open_database(folder: Path) -> Database:
    return Database(folder / DATABASE_NAME)


def stored_value(folder: Path, name: str) -> Any:
    rows = _read(folder, "SELECT value FROM settings WHERE name = ?", name)
    with suppress(ValueError, IndexError):
        return json.loads(rows[0][0])
    return None


def stored_title(folder: Path) -> str:
    first = _read(folder, "SELECT title FROM sources ORDER BY id LIMIT 1")
    return str(stored_value(folder, "title") or (first[0][0] if first else folder.name))


def fingerprint(home: Path) -> str:
    """Changes with any work on the project, but not when a grid is merely shown."""
    query = "SELECT count(*) FROM events WHERE kind != 'dealt' UNION ALL SELECT count(*) FROM files"
    return str([_read(folder, query) for folder in question_folders(home)])


def stored_digests(home: Path) -> set[str]:
    """Of every image that the project holds, now and before its metadata was edited."""
    tables = ("items", "earlier_digests")  # apart, as a project in an old format lacks the second
    return {digest for table in tables for (digest,) in _read(home, f"SELECT digest FROM {table}")}


def vanished_digests(folder: Path, now_at: Path) -> set[str]:
    """The images of its folders that no longer exist, or that it already finds at ``now_at``."""
    digests: set[str] = set()
    for source, stored in _read(folder, "SELECT id, root FROM sources WHERE anchor = 'disk'"):
        root = Path(os.fsdecode(stored))
        if root == now_at or not root.exists():
            query = "SELECT digest FROM items JOIN files ON item = id WHERE source = ?"
            digests.update(digest for (digest,) in _read(folder, query, source))
    return digests


def _read(folder: Path, query: str, *values: object) -> list[Any]:
    """A project that cannot be read says nothing here; opening it names the cause."""
    try:
        with closing(connect_existing(folder / DATABASE_NAME, "ro")) as connection:
            return connection.execute(query, values).fetchall()
    except sqlite3.Error:
        return []


def _fault(catalog: Catalog, journal: Journal) -> str | None:
    for read in (catalog.sources, catalog.refused, journal.events, journal.settings):
        read()
    ids = [item.id for item in catalog.items()]
    if ids != list(range(len(ids))) or catalog.database.read("PRAGMA foreign_key_check"):
        return "its list of images has gaps"
    known = set(ids)
    for grid in journal.grids():
        if not known.issuperset(grid.items):
            return f"grid {grid.number} names images that it does not hold"
    return None

"""The exported project: one zip file, with these members.

    project.sqlite               the images and the first question
    questions/N/project.sqlite   each further question
    features/KIND-VERSION.f32    a row of little-endian floats for each item; NaN if not computed
    images/source-N/ITEM.EXT     the originals and their sidecars, if they were asked for

Its format is that of its databases, which are upgraded as they are unpacked.
"""

import os
import re
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from subsetlab.core.datasets.archives import BOUNDED_METHODS, DAMAGE, MAX_EXPANSION, expands_too_far
from subsetlab.core.datasets.listing import Siblings
from subsetlab.core.errors import InputError, LimitError, StorageError
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import STORED, FeatureKind
from subsetlab.core.projects.catalog import DATABASE_NAME, Catalog
from subsetlab.core.projects.database import earlier_formats
from subsetlab.core.projects.journal import Journal
from subsetlab.core.projects.project_folder import (
    check_integrity,
    open_database,
    question_folders,
)
from subsetlab.core.types import Progress, no_progress

SUFFIX = ".subsetlab"
_MAIN_DATABASE = "project.sqlite"
_QUESTION_DATABASE = "questions/{number}/project.sqlite"
_FEATURES = "features/{kind.name}-{kind.version}.f32"
_IMAGE = "images/source-{source}/{name}"
# Only members of these shapes are unpacked, each to its own path in the project's folder.
_DATABASE_MEMBER = re.compile(r"(questions/[0-9]{1,9}/)?project\.sqlite")
_IMAGE_MEMBER = re.compile(
    r"images/source-[0-9]{1,9}/[0-9]{1,9}(_[0-9]{2,4})?(\.[A-Za-z0-9-]{1,24}){0,3}"
)
_EXTENSION = r"(\.[A-Za-z0-9]{1,8})?"
_VALUES = np.dtype("<f4")


def write_bundle(
    home: Path,
    catalog: Catalog,
    file: BinaryIO,
    with_originals: bool,
    progress: Progress = no_progress,
) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        copy = Path(scratch) / DATABASE_NAME
        catalog.database.copy_to(copy)
        members, digests = _make_portable(copy, catalog.originals())
        archive.write(copy, _MAIN_DATABASE)
        for question in question_folders(home)[1:]:
            with closing(open_database(question)) as database:
                database.copy_to(copy)
            archive.write(copy, _QUESTION_DATABASE.format(number=question.name))
        for kind in STORED:
            _write_features(archive, kind, digests)
        members = _with_companions(members) if with_originals else {}
        for done, (member, path) in enumerate(members.items()):
            progress(done / len(members), f"Packing images: {done:,} of {len(members):,}")
            archive.write(path, member)


def read_bundle(path: Path, folder: Path, progress: Progress = no_progress) -> None:
    """Unpack into a new project folder, which appears only if all is well."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".opening-") as scratch:
        draft = Path(scratch) / "project"
        try:
            with zipfile.ZipFile(path) as archive:
                _unpack(archive, path, draft, progress)
                digests = _checked_digests(draft, path)
                for kind in STORED:
                    _read_features(archive, kind, digests)
        except InputError:
            raise
        except (*DAMAGE, RuntimeError, TypeError) as error:
            raise InputError(
                f"{path.name} is damaged, cut short or not an exported project ({error})."
            ) from error
        for question in question_folders(draft):  # the export itself is the kept old file
            for kept in earlier_formats(question / DATABASE_NAME):
                kept.unlink()
        draft.rename(folder)


def _make_portable(copy: Path, originals: Mapping[int, Path]) -> tuple[dict[str, Path], list[str]]:
    """Each original by its member's name, and the items' digests in order.

    The copy is changed to name those members, so that no path of this machine is left in it.
    """
    members = {}
    with closing(sqlite3.connect(copy)) as connection:
        own = "source IN (SELECT id FROM sources WHERE anchor != 'samples')"
        first = "SELECT min(rowid) FROM files GROUP BY item"
        connection.execute(f"DELETE FROM files WHERE item NOT NULL AND rowid NOT IN ({first})")
        files = connection.execute(
            f"SELECT rowid, source, item FROM files WHERE {own} AND item >= 0"
        )
        rows = files.fetchall()
        # In two steps, because a new name may be another file's old one.
        connection.execute(f"UPDATE files SET path = CAST('/' || rowid AS BLOB) WHERE {own}")
        for row, source, item in rows:
            suffix = originals[item].suffix if item in originals else ""
            name = f"{item}{suffix if re.fullmatch(_EXTENSION, suffix) else ''}"
            connection.execute("UPDATE files SET path = ? WHERE rowid = ?", [name.encode(), row])
            if item in originals:
                members[_IMAGE.format(source=source, name=name)] = originals[item]
        connection.execute(
            f"UPDATE files SET path = CAST(rowid || '.unread' AS BLOB) WHERE {own} AND item IS NULL"
        )
        connection.execute(
            "UPDATE sources SET anchor = 'project', complete = 1, "
            "root = CAST('images/source-' || id AS BLOB) WHERE anchor != 'samples'"
        )
        digests = [row[0] for row in connection.execute("SELECT digest FROM items ORDER BY id")]
        connection.commit()
        connection.execute("VACUUM")
    return members, digests


def _with_companions(members: Mapping[str, Path]) -> dict[str, Path]:
    """The members, with each photograph's RAW file and sidecars under its new name."""
    siblings, found = cache(Siblings.of_folder), dict(members)
    for member, path in members.items():
        for name in siblings(path.parent).companions(path.name):
            found[member.removesuffix(path.suffix) + name[len(path.stem) :]] = path.with_name(name)
    return {member: path for member, path in found.items() if _IMAGE_MEMBER.fullmatch(member)}


def _write_features(archive: zipfile.ZipFile, kind: FeatureKind, digests: list[str]) -> None:
    if vectors := FeatureCache().computed(kind, digests):
        absent = np.full(kind.width, np.nan, _VALUES)
        with archive.open(_FEATURES.format(kind=kind), "w", force_zip64=True) as member:
            for digest in digests:
                member.write(vectors.get(digest, absent).astype(_VALUES).tobytes())


def _read_features(archive: zipfile.ZipFile, kind: FeatureKind, digests: list[str]) -> None:
    if _FEATURES.format(kind=kind) not in archive.namelist():
        return
    with archive.open(_FEATURES.format(kind=kind)) as member:
        content = member.read(len(digests) * kind.width * _VALUES.itemsize + 1)
    rows = np.frombuffer(content, _VALUES).reshape(len(digests), kind.width)
    stored = FeatureCache()
    known = stored.get(kind, digests)  # what this machine computed itself is never replaced
    pairs = zip(digests, rows, strict=True)
    stored.put(
        kind, {key: row for key, row in pairs if key not in known and np.isfinite(row).all()}
    )


def _unpack(archive: zipfile.ZipFile, path: Path, folder: Path, progress: Progress) -> None:
    if _MAIN_DATABASE not in archive.namelist():
        raise InputError(f"{path.name} is not an exported Subset Lab project.")
    if any(entry.compress_type not in BOUNDED_METHODS for entry in archive.infolist()):
        raise ValueError("it was packed again with another compression")
    entries = [
        entry
        for entry in archive.infolist()
        if _DATABASE_MEMBER.fullmatch(entry.filename) or _IMAGE_MEMBER.fullmatch(entry.filename)
    ]
    size = sum(entry.file_size for entry in entries)
    if expands_too_far(path.stat().st_size, size):
        raise LimitError(f"{path.name} unpacks to over {MAX_EXPANSION} times its size, the limit.")
    if size > shutil.disk_usage(folder.parent).free:
        raise StorageError(f"{path.name} needs {size >> 20:,} MB, which is more than is free.")
    for done, entry in enumerate(entries):
        progress(done / len(entries), f"Opening {path.name}")
        archive.extract(entry, folder)


def _checked_digests(home: Path, bundle: Path) -> list[str]:
    try:
        with closing(open_database(home)) as database:
            for folder in question_folders(home):
                with closing(open_database(folder)) as answers:
                    check_integrity(Catalog(database), Journal(answers))
            outside = "SELECT 1 FROM sources WHERE anchor = 'disk'"
            stored = database.read("SELECT root FROM sources UNION ALL SELECT path FROM files")
            places = [Path(os.fsdecode(place)) for (place,) in stored]
            if database.read(outside) or any(p.anchor or ".." in p.parts for p in places):
                raise ValueError("it points at files outside itself")
            return [item.digest for item in Catalog(database).items()]
    except StorageError as error:
        message = str(error).replace(str(home / DATABASE_NAME), bundle.name)
        raise InputError(message.replace(str(home), bundle.name)) from error

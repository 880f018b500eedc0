"""A project's images: where they came from, what they are, and their thumbnails."""

import io
import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from subsetlab.core.datasets.listing import Listing
from subsetlab.core.datasets.sources import ImageRecord
from subsetlab.core.images.files import display_name
from subsetlab.core.images.metadata import CaptureTime
from subsetlab.core.paths import SAMPLE_DATA
from subsetlab.core.projects.database import Database
from subsetlab.core.types import FloatArray

DATABASE_NAME = "project.sqlite"


@dataclass(frozen=True)
class Source:
    id: int
    title: str
    root: Path
    kind: str
    credit: str
    complete: bool


@dataclass(frozen=True)
class Item:
    """One distinct image. Ids count up from 0, so an id is also a row of the features."""

    id: int
    digest: str
    name: str
    person: str | None
    attributes: dict[str, str]
    held_back: bool
    width: int
    height: int


@dataclass(frozen=True)
class FileEntry:
    """A file as it was when read. It holds an image, or has the cause of its refusal."""

    path: Path  # relative to its source's root
    name: str
    size: int = -1
    modified_ns: int = -1
    image: ImageRecord | None = None
    item: int | None = None  # if the picture is known; with an image, only its metadata is new
    held_back: bool = False
    cause: str | None = None


class StoredFile(NamedTuple):
    row: int
    item: int
    name: str
    path: Path | None  # None if it is no longer there

    @property
    def full_name(self) -> str:
        """Its whole path; but its name if it is gone, or is an opened export's numbered copy."""
        path = display_name(self.path.as_posix()) if self.path else ""
        return path if path.endswith(self.name) else self.name


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database
        # Roots are stored relative to these, so a project and an installation can both move.
        self._anchors = {"samples": SAMPLE_DATA}
        if database.path:
            self._anchors["project"] = database.path.resolve().parent

    def sources(self) -> list[Source]:
        return [
            Source(r["id"], r["title"], self._root(r), r["kind"], r["credit"], bool(r["complete"]))
            for r in self.database.read("SELECT * FROM sources ORDER BY id")
        ]

    def add_source(self, title: str, listing: Listing) -> int:
        """Record a source as waiting to be read. A known one is read again."""
        with self.database.transaction() as connection:
            (source,) = connection.execute(
                "INSERT INTO sources (title, anchor, root, kind, credit) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET complete = 0 RETURNING id",
                [title, *self._anchored(listing.root), listing.kind, listing.credit],
            ).fetchone()
            connection.execute("DELETE FROM files WHERE source = ? AND item IS NULL", [source])
            connection.execute(  # a sidecar may have changed, and the image not
                "UPDATE item_details SET time_read = 0 "
                "WHERE item IN (SELECT item FROM files WHERE source = ?)",
                [source],
            )
            refused = [
                FileEntry(Path(bad.name), bad.name, cause=bad.cause) for bad in listing.rejected
            ]
            self.add_files(source, refused)
        return int(source)

    def remove_source(self, source: int) -> None:
        """Its items stay, because grids name them; with no file left they count as removed."""
        with self.database.transaction() as connection:
            connection.execute("DELETE FROM files WHERE source = ?", [source])
            connection.execute("DELETE FROM sources WHERE id = ?", [source])

    def removed(self) -> set[int]:
        """The items whose source was removed, or whose file now holds another picture."""
        rows = self.database.read("SELECT id FROM items EXCEPT SELECT item FROM files")
        return {item for (item,) in rows}

    def counts(self) -> dict[int, int]:
        """How many images each source has given."""
        rows = self.database.read("SELECT source, count(DISTINCT item) FROM files GROUP BY source")
        return dict(map(tuple, rows))

    def mark_complete(self, source: int) -> None:
        with self.database.transaction() as connection:
            connection.execute("UPDATE sources SET complete = 1 WHERE id = ?", [source])

    def items(self, start: int = 0) -> list[Item]:
        rows = self.database.read("SELECT * FROM items WHERE id >= ? ORDER BY id", [start])
        return [
            Item(number, digest, name, person, json.loads(attributes), bool(held), width, height)
            for number, digest, name, person, attributes, held, width, height in rows
        ]

    def thumbnail(self, item: int) -> bytes:
        return bytes(self.database.read("SELECT jpeg FROM thumbnails WHERE item = ?", [item])[0][0])

    def preview(self, item: int) -> Image.Image:
        """The thumbnail, decoded."""
        return Image.open(io.BytesIO(self.thumbnail(item)), formats=["JPEG"]).convert("RGB")

    def original(self, item: int) -> Path | None:
        """A file that still holds this image, as far as its size tells."""
        return next((file.path for file in self._files("item = ?", item) if file.path), None)

    def originals(self) -> dict[int, Path]:
        """``original`` for every item that has one."""
        return {f.item: f.path for f in reversed(self.files()) if f.path}

    def files(self) -> list[StoredFile]:
        """Every file that holds an image, exact duplicates too."""
        return self._files("item NOT NULL")

    def file_name(self, item: int) -> str | None:
        """What an item's file is called now. The item keeps the name that it came with."""
        files = sorted(self._files("item = ?", item), key=lambda file: file.path is None)
        return files[0].name if files else None

    def deleted(self) -> set[int]:
        """The items with no file left, though their source is where it was and holds others."""
        roots = {source.id: os.fsencode(source.root) for source in self.sources()}
        files = self.database.read("SELECT source, item, path FROM files WHERE item NOT NULL")
        there = [file for file in files if os.access(roots[file[0]] + b"/" + file[2], os.F_OK)]
        in_place = {source for source, _, _ in there}
        elsewhere = [file for file in files if file["source"] not in in_place]
        return {item for _, item, _ in files} - {item for _, item, _ in there + elsewhere}

    def capture_times(self, count: int) -> FloatArray:
        """Each of the first items' ``CaptureTime``, shape (count, 2). NaN where it is unknown."""
        query = "SELECT item, taken_at, instant FROM item_details WHERE item < ?"
        rows = np.array([*map(tuple, self.database.read(query, [count]))], float).reshape(-1, 3)
        times = np.full((count, 2), np.nan)
        times[rows[:, 0].astype(int)] = rows[:, 1:]
        return times

    def untimed(self) -> list[int]:
        """The photographs whose capture times have not been read. A data set's images have none."""
        rows = self.database.read(
            "SELECT item FROM files JOIN sources ON sources.id = source "
            "WHERE kind = 'photos' AND item NOT NULL "
            "EXCEPT SELECT item FROM item_details WHERE time_read"
        )
        return [item for (item,) in rows]

    def add_capture_times(self, times: dict[int, CaptureTime]) -> None:
        with self.database.transaction() as connection:
            connection.executemany(
                "INSERT INTO item_details VALUES (?, ?, '', ?, 1) ON CONFLICT DO UPDATE SET "
                "taken_at = excluded.taken_at, instant = excluded.instant, time_read = 1",
                [(item, *time) for item, time in times.items()],
            )

    def notes(self) -> list[tuple[str, str]]:
        """The name of each image that could be read in more than one way, and how it was."""
        rows = self.database.read(
            "SELECT files.name, note FROM item_details JOIN files USING (item) WHERE note != '' "
            "ORDER BY 1"
        )
        return [(name, note) for name, note in rows]

    def duplicates(self) -> list[tuple[str, str]]:
        """Each file that repeats an earlier one exactly, and the name that both go by."""
        rows = self.database.read(
            "SELECT files.name, items.name FROM files JOIN items ON items.id = item "
            "WHERE files.rowid NOT IN (SELECT min(rowid) FROM files GROUP BY item) ORDER BY 2"
        )
        return [(name, merged) for name, merged in rows]

    def sizes(self) -> set[int]:
        """The sizes of the files read, which a moved file or a copy would have too."""
        return {
            size for (size,) in self.database.read("SELECT size FROM files WHERE item NOT NULL")
        }

    def total_bytes(self) -> int:
        return int(self.database.read("SELECT total(size) FROM files WHERE item NOT NULL")[0][0])

    def item_with(self, digest: str) -> int | None:
        rows = self.database.read("SELECT id FROM items WHERE digest = ?", [digest])
        return int(rows[0][0]) if rows else None

    def forget_moved(self) -> None:
        """Drop the old places of images that have been found again, and sources left empty."""
        files = self._files("item IN (SELECT item FROM files GROUP BY item HAVING count(*) > 1)")
        found = {file.item for file in files if file.path}
        moved = [[file.row] for file in files if file.path is None and file.item in found]
        gone = [[source.id] for source in self.sources() if not source.root.exists()]
        with self.database.transaction() as connection:
            connection.executemany("DELETE FROM files WHERE rowid = ?", moved)
            connection.executemany("DELETE FROM files WHERE source = ? AND item IS NULL", gone)
            connection.executemany(
                "DELETE FROM sources WHERE id = ? AND id NOT IN (SELECT source FROM files)", gone
            )

    def stamps(self, source: int) -> dict[Path, tuple[int, int]]:
        """The size and time of each image already read from a source."""
        rows = self.database.read(
            "SELECT path, size, modified_ns FROM files WHERE source = ? AND item NOT NULL", [source]
        )
        return {Path(os.fsdecode(path)): (size, modified) for path, size, modified in rows}

    def refused(self) -> list[tuple[str, str]]:
        """The name and cause of every file that could not be read."""
        rows = self.database.read("SELECT name, cause FROM files WHERE item IS NULL ORDER BY name")
        return [(name, cause) for name, cause in rows]

    def add_files(self, source: int, entries: Iterable[FileEntry]) -> None:
        with self.database.transaction() as connection:
            for entry in entries:
                item = entry.item
                if entry.image and item is None:
                    item = _item_for(connection, entry.image, entry.held_back)
                elif entry.image and item is not None:
                    _renew(connection, item, entry.image)
                stamp = (entry.size, entry.modified_ns)
                connection.execute(
                    "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                    "size = excluded.size, modified_ns = excluded.modified_ns, "
                    "item = excluded.item, cause = excluded.cause",
                    [source, _encoded(entry.path), entry.name, *stamp, item, entry.cause],
                )

    def _files(self, condition: str, *values: object) -> list[StoredFile]:
        found = []
        for row in self.database.read(
            "SELECT files.rowid AS row, * FROM files JOIN sources ON sources.id = source "
            f"WHERE {condition} ORDER BY row",
            values,
        ):
            path = self._root(row) / os.fsdecode(row["path"])
            there = file_stamp(path)[0] == row["size"] >= 0
            found.append(StoredFile(row["row"], row["item"], row["name"], path if there else None))
        return found

    def _anchored(self, root: Path) -> tuple[str, bytes]:
        root = root.resolve()
        for anchor, base in self._anchors.items():
            if root.is_relative_to(base):
                return anchor, _encoded(root.relative_to(base))
        return "disk", _encoded(root)

    def _root(self, row: sqlite3.Row) -> Path:
        return self._anchors.get(row["anchor"], Path()) / os.fsdecode(row["root"])


def items_named(items: Iterable[Item], part: str) -> list[int]:
    """The ids of the items with this typed text in their names, whatever its case."""
    wanted = unicodedata.normalize("NFC", part).strip().casefold()
    return [item.id for item in items if wanted in item.name.casefold()]


def file_stamp(path: Path) -> tuple[int, int]:
    """The file's size and its time of change in nanoseconds, or -1 for both if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _encoded(path: Path) -> bytes:
    return os.fsencode(path.as_posix())


def _item_for(connection: sqlite3.Connection, image: ImageRecord, held_back: bool) -> int:
    """The id of this content, which is new unless the file is an exact duplicate."""
    known = connection.execute("SELECT id FROM items WHERE digest = ?", [image.digest]).fetchone()
    if known:
        return int(known[0])
    (item,) = connection.execute("SELECT coalesce(max(id) + 1, 0) FROM items").fetchone()
    name = image.file.name
    if connection.execute("SELECT 1 FROM items WHERE name = ?", [name]).fetchone():
        name = f"{name} ({image.digest[:8]})"
    described = (image.file.group, json.dumps(dict(image.file.attributes)), held_back)
    connection.execute(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [item, image.digest, name, *described, image.width, image.height],
    )
    connection.execute("INSERT INTO thumbnails VALUES (?, ?)", [item, image.thumbnail])
    connection.execute("INSERT INTO item_details (item, note) VALUES (?, ?)", [item, image.note])
    return int(item)


def _renew(connection: sqlite3.Connection, item: int, image: ImageRecord) -> None:
    """Let an item go by its edited file. The cache may still hold features under the old digest."""
    connection.execute(
        "INSERT OR IGNORE INTO earlier_digests SELECT digest FROM items WHERE id = ?", [item]
    )
    connection.execute(
        "UPDATE OR IGNORE items SET digest = ?, width = ?, height = ? WHERE id = ?",
        [image.digest, image.width, image.height, item],
    )
    connection.execute("UPDATE thumbnails SET jpeg = ? WHERE item = ?", [image.thumbnail, item])
    connection.execute("UPDATE item_details SET time_read = 0 WHERE item = ?", [item])

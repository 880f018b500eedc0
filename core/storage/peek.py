"""Quick, read-only looks into projects that are not open. One that cannot be read says nothing."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any


def peek_title(database: Path) -> str:
    named = _read(database, "SELECT value FROM settings WHERE name = 'title'")
    first = _read(database, "SELECT title FROM sources ORDER BY id LIMIT 1")
    return str((named and json.loads(named[0][0])) or (first[0][0] if first else ""))


def peek_vanished_digests(database: Path, now_at: Path) -> set[str]:
    """The images of its folders that no longer exist, or that it already finds at ``now_at``."""
    digests: set[str] = set()
    for source, stored in _read(database, "SELECT id, root FROM sources WHERE anchor = 'disk'"):
        root = Path(os.fsdecode(stored))
        if root == now_at or not root.exists():
            query = "SELECT digest FROM items JOIN files ON item = id WHERE source = ?"
            digests.update(digest for (digest,) in _read(database, query, source))
    return digests


def _read(database: Path, query: str, *values: object) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as peek:
            return peek.execute(query, values).fetchall()
    except sqlite3.Error:
        return []

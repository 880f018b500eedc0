"""Features kept on disk by the image's content, so that none is computed twice."""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from subsetlab.core.errors import StorageError
from subsetlab.core.features.kinds import FeatureKind, feature_kind
from subsetlab.core.paths import SAMPLE_DATA, cache_home
from subsetlab.core.types import FloatArray

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, checksum INT, vector BLOB)"
_STORED = np.dtype("<f4")
_WAIT_SECONDS = 10
_QUERY_SIZE = 500
_FAILURES = (OSError, sqlite3.Error, UnicodeError)
# What SQLite says of a file that is damaged, or is not laid out as ours are.
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_log = logging.getLogger(__name__)
_reported: set[Path] = set()


class FeatureCache:
    """One SQLite file per kind and version, shared by every project, thread and process.

    The cache only saves time, so using it never raises: what cannot be read is a miss, what
    cannot be written is dropped, and a damaged file is started again.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or cache_home() / "features"

    def get(self, kind: str | FeatureKind, digests: Iterable[str]) -> dict[str, FloatArray]:
        """The vectors of this kind and version that ship or are cached, of those asked for."""
        kind, wanted = feature_kind(kind), list(digests)
        found = _shipped(kind, wanted)
        return found | self.computed(kind, [digest for digest in wanted if digest not in found])

    def put(self, kind: str | FeatureKind, vectors: Mapping[str, FloatArray]) -> None:
        path = self._path(feature_kind(kind))
        blobs = {key: np.asarray(vector, _STORED).tobytes() for key, vector in vectors.items()}
        rows = [(key, _checksum(key, blob), blob) for key, blob in blobs.items()]
        for _attempt in range(2):
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                with _transaction(path) as connection:
                    connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
                return
            except _FAILURES as error:
                if not _recover(path, error):
                    return

    def forget(self, digests: Iterable[str]) -> None:
        """Overwrite and remove these images' features, of every kind and version.

        Raises ``StorageError`` if any might remain.
        """
        rows = [(digest,) for digest in digests]
        for path in self._folder.glob("*.sqlite"):
            try:
                with _transaction(path) as connection:
                    connection.executemany("DELETE FROM vectors WHERE digest = ?", rows)
            except _FAILURES as error:
                if not _recover(path, error):
                    raise StorageError(f"Features are left in {path}: {error}.") from error

    def computed(self, kind: FeatureKind, wanted: list[str]) -> dict[str, FloatArray]:
        """As ``get``, without the vectors that ship."""
        path, found = self._path(kind), {}
        try:
            if not (wanted and path.exists()):
                return {}
            with _transaction(path) as connection:
                for start in range(0, len(wanted), _QUERY_SIZE):
                    some = wanted[start : start + _QUERY_SIZE]
                    marks = ",".join("?" * len(some))
                    rows = connection.execute(
                        f"SELECT digest, checksum, vector FROM vectors WHERE digest IN ({marks})",
                        some,
                    )
                    for digest, checksum, vector in rows:
                        if _is_intact(digest, checksum, vector, kind):
                            found[digest] = np.frombuffer(vector, _STORED)
        except _FAILURES as error:
            _recover(path, error)
        return found

    def _path(self, kind: FeatureKind) -> Path:
        return self._folder / f"{kind.name}-v{kind.version}.sqlite"


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")  # checksums catch a power cut's damage
        # For every write, or a vector that was replaced would outlast ``forget`` in a free page.
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(_SCHEMA)
        yield connection


def _recover(path: Path, error: Exception) -> bool:
    """Remove a damaged file, and say whether it is worth trying again."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if not isinstance(error, OSError) and code in _DAMAGED:
        with suppress(OSError):
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            path.unlink(missing_ok=True)
            return True
    if path not in _reported:
        _reported.add(path)
        _log.warning("Features are not being cached in %s: %s", path.parent, error)
    return False


def shipped_path(kind: FeatureKind) -> Path:
    """The built-in collections' ``digests`` and ``vectors``: see ``scripts/embed_samples.py``."""
    return SAMPLE_DATA / "features" / f"{kind.name}-v{kind.version}.npz"


def _shipped(kind: FeatureKind, wanted: list[str]) -> dict[str, FloatArray]:
    path = shipped_path(kind)
    rows = _shipped_rows(path)
    return {digest: _shipped_vectors(path)[rows[digest]] for digest in wanted if digest in rows}


@cache
def _shipped_rows(path: Path) -> dict[str, int]:
    if not path.exists():
        return {}
    with np.load(path) as file:
        return {digest: row for row, digest in enumerate(file["digests"].tolist())}


@cache
def _shipped_vectors(path: Path) -> FloatArray:
    with np.load(path) as file:
        vectors = file["vectors"].astype(np.float32)
    vectors.flags.writeable = False
    return vectors


def _checksum(digest: str, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(digest.encode()))


def _is_intact(digest: object, checksum: object, vector: object, kind: FeatureKind) -> bool:
    return (
        isinstance(digest, str)
        and isinstance(vector, bytes)
        and len(vector) == kind.width * _STORED.itemsize
        and checksum == _checksum(digest, vector)
    )

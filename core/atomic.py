"""Writing a file or a folder all at once or not at all."""

import os
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from subsetlab.core.errors import StorageError

_SCRATCH_PREFIX = ".partial-"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A binary file that becomes ``path`` when the block ends without an error.

    It has the permissions of the file that it replaces.
    """
    try:
        if path.is_char_device() or path.is_fifo():  # /dev/stdout, say: not ours to replace
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".subsetlab-{uuid.uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                _copy_permissions(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()
    except OSError as error:
        raise StorageError(f"{path} could not be written: {error.strerror or error}.") from error


def _copy_permissions(old: Path, new: Path) -> None:
    """As far as this user and this file system allow."""
    with suppress(OSError):
        status = old.stat()
        new.chmod(stat.S_IMODE(status.st_mode))
        if sys.platform != "win32":
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in ``parent``, removed afterwards, as are any that a crash left there."""
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)

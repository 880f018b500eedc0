"""Unpacking the images of an archive into a folder of their own.

Members are only ever copied, as plain files, to names made here, so nothing can land outside.
The folder takes its final name only when it is complete.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from subsetlab.core.datasets import listing
from subsetlab.core.datasets.archive_formats import (
    DAMAGE,
    Member,
    UnreadableArchiveError,
    has_archive_name,
    members,
    split_name,
)
from subsetlab.core.datasets.archive_limits import MAX_NESTING, Budget
from subsetlab.core.datasets.listing import (
    EDIT_SUFFIXES,
    Rejected,
    UniqueNames,
    is_litter,
    suffix_of,
)
from subsetlab.core.datasets.scratch import scratch_folder
from subsetlab.core.errors import StorageError
from subsetlab.core.images.decode import MAX_FILE_BYTES
from subsetlab.core.images.files import (
    BadFileError,
    HugeFileError,
    display_name,
    file_digest,
    open_file,
)
from subsetlab.core.images.formats import HEAD_BYTES, IMAGE_SUFFIXES, UNSUPPORTED, looks_like_image
from subsetlab.core.types import Progress

_RECORD = ".unpacked.json"
_CHUNK = 2**20
_LONGEST_NAME = 180  # bytes, leaving room for a number under every file system's 255
_LONGEST_PATH = 700
_WINDOWS_FORBIDS = re.compile(r'[<>:"|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def unpack(
    archives: Sequence[Path], unpack_to: Path, progress: Progress
) -> tuple[Path, list[Rejected]]:
    """The folder under ``unpack_to`` that holds these archives' images, and what was left out.

    The folder is named after the archives' content, so unpacking them again costs nothing.
    """
    progress(0.0, f"Reading {display_name(archives[0].name)}")
    Budget(archives).survey()
    identity = hashlib.sha256("".join(map(file_digest, archives)).encode()).hexdigest()
    folder = unpack_to.resolve() / identity[:16]
    if (rejected := _recorded(folder)) is not None:
        return folder, rejected
    with _writing(unpack_to), scratch_folder(unpack_to) as partial:
        unpacker = _Unpacker(archives, partial, progress)
        unpacker.run()
        record = {
            "files": unpacker.written,
            "rejected": [[item.name, item.cause] for item in unpacker.rejected],
        }
        (partial / _RECORD).write_text(json.dumps(record), encoding="utf-8")
        _move_into_place(partial, folder)
    return folder, unpacker.rejected


class _Unpacker:
    def __init__(self, archives: Sequence[Path], target: Path, progress: Progress) -> None:
        self.written: dict[str, int] = {}  # name to size
        self.rejected: list[Rejected] = []
        self._archives, self._target, self._progress = archives, target, progress
        self._budget, self._packed_before = Budget(archives), 0
        self._names = UniqueNames()
        self._folders: dict[tuple[str, ...], str] = {(): ""}

    def run(self) -> None:
        alone = len(self._archives) == 1
        for archive in self._archives:
            with open_file(archive) as file:
                self._budget.archive, self._outermost = archive, file
                cause = self._unpack(file, () if alone else (archive.name,), nesting=1)
            if cause and alone and not self.written:
                raise BadFileError(archive, cause)
            if cause:
                self.rejected.append(Rejected(display_name(archive.name), cause))
            self._packed_before += archive.stat().st_size

    def _unpack(self, file: IO[bytes], place: tuple[str, ...], nesting: int) -> str:
        """Unpack what can be read. Returns the cause, if that was not everything."""
        entries = members(file, self._budget.check)
        while True:
            try:
                member = next(entries, None)
            except HugeFileError:
                raise
            except UnreadableArchiveError as error:
                return str(error)
            except DAMAGE:
                return "the archive is damaged or cut short, so images may be missing"
            if member is None:
                return ""
            self._budget.spend(1, member.size)
            if self._budget.entries % 50 == 0 or member.size > _CHUNK:
                self._report()
            parts = split_name(member.name)
            if cause := self._take(member, (*place, *parts), nesting) if parts else "":
                self.rejected.append(Rejected(display_name("/".join((*place, *parts))), cause))

    def _take(self, member: Member, parts: tuple[str, ...], nesting: int) -> str:
        """Unpack one member if it is wanted. Returns the cause, if it is wanted and cannot be."""
        suffix, nested = suffix_of(parts[-1]), has_archive_name(parts[-1])
        if is_litter(parts):
            return ""
        if suffix in UNSUPPORTED:
            return UNSUPPORTED[suffix]
        expected = nested or suffix in IMAGE_SUFFIXES
        if obstacle := member.obstacle or _obstacle(member, parts, nested, nesting):
            return obstacle if expected else ""
        try:
            with _reading():
                source = member.open()
                head = source.read(HEAD_BYTES)
            with source:
                if nested and not looks_like_image(head):
                    with _writing(self._target), tempfile.TemporaryFile(dir=self._target) as copy:
                        self._copy(head, source, copy)
                        copy.seek(0)
                        return self._unpack(copy, parts, nesting + 1)
                if expected or suffix in (*EDIT_SUFFIXES, ".icloud") or looks_like_image(head):
                    self._write(head, source, parts)
        except UnreadableArchiveError as error:
            return str(error)
        return ""

    def _write(self, head: bytes, source: IO[bytes], parts: tuple[str, ...]) -> None:
        self._budget.check_images(len(self.written) + 1)
        name = self._names.claim(self._folder(parts[:-1]) + safe_name(parts[-1]))
        path = self._target / name
        with _writing(self._target):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with path.open("xb") as file:
                    self._copy(head, source, file)
                    self.written[name] = file.tell()
            except UnreadableArchiveError:
                path.unlink()
                raise

    def _folder(self, parts: tuple[str, ...]) -> str:
        if parts not in self._folders:
            name = self._names.claim(self._folder(parts[:-1]) + safe_name(parts[-1]))
            self._folders[parts] = f"{name}/"
        return self._folders[parts]

    def _copy(self, chunk: bytes, source: IO[bytes], file: IO[bytes]) -> None:
        """No member is read past its stated size, which has been checked."""
        while chunk:
            file.write(chunk)
            with _reading():
                chunk = source.read(_CHUNK)
            if len(chunk) == _CHUNK:
                self._report()

    def _report(self) -> None:
        share = (self._packed_before + self._outermost.tell()) / self._budget.packed
        self._progress(min(share, 1.0), f"Unpacking {display_name(self._budget.archive.name)}")


def _obstacle(member: Member, parts: tuple[str, ...], nested: bool, nesting: int) -> str:
    if ".." in parts:
        return "its path leads outside the archive"
    if (
        len(parts) > listing.MAX_FOLDER_DEPTH
        or len("/".join(map(safe_name, parts)).encode()) > _LONGEST_PATH
    ):
        return "its path is too long"
    if nested and nesting >= MAX_NESTING:
        return f"archives are nested more than {MAX_NESTING} deep"
    if not nested and member.size > MAX_FILE_BYTES:
        return f"the file is over the limit of {MAX_FILE_BYTES >> 30} GB"
    return ""


def safe_name(part: str) -> str:
    """One step of a path, as a name that this system can create."""
    name = display_name(part)
    if len(name.encode()) > _LONGEST_NAME:
        suffix = Path(name).suffix[:10]
        name = name.encode()[: _LONGEST_NAME - 40].decode(errors="ignore") + suffix
    if os.name == "nt":
        name = _WINDOWS_FORBIDS.sub("_", name)
    return f"_{name}" if name.lower() == _RECORD else name


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise UnreadableArchiveError("its compression is not supported; unpack it first") from error
    except DAMAGE as error:
        raise UnreadableArchiveError("it is damaged or cut short in the archive") from error


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"Could not unpack into {display_name(folder)}: {cause}.") from error


def _recorded(folder: Path) -> list[Rejected] | None:
    """What an earlier unpacking left out, provided that all it wrote is still there."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        record = json.loads((folder / _RECORD).read_text(encoding="utf-8"))
        if all((folder / name).stat().st_size == size for name, size in record["files"].items()):
            return [Rejected(*item) for item in record["rejected"]]
    return None


def _move_into_place(partial: Path, folder: Path) -> None:
    if folder.exists() and _recorded(folder) is None:
        shutil.rmtree(folder, ignore_errors=True)
    try:
        partial.rename(folder)
    except OSError:
        if _recorded(folder) is None:  # otherwise another process finished first
            raise

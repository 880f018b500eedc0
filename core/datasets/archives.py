"""Reading zip and tar archives within limits, and unpacking their images into a folder.

zipfile and tarfile do the reading. Their ``extract`` is not used, because it has no limits and lets
names that differ only in case overwrite each other. Members are copied as plain files, to names
made here, so nothing can land outside the folder.
"""

import hashlib
import json
import lzma
import os
import re
import shutil
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from subsetlab.core.atomic import scratch_folder
from subsetlab.core.datasets import listing
from subsetlab.core.datasets.listing import Rejected, UniqueNames, is_ignored, is_sidecar, suffix_of
from subsetlab.core.errors import InputError, StorageError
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

MAX_UNPACKED_BYTES = 200 * 2**30
MAX_NESTING = 4  # archives within archives, counting the outermost
# Past the allowance, an archive may unpack to this many times its own size. Photographs hardly
# shrink; an archive made to fill the disk shrinks a thousandfold.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 2**30

BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile limits what a read inflates
# What the standard library raises on reading a damaged archive.
DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error, EOFError,
    OSError, ValueError, OverflowError, NotImplementedError, RecursionError, IndexError,
)  # fmt: skip

_SUFFIXES = (
    ".zip", ".cbz", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".taz", ".tar.gz", ".tar.bz2",
    ".tar.xz", ".tar.lzma", ".tar.z", ".tar.zst", ".7z", ".rar",
)  # fmt: skip
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"]\0\0")
_UNSUPPORTED_ARCHIVES = {
    b"\x1f\x9d": "Unix compress (.Z)",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
}
_ENCRYPTED, _UTF8_NAME, _UNICODE_PATH_FIELD = 0x1, 0x800, 0x7075
_LONGEST_HEADER = 2**24
_RECORD = ".unpacked.json"
_BLOCK, _SMALL_READ = 2**20, 64
_LONGEST_NAME = 180  # bytes, leaving room for a number under every file system's 255
_LONGEST_PATH = 700
_WINDOWS_FORBIDS = re.compile(r'[<>:"|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


class UnreadableArchiveError(InputError):
    """Its message is the cause alone, without the file's name."""


class Member(NamedTuple):
    name: str  # a folder's ends in "/"
    size: int
    blocks: Iterator[bytes]  # its content, read on demand, and never past ``size``
    problem: str = ""  # why it cannot be read, if that is known beforehand


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def looks_like_archive(head: bytes) -> bool:
    signatures = (*_ZIP, *_COMPRESSED, *_UNSUPPORTED_ARCHIVES)
    return head.startswith(signatures) or head[257:262] == b"ustar"


def expands_too_far(packed: int, unpacked: int) -> bool:
    return unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed)


def members(file: IO[bytes]) -> Iterator[Member]:
    """Every entry of a zip or a tar, told by its content. Raises ``UnreadableArchiveError``."""
    head = _head(file)
    for signature, title in _UNSUPPORTED_ARCHIVES.items():
        if head.startswith(signature):
            raise UnreadableArchiveError(f"{title} archives are not supported; unpack it first")
    try:
        yield from _zip_members(file) if head.startswith(_ZIP) else _tar_members(file)
    except DAMAGE as error:
        cause = "the archive is damaged or cut short, so images may be missing"
        raise UnreadableArchiveError(cause) from error


def unpack(
    archives: Sequence[Path], unpack_to: Path, progress: Progress
) -> tuple[Path, list[Rejected]]:
    """The folder under ``unpack_to`` that holds these archives' images, and what was left out.

    The folder is named after the archives' content, once it is complete, and is then reused.
    """
    progress(0.0, f"Reading {display_name(archives[0].name)}")
    listed = _Totals(archives)
    for archive in archives:
        with open_file(archive) as file:
            listed.archive = archive
            listed.add_directory(file)
    identity = hashlib.sha256("".join(map(file_digest, archives)).encode()).hexdigest()
    folder = unpack_to.resolve() / identity[:16]
    if (rejected := _recorded(folder)) is not None:
        return folder, rejected
    try:
        with scratch_folder(unpack_to) as draft:
            rejected = _Unpacker(archives, draft, progress).run()
            _move_into_place(draft, folder)
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"Could not unpack into {display_name(unpack_to)}: {cause}.") from error
    return folder, rejected


class _Totals:
    """What some archives hold so far. ``add`` refuses them once a limit is passed."""

    def __init__(self, archives: Sequence[Path]) -> None:
        self.archive = archives[0]  # the one being read, which a refusal names
        self.packed = max(1, sum(path.stat().st_size for path in archives))
        self.entries = self.size = self.images = 0

    def add(self, entries: int = 0, size: int = 0, images: int = 0) -> None:
        self.entries += entries
        self.size += size
        self.images += images
        if self.entries > listing.MAX_ENTRIES:
            cause = f"it holds more than the limit of {listing.MAX_ENTRIES:,} files"
        elif max(self.size, self.packed) > MAX_UNPACKED_BYTES:
            cause = f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB"
        elif expands_too_far(self.packed, self.size):
            cause = f"it unpacks to more than the limit of {MAX_EXPANSION} times its size"
        elif self.images > listing.MAX_IMAGES:
            cause = f"it holds more than the limit of {listing.MAX_IMAGES:,} images"
        else:
            return
        raise HugeFileError(self.archive, cause)

    def add_directory(self, file: IO[bytes]) -> None:
        """Add all that a zip's directory lists, without reading a member. A tar has none."""
        listed: list[Member] = []
        with suppress(*DAMAGE):  # unpacking reports it
            listed = list(_zip_members(file)) if _head(file).startswith(_ZIP) else []
        paths = (_split_name(member.name) for member in listed)
        wanted = (path for path in paths if path and not is_ignored(path))
        images = sum(suffix_of(path[-1]) in IMAGE_SUFFIXES for path in wanted)
        self.add(len(listed), sum(member.size for member in listed), images)


class _Unpacker:
    def __init__(self, archives: Sequence[Path], target: Path, progress: Progress) -> None:
        self._archives, self._target, self._progress = archives, target, progress
        self._totals, self._packed_before = _Totals(archives), 0
        self._names = UniqueNames()
        self._folders: dict[tuple[str, ...], str] = {(): ""}
        self._sizes: dict[str, int] = {}  # of the files written, by name
        self._rejected: list[tuple[str, str]] = []

    def run(self) -> list[Rejected]:
        """What was left out. The target gets the images, their sidecars, and a record of both."""
        alone = len(self._archives) == 1
        for archive in self._archives:
            self._totals.archive = archive
            try:
                with archive.open("rb") as self._outermost:
                    self._unpack(self._outermost, () if alone else (archive.name,), nesting=1)
            except UnreadableArchiveError as error:
                if alone and not self._sizes:
                    raise BadFileError(archive, str(error)) from error
                self._rejected.append((display_name(archive.name), str(error)))
            self._packed_before += archive.stat().st_size
        record = {"files": self._sizes, "rejected": self._rejected}
        (self._target / _RECORD).write_text(json.dumps(record), encoding="utf-8")
        return [Rejected(*item) for item in self._rejected]

    def _unpack(self, file: IO[bytes], place: tuple[str, ...], nesting: int) -> None:
        for member in members(file):
            self._totals.add(entries=1, size=member.size)
            if self._totals.entries % 50 == 0:
                self._report()
            parts = _split_name(member.name)
            try:
                if parts and not is_ignored(path := (*place, *parts)):
                    self._take(member, path, nesting)
            except UnreadableArchiveError as error:
                self._rejected.append((display_name("/".join(path)), str(error)))

    def _take(self, member: Member, parts: tuple[str, ...], nesting: int) -> None:
        """Unpack a member if it is an image, a sidecar or an archive."""
        suffix, nested = suffix_of(parts[-1]), has_archive_name(parts[-1])
        if suffix in UNSUPPORTED:
            raise UnreadableArchiveError(UNSUPPORTED[suffix])
        if problem := member.problem or _problem(member, parts, nested, nesting):
            if nested or suffix in IMAGE_SUFFIXES:
                raise UnreadableArchiveError(problem)
            return
        first = next(member.blocks, b"")
        blocks = chain([first], member.blocks)
        if suffix in IMAGE_SUFFIXES or looks_like_image(first[:HEAD_BYTES]):
            self._totals.add(images=1)
            self._write(blocks, parts)
        elif is_sidecar(parts[-1]) or suffix == ".icloud":
            self._write(blocks, parts)
        elif nested:
            with tempfile.TemporaryFile(dir=self._target) as inner:
                self._copy(blocks, inner)
                copy(self._totals).add_directory(inner)  # to refuse it before unpacking
                self._unpack(inner, parts, nesting + 1)

    def _write(self, blocks: Iterable[bytes], parts: tuple[str, ...]) -> None:
        name = self._claim(parts)
        path = self._target / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                self._copy(blocks, file)
                self._sizes[name] = file.tell()
        except UnreadableArchiveError:
            path.unlink()
            raise

    def _claim(self, parts: tuple[str, ...]) -> str:
        """A relative path for these parts that no other file or folder has."""
        folder = parts[:-1]
        if folder not in self._folders:
            self._folders[folder] = f"{self._claim(folder)}/"
        return self._names.claim(self._folders[folder] + safe_name(parts[-1]))

    def _copy(self, blocks: Iterable[bytes], file: IO[bytes]) -> None:
        for block in blocks:
            file.write(block)
            if len(block) > _BLOCK // 2:  # of a large file, which one may want to cancel
                self._report()

    def _report(self) -> None:
        share = (self._packed_before + self._outermost.tell()) / self._totals.packed
        self._progress(min(share, 1.0), f"Unpacking {display_name(self._totals.archive.name)}")


def _problem(member: Member, parts: tuple[str, ...], nested: bool, nesting: int) -> str:
    """Why a member must not be unpacked, or "" if it may be."""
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


def _recorded(folder: Path) -> list[Rejected] | None:
    """What an earlier unpacking left out, provided that all it wrote is still there."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        record = json.loads((folder / _RECORD).read_text(encoding="utf-8"))
        if all((folder / name).stat().st_size == size for name, size in record["files"].items()):
            return [Rejected(*item) for item in record["rejected"]]
    return None


def _move_into_place(draft: Path, folder: Path) -> None:
    if folder.exists() and _recorded(folder) is None:
        shutil.rmtree(folder, ignore_errors=True)
    try:
        draft.rename(folder)
    except OSError:
        if _recorded(folder) is None:  # otherwise another process finished first
            raise


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def _split_name(name: str) -> tuple[str, ...]:
    """A member's folders and name, without any root or drive. Nothing, for a folder."""
    parts = re.sub(r"^[A-Za-z]:(?=[/\\])", "", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) if parts[-1] else ()


def _blocks(open_member: Callable[[], Any], small_reads: bool = False) -> Iterator[bytes]:
    """A member's content.

    zipfile inflates all the bzip2 or LZMA that it reads, and 4 kB of that can hold gigabytes. So
    those take ``small_reads``.
    """
    try:
        with open_member() as member:
            if small_reads:
                member.MIN_READ_SIZE = _SMALL_READ
                pieces = iter(partial(member.read1, _SMALL_READ), b"")
                yield from iter(lambda: b"".join(islice(pieces, _BLOCK // _SMALL_READ)), b"")
            else:
                yield from iter(partial(member.read, _BLOCK), b"")
    except NotImplementedError as error:
        raise UnreadableArchiveError("its compression is not supported; unpack it first") from error
    except DAMAGE as error:
        raise UnreadableArchiveError("it is damaged or cut short in the archive") from error


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            problem = ""
            if entry.flag_bits & _ENCRYPTED:
                problem = "it is protected by a password; unpack the archive first"
            elif stat.S_ISLNK(entry.external_attr >> 16):
                problem = "it is a link, not a file"
            small_reads = entry.compress_type not in BOUNDED_METHODS
            blocks = _blocks(partial(archive.open, entry), small_reads)
            yield Member(_zip_name(entry), entry.file_size, blocks, problem)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """The standard says code page 437 unless flagged, but macOS and Linux write UTF-8 unflagged."""
    if entry.flag_bits & _UTF8_NAME:
        return entry.filename
    with suppress(UnicodeError):
        raw, extra = entry.orig_filename.encode("cp437"), entry.extra
        while len(extra) >= 4:  # zipfile reads this field only from Python 3.12
            field, length = struct.unpack_from("<HH", extra)
            body, extra = extra[4 : 4 + length], extra[4 + length :]
            if field == _UNICODE_PATH_FIELD and body[1:5] == struct.pack("<I", zlib.crc32(raw)):
                return body[5:].decode("utf-8")
        return raw.decode("utf-8")
    return entry.filename


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads an extended header whole, however long that header claims to be."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses
        if not self.isfile() and not 0 <= self.size <= _LONGEST_HEADER:
            raise tarfile.ReadError("a header is too long")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=file, tarinfo=_BoundedHeader, encoding="utf-8") as archive:
        for entry in archive:
            if entry.size < 0 or archive.offset <= entry.offset:
                raise tarfile.ReadError("an entry leads backwards")
            blocks = _blocks(partial(archive.extractfile, entry))
            if entry.isfile():
                yield Member(entry.name, entry.size, blocks)
            elif entry.isdir() or entry.islnk():  # a hard link repeats a file that came before
                yield Member(f"{entry.name}/", 0, blocks)
            else:
                yield Member(entry.name, 0, blocks, "it is a link, not a file")
        # tarfile takes a missing or damaged header for the end, which would lose the rest unseen.
        stream: Any = archive.fileobj
        whole_block = stream.tell() == archive.offset + tarfile.BLOCKSIZE
        if not whole_block or stream.read(_BLOCK).strip(b"\0"):
            raise tarfile.ReadError("it ends too early")

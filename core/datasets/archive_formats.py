"""Reading zip and tar files as one stream of members."""

import bz2
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

from subsetlab.core.errors import InputError

_SUFFIXES = (
    ".zip", ".cbz", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".taz", ".tar.gz", ".tar.bz2",
    ".tar.xz", ".tar.lzma", ".tar.z", ".tar.zst", ".7z", ".rar",
)  # fmt: skip
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"]\0\0": lzma.open,
}
_UNSUPPORTED = {
    b"\x1f\x9d": "Unix compress (.Z)",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
}
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # in what one read can yield
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
_TRAILER_BYTES = 2**20
_LONGEST_READ = 2**24

# What the standard library raises on reading a damaged archive.
DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error, EOFError,
    OSError, ValueError, OverflowError, NotImplementedError, RecursionError, IndexError,
)  # fmt: skip


class UnreadableArchiveError(InputError):
    """Its message is the cause alone."""


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    obstacle: str = ""  # why it cannot be opened, if so


def has_archive_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def looks_like_archive(head: bytes) -> bool:
    return head.startswith((*_ZIP, *_COMPRESSIONS, *_UNSUPPORTED)) or head[257:262] == b"ustar"


def split_name(name: str) -> tuple[str, ...]:
    """A member's folders and name, without any root or drive. Nothing, for a folder."""
    parts = re.sub(r"^[A-Za-z]:(?=[/\\])", "", name).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".")) if parts[-1] else ()


def is_zip(head: bytes) -> bool:
    return head.startswith(_ZIP)


def members(file: IO[bytes], check_totals: Callable[[int, int], None]) -> Iterator[Member]:
    """Every entry of an archive. ``check_totals`` is told a zip's count and bytes at once."""
    head = file.read(8)
    file.seek(0)
    for signature, title in _UNSUPPORTED.items():
        if head.startswith(signature):
            raise UnreadableArchiveError(f"{title} archives are not supported; unpack it first")
    if is_zip(head):
        yield from _zip_members(file, check_totals)
        return
    for signature, decompress in _COMPRESSIONS.items():
        if head.startswith(signature):
            file = decompress(file)
    yield from _tar_members(file)


def _zip_members(file: IO[bytes], check_totals: Callable[[int, int], None]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        check_totals(len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            obstacle = ""
            if entry.flag_bits & _ENCRYPTED:
                obstacle = "it is protected by a password; unpack the archive first"
            elif stat.S_ISLNK(entry.external_attr >> 16):
                obstacle = "it is a link, not a file"
            opener = partial(_open_zip_member, archive, entry)
            yield Member(_zip_name(entry), entry.file_size, opener, obstacle)


def _open_zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    member = archive.open(entry)
    bounded = entry.compress_type in BOUNDED_METHODS
    return member if bounded else io.BufferedReader(_SmallReads(member))


class _SmallReads(io.RawIOBase):
    """zipfile inflates all the bzip2 or LZMA that it reads, and 4 kB of that can hold gigabytes."""

    def __init__(self, member: Any) -> None:
        self._member, member.MIN_READ_SIZE = member, 64

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._member.read1(min(len(buffer), self._member.MIN_READ_SIZE))
        buffer[: len(content)] = content
        return len(content)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """The standard says code page 437 unless flagged, but macOS and Linux write UTF-8 unflagged."""
    if entry.flag_bits & _UTF8_NAME:
        return entry.filename
    with suppress(UnicodeError):
        raw, extra = entry.orig_filename.encode("cp437"), entry.extra
        while len(extra) >= 4:
            field, length = struct.unpack_from("<HH", extra)
            body, extra = extra[4 : 4 + length], extra[4 + length :]
            if field == _UNICODE_PATH_FIELD and body[1:5] == struct.pack("<I", zlib.crc32(raw)):
                return body[5:].decode("utf-8")
        return raw.decode("utf-8")
    return entry.filename


class _BoundedReader:
    """tarfile reads an extended header whole, however long that header claims to be."""

    def __init__(self, file: IO[bytes]) -> None:
        self._read, self.seek, self.tell, self.seekable = (
            file.read,
            file.seek,
            file.tell,
            file.seekable,
        )

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_READ:
            raise tarfile.ReadError("a header is too long")
        return self._read(size)


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    reader: Any = _BoundedReader(file)
    with tarfile.open(fileobj=reader, mode="r:", encoding="utf-8") as archive:
        while entry := archive.next():
            if entry.size < 0 or archive.offset <= entry.offset:
                raise tarfile.ReadError("an entry leads backwards")
            opener: Any = partial(archive.extractfile, entry)
            if entry.isfile():
                yield Member(entry.name, entry.size, opener)
            elif entry.isdir() or entry.islnk():  # a hard link repeats a file that came before
                yield Member(f"{entry.name}/", 0, opener)
            else:
                yield Member(entry.name, 0, opener, "it is a link, not a file")
        # tarfile takes a missing or damaged header for the end, which would lose the rest unseen.
        if file.tell() != archive.offset + tarfile.BLOCKSIZE or file.read(_TRAILER_BYTES).strip(
            b"\0"
        ):
            raise tarfile.ReadError("it ends too early")

"""Opening one member of a zip, in bounded memory.

zipfile inflates bzip2 and LZMA with no cap on what one read yields, so a member of a kilobyte can
fill the memory whatever size it states. Those two are read raw, and decompressed here.
"""

import bz2
import copy
import io
import lzma
import zipfile
import zlib
from typing import IO, Any

# Python gives every method but these an unbounded decompressor.
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_CHUNK = 2**16
_UNKNOWN_SIZE = b"\xff" * 8


def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.compress_type in BOUNDED_METHODS:
        return archive.open(entry)
    if entry.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        raise NotImplementedError(f"compression method {entry.compress_type}")
    as_stored = copy.copy(entry)
    as_stored.compress_type, as_stored.file_size = zipfile.ZIP_STORED, entry.compress_size
    del as_stored.CRC  # it is that of the decompressed bytes
    return io.BufferedReader(_Decompressed(archive.open(as_stored), entry))


class _Decompressed(io.RawIOBase):
    """Yields no more than the size stated, and checks it against the CRC."""

    def __init__(self, packed: IO[bytes], entry: zipfile.ZipInfo) -> None:
        self._packed, self._left, self._expected_crc = packed, entry.file_size, entry.CRC
        self._crc = 0
        self._decompressor: bz2.BZ2Decompressor | lzma.LZMADecompressor = bz2.BZ2Decompressor()
        if entry.compress_type == zipfile.ZIP_LZMA:
            # After a version and a length come the five bytes that begin a .lzma file.
            self._decompressor = lzma.LZMADecompressor(lzma.FORMAT_ALONE)
            self._decompressor.decompress(packed.read(9)[4:] + _UNKNOWN_SIZE, 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while self._left and len(buffer) and not content:
            hungry = self._decompressor.needs_input
            packed = self._packed.read(_CHUNK) if hungry else b""
            content = self._decompressor.decompress(packed, min(len(buffer), self._left))
            if hungry and not packed and not content:
                raise EOFError("the member is cut short")
        self._left -= len(content)
        self._crc = zlib.crc32(content, self._crc)
        if not self._left and self._crc != self._expected_crc:
            raise zipfile.BadZipFile("the member fails its CRC")
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        self._packed.close()
        super().close()

"""Opening a user's file, hashing it, and naming it in messages."""

import hashlib
import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from subsetlab.core.errors import InputError, LimitError


class BadFileError(InputError):
    """A file that cannot be used. ``cause`` says why, without the file's name."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{display_name(self.path)}: {self.cause}"


class HugeFileError(BadFileError, LimitError):
    """A file past a stated limit."""


def display_name(path: str | Path) -> str:
    """A name as valid text, in NFC and on one line, whatever bytes the file system holds."""
    characters = []
    for character in os.fspath(path):
        if "\udc80" <= character <= "\udcff":  # a byte that is not UTF-8: most likely Western
            character = bytes([ord(character) - 0xDC00]).decode("cp1252", "replace")
        printable = unicodedata.category(character) not in ("Cc", "Cs")
        characters.append(character if printable else "\ufffd")
    return unicodedata.normalize("NFC", "".join(characters))


def describe_os_error(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file or folder"
    if isinstance(error, PermissionError):
        return "you do not have permission to read it"
    return f"it cannot be read ({error.strerror or error})"


@contextmanager
def open_file(path: str | Path) -> Iterator[BufferedReader]:
    """Open an ordinary file for reading. Pipes and devices are refused, as they may never end."""
    try:
        mode = Path(path).stat().st_mode
        if not stat.S_ISREG(mode):
            cause = "it is a folder" if stat.S_ISDIR(mode) else "it is not an ordinary file"
            raise BadFileError(path, cause)
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise BadFileError(path, describe_os_error(error)) from error


def file_digest(path: str | Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

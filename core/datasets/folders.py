"""Finding the images in a folder, without decoding any."""

import os
import re
from collections import deque
from pathlib import Path

from subsetlab.core.datasets import listing
from subsetlab.core.datasets.archive_formats import has_archive_name
from subsetlab.core.datasets.listing import Rejected, SourceFile, suffix_of
from subsetlab.core.images.files import (
    BadFileError,
    HugeFileError,
    describe_os_error,
    display_name,
    open_file,
)
from subsetlab.core.images.formats import HEAD_BYTES, IMAGE_SUFFIXES, UNSUPPORTED, looks_like_image
from subsetlab.core.types import Progress

_DIGITS = re.compile(r"([0-9]+)")


class FolderScan:
    """The images under ``root`` in natural order, the archives, and what was turned away."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self.files: list[SourceFile] = []
        self.archives: list[SourceFile] = []
        self.rejected: list[Rejected] = []
        self._root, self._progress = root, progress
        self._entries = 0
        self._names_used: set[str] = set()
        self._visited: set[str] = set()
        self._folders = deque([(root, "")])
        while self._folders:
            self._read(*self._folders.popleft())
        self.files.sort(key=lambda file: _natural_order(file.name))

    def _read(self, folder: Path, prefix: str) -> None:
        real = os.path.realpath(folder)
        if real in self._visited:  # a link back to a folder that has been read
            return
        self._visited.add(real)
        if prefix.count("/") > listing.MAX_FOLDER_DEPTH:
            cause = f"it is more than {listing.MAX_FOLDER_DEPTH} folders deep"
            self.rejected.append(Rejected(prefix, cause))
            return
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise BadFileError(folder, describe_os_error(error)) from error
            self.rejected.append(Rejected(prefix, describe_os_error(error)))
            return
        for entry in entries:
            self._count()
            name = prefix + display_name(entry.name)
            try:
                if not entry.is_dir():
                    self._sort_file(folder / entry.name, name)
                elif not listing.is_litter_folder(entry.name):
                    self._queue(folder / entry.name, name, entry.is_symlink())
            except OSError as error:
                self.rejected.append(Rejected(name, describe_os_error(error)))

    def _queue(self, folder: Path, name: str, linked: bool) -> None:
        # Links wait until last, so that a folder reached both ways goes by its real name.
        if not linked:
            self._folders.appendleft((folder, f"{name}/"))
        elif not self._root.is_relative_to(folder.resolve()):
            self._folders.append((folder, f"{name}/"))

    def _sort_file(self, path: Path, name: str) -> None:
        suffix = suffix_of(name)
        if listing.is_litter_file(path.name):
            return
        if suffix in UNSUPPORTED:
            self.rejected.append(Rejected(name, UNSUPPORTED[suffix]))
        elif suffix in IMAGE_SUFFIXES or _starts_like_image(path):
            self.files.append(SourceFile(path, self._unique(name)))
            if len(self.files) > listing.MAX_IMAGES:
                cause = f"it holds more than the limit of {listing.MAX_IMAGES:,} images"
                raise HugeFileError(self._root, cause)
        elif has_archive_name(name):
            self.archives.append(SourceFile(path, name))

    def _unique(self, name: str) -> str:
        """Two files differ only in Unicode form, or in bytes that cannot be shown."""
        candidate, suffix, repeat = name, Path(name).suffix, 1
        while candidate in self._names_used:
            repeat += 1
            candidate = f"{name.removesuffix(suffix)} ({repeat}){suffix}"
        self._names_used.add(candidate)
        return candidate

    def _count(self) -> None:
        self._entries += 1
        if self._entries > listing.MAX_ENTRIES:
            cause = f"it holds more than the limit of {listing.MAX_ENTRIES:,} files"
            raise HugeFileError(self._root, cause)
        if self._entries % 1000 == 0:
            self._progress(0.0, f"Looking for images: {len(self.files):,} found")


def _starts_like_image(path: Path) -> bool:
    try:
        with open_file(path) as file:
            return looks_like_image(file.read(HEAD_BYTES))
    except BadFileError:
        return False


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """So that photo 2 comes before photo 10."""
    parts = _DIGITS.split(name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

"""A user's folder, archive or single image, as a list of files to import."""

import os
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.datasets import listing
from subsetlab.core.datasets.archives import has_archive_name, looks_like_archive, unpack
from subsetlab.core.datasets.cmu_names import as_cmu
from subsetlab.core.datasets.listing import (
    Listing,
    Rejected,
    Siblings,
    SourceFile,
    UniqueNames,
    suffix_of,
)
from subsetlab.core.images.files import (
    BadFileError,
    HugeFileError,
    describe_os_error,
    display_name,
    file_digest,
    open_file,
)
from subsetlab.core.images.formats import HEAD_BYTES, IMAGE_SUFFIXES, UNSUPPORTED, looks_like_image
from subsetlab.core.images.thumbnails import make_thumbnail
from subsetlab.core.types import Progress, no_progress

_DIGITS = re.compile(r"([0-9]+)")
_IN_ICLOUD = re.compile(r"\.(.+)\.icloud")  # what macOS leaves in place of an uploaded file


@dataclass(frozen=True)
class ImageRecord:
    file: SourceFile
    digest: str
    width: int  # upright
    height: int
    thumbnail: bytes
    note: str = ""  # what decoding had to choose or leave out


def list_source(source: Path, unpack_to: Path, progress: Progress = no_progress) -> Listing:
    """List a source's images without decoding them. An archive is unpacked under ``unpack_to``.

    The CMU faces are recognised, and give one file per photograph. The list may be empty.
    """
    found = find_images(source, unpack_to, progress)
    return as_cmu(found) or found


def find_images(source: Path, unpack_to: Path, progress: Progress = no_progress) -> Listing:
    """Every image file in a source, without recognising the CMU faces."""
    source = Path(source).expanduser().absolute()
    if source.is_dir():
        return _list_folder(source.resolve(), unpack_to, progress)
    with open_file(source) as file:
        head = file.read(HEAD_BYTES)
    suffix = suffix_of(source.name)
    if suffix in UNSUPPORTED:
        raise BadFileError(source, UNSUPPORTED[suffix])
    if not looks_like_image(head):
        if looks_like_archive(head) or has_archive_name(source.name):
            return _list_archives([source], [], unpack_to, progress)
        if suffix not in IMAGE_SUFFIXES:
            raise BadFileError(source, "it is not a folder, an image, or a zip or tar archive")
    root = source.parent.resolve()
    return Listing(root, [SourceFile(root / source.name, display_name(source.name))])


def inspect_file(file: SourceFile) -> ImageRecord | Rejected:
    """Decode and hash one file. A file that cannot be used comes back with its cause."""
    try:
        thumbnail, width, height, note = make_thumbnail(file.path)
        digest = file_digest(file.path)
    except BadFileError as error:
        return Rejected(file.name, error.cause)
    except Exception as error:  # whatever one file does to a decoder, the others must load
        return Rejected(file.name, f"it could not be read ({type(error).__name__})")
    return ImageRecord(file, digest, width, height, thumbnail, note)


def _list_folder(root: Path, unpack_to: Path, progress: Progress) -> Listing:
    scan = FolderScan(root, progress)
    if scan.archives and not scan.files:
        paths = sorted(archive.path for archive in scan.archives)
        return _list_archives(paths, scan.rejected, unpack_to, progress)
    cause = "an archive among loose images is not unpacked; add it on its own"
    archives = [Rejected(archive.name, cause) for archive in scan.archives]
    return Listing(root, scan.files, scan.rejected + archives)


def _list_archives(
    archives: list[Path], rejected: list[Rejected], unpack_to: Path, progress: Progress
) -> Listing:
    root, left_out = unpack(archives, unpack_to, progress)
    scan = FolderScan(root, lambda _share, message: progress(1.0, message))
    return Listing(root, scan.files, rejected + left_out + scan.rejected)


class FolderScan:
    """The images under ``root`` in natural order, the archives, and what was turned away."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self.files: list[SourceFile] = []
        self.archives: list[SourceFile] = []
        self.rejected: list[Rejected] = []
        self._root, self._progress = root, progress
        self._entries = 0
        self._names = UniqueNames(fold=str)  # two files may be displayed under one name
        self._visited: set[str] = set()
        self._folders = deque([(root, "")])
        while self._folders:
            self._read(*self._folders.popleft())
        self.files.sort(key=lambda file: natural_order(file.name))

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
        siblings = Siblings(entry.name for entry in entries)
        photos = (entry.name for entry in entries if suffix_of(entry.name) in IMAGE_SUFFIXES)
        companions = {name for photo in photos for name in siblings.companions(photo)}
        for entry in entries:
            self._count()
            if entry.name in companions:
                continue
            name = prefix + display_name(entry.name)
            try:
                if not entry.is_dir():
                    self._sort_file(folder / entry.name, name)
                elif not listing.is_ignored_folder(entry.name, folder.name):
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
        if listing.is_ignored_file(path.name):
            return
        if (absent := _IN_ICLOUD.fullmatch(path.name)) and suffix_of(absent[1]) in IMAGE_SUFFIXES:
            name = name.removesuffix(display_name(path.name)) + display_name(absent[1])
            self.rejected.append(Rejected(name, "it is still in iCloud; download it first"))
        elif suffix in UNSUPPORTED:
            self.rejected.append(Rejected(name, UNSUPPORTED[suffix]))
        elif suffix in IMAGE_SUFFIXES or _starts_like_image(path):
            self.files.append(SourceFile(path, self._names.claim(name)))
            if len(self.files) > listing.MAX_IMAGES:
                cause = f"it holds more than the limit of {listing.MAX_IMAGES:,} images"
                raise HugeFileError(self._root, cause)
        elif has_archive_name(name):
            self.archives.append(SourceFile(path, name))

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


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key under which photo 2 comes before photo 10."""
    parts = _DIGITS.split(name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name

"""What a source of images holds, and the rules that folders and archives share."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Self

from subsetlab.core.images.formats import IMAGE_SUFFIXES, RAW_SUFFIXES

MAX_IMAGES = 200_000
MAX_ENTRIES = 2_000_000  # files and folders of any kind
MAX_FOLDER_DEPTH = 64

_EDIT_SUFFIXES = (".xmp", ".aae", ".pp3", ".dop", ".on1", ".arp", ".acr")
# With them go a voice memo, a live photo's film, and what Google Takeout says of a photograph.
_SIDECAR_SUFFIXES = (*_EDIT_SUFFIXES, ".wav", ".mov", ".json")
_TAKEOUT, _TAKEOUT_LENGTH = ".supplemental-metadata", 46  # it cuts longer names short
_VERSION = re.compile(r"(.+)_[0-9]{2,4}(\.[^.]+)\.xmp")  # darktable's a_01.jpg.xmp, of a.jpg
_CAMERA_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif", ".hif")  # saved beside a RAW file

_IGNORED_FOLDERS = {
    "__macosx", "@eadir", "system volume information", "lost+found", "$recycle.bin", "recycler",
    "#recycle", "@recycle", "network trash folder", "#snapshot", "@recently-snapshot",
    "captureone",
}  # fmt: skip
_IGNORED_FILES = {".ds_store", "thumbs.db", "desktop.ini"}
_LIBRARIES = (".photoslibrary", ".photolibrary", ".aplibrary", ".cocatalog")
_ORIGINALS_IN_LIBRARY = ("originals", "masters")


@dataclass(frozen=True)
class SourceFile:
    path: Path  # absolute, under the listing's root
    name: str  # relative, in NFC, and unique in its listing: for display
    group: str | None = None  # the person, when known
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rejected:
    name: str
    cause: str


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[SourceFile]
    rejected: list[Rejected] = field(default_factory=list)
    kind: str = "photos"
    credit: str = ""


def is_ignored_folder(name: str, parent: str = "") -> bool:
    """Whether a folder is hidden, or is a system's or a photo library's previews or bin."""
    if is_library(parent):
        return name.lower() not in _ORIGINALS_IN_LIBRARY
    return name.startswith(".") or name.lower() in _IGNORED_FOLDERS or suffix_of(name) == ".lrdata"


def is_library(name: str) -> bool:
    """Whether a folder belongs to a program such as Apple Photos."""
    return suffix_of(name) in _LIBRARIES


def is_ignored(parts: Sequence[str]) -> bool:
    """Whether the file at this relative path is passed over in silence, or its folder is."""
    folders = pairwise(("", *(part for part in parts[:-1] if part != "..")))
    return is_ignored_file(parts[-1]) or any(is_ignored_folder(name, up) for up, name in folders)


def is_ignored_file(name: str) -> bool:
    return name.startswith(("._", ".trashed-")) or name.lower() in _IGNORED_FILES


def is_sidecar(name: str) -> bool:
    """Whether the name is of an editor's or Google Takeout's notes on a photograph."""
    *inner, last = PurePosixPath(name.lower()).suffixes or [""]
    return last in _EDIT_SUFFIXES or (last == ".json" and not IMAGE_SUFFIXES.isdisjoint(inner))


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


class Siblings:
    """The file names of one folder, for finding the files that belong to one photograph."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name.lower(): name for name in names}
        self._versions: dict[str, list[str]] = {}
        for lower, name in sorted(self._names.items()):
            if (match := _VERSION.fullmatch(lower)) and lower[:-4] not in self._names:
                self._versions.setdefault(match[1] + match[2], []).append(name)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls(path.name for path in folder.iterdir() if path.is_file())

    def companions(self, photo: str) -> list[str]:
        """The RAW file that a camera saved with a JPEG, then the sidecars of either."""
        return [*self.raws(photo), *self.sidecars(photo), *self.versions(photo)]

    def raws(self, photo: str) -> list[str]:
        paired = suffix_of(photo) in _CAMERA_SUFFIXES
        return self._found([PurePosixPath(photo).stem], sorted(RAW_SUFFIXES)) if paired else []

    def sidecars(self, photo: str) -> list[str]:
        starts = [PurePosixPath(photo).stem, photo, *self.raws(photo)]
        takeout = photo + _TAKEOUT, photo + _TAKEOUT[: max(0, _TAKEOUT_LENGTH - len(photo))]
        found = self._found(starts, _SIDECAR_SUFFIXES) + self._found(takeout, [".json"])
        return list(dict.fromkeys(found))

    def own_sidecars(self, photo: str) -> list[str]:
        """Those that speak of it alone: ``a.xmp`` may be of ``a.jpg`` or of ``a.png``."""
        stem, names = PurePosixPath(photo).stem.lower(), self.sidecars(photo)
        if names and self.namesakes(photo):
            return [name for name in names if PurePosixPath(name).stem.lower() != stem]
        return names

    def versions(self, photo: str) -> list[str]:
        """The sidecars of the further edits that darktable calls duplicates."""
        files = (photo, *self.raws(photo))
        return [name for file in files for name in self._versions.get(file.lower(), ())]

    def namesakes(self, photo: str) -> list[str]:
        """The other photographs whose names differ from this one's in the suffix alone."""
        same = self._found([PurePosixPath(photo).stem], sorted(IMAGE_SUFFIXES))
        return [name for name in same if name not in (photo, *self.raws(photo))]

    def _found(self, starts: Iterable[str], suffixes: Sequence[str]) -> list[str]:
        wanted = dict.fromkeys(start.lower() + suffix for start in starts for suffix in suffixes)
        return [self._names[name] for name in wanted if name in self._names]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


class UniqueNames:
    """Hands out distinct names. By default, case and Unicode form do not make them distinct."""

    def __init__(self, fold: Callable[[str], str] = _fold) -> None:
        self._fold = fold
        self._repeats: dict[str, int] = {}

    def claim(self, name: str) -> str:
        """The name itself, or if that is taken, one such as ``photo (2).jpg``."""
        key, candidate, suffix = self._fold(name), name, PurePosixPath(name).suffix
        while self._fold(candidate) in self._repeats:
            self._repeats[key] += 1
            candidate = f"{name.removesuffix(suffix)} ({self._repeats[key]}){suffix}"
        self._repeats[self._fold(candidate)] = 1
        return candidate

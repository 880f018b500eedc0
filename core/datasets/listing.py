"""What a source of images holds, and the rules that folders and archives share."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

MAX_IMAGES = 200_000
MAX_ENTRIES = 2_000_000  # files and folders of any kind
MAX_FOLDER_DEPTH = 64

_LITTER_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}
_LITTER_FILES = {".ds_store", "thumbs.db", "desktop.ini"}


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


def is_litter_folder(name: str) -> bool:
    """Hidden folders, and those in which systems keep thumbnails and rubbish."""
    return name.startswith(".") or name.lower() in _LITTER_FOLDERS


def is_litter_file(name: str) -> bool:
    return name.startswith(("._", ".trashed-")) or name.lower() in _LITTER_FILES


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


class UniqueNames:
    """Hands out names that stay distinct even where case and Unicode form are ignored."""

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}

    def claim(self, name: str) -> str:
        """The name itself, or if that is taken, one such as ``photo (2).jpg``."""
        key, candidate, suffix = _fold(name), name, PurePosixPath(name).suffix
        while _fold(candidate) in self._repeats:
            self._repeats[key] += 1
            candidate = f"{name.removesuffix(suffix)} ({self._repeats[key]}){suffix}"
        self._repeats[_fold(candidate)] = 1
        return candidate


def _fold(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())

"""Which folder a project lives in, and which projects have been opened before."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from subsetlab.core.datasets.folders import FolderScan
from subsetlab.core.datasets.listing import UniqueNames
from subsetlab.core.errors import InputError, StorageError, SubsetLabError
from subsetlab.core.images.digest import file_digest
from subsetlab.core.paths import data_home
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.storage.bundle import read_bundle
from subsetlab.core.storage.catalog import DATABASE_NAME
from subsetlab.core.storage.peek import peek_title, peek_vanished_digests
from subsetlab.core.types import Progress, no_progress

_SAMPLED_FILES = 12


def projects_home() -> Path:
    return data_home() / "projects"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def recent_projects() -> list[Path]:
    """The folders of projects opened before and still there, latest first."""
    try:
        lines = (data_home() / "recent").read_bytes().split(b"\0")
    except OSError:
        return []
    return [folder for line in lines if line and is_project(folder := Path(os.fsdecode(line)))]


def projects_by_title(also: Mapping[Path, str]) -> dict[str, Path]:
    """Every known project, and those in ``also``, under a title that no other has."""
    folders = filter(is_project, [*recent_projects(), *projects_home().glob("[!.]*")])
    titles = {folder: peek_title(folder / DATABASE_NAME) or folder.name for folder in folders}
    titles |= also
    names = UniqueNames()
    ordered = sorted(titles, key=lambda folder: (titles[folder].casefold(), folder))
    return {names.claim(titles[folder]): folder for folder in ordered}


def remember(folder: Path) -> None:
    folders = dict.fromkeys([folder, *recent_projects()])
    # Only a convenience, and the disk may be full.
    with suppress(StorageError), replacing(data_home() / "recent") as file:
        file.write(b"\0".join(map(os.fsencode, folders)))


def starting_folder(project: Path | None = None, images: Path | None = None) -> Path:
    """The project asked for, or the one for these images, or the last one used."""
    if project:
        return project_folder(project)
    if images:
        return folder_for_images(images.expanduser().resolve())
    return next(iter(recent_projects()), projects_home() / "drawn")


def project_folder(path: Path, progress: Progress = no_progress) -> Path:
    """The folder that a path stands for. An exported project is unpacked, once."""
    path = path.expanduser().resolve()
    if path.is_dir() or not path.exists():
        return path.parent if path.name == DATABASE_NAME and not path.exists() else path
    if path.name == DATABASE_NAME:
        return path.parent
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(
                f"{path} is neither an exported project nor a folder with {DATABASE_NAME} in it."
            )
    folder = projects_home() / f"opened-{file_digest(path)[:12]}"
    if not is_project(folder):
        read_bundle(path, folder, progress)
    return folder


def folder_for_images(images: Path) -> Path:
    """The same project for the same path, and for a folder that has moved there."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in images.name.lower())
    digest = hashlib.sha256(os.fsencode(images)).hexdigest()[:8]
    folder = projects_home() / f"{readable[:40].strip('-') or 'images'}-{digest}"
    return folder if is_project(folder) else _project_that_holds(images) or folder


def _project_that_holds(images: Path) -> Path | None:
    """The project that already reads this folder, or has lost most of a sample of its files."""
    sample: list[str] | None = None
    for folder in recent_projects() if images.is_dir() else ():
        vanished = peek_vanished_digests(folder / DATABASE_NAME, now_at=images)
        if vanished and sample is None:
            sample = _sampled_digests(images)
        if sample and 2 * len(vanished.intersection(sample)) >= len(sample):
            return folder
    return None


def _sampled_digests(images: Path) -> list[str]:
    files, digests = FolderScan(images, no_progress).files, []
    for file in files[:: max(1, len(files) // _SAMPLED_FILES)]:
        with suppress(SubsetLabError):
            digests.append(file_digest(file.path))
    return digests

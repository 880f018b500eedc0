"""The projects on this machine: which are known, which are open, and where a new tab starts."""

import hashlib
import logging
import os
import secrets
import tempfile
import threading
from collections.abc import Container, Sequence
from contextlib import closing, suppress
from functools import cache
from itertools import count
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.cycle.hints import MAX_HINTS, hints_in
from subsetlab.core.cycle.record import MAX_PROMPT
from subsetlab.core.datasets import cmu, cmu_names
from subsetlab.core.datasets.sources import FolderScan
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.images.files import file_digest
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import MAX_TITLE, Project
from subsetlab.core.paths import data_home
from subsetlab.core.projects.bundle import SUFFIX, read_bundle
from subsetlab.core.projects.catalog import DATABASE_NAME
from subsetlab.core.projects.importing import Upload, keep_upload, list_images, sampled_digests
from subsetlab.core.projects.project_folder import (
    AS_OPENED,
    IMAGES_FOLDER,
    QUESTIONS_FOLDER,
    delete_folder,
    fingerprint,
    home_of,
    is_project,
    stored_digests,
    stored_title,
    vanished_digests,
)
from subsetlab.core.types import Progress, no_progress

CMU_CREDIT = cmu_names.CREDIT
PROJECT_VARIABLE = "SUBSETLAB_PROJECT"  # how the command line tells the server where to start
_FILE_SUFFIXES = (SUFFIX, ".zip", ".sqlite")  # such a path names a file, never a folder to create


class Workspace:
    """Methods that return a folder have made a project ready, for ``choose`` to switch to."""

    def __init__(self, start: Path | None = None) -> None:
        self._start = starting_folder(start)
        self._open: dict[Path, Project] = {}
        self._deleted: set[Path] = set()
        self._lock = threading.RLock()
        self.download: Job[Path] | None = None

    def project(self, folder: Path | None = None) -> Project:
        """An open project, at work in the background; by default the one last chosen."""
        with self._lock:
            folder = folder or self._start
            if folder in self._deleted and not is_project(folder):
                raise InputError("That project has been deleted, so nothing was changed.")
            if folder not in self._open:
                if (home := home_of(folder)) == folder:
                    self._open[folder] = set_up(folder)
                else:
                    self._open[folder] = Project(folder, self.project(home).collection)
                self._open[folder].start()
            return self._open[folder]

    def choose(self, folder: Path) -> Project:
        """Make a project the one that new tabs, and the next start, open."""
        with self._lock:
            project = self.project(folder)
            project.start()  # its collection may have been working for another question
            self._start = project.folder
            remember(project.folder)
            return project

    def built_in(self, kind: str) -> Path:
        folder = projects_home() / kind
        with self._lock:
            if folder not in self._open:
                project = self._open[folder] = Project(folder)
                if not project.collection.sources:
                    project.add_built_in(kind)
                project.start()
        return folder

    def add_path(self, images: Path, into: Path | None, progress: Progress = no_progress) -> Path:
        """Add a folder or archive to a project, or else to the project of its own."""
        folder = into or folder_for_images(images)
        if into or is_project(folder):
            self.project(folder).add_images(images, progress)
            self.project(folder).start()
        else:
            set_up(folder, images, progress).close()
        return folder

    def add_uploads(
        self, uploads: Sequence[Upload], into: Path | None, progress: Progress = no_progress
    ) -> Path:
        """Add dropped files to a project, or else to a new one."""
        folder = into or projects_home() / f"dropped-{secrets.token_hex(4)}"
        project = self.project(folder) if into else Project(folder)
        try:
            project.add_uploads(uploads, progress)
        finally:
            if into:
                project.start()
            else:
                _give_own_title(project)
                project.close()
                if not project.collection.sources:
                    delete_folder(folder)
        return folder

    def add_question(self, project: Project, looking_for: str) -> Path:
        """Another question about the same images, with its own examples, model and keepers."""
        if not 0 < len(looking_for := looking_for.strip()) <= MAX_PROMPT:
            raise InputError(f"Say what you are looking for, in at most {MAX_PROMPT} characters.")
        with self._lock:
            folders = (project.home / QUESTIONS_FOLDER / str(number) for number in count(2))
            folder = next(f for f in folders if not f.exists() and f not in self._deleted)
            question = self._open[folder] = Project(folder, project.collection)
            features = project.labeller.settings.features
            hints = hints_in(looking_for)[:MAX_HINTS]
            question.journal.store(looking_for=looking_for, features=features, hints=hints)
        return folder

    def rename(self, project: Project, title: str) -> None:
        if not title.strip():
            raise InputError("A project needs a name.")
        if title.strip() in _other_titles(project):
            raise InputError(f"Another project is called “{title.strip()}”.")
        project.rename(title)

    def delete(self, folder: Path) -> Path:
        """Delete a project or a further question. Returns the folder to go on with.

        The cache forgets the project's images, but for those that another project holds.
        """
        with self._lock:
            home = home_of(folder)
            for opened in [f for f in self._open if folder in (f, home_of(f))]:
                self._open.pop(opened).close()
                self._deleted.add(opened)
            digests = stored_digests(folder)
            delete_folder(folder)
            for other in project_titles(*self._open) if digests else ():
                digests -= stored_digests(other)
            FeatureCache().forget(digests)
            fallback = home if is_project(home) else starting_folder()
            self._deleted.discard(fallback)  # the drawn faces, which are made anew
            if not is_project(self._start):
                self._start = fallback
            return fallback

    def open_path(self, path: Path, progress: Progress = no_progress) -> Path:
        """A project folder, or an exported project."""
        folder = project_folder(path, progress)
        if not is_project(folder):
            raise InputError(f"There is no project at {path}.")
        return self.project(folder).folder

    def open_upload(self, upload: Upload, progress: Progress = no_progress) -> Path:
        name, content = upload
        if not content.startswith(b"PK"):
            raise InputError(f"{name} is not an exported Subset Lab project.")
        with tempfile.TemporaryDirectory() as scratch:
            path = keep_upload(Path(scratch), f"{Path(name).stem}{SUFFIX}", content)
            return self.open_path(path, progress)

    def fetch_cmu(self) -> Job[Path]:
        """Get the CMU faces in the background."""
        with self._lock:
            if not (self.download and self.download.running):
                self.download = Job(self._cmu_project, "Fetching the CMU faces")
            return self.download

    def _cmu_project(self, progress: Progress) -> Path:
        folder = projects_home() / "cmu"
        if not is_project(folder):
            set_up(folder, cmu.downloaded_cmu() or cmu.download_cmu(progress), progress).close()
        return folder


_CREATING = threading.Lock()


def workspace() -> Workspace:
    """The server's one workspace."""
    with _CREATING:
        return _workspace()


@cache
def _workspace() -> Workspace:
    start = os.environ.get(PROJECT_VARIABLE)
    return Workspace(Path(start) if start else None)


def set_up(folder: Path, images: Path | None = None, progress: Progress = no_progress) -> Project:
    """Open a project and add images to it. One that has none gets the drawn faces."""
    new = not is_project(folder)
    if images and new:
        # A mistyped path must not leave an empty project behind.
        list_images(images.expanduser().resolve(), folder / IMAGES_FOLDER, progress)
    project = Project(folder)
    if images:
        project.add_images(images, progress)
    elif not project.collection.sources:
        project.add_built_in("drawn")
    if new:
        _give_own_title(project)
    return project


def projects_home() -> Path:
    return data_home() / "projects"


def recent_projects() -> list[Path]:
    """The folders of the projects and questions opened before and still there, latest first."""
    try:
        lines = (data_home() / "recent").read_bytes().split(b"\0")
    except OSError:
        return []
    return [folder for line in lines if line and is_project(folder := Path(os.fsdecode(line)))]


def remember(folder: Path) -> None:
    folders = dict.fromkeys([folder, *recent_projects()])
    # Only a convenience, and the disk may be full.
    with suppress(StorageError), replacing(data_home() / "recent") as file:
        file.write(b"\0".join(map(os.fsencode, folders)))


def project_titles(*also: Path) -> dict[Path, str]:
    """Every known project's folder, in the order of their titles, of which no two are alike."""
    known = [*also, *recent_projects(), *projects_home().glob("[!.]*")]
    stored = {home: stored_title(home) for home in map(home_of, filter(is_project, known))}
    titles: dict[Path, str] = {}
    for home in sorted(stored, key=lambda home: (stored[home].casefold(), home)):
        repeated = stored[home] in titles.values()
        taken = {*stored.values(), *titles.values()}
        titles[home] = _numbered(stored[home], taken) if repeated else stored[home]
    return titles


def starting_folder(project: Path | None = None, images: Path | None = None) -> Path:
    """The project asked for, or the one for these images, or the last one used."""
    if project:
        return project_folder(project)
    if images:
        return folder_for_images(images.expanduser().resolve())
    return next(iter(recent_projects()), projects_home() / "drawn")


def project_folder(path: Path, progress: Progress = no_progress) -> Path:
    """The folder that a path stands for. An exported project is unpacked."""
    path = path.expanduser().resolve()
    if not path.exists() and path.suffix.lower() in _FILE_SUFFIXES:
        raise InputError(f"There is no file {path}. Check its name.")
    if path.is_dir() or not path.exists():
        return path
    if path.name == DATABASE_NAME:
        return path.parent
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(
                f"{path} is neither an exported project nor a folder with {DATABASE_NAME} in it."
            )
    return _unpacked(path, progress)


def folder_for_images(images: Path) -> Path:
    """The same project for the same path, and for a folder that has moved there."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in images.name.lower())
    digest = hashlib.sha256(os.fsencode(images)).hexdigest()[:8]
    folder = projects_home() / f"{readable[:40].strip('-') or 'images'}-{digest}"
    return folder if is_project(folder) else _project_that_holds(images) or folder


def _unpacked(export: Path, progress: Progress) -> Path:
    """A project that holds just what the file does. Copies worked on since stay as they are."""
    name = f"opened-{file_digest(export)[:12]}"
    for folder in sorted(filter(is_project, projects_home().glob(f"{name}*"))):
        with suppress(OSError):
            if (folder / AS_OPENED).read_bytes() == fingerprint(folder).encode():
                return folder
        logging.getLogger(__name__).warning(
            "Opening %s as it was exported. To go on with your earlier work on it, open “%s” "
            "under Add photos, or give --project %s",
            *(export.name, stored_title(folder), folder),
        )
    folders = (projects_home() / f"{name}-{number}" for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    read_bundle(export, folder, progress)
    with closing(Project(folder)) as project:
        _give_own_title(project)
    (folder / AS_OPENED).write_bytes(fingerprint(folder).encode())
    return folder


def _give_own_title(project: Project) -> None:
    """Number a newcomer once and for all, so that no older project's name ever shifts."""
    if project.title in (taken := _other_titles(project)):
        project.rename(_numbered(project.title, taken))


def _other_titles(project: Project) -> set[str]:
    return {stored_title(home) for home in project_titles() if home != project.home}


def _numbered(title: str, taken: Container[str]) -> str:
    titles = (f"{title[: MAX_TITLE - 7]} ({number})" for number in count(2))
    return next(numbered for numbered in titles if numbered not in taken)


def _project_that_holds(images: Path) -> Path | None:
    """The project that already reads this folder, or has lost most of a sample of its files."""
    sample: list[str] | None = None
    for folder in recent_projects() if images.is_dir() else ():
        vanished = vanished_digests(home_of(folder), now_at=images)
        if vanished and sample is None:
            sample = sampled_digests(FolderScan(images, no_progress).files)
        if sample and 2 * len(vanished.intersection(sample)) >= len(sample):
            return folder
    return None

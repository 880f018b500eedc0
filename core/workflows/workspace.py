"""The projects that this process has open, and which one a new tab starts in."""

import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from subsetlab.core.datasets import cmu
from subsetlab.core.paths import data_home
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.importing import BUILT_IN, list_images
from subsetlab.core.workflows.jobs import Job
from subsetlab.core.workflows.project import (
    DATABASE_NAME,
    IMAGES_FOLDER,
    Project,
    path_key,
    project_folder,
)
from subsetlab.core.workflows.trainer import warm_up

PROJECT_VARIABLE = "SUBSETLAB_PROJECT"  # how the command line tells the server where to start


def projects_home() -> Path:
    return data_home() / "projects"


def recent_projects() -> list[Path]:
    """The folders of projects opened before and still there, latest first."""
    try:
        lines = (data_home() / "recent").read_bytes().split(b"\0")
    except OSError:
        return []
    folders = (Path(os.fsdecode(line)) for line in lines if line)
    return [folder for folder in folders if (folder / DATABASE_NAME).is_file()]


def remember(folder: Path) -> None:
    folders = dict.fromkeys([folder, *recent_projects()])
    with suppress(OSError):  # only a convenience, and the disk may be full
        data_home().mkdir(parents=True, exist_ok=True)
        draft = data_home() / f"recent.{os.getpid()}.{threading.get_ident()}"
        draft.write_bytes(b"\0".join(map(os.fsencode, folders)))
        draft.replace(data_home() / "recent")


def starting_folder(project: Path | None = None, images: Path | None = None) -> Path:
    """The project asked for, or the one for these images, or the last one used."""
    if project:
        return project_folder(project)
    if images:
        return projects_home() / path_key(images.expanduser().resolve())
    return next(iter(recent_projects()), projects_home() / "drawn")


def set_up(folder: Path, images: Path | None = None, progress: Progress = no_progress) -> Project:
    """Open a project and add images to it. One that has none gets the drawn faces."""
    if images and not (folder / DATABASE_NAME).exists():
        # A mistyped path must not leave an empty project behind.
        list_images(images.expanduser().resolve(), folder / IMAGES_FOLDER, progress)
    project = Project(folder)
    if images:
        project.add_images(images, progress)
    elif not project.collection.sources:
        project.add_built_in("drawn")
    return project


class Workspace:
    def __init__(self, start: Path | None = None) -> None:
        self._start = starting_folder(start)
        self._open: dict[Path, Project] = {}
        self._lock = threading.RLock()
        self.download: Job[Path] | None = None

    def project(self, folder: Path | None = None) -> Project:
        """An open project, at work in the background; by default the one last chosen."""
        with self._lock:
            folder = folder or self._start
            if folder not in self._open:
                self._open[folder] = set_up(folder)
                self._open[folder].start()
            return self._open[folder]

    def choose(self, folder: Path) -> Project:
        """Make a project the one that new tabs, and the next start, open."""
        with self._lock:
            project = self.project(project_folder(folder))
            self._start = project.folder
            remember(project.folder)
            return project

    def built_in(self, kind: str) -> Path:
        """The folder of the project for one of the drawn collections."""
        folder = projects_home() / kind
        with self._lock:
            if kind in BUILT_IN and folder not in self._open:
                project = self._open[folder] = Project(folder)
                if not project.collection.sources:
                    project.add_built_in(kind)
                project.start()
        return folder

    def fetch_cmu(self) -> Job[Path]:
        """Get the CMU faces in the background. The result is the folder of their project."""
        with self._lock:
            if not (self.download and self.download.running):
                self.download = Job(self._cmu_project, "Fetching the CMU faces")
            return self.download

    def _cmu_project(self, progress: Progress) -> Path:
        folder = projects_home() / "cmu"
        if folder not in self._open:
            archive = cmu.downloaded_cmu() or cmu.download_cmu(progress)
            set_up(folder, archive, progress).close()
        return folder


_CREATING = threading.Lock()


def workspace() -> Workspace:
    """The server's one workspace."""
    with _CREATING:
        return _workspace()


@cache
def _workspace() -> Workspace:
    Job(lambda progress: warm_up())
    start = os.environ.get(PROJECT_VARIABLE)
    return Workspace(Path(start) if start else None)

"""The projects that this process has open, and which one a new tab starts in."""

import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from subsetlab.core.datasets import cmu
from subsetlab.core.errors import InputError
from subsetlab.core.learners.incremental import warm_up
from subsetlab.core.storage.bundle import SUFFIX
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.adding import Upload, add_uploads, keep_upload
from subsetlab.core.workflows.importing import list_images
from subsetlab.core.workflows.jobs import Job
from subsetlab.core.workflows.locating import (
    folder_for_images,
    is_project,
    project_folder,
    projects_home,
    remember,
    starting_folder,
)
from subsetlab.core.workflows.project import IMAGES_FOLDER, Project

PROJECT_VARIABLE = "SUBSETLAB_PROJECT"  # how the command line tells the server where to start


def set_up(folder: Path, images: Path | None = None, progress: Progress = no_progress) -> Project:
    """Open a project and add images to it. One that has none gets the drawn faces."""
    if images and not is_project(folder):
        # A mistyped path must not leave an empty project behind.
        list_images(images.expanduser().resolve(), folder / IMAGES_FOLDER, progress)
    project = Project(folder)
    if images:
        project.add_images(images, progress)
    elif not project.collection.sources:
        project.add_built_in("drawn")
    return project


class Workspace:
    """Methods that return a folder have made a project ready, for ``choose`` to switch to."""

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
            project = self.project(folder)
            self._start = folder
            remember(folder)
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
        if is_project(folder):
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
            add_uploads(project, uploads, progress)
        finally:
            if into:
                project.start()
            else:
                project.close()
                if not project.collection.sources:
                    shutil.rmtree(folder)
        return folder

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
            self.add_path(cmu.downloaded_cmu() or cmu.download_cmu(progress), folder, progress)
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

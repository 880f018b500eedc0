"""Everything that the teaching pages share, kept in a folder of its own, beside the projects."""

import threading
from functools import cache
from pathlib import Path

from subsetlab.core.datasets import cmu
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.paths import data_home
from subsetlab.core.projects.collection import CLASSIC
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.types import Progress, no_progress


class Resources:
    """Nothing is read before it is asked for, and nothing here downloads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._drawn: Faces | None = None
        self._lesson: Lesson | None = None
        self._photographs: dict[Project | None, Job[Faces]] = {}
        self._lock = threading.RLock()

    def drawn(self, progress: Progress = no_progress) -> Faces:
        """A copy of the drawn faces that no project shares, so that it holds nothing else."""
        with self._lock:
            if self._drawn is None:
                project = Project(self._folder / "drawn")
                if not project.collection.sources:
                    project.add_built_in("drawn")
                project.start()
                self._drawn = Faces(project.collection, progress)
            return self._drawn

    def photographs(self, project: Project) -> Job[Faces]:
        """The CMU faces, made ready in the background. See ``has_photographs``."""
        own = project if holds_cmu(project) else None
        with self._lock:
            if own not in self._photographs:
                self._photographs[own] = Job(
                    lambda progress: self.read_photographs(own, progress), "Reading the CMU faces"
                )
            return self._photographs[own]

    def retry_photographs(self) -> None:
        with self._lock:
            self._photographs = {
                key: job for key, job in self._photographs.items() if not job.error
            }

    def read_photographs(self, project: Project | None, progress: Progress) -> Faces:
        """The CMU faces that a project holds, or with no project the downloaded ones."""
        if project is None:
            project = Project(self._folder / "cmu")
            if not project.collection.sources and (archive := cmu.downloaded_cmu()):
                project.add_images(archive, progress)
            project.collection.work(CLASSIC)
        return Faces(project.collection, progress)

    def lesson(self) -> Lesson:
        with self._lock:
            if self._lesson is None:
                self._lesson = Lesson(self._folder / "lesson.sqlite", self.drawn())
            return self._lesson


def has_photographs(project: Project) -> bool:
    return holds_cmu(project) or cmu.downloaded_cmu() is not None


def holds_cmu(project: Project) -> bool:
    return {source.kind for source in project.collection.sources} == {"cmu"}


_CREATING = threading.Lock()


def shared_resources() -> Resources:
    """One for the process."""
    with _CREATING:
        return _resources(data_home() / "teaching")


_resources = cache(Resources)

"""Export a project as one file: to the browser when it is small, and otherwise to disk."""

import io
import re
from pathlib import Path

from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.storage.bundle import write_bundle
from subsetlab.core.storage.catalog import DATABASE_NAME
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.project import Project

# A download is held in memory.
_LARGEST_DOWNLOAD = 300 * 2**20


def file_stem(project: Project) -> str:
    return re.sub(r"[\W_]+", "-", project.title).strip("-")[:60] or "project"


def fits_a_download(project: Project, with_originals: bool) -> bool:
    originals = project.collection.catalog.total_bytes() if with_originals else 0
    return (project.folder / DATABASE_NAME).stat().st_size + originals < _LARGEST_DOWNLOAD


def project_bytes(project: Project, with_originals: bool) -> bytes:
    file = io.BytesIO()
    try:
        write_bundle(project.collection.catalog, file, with_originals)
    except OSError as error:
        raise StorageError(f"The project could not be exported: {error}") from error
    return file.getvalue()


def save_project(
    project: Project, path: Path, with_originals: bool, progress: Progress = no_progress
) -> Path:
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    with replacing(path) as file:
        write_bundle(project.collection.catalog, file, with_originals, progress)
    return path

"""Bring images into a project from the Photos page: a typed path, or dropped files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from subsetlab.core.datasets.archive_formats import has_archive_name
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.errors import InputError
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.project import IMAGES_FOLDER, Project

Upload = tuple[str, bytes]


def typed_path(text: str) -> Path:
    """A path as people paste it: with spaces round it, in quotes, or as a file:// address."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if text.startswith("file://"):
        text = url2pathname(urlparse(text).path)
    if not text or "\0" in text:
        raise InputError("Type the path of a folder or file on the machine that runs Subset Lab.")
    try:
        return Path(text).expanduser().resolve()
    except (OSError, RuntimeError) as error:
        raise InputError(f"{text} is not a usable path: {error}") from error


def add_uploads(
    project: Project, uploads: Iterable[Upload], progress: Progress = no_progress
) -> None:
    """Keep dropped images inside the project, and unpack dropped archives."""
    dropped, problems = project.folder / IMAGES_FOLDER / "dropped", []
    loose = False
    for name, content in uploads:
        if not has_archive_name(name):
            keep_upload(dropped, name, content)
            loose = True
            continue
        archive = keep_upload(project.folder / "incoming", name, content)
        try:
            project.add_images(archive, progress)
        except InputError as error:
            problems.append(str(error).replace(str(archive), name))
        finally:
            archive.unlink()
    if loose:
        project.add_images(dropped, progress, title="Dropped files")
    if problems:
        raise InputError(" ".join(problems))


def keep_upload(folder: Path, name: str, content: bytes) -> Path:
    """Store an upload under its own name, unless a different file has that name already."""
    last = name.replace("\\", "/").rpartition("/")[2]
    path = folder / safe_name(last if last.strip(".") else "unnamed")
    if path.exists() and path.read_bytes() != content:
        path = path.with_stem(f"{path.stem} ({hashlib.sha256(content).hexdigest()[:8]})")
    with replacing(path) as file:
        file.write(content)
    return path

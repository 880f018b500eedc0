"""A project: a folder with one database, and whatever images were unpacked or dropped in."""

import hashlib
import secrets
from pathlib import Path

from subsetlab.core.errors import InputError
from subsetlab.core.images.files import display_name
from subsetlab.core.storage.catalog import Catalog
from subsetlab.core.storage.database import Database
from subsetlab.core.storage.journal import Journal
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows import importing
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.labelling import Labeller

DATABASE_NAME = "project.sqlite"
IMAGES_FOLDER = "images"


class Project:
    """Opens the project in a folder, or creates it. Nothing runs until ``start``."""

    def __init__(self, path: Path) -> None:
        self.folder = project_folder(path)
        self.database = Database(self.folder / DATABASE_NAME)
        self.journal = Journal(self.database)
        self.collection = Collection(Catalog(self.database))
        self.labeller = Labeller(self.collection, self.journal)
        if self.journal.value("seed") is None:
            self.journal.store(seed=secrets.randbelow(1_000_000))

    @property
    def title(self) -> str:
        sources = self.collection.sources
        return str(
            self.journal.value("title") or (sources[0].title if sources else self.folder.name)
        )

    def add_images(self, path: Path, progress: Progress = no_progress) -> None:
        """Add a folder, archive or image. A folder's files stay where they are."""
        path = path.expanduser().resolve()
        listing = importing.list_images(path, self.folder / IMAGES_FOLDER, progress)
        title = "CMU faces" if listing.kind == "cmu" else display_name(path.name) or "Images"
        self.collection.add(title, listing)

    def add_built_in(self, kind: str) -> None:
        title, listing = importing.BUILT_IN[kind]
        self.collection.add(title, listing())

    def start(self) -> None:
        """Read new images and compute features, in the background."""
        self.collection.work(self.journal.settings().features)

    def close(self) -> None:
        self.collection.stop()
        self.database.close()


def project_folder(path: Path) -> Path:
    path = path.expanduser().resolve()
    if path.name == DATABASE_NAME and not path.is_dir():
        return path.parent
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. A project is a folder that holds {DATABASE_NAME}.")
    return path


def path_key(path: Path) -> str:
    """A folder name that stands for a path, and is safe on every file system."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in path.name.lower())
    digest = hashlib.sha256(str(path).encode(errors="backslashreplace")).hexdigest()
    return f"{readable[:40].strip('-') or 'images'}-{digest[:8]}"

"""A project: a folder with one database, and whatever images were unpacked or dropped in."""

import secrets
from pathlib import Path

from subsetlab.core.images.files import display_name
from subsetlab.core.storage.catalog import DATABASE_NAME, Catalog
from subsetlab.core.storage.database import Database
from subsetlab.core.storage.integrity import check_integrity
from subsetlab.core.storage.journal import Journal
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows import importing
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.labelling import Labeller

IMAGES_FOLDER = "images"
MAX_TITLE = 80


class Project:
    """Opens the project in a folder, or creates it. Nothing runs until ``start``."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.database = Database(self.folder / DATABASE_NAME)
        check_integrity(self.database)
        self.journal = Journal(self.database)
        self.collection = Collection(Catalog(self.database))
        self.labeller = Labeller(self.collection, self.journal)
        if self.journal.value("seed") is None:
            self.journal.store(seed=secrets.randbelow(1_000_000))

    @property
    def title(self) -> str:
        sources = self.collection.sources
        return str(self.journal.value("title") or (sources[0].title if sources else "New project"))

    def add_images(self, path: Path, progress: Progress = no_progress, title: str = "") -> None:
        """Add a folder, whose files stay where they are, or an archive.

        Images are known by content, so adding a folder that has moved relinks it.
        """
        path = path.expanduser().resolve()
        listing = importing.list_images(path, self.folder / IMAGES_FOLDER, progress)
        title = title or ("CMU faces" if listing.kind == "cmu" else display_name(path.name))
        self.collection.add(title or "Images", listing)

    def folders(self) -> list[Path]:
        """The person's own folders that this project reads."""
        roots = [s.root for s in self.collection.sources if s.kind not in importing.BUILT_IN]
        return [root for root in roots if self.folder not in root.parents and root.is_dir()]

    def rescan(self, progress: Progress = no_progress) -> None:
        """Look for new and changed files."""
        for root in self.folders():
            self.add_images(root, progress)
        self.start()

    def rename(self, title: str) -> None:
        self.journal.store(title=display_name(title.strip())[:MAX_TITLE])

    def add_built_in(self, kind: str) -> None:
        title, listing = importing.BUILT_IN[kind]
        self.collection.add(title, listing())

    def start(self) -> None:
        """Read new images and compute features, in the background."""
        self.collection.work(self.journal.settings().features)

    def close(self) -> None:
        self.collection.stop()
        self.database.close()

"""A project: a collection of images, and one question that a person answers about them."""

import secrets
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from subsetlab.core.cycle.record import MIN_GRID
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.archives import has_archive_name
from subsetlab.core.errors import InputError
from subsetlab.core.images.files import display_name
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.projects import importing, project_folder
from subsetlab.core.projects.catalog import Catalog, Source
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.journal import Journal
from subsetlab.core.projects.project_folder import DROPPED_FOLDER, IMAGES_FOLDER, open_database
from subsetlab.core.types import Progress, no_progress

MAX_TITLE = 80


class Project:
    """Opens the project or question in a folder, or creates it. Nothing runs until ``start``.

    ``folder`` holds this question's answers, and ``home`` the images; for a project's first
    question they are one folder. A further question may be lent the ``collection`` already open.
    """

    def __init__(self, folder: Path, collection: Collection | None = None) -> None:
        self.folder = folder.resolve()
        self.home = project_folder.home_of(self.folder)
        self.database = open_database(self.folder)
        self.journal = Journal(self.database)
        self._lent = collection is not None
        if collection:
            catalog = collection.catalog
        else:
            first = self.home == self.folder
            catalog = Catalog(self.database if first else open_database(self.home))
        try:
            project_folder.check_integrity(catalog, self.journal)
        except BaseException:
            self.database.close()  # or Windows would not let the damaged file be replaced
            raise
        self.collection = collection or Collection(catalog)
        self.labeller = Labeller(self.collection, self.journal, self._among_keepers)
        self._home_journal = Journal(catalog.database)
        if self.journal.value("seed") is None:
            self.journal.store(seed=secrets.randbelow(1_000_000))

    @property
    def title(self) -> str:
        sources = self.collection.sources
        unnamed = sources[0].title if sources else "New project"
        return str(self._home_journal.value("title") or unnamed)

    @cached_property
    def uid(self) -> str:
        """Tells this question from every other, wherever the project moves."""
        if self.journal.value("uid") is None:
            self.journal.keep("uid", secrets.token_hex(4))
        return str(self.journal.value("uid"))

    def rename(self, title: str) -> None:
        self._home_journal.store(title=display_name(title.strip())[:MAX_TITLE])

    def questions(self) -> dict[Path, str]:
        """The folder and the wording of each question about these images."""
        return {
            folder: f"{number}. {project_folder.stored_value(folder, 'looking_for') or 'Unnamed'}"
            for number, folder in enumerate(project_folder.question_folders(self.home), 1)
        }

    def rounds(self) -> list[dict[str, Any]]:
        """The keepers (``items``) and the ``budget`` that each finished round of choosing had."""
        return list(self.journal.value("rounds", []))

    def set_rounds(self, rounds: list[dict[str, Any]]) -> None:
        with self.database.transaction():
            self.journal.store(rounds=rounds)
            self.journal.withdraw()

    def add_images(self, path: Path, progress: Progress = no_progress, title: str = "") -> None:
        """Add a folder, whose files stay where they are, or an archive.

        Images are known by content, so adding a folder that has moved relinks it.
        """
        path = path.expanduser().resolve()
        listing = importing.list_images(path, self.home / IMAGES_FOLDER, progress)
        title = title or ("CMU faces" if listing.kind == "cmu" else display_name(path.name))
        self._keep_title()
        self.collection.add(title or "Images", listing)

    def add_uploads(
        self, uploads: Iterable[importing.Upload], progress: Progress = no_progress
    ) -> None:
        """Keep dropped images inside the project, and unpack dropped archives."""
        dropped, problems = self.home / IMAGES_FOLDER / DROPPED_FOLDER, []
        loose = False
        for name, content in uploads:
            if not has_archive_name(name):
                importing.keep_upload(dropped, name, content)
                loose = True
                continue
            archive = importing.keep_upload(self.home / "incoming", name, content)
            try:
                self.add_images(archive, progress)
            except InputError as error:
                problems.append(str(error).replace(str(archive), name))
            finally:
                archive.unlink()
        if loose:
            self.add_images(dropped, progress, title="Dropped files")
        if problems:
            raise InputError(" ".join(problems))

    def add_built_in(self, kind: str) -> None:
        title, listing = importing.BUILT_IN[kind]
        self.collection.add(title, listing())

    def holds_copies(self, source: Source) -> bool:
        """Whether a source's files are the project's own copies, which go when it does."""
        return project_folder.holds_copies(self.home, source.root)

    def remove_source(self, source: Source) -> None:
        """Stop showing a source's images. The grids already answered still train the model."""
        if len(self.collection.sources) == 1:
            raise InputError("That is the project's only source. Delete the project instead.")
        self._keep_title()
        self.collection.remove(source)
        if self.holds_copies(source):
            shutil.rmtree(source.root, ignore_errors=True)
        self.journal.withdraw()
        self.start()

    def folders(self) -> list[Path]:
        """The person's own folders that this project reads."""
        return [
            source.root
            for source in self.collection.sources
            if source.kind not in importing.BUILT_IN
            and not self.holds_copies(source)
            and source.root.is_dir()
        ]

    def rescan(self, progress: Progress = no_progress) -> list[Path]:
        """Look for new, changed and renamed files. Returns the folders looked in."""
        try:
            for root in (folders := self.folders()):
                self.add_images(root, progress)
        finally:
            self.start()
        return folders

    def relink(self, folder: Path, progress: Progress = no_progress) -> Path:
        """Read the missing originals from their new place, which is returned."""
        folder = folder.expanduser().resolve()
        importing.check_relink(self.collection.catalog, folder, progress)
        self.add_images(folder, progress)
        self.start()
        return folder

    def find_renamed(self, progress: Progress = no_progress) -> None:
        """If originals are missing, look for them under other names in the project's folders."""
        if self.collection.missing():
            with suppress(InputError):  # a folder that is empty now
                self.rescan(progress)
            while self.collection.importing:
                progress(0.0, "Looking for renamed files")
                self.collection.wait(images=sys.maxsize, seconds=0.5)

    def start(self) -> None:
        """Read new images and compute features, in the background."""
        self.collection.work(self.journal.settings().features)

    def close(self) -> None:
        self.labeller.close()
        if not self._lent:
            self.collection.stop()
            self.collection.catalog.database.close()
        self.database.close()

    def _among_keepers(self, number: int) -> tuple[int, ...] | None:
        """In a further round, a grid holds about half of the last round's keepers."""
        if not (rounds := self.rounds()):
            return None
        settings = self.labeller.settings
        pool = sorted(set(rounds[-1]["items"]) - self.collection.removed)
        size = min(settings.grid_size, max(2 * MIN_GRID, len(pool) // 2))
        return draw(pool, size, np.random.default_rng([settings.seed, number])) if pool else None

    def _keep_title(self) -> None:
        """A project goes by its first source's name, and keeps it if that is moved or removed."""
        if self.collection.sources and not self._home_journal.value("title"):
            self.rename(self.title)

"""The images of a round, as the whole class shares them."""

import io
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from sklearn.decomposition import PCA

from subsetlab.core.classroom.class_folder import Pictures
from subsetlab.core.cycle.hints import Hint, hints_in
from subsetlab.core.cycle.training import Features
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.features import text
from subsetlab.core.labelling.hints import vocabulary_word
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.catalog import DATABASE_NAME, Catalog
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.project_folder import is_project
from subsetlab.core.types import FloatArray, IndexArray
from subsetlab.core.wording import listed

COMPONENTS = 128  # of each group of features
_DRAWN_QUALITY = 78
_ALL = 2**31
_QUICKEST_FEATURES = "pixels"  # only the images are waited for
_IMPORT_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Components(Features):
    """Features cut to the principal components of each of their groups."""

    axes: FloatArray  # (components, the kind's width)

    @classmethod
    def of(cls, whole: Features) -> "Components":
        parts = np.split(whole.matrix, np.cumsum(whole.groups or [0])[:-1], axis=1)
        analyses = [PCA(COMPONENTS, random_state=0) for _ in parts]
        columns = [each.fit_transform(part) for each, part in zip(analyses, parts, strict=True)]
        axes = block_diag(*(each.components_ for each in analyses))
        return cls(whole.kind, np.hstack(columns), whole.ready, axes)

    @property
    def groups(self) -> tuple[int, ...] | None:
        count = len(self.axes) // COMPONENTS
        return (COMPONENTS,) * count if count > 1 else None

    def express(self, directions: FloatArray) -> FloatArray:
        return directions @ self.axes.T


class ClassImages(Collection):
    """A round's fixed images. ``items`` hides photographs' file names; ``named_items`` has them."""

    def __init__(self, catalog: Catalog, count: int | None = None, features: str = "auto") -> None:
        super().__init__(catalog)
        self.setting = features
        self.sources = [replace(source, complete=True) for source in self.sources]
        self.items[:] = self.items[:count]
        self.named_items = list(self.items)
        if not self.drawn:
            self.items[:] = [replace(item, name=f"Image {item.id + 1}") for item in self.items]
        self._thumbnails = lru_cache(maxsize=2000)(super().thumbnail)
        self._enlarged = lru_cache(maxsize=64)(super().enlarged)

    @cached_property
    def by_content(self) -> IndexArray:
        """The items in an order that depends on nothing but the pictures."""
        return np.argsort([item.digest for item in self.items])

    def directions(self, hints: Sequence[Hint], kind: str) -> FloatArray:
        """A row for each word, as wide as the kind. An unusual word may download the text model."""
        signs = np.array([[hint.sign] for hint in hints], np.float32)
        return signs * text.embed_text(_texts(hints), kind)

    def thumbnail(self, item: int) -> bytes:
        return self._thumbnails(item)

    def enlarged(self, item: int) -> bytes:
        return self._enlarged(item)

    def refresh(self) -> None:
        """Images added to the project later wait for the next round."""

    def close(self) -> None:
        self.stop()
        self.catalog.database.close()


class DrawnFaces(ClassImages):
    """The built-in faces, with features cut to principal components so that fits are quick."""

    def __init__(self, catalog: Catalog, features: str) -> None:
        super().__init__(catalog, features=features)
        self._reduced = Components.of(self.features.complete(self.kind_for(features)))
        self._thumbnails = lru_cache(maxsize=None)(self._light_thumbnail)

    def usable_kind(self, setting: str) -> str:
        return self._reduced.kind

    def usable_features(self, setting: str, rows: Sequence[int]) -> Features:
        return self._reduced

    def _light_thumbnail(self, item: int) -> bytes:
        """A JPEG of little over half the usual size, to spare a lecture room's Wi-Fi."""
        file = io.BytesIO()
        self.catalog.preview(item).save(file, "JPEG", quality=_DRAWN_QUALITY, optimize=True)
        return file.getvalue()


def open_images(
    pictures: Pictures | None, class_folder: Path, features: str = "auto"
) -> ClassImages:
    """A round's own pictures; or without any, the drawn faces under these ``features``."""
    if pictures is None:
        catalog = _own_catalog(class_folder / "faces", lambda new: new.add_built_in("drawn"))
        return DrawnFaces(catalog, features)
    folder = Path(pictures.folder)
    if not is_project(folder):
        raise StorageError(f"The project at {folder}, whose images the round uses, is gone.")
    catalog = Catalog(Database(folder / DATABASE_NAME))
    images = ClassImages(catalog, pictures.count, pictures.features)
    if len(images.items) < pictures.count:
        images.close()
        raise StorageError(f"The project at {folder} no longer holds the round's images.")
    return images


def pictures_of(project: Project) -> Pictures:
    project.collection.wait(images=_ALL, seconds=_IMPORT_TIMEOUT_SECONDS)
    if project.collection.importing:
        raise InputError("The project's images are still being read. Try again when they are in.")
    count, features = len(project.collection.items), project.journal.settings().features
    return Pictures(str(project.folder), count, features)


def import_pictures(path: Path, imports: Path) -> Pictures:
    """A study's folder or archive as it is now, in a new project under ``imports``.

    It is refused unless every picture in it can be shown, since a missing one changes the design.
    """
    if not path.exists():
        raise InputError(f"there is no folder or archive at {path}.")
    folder = imports.resolve() / secrets.token_hex(8)
    catalog = _own_catalog(folder, lambda project: project.add_images(path))
    with closing(catalog.database):
        count, unusable = len(catalog.items()), catalog.refused()
        unusable += [(copy, f"it is a copy of {first}") for copy, first in catalog.duplicates()]
    if unusable:
        shutil.rmtree(folder, ignore_errors=True)
        names = listed([f"{name} ({cause})" for name, cause in unusable])
        raise InputError(f"replace or remove what cannot be shown: {names}.")
    return Pictures(str(folder), count)


def download_notice(words: str) -> str:
    """What starting from these words would download; empty if nothing."""
    size = text.needs_download(_texts(hints_in(words)))
    cause = "Not all of these words are in the vocabulary, so starting first downloads"
    return f"{cause} {max(size / 1e6, 1):,.0f} MB." if size else ""


def _texts(hints: Sequence[Hint]) -> list[str]:
    return [vocabulary_word(hint.text) or hint.text for hint in hints]


def _own_catalog(folder: Path, add: Callable[[Project], None]) -> Catalog:
    """The catalogue of a project that only the class uses, filled by ``add`` the first time."""
    project = Project(folder)
    collection = project.collection
    if not (collection.sources and collection.sources[0].complete):
        add(project)
        collection.work(_QUICKEST_FEATURES)
        collection.wait(images=_ALL)
        collection.stop()
        collection.refresh()
        if not collection.sources[0].complete:
            cause = collection.job and collection.job.error
            raise StorageError(f"The images could not be read: {cause}")
    return collection.catalog

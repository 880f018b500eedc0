"""What a person can take away: their project, their choices and their model."""

import io
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.cycle.training import Trained
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.project import Project
from subsetlab.core.models.model_file import save_model
from subsetlab.core.projects.bundle import SUFFIX, write_bundle
from subsetlab.core.projects.catalog import DATABASE_NAME, Item
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.journal import Journal
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.types import Progress, no_progress

CHOICE_COLUMNS = (
    "participant", "trial", "position", "item", "selected", "predicted", "score", "response_ms",
    "predictions_shown", "sampler", "seed", "suggestion_accepted", "starred", "model",
)  # fmt: skip
_LARGEST_DOWNLOAD = 300 * 2**20  # a download is held in memory


def file_stem(project: Project) -> str:
    return re.sub(r"[\W_]+", "-", project.title).strip("-")[:60] or "project"


def export_name(project: Project) -> str:
    return file_stem(project) + SUFFIX


def fits_a_download(project: Project, with_originals: bool) -> bool:
    originals = project.collection.catalog.total_bytes() if with_originals else 0
    return (project.home / DATABASE_NAME).stat().st_size + originals < _LARGEST_DOWNLOAD


def project_bytes(project: Project, with_originals: bool) -> bytes:
    file = io.BytesIO()
    try:
        write_bundle(project.home, project.collection.catalog, file, with_originals)
    except OSError as error:
        raise StorageError(f"The project could not be exported: {error}") from error
    return file.getvalue()


def save_project(
    project: Project, path: Path, with_originals: bool, progress: Progress = no_progress
) -> Path:
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    with replacing(path) as file:
        write_bundle(project.home, project.collection.catalog, file, with_originals, progress)
    return path


def prepare_folder(folder: Path, collection: Collection, needed: int) -> None:
    """Make an empty folder outside the originals, with room for ``needed`` bytes of copies."""
    if any(folder.is_relative_to(source.root) for source in collection.sources):
        raise InputError(f"{folder} lies among the originals. Choose a folder outside them.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already in use. Choose a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise StorageError(f"The copies need {needed >> 20:,} MB, and {free >> 20:,} MB are free.")


def copy_file(original: Path, target: Path) -> None:
    try:
        shutil.copy2(original, target)
    except OSError:
        target.unlink(missing_ok=True)  # half a photograph must not pass for a copy
        raise


def _choice_rows(journal: Journal, items: Sequence[Item]) -> Iterator[tuple[object, ...]]:
    """A row for each item of each answered grid. With no model yet, its cells are empty."""
    for grid in journal.answered():
        prediction, answer = grid.prediction, grid.answer
        assert answer
        for at, item in enumerate(grid.items):
            yield (
                "me",
                grid.number,
                at + 1,
                items[item].name,
                item in grid.picked,
                item in prediction.predicted if prediction else None,
                round(prediction.scores[at], 6) if prediction else None,
                answer.response_ms,
                answer.predictions_shown,
                grid.shown.sampler,
                grid.shown.seed,
                item in answer.accepted,
                None if answer.stars is None else item in answer.stars,
                prediction.title if prediction else None,
            )


def choices_csv(journal: Journal, items: Sequence[Item]) -> bytes:
    return csv_bytes(CHOICE_COLUMNS, _choice_rows(journal, items))


def features_csv(labeller: Labeller, trained: Trained) -> bytes:
    """The features computed so far. With the choices, they are what ``fit`` reads."""
    items = labeller.collection.items
    shown = [item for grid in labeller.journal.answered() for item in grid.items]
    features = labeller.collection.features.ensure(trained.features.kind, shown)
    header = ["item", *(f"{features.kind}_{column}" for column in range(features.matrix.shape[1]))]
    rows = ([items[row].name, *features.matrix[row]] for row in features.ready.nonzero()[0])
    return csv_bytes(header, rows)


def model_file(trained: Trained) -> bytes:
    file = io.BytesIO()
    save_model(
        file,
        trained.predictor,
        features=trained.features.kind,
        features_version=trained.features.version,
        grid_size=trained.grid_size,
    )
    return file.getvalue()

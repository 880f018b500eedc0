"""Apply a model file to a table of features or to a folder of images."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.datasets.sources import Rejected, SourceFile, inspect_file, list_source
from subsetlab.core.errors import InputError
from subsetlab.core.features.embedding import embed_known
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.storage.model_file import TABLE, SavedModel, read_model
from subsetlab.core.storage.sheet import Source, source_name
from subsetlab.core.storage.tables import FeatureTable, Trial, read_features, read_sets
from subsetlab.core.types import FloatArray, Progress, no_progress
from subsetlab.core.workflows.fitting import require_separate_output
from subsetlab.core.workflows.wording import counted

_COLUMNS = ("item", "score", "selected")
_READING_SHARE = 0.3


@dataclass(frozen=True)
class Predictions:
    header: tuple[str, ...]
    rows: list[tuple[object, ...]]  # in the order of the input
    summary: str
    notes: tuple[str, ...] = ()
    rejected: tuple[Rejected, ...] = ()

    def csv(self) -> bytes:
        return csv_bytes(self.header, self.rows)


def predict_path(
    model: Path, items: Path, sets: Path | None, out: Path, progress: Progress = no_progress
) -> Predictions:
    """The model says what ``items`` must be. ``out`` is only checked against the inputs."""
    require_separate_output(out, [model, items, *([sets] if sets else [])])
    saved = read_model(model)
    if not items.exists():
        raise InputError(f"{items} does not exist.")
    if saved.features == TABLE and items.is_dir():
        saved.require_image_features()
    if saved.features == TABLE or items.suffix.lower() in (".csv", ".tsv", ".txt"):
        return _predict_table(saved, items, sets)
    if sets:
        raise InputError("--sets goes with a table of features, not with images.")
    return _predict_images(saved, items, out, progress)


def predict_table(model: Source, features: Source, sets: Source | None = None) -> Predictions:
    return _predict_table(read_model(model), features, sets)


def _predict_table(saved: SavedModel, features: Source, sets: Source | None) -> Predictions:
    if saved.features != TABLE:
        raise InputError(
            f"This model was trained on images, so it cannot score {source_name(features)}. "
            "Give it a folder of images."
        )
    table = read_features(features, saved.columns)
    if sets is None:
        return _predict_collection(saved, table.items, table.values, "item", table.notes)
    trials, notes = read_sets(sets, table)
    return _predict_trials(saved, table, trials, (*table.notes, *notes))


def _predict_trials(
    saved: SavedModel, table: FeatureTable, trials: list[Trial], notes: tuple[str, ...]
) -> Predictions:
    by_line: dict[int, tuple[object, ...]] = {}
    first = 0 if trials[0].participant else 1
    for participant, name, example, lines in trials:
        items = table.values[list(example.shown)]
        scores, picked = saved.predictor.scores(items), set(saved.predictor.predict(items))
        for at, (row, line) in enumerate(zip(example.shown, lines, strict=True)):
            cells = (participant, name, table.items[row], float(scores[at]), int(at in picked))
            by_line[line] = cells[first:]
    rows = [by_line[line] for line in sorted(by_line)]
    summary = f"{_summary(saved, rows, 'item')} in {counted(len(trials), 'trial')}."
    return Predictions(("participant", "trial", *_COLUMNS)[first:], rows, summary, notes)


def _predict_collection(
    saved: SavedModel,
    names: Sequence[str],
    features: FloatArray,
    noun: str,
    notes: tuple[str, ...] = (),
    rejected: Sequence[Rejected] = (),
) -> Predictions:
    predictor, size = saved.predictor, saved.grid_size
    scores = predictor.collection_scores(features, size)
    picked = predictor.collection_picks(features, size)
    if predictor.set_aware:
        how = (
            f"Each score is the mean over seeded grids of {size}, the size it was trained on, and "
            "“selected” means picked in most of them."
            if len(names) > size
            else "These were judged together, as one set."
        )
        notes = (*notes, f"This model judges each {noun} within a set. {how}")
    rows: list[tuple[object, ...]]
    rows = list(zip(names, scores.tolist(), picked.astype(int).tolist(), strict=True))
    return Predictions(_COLUMNS, rows, f"{_summary(saved, rows, noun)}.", notes, tuple(rejected))


def _summary(saved: SavedModel, rows: list[tuple[object, ...]], noun: str) -> str:
    selected = sum(row[-1] == 1 for row in rows)
    return f"{saved.predictor.title} selected {selected:,} of {counted(len(rows), noun)}"


def _predict_images(saved: SavedModel, source: Path, out: Path, progress: Progress) -> Predictions:
    saved.require_image_features()
    with tempfile.TemporaryDirectory(prefix="subsetlab-") as scratch:
        listing = list_source(source, Path(scratch), lambda _, message: progress(0.0, message))
        require_separate_output(out, (file.path for file in listing.files))
        readable, broken = _inspect(listing.files, progress)
        rejected = [*listing.rejected, *broken]
        if not readable:
            first = f" {rejected[0].name}: {rejected[0].cause}" if rejected else ""
            raise InputError(f"There is no readable image in {source}.{first}")

        def embedding(share: float, message: str) -> None:
            progress(_READING_SHARE + (1 - _READING_SHARE) * share, message)

        images = [(digest, file.path) for digest, file in readable]
        features = embed_known(images, saved.features, embedding)
    names = [file.name for _, file in readable]
    return _predict_collection(saved, names, features, "image", rejected=rejected)


def _inspect(
    files: Sequence[SourceFile], progress: Progress
) -> tuple[list[tuple[str, SourceFile]], list[Rejected]]:
    readable, broken = [], []
    for done, file in enumerate(files):
        progress(_READING_SHARE * done / len(files), "Reading images")
        record = inspect_file(file)
        if isinstance(record, Rejected):
            broken.append(record)
        else:
            readable.append((record.digest, file))
    return readable, broken

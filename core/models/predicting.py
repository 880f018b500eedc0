"""Apply a model file to a table of features or to a folder of images."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.datasets.listing import Rejected
from subsetlab.core.datasets.sources import inspect_file, list_source
from subsetlab.core.errors import InputError
from subsetlab.core.features.embedding import embed_known
from subsetlab.core.models.fitting import for_participant, require_separate_output
from subsetlab.core.models.model_file import TABLE, SavedModel, read_model
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.tables.choice_table import Trials, read_sets
from subsetlab.core.tables.feature_table import FeatureTable, read_features
from subsetlab.core.tables.table import DEFAULTS, ReadOptions, Source, load_table, source_name
from subsetlab.core.types import FloatArray, Progress, no_progress, stage
from subsetlab.core.wording import counted

_COLUMNS = ("item", "score", "selected")
_READING_SHARE = 0.3
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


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
    model: Path,
    items: Path,
    sets: Path | None,
    out: Path,
    progress: Progress = no_progress,
    options: ReadOptions = DEFAULTS,
) -> Predictions:
    """Predictions for ``items``: a table or images, whichever the model was trained on.

    Nothing is written. ``out`` is refused if writing there would overwrite an input.
    """
    require_separate_output(out, [model, items, *([sets] if sets else [])])
    saved = read_model(model)
    if not items.exists():
        raise InputError(f"{items} does not exist.")
    if not items.is_dir() and (saved.features == TABLE or items.suffix.lower() in _TABLE_SUFFIXES):
        return predict_table(saved, items, sets, progress, options)
    return _predict_images(saved, items, sets, out, progress)


def predict_table(
    model: SavedModel | Source,
    features: Source,
    sets: Source | None = None,
    progress: Progress = no_progress,
    options: ReadOptions = DEFAULTS,
) -> Predictions:
    """A row for each item of ``features``, or with ``sets``, for each item of each trial."""
    saved = model if isinstance(model, SavedModel) else read_model(model)
    if saved.features != TABLE:
        raise InputError(
            f"This model was trained on images, so it cannot score {source_name(features)}. "
            "Give it a folder of images."
        )
    sets = sets and load_table(sets)  # first, so that a refusal is quick
    table = read_features(features, saved.columns, options, stage(progress, 0, _READING_SHARE))
    progress(_READING_SHARE, "Scoring")
    if sets is None:
        return _predict_collection(saved, table.items.names, table.values, "item", table.notes)
    trials = read_sets(sets, table.items, options)
    return _predict_trials(saved, table, trials, stage(progress, _READING_SHARE, 1))


def _predict_trials(
    saved: SavedModel, table: FeatureTable, sets: Trials, progress: Progress
) -> Predictions:
    in_order: dict[int, tuple[object, ...]] = {}
    for done, (key, example, order) in enumerate(sets.trials):
        progress(done / len(sets.trials), "Scoring")
        predictor = for_participant(saved.predictor, example.person)
        scores = predictor.scores(table.values[list(example.shown)]).tolist()
        for place, row, score in zip(order, example.shown, scores, strict=True):
            in_order[place] = (*key, table.items.names[row], score, int(score > 0))
    rows = [in_order[place] for place in range(len(in_order))]
    summary = f"{_summary(saved, rows, 'item')} in {counted(len(sets.trials), 'trial')}."
    return Predictions((*sets.key_columns, *_COLUMNS), rows, summary, (*table.notes, *sets.notes))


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


def _predict_images(
    saved: SavedModel, source: Path, sets: Path | None, out: Path, progress: Progress
) -> Predictions:
    kind = saved.image_features()
    if sets:
        raise InputError("--sets goes with a table of features, not with images.")
    with tempfile.TemporaryDirectory(prefix="subsetlab-") as scratch:
        listing = list_source(source, Path(scratch), lambda _, message: progress(0.0, message))
        require_separate_output(out, (file.path for file in listing.files))
        names, images, rejected = [], [], list(listing.rejected)
        for done, file in enumerate(listing.files):
            progress(_READING_SHARE * done / len(listing.files), "Reading images")
            if isinstance(record := inspect_file(file), Rejected):
                rejected.append(record)
            else:
                names.append(file.name)
                images.append((record.digest, file.path))
        if not images:
            first = f" {rejected[0].name}: {rejected[0].cause}" if rejected else ""
            raise InputError(f"There is no readable image in {source}.{first}")
        features = embed_known(images, kind, stage(progress, _READING_SHARE, 1))
    return _predict_collection(saved, names, features, "image", rejected=rejected)

"""What a person can take away: their project, choices and model, and the album as tables."""

import io
import json
import math
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from subsetlab.core.cycle.training import Trained
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.storage.bundle import SUFFIX, write_bundle
from subsetlab.core.storage.catalog import DATABASE_NAME, Item
from subsetlab.core.storage.journal import Journal
from subsetlab.core.storage.model_file import save_model
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.keepers import Verdict
from subsetlab.core.workflows.labelling import Labeller
from subsetlab.core.workflows.project import Project

CHOICE_COLUMNS = (
    "participant", "trial", "position", "item", "selected", "predicted", "score", "response_ms",
    "predictions_shown", "sampler", "seed", "suggestion_accepted",
)  # fmt: skip
VERDICT_COLUMNS = (
    "item", "keep", "decided_by", "reason", "person_pick", "model_pick", "score",
    "near_duplicate_of", "path",
)  # fmt: skip
LABEL_STUDIO_CONFIG = """<View>
  <Image name="image" value="$image"/>
  <Choices name="choice" toName="image">
    <Choice value="Keep"/>
    <Choice value="Reject"/>
  </Choices>
</View>"""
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


def choice_rows(
    participant: str, journal: Journal, items: Sequence[Item]
) -> Iterator[tuple[object, ...]]:
    """A row for each item of each answered grid. With no model yet, its cells are empty."""
    for grid in journal.answered():
        deal, answer = grid.deal, grid.answer
        for at, item in enumerate(deal.items if answer else ()):
            yield (
                participant,
                grid.number,
                at + 1,
                items[item].name,
                item in grid.picked,
                item in deal.predicted if deal.scores else None,
                round(deal.scores[at], 6) if deal.scores else None,
                answer and answer.response_ms,
                answer and answer.predictions_shown,
                deal.sampler,
                deal.seed,
                answer and item in answer.accepted,
            )


def choices_csv(journal: Journal, items: Sequence[Item]) -> bytes:
    return csv_bytes(CHOICE_COLUMNS, choice_rows("me", journal, items))


def features_csv(labeller: Labeller, trained: Trained) -> bytes:
    """The features computed so far. With the choices, they are what ``fit`` reads."""
    items = labeller.collection.items
    shown = [item for grid in labeller.journal.answered() for item in grid.deal.items]
    features = labeller.collection.features.ensure(trained.features.kind, shown)
    header = ["item", *(f"{features.kind}_{column}" for column in range(features.matrix.shape[1]))]
    rows = ([items[row].name, *features.matrix[row]] for row in features.ready.nonzero()[0])
    return csv_bytes(header, rows)


def model_file(trained: Trained) -> bytes:
    file, kind = io.BytesIO(), KINDS[trained.features.kind]
    save_model(
        file,
        trained.predictor,
        features=kind.name,
        features_version=kind.version,
        grid_size=trained.grid_size,
    )
    return file.getvalue()


def verdicts_csv(collection: Collection, verdicts: Sequence[Verdict]) -> bytes:
    items, paths = collection.items, collection.catalog.originals()
    rows = (
        (
            items[verdict.item].name,
            verdict.keep,
            verdict.decided_by,
            verdict.reason,
            verdict.person_pick,
            verdict.model_pick,
            None if verdict.score is None else round(verdict.score, 6),
            None if verdict.twin is None else items[verdict.twin].name,
            paths.get(verdict.item),
        )
        for verdict in verdicts
    )
    return csv_bytes(VERDICT_COLUMNS, rows)


def document_root(collection: Collection) -> Path:
    """The folder that Label Studio must serve: the one above all the images."""
    roots = [source.root.parent for source in collection.sources]
    try:
        return Path(os.path.commonpath(roots))
    except ValueError:  # on different drives
        return roots[0]


def label_studio_environment(collection: Collection) -> str:
    """The commands that start Label Studio with leave to serve the images."""
    root = str(document_root(collection))
    settings = {"SERVING_ENABLED": "true", "DOCUMENT_ROOT": root}
    form = 'set "{}={}"' if os.name == "nt" else "export {}={}"
    quoted = (lambda text: text.replace("\\", "\\\\")) if os.name == "nt" else shlex.quote
    lines = [form.format(f"LABEL_STUDIO_LOCAL_FILES_{k}", quoted(v)) for k, v in settings.items()]
    return "\n".join([*lines, "label-studio"])


def label_studio_json(collection: Collection, verdicts: Sequence[Verdict], model: str) -> bytes:
    """Tasks in which a person's picks are annotations, and the model's are predictions."""
    root, paths, tasks = document_root(collection), collection.catalog.originals(), []
    for verdict in verdicts:
        name = collection.items[verdict.item].name
        path = paths.get(verdict.item, root / name)
        relative = path.relative_to(root) if path.is_relative_to(root) else path
        address = f"/data/local-files/?d={quote(os.fsencode(relative.as_posix()))}"
        annotations, predictions = [], []
        if verdict.person_pick is not None:
            annotations.append({"result": _choice(verdict.person_pick)})
        if verdict.score is not None:
            sureness = (1 + math.tanh(verdict.score / (2 if verdict.model_pick else -2))) / 2
            result = _choice(bool(verdict.model_pick))
            predictions.append({"model_version": model, "score": sureness, "result": result})
        data = {"image": address, "item": name}
        tasks.append({"data": data, "annotations": annotations, "predictions": predictions})
    return json.dumps(tasks, indent=1).encode()


def _choice(keep: bool) -> list[dict[str, object]]:
    value = {"choices": ["Keep" if keep else "Reject"]}
    return [{"from_name": "choice", "to_name": "image", "type": "choices", "value": value}]

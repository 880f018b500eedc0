"""The album as a table of verdicts, and as tasks for Label Studio."""

import json
import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from subsetlab.core.album.keepers import Verdict
from subsetlab.core.labelling.labels import label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.collection import Collection
from subsetlab.core.spreadsheet import csv_bytes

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
    """The commands that start Label Studio, and let it serve the images."""
    root = str(document_root(collection))
    settings = {"SERVING_ENABLED": "true", "DOCUMENT_ROOT": root}
    form = 'set "{}={}"' if os.name == "nt" else "export {}={}"
    quoted = (lambda text: text.replace("\\", "\\\\")) if os.name == "nt" else shlex.quote
    lines = [form.format(f"LABEL_STUDIO_LOCAL_FILES_{k}", quoted(v)) for k, v in settings.items()]
    return "\n".join([*lines, "label-studio"])


def label_studio_json(project: Project, verdicts: Sequence[Verdict]) -> bytes:
    """Tasks in which a person's picks are annotations, and the model's are predictions.

    A prediction's score is the calibrated probability that its choice is right.
    """
    collection, labels = project.collection, label_collection(project.labeller)
    probabilities = dict(enumerate(labels.model_probability.tolist())) if labels else {}
    root, paths, tasks = document_root(collection), collection.catalog.originals(), []
    for verdict in verdicts:
        name = collection.items[verdict.item].name
        path = paths.get(verdict.item, root / name)
        relative = path.relative_to(root) if path.is_relative_to(root) else path
        address = f"/data/local-files/?d={quote(os.fsencode(relative.as_posix()))}"
        annotations, predictions = [], []
        if verdict.person_pick is not None:
            annotations.append({"result": _choice(verdict.person_pick)})
        if not math.isnan(keep := probabilities.get(verdict.item, math.nan)):
            score, result = max(keep, 1 - keep), _choice(keep > 0.5)
            predictions.append({"model_version": "Subset Lab", "score": score, "result": result})
        data = {"image": address, "item": name}
        tasks.append({"data": data, "annotations": annotations, "predictions": predictions})
    return json.dumps(tasks, indent=1).encode()


def _choice(keep: bool) -> list[dict[str, object]]:
    value = {"choices": ["Keep" if keep else "Reject"]}
    return [{"from_name": "choice", "to_name": "image", "type": "choices", "value": value}]

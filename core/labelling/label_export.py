"""Labels out: a table with a row for every file, and copies in a folder for each label."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.atomic import replacing
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.listing import UniqueNames
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.labelling.exporting import copy_file, prepare_folder
from subsetlab.core.labelling.labels import NO_CLASS, Classes, Labels, classify, label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace
from subsetlab.core.projects.collection import Collection
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.types import FloatArray, Progress, no_progress
from subsetlab.core.wording import counted

COLUMNS = ("path", "label", "source", "probability")
# How the questions of a project relate, which is stored with its first question.
OVERLAPS = {
    "any": "An image may match several",
    "at-most-one": "At most one for each image",
    "one": "Exactly one for each image",
}
NONE = "none"  # the folder of images that match no question


def named_questions(workspace: Workspace, project: Project) -> dict[str, Project]:
    """Every question about the project's images, by a name that can head a column."""
    names = UniqueNames()
    for taken in (*COLUMNS, NONE):
        names.claim(taken)
    questions = map(workspace.project, project.questions())
    return {
        names.claim(" ".join(one.labeller.settings.looking_for.split()) or f"Question {at}"): one
        for at, one in enumerate(questions, 1)
    }


def name_of(project: Project, questions: Mapping[str, Project]) -> str:
    return next(name for name, one in questions.items() if one.folder == project.folder)


def overlap_of(questions: Mapping[str, Project]) -> str:
    return str(next(iter(questions.values())).journal.value("overlap", "any"))


def set_overlap(questions: Mapping[str, Project], overlap: str) -> None:
    next(iter(questions.values())).journal.store(overlap=overlap)


@dataclass(frozen=True)
class LabelTable:
    collection: Collection
    questions: dict[str, Labels]
    classes: Classes | None  # where the questions exclude each other

    @property
    def sources(self) -> NDArray[np.str_]:
        """Who gave each label of the images still in the collection."""
        each = [self.classes] if self.classes else self.questions.values()
        present = self.collection.present
        return np.concatenate([one.source[present[: len(one.source)]] for one in each])

    @property
    def undecided(self) -> int:
        return int((self.sources == "").sum())

    def summary(self) -> str:
        sources = self.sources
        own, accepted, model = ((sources == by).sum() for by in ("person", "accepted", "model"))
        waiting = f" {self.undecided:,} stay empty until their features are ready."
        return (
            f"{counted(len(sources), 'label')}: {own:,} your own, {accepted:,} accepted from the "
            f"model, and {model:,} the model's.{waiting if self.undecided else ''}"
        )

    def csv(self) -> bytes:
        """One question fills ``COLUMNS``, as a class does. Several have three columns each."""
        header: list[str] = list(COLUMNS)
        columns: list[list[object]] = []
        if self.classes:
            names = [*self.questions, None]  # NO_CLASS is -1
            label = [names[at] for at in self.classes.label]
            columns += _cells(label, self.classes.source, self.classes.probability)
        elif len(self.questions) > 1:
            header = header[:1]
        for name, labels in self.questions.items():
            columns += _cells(labels.label.tolist(), labels.source, labels.probability)
            header += [name, f"{name} source", f"{name} probability"] * (len(self.questions) > 1)
        several = len(self.collection.sources) > 1
        files = (file for file in self.collection.catalog.files() if file.item < len(columns[0]))
        paths = sorted((file.full_name if several else file.name, file.item) for file in files)
        return csv_bytes(
            header, ([path, *(each[item] for each in columns)] for path, item in paths)
        )

    def folders_of(self, item: int) -> list[str]:
        """The labels of an image, as the names of folders; none while it is undecided."""
        decided = [labels for labels in self.questions.values() if labels.source[item]]
        if len(decided) < len(self.questions):
            return []
        if len(decided) == 1:
            return ["yes" if decided[0].label[item] else "no"]
        if self.classes:
            at = self.classes.label[item]
            return [NONE if at == NO_CLASS else list(self.questions)[at]]
        return [name for name, labels in self.questions.items() if labels.label[item]] or [NONE]

    def copy_into(self, folder: Path, progress: Progress = no_progress) -> tuple[int, list[str]]:
        """Fill a new folder. Returns the number of copies, and the files that were not found."""
        folder, names = folder.expanduser().resolve(), UniqueNames()
        count = len(next(iter(self.questions.values())).label)
        files = [file for file in self.collection.catalog.files() if file.item < count]
        places = {name: names.claim(_step(name)) for name in ("yes", "no", NONE)}
        places |= {name: names.claim(_step(name)) for name in self.questions if name not in places}
        copies = [
            (file.path, names.claim(f"{places[label]}/{_step(file.name.rpartition('/')[2])}"))
            for file in files
            for label in self.folders_of(file.item)
            if file.path
        ]
        try:
            prepare_folder(folder, self.collection, sum(path.stat().st_size for path, _ in copies))
            for done, (path, name) in enumerate(copies):
                progress(done / len(copies), f"Copying: {done:,} of {len(copies):,}")
                (folder / name).parent.mkdir(exist_ok=True)
                copy_file(path, folder / name)
        except OSError as error:
            raise StorageError(f"Could not copy into {folder}: {error.strerror}.") from error
        with replacing(folder / "labels.csv") as table:
            table.write(self.csv())
        return len(copies), [file.name for file in files if not file.path]


def label_table(questions: Mapping[str, Project], overlap: str | None = None) -> LabelTable:
    """Of the questions that have labels. ``overlap`` is a key of OVERLAPS, or else as stored."""
    overlap = overlap or overlap_of(questions)
    labellers = {name: one.labeller for name, one in questions.items() if one.journal.answered()}
    if not labellers:
        raise InputError("There are no labels yet. Label a grid, or read some labels in.")
    collection = next(iter(labellers.values())).collection
    if overlap != "any" and len(labellers) > 1:
        classes = classify(list(labellers.values()), exhaustive=overlap == "one")
        return LabelTable(collection, dict(zip(labellers, classes.each, strict=True)), classes)
    each: dict[str, Labels] = {
        name: found for name, one in labellers.items() if (found := label_collection(one))
    }
    return LabelTable(collection, each, None)


def labels_among(questions: Mapping[str, Project], project: Project) -> Labels | None:
    """One question's labels, which take the others into account where they exclude each other."""
    if overlap_of(questions) == "any" or not project.journal.answered():
        return label_collection(project.labeller)
    return label_table(questions).questions[name_of(project, questions)]


def _cells(
    label: list[object], source: NDArray[np.str_], probability: FloatArray
) -> list[list[object]]:
    """Three columns by item, empty where an image is undecided."""
    columns = label, source.tolist(), probability.round(4).tolist()
    return [
        [cell if by else None for cell, by in zip(each, columns[1], strict=True)]
        for each in columns
    ]


def _step(name: str) -> str:
    """A user's text as one step of a path."""
    return safe_name(name.replace("/", "_").replace("\\", "_").strip(". ") or "_")

"""Labels in, from a table or from the names of folders. An import is grids in the journal."""

import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.record import MAX_GRID, MAX_PROMPT, Answer, ShownGrid
from subsetlab.core.datasets.sources import FolderScan
from subsetlab.core.errors import InputError
from subsetlab.core.images.files import display_name, file_digest
from subsetlab.core.labelling.history import Given, given_labels
from subsetlab.core.labelling.label_export import NONE, name_of, named_questions, set_overlap
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace
from subsetlab.core.projects.catalog import Catalog
from subsetlab.core.tables.table import Source, column_key, quote, read_columns, source_name
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.wording import counted, listed

MAX_CLASSES = 100
_ANSWERS = {
    **dict.fromkeys(("1", "1.0", "1,0", "yes", "y", "true", "match", "keep"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "no", "n", "false", "reject"), False),
}


class Problem(NamedTuple):
    path: str
    cause: str


class _Row(NamedTuple):
    path: str
    item: int
    label: str
    source: str = ""


@dataclass
class Reading:
    """What a table or a folder says. Nothing is stored until ``apply``."""

    name: str
    labels: dict[str, dict[int, Given]] = field(default_factory=dict)  # by question, then item
    left_out: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    classes: bool = False  # whether the questions came from one column, and so exclude each other

    @property
    def images(self) -> int:
        return len(set().union(*self.labels.values()))

    def summary(self) -> str:
        matches = [
            f"{sum(given.match for given in labels.values()):,} yes for {name}"
            for name, labels in self.labels.items()
            if labels
        ]
        found = f": {listed(matches, 20)}" if matches else ""
        return f"{self.name} labels {counted(self.images, 'image')}{found}."


class Import(NamedTuple):
    id: str
    name: str
    labels: int
    at: float


def read(
    source: Source,
    questions: Mapping[str, Project],
    project: Project,
    progress: Progress = no_progress,
) -> Reading:
    """The labels in a table or a folder. Plain yes and no answer ``project``'s question."""
    if isinstance(source, Path) and source.is_dir():
        return _read_folders(source, questions, project, progress)
    return _read_table(source, questions, project)


def _read_table(source: Source, questions: Mapping[str, Project], project: Project) -> Reading:
    """Its labels are in the column ``label``, or in a column for each question."""
    frame, notes = read_columns(source, required=["path"])
    reading = Reading(source_name(source), notes=list(notes))
    columns = {column_key(name): name for name in frame.columns}
    known = {column_key(name) for name in questions}
    own = [name for key, name in columns.items() if key in known or f"{key} source" in columns]
    if not own and "label" not in columns:
        answers = {"", *_ANSWERS}
        own = [n for n in frame if frame[n].str.lower().isin(answers).all() and frame[n].any()]
    if not own and "label" not in columns:
        raise InputError(f"{reading.name} has no column called “label”, nor one for a question.")
    find, items = _PathIndex(project.collection.catalog).find, []
    for path in frame["path"]:
        items.append(found := find(path))
        if len(found) != 1:
            cause = "several images have this name" if found else "it is not in this project"
            reading.left_out.append(Problem(path, cause))
    by_model = 0
    for name in own or [columns["label"]]:
        by = columns.get(f"{column_key(name)} source" if own else "source")
        sources = frame[by].str.lower() if by else [""] * len(frame)
        cells = zip(frame["path"], items, frame[name], sources, strict=True)
        rows = [
            _Row(path, min(found), label, by) for path, found, label, by in cells if len(found) == 1
        ]
        by_model += sum(row.source == "model" for row in rows)
        rows = [row for row in rows if row.label and row.source != "model"]
        if own:
            reading.labels[name] = _answers(rows, reading)
        else:
            _read_labels(rows, reading, name_of(project, questions))
    if by_model:
        reading.notes.append(f"Passed over {counted(by_model, 'label')} that a model gave.")
    return reading


def _read_folders(
    folder: Path,
    questions: Mapping[str, Project],
    project: Project,
    progress: Progress,
) -> Reading:
    """An image's label is the name of the folder that holds it. Copies are known by content."""
    reading, catalog, rows = Reading(display_name(folder.name)), project.collection.catalog, []
    known = {file.path: file.item for file in catalog.files()}
    files = FolderScan(folder.resolve(), progress).files
    for done, file in enumerate(files):
        progress(done / len(files), f"Reading labels: {done:,} of {len(files):,}")
        item = known[file.path] if file.path in known else catalog.item_with(file_digest(file.path))
        if item is None:
            reading.left_out.append(Problem(file.name, "it is not in this project"))
        elif "/" not in file.name:
            reading.left_out.append(Problem(file.name, "it is in no subfolder"))
        else:
            rows.append(_Row(file.name, item, file.name.split("/")[-2]))
    _read_labels(rows, reading, name_of(project, questions))
    return reading


def conflicts(reading: Reading, questions: Mapping[str, Project]) -> list[Problem]:
    """The labels that differ from those given here already."""
    found = []
    for name, labels in reading.labels.items():
        if question := _question_called(name, questions):
            own, items = given_labels(question.journal.grids()), question.collection.items
            found += [
                Problem(items[item].name, f"{name}: {_word(own[item])} here, {_word(new)} there")
                for item, new in labels.items()
                if item in own and own[item].match != new.match
            ]
    return found


def new_questions(reading: Reading, questions: Mapping[str, Project]) -> list[str]:
    named = (name for name, labels in reading.labels.items() if labels)
    return [name for name in named if not _question_called(name, questions)]


def apply(reading: Reading, workspace: Workspace, project: Project, replace: bool = False) -> int:
    """Store the labels that are new, and return their number. ``replace`` takes conflicts too."""
    if len(reading.labels) > MAX_CLASSES or any(len(name) > MAX_PROMPT for name in reading.labels):
        raise InputError(
            f"A project takes {MAX_CLASSES} questions at once, of {MAX_PROMPT} characters each."
        )
    questions, import_id, total = named_questions(workspace, project), secrets.token_hex(8), 0
    if reading.classes and not any(one.journal.answered() for one in questions.values()):
        set_overlap(questions, "at-most-one")
    for name, labels in reading.labels.items():
        if not labels:
            continue
        question = _question_called(name, questions)
        journal = (question or workspace.project(workspace.add_question(project, name))).journal
        with journal.database.transaction():
            own = given_labels(journal.grids())
            new = {
                item: Given(given.match) if item in own else given
                for item, given in labels.items()
                if item not in own or (replace and own[item].match != given.match)
            }
            if new:
                grids = journal.add(_as_grids(new))
                journal.record(
                    "imported", id=import_id, name=reading.name, labels=len(new), grids=grids
                )
        total += len(new)
    return total


def imports(questions: Mapping[str, Project]) -> list[Import]:
    """Those that have grids still in use, newest first."""
    found: dict[str, Import] = {}
    for question in questions.values():
        in_use = {grid.id for grid in question.journal.answered()}
        for event in question.journal.events("imported"):
            key, detail = event.detail["id"], event.detail
            if in_use.intersection(detail["grids"]):
                count = detail["labels"] + (found[key].labels if key in found else 0)
                found[key] = Import(key, detail["name"], count, event.at)
    return sorted(found.values(), key=lambda each: -each.at)


def undo(questions: Mapping[str, Project], import_id: str) -> None:
    """Delete an import's grids. The labels that it replaced hold again."""
    for question in questions.values():
        for event in question.journal.events("imported"):
            if event.detail["id"] == import_id:
                question.journal.delete(*event.detail["grids"])


def _read_labels(rows: list[_Row], reading: Reading, question: str) -> None:
    """Yes and no are answers to this question. Other words are classes, with a question each."""
    others = [row.label for row in rows if row.label.casefold() not in _ANSWERS]
    if not others or (2 * len(others) < len(rows) and not all(map(str.isdecimal, others))):
        reading.labels[question] = _answers(rows, reading)
        return
    spellings = {_key(row.label): row.label for row in reversed(rows)}
    if len(spellings) > MAX_CLASSES:
        raise InputError(
            f"{reading.name} has {len(spellings):,} classes; {MAX_CLASSES} is the most."
        )
    agreed = _agreed([row._replace(label=_key(row.label)) for row in rows], reading)
    reading.classes = True
    for word in sorted(spellings.keys() - {NONE}):
        reading.labels[spellings[word]] = {
            row.item: Given(row.label == word, row.source == "accepted") for row in agreed
        }


def _answers(rows: Iterable[_Row], reading: Reading) -> dict[int, Given]:
    readable = []
    for row in rows:
        if (match := _ANSWERS.get(row.label.casefold())) is None:
            reading.left_out.append(Problem(row.path, f"{quote(row.label)} is not yes or no"))
        else:
            readable.append(row._replace(label="yes" if match else "no"))
    agreed = _agreed(readable, reading)
    return {row.item: Given(row.label == "yes", row.source == "accepted") for row in agreed}


def _agreed(rows: list[_Row], reading: Reading) -> list[_Row]:
    """The rows of images that have one label. The others are listed as left out."""
    labels = defaultdict(set)
    for row in rows:
        labels[row.item].add(row.label)
    reading.left_out += [
        Problem(row.path, f"the same image is labelled {' and '.join(sorted(labels[row.item]))}")
        for row in rows
        if len(labels[row.item]) > 1
    ]
    return [row for row in rows if len(labels[row.item]) == 1]


def _as_grids(labels: Mapping[int, Given]) -> Iterable[tuple[ShownGrid, Answer]]:
    """Shuffled, so that a table sorted by label gives no grid of only one kind."""
    order = np.random.default_rng(0).permutation(sorted(labels))
    for part in np.array_split(order, -(-len(order) // MAX_GRID)):
        items = tuple(part.tolist())
        picked = frozenset(item for item in items if labels[item].match)
        accepted = frozenset(item for item in picked if labels[item].accepted)
        yield ShownGrid(items, "imported"), Answer(picked, accepted=accepted)


class _PathIndex:
    """Finds images by paths that start higher up or further down than the project's own."""

    def __init__(self, catalog: Catalog) -> None:
        self._names: dict[str, set[int]] = defaultdict(set)
        self._endings: dict[str, set[int]] = defaultdict(set)
        for file in catalog.files():
            self._names[_endings(file.name)[0]].add(file.item)
            for ending in _endings(file.full_name):
                self._endings[ending].add(file.item)

    def find(self, path: str) -> set[int]:
        endings = _endings(path)
        named = (self._names[ending] for ending in endings if ending in self._names)
        return self._names.get(endings[0]) or self._endings.get(endings[0]) or next(named, set())


def _endings(path: str) -> list[str]:
    """Longest first: a/b/c gives a/b/c, b/c and c."""
    path = " ".join(path.split())  # a space may have been typed for a no-break space
    steps = [step for step in re.split(r"[/\\]", path) if step not in ("", ".")]
    return ["/".join(steps[start:]) for start in range(max(len(steps), 1))]


def _question_called(name: str, questions: Mapping[str, Project]) -> Project | None:
    wordings = {
        one.labeller.settings.looking_for: one for one in reversed(list(questions.values()))
    }
    named = {_key(key): one for key, one in (wordings | dict(questions)).items()}
    return named.get(_key(name))


def _key(name: str) -> str:
    """What the spellings of one class have in common."""
    return column_key(unicodedata.normalize("NFKC", name)).strip()


def _word(given: Given) -> str:
    return "yes" if given.match else "no"

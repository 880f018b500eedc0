"""``subsetlab labels``: write a project's labels as a table or as folders, or read labels in."""

import argparse
import sys
from functools import partial

from subsetlab.core.atomic import replacing
from subsetlab.core.cli.fit import user_path
from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.errors import InputError
from subsetlab.core.labelling import label_import
from subsetlab.core.labelling.label_export import OVERLAPS, label_table, named_questions
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace, set_up, starting_folder
from subsetlab.core.models.fitting import require_separate_output
from subsetlab.core.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    add_path = partial(parser.add_argument, type=user_path)
    add_path("--project", metavar="PATH", help="a project or a question (default: the last used)")
    add_path("--images", metavar="PATH", help="the project of this folder or archive of images")
    add_path("--out", metavar="CSV", help="gets path, label, source, probability")
    add_path("--folders", metavar="FOLDER", help="a new folder, which gets copies by label")
    parser.add_argument(
        "--overlap",
        choices=OVERLAPS,
        help="how many questions an image may match (default: as chosen in the app)",
    )
    add_path("--import", dest="source", metavar="TABLE|FOLDER", help="labels to read in first")
    parser.add_argument(
        "--replace", action="store_true", help="let imported labels replace those that conflict"
    )
    parser.add_argument("--undo-import", action="store_true", help="take back the last import")


def run(options: argparse.Namespace) -> int:
    if not (options.out or options.folders or options.source or options.undo_import):
        raise InputError("Say what to do: --out, --folders, --import or --undo-import.")
    folder = starting_folder(options.project, options.images)
    workspace = Workspace(folder)
    with terminal_progress() as progress:
        if options.images:
            set_up(folder, options.images, progress).close()
        project = workspace.project(workspace.open_path(folder, progress))
    try:
        _prepare(project, with_features=False)
        if options.out:
            originals = (file.path for file in project.collection.catalog.files() if file.path)
            own = options.source, options.project, options.images, project.database.path
            require_separate_output(options.out, [*filter(None, own), *originals])
        if options.undo_import:
            _undo(named_questions(workspace, project))
        if options.source:
            _import(options, workspace, project)
        if options.out or options.folders:
            _export(options, named_questions(workspace, project))
    finally:
        for question in reversed(named_questions(workspace, project).values()):
            question.close()
    return 0


def _prepare(project: Project, with_features: bool) -> None:
    """Wait until the images have been read, and perhaps for their features."""
    collection = project.collection
    project.start()
    with terminal_progress() as progress:
        while (job := collection.job) and job.running and (with_features or collection.importing):
            job.wait(0.2)
            if job.running:
                progress(job.share, job.message)
    if job and job.error:
        raise InputError(job.error)


def _undo(questions: dict[str, Project]) -> None:
    if not (imports := label_import.imports(questions)):
        raise InputError("There is no import to undo.")
    label_import.undo(questions, imports[0].id)
    _say(f"Took back {counted(imports[0].labels, 'label')} from {imports[0].name}.")


def _import(options: argparse.Namespace, workspace: Workspace, project: Project) -> None:
    questions = named_questions(workspace, project)
    with terminal_progress() as progress:
        reading = label_import.read(options.source, questions, project, progress)
    outcome = "Replaced" if options.replace else "Kept yours, without --replace, for"
    conflicts = label_import.conflicts(reading, questions)
    _say(
        *reading.notes,
        *(f"Left out {path}: {cause}" for path, cause in reading.left_out),
        *(f"{outcome} {path} ({cause})" for path, cause in conflicts),
    )
    if not reading.images:
        raise InputError(f"{reading.name} has no labels that this project can use.")
    count = label_import.apply(reading, workspace, project, options.replace)
    _say(reading.summary(), f"Imported {counted(count, 'label')}.")


def _export(options: argparse.Namespace, questions: dict[str, Project]) -> None:
    for question in questions.values():
        if question.journal.answered():
            _prepare(question, with_features=True)
    table = label_table(questions, options.overlap)
    _say(table.summary())
    for name, question in questions.items():
        if (audit := question.labeller.audit()) and audit.holds:
            _say(f"{name}: {audit.sentence()}")
    if options.out:
        with replacing(options.out) as file:
            file.write(table.csv())
        _say(f"Wrote {options.out}")
    if options.folders:
        with terminal_progress() as progress:
            count, missing = table.copy_into(options.folders, progress)
        _say(*(f"Not found: {name}" for name in missing))
        _say(f"Copied {counted(count, 'file')} to {options.folders}")


def _say(*lines: str) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)

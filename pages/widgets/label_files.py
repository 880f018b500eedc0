"""Labels out, as a table or folders, and labels in, from either."""

from collections.abc import Sequence
from datetime import datetime

import streamlit as st

from subsetlab.core.labelling import label_import
from subsetlab.core.labelling.exporting import file_stem
from subsetlab.core.labelling.label_export import (
    OVERLAPS,
    label_table,
    overlap_of,
    set_overlap,
)
from subsetlab.core.labelling.label_import import Problem, Reading
from subsetlab.core.labelling.project import Project
from subsetlab.core.paths import typed_path
from subsetlab.core.types import Progress
from subsetlab.core.wording import counted, listed
from subsetlab.pages.widgets.background import finished_job, path_form, start_job
from subsetlab.pages.widgets.exports import download, missing_notice
from subsetlab.pages.widgets.session import current_workspace
from subsetlab.pages.widgets.text import action, flash, notice, on_new_value, plain, section


def overlap_choice(questions: dict[str, Project]) -> None:
    if sum(bool(one.journal.answered()) for one in questions.values()) > 1:
        overlap = overlap_of(questions)
        st.radio(
            "Your questions",
            OVERLAPS,
            index=list(OVERLAPS).index(overlap),
            format_func=OVERLAPS.__getitem__,
            horizontal=True,
            label_visibility="collapsed",
            key=(key := f"overlap.{overlap}"),
            on_change=on_new_value(key, overlap, lambda new: set_overlap(questions, new)),
        )


def labels_out(project: Project, questions: dict[str, Project]) -> None:
    stem = file_stem(project)
    with st.spinner("Labelling the collection"):
        table = label_table(questions)
    notice(table.summary(), "warning" if table.undecided else "info")
    if damaged := project.journal.damaged():
        notice(f"Damaged, and left out of everything here: grid {listed(damaged)}.", "warning")
    cards = st.grid(2, min_column_width=320, border=True)
    with cards.container():
        section("A table", "A row for every file: its label, who gave it, and a probability.")
        download("Labels CSV", table.csv, f"{stem}-labels.csv", "text/csv")
    with cards.container():
        section("Folders by label", "Copies, with the table beside them. Originals stay in place.")
        typed = path_form("by-label", "A new folder", "Copy", f"~/{stem}-by-label")

        def copy(progress: Progress) -> tuple[int, list[str]]:
            project.find_renamed(progress)
            return table.copy_into(typed_path(typed or ""), progress)

        if typed is not None:
            start_job("by-label", copy)
        if result := finished_job("by-label"):
            notice(f"Copied {counted(result[0], 'file')}.", "success")
            if result[1]:
                missing_notice(result[1], "could not be found")


def labels_in(project: Project, questions: dict[str, Project]) -> None:
    key, round_ = f"reading.{project.folder}", st.session_state.get("label-drops", 0)
    if reading := st.session_state.get(key):
        with st.container(border=True):
            _preview(project, questions, reading, key)
        return
    with st.container(border=True):
        section(
            "From a table, or from folder names",
            "A table has the columns path and label. A label is yes or no, or a class, which "
            "becomes a question. You will see what was read before anything is stored.",
        )
        folders = project.folders()
        typed = path_form(
            "labels-in",
            "A table or a folder on this machine",
            "Read",
            example=str(next(iter(folders), "~/labels.csv")),
        )
        if typed is not None:
            start_job(
                "labels-in",
                lambda progress: label_import.read(typed_path(typed), questions, project, progress),
            )
        if file := st.file_uploader("Or drop a table", key=f"label-drop.{round_}"):
            upload = file.name, file.getvalue()
            start_job("labels-in", lambda progress: label_import.read(upload, questions, project))
            st.session_state["label-drops"] = round_ + 1  # empties the drop zone
            st.rerun()
        if reading := finished_job("labels-in"):
            st.session_state[key] = reading
            st.rerun()
    for earlier in label_import.imports(questions):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            when = f"{datetime.fromtimestamp(earlier.at):%d %b %Y, %H:%M}"
            plain(f"{earlier.name}: {counted(earlier.labels, 'label')}, {when}")
            undo = action(label_import.undo, questions, earlier.id)
            st.button("Undo this import", key=f"undo.{earlier.id}", on_click=undo)


def _preview(project: Project, questions: dict[str, Project], reading: Reading, key: str) -> None:
    workspace = current_workspace()
    section("Ready to import" if reading.images else "Nothing to import", reading.summary())
    for note in reading.notes:
        plain(note, muted=True)
    if new := label_import.new_questions(reading, questions):
        plain(f"New questions: {listed(new, 20)}.")
    _problems(reading.left_out, "left out")
    conflicts = label_import.conflicts(reading, questions)
    _problems(conflicts, "in conflict with your labels here")
    replace = bool(conflicts) and st.toggle("Replace my labels where they conflict")

    def store() -> None:
        if st.session_state.pop(key, None):
            count = label_import.apply(reading, workspace, project, replace)
            flash(f"Imported {counted(count, 'label')}.", "success")

    with st.container(horizontal=True):
        st.button("Import", type="primary", on_click=action(store), disabled=not reading.images)
        st.button("Cancel", on_click=st.session_state.pop, args=[key, None])


def _problems(problems: Sequence[Problem], what: str) -> None:
    if problems:
        notice(f"{len(problems):,} {what}:", "warning")
        rows = [{"Path": problem.path, "Why": problem.cause} for problem in problems]
        st.dataframe(rows, hide_index=True, height=min(38 + 35 * len(rows), 220))

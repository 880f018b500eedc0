"""Switch between projects and their questions; rename, delete, export and open one."""

from functools import partial
from pathlib import Path

import streamlit as st

from subsetlab.core.cycle.record import MAX_PROMPT
from subsetlab.core.labelling import exporting
from subsetlab.core.labelling.project import MAX_TITLE, Project
from subsetlab.core.labelling.workspace import project_titles
from subsetlab.core.paths import typed_path
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.background import finished_job, path_form, start_job
from subsetlab.pages.widgets.cmu import cmu_button
from subsetlab.pages.widgets.exports import download, missing_notice
from subsetlab.pages.widgets.session import current_workspace, switch_project
from subsetlab.pages.widgets.text import (
    action,
    errors_shown,
    flash,
    notice,
    on_new_value,
    plain,
    section,
)


def projects_panel(project: Project, missing: list[str]) -> None:
    for card in (_switch, _questions, partial(_export, missing=missing)):
        with st.container(border=True):
            card(project)
    with st.container(border=True):
        _open()


def _switch(project: Project) -> None:
    section("Projects", "Each has its own images, examples and model.")
    workspace = current_workspace()
    titles = project_titles(project.home)
    _chooser("Open project", titles, project.home)
    # Keyed by what it shows, so that a name left over from another project is never applied.
    title = f"title.{hash((project.home, project.title))}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        rename = on_new_value(title, project.title, partial(workspace.rename, project))
        st.text_input("Rename it", project.title, key=title, max_chars=MAX_TITLE, on_change=rename)
        if st.button("Delete project", icon=":material/delete:"):
            _delete(project, whole=True)
    with st.container(horizontal=True, gap="xsmall"):
        for kind, label in (("drawn", "Drawn faces"), ("blocks", "Drawn blocks")):
            st.button(label, on_click=action(lambda k: switch_project(workspace.built_in(k)), kind))
        cmu_button()


def _chooser(label: str, titles: dict[Path, str], current: Path) -> None:
    folders = {title: folder for folder, title in titles.items()}
    key = f"{label}.{hash((current, *folders))}"
    switch = on_new_value(key, titles[current], lambda title: switch_project(folders[title]))
    st.selectbox(label, folders, list(titles).index(current), key=key, on_change=switch)


def _questions(project: Project) -> None:
    section("Questions", "Ask several of the same images. Each has its own model and keepers.")
    if len(questions := project.questions()) > 1:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            _chooser("Open question", questions, project.folder)
            if project.folder != project.home and st.button("Delete question"):
                _delete(project, whole=False)

    def ask() -> None:
        switch_project(current_workspace().add_question(project, st.session_state["question"]))

    with (
        st.form("ask", clear_on_submit=True, border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.text_input(
            "Another question", key="question", max_chars=MAX_PROMPT, placeholder="For the calendar"
        )
        st.form_submit_button("Ask", on_click=action(ask))


@st.dialog("Delete for good?")
def _delete(project: Project, whole: bool) -> None:
    if whole:
        plain(f"“{project.title}” goes, with the examples and keepers of all its questions.")
        plain("Your originals stay where they are.")
        if copies := [s.title for s in project.collection.sources if project.holds_copies(s)]:
            notice(f"The project's own copies go too: {', '.join(copies)}.", "warning")
    else:
        grids = counted(len(project.journal.answered()), "grid")
        plain(f"This question goes, with its {grids}. The images and the other questions stay.")
    with st.container(horizontal=True), errors_shown():
        if st.button("Cancel"):
            st.rerun()
        if st.button("Delete", type="primary"):
            message = f"Deleted “{project.title}”." if whole else "Deleted the question."
            switch_project(current_workspace().delete(project.home if whole else project.folder))
            flash(message, "success")
            st.rerun()


def _export(project: Project, missing: list[str]) -> None:
    section("Take it to another machine", "One file, with every example and its history.")
    originals = st.toggle("Include the originals", value=True, help="Thumbnails always go along.")
    if originals and missing:
        missing_notice(missing, "will be left out, unless relinked first")
    name = exporting.export_name(project)
    if exporting.fits_a_download(project, originals):
        download("Export the project", partial(exporting.project_bytes, project, originals), name)
    elif (typed := path_form("export", "Save as", "Export", f"~/{name}")) is not None:
        start_job(
            "export",
            lambda progress: exporting.save_project(
                project, typed_path(typed), originals, progress
            ),
        )
    if saved := finished_job("export"):
        notice(f"Saved as {saved}", "success")


def _open() -> None:
    section("Open a project", "An exported .subsetlab file, or a project's folder.")
    workspace = current_workspace()

    def uploaded() -> None:
        if file := st.session_state["bundle"]:
            start_job("open", partial(workspace.open_upload, (file.name, file.getvalue())))

    if (typed := path_form("open", "Its path on this machine", "Open")) is not None:
        start_job("open", lambda progress: workspace.open_path(typed_path(typed), progress))
    st.file_uploader("Or drop an exported project", key="bundle", on_change=uploaded)
    if folder := finished_job("open"):
        switch_project(folder)
        flash(f"Opened “{workspace.project(folder).title}”. No other project changed.", "success")
        st.rerun()

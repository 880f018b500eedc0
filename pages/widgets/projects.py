"""Switch between projects, export one, and open another."""

from functools import partial

import streamlit as st

from subsetlab.core.storage.bundle import SUFFIX
from subsetlab.core.workflows import project_export
from subsetlab.core.workflows.adding import typed_path
from subsetlab.core.workflows.locating import projects_by_title
from subsetlab.core.workflows.project import MAX_TITLE, Project
from subsetlab.pages.widgets.background import finished_job, start_job
from subsetlab.pages.widgets.cmu import cmu_button
from subsetlab.pages.widgets.paths import path_form
from subsetlab.pages.widgets.session import current_workspace, switch_project
from subsetlab.pages.widgets.text import action, notice, section


def projects_panel(project: Project) -> None:
    with st.container(border=True):
        _switch(project)
    with st.container(border=True):
        _export(project)
    with st.container(border=True):
        _open()


def _switch(project: Project) -> None:
    section("Projects", "Each has its own images, examples and model.")
    state, workspace = st.session_state, current_workspace()
    folders = projects_by_title({project.folder: project.title})
    shown = next(title for title, folder in folders.items() if folder == project.folder)
    # Keyed by what they show, so that a value left over from another project is never applied.
    view = hash((shown, *folders))
    chosen, title = f"chosen.{view}", f"title.{view}"
    switch = action(lambda: switch_project(folders[state[chosen]]))
    st.selectbox("Open project", folders, list(folders).index(shown), key=chosen, on_change=switch)
    rename = action(lambda: project.rename(state[title]))
    st.text_input("Its name", project.title, key=title, max_chars=MAX_TITLE, on_change=rename)
    with st.container(horizontal=True, gap="xsmall"):
        for kind, label in (("drawn", "Drawn faces"), ("blocks", "Drawn blocks")):
            st.button(label, on_click=action(lambda k: switch_project(workspace.built_in(k)), kind))
        cmu_button()


def _export(project: Project) -> None:
    section("Take it to another machine", "One file, with every example and its history.")
    originals = st.toggle("Include the originals", value=True, help="Thumbnails always go along.")
    name = f"{project_export.file_stem(project)}{SUFFIX}"
    if project_export.fits_a_download(project, originals):
        content = partial(project_export.project_bytes, project, originals)
        st.download_button("Export the project", content, name, icon=":material/download:")
    elif (typed := path_form("export", "Save as", "Export", f"~/{name}")) is not None:
        start_job(
            "export",
            lambda progress: project_export.save_project(
                project, typed_path(typed), originals, progress
            ),
        )
    if saved := finished_job("export"):
        notice(f"Saved as {saved}", "success")


def _open() -> None:
    section("Open a project", f"An exported {SUFFIX} file, or a project's folder.")
    workspace = current_workspace()

    def uploaded() -> None:
        if file := st.session_state["bundle"]:
            start_job("open", partial(workspace.open_upload, (file.name, file.getvalue())))

    if (typed := path_form("open", "Its path on this machine", "Open")) is not None:
        start_job("open", lambda progress: workspace.open_path(typed_path(typed), progress))
    st.file_uploader("Or drop an exported project", key="bundle", on_change=uploaded)
    if folder := finished_job("open"):
        switch_project(folder)
        st.rerun()

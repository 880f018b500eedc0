"""Photos: add images, see what could not be read, and move between projects."""

from functools import partial
from pathlib import Path

import streamlit as st

from subsetlab.core.workflows.adding import typed_path
from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.background import collection_status, finished_job, start_job
from subsetlab.pages.widgets.cmu import follow_cmu_download
from subsetlab.pages.widgets.first_steps import go_to_label
from subsetlab.pages.widgets.paths import path_form
from subsetlab.pages.widgets.projects import projects_panel
from subsetlab.pages.widgets.session import current_project, current_workspace, switch_project
from subsetlab.pages.widgets.text import flash, heading, notice, plain, section
from subsetlab.pages.widgets.tiles import tiles

_PREVIEWED = 12


def show() -> None:
    follow_cmu_download()
    project = current_project()
    heading("Photos", "Your originals are only ever read. Nothing leaves this machine.")
    left, right = st.columns([3, 2], gap="medium")
    with left:
        with st.container(border=True):
            _add(project)
        with st.container(border=True):
            _contents(project)
    with right:
        projects_panel(project)


def _add(project: Project) -> None:
    section("Add images", "JPEG, PNG, HEIC, WebP, AVIF, TIFF, GIF, BMP or PGM; loose or zipped.")
    own = any(source.kind == "photos" for source in project.collection.sources)
    new = st.radio(
        "Where they go",
        [True, False],
        index=int(own),
        format_func={True: "Start a new project", False: "Add to this project"}.__getitem__,
        horizontal=True,
        label_visibility="collapsed",
    )
    into, workspace = None if new else project.folder, current_workspace()
    typed = path_form("add", "Folder or archive on this machine", "Add", example="~/Pictures/trip")
    if typed is not None:
        start_job("add", lambda progress: workspace.add_path(typed_path(typed), into, progress))
    round_ = st.session_state.get("drops", 0)
    files = st.file_uploader("Or drop files", accept_multiple_files=True, key=f"drop.{round_}")
    if files and st.button(f"Add {counted(len(files), 'file')}", type="primary"):
        uploads = [(file.name, file.getvalue()) for file in files]
        start_job("add", partial(workspace.add_uploads, uploads, into))
        st.session_state["drops"] = round_ + 1  # empties the drop zone
        st.rerun()
    if folder := finished_job("add"):
        _arrive(folder, "The images are being read. You can start labelling at once.")


def _arrive(folder: Path, news: str) -> None:
    switch_project(folder)
    flash(news, "success")
    st.rerun()


def _contents(project: Project) -> None:
    collection, catalog = project.collection, project.collection.catalog
    facts = f"{counted(len(collection.items), 'image')} from "
    facts += ", ".join(source.title for source in collection.sources)
    section("In this project", " ".join([f"{facts}.", *collection.credits]))
    tiles(collection, range(min(_PREVIEWED, len(collection.items))), size=92)
    collection_status(collection, project.labeller.settings.features)
    with st.container(horizontal=True):
        if st.button("Start labelling", type="primary", icon=":material/grid_view:"):
            go_to_label()
        if project.folders() and st.button("Look for new images"):
            start_job("rescan", project.rescan)
    finished_job("rescan")
    if not collection.importing and (missing := len(collection.items) - len(catalog.originals())):
        _relink(project, missing)
    for title, columns, rows in (
        ("could not be read", ["File", "Cause"], catalog.refused()),
        ("merged with an exact duplicate", ["File", "Same as"], catalog.duplicates()),
    ):
        if rows:
            with st.expander(f"{counted(len(rows), 'file')} {title}"):
                st.dataframe([dict(zip(columns, row, strict=True)) for row in rows])


def _relink(project: Project, missing: int) -> None:
    notice(
        f"The originals of {counted(missing, 'image')} are not where they were. Every label is "
        "safe, and labelling goes on from thumbnails.",
        "warning",
    )
    workspace = current_workspace()
    if (typed := path_form("relink", "Where is the folder now?", "Relink")) is not None:
        start_job(
            "relink",
            lambda progress: workspace.add_path(typed_path(typed), project.folder, progress),
        )
    plain("Images are recognised by their content, whatever they are called now.", muted=True)
    if folder := finished_job("relink"):
        _arrive(folder, "Looking for the images in their new place.")

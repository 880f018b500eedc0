"""Add photos: add images, see what could not be read, and move between projects."""

from functools import partial
from pathlib import Path

import streamlit as st

from subsetlab.core.labelling.project import Project
from subsetlab.core.paths import typed_path
from subsetlab.core.projects.catalog import Source
from subsetlab.core.wording import counted, listed
from subsetlab.pages.widgets.background import collection_status, finished_job, path_form, start_job
from subsetlab.pages.widgets.cmu import follow_cmu_download
from subsetlab.pages.widgets.first_steps import go_to_label
from subsetlab.pages.widgets.projects import projects_panel
from subsetlab.pages.widgets.session import current_project, current_workspace, switch_project
from subsetlab.pages.widgets.text import errors_shown, flash, heading, notice, plain, section
from subsetlab.pages.widgets.tiles import tiles

_PREVIEWED, _LISTED = 12, 5


def show() -> None:
    follow_cmu_download()
    project = current_project()
    heading("Add photos", "Your originals are only ever read. Nothing leaves this machine.")
    reading = project.collection.importing
    missing = [] if reading else project.collection.missing()
    left, right = st.columns([3, 2], gap="medium")
    with left:
        with st.container(border=True):
            _add(project)
        with st.container(border=True):
            _contents(project, reading, missing)
    with right:
        projects_panel(project, missing)


def _add(project: Project) -> None:
    section("Add images", "JPEG, HEIC, RAW, PNG, TIFF, WebP, AVIF and more; loose or zipped.")
    new = st.radio(
        "Where they go",
        [True, False],
        key=f"new.{hash(project.folder)}",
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


def _arrive(folder: Path, message: str) -> None:
    switch_project(folder)
    flash(message, "success")
    st.rerun()


def _contents(project: Project, reading: bool, missing: list[str]) -> None:
    collection, catalog = project.collection, project.collection.catalog

    @st.fragment(run_every=1 if reading else None)
    def counts() -> None:
        if reading and not collection.importing:
            st.rerun()
        sources = ", ".join(source.title for source in collection.sources)
        count = counted(collection.count, "image")
        facts = f"Reading {sources}" if reading else f"{count} from {sources}"
        facts += f": {count} so far." if reading and collection.count else "."
        section("In this project", " ".join([facts, *collection.credits]))
        tiles(collection, collection.present.nonzero()[0][:_PREVIEWED], size=92)

    counts()
    with st.container():
        collection_status(collection, project.labeller.settings.features)
    with st.container(horizontal=True):
        if st.button("Start labelling", type="primary", icon=":material/grid_view:"):
            go_to_label()
        if project.folders() and st.button("Look for new images"):
            start_job("rescan", project.rescan)
    if finished_job("rescan"):
        st.rerun()
    if missing:
        _relink(project, missing)
    if len(collection.sources) > 1:
        _sources(project)
    if reading:  # the lists below would be short
        return
    for title, columns, rows in (
        ("could not be read", ["File", "Cause"], catalog.refused()),
        ("read with a note", ["File", "Note"], catalog.notes()),
        ("merged with an exact duplicate", ["File", "Same as"], catalog.duplicates()),
    ):
        if rows:
            with st.expander(f"{counted(len(rows), 'file')} {title}", len(rows) <= _LISTED):
                if len(rows) > _LISTED:
                    st.dataframe([dict(zip(columns, row, strict=True)) for row in rows])
                    continue
                for name, remark in rows:
                    plain(f"{name}: {remark}")


def _sources(project: Project) -> None:
    counts = project.collection.catalog.counts()
    for source in project.collection.sources:
        with st.container(horizontal=True, vertical_alignment="center"):
            plain(f"{source.title}: {counted(counts.get(source.id, 0), 'image')}")
            if st.button("Remove", key=f"remove.{source.id}", type="tertiary"):
                _remove(project, source)


@st.dialog("Remove these images?")
def _remove(project: Project, source: Source) -> None:
    plain(f"The images from {source.title} will no longer be shown, kept or exported.")
    copies = project.holds_copies(source)
    plain(
        "The project's copies of them are deleted." if copies else "The files stay where they are."
    )
    plain("Their thumbnails stay in the project, and so do the grids that you have answered.")
    with st.container(horizontal=True), errors_shown():
        if st.button("Cancel"):
            st.rerun()
        if st.button("Remove", type="primary"):
            project.remove_source(source)
            st.rerun()


def _relink(project: Project, missing: list[str]) -> None:
    notice(
        f"{counted(len(missing), 'original')} cannot be found: {listed(missing)}. Every label is "
        "safe, and labelling goes on from thumbnails.",
        "warning",
    )
    if (typed := path_form("relink", "Where is the folder now?", "Relink")) is not None:
        start_job("relink", lambda progress: project.relink(typed_path(typed), progress))
    plain("Images are recognised by their content, whatever they are called now.", muted=True)
    if finished_job("relink"):
        _arrive(project.folder, "Looking for the images in their new place.")

"""Who is at this tab, and how a page reaches its project."""

from pathlib import Path

import streamlit as st

from subsetlab.core.classroom import access, codes
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import Workspace, workspace
from subsetlab.pages.widgets.text import empty_state

DEVICE_COOKIE = "subsetlab_device"


def device() -> str | None:
    """The token that a shared server gave this browser."""
    cookie = st.context.cookies.get(DEVICE_COOKIE)
    return cookie if codes.is_token(cookie) else None


def current_workspace() -> Workspace:
    """Every page comes through here, so none rests on the middleware alone."""
    access.require_trust(device())
    return workspace()


def current_project() -> Project:
    """A tab keeps its project when another tab opens a different one.

    If another tab deleted it, the run stops here, so that no click lands in a different project.
    """
    projects, state = current_workspace(), st.session_state
    if "project" not in state:
        state["project"] = projects.project()
    project: Project = state["project"]
    if project.database.closed:
        empty_state("This project was deleted", "That was done in another tab. Nothing was saved.")
        with st.container(horizontal_alignment="center"):
            st.button("Open another project", type="primary", on_click=state.pop, args=["project"])
        st.stop()
    return project


def switch_project(folder: Path) -> None:
    st.session_state["project"] = current_workspace().choose(folder)

"""How a page reaches this tab's project."""

from pathlib import Path

import streamlit as st

from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.workspace import Workspace, workspace


def current_workspace() -> Workspace:
    return workspace()


def current_project() -> Project:
    """A tab keeps its project when another tab opens a different one."""
    project = current_workspace().project(st.session_state.get("project"))
    st.session_state["project"] = project.folder
    return project


def switch_project(folder: Path) -> None:
    st.session_state["project"] = current_workspace().choose(folder).folder

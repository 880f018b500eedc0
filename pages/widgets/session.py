"""Who is at this tab, and how a page reaches its project."""

from pathlib import Path

import streamlit as st

from subsetlab.core.errors import AccessError
from subsetlab.core.workflows.classroom import access, codes
from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.workspace import Workspace, workspace

DEVICE_COOKIE = "subsetlab_device"


def device() -> str | None:
    """The token that a class's server gave this browser."""
    cookie = st.context.cookies.get(DEVICE_COOKIE)
    return cookie if codes.is_token(cookie) else None


def known_device() -> str:
    if token := device():
        return token
    raise AccessError("This browser keeps no cookies. Allow them for this address, and reload.")


def network_address() -> str:
    """For limiting wrong guesses, and never for trust."""
    return str(st.context.ip_address or "")


def is_trusted() -> bool:
    return access.is_trusted(device())


def current_workspace() -> Workspace:
    """Every page but the students' own comes through here, and a student gets no further."""
    access.require_trust(device())
    return workspace()


def current_class() -> access.Classroom | None:
    """The class with the lecturer's powers over it, or None if this server has none."""
    access.require_trust(device())
    return access.running()


def current_project() -> Project:
    """A tab keeps its project when another tab opens a different one."""
    project = current_workspace().project(st.session_state.get("project"))
    st.session_state["project"] = project.folder
    return project


def switch_project(folder: Path) -> None:
    st.session_state["project"] = current_workspace().choose(folder).folder

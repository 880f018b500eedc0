"""What happens once, as the server starts."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

import streamlit as st

from subsetlab.core.workflows.classroom import access
from subsetlab.core.workflows.classroom.network import url
from subsetlab.core.workflows.workspace import workspace
from subsetlab.pages.server.for_class import sign_in_link


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    # Before any visitor, because threads that import the numerical stack at once can deadlock.
    import_module("subsetlab.pages.label")
    workspace()  # starts loading the solver
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=[_own_address()], daemon=True).start()
    yield


def _own_address() -> str:
    if classroom := access.running():
        return sign_in_link(classroom)  # so that the secret is never typed on a projector
    return url(st.get_option("server.address") or "localhost", st.get_option("server.port"))

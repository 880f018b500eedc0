"""What happens once, as the server starts."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module

import streamlit as st

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.workflows.warming import warm_up_learners
from subsetlab.core.workflows.workspace import workspace
from subsetlab.pages.server.launch import own_address

# Importing holds the interpreter, so it waits until the browser has fetched what the page needs.
_WARM_UP_DELAY_SECONDS = 1.0


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    import_module("subsetlab.pages.label")  # before any visitor, so that no two threads do it
    with suppress(SubsetLabError):  # the page meets the same error, and shows it
        workspace().project()  # reads the first images while the browser starts
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=[own_address()], daemon=True).start()
    yield


@cache
def warm_up() -> None:
    """Get the learners ready in the background, while the first grid is being looked at."""
    timer = threading.Timer(_WARM_UP_DELAY_SECONDS, warm_up_learners)
    timer.daemon = True
    timer.start()

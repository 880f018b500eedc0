"""What happens once, as the server starts."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module

import streamlit as st
from threadpoolctl import threadpool_limits

from subsetlab.core.cycle.training import warm_up as warm_up_workers
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.labelling.workspace import workspace
from subsetlab.pages.server.launch import own_address

# SVM_OS takes seconds to load, so it waits until the browser has fetched what the page needs.
_WARM_UP_DELAY_SECONDS = 1.0
# While images are read, a page waits this long for the interpreter after a query. Usually 5 ms.
_SWITCH_SECONDS = 0.0005


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    _share_the_processor()
    threading.Thread(target=warm_up_workers, kwargs={"baseline": False}, daemon=True).start()
    import_module("subsetlab.pages.label")  # before any visitor, so that no two threads do it
    with suppress(SubsetLabError):  # the page meets the same error, and shows it
        workspace().project()  # reads the first images while the browser starts
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=[own_address()], daemon=True).start()
    yield


def _share_the_processor() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    # After any product, OpenBLAS's idle threads spin on the cores that the browser needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for SciPy's copy, which loads later
    threadpool_limits(1, "blas")


@cache
def warm_up() -> None:
    """Get SVM_OS ready in the background, while the first grid is being looked at."""
    timer = threading.Timer(_WARM_UP_DELAY_SECONDS, warm_up_workers, kwargs={"pool": ()})
    timer.daemon = True
    timer.start()

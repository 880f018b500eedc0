"""What a server does differently when it has a class."""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module

import streamlit as st
from starlette.middleware import Middleware

from subsetlab.core.cli.serve import CLASS_VARIABLE
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.learners.incremental import warm_up
from subsetlab.core.workflows.classroom import access, codes
from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.core.workflows.classroom.network import EVERYWHERE, is_loopback, url
from subsetlab.pages.server.middleware import ENTER, AccessMiddleware

_OPEN_FILES = 4096


def class_middleware() -> list[Middleware]:
    """Open the class, if one was asked for, before the server takes any request."""
    if not os.environ.get(CLASS_VARIABLE):
        return []
    try:
        host, port = st.get_option("server.address"), st.get_option("server.port")
        classroom = access.running() or _open_class(host, port)
    except (SubsetLabError, OSError) as error:
        sys.exit(f"subsetlab: {error}")
    return [Middleware(AccessMiddleware, classroom=classroom)]


def _open_class(host: str, port: int) -> Classroom:
    """Everything slow happens here, before the first phone arrives."""
    print("Preparing the class. The first time, this can take a minute.", flush=True)
    _allow_open_files()
    classroom = Classroom(host, port)
    warm_up()
    import_module("subsetlab.pages.student")
    gc.collect()
    gc.freeze()  # the libraries are here to stay, and need not lengthen every collection
    access.set_running(classroom)
    classroom.authenticator.announce = partial(_tell_lecturer, classroom)
    _tell_students(classroom)
    _tell_lecturer(classroom)
    return classroom


def sign_in_link(classroom: Classroom) -> str:
    reach = classroom.reach
    return f"{url(reach.host, reach.port)}{ENTER}?ticket={classroom.authenticator.ticket}"


def _tell_students(classroom: Classroom) -> None:
    room, reach = classroom.room, classroom.reach
    lines = [
        "\nFor the students",
        f"  Join link:    {reach.join_link(room.plan.code)}",
        f"  Code:         {codes.grouped(room.plan.code, 3, ' ')}",
    ]
    if room.seats:
        lines.append(f"  The last class carries on, with {len(room.seats)} joined.")
    if is_loopback(reach.host) or (reach.host in EVERYWHERE and not reach.addresses()):
        lines.append(f"  {reach.verdict().text}")
    print(*lines, *(f"  {warning}" for warning in room.warnings), sep="\n", flush=True)


def _tell_lecturer(classroom: Classroom) -> None:
    print(
        "\nFor the lecturer (keep this off the projector)",
        f"  Board:        {url(classroom.reach.host, classroom.reach.port)}/classroom",
        f"  Secret:       {codes.grouped(classroom.authenticator.secret, 4, '-')}",
        f"  Sign-in link: {sign_in_link(classroom)} (works once)",
        sep="\n",
        flush=True,
    )


def _allow_open_files() -> None:
    """Each student takes a file and several sockets, and macOS allows 256 unless asked."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

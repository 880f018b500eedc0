"""Decide, before the first request, who may reach this server; and open its class."""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st
from starlette.middleware import Middleware

from subsetlab.core.classroom import access, codes
from subsetlab.core.classroom.access import Authenticator, SharedServer
from subsetlab.core.classroom.network import (
    CLASS_VARIABLE,
    PUBLIC_URL_VARIABLE,
    STUDY_VARIABLE,
    Network,
    is_loopback,
    url,
)
from subsetlab.core.classroom.study_file import read_study
from subsetlab.core.errors import SubsetLabError
from subsetlab.pages.server.middleware import ENTER, LocalOnly, SignInRequired

if TYPE_CHECKING:
    from subsetlab.core.classroom.room import Room

_OPEN_FILES = 4096


def access_middleware() -> list[Middleware]:
    network, with_class = _network(), bool(os.environ.get(CLASS_VARIABLE))
    if is_loopback(network.host) and not (network.public_url or with_class):
        return [Middleware(LocalOnly)]
    try:
        access.shared = access.shared or _share(network, _open_class() if with_class else None)
    except (SubsetLabError, OSError) as error:
        sys.exit(f"subsetlab: {error}")
    return [Middleware(SignInRequired, server=access.shared)]


def own_address() -> str:
    """The address to open on this computer. It signs in, so no secret is typed on a projector."""
    network = _network()
    address = url(network.host, network.port)
    return _sign_in_link(access.shared, address) if access.shared else address


def _network() -> Network:
    host = st.get_option("server.address") or "0.0.0.0"  # as Streamlit reads an empty one
    return Network(host, st.get_option("server.port"), os.environ.get(PUBLIC_URL_VARIABLE, ""))


def _share(network: Network, room: "Room | None") -> SharedServer:
    server = SharedServer(network, Authenticator(room.folder if room else None), room)
    server.authenticator.announce = partial(_tell_lecturer, server)
    if room:
        _tell_students(room, network)
    _tell_lecturer(server)
    return server


def _open_class() -> "Room":
    """The class, with its images read and its workers started, before any phone arrives."""
    print("Preparing the class. The first time, this can take a minute.", flush=True)
    _allow_open_files()
    # Without a class, the app starts without its libraries.
    from subsetlab.core.classroom.images import download_notice
    from subsetlab.core.classroom.room import Room

    room = Room()
    if study := os.environ.get(STUDY_VARIABLE):
        if notice := download_notice(read_study(Path(study)).words):
            print(notice, flush=True)
        room.run_study_file(Path(study))
    room.start_workers()
    gc.collect()
    gc.freeze()  # the libraries are here to stay, and need not lengthen every collection
    return room


def _sign_in_link(server: SharedServer, address: str) -> str:
    return f"{address}{ENTER}?ticket={server.authenticator.ticket}"


def _tell_students(room: "Room", network: Network) -> None:
    notes = [f"The last class carries on, with {len(room.students)} joined."] * bool(room.students)
    if study := room.round.study:
        notes.append(f"The study shows {study.length} grids, of {len(room.images.items)} images.")
    notes += filter(None, [network.obstacle(), *room.warnings()])
    print(
        "\nFor the participants" if room.round.study else "\nFor the students",
        f"  Join link:    {room.join_link(network.address())}",
        f"  Code:         {codes.grouped(room.plan.code, 3, ' ')}",
        *(f"  {note}" for note in notes),
        sep="\n",
        flush=True,
    )


def _tell_lecturer(server: SharedServer) -> None:
    address = server.network.public_url or url(server.network.host, server.network.port)
    board = [
        "\nFor the lecturer (keep this off the projector)",
        f"  Board:        {address}/classroom",
    ]
    print(
        *(board if server.room else ["\nOthers can reach this address, so it asks for a secret"]),
        f"  Secret:       {codes.grouped(server.authenticator.secret, 4, '-')}",
        f"  Sign-in link: {_sign_in_link(server, address)} (works once)",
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

"""What the board's views share. The class is reached only through a check of the sign-in."""

from collections.abc import Callable
from html import escape

import streamlit as st

from subsetlab.core.classroom import access
from subsetlab.core.classroom.room import Room
from subsetlab.core.errors import AccessError
from subsetlab.pages.widgets.session import device
from subsetlab.pages.widgets.text import action

SHARED_ADDRESS = "Browsers at one network address are different people"


def shared_server() -> access.SharedServer:
    access.require_trust(device())
    if access.shared is None:
        raise AccessError("This server is not shared.")
    return access.shared


def lecturers_room() -> Room:
    if room := shared_server().room:
        return room
    raise AccessError("No class is running.")


def as_lecturer(work: Callable[[Room], object]) -> Callable[[], None]:
    """A widget's callback that checks the sign-in, then does ``work`` on the class."""
    return action(lambda: work(lecturers_room()))


def switch(name: str, label: str) -> None:
    """One of the class's on-off switches, as it is now and not as this tab last saw it."""
    key = f"class-{name}"
    st.session_state[key] = getattr(lecturers_room().plan, name)
    change = as_lecturer(lambda room: room.switch(**{name: st.session_state[key]}))
    st.toggle(label, key=key, on_change=change)


def download_links(addresses: dict[str, str]) -> None:
    """Links that look like buttons, by label. Streamlit's own would keep a copy of each file."""
    links = (f'<a href="{escape(to)}" download>{label}</a>' for label, to in addresses.items())
    st.html(f'<div class="sl-downloads">{"".join(links)}</div>', width="content")


def chosen_round(room: Room) -> int:
    rounds = range(len(room.plan.rounds), 0, -1)
    return st.selectbox(
        "Round", rounds, format_func="Round {}".format, label_visibility="collapsed", width=160
    )

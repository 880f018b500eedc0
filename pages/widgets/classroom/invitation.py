"""The board's first screen: how to join, who has, and whether phones can."""

import io
from functools import lru_cache
from html import escape

import segno
import streamlit as st

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.room import Room
from subsetlab.pages.widgets.classroom.lecturer import lecturers_room, shared_server
from subsetlab.pages.widgets.text import action, errors_shown, notice, plain
from subsetlab.pages.widgets.tiles import data_uri

_NEWEST_NAMES = 12


@st.fragment(run_every=2)
def invitation() -> None:
    with errors_shown():
        room, network = lecturers_room(), shared_server().network
        addresses, chosen = network.addresses(), st.session_state.get("class-address", "")
        address = chosen if chosen in addresses else network.address()
        link = room.join_link(address)
        if room.round.study and room.round.study.id_parameter:
            plain("Give each participant this link, with their id at its end:")
            st.code(link, language=None, wrap_lines=True)
            plain("On Prolific, leave out the last part: it adds the id itself.", muted=True)
            _arrivals(room, addresses)
            return
        picture, words = st.columns([5, 7], gap="large")
        picture.html(
            f'<img class="sl-qr" alt="QR code of the join link" src="{_qr_code(link)}">'
            f'<p class="sl-link sl-muted">{escape(link)}</p>'
        )
        with words:
            st.html(
                '<div class="sl-invite"><span>Scan the code, or go to</span>'
                f"<strong>{escape(address.removeprefix('http://'))}</strong>"
                "<span>and enter</span>"
                f'<strong class="sl-code">{codes.grouped(room.plan.code, 3, " ")}</strong></div>'
            )
            _arrivals(room, addresses)


def _arrivals(room: Room, addresses: list[str]) -> None:
    _joined([student.pseudonym for student in room.students], room.plan.places, room.plan.joining)
    verdict = shared_server().network.verdict()
    notice(verdict.text, verdict.tone)
    with st.container(horizontal=True):
        test = action(lambda: shared_server().network.start_test())
        st.button("Test the connection", icon=":material/network_check:", on_click=test)
        if len(addresses) > 1:
            label = "This computer's address"
            st.selectbox(label, addresses, key="class-address", label_visibility="collapsed")


def _joined(names: list[str], places: int, joining: bool) -> None:
    state = "closed to newcomers" if not joining else "the class is full" * (len(names) >= places)
    chips = "".join(f"<li>{name}</li>" for name in names[-_NEWEST_NAMES:])
    if len(names) > _NEWEST_NAMES:
        chips += f"<li>and {len(names) - _NEWEST_NAMES} more</li>"
    st.html(
        f'<div class="sl-joined"><strong>{len(names)} joined{state and f": {state}"}</strong>'
        f'<ul class="sl-chips">{chips}</ul></div>'
    )


@lru_cache(maxsize=8)
def _qr_code(link: str) -> str:
    """Black on white with its quiet border in either theme, which is what cameras expect."""
    file = io.BytesIO()
    code = segno.make(link, error="m", micro=False)
    code.save(file, kind="svg", dark="#000", light="#fff", border=4, omitsize=True, xmldecl=False)
    return data_uri(file.getvalue(), "svg+xml")

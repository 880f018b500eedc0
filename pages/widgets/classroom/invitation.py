"""The board's first screen: how to join, who has, and whether phones can."""

import io
from functools import lru_cache
from html import escape

import segno
import streamlit as st

from subsetlab.core.workflows.classroom import codes
from subsetlab.pages.widgets.classroom.powers import as_lecturer, lecturers_class
from subsetlab.pages.widgets.text import errors_shown, notice
from subsetlab.pages.widgets.tiles import data_uri

_NEWEST_NAMES = 12


@st.fragment(run_every=2)
def invitation() -> None:
    with errors_shown():
        classroom = lecturers_class()
        room, reach = classroom.room, classroom.reach
        addresses = reach.addresses()
        chosen = st.session_state.get("class-address")
        address = chosen if chosen in addresses else None
        link = reach.join_link(room.plan.code, address)
        picture, words = st.columns([5, 7], gap="large")
        picture.html(
            f'<img class="sl-qr" alt="QR code of the join link" src="{_qr_code(link)}">'
            f'<p class="sl-link sl-muted">{escape(link)}</p>'
        )
        with words:
            st.html(
                '<div class="sl-invite"><span>Scan the code, or go to</span>'
                f"<strong>{escape(reach.base(address).removeprefix('http://'))}</strong>"
                "<span>and enter</span>"
                f'<strong class="sl-code">{codes.grouped(room.plan.code, 3, " ")}</strong></div>'
            )
            _joined([seat.pseudonym for seat in room.seats], room.plan.places, room.plan.joining)
            verdict = reach.verdict()
            notice(verdict.text, verdict.tone)
            with st.container(horizontal=True):
                test = as_lecturer(lambda classroom: classroom.reach.start_test())
                st.button("Test the connection", icon=":material/network_check:", on_click=test)
                if len(addresses) > 1:
                    label = "This computer's address"
                    st.selectbox(
                        label, addresses, key="class-address", label_visibility="collapsed"
                    )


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

"""A student's phone: join the class, then pick from grids."""

import streamlit as st

from subsetlab.core.workflows.classroom import access
from subsetlab.core.workflows.classroom.room import Room
from subsetlab.pages.widgets.classroom.joining import join_form
from subsetlab.pages.widgets.classroom.own_data import own_data
from subsetlab.pages.widgets.classroom.phone import phone
from subsetlab.pages.widgets.classroom.pulse import pulse
from subsetlab.pages.widgets.session import device
from subsetlab.pages.widgets.text import errors_shown, plain, show_flash, stylesheet


def show() -> None:
    classroom = access.running()
    if classroom is None:
        return
    room = classroom.room
    stylesheet("classroom/student.css")
    pulse(room.pulse(device()))
    seat = room.seat(device())
    if seat is None:
        join_form(room)
        return
    _labelling(room)
    own_data(room, seat)
    if not room.images.drawn:
        plain(" ".join(room.images.credits), muted=True)


@st.fragment
def _labelling(room: Room) -> None:
    """All that the grid's buttons run again."""
    seat = room.seat(device())
    if seat is None:
        st.rerun()
    noticed = show_flash()
    with errors_shown():
        phone(seat, posting=not noticed)  # only a rerun takes a notice away

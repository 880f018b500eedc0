"""A student's phone: join the class, then pick from grids."""

from html import escape

import streamlit as st

from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows.classroom import gate
from subsetlab.core.workflows.classroom.room import Room
from subsetlab.core.workflows.classroom.seat import Seat, StudentLabeller
from subsetlab.pages.widgets.classroom.joining import join_form
from subsetlab.pages.widgets.classroom.own_data import own_data
from subsetlab.pages.widgets.classroom.pulse import pulse
from subsetlab.pages.widgets.classroom.small_curve import small_curve
from subsetlab.pages.widgets.label_grid import label_grid
from subsetlab.pages.widgets.session import device
from subsetlab.pages.widgets.text import errors_shown, plain, show_flash, stylesheet

_CURVE_GRIDS = 20


def show() -> None:
    classroom = gate.running()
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
    """All that a submit runs again."""
    seat = room.seat(device())
    if seat is None:
        st.rerun()
    show_flash()
    with errors_shown():
        labeller, grid = seat.current()
        st.html(_header(seat, labeller, grid))
        label_grid(labeller, grid, blind=labeller.blind)


def _header(seat: Seat, labeller: StudentLabeller, grid: Grid) -> str:
    rule = labeller.enrolment.rule
    prompt = f"Your rule: {rule}" if rule else labeller.round.prompt
    # The score of the last prediction would tell a student something of the hidden ones.
    scores = [] if labeller.blind else seat.scores()[-_CURVE_GRIDS:]
    curve = ""
    if known := [score for score in scores if score is not None]:
        curve = (
            f'<div>{small_curve(known)}<span class="sl-muted">last F1 {known[-1]:.0%}</span></div>'
        )
    return (
        f'<div class="sl-student"><div><h1 class="sl-prompt">{escape(prompt)}</h1>'
        f'<span class="sl-muted">You are <b>{seat.pseudonym}</b> · grid {grid.number}</span>'
        f"</div>{curve}</div>"
    )

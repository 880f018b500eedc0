"""The lecturer's housekeeping: the export, who may join, erasing, and signing out."""

from functools import partial

import streamlit as st

from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.core.workflows.classroom.room import MAX_PLACES, Room
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.classroom.live import switch
from subsetlab.pages.widgets.classroom.powers import as_lecturer, lecturers_class
from subsetlab.pages.widgets.classroom.pulse import pulse
from subsetlab.pages.widgets.session import known_device
from subsetlab.pages.widgets.text import flash, plain


def managing() -> None:
    classroom = lecturers_class()
    cards = st.grid(2, min_column_width=320, border=True)
    for title, card in (
        ("Export", _export),
        ("Joining", _joining),
        ("Erase", _erasing),
        ("Your sign-in", _sign_in),
    ):
        with cards.container():
            st.subheader(title, anchor=False)
            card(classroom)


def _export(classroom: Classroom) -> None:
    room = classroom.room
    plain("One row for each image shown, under the students' pseudonyms.", muted=True)
    with st.container(horizontal=True):
        rounds = range(len(room.plan.rounds), 0, -1)
        number = st.selectbox(
            "Round", rounds, format_func="Round {}".format, label_visibility="collapsed", width=160
        )
        st.download_button(
            "Download the choices",
            partial(room.export, number),  # made at the click, so never from before an erasure
            f"class-round-{number}.csv",
            "text/csv",
            icon=":material/download:",
        )


def _joining(classroom: Classroom) -> None:
    switch("joining", "Open to newcomers")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.session_state["class-places"] = classroom.room.plan.places
        resize = as_lecturer(lambda it: it.room.switch(places=st.session_state["class-places"]))
        st.number_input("Places", 1, MAX_PLACES, key="class-places", on_change=resize, width=160)
        st.button("Change the code", icon=":material/autorenew:", on_click=as_lecturer(_new_code))


def _new_code(classroom: Classroom) -> None:
    classroom.room.new_code()
    flash("The class has a new code. Those who have joined keep their places.", "success")


def _erasing(classroom: Classroom) -> None:
    names = [seat.pseudonym for seat in classroom.room.seats]
    plain("For good: download the choices first if you need them.", muted=True)
    with st.container(horizontal=True):
        with st.popover("Remove students", icon=":material/person_remove:"):
            st.multiselect("Students", sorted(names), key="class-leaving", width=320)
            remove = as_lecturer(lambda it: _remove(it.room))
            st.button("Erase their data", type="primary", on_click=remove)
        new_class = st.popover(
            "Start a new class", icon=":material/restart_alt:", key="class-new", on_change="rerun"
        )
        with new_class:
            plain(f"This erases {counted(len(names), 'student')} and every round.")
            st.button("Erase and start anew", type="primary", on_click=as_lecturer(_new_class))


def _remove(room: Room) -> None:
    leaving = [seat for seat in room.seats if seat.pseudonym in st.session_state["class-leaving"]]
    for seat in leaving:
        room.erase(seat)
    st.session_state["class-leaving"] = []
    flash(f"Erased {counted(len(leaving), 'student')}.", "success")


def _new_class(classroom: Classroom) -> None:
    classroom.room.start_new_class()
    st.session_state["class-new"] = False
    flash("A new class has begun, with a new code.", "success")


def _sign_in(classroom: Classroom) -> None:
    # Signing out ends the connection, and Streamlit does not always redraw when it reconnects.
    pulse(classroom.room.pulse(known_device()))
    count = classroom.authenticator.signed_in()
    plain(f"Signed in as the lecturer: {counted(count, 'browser')}.", muted=True)
    with st.container(horizontal=True):
        sign_out = as_lecturer(lambda it: it.authenticator.sign_out(known_device()))
        st.button("Sign out", icon=":material/logout:", on_click=sign_out)
        st.button("Replace the secret", icon=":material/key:", on_click=as_lecturer(_new_secret))


def _new_secret(classroom: Classroom) -> None:
    classroom.authenticator.replace_secret(known_device())
    flash("The terminal shows the new secret. Every other browser is signed out.", "success")

"""The lecturer's housekeeping: the export, who may join, erasing, and signing out."""

import streamlit as st

from subsetlab.core.classroom.room import Room, whole_number
from subsetlab.core.wording import counted
from subsetlab.pages.server.downloads import CHOICES, file_address
from subsetlab.pages.widgets.classroom.lecturer import (
    SHARED_ADDRESS,
    as_lecturer,
    chosen_round,
    download_links,
    lecturers_room,
    shared_server,
    switch,
)
from subsetlab.pages.widgets.session import device
from subsetlab.pages.widgets.text import action, errors_shown, flash, notice, plain


def managing() -> None:
    room = lecturers_room()
    cards = st.grid(2, min_column_width=320, border=True)
    for title, card in (
        ("Export", _export),
        ("Joining", _joining),
        ("Erase", _erasing),
        ("Your sign-in", _sign_in),
    ):
        with cards.container():
            st.subheader(title, anchor=False)
            card(room)
    _rerun_on_change(_shown_state(room))


def _shown_state(room: Room) -> tuple[object, ...]:
    names = [student.pseudonym for student in room.students]
    return hash(tuple(names)), len(room.plan.rounds), room.plan.places, room.plan.joining


@st.fragment(run_every=2)
def _rerun_on_change(drawn: tuple[object, ...]) -> None:
    """Draw the page again only when the class has changed, so that typing is left alone."""
    with errors_shown():
        if _shown_state(lecturers_room()) != drawn:
            st.rerun()


def _export(room: Room) -> None:
    plain("One row for each image shown, under each person's pseudonym or id.", muted=True)
    with st.container(horizontal=True):
        download_links({"Download the choices": file_address(chosen_round(room), CHOICES)})


def _joining(room: Room) -> None:
    switch("joining", "Open to newcomers")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.session_state["class-places"] = str(room.plan.places)
        st.text_input("Places", key="class-places", on_change=as_lecturer(_resize), width=160)
        st.button("Change the code", icon=":material/autorenew:", on_click=as_lecturer(_new_code))
    switch("shared_address", SHARED_ADDRESS)
    if with_ids := {each.name: each for each in room.students if each.identity.participant_id}:
        lost = st.selectbox(
            "A participant's personal code", sorted(with_ids), None, placeholder="Choose an id"
        )
        if lost:
            plain(f"{with_ids[lost].personal_code} lets {lost} carry on in another browser, once.")


def _resize(room: Room) -> None:
    room.switch(places=whole_number(st.session_state["class-places"], "The number of places"))


def _new_code(room: Room) -> None:
    room.new_code()
    flash("The class has a new code. Those who have joined keep their places.", "success")


def _erasing(room: Room) -> None:
    names = {student.pseudonym: student.name for student in room.students}
    plain(f"{len(names)} joined. Erasing is for good: download the choices first.", muted=True)
    with st.container(horizontal=True):
        with st.popover("Remove students", icon=":material/person_remove:"):
            listed = sorted(names, key=names.__getitem__)
            st.multiselect(
                "Students", listed, format_func=names.__getitem__, key="class-leaving", width=320
            )
            st.button("Erase their data", type="primary", on_click=as_lecturer(_remove))
            if st.session_state["class-leaving"]:
                st.session_state.pop("class-erased", None)
        new_class = st.popover(
            "Start a new class", icon=":material/restart_alt:", key="class-new", on_change="rerun"
        )
        with new_class:
            plain(f"This erases {counted(len(names), 'student')} and every round.")
            st.button("Erase and start anew", type="primary", on_click=as_lecturer(_new_class))
    if erased := st.session_state.get("class-erased"):
        notice(f"Erased {counted(erased, 'student')}.", "success")


def _remove(room: Room) -> None:
    chosen = st.session_state["class-leaving"]
    leaving = [student for student in room.students if student.pseudonym in chosen]
    for student in leaving:
        room.erase(student)
    st.session_state["class-leaving"] = []
    if leaving:  # a double click comes here twice
        st.session_state["class-erased"] = len(leaving)


def _new_class(room: Room) -> None:
    room.start_new_class()
    st.session_state["class-new"], st.session_state["class-erased"] = False, 0
    flash("A new class has begun, with a new code.", "success")


def _sign_in(room: Room) -> None:
    count = shared_server().authenticator.signed_in()
    plain(f"Signed in as the lecturer: {counted(count, 'browser')}.", muted=True)
    with st.container(horizontal=True):
        sign_out = action(lambda: shared_server().authenticator.sign_out(device() or ""))
        st.button("Sign out", icon=":material/logout:", on_click=sign_out)
        st.button("Replace the secret", icon=":material/key:", on_click=action(_new_secret))


def _new_secret() -> None:
    shared_server().authenticator.replace_secret(device() or "")
    flash("The terminal shows the new secret. Every other browser is signed out.", "success")

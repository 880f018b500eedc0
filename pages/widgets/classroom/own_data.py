"""A student's say over their data: what the board may show, and erasing it."""

from dataclasses import replace

import streamlit as st

from subsetlab.core.workflows.classroom.room import Room
from subsetlab.core.workflows.classroom.seat import Seat
from subsetlab.pages.widgets.text import action, flash, plain

_CHOICES = {
    "picks": "Show my picks on the board",
    "agreement": "Show whose taste agrees with mine",
}


def own_data(room: Room, seat: Seat) -> None:
    with st.expander("Your data", icon=":material/shield_person:"):
        plain("Both are off until you switch them on, and you can switch them off again.", True)
        for name, label in _CHOICES.items():
            # What is stored wins over what this tab last showed.
            st.session_state[f"share-{name}"] = getattr(seat.sharing, name)
            st.toggle(label, key=f"share-{name}", on_change=action(_share, seat, name))
        with st.popover("Erase my data", icon=":material/delete_forever:", width="stretch"):
            plain(
                "Your picks, their history, your model and your part in the class's model go "
                "for good. A file that the lecturer has already downloaded is out of reach, "
                "but the board will ask them to replace it."
            )
            st.button("Erase for good", type="primary", on_click=action(_erase, room, seat))


def _share(seat: Seat, name: str) -> None:
    seat.share(replace(seat.sharing, **{name: bool(st.session_state[f"share-{name}"])}))


def _erase(room: Room, seat: Seat) -> None:
    room.erase(seat)
    st.session_state.clear()
    flash("Your data has been erased for good.", "success")

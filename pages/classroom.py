"""Class: the lecturer's board."""

import streamlit as st

from subsetlab.core.workflows.classroom.room import Room
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.classroom.invitation import invitation
from subsetlab.pages.widgets.classroom.live import live, switch
from subsetlab.pages.widgets.classroom.managing import managing
from subsetlab.pages.widgets.classroom.powers import lecturers_class
from subsetlab.pages.widgets.classroom.round_form import round_form
from subsetlab.pages.widgets.classroom.tastes import tastes
from subsetlab.pages.widgets.session import current_class
from subsetlab.pages.widgets.text import errors_shown, heading, notice, plain, stylesheet

VIEWS = ("Join", "Live", "Tastes", "Round", "Manage")


def show() -> None:
    classroom = current_class()
    if classroom is None:
        _how_to_start()
        return
    stylesheet("classroom/board.css")
    view, reveal_rules = _controls(classroom.room)
    # A container for each view, so that nothing of the last one lingers in the next.
    with st.container(key=f"class-view-{view}"):
        if view == "Live":
            live(reveal_rules)
        else:
            {"Join": invitation, "Tastes": tastes, "Round": round_form, "Manage": managing}[view]()


def _chosen_view() -> str:
    """It is kept in the address, so that a refresh returns to it."""
    return st.segmented_control(
        "View", VIEWS, default="Join", required=True, key="view", bind="query-params",
        label_visibility="collapsed",
    )  # fmt: skip


def _controls(room: Room) -> tuple[str, bool]:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        view = _chosen_view()
        st.space("stretch")
        reveal_rules = view == "Live" and bool(room.round.rules) and st.toggle("Reveal the rules")
        switch("predictions", "Predictions on phones")
        switch("training", "Training")
    if view in ("Round", "Manage"):
        _warnings()
    return view, reveal_rules


@st.fragment(run_every=3)
def _warnings() -> None:
    with errors_shown():
        room = lecturers_class().room
        for warning in dict.fromkeys(room.warnings):
            notice(warning, "warning")
        if erased := room.plan.erased_since_export:
            notice(
                f"The data of {counted(erased, 'student')} has been erased since your last "
                "download. Delete the files you downloaded, and download them again.",
                "warning",
            )


def _how_to_start() -> None:
    heading("Class", "Every student trains a model of their own, on their phone.")
    plain(
        "The app is shared on the local network only on purpose. Stop it, and start it again with:"
    )
    st.code("subsetlab --classroom", language=None, width="content")
    plain(
        "This page then shows a QR code to join by, everyone's curves and the pooled model. "
        "Students reach nothing but their own grids, and no internet is needed.",
        muted=True,
    )

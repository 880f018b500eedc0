"""Run a class on phones: the lecturer's board."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from subsetlab.core.classroom import access
from subsetlab.core.classroom.room import Room
from subsetlab.pages.widgets.classroom.invitation import invitation
from subsetlab.pages.widgets.classroom.lecturer import lecturers_room, switch
from subsetlab.pages.widgets.classroom.live import live, tastes
from subsetlab.pages.widgets.classroom.managing import managing
from subsetlab.pages.widgets.classroom.results import round_results
from subsetlab.pages.widgets.classroom.round_form import round_form
from subsetlab.pages.widgets.classroom.study_form import study_form
from subsetlab.pages.widgets.session import device
from subsetlab.pages.widgets.text import errors_shown, heading, notice, plain, stylesheet

VIEWS = ("Join", "Live", "Tastes", "Round", "Study", "Results", "Manage")


def show() -> None:
    access.require_trust(device())
    if not (access.shared and access.shared.room):
        _how_to_start()
        return
    stylesheet("classroom/board.css")
    view, reveal_rules = _controls(lecturers_room())
    views: dict[str, Callable[[], object]] = {
        "Join": invitation,
        "Live": partial(live, reveal_rules),
        "Tastes": tastes,
        "Round": round_form,
        "Study": study_form,
        "Results": round_results,
        "Manage": managing,
    }
    # A container for each view, so that nothing of the last one lingers in the next.
    with st.container(key=f"class-view-{view}"):
        views[view]()


def _controls(room: Room) -> tuple[str, bool]:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        view = st.segmented_control(
            "View",
            VIEWS,
            default="Join",
            required=True,
            key="view",
            bind="query-params",  # so that a refresh returns to it
            label_visibility="collapsed",
        )
        st.space("stretch")
        reveal_rules = view == "Live" and bool(room.round.rules) and st.toggle("Reveal the rules")
        if room.round.trains:
            switch("predictions", "Predictions on phones")
            switch("training", "Training")
    if view not in ("Join", "Live", "Tastes"):  # those are for the projector
        _warnings()
    return view, reveal_rules


@st.fragment(run_every=3)
def _warnings() -> None:
    with errors_shown():
        for warning in lecturers_room().warnings():
            notice(warning, "warning")


def _how_to_start() -> None:
    heading("Run a class on phones", "Students pick in the room, or participants anywhere.")
    plain("The app is shared only on purpose. For a class, stop it and start it again with:")
    st.code("subsetlab --classroom", language=None, width="content")
    plain(
        "This page then shows a QR code to join by, everyone's curves and the class's model. "
        "Students reach nothing but their own grids, and no internet is needed.",
        muted=True,
    )
    plain("For a study, with consent, a fixed number of trials and a completion code:")
    st.code("subsetlab --study study.toml", language=None, width="content")

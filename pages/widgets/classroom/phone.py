"""A student's grid and heading, as the page draws them and as a posted answer gets them back."""

import itertools
import secrets
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows.classroom.seat import Seat, StudentLabeller
from subsetlab.pages.widgets.classroom.small_curve import curve_uri
from subsetlab.pages.widgets.label_grid import act, sheet_of
from subsetlab.pages.widgets.picker import Action, Sheet, wiring
from subsetlab.pages.widgets.text import asset

ANSWER = "/_class/answer"
_CURVE_GRIDS = 20
_SERVER, _VERSIONS = secrets.token_hex(4), itertools.count()


class _Screen(NamedTuple):
    labeller: StudentLabeller
    sheet: Sheet
    around: dict[str, Any]  # what phone.js reads beside the sheet


def phone(seat: Seat, posting: bool) -> None:
    """Without ``posting``, the next answer reruns the page."""
    labeller, sheet, around = _screen(seat, posting)
    component = st.components.v2.component(
        "subsetlab_phone",
        html=asset("classroom/phone.html") + asset("grid/grid.html"),
        css=asset("grid/grid.css") + asset("classroom/phone.css"),
        js=asset("grid/grid.js") + asset("classroom/phone.js"),
    )
    component(**wiring(sheet, "grid", partial(act, labeller), **around))


def after_posted(seat: Seat, action: Action) -> dict[str, Any] | None:
    """Store an answer to the open grid, and give the next. None leaves the action to the page."""
    with seat.in_use():
        labeller, grid = seat.current()
        if (action.kind, action.token) != ("submit", grid.token):
            return None
        act(labeller, action)
        _, sheet, around = _screen(seat, posting=True)
    return sheet.data() | around


def _screen(seat: Seat, posting: bool) -> _Screen:
    with seat.in_use():  # so that a later version never shows an earlier state
        labeller, grid = seat.current()
        blind = labeller.blind
        # The score of the last prediction would tell a student something of the hidden ones.
        scores = [] if blind else seat.scores()[-_CURVE_GRIDS:]
        around = {
            "server": _SERVER,
            "version": next(_VERSIONS),
            "postTo": ANSWER if posting else None,
            "heading": _heading(seat, labeller, grid, scores),
        }
        return _Screen(labeller, sheet_of(labeller, grid, blind), around)


def _heading(
    seat: Seat, labeller: StudentLabeller, grid: Grid, scores: list[float | None]
) -> dict[str, object]:
    rule, known = labeller.enrolment.rule, [score for score in scores if score is not None]
    return {
        "prompt": f"Your rule: {rule}" if rule else labeller.round.prompt,
        "pseudonym": seat.pseudonym,
        "number": grid.number,
        "curve": curve_uri(known) if known else None,
        "score": f"last F1 {known[-1]:.0%}" if known else "",
    }

"""What students have chosen to show: their own picks, and whose tastes agree."""

import streamlit as st

from subsetlab.core.workflows.classroom import board
from subsetlab.pages.widgets.classroom.powers import lecturers_class
from subsetlab.pages.widgets.text import empty_state, errors_shown, plain
from subsetlab.pages.widgets.tiles import tiles


@st.fragment(run_every=3)
def tastes() -> None:
    with errors_shown():
        room = lecturers_class().room
        seats = room.seats
        picks, agreeing = board.shared_picks(seats), board.agreements(seats)
        if not picks and not agreeing:
            empty_state(
                "Nobody has chosen to share",
                "A student's picks, and whose taste agrees with theirs, appear here only if they "
                "switch that on under “Your data” on their phone.",
            )
            return
        cards = st.grid(3, min_column_width=320, border=True)
        for name in (seat.pseudonym for seat in seats):
            if name in picks or name in agreeing:
                with cards.container(gap="xsmall"):
                    st.html(f'<h2 class="sl-board-title">{name}</h2>')
                    if picks.get(name):
                        tiles(room.images, picks[name], size=72, compact=True)
                    elif name in picks:
                        plain("Nothing picked yet.", muted=True)
                    if name in agreeing:
                        plain(_agreement(agreeing[name]))
        method = (
            "Only students who opted in are shown or compared. Two tastes agree when Cohen's κ is "
            f"{board.AGREEMENT} or more, on at least {board.MIN_SHARED_IMAGES} images both saw."
        )
        plain(" ".join([method, *room.images.credits]), muted=True)


def _agreement(names: list[str]) -> str:
    return f"Agrees with {', '.join(names)}." if names else "No agreement found so far."

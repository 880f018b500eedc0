"""The class at work: everyone's curves, and the pooled model."""

from html import escape

import streamlit as st

from subsetlab.core.workflows.classroom import board
from subsetlab.core.workflows.classroom.board import Card
from subsetlab.core.workflows.classroom.pooling import MIN_STUDENTS
from subsetlab.core.workflows.classroom.room import Room
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.classroom.class_chart import class_chart, drawing
from subsetlab.pages.widgets.classroom.powers import as_lecturer, lecturers_class
from subsetlab.pages.widgets.classroom.small_curve import small_curve
from subsetlab.pages.widgets.text import empty_state, errors_shown, plain
from subsetlab.pages.widgets.tiles import tiles

_SHOWN_GRIDS = 60
_FAVOURITES, _NO_FAVOURITE = "What it likes best", "It picks nothing: too few agree."


def switch(name: str, label: str) -> None:
    """One of the class's on-off switches, as it is now and not as this tab last saw it."""
    key = f"class-{name}"
    st.session_state[key] = getattr(lecturers_class().room.plan, name)
    change = as_lecturer(lambda classroom: classroom.room.switch(**{name: st.session_state[key]}))
    st.toggle(label, key=key, on_change=change)


@st.fragment(run_every=3)
def live(reveal_rules: bool) -> None:
    with errors_shown():
        room = lecturers_class().room
        cards = board.cards(room.seats)
        if not cards:
            empty_state(
                "Nobody has joined yet", "Show the Join screen, and the curves appear here."
            )
            return
        curves, pooled = st.columns([7, 5], border=True)
        with curves:
            _title("Everyone's models", "F1 by grid, each predicted before it was learnt from")
            drawing(class_chart(cards), "class-curves")
        with pooled:
            _title("One model for the whole class", "F1 on everyone's latest grid")
            _pooled(room)
        method = (
            f"Curves are means over {board.SMOOTHED_OVER} grids. Students are in the order they "
            "joined. The pooled model has not trained on anyone's latest answer."
        )
        listed = "".join(_card(card, reveal_rules) for card in cards)
        drawing(f'<ul class="sl-cards">{listed}</ul>', "class-cards")
        plain(" ".join([method, *room.images.credits]), True)


def _title(title: str, detail: str) -> None:
    st.html(f'<h2 class="sl-board-title">{title}</h2><span class="sl-muted">{detail}</span>')


def _pooled(room: Room) -> None:
    if not room.plan.training:
        plain("Training is off: picks are only collected.", muted=True)
        return
    pooled = room.pool.latest()
    if pooled is None:
        plain(f"It appears once {MIN_STUDENTS} students have each submitted two grids.", muted=True)
        return
    figures = {
        f"pooled, from {counted(pooled.students, 'student')}": pooled.pooled_f1,
        "their own models": pooled.own_f1,
        "picking everything": pooled.everything_f1,
    }
    shown = "".join(f"<li><b>{score:.0%}</b>{name}</li>" for name, score in figures.items())
    st.html(f'<ul class="sl-figures">{shown}</ul>')
    if pooled.favourites:
        with st.container(key="class-favourites", gap="xxsmall"):
            caption = (
                f"{_NO_FAVOURITE} These come closest." if pooled.picks_nothing else _FAVOURITES
            )
            plain(caption, muted=True)
            tiles(room.images, pooled.favourites, size=60, compact=True)
    elif pooled.picks_nothing:
        plain(_NO_FAVOURITE, muted=True)
    else:
        plain("These may be photographs of real people, so its favourites are not shown.", True)


def _card(card: Card, reveal_rules: bool) -> str:
    state = counted(card.grids, "grid") + ("" if card.present else ", away")
    rule = f"<em>{escape(card.rule)}</em>" if reveal_rules and card.rule else ""
    return (
        f'<li class="{"" if card.present else "away"}"><b>{escape(card.pseudonym)}</b>'
        f'<span class="sl-muted">{state}</span>{small_curve(card.curve[-_SHOWN_GRIDS:])}{rule}</li>'
    )

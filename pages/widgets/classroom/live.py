"""The class at work: everyone's curves, and the pooled model."""

from collections.abc import Sequence
from html import escape

import plotly.graph_objects as go
import streamlit as st

from subsetlab.core.workflows.classroom import board
from subsetlab.core.workflows.classroom.board import Card
from subsetlab.core.workflows.classroom.pooling import MIN_STUDENTS
from subsetlab.core.workflows.classroom.room import Room
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.charts import MAIN, blank_chart, show_chart, whole_steps
from subsetlab.pages.widgets.classroom.powers import as_lecturer, lecturers_class
from subsetlab.pages.widgets.classroom.small_curve import small_curve
from subsetlab.pages.widgets.text import empty_state, errors_shown, plain
from subsetlab.pages.widgets.tiles import tiles

_SHOWN_GRIDS = 60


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
            show_chart(_curves(cards), "class-curves", "Every student's F1 by grid")
        with pooled:
            _title("One model for the whole class", "F1 on everyone's latest grid")
            _pooled(room)
        method = (
            f"Curves are means over {board.SMOOTHED_OVER} grids. Students are in the order they "
            "joined. The pooled model has not trained on anyone's latest answer."
        )
        st.html(f'<ul class="sl-cards">{"".join(_card(card, reveal_rules) for card in cards)}</ul>')
        plain(" ".join([method, *room.images.credits]), True)


def _title(title: str, detail: str) -> None:
    st.html(f'<h2 class="sl-board-title">{title}</h2><span class="sl-muted">{detail}</span>')


def _curves(cards: Sequence[Card]) -> go.Figure:
    mean = board.class_curve(cards)
    longest = max(len(card.curve) for card in cards)
    steps: list[int | None] = []
    scores: list[float | None] = []
    for card in cards:  # one trace with gaps, which is far quicker than a trace each
        points = list(enumerate(card.curve, start=1))
        points = points[:: -(1 + longest // _SHOWN_GRIDS)][::-1]
        steps += [step for step, _ in points] + [None]
        scores += [round(score, 3) for _, score in points] + [None]
    figure = blank_chart(255)
    each = {"color": "rgba(138, 143, 165, 0.6)", "width": 1.5}
    figure.add_scatter(name="Each student", x=steps, y=scores, mode="lines", line=each)
    figure.add_scatter(
        name="Class mean",
        x=list(range(1, len(mean) + 1)),
        y=mean,
        mode="lines+markers" if len(mean) < 30 else "lines",
        line={"color": MAIN, "width": 4},
    )
    figure.update_layout(hovermode=False, font_size=15, xaxis_title=None)
    figure.update_yaxes(range=[-0.03, 1.05], tickformat=".0%")
    whole_steps(figure, longest)
    return figure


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
            plain("What it likes best", muted=True)
            tiles(room.images, pooled.favourites, size=60, compact=True)
    else:
        plain("These may be photographs of real people, so its favourites are not shown.", True)


def _card(card: Card, reveal_rules: bool) -> str:
    state = counted(card.grids, "grid") + ("" if card.present else ", away")
    rule = f"<em>{escape(card.rule)}</em>" if reveal_rules and card.rule else ""
    return (
        f'<li class="{"" if card.present else "away"}"><b>{card.pseudonym}</b>'
        f'<span class="sl-muted">{state}</span>{small_curve(card.curve[-_SHOWN_GRIDS:])}{rule}</li>'
    )

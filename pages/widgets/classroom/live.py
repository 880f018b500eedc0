"""The class at work: everyone's curves, the class's model, and the tastes that students share."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import streamlit as st

from subsetlab.core.charts import Series
from subsetlab.core.classroom import board
from subsetlab.core.classroom.board import Card
from subsetlab.core.classroom.class_model import BATCH, MIN_SHARED_IMAGES
from subsetlab.core.classroom.consensus import Consensus
from subsetlab.core.classroom.room import Room
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.charts import GREY, ORANGE, PURPLE, line_chart, show_chart, sparkline
from subsetlab.pages.widgets.classroom.lecturer import SHARED_ADDRESS, lecturers_room, switch
from subsetlab.pages.widgets.text import empty_state, errors_shown, notice, plain
from subsetlab.pages.widgets.tiles import data_uri, tiles

_SHOWN_GRIDS = 60


@st.fragment(run_every=3)
def live(reveal_rules: bool) -> None:
    with errors_shown():
        room = lecturers_room()
        if not room.students:
            empty_state("Nobody has joined yet", "Show the Join screen, and they appear here.")
        elif study := room.round.study:
            with st.container(border=True):
                _title(study.title, f"{counted(study.length, 'grid')} for each participant")
                _figures({name: str(n) for name, n in board.progress(room.students).items()})
        else:
            _class_at_work(room, reveal_rules)


def _class_at_work(room: Room, reveal_rules: bool) -> None:
    cards = board.cards(room.students)
    curves, shared = st.columns([7, 5], border=True)
    with curves:
        _title("Everyone's models", "How well each grid was predicted, before any click on it")
        _curves(cards)
        plain(board.better_than_guessing(room.students))
    with shared:
        _title("One model for the whole class", "Its match with answers not yet learnt from")
        _class_model(room)
    listed = "".join(_card(card, reveal_rules) for card in cards)
    st.html(f'<ul class="sl-cards">{listed}</ul>')
    start = "Each student's model starts from the class's." if room.learns_together else ""
    if room.round.words:
        start += f" Every model was given the words “{room.round.words}”."
    method = (
        f"Curves are set accuracy, as means over {board.SMOOTHED_OVER} grids, without those where "
        "suggestions were accepted. Students are in order of joining."
    )
    plain(" ".join([start, method, *room.images.credits]), muted=True)


def _curves(cards: Sequence[Card]) -> None:
    curve = board.class_curve(cards)
    steps = range(1, len(curve.mean) + 1)
    # One trace for all students, with gaps between them, is far quicker to draw than one each.
    x = [step for card in cards if card.curve for step in (*range(1, len(card.curve) + 1), 1)]
    y = [score for card in cards if card.curve for score in (*card.curve, math.nan)]
    series = [
        Series("Class mean", steps, curve.mean, colour=PURPLE, band=(curve.low, curve.high)),
        Series("Guessing", steps, curve.chance, colour=ORANGE, dash="dash"),
        Series("Each student", x, y, colour=GREY, faint=True),
    ]
    figure = line_chart(series, x_title="Grids predicted").update_layout(hovermode=False)
    show_chart(figure, "class-curves", "Every student's match", height=240)


def _title(title: str, detail: str) -> None:
    st.html(
        f'<h2 class="sl-board-title" dir="auto">{escape(title)}</h2>'
        f'<span class="sl-muted">{detail}</span>'
    )


def _figures(figures: Mapping[str, str]) -> None:
    shown = "".join(f"<li><b>{figure}</b>{name}</li>" for name, figure in figures.items())
    st.html(f'<ul class="sl-figures">{shown}</ul>')


def _class_model(room: Room) -> None:
    if not room.plan.training:
        plain("Training is off: picks are only collected.", muted=True)
        return
    fitted = room.model.latest()
    if room.model.failure:
        notice(room.model.failure, "error")
        return
    if fitted is None:
        plain(
            f"It appears once {BATCH} students have answered a grid, on devices of their own. With "
            "fewer, it could give someone's picks away.",
            muted=True,
        )
        if sharing := board.sharing_an_address(room.students):
            plain(
                f"{sharing} browsers share a network address with another, as on one device or "
                "behind a proxy. Count heads before you switch this on:"
            )
            switch("shared_address", SHARED_ADDRESS)
        return
    if fitted.scores:
        names = (f"from {counted(fitted.students, 'student')}", "own models", "guessing")
        scores = zip(names, fitted.scores, strict=True)
        _figures({name: f"{score:.0%}" for name, score in scores if score is not None})
    if fitted.consensus:
        _consensus(fitted.consensus)
    if fitted.agreement is not None:
        plain(board.agreement_in_words(fitted.agreement))
    if fitted.favourites:
        with st.container(key="class-favourites", gap="xxsmall"):
            plain("What it likes best", muted=True)
            tiles(room.images, fitted.favourites, size=60, compact=True)
    else:
        plain("These may be photographs of real people, so its favourites are not shown.", True)


def _consensus(consensus: Consensus) -> None:
    sides = {"Agrees on": consensus.agrees, "Splits over": consensus.splits}
    rows = (
        f"<dt>{title}</dt><dd>{'; '.join(map(escape, words))}</dd>"
        if words
        else f'<dt>{title}</dt><dd class="sl-muted">nothing that it can name yet</dd>'
        for title, words in sides.items()
    )
    st.html(f'<dl class="sl-consensus">{"".join(rows)}</dl>')


def _card(card: Card, reveal_rules: bool) -> str:
    state = counted(card.grids, "grid") + ("" if card.present else ", away")
    rule = f'<em dir="auto">{escape(card.rule)}</em>' if reveal_rules and card.rule else ""
    curve = sparkline(card.curve[-_SHOWN_GRIDS:], card.chance[-_SHOWN_GRIDS:])
    image = f'<img alt="Learning curve" src="{data_uri(curve.encode(), "svg+xml")}">'
    return (
        f'<li class="{"" if card.present else "away"}"><b>{escape(card.pseudonym)}</b>'
        f'<span class="sl-muted">{state}</span>{image}{rule}</li>'
    )


@st.fragment(run_every=3)
def tastes() -> None:
    with errors_shown():
        room = lecturers_room()
        students = room.students
        picks, agreeing = board.shared_picks(students), board.agreements(students)
        if not picks and not agreeing:
            empty_state(
                "Nobody has chosen to share",
                "A student's picks, and whose taste agrees with theirs, appear here only if they "
                "switch that on under “Your data” on their phone.",
            )
            return
        cards = st.grid(3, min_column_width=320, border=True)
        for name in (student.pseudonym for student in students):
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
            f"{board.AGREEMENT} or more, on at least {MIN_SHARED_IMAGES} images both saw."
        )
        plain(" ".join([method, *room.images.credits]), muted=True)


def _agreement(names: list[str]) -> str:
    return f"Agrees with {', '.join(names)}." if names else "No agreement found so far."

"""Everyone's curves, as plain SVG. The board is redrawn every few seconds on the machine that
serves the class, and Plotly would take a tenth of a core from it."""

from collections.abc import Sequence

import streamlit as st

from subsetlab.core.workflows.classroom import board
from subsetlab.core.workflows.classroom.board import Card

_MOST_POINTS, _MOST_DOTS, _MOST_TICKS = 60, 30, 10
_FILL = """export default ({ data, parentElement }) => {
  parentElement.querySelector("div").innerHTML = data.markup;
};"""


def drawing(markup: str, key: str) -> None:
    """``st.html`` drops SVG. Nothing is cleaned here, so any text must be escaped already."""
    component = st.components.v2.component(
        "subsetlab_drawing", html="<div></div>", js=_FILL, isolate_styles=False
    )
    component(key=key, data={"markup": markup})


def class_chart(cards: Sequence[Card]) -> str:
    mean = board.class_curve(cards)
    last = max(3, *(len(card.curve) for card in cards))

    def place(step: int, score: float) -> tuple[float, float]:
        """As percentages of the plot."""
        return round(100 * (step - 0.6) / (last - 0.2), 2), round(100 * (1 - score), 1)

    def line(scores: Sequence[float], name: str) -> str:
        steps = range(len(scores), 0, -(1 + last // _MOST_POINTS))
        points = " ".join("{},{}".format(*place(step, scores[step - 1])) for step in steps)
        return f'<polyline class="{name}" points="{points}"/>'

    levels = "".join(
        f'<line x2="100%" y1="{100 - level}%" y2="{100 - level}%"/>'
        f'<text class="level" x="-8" y="{100 - level}%">{level}%</text>'
        for level in range(0, 101, 25)
    )
    every = next(n * 10**p for p in range(9) for n in (1, 2, 5) if last <= n * 10**p * _MOST_TICKS)
    ticks = "".join(
        f'<text x="{place(step, 0)[0]}%" y="100%" dy="20">{step}</text>'
        for step in range(every, last + 1, every)
    )
    lines = "".join(line(card.curve, "each") for card in cards) + line(mean, "mean")
    dots = "".join(
        '<circle cx="{}%" cy="{}%" r="4"/>'.format(*place(step, score))
        for step, score in enumerate(mean if len(mean) < _MOST_DOTS else (), start=1)
    )
    return (
        f'<figure class="sl-class-chart"><svg role="img" aria-label="Every student\'s F1 by grid">'
        f'{levels}{ticks}<svg viewBox="0 0 100 100" preserveAspectRatio="none">{lines}</svg>{dots}'
        '</svg><figcaption><i class="each"></i>Each student<i class="mean"></i>Class mean'
        "</figcaption></figure>"
    )

"""A small learning curve, light enough to redraw after every grid."""

from collections.abc import Sequence

import streamlit as st

from subsetlab.pages.widgets.tiles import data_uri

_WIDTH, _HEIGHT, _MARGIN = 110, 40, 4
_COLOUR = "#6c6ce8"


def sparkline(scores: Sequence[float], label: str) -> None:
    """Scores from 0 to 1, oldest first; the last is written out."""
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}">'
        f"{curve_shapes(scores, _WIDTH, _HEIGHT, _MARGIN, dot=3)}</svg>"
    )
    st.html(
        f'<div class="sl-spark"><img alt="" src="{data_uri(svg.encode(), "svg+xml")}">'
        f'<div><strong>{scores[-1]:.0%}</strong><span class="sl-muted">{label}</span></div></div>',
        width="content",
    )


def curve_shapes(scores: Sequence[float], width: int, height: int, margin: int, dot: float) -> str:
    """SVG for the line, the area under it, and a dot of this radius at its end."""
    step, floor = (width - 2 * margin) / max(len(scores) - 1, 1), height - margin
    points = [
        (round(margin + at * step, 1), round(floor - score * (floor - margin), 1))
        for at, score in enumerate(scores)
    ]
    line, (x, y) = " ".join(f"{x},{y}" for x, y in points), points[-1]
    return (
        f'<polygon points="{margin},{floor} {line} {x},{floor}" fill="{_COLOUR}" opacity=".18"/>'
        f'<polyline points="{line}" fill="none" stroke="{_COLOUR}" stroke-width="2" '
        f'stroke-linejoin="round"/><circle cx="{x}" cy="{y}" r="{dot}" fill="{_COLOUR}"/>'
    )

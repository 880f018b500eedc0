"""A small learning curve, light enough to redraw after every grid."""

from collections.abc import Sequence

import streamlit as st

from subsetlab.pages.widgets.tiles import data_uri

_WIDTH, _HEIGHT, _MARGIN = 110, 40, 4


def sparkline(scores: Sequence[float], label: str) -> None:
    """Scores from 0 to 1, oldest first; the last is written out."""
    step = (_WIDTH - 2 * _MARGIN) / max(len(scores) - 1, 1)
    points = [
        (_MARGIN + at * step, _HEIGHT - _MARGIN - score * (_HEIGHT - 2 * _MARGIN))
        for at, score in enumerate(scores)
    ]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    (x, y), floor = points[-1], _HEIGHT - _MARGIN
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}">'
        f'<polygon points="{_MARGIN},{floor} {line} {x},{floor}" fill="#6c6ce8" opacity=".18"/>'
        f'<polyline points="{line}" fill="none" stroke="#6c6ce8" stroke-width="2" '
        f'stroke-linejoin="round"/><circle cx="{x}" cy="{y}" r="3" fill="#6c6ce8"/></svg>'
    )
    st.html(
        f'<div class="sl-spark"><img alt="" src="{data_uri(svg.encode(), "svg+xml")}">'
        f'<div><strong>{scores[-1]:.0%}</strong><span class="sl-muted">{label}</span></div></div>',
        width="content",
    )

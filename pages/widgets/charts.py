"""Curves on a page: Plotly figures, and a sparkline for where Plotly would be too slow."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from subsetlab.core.charts import Series, lines
from subsetlab.core.labelling import curves
from subsetlab.core.labelling.curves import METRIC_TITLES, Images, Point

# Each has a contrast of 3 or more with the light and the dark background.
PURPLE, ORANGE, TEAL, PINK, GREY = "#6c6ce8", "#cf6f08", "#0f9d8a", "#d6457a", "#848997"


def line_chart(
    series: Sequence[Series],
    x_title: str = "Grid",
    x_range: tuple[int, int] = (1, 3),
    percent: bool = True,
) -> go.Figure:
    """A compact figure over whole-number x. The x axis covers ``x_range`` and all the data.

    With ``percent``, values are shares from 0 to 1.
    """
    x = np.concatenate([x_range, *(one.x for one in series)])
    first, last = x.min(), x.max()
    pad = 0.03 * (last - first)
    figure = lines(series, x_title, "")
    figure.update_layout(
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        showlegend=len(series) > 1,
        legend={"y": 1.02, "itemwidth": 30},
        hovermode="x unified",
        dragmode=False,
        xaxis={"range": [first - pad, last + pad], "showgrid": False, "zeroline": False},
    )
    if last - first < 8:  # or Plotly would mark half grids
        figure.update_xaxes(dtick=1)
    if percent:
        figure.update_yaxes(range=[-0.03, 1.05], tickformat=".0%", dtick=0.5)
    return figure


def show_chart(figure: go.Figure, key: str, label: str, height: int = 260) -> None:
    """``label`` names the chart for a screen reader."""
    st.plotly_chart(figure, key=key, alt=label, height=height, config={"displayModeBar": False})


def show_learning_curve(
    points: Sequence[Point], metric: str, key: str, images: Images = "all", height: int = 300
) -> None:
    """The rolling mean with its band, beside SVM_OS, the baselines and the single grids.

    A vertical line marks each of ``curves.changes``.
    """
    curve = curves.curve(points, metric, images)
    svmos = curves.curve(curves.svmos_points(points), metric, images)
    scored = [point for point in points if point.scored and point.tells_of(images)]
    latest = scored[-1].grid.prediction if scored else None
    title = latest.title if latest else ""
    if svmos.mean and title == "SVM_OS":
        title = "Your model"

    def rings(name: str, colour: str, chosen: list[Point]) -> Series:
        steps, scores = [one.step for one in chosen], [one.score(metric, images) for one in chosen]
        return Series(name, steps, scores, colour=colour, symbol="circle-open")

    series = [
        Series(title, curve.steps, curve.mean, colour=PURPLE, band=(curve.low, curve.high)),
        Series("SVM_OS", svmos.steps, svmos.mean, colour=ORANGE),
        Series("Chance", curve.steps, curve.random, colour=GREY, dash="dash"),
        Series("One grid", curve.steps, curve.scores, colour=PURPLE, symbol="circle", faint=True),
        rings("Check grid", TEAL, [point for point in scored if point.grid.is_check]),
        rings("Suggestions accepted", PINK, [point for point in scored if point.assisted]),
    ]
    if metric != "set_accuracy":  # there it scores the same as chance
        everything = Series("Pick everything", curve.steps, curve.everything, None, GREY, "dot")
        series.insert(3, everything)
    figure = line_chart(series, x_range=(points[0].step, points[0].step + 2))
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1}}
    changes = [step - 0.5 for step, _ in curves.changes(points)]
    figure.update_layout(shapes=[{**rule, "x0": x, "x1": x} for x in changes])
    show_chart(figure, key, f"{METRIC_TITLES[metric]} by grid", height)


def sparkline(scores: Sequence[float], chance: Sequence[float] = ()) -> str:
    """An SVG image, 120 by 40, of shares from 0 to 1, oldest first."""

    def line(values: Sequence[float], style: str) -> str:
        step = 112 / max(len(scores) - 1, 1)
        points = [f"{4 + at * step:.1f},{36 - 32 * value:.1f}" for at, value in enumerate(values)]
        # The last point is repeated, so that a single score shows as a dot.
        return f'<polyline points="{" ".join(points + points[-1:])}" {style}/>'

    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 120 40" fill="none" role="img" '
        'aria-label="Learning curve" stroke-linecap="round" stroke-linejoin="round">'
        f'<path d="M4 36H116" stroke="{GREY}" opacity=".4"/>'
        + line(chance, f'stroke="{GREY}" stroke-dasharray="3"')
        + line(scores, f'stroke="{PURPLE}" stroke-width="3"')
        + "</svg>"
    )

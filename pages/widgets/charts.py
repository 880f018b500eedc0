"""Plotly figures of learning curves and of the solver."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from subsetlab.core.workflows import curves
from subsetlab.core.workflows.curves import Images, Point

MAIN, NEW, CHECK, GREY = "#6c6ce8", "#0f9d8a", "#d9770b", "#8a8f9c"
_BAND = "rgba(108, 108, 232, 0.16)"
_FILL = """export default ({ data, parentElement }) => {
  parentElement.querySelector("div").innerHTML = data.markup;
};"""


def show_chart(figure: go.Figure, key: str, description: str) -> None:
    st.plotly_chart(figure, key=key, alt=description, config={"displayModeBar": False})


def show_drawing(markup: str, key: str) -> None:
    """``st.html`` drops SVG. Nothing is cleaned here, so any text must be escaped already."""
    component = st.components.v2.component(
        "subsetlab_svg", html="<div></div>", js=_FILL, isolate_styles=False
    )
    component(key=key, data={"markup": markup})


def blank_chart(height: int, x_title: str = "Grid") -> go.Figure:
    figure = go.Figure()
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 8, "t": 8, "b": 0},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        hovermode="x unified",
        xaxis={"title": x_title, "fixedrange": True},
        yaxis={"fixedrange": True},
    )
    return figure


def learning_curve(
    points: Sequence[Point], metric: str, images: Images = "all", height: int = 300
) -> go.Figure:
    """Each grid's score, the rolling mean with its band, the baselines and the check grids."""
    curve, figure = curves.curve(points, metric, images), blank_chart(height)

    def line(name: str, x: Sequence[int], y: Sequence[float], **style: object) -> None:
        figure.add_scatter(name=name, x=x, y=y, mode="lines", line=style)

    def dots(name: str, x: Sequence[int], y: Sequence[float], **style: object) -> None:
        figure.add_scatter(name=name, x=x, y=y, mode="markers", marker=style, cliponaxis=False)

    figure.add_scatter(
        x=curve.steps + curve.steps[::-1],
        y=curve.high + curve.low[::-1],
        mode="none",
        fill="toself",
        fillcolor=_BAND,
        hoverinfo="skip",
        showlegend=False,
    )
    dots("One grid", curve.steps, curve.scores, color=MAIN, size=6, opacity=0.45)
    line("Rolling mean", curve.steps, curve.mean, color=MAIN, width=3)
    if images == "all" and any(point.grid.deal.seen for point in points):
        new = curves.curve(points, metric, "new")
        line("New images only", new.steps, new.mean, color=NEW, width=2, dash="dashdot")
    checks = [point for point in points if point.grid.is_check and point.scored]
    if checks and images != "seen":
        steps, scores = [p.step for p in checks], [p.score(metric) for p in checks]
        dots("Check grid", steps, scores, color=CHECK, size=10, symbol="diamond")
    line("Pick everything", curve.steps, curve.everything, color=GREY, width=1.5, dash="dash")
    line("Random", curve.steps, curve.random, color=GREY, width=1.5, dash="dot")
    _mark_changes(figure, points)
    figure.update_yaxes(range=[-0.03, 1.05], tickformat=".0%")
    _whole_steps(figure, len(points))
    return figure


def solver_chart(points: Sequence[Point], field: str) -> go.Figure:
    """One field of the solver's state, as it stood before each grid."""
    values = {point.step: getattr(point.grid.deal.setup, field) for point in points}
    figure = blank_chart(200)
    figure.add_scatter(
        name=field,
        x=list(values),
        y=list(values.values()),
        mode="lines+markers",
        line={"color": MAIN},
        marker={"size": 4},
    )
    figure.update_yaxes(type="linear", rangemode="tozero")
    _whole_steps(figure, len(points))
    return figure


def _whole_steps(figure: go.Figure, count: int) -> None:
    figure.update_xaxes(range=[0.6, max(count, 3) + 0.4], dtick=1 if count <= 10 else None)


def _mark_changes(figure: go.Figure, points: Sequence[Point]) -> None:
    changes = curves.changes(points)
    figure.update_layout(
        shapes=[
            {"type": "line", "x0": step - 0.5, "x1": step - 0.5, "y0": 0, "y1": 1, "yref": "paper"}
            | {"line": {"color": GREY, "width": 1}}
            for step, _ in changes
        ],
        annotations=[
            {"x": step - 0.5, "y": 0.03, "yref": "paper", "text": text, "showarrow": False}
            | {"textangle": -90, "xanchor": "left", "yanchor": "bottom", "font": {"size": 11}}
            for step, text in changes
        ],
    )

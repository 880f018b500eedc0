"""One person's learning curves and solver figures, on a Streamlit page."""

from collections.abc import Sequence

import streamlit as st

from subsetlab.core.labelling import curves
from subsetlab.core.labelling.curves import METRIC_TITLES, Images, Point
from subsetlab.pages.widgets.line_chart import GREY, ORANGE, PINK, TEAL, Series, line_chart

_FILL = """export default ({ data, parentElement }) => {
  parentElement.querySelector("div").innerHTML = data.markup;
};"""


def show_drawing(markup: str, key: str) -> None:
    """``st.html`` drops SVG. Nothing is cleaned here, so any text must be escaped already."""
    component = st.components.v2.component(
        "subsetlab_svg", html="<div></div>", js=_FILL, isolate_styles=False
    )
    component(key=key, data={"markup": markup})


def learning_curve(
    points: Sequence[Point], metric: str, images: Images = "all", height: int = 200
) -> str:
    """The rolling mean with its band, beside SVM_OS, the baselines and the single grids."""
    curve = curves.curve(points, metric, images)
    svmos = curves.curve(curves.svmos_points(points), metric, images)
    scored = [point for point in points if point.scored and point.tells_of(images)]
    title = scored[-1].grid.deal.setup.model_title if scored else ""

    def singly(name: str, colour: str, chosen: list[Point]) -> Series:
        scores = [point.score(metric, images) for point in chosen]
        return Series(name, scores, colour, "rings", [point.step for point in chosen])

    series = [
        Series(
            "Your model" if svmos.mean and title == "SVM_OS" else title,
            curve.mean,
            x=curve.steps,
            band=(curve.low, curve.high),
        ),
        Series("SVM_OS", svmos.mean, ORANGE, x=svmos.steps),
        Series("Chance", curve.random, GREY, "dashed", curve.steps),
        Series("One grid", curve.scores, style="dots", x=curve.steps),
        singly("Check grid", TEAL, [point for point in scored if point.grid.is_check]),
        singly("Suggestions accepted", PINK, [point for point in scored if point.assisted]),
    ]
    if metric != "set_accuracy":  # there it scores the same as chance
        series.insert(3, Series("Pick everything", curve.everything, GREY, "dotted", curve.steps))
    return line_chart(
        series,
        f"{METRIC_TITLES[metric]} by grid",
        x_range=(points[0].step, points[0].step + 2),
        notes=curves.changes(points),
        height=height,
        readout=True,
    )

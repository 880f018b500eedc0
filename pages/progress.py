"""Progress: how well each grid was predicted, before the model trained on it."""

import streamlit as st

from subsetlab.core.workflows import curves
from subsetlab.core.workflows.curves import METRIC_TITLES, Images, Point
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.charts import learning_curve, show_chart, solver_chart
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import heading, notice, plain

IMAGES: dict[Images, str] = {"all": "All images", "new": "New", "seen": "Seen before"}


def show() -> None:
    project = current_project()
    points = curves.points(project.journal)
    heading("Progress", "Each grid is scored before the model trains on it.")
    if not any(point.on_main_curve for point in points):
        label_first("No curves yet", "Submit a few grids with a learner on, and watch them rise.")
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        images = st.segmented_control(
            "Images",
            IMAGES,
            default="all",
            required=True,
            format_func=IMAGES.__getitem__,
            label_visibility="collapsed",
        )
        more = st.toggle("Precision and recall")
    if curves.has_stopped_helping(points):
        notice("The curve has levelled off: more grids like these are unlikely to help much.")
    cards = st.grid(3, min_column_width=300, border=True)
    for metric in list(METRIC_TITLES)[: 5 if more else 3]:
        with cards.container(gap=None):
            _curve_card(points, metric, images)
    plain(_method(points), muted=True)
    _solver(points)


def _curve_card(points: list[Point], metric: str, images: Images) -> None:
    curve, title = curves.curve(points, metric, images), METRIC_TITLES[metric]
    if not curve.mean:
        st.metric(title, None)
        plain("No such image has been picked or predicted yet.", muted=True)
        return
    lead = 100 * (curve.mean[-1] - curve.everything[-1])
    st.metric(
        title, f"{curve.mean[-1]:.0%}", f"{lead:+.0f}", delta_description="on picking everything"
    )
    show_chart(learning_curve(points, metric, images, 330), metric, f"{title} by grid")


def _method(points: list[Point]) -> str:
    text = (
        f"The line is the mean of the last {curves.curve(points, 'f1').window} grids, and the band "
        "one standard error. Before any training the model picks nothing. Random picks as many as "
        "you did. Check grids show held-back people or images, and are never trained on."
    )
    if doubtful := sum(point.grid.deal.sampler == "doubtful" for point in points):
        text += f" Left out as harder than usual: {counted(doubtful, 'grid')} of doubtful images."
    return text


def _solver(points: list[Point]) -> None:
    solved = [point.grid.deal.setup for point in points if point.grid.deal.setup.gap is not None]
    if not solved:
        return
    last = solved[-1]
    with st.container(gap=None):
        st.header("The solver", anchor=False)
        trained = f"{counted(last.trained_on, 'example')}, with C = {last.C or 0:.3g}"
        plain(f"As it stood before each grid; most recently {trained}.", muted=True)
    cards = st.grid(3, min_column_width=300, border=True)
    for field, title, value in (
        ("objective", "Objective", f"{last.objective:.4g}"),
        ("gap", "Relative duality gap", f"{last.gap:.2%}"),
        ("constraints", "Constraints", f"{last.constraints:,}"),
    ):
        with cards.container(gap=None):
            st.metric(title, value)
            show_chart(solver_chart(points, field), field, f"{title} by grid")

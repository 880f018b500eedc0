"""Track progress: how well each grid was predicted, before the model trained on it."""

import streamlit as st

from subsetlab.core.charts import Series
from subsetlab.core.labelling import curves, insight
from subsetlab.core.labelling.curves import METRIC_TITLES, Images, Point
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.charts import ORANGE, line_chart, show_chart, show_learning_curve
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import heading, notice, plain, section

IMAGES: dict[Images, str] = {"all": "All images", "new": "New", "seen": "Seen before"}
_BRIEF_SECONDS = 2
_MEANINGS = {
    "set_accuracy": "Images that you both picked, out of the larger of your two sets.",
    "jaccard": "Images that you both picked, out of those that either of you did.",
    "f1": "The harmonic mean of precision and recall.",
    "precision": "The share of the model's picks that you picked too.",
    "recall": "The share of your picks that the model picked too.",
}


def show() -> None:
    project = current_project()
    heading("Track progress", "Each grid is scored by the model of the grids before it.")
    scored = project.labeller.catch_up(_BRIEF_SECONDS)
    if not scored:
        _still_scoring(project.labeller)
    points = curves.points(project.journal)
    if any(point.scored for point in points):
        _curves(points, project.labeller)
    elif scored:
        label_first("No curves yet", "The first grid trains the model, and the second tests it.")
    if scored:
        _solver(project.labeller)


@st.fragment(run_every=1)
def _still_scoring(labeller: Labeller) -> None:
    if labeller.catch_up(0):
        st.rerun()
    notice("Some grids are still being scored. The curves will be complete when that is done.")


def _curves(points: list[Point], labeller: Labeller) -> None:
    verdict = curves.verdict(points, labeller.model_settings)
    words = f"{verdict.summary}. {verdict.evidence}"
    if curves.has_stopped_helping(points):
        words += " The curve has levelled off: more grids like these are unlikely to help much."
    notice(words, "success" if verdict.better else "info")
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
    cards = st.grid(3, min_column_width=300, border=True)
    for metric in list(METRIC_TITLES)[: 5 if more else 3]:
        with cards.container(gap=None):
            _curve_card(points, metric, images)
    plain(_method(points), muted=True)
    if changes := [f"Grid {step}: {words}" for step, words in curves.changes(points)]:
        plain(f"Vertical lines mark changes. {' · '.join(changes)}", muted=True)


def _curve_card(points: list[Point], metric: str, images: Images) -> None:
    curve, title = curves.curve(points, metric, images), METRIC_TITLES[metric]
    if curve.mean:
        st.metric(
            title,
            f"{curve.mean[-1]:.0%}",
            f"{round(100 * (curve.mean[-1] - curve.random[-1])):+d}",
            delta_description="points against chance",
            help=_MEANINGS[metric],
        )
    else:
        st.metric(title, None, help=_MEANINGS[metric])
        plain("No grid counts towards this curve yet.", muted=True)
    show_learning_curve(points, metric, f"curve.{metric}", images)


def _method(points: list[Point]) -> str:
    text = (
        f"Lines are means of the last {curves.curve(points, 'f1', last=1).window} grids, and the "
        "band is one standard error. Chance picks as many images as you did, at random. Check "
        "grids show held-back people or images, and are never trained on."
    )
    if assisted := sum(point.assisted for point in points):
        text += f" Kept off the lines, as you accepted suggestions: {counted(assisted, 'grid')}."
    if uncertain := sum(point.grid.shown.sampler == "doubtful" for point in points):
        text += f" Left out as harder than usual: {counted(uncertain, 'grid')} of uncertain images."
    return text


def _solver(labeller: Labeller) -> None:
    with st.spinner("Training"):
        panel = insight.solver_panel(labeller)
    if panel is None:
        return
    section(
        f"The solver: {panel.title}",
        f"Trained by the cutting plane on {counted(panel.trained_on, 'example')}, with "
        f"C = {panel.C:.3g}. The charts show it before each grid, and last as it is now.",
    )
    cards = st.grid(3, min_column_width=300, border=True)
    for title, values, form in (
        ("Objective", panel.objectives, "{:.4g}"),
        ("Relative duality gap, in %", [100 * gap for gap in panel.gaps], "{:.2f}"),
        ("Constraints", panel.constraints, "{:,}"),
    ):
        with cards.container(gap=None):
            st.metric(title, form.format(values[-1]))
            series = Series(title, panel.steps, values, colour=ORANGE)
            steps = (panel.steps[0], panel.steps[0] + 2)
            chart = line_chart([series], x_range=steps, percent=False)
            show_chart(chart, f"solver.{title}", f"{title} by grid", 170)

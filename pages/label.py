"""Label: pick from a grid while the model learns."""

import time
from html import escape

import streamlit as st

from subsetlab.core.cycle.record import OFF, Grid
from subsetlab.core.labelling import curves, insight, taste
from subsetlab.core.labelling.curves import Point
from subsetlab.core.labelling.labeller import FEATURE_CHOICES, Labeller
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.background import collection_status
from subsetlab.pages.widgets.charts import show_learning_curve, sparkline
from subsetlab.pages.widgets.cmu import cmu_button, follow_cmu_download
from subsetlab.pages.widgets.finding import all_seen, finding_status
from subsetlab.pages.widgets.label_grid import label_grid
from subsetlab.pages.widgets.picker import Look
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.settings import settings_button
from subsetlab.pages.widgets.taste import hint_status, quoted, taste_button
from subsetlab.pages.widgets.text import empty_state, notice, plain
from subsetlab.pages.widgets.tiles import data_uri

_LIKES, _SPARK_GRIDS = 3, 30
# The browser starts the fit, by asking for the stars, once the grid is on screen. A fit started
# here sooner would only compete with it for the processor.
_DISPLAY_SECONDS = 0.25
_BRIEF_SECONDS = 2  # a fit that takes longer is followed by a timer, so that the script can end


def show() -> None:
    follow_cmu_download()
    project = current_project()
    labeller, collection = project.labeller, project.collection
    # Every part of the page keeps its size, so that nothing moves under the pointer.
    with st.container(key="wait"), st.spinner("Getting the grid ready"):
        collection.wait(images=labeller.settings.grid_size)
        grid = labeller.current(score=False)
    if grid is None:
        (all_seen if collection.count and not collection.importing else _nothing_to_label)(project)
        return
    points = curves.points(labeller.journal)
    with st.container(gap="xsmall"):
        with st.container(key="header", horizontal=True, vertical_alignment="center"):
            _prompt(labeller, grid, points)
            corner = st.container(key="taste", width="content", horizontal=True, gap="xsmall")
            corner.empty()  # or it would take no room until it is filled, below
            with st.container(key="panels", horizontal=True, width="content", gap="xsmall"):
                details = st.popover(
                    "Details", icon=":material/query_stats:", key="Details", on_change="rerun"
                )
                settings_button(labeller)
        finding = labeller.settings.sampler == "likeliest" or grid.shown.sampler == "audit"
        label_grid(labeller, grid, Look(reserve=320 if finding else 275))
        search = st.container()
        _footer(project)
    # Last, since they wait for the model, and the grid does not.
    if labeller.awaits_prediction(grid):
        time.sleep(_DISPLAY_SECONDS)
    grid = labeller.scored(grid, _BRIEF_SECONDS)
    if not labeller.catch_up(0, baseline=bool(details.open)):
        _rerun_when_scored(labeller, bool(details.open))
    points = curves.points(labeller.journal)
    # The model's taste would be a hint, where predictions are meant to be hidden.
    hidden = grid.is_blind or not labeller.settings.show_predictions
    with corner:
        taste_button(labeller, grid, hidden)
        st.html(f'<div class="sl-taste">{_likes(labeller, grid, hidden)}{_score(points)}</div>')
    with search:
        finding_status(project)
    hint_status(labeller)
    if details.open:
        with details, st.container(width=440):
            _details(grid, points)
    if failure := labeller.failure(grid):
        notice(failure, "error")
        st.button("Try again", key="retry-fit", on_click=labeller.retry)
    elif grid.prediction and grid.prediction.warning:
        notice(grid.prediction.warning, "warning")


@st.fragment(run_every=1)
def _rerun_when_scored(labeller: Labeller, baseline: bool) -> None:
    if labeller.catch_up(0, baseline):
        st.rerun()


def _prompt(labeller: Labeller, grid: Grid, points: list[Point]) -> None:
    wish = labeller.settings.looking_for
    prompt = escape(f"Looking for: {wish}" if wish else "Pick the ones you like")
    progress = _progress(labeller, grid, points)
    with st.container(key="prompt"):
        st.html(
            f'<h1 class="sl-prompt">{prompt}</h1><p class="sl-progress sl-muted">{progress}</p>'
        )


def _progress(labeller: Labeller, grid: Grid, points: list[Point]) -> str:
    done = f"{counted(len(points), 'grid')} done"
    if grid.model_settings.learner == OFF:
        return f"{done} · Learning is off"
    if grid.shown.sampler == "audit":
        return f"{done} · A random grid without stars, to test the model"
    if unread := taste.unread(labeller):
        return f"{done} · <strong>Not read yet: {escape(quoted(unread.hints))}</strong>. See below."
    # By the last model that is known, since this grid's may still be on its way.
    known = grid if grid.prediction or not points else points[-1].grid
    if known.model_settings == grid.model_settings and (weak := taste.overruled(labeller, known)):
        return f"{done} · <strong>Not helping: {escape(quoted(weak))}</strong>. Your picks decide."
    if not points and grid.model_settings.hints:
        return "The stars come from what you said. Pick as you would have anyway."
    if not points:
        return "Click any number of pictures, then Submit. The app learns your taste."
    if not any(point.scored for point in points):
        return f"{done} · The stars are its first guess. Pick as you would have anyway."
    if labeller.settings.sampler == "likeliest":
        return f"{done} · Showing the likeliest of those not yet seen"
    verdict = curves.verdict(points, grid.model_settings)
    if curves.has_stopped_helping(points):
        return f"{done} · {verdict.summary} · <strong>More grids have stopped helping</strong>"
    if not any(point.on_main_curve for point in points):
        return f"{done} · {verdict.evidence}"
    return f"{done} · {verdict.summary}"


def _likes(labeller: Labeller, grid: Grid, hidden: bool) -> str:
    items = [] if hidden else insight.likes(labeller, grid, _LIKES)
    collection = labeller.collection
    pictures = "".join(
        f'<img src="{data_uri(collection.thumbnail(item))}" '
        f'alt="{escape(collection.items[item].name)}">'
        for item in items
    )
    blanks = '<i aria-hidden="true">?</i>' * (_LIKES - len(items))
    return f'<div class="sl-likes">{pictures}{blanks}</div>'


def _score(points: list[Point]) -> str:
    curve = curves.curve(points, "set_accuracy", last=_SPARK_GRIDS)
    drawing = data_uri(sparkline(curve.mean, curve.random).encode(), "svg+xml")
    figure, words = "–", "no score yet"
    if curve.mean:
        figure, words = f"{curve.mean[-1]:.0%} match", f"guessing: {curve.random[-1]:.0%}"
    return (
        f'<div class="sl-spark"><img alt="" src="{drawing}">'
        f'<div><strong>{figure}</strong><span class="sl-muted">{words}</span></div></div>'
    )


def _details(grid: Grid, points: list[Point]) -> None:
    if (prediction := grid.prediction) is None:
        plain("There is no model yet. One is trained on each grid that you submit.")
        return
    facts = {
        "Model": f"{prediction.title}, trained on {counted(prediction.trained_on, 'grid')}",
        "Features": FEATURE_CHOICES.get(prediction.features, prediction.features),
    }
    if found := insight.solver_report(grid):
        title, solver = found[0].title, found[1]
        facts[f"{title}'s solver"] = (
            f"C = {solver.C:.3g}, objective {solver.objective:.4g}, duality gap {solver.gap:.2%}, "
            f"{counted(solver.constraints, 'constraint')} in use"
        )
        if solver.added is not None and solver.passes is not None:
            facts["The last grid added"] = (
                f"{counted(solver.added, 'constraint')}, in {counted(solver.passes, 'iteration')}"
            )
    if recent := curves.curve(points, "f1", last=1).scores:
        facts["Last F1"] = f"{recent[-1]:.0%}"
    rows = "".join(f"<dt>{escape(k)}</dt><dd>{escape(value)}</dd>" for k, value in facts.items())
    st.html(f'<dl class="sl-facts">{rows}</dl>')
    if any(point.scored for point in points):
        plain(
            f"The match is set accuracy. {curves.verdict(points, grid.model_settings).evidence}",
            muted=True,
        )
        show_learning_curve(points, "set_accuracy", "details.curve", height=240)


def _footer(project: Project) -> None:
    collection = project.collection
    facts = f"{project.title}: {counted(collection.count, 'image')}."
    # At the left, where a click meant for Submit cannot start a download.
    with st.container(horizontal=True, vertical_alignment="center"):
        if collection.drawn:
            with st.container(width=215):
                cmu_button()
        plain(" ".join([facts, *collection.credits]), muted=True)
    collection_status(collection, project.labeller.settings.features)


def _nothing_to_label(project: Project) -> None:
    empty_state("No images could be read", "Add some under Your data → Add photos.")
    collection_status(project.collection, project.labeller.settings.features)
    for name, cause in project.collection.catalog.refused()[:5]:
        plain(f"{name}: {cause}", muted=True)

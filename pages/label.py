"""Label: pick from a grid while the model learns."""

from html import escape

import streamlit as st

from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows import curves
from subsetlab.core.workflows.labelling import FEATURE_CHOICES, Labeller
from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.background import collection_status, collection_trouble, job_progress
from subsetlab.pages.widgets.cmu import cmu_button, follow_cmu_download
from subsetlab.pages.widgets.label_grid import label_grid
from subsetlab.pages.widgets.picker import Look
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.settings import settings_panel
from subsetlab.pages.widgets.sparkline import sparkline
from subsetlab.pages.widgets.text import empty_state, notice, plain


def show() -> None:
    follow_cmu_download()
    project = current_project()
    labeller, collection = project.labeller, project.collection
    with st.spinner("Reading the first images"):
        collection.wait(images=labeller.settings.grid_size)
        grid = labeller.current()
    if grid is None:
        _nothing_to_label(project)
        return
    points = curves.points(labeller.journal)
    _header(labeller, grid, points)
    with st.container(gap="xsmall"):
        # News comes with a grid, so the tiles never move while someone is picking.
        if grid.deal.setup.news:
            notice(grid.deal.setup.news)
        else:
            st.empty()
        label_grid(labeller, grid, look=Look(reserve=345 if grid.deal.setup.news else 285))
        _footer(project)


def _footer(project: Project) -> None:
    collection = project.collection
    with st.container(horizontal=True, vertical_alignment="center"):
        facts = f"{project.title}: {counted(len(collection.items), 'image')}."
        plain(" ".join([facts, *collection.credits]), muted=True)
        if collection.drawn:
            with st.container(width=260, horizontal_alignment="right"):
                cmu_button()
    collection_trouble(collection, project.labeller.settings.features)


def _header(labeller: Labeller, grid: Grid, points: list[curves.Point]) -> None:
    wish = labeller.settings.looking_for
    prompt = f"Looking for: {wish}" if wish else "Pick the ones you like"
    facts = f"{counted(len(points), 'grid')} done · {_speaker(grid)}"
    if labeller.collection.offline:
        facts += " (DINOv2 is out of reach)"
    if curves.has_stopped_helping(points):
        facts += " · <strong>more labelling has stopped helping</strong>"
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        with st.container(key="prompt"):
            st.html(
                f'<h1 class="sl-prompt">{escape(prompt)}</h1><span class="sl-muted">{facts}</span>'
            )
        if (job := labeller.collection.job) and job.running:
            with st.container(width=270):
                job_progress(job, "preparing")
        else:
            st.empty()
        if recent := curves.recent_f1(points):
            sparkline(recent, "last F1")
        else:
            st.empty()
        panel = st.popover("Settings", icon=":material/tune:", key="settings", on_change="rerun")
    if panel.open:
        with panel, st.container(width=420):
            settings_panel(labeller)


def _speaker(grid: Grid) -> str:
    setup = grid.deal.setup
    if setup.learner == "off":
        return "learning is off"
    if not setup.speaker:
        return "the model learns from each grid you submit"
    features = FEATURE_CHOICES.get(setup.features, setup.features)
    return escape(f"{setup.speaker_title} is predicting · features: {features}")


def _nothing_to_label(project: Project) -> None:
    empty_state("No images could be read", "Add a folder or an archive on the Photos page.")
    collection_status(project.collection, project.labeller.settings.features)
    for name, cause in project.collection.catalog.refused()[:5]:
        plain(f"{name}: {cause}", muted=True)

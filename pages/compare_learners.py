"""Compare learners: cross-validate learners and features on one's own grids."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from subsetlab.core.charts import Series, bars, with_baseline
from subsetlab.core.labelling import comparison
from subsetlab.core.labelling.comparison import EVERYTHING, FEATURE_TITLES, FOLDS
from subsetlab.core.labelling.labeller import learner_titles
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.charts import show_chart
from subsetlab.pages.widgets.exports import download
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import action, empty_state, heading, notice, plain, section

_METHOD = (
    "Best first. p is Wilcoxon's signed-rank test of F1 against picking everything, over grids. "
    "An image may be in both a training and a test grid; F1 on new images leaves those out. "
    "The best of several rows is flattered by luck."
)


def show() -> None:
    project = current_project()
    heading("Compare learners", "Which learner, on which features, predicts your picks best?")
    count, job = len(comparison.compared_examples(project)), comparison.latest_job(project)
    if job and job.running:
        with st.container(border=True):
            plain("Comparing. You can leave this page and go on labelling.")
            job_progress(job, "comparison", cancellable=True)
        return
    if count < FOLDS:
        label_first("Too few grids to compare on", f"It takes {FOLDS}; you have {count}.")
        return
    _form(project, count)
    if job and job.error:
        notice(job.error, "error")
    elif job and job.cancelled:
        notice("Cancelled.")
    if (table := comparison.stored_table(project)) is None:
        empty_state("No results yet", "Compare to see the scores here.")
        return
    if comparison.is_out_of_date(project):
        notice("Your grids have changed since this comparison was made.")
    _results(project, table)


def _form(project: Project, count: int) -> None:
    titles = learner_titles()
    in_use = project.collection.kind_for(project.journal.settings().features)
    with st.container(border=True):
        plain(
            f"{FOLDS}-fold cross-validation on your latest {counted(count, 'grid')}. Each learner "
            "is set up from the training folds alone, as it would be while you label."
        )
        st.pills(
            "Learners",
            titles,
            selection_mode="multi",
            default=list(titles),
            format_func=titles.__getitem__,
            key="compare.learners",
            persist_state="session",
        )
        st.pills(
            "Features",
            FEATURE_TITLES,
            selection_mode="multi",
            default=list(dict.fromkeys(["pixels", "classic", in_use])),
            format_func=FEATURE_TITLES.__getitem__,
            key="compare.features",
            persist_state="session",
        )

        def start() -> None:
            state = st.session_state
            comparison.start(project, state["compare.learners"], state["compare.features"])

        st.button("Compare", type="primary", icon=":material/play_arrow:", on_click=action(start))


def _results(project: Project, table: pd.DataFrame) -> None:
    with st.container(border=True):
        section("Mean F1", "Whiskers are one standard error over grids.")
        show_chart(_bars(table), "comparison.chart", "Mean F1 of each learner", 380)
    with st.container(border=True):
        section("Every score", _METHOD)
        formats = dict.fromkeys(table.select_dtypes("float"), "{:.3f}") | {"p": "{:.2g}"}
        styled = table.style.format(formats, na_rep="")
        st.dataframe(styled, hide_index=True, placeholder="", height="content", alt="Every score")
        download(
            "Scores CSV", comparison.table_path(project).read_bytes, "comparison.csv", "text/csv"
        )


def _bars(table: pd.DataFrame) -> go.Figure:
    learnt = table[table["learner"] != EVERYTHING]
    series = [
        Series(kind, rows["learner"], rows["F1"], rows["standard error"])
        for kind, rows in learnt.groupby("features")
    ]
    figure = bars(series, "", "F1", top=1.05)
    figure.update_xaxes(categoryorder="array", categoryarray=learnt["learner"].unique().tolist())
    return with_baseline(figure, EVERYTHING, table.loc[table["learner"] == EVERYTHING, "F1"].item())

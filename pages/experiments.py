"""Experiments: reproduce a study, or compare learners and features on one's own grids."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

from subsetlab.core.labelling.labeller import learner_titles
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.importing import typed_path
from subsetlab.core.reproduce import experiments
from subsetlab.core.reproduce.experiments import (
    FEATURE_TITLES,
    MIN_COMPARED_GRIDS,
    RUNS,
    Figure,
    Picture,
    Report,
    StudyRequest,
    Table,
    number_formats,
    report_archive,
)
from subsetlab.core.reproduce.studies import MAX_SEED, STUDIES
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.first_steps import label_first
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import empty_state, errors_shown, heading, literal, notice, plain

OWN = "own"
CHOICES = {key: study.title for key, study in STUDIES.items()} | {OWN: "Your grids"}
_MOST_ROWS_UNSCROLLED = 16
# On a phone a sheet of images scrolls sideways, rather than shrink until nothing can be seen.
_STYLE = """<style>
[class*="st-key-report-picture-"] { overflow-x: auto }
[class*="st-key-report-picture-"] img { min-width: 760px }
</style>"""


def show() -> None:
    project = current_project()
    heading("Experiments", "Reproduce a study, or compare learners.")
    # A refresh empties the session, so the latest run fills the form in again.
    latest = st.session_state.setdefault("experiments-start", RUNS.latest)
    request = latest.request if latest else StudyRequest(next(iter(STUDIES)))
    choice = st.pills(
        "Experiment",
        CHOICES,
        default=request.key if request else OWN,
        required=True,
        format_func=CHOICES.__getitem__,
        label_visibility="collapsed",
    )
    if choice == OWN:
        _comparison(project)
    else:
        _study(RUNS.last_request(str(choice)))


def _study(last: StudyRequest) -> None:
    key = last.key
    with st.container(border=True):
        plain(STUDIES[key].summary)
        label, hint = STUDIES[key].data_field
        typed = st.text_input(label, str(last.data or ""), placeholder=hint, key=f"data-{key}")
        with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
            seed = st.number_input("Seed", 0, MAX_SEED, last.seed, key=f"seed-{key}", width=140)
            length = st.segmented_control(
                "Size",
                ["Quick", "Full"],
                default="Quick" if last.quick else "Full",
                required=True,
                key=f"size-{key}",
                help="Quick takes about a minute. Full takes several, and can be resumed.",
            )
            asked = st.button(
                "Run", type="primary", icon=":material/play_arrow:", disabled=RUNS.busy
            )
        request = StudyRequest(key, None, seed, length == "Quick")
        if asked:
            with errors_shown():
                RUNS.start_study(replace(request, data=typed_path(typed) if typed else None))
                st.rerun()
    _outcome(request.folder, "Run the study to see its tables and figures here.")


def _comparison(project: Project) -> None:
    count = len(experiments.compared_examples(project))
    if count < MIN_COMPARED_GRIDS:
        _status(None)
        label_first(
            "Too few grids to compare on", f"It takes {MIN_COMPARED_GRIDS}; you have {count}."
        )
        return
    in_use = project.collection.kind_for(project.journal.settings().features)
    with st.container(border=True):
        plain(f"Cross-validate on your latest {counted(count, 'grid')}, beside picking everything.")
        titles = learner_titles()
        learners = st.pills(
            "Learners",
            titles,
            selection_mode="multi",
            default=list(titles),
            format_func=titles.__getitem__,
        )
        kinds = st.pills(
            "Features",
            FEATURE_TITLES,
            selection_mode="multi",
            default=list(dict.fromkeys(["pixels", "classic", in_use])),
            format_func=FEATURE_TITLES.__getitem__,
        )
        if st.button("Compare", type="primary", icon=":material/play_arrow:", disabled=RUNS.busy):
            with errors_shown():
                RUNS.start_comparison(project, learners, kinds)
                st.rerun()
    _outcome(experiments.comparison_folder(project), "Compare to see the scores here.", project)


def _outcome(folder: Path, advice: str, project: Project | None = None) -> None:
    if _status(folder):
        return
    report = experiments.finished_report(folder)
    if report is None:
        empty_state("No results yet", advice)
        return
    if project and experiments.is_out_of_date(report, project):
        notice("Your grids have changed since this comparison was made.")
    _report(report, folder)


def _status(folder: Path | None) -> bool:
    """Show how the latest run stands. True while it is writing to this folder."""
    run = RUNS.latest
    if run and run.job.running:
        with st.container(border=True):
            plain(f"{run.title} is running. You can leave this page and go on labelling.")
            job_progress(run.job, "experiment", cancellable=True)
        return run.folder == folder
    if run and run.folder == folder and run.job.error:
        notice(run.job.error, "error")
    elif run and run.folder == folder and run.job.cancelled:
        notice("Cancelled. Running it again takes up where it stopped.")
    return False


def _report(report: Report, folder: Path) -> None:
    st.html(_STYLE)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header(literal(report.title), anchor=False)
        st.download_button(
            "Download all",
            partial(report_archive, folder),
            f"{folder.name}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
            help="Tables as CSV, figures, and one page that opens offline.",
        )
    first, *others = report.notes or [""]
    plain(first)
    if others:
        with st.expander("How it was done"):
            for note in others:
                plain(note)
    for item in report.items:
        with st.container(border=True):
            _item(item, folder)
    for credit in report.credits:
        plain(credit, muted=True)


def _item(item: Table | Figure | Picture, folder: Path) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(literal(item.title), anchor=False)
        if not isinstance(item, Figure):
            path = folder / f"{item.name}.{'csv' if isinstance(item, Table) else 'png'}"
            st.download_button(
                path.suffix[1:].upper(),
                path.read_bytes,
                path.name,
                key=f"download-{item.name}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
    if item.caption:
        plain(item.caption, muted=True)
    if isinstance(item, Table):
        st.dataframe(
            item.frame.style.format(number_formats(item.frame), na_rep=""),
            key=f"table-{folder.name}-{item.name}",  # or it keeps another report's column widths
            hide_index=True,
            placeholder="",
            height="content" if len(item.frame) <= _MOST_ROWS_UNSCROLLED else "auto",
            alt=item.title,
        )
    elif isinstance(item, Figure):
        st.plotly_chart(
            item.figure, key=f"figure-{item.name}", alt=item.title, config={"displayModeBar": False}
        )
    else:
        with st.container(key=f"report-picture-{item.name}"):
            st.image(str(folder / f"{item.name}.png"), alt=item.title)

"""Learn from tables: train on a table of features and a table of choices, then predict."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from subsetlab.core.jobs import Job
from subsetlab.core.labelling.labeller import learner_titles
from subsetlab.core.models.fitting import ModelReport, fit_uploads
from subsetlab.core.models.predicting import predict_table
from subsetlab.core.tables.table import ROLES, ReadOptions
from subsetlab.core.types import Progress
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.exports import download
from subsetlab.pages.widgets.session import current_workspace
from subsetlab.pages.widgets.text import heading, notice, plain, section

_PREVIEWED_ROWS = 100_000
_EXAMPLES = {
    "features": "item,price,colour\n007,4.5,red\n012,3.0,blue",
    "choices": "trial,item,selected\n1,007,1\n1,012,0",
}
# The keys of the two jobs. Each stays in the tab's state, result and all, until an input changes.
_FIT, _PREDICT = "tables.fit", "tables.predict"
_DECIMALS = {"": "As the file shows", ".": "Point: 1.200 is 1.2", ",": "Comma: 1.200 is 1200"}
_OPTIONS = {
    "decimal": "Decimal mark",
    "sheet": "Sheets to read",
    "column": "Which column is which",
    "keep": "Columns to keep as features",
    "ignore": "Columns to leave out",
}
_KEEP_PARTICIPANTS = "Keep each participant's id and own taste"
_LABELS = {name: f"“{label}” under Reading options" for name, label in _OPTIONS.items()} | {
    "keep_participants": f"“{_KEEP_PARTICIPANTS}”"
}


def show() -> None:
    current_workspace()
    heading("Learn from tables", "Learn from choices among anything that numbers can describe.")
    left, right = st.columns(2, gap="medium")
    with left, st.container(border=True):
        features, options, fitted = _train()
    with right, st.container(border=True):
        _predict(features, options, fitted)


def _train() -> tuple[tuple[str, bytes] | None, ReadOptions, ModelReport | None]:
    section("1. Train", "CSV files or workbooks, saved any way that a spreadsheet saves them.")
    features, choices = _upload("Features", _FIT, _PREDICT), _upload("Choices", _FIT, _PREDICT)
    with st.expander("What the files look like", expanded=not (features or choices)):
        for column, (name, example) in zip(st.columns(2), _EXAMPLES.items(), strict=True):
            column.caption(name.title())
            column.code(example, None)
        plain("List every item shown, picked or not. A participant column is optional.", muted=True)
    options = _read_options()
    keep_participants = st.checkbox(
        _KEEP_PARTICIPANTS,
        help="Whoever has the model file can then work out what each of them picked.",
        **_setting("keep_participants"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        titles = learner_titles()
        learner = st.selectbox(
            "Learner", titles, format_func=titles.__getitem__, **_setting("learner")
        )
        pressed = st.button("Train", type="primary", disabled=not (features and choices))
    if pressed and features and choices:
        _drop(_PREDICT)
        fit = partial(fit_uploads, options=options, keep_participants=keep_participants)
        _start(_FIT, partial(fit, features, choices, learner))
    if fitted := _result(_FIT):
        _report(fitted.summary, fitted.notes)
        download("Model", fitted.model, "model.npz")
    return features, options, fitted


def _read_options() -> ReadOptions:
    with st.expander("Reading options"):
        plain("For files that could be read in two ways. They apply to Predict too.", muted=True)
        decimal = st.selectbox(
            _OPTIONS["decimal"], _DECIMALS, format_func=_DECIMALS.__getitem__, **_setting("decimal")
        )
        sheet, keep, ignore = (
            st.multiselect(
                _OPTIONS[name],
                [],
                accept_new_options=True,
                placeholder="Type a name, then Enter",
                **_setting(name),
            )
            for name in ("sheet", "keep", "ignore")
        )
        plain(_OPTIONS["column"])
        names = {
            role: cell.text_input(role, placeholder="Its name in the file", **_setting(role))
            for role, cell in zip(
                ROLES, [*st.columns(2), *st.columns(2), *st.columns(2)], strict=True
            )
        }
    column = {role: name for role, name in names.items() if name.strip()}
    return ReadOptions(decimal, sheet, column, keep, ignore, _LABELS)


def _setting(name: str) -> dict[str, Any]:
    """The arguments of a widget that outlasts a visit to another page, and outdates the results."""
    outdate = partial(_drop, _FIT, _PREDICT)
    return {"key": f"tables.{name}", "on_change": outdate, "persist_state": "session"}


def _predict(
    trained_on: tuple[str, bytes] | None, options: ReadOptions, fitted: ModelReport | None
) -> None:
    section("2. Predict", "With the model just trained, or one saved earlier.")
    just_trained = ("the model", fitted.model) if fitted else None
    model = _upload("Saved model (optional)", _PREDICT) or just_trained
    features = _upload("Features to score (optional)", _PREDICT) or trained_on
    sets = _upload("Ground sets, as trial and item (optional)", _PREDICT)
    pressed = st.button("Predict", type="primary", disabled=not (model and features))
    if pressed and model and features:
        _start(_PREDICT, partial(predict_table, model, features, sets, options=options))
    if predictions := _result(_PREDICT):
        _report(predictions.summary, predictions.notes)
        frame = pd.DataFrame(predictions.rows[:_PREVIEWED_ROWS], columns=list(predictions.header))
        # The table's own download would be cut short, and would not keep ids from being formulas.
        st.html("<style>.st-key-predictions [data-testid=stElementToolbar]{display:none}</style>")
        st.container(key="predictions").dataframe(frame, hide_index=True, height=250)
        if len(predictions.rows) > len(frame):
            plain(f"These are the first {len(frame):,} rows; the file has them all.", muted=True)
        download("Predictions CSV", predictions.csv, "predictions.csv", "text/csv")


def _upload(label: str, *jobs: str) -> tuple[str, bytes] | None:
    """A file that ``jobs`` depend on. It is kept, though an uploader forgets it on another page."""
    widget, kept = f"tables.uploader.{label}", f"tables.file.{label}"

    def keep() -> None:
        file = st.session_state[widget]
        st.session_state[kept] = (file.name, file.getvalue()) if file else None
        _drop(*jobs)

    in_uploader = st.file_uploader(label, key=widget, on_change=keep)
    upload = st.session_state.get(kept)
    if upload and not in_uploader:
        with st.container(horizontal=True, vertical_alignment="center"):
            plain(f"Using {upload[0]}", muted=True)
            st.button("Remove", key=f"{widget}.remove", on_click=keep, type="tertiary")
    return upload


def _drop(*jobs: str) -> None:
    for key in jobs:
        if job := st.session_state.pop(key, None):
            job.cancel()


def _start(key: str, work: Callable[[Progress], Any]) -> None:
    _drop(key)
    st.session_state[key] = Job(work)


def _result(key: str) -> Any:
    """Show the job's progress or its error, or else return what it made."""
    job = st.session_state.get(key)
    if job is None:
        return None
    if job.running:
        job_progress(job, f"{key}.progress", cancellable=True)
    elif job.cancelled:
        notice("Cancelled.")
    elif job.error:
        notice(job.error, "error")
    else:
        return job.result
    return None


def _report(summary: str, notes: Sequence[str]) -> None:
    notice(summary, "success")
    for note in notes:
        plain(note, muted=True)

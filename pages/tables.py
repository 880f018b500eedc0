"""Tables: train on a table of features and a table of choices, then predict."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from subsetlab.core.learners.live import LEARNERS
from subsetlab.core.workflows.adding import Upload
from subsetlab.core.workflows.fitting import Fitted, fit_tables
from subsetlab.core.workflows.predicting import Predictions, predict_table
from subsetlab.pages.widgets.background import finished_job, start_job
from subsetlab.pages.widgets.exports import download
from subsetlab.pages.widgets.session import current_workspace
from subsetlab.pages.widgets.text import heading, notice, plain, section

_PREVIEWED_ROWS = 1000
_EXAMPLES = {
    "features": "item,price,weight\n007,4.5,120\n012,3.0,80",
    "choices": "trial,item,selected\n1,007,1\n1,012,0",
}


def show() -> None:
    current_workspace()
    heading("Tables", "Learn from choices among anything that numbers can describe.")
    left, right = st.columns(2, gap="medium")
    with left, st.container(border=True):
        features, fitted = _train()
    with right, st.container(border=True):
        _predict(features, fitted)


def _upload(label: str) -> Upload | None:
    file = st.file_uploader(label)
    return (file.name, file.getvalue()) if file else None


def _remembered(key: str, inputs: object, result: object) -> object:
    """A result lasts as long as the inputs it came from."""
    if result is not None:
        st.session_state[key] = (hash(inputs), result)
    made_from, kept = st.session_state.get(key, (None, None))
    return kept if made_from == hash(inputs) else None


def _train() -> tuple[Upload | None, Fitted | None]:
    section("1. Train", "CSV files, saved any way that a spreadsheet saves them.")
    features, choices = _upload("Features"), _upload("Choices")
    with st.expander("What the files look like", expanded=not (features or choices)):
        for column, (name, example) in zip(st.columns(2), _EXAMPLES.items(), strict=True):
            column.caption(name.title())
            column.code(example, None)
        plain("List every item shown, picked or not. A participant column is optional.", muted=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        learner = st.selectbox("Learner", LEARNERS, format_func=LEARNERS.__getitem__)
        pressed = st.button("Train", type="primary", disabled=not (features and choices))
    if pressed and features and choices:
        work = partial(fit_tables, features, choices, learner=learner)
        start_job("fit", lambda progress: work(progress=progress))
    fitted = _remembered("fitted", (features, choices, learner), finished_job("fit"))
    if not isinstance(fitted, Fitted):
        return features, None
    _report(fitted.summary, fitted.notes)
    download("Model", fitted.model, "model.npz")
    return features, fitted


def _predict(trained_on: Upload | None, fitted: Fitted | None) -> None:
    section("2. Predict", "With the model just trained, or one saved earlier.")
    model = _upload("Saved model (optional)") or (("the model", fitted.model) if fitted else None)
    features = _upload("Features to score (optional)") or trained_on
    sets = _upload("Ground sets, as trial and item (optional)")
    if (
        st.button("Predict", type="primary", disabled=not (model and features))
        and model
        and features
    ):
        start_job("predict", lambda progress: predict_table(model, features, sets))
    predictions = _remembered("predicted", (model, features, sets), finished_job("predict"))
    if isinstance(predictions, Predictions):
        _report(predictions.summary, predictions.notes)
        frame = pd.DataFrame(predictions.rows[:_PREVIEWED_ROWS], columns=list(predictions.header))
        st.dataframe(frame, hide_index=True, height=250)
        download("Predictions CSV", predictions.csv, "predictions.csv", "text/csv")


def _report(summary: str, notes: Sequence[str]) -> None:
    notice(summary, "success")
    for note in notes:
        plain(note, muted=True)

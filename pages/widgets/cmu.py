"""One click to the CMU photographs."""

import streamlit as st

from subsetlab.core.labelling.workspace import CMU_CREDIT
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.session import current_workspace, switch_project
from subsetlab.pages.widgets.text import notice, plain


def follow_cmu_download() -> None:
    """Open the CMU project once the download that this tab asked for is done. Call it first."""
    job = st.session_state.get("cmu")
    if job and job.result and not job.running:
        del st.session_state["cmu"]
        switch_project(job.result)


def cmu_button() -> None:
    job = st.session_state.get("cmu")
    if job and (job.running or job.result):
        job_progress(job, "cmu-download", cancellable=True)
        plain(CMU_CREDIT, muted=True)
        return
    st.button(
        "Use the real CMU faces", icon=":material/download:", on_click=_fetch, help=CMU_CREDIT
    )
    if job and job.error:
        notice(job.error, "error")


def _fetch() -> None:
    st.session_state["cmu"] = current_workspace().fetch_cmu()

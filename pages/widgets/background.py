"""Progress of background work, refreshed without rerunning the page."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from subsetlab.core.jobs import Job
from subsetlab.core.projects.collection import Collection
from subsetlab.core.types import Progress
from subsetlab.pages.widgets.text import literal, notice

_BRIEF_SECONDS = 0.7  # work done this soon needs no bar


def job_progress(job: Job[Any], key: str, cancellable: bool = False) -> None:
    """A bar that follows a running job, and reruns the page when the job ends."""

    @st.fragment(run_every=1)
    def follow() -> None:
        if not job.running:
            st.rerun()
        st.progress(job.share, literal(job.message))
        if cancellable:
            st.button("Cancel", key=f"{key}.cancel", on_click=job.cancel)

    with st.container(key=key):
        follow()


def start_job(key: str, work: Callable[[Progress], Any]) -> None:
    """Begin work that ``finished_job`` follows, unless this tab is doing it already."""
    job = st.session_state.get(f"job.{key}")
    if not (job and job.running):
        st.session_state[f"job.{key}"] = job = Job(work)
        job.wait(_BRIEF_SECONDS)


def finished_job(key: str) -> Any:
    """Show a job's progress, then its error; or return its result, once."""
    job = st.session_state.get(f"job.{key}")
    if job and job.running:
        job_progress(job, f"progress.{key}", cancellable=True)
    elif job:
        del st.session_state[f"job.{key}"]
        if job.error:
            notice(job.error, "error")
        return job.result
    return None


def path_form(key: str, label: str, verb: str, value: str = "", example: str = "") -> str | None:
    """The path that a job is to work on, in the run in which it is submitted."""
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(label, value, placeholder=example)
        return typed if st.form_submit_button(verb) else None


def collection_status(collection: Collection, features: str) -> None:
    """What is still being prepared, or why it cannot be."""
    job = collection.job
    if job and job.running:
        job_progress(job, "collection-work")
        return
    if job and job.error:
        notice(job.error, "error")
        st.button("Try again", on_click=collection.work, args=[features])
    elif collection.offline:
        notice(collection.offline_note(features), "warning")
        st.button(
            "Try again", on_click=collection.work, args=[features], help=literal(collection.offline)
        )
    if rows := sorted(collection.features.from_thumbnails - collection.removed):
        first = collection.items[rows[0]].name
        which = f"{first} and {len(rows) - 1:,} more" if len(rows) > 1 else first
        notice(
            f"Only a thumbnail is left to judge {which} by, which is less accurate. Originals that "
            "have moved can be found again under Add photos.",
            "warning",
        )

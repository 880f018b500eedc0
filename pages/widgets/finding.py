"""How far the search for every match has come, on the Label page and beside the results."""

import streamlit as st

from subsetlab.core.labelling import reviewing
from subsetlab.core.labelling.audit import Audit
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.labels import Estimated, label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted
from subsetlab.pages.navigation import go_to
from subsetlab.pages.widgets.text import action, empty_state, notice


def finding_status(project: Project) -> None:
    """A line under the grid, while finding or auditing; otherwise nothing."""
    labeller, audit = project.labeller, project.labeller.audit()
    if audit and audit.running:
        with st.container(horizontal=True, vertical_alignment="center"):
            audit_progress(labeller, audit)
    elif audit and audit.holds:
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(
                f"The check is finished, with {counted(audit.mistakes, 'mistake')}. Take the "
                "labels away now: another grid would change them.",
                "success",
            )
            _results_button("See the result")
    elif labeller.settings.sampler == "likeliest" and (labels := label_collection(labeller)):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(
                f'<p class="sl-text" role="status"><strong>{labels.found:,} found</strong> among '
                f"{labels.by_person.sum():,} seen · {remaining_words(labels)}</p>"
            )
            _results_button("Am I done?")


def all_seen(project: Project) -> None:
    labels = label_collection(project.labeller)
    empty_state("You have seen every image", f"{labels.found if labels else 0:,} found.")
    with st.container(horizontal=True, horizontal_alignment="center"):
        _results_button("Take the labels away")
        learn = action(lambda: project.labeller.change_settings(sampler="random"))
        st.button("Go back to random grids", on_click=learn)


def remaining_words(labels: Estimated) -> str:
    middle, low, high = labels.remaining
    if not labels.found:
        return "no estimate before the first find"
    if not middle:
        return f"probably none left (0 to {high:,})" if high else "probably none left"
    return f"about {middle:,} left ({low:,} to {high:,})"


def audit_progress(labeller: Labeller, audit: Audit) -> None:
    total = len(audit.plan.sample)
    notice(
        f"Checking the rest: {total - len(audit.waiting):,} of {counted(total, 'image')}. "
        "Pick every match, and none if there is none."
    )
    st.button("Stop checking", on_click=action(reviewing.stop_audit, labeller))


def _results_button(words: str) -> None:
    if st.button(words, icon=":material/fact_check:"):
        go_to("finish_labelling")

"""The settings of the Label page, in a dialog."""

from typing import Any

import streamlit as st

from subsetlab.core.cycle.record import MAX_GRID, MAX_PROMPT, MIN_GRID
from subsetlab.core.cycle.sampling import CHECK_EVERY
from subsetlab.core.labelling import labeller as labelling
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.pages.widgets.text import asset, errors_kept, show_flash

# In the tab's state, so that a rerun of the page behind the dialog does not close it.
_OPEN = "settings.open"
_CHANGED = "settings.changed"


def settings_button(labeller: Labeller) -> None:
    """The button, and the dialog while it is open."""
    st.button("Settings", icon=":material/tune:", on_click=_set_open, args=[True])
    if st.session_state.get(_OPEN):
        _dialog(labeller)


def _set_open(is_open: bool = False) -> None:
    st.session_state[_OPEN] = is_open


@st.dialog("Settings", on_dismiss=_set_open)
def _dialog(labeller: Labeller) -> None:
    def choice(label: str, name: str, choices: dict[str, str], hint: str) -> None:
        st.selectbox(
            label, choices, format_func=choices.__getitem__, help=hint, **_bound(labeller, name)
        )

    show_flash()
    st.text_input(
        "What are you looking for?",
        max_chars=MAX_PROMPT,
        placeholder="facing the camera, no sunglasses",
        help="A reminder for you. The model never reads it.",
        **_bound(labeller, "looking_for"),
    )
    st.number_input("Images per grid", MIN_GRID, MAX_GRID, **_bound(labeller, "grid_size"))
    choice(
        "Choose images",
        "sampler",
        labelling.SAMPLER_CHOICES,
        "Asking about uncertain images needs fewer grids when you like only a few.",
    )
    st.toggle(
        f"Make every {CHECK_EVERY}th grid a check",
        help="Check grids show held-back people or images, and are never trained on.",
        **_bound(labeller, "check_grids"),
    )
    with st.expander("Advanced"):
        choice(
            "Learner",
            "learner",
            _learners(labeller),
            "Automatic needs no setting. SVM_OS is trained beside whichever you choose.",
        )
        choice(
            "Features",
            "features",
            labelling.FEATURE_CHOICES,
            "Automatic is DINOv2 for photographs, and classic descriptors for drawings.",
        )
        st.number_input(
            "C",
            labelling.MIN_C,
            labelling.MAX_C,
            value=None,
            step=1.0,
            format="%g",
            placeholder="Automatic",
            help="Larger values fit your picks more tightly. Leave it empty to have it chosen. "
            "If the learner has no C, this is that of SVM_OS beside it.",
            **_bound(labeller, "C"),
        )
    st.html(f"<script>{asset('dialog.js')}</script>", unsafe_allow_javascript=True)
    if st.session_state.pop(_CHANGED, False):
        st.rerun()  # the page behind shows the change at once


def _bound(labeller: Labeller, name: str) -> dict[str, Any]:
    """Widget arguments that show a stored setting and store its changes."""
    key, stored = f"setting.{name}", getattr(labeller.settings, name)
    if key not in st.session_state or st.session_state[key] != stored:
        st.session_state[key] = stored  # only then, as it replaces whatever is being typed

    def store() -> None:
        with errors_kept():
            labeller.change_settings(**{name: st.session_state[key]})
            st.session_state[_CHANGED] = True

    return {"key": key, "on_change": store}


def _learners(labeller: Labeller) -> dict[str, str]:
    """A project may name a learner from a file that was not given this time."""
    choices, chosen = labelling.learner_choices(), labeller.settings.learner
    return choices if chosen in choices else {**choices, chosen: f"{chosen} (not installed)"}

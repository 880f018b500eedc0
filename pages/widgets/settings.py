"""The settings of the Label page, in a dialog."""

from typing import Any

import streamlit as st

from subsetlab.core.cycle.record import MAX_GRID, MAX_PROMPT, MIN_GRID
from subsetlab.core.cycle.sampling import CHECK_EVERY
from subsetlab.core.labelling import labeller as labelling
from subsetlab.core.labelling import taste
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.pages.widgets.text import action, errors_shown, script

# In the tab's state while the dialog is open: each field's value when it was last stored.
_STORED = "settings.stored"


def settings_button(labeller: Labeller) -> None:
    """The button, and the dialog while it is open. A rerun of the page does not close it."""
    if st.button("Settings", icon=":material/tune:"):
        st.session_state[_STORED] = {}
    if _STORED in st.session_state:
        st.dialog("Settings", on_dismiss=action(_close, labeller))(_fields)(labeller)


def _close(labeller: Labeller) -> None:
    _store(labeller, st.session_state.pop(_STORED, {}))


def _store(labeller: Labeller, stored: dict[str, Any]) -> bool:
    """Store the fields that differ from ``stored``. Returns whether there were any.

    Values are compared, since a field's callback can be lost when closing interrupts its rerun.
    """
    now = {name: st.session_state.get(f"setting.{name}", old) for name, old in stored.items()}
    changes = {name: value for name, value in now.items() if value != stored[name]}
    taste.change_settings(labeller, **changes)
    stored.update(changes)
    return bool(changes)


def _fields(labeller: Labeller) -> None:
    if _STORED not in st.session_state:
        st.rerun()  # closed in the same message as a field's change, which reruns only the dialog
    stored = st.session_state[_STORED]

    def key(name: str) -> str:
        """The key of a setting's field, which starts from the setting's value."""
        if name not in stored or f"setting.{name}" not in st.session_state:
            stored[name] = st.session_state[f"setting.{name}"] = getattr(labeller.settings, name)
        return f"setting.{name}"

    def choice(label: str, name: str, choices: dict[str, str], hint: str) -> None:
        st.selectbox(label, choices, format_func=choices.__getitem__, help=hint, key=key(name))

    st.text_input(
        "What are you looking for?",
        max_chars=MAX_PROMPT,
        placeholder="smiling, no sunglasses",
        help="These words give the model a start. Your picks overrule them.",
        key=key("looking_for"),
    )
    st.number_input("Images per grid", MIN_GRID, MAX_GRID, key=key("grid_size"))
    goals = labelling.SAMPLER_CHOICES
    st.radio("Choose images to", goals, format_func=goals.__getitem__, key=key("sampler"))
    st.toggle(
        f"Make every {CHECK_EVERY}th grid a check",
        help="Check grids show held-back people or images, and are never trained on.",
        key=key("check_grids"),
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
            "Automatic joins SigLIP 2 to DINOv2 for photographs, and to classic ones for drawings.",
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
            key=key("C"),
        )
    script("dialog.js")
    with errors_shown():
        if _store(labeller, stored):
            st.rerun()  # the page behind shows the change at once


def _learners(labeller: Labeller) -> dict[str, str]:
    """A project may name a learner from a file that was not given this time."""
    choices, chosen = labelling.learner_choices(), labeller.settings.learner
    return choices if chosen in choices else {**choices, chosen: f"{chosen} (not installed)"}

"""The settings of the Label page."""

from typing import Any

import streamlit as st

from subsetlab.core.labelling import labeller as labelling
from subsetlab.core.labelling.labeller import CHECK_EVERY, MAX_GRID, MAX_PROMPT, MIN_GRID, Labeller
from subsetlab.pages.widgets.text import errors_kept


def bound(labeller: Labeller, name: str) -> dict[str, Any]:
    """Widget arguments that show a stored setting and store its changes."""
    key = f"setting.{name}"
    st.session_state[key] = getattr(labeller.settings, name)

    def store() -> None:
        with errors_kept():
            labeller.change_settings(**{name: st.session_state[key]})

    return {"key": key, "on_change": store}


def settings_panel(labeller: Labeller) -> None:
    def choice(label: str, name: str, choices: dict[str, str], hint: str) -> None:
        st.selectbox(
            label, choices, format_func=choices.__getitem__, help=hint, **bound(labeller, name)
        )

    st.text_input(
        "What are you looking for?",
        max_chars=MAX_PROMPT,
        placeholder="facing the camera, no sunglasses",
        help="A reminder for you. The model never reads it.",
        **bound(labeller, "looking_for"),
    )
    left, right = st.columns(2)
    with left:
        st.number_input(
            "Images per grid",
            MIN_GRID,
            MAX_GRID,
            help="A change deals a new grid at once.",
            **bound(labeller, "grid_size"),
        )
        choice(
            "Learner",
            "learner",
            _learners(labeller),
            "Automatic needs no setting. SVM_OS is trained beside whichever you choose.",
        )
    with right:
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
            **bound(labeller, "C"),
        )
    choice(
        "Choose images",
        "sampler",
        labelling.SAMPLER_CHOICES,
        "Asking about doubtful images needs fewer grids when you like only a few.",
    )
    st.toggle(
        f"Make every {CHECK_EVERY}th grid a check",
        help="Check grids show held-back people or images, and are never trained on.",
        **bound(labeller, "check_grids"),
    )


def _learners(labeller: Labeller) -> dict[str, str]:
    """A project may name a learner from a file that was not given this time."""
    choices, chosen = labelling.learner_choices(), labeller.settings.learner
    return choices if chosen in choices else {**choices, chosen: f"{chosen} (not installed)"}

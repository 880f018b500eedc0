"""Present: grid, prediction and curve on one screen, for a show of hands."""

from functools import partial

import streamlit as st

from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.projector import GRID_SIZES, QUESTIONS, Projector
from subsetlab.core.teaching.resources import shared_resources
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching.class_picks import class_picks, reset_buttons
from subsetlab.pages.widgets.teaching.markup import box, text, title_bar
from subsetlab.pages.widgets.teaching.slide import Slide, slide_page

_LONGEST_QUESTION = 120  # two lines of the title bar
_CONSENT = "Show photographs only with consent. Ask about the picture, never about the person."
_AFRESH = "A new question or size starts afresh. These picks never join a project's examples."


def show() -> None:
    project = current_project()
    with slide_page():
        with st.spinner("Getting the faces ready"):
            projector = shared_resources().projector(project)
        setting_up, bar = st.session_state.get("setting-up", False), Slide("title-bar")
        label, keys = ("Done", "Escape Q") if setting_up else ("Set up", "Q")
        toggle = bar.button(label, _toggle_set_up, keys, name="Set up", primary=setting_up)
        buttons = [*reset_buttons(bar, projector), toggle, bar.full_screen()]
        title = title_bar(projector.journal.settings().looking_for, *buttons)
        # One slide holds both, so that a typed question is heard before the press of Done.
        bar.show(title + _set_up(bar, project, projector) if setting_up else title)
        if not setting_up:
            class_picks(projector)


def _toggle_set_up() -> None:
    st.session_state["setting-up"] = not st.session_state.get("setting-up")


def _set_up(slide: Slide, project: Project, projector: Projector) -> str:
    settings, present = projector.journal.settings(), partial(shared_resources().present, project)
    offered = QUESTIONS if projector.faces else {}
    questions = [
        slide.button(
            words, partial(projector.ask, words), str(number), pressed=words == settings.looking_for
        )
        for number, words in enumerate(offered, start=1)
    ]
    own = "" if settings.looking_for in offered else settings.looking_for
    questions.append(slide.field("Your own question", own, projector.ask, _LONGEST_QUESTION))
    sizes = [
        slide.button(
            str(size), partial(projector.ask, grid_size=size), pressed=size == settings.grid_size
        )
        for size in GRID_SIZES
    ]
    own_images = shared_resources().presents(project)
    images = [slide.button("Drawn faces", partial(present, False), pressed=not own_images)]
    if own_images or [source.kind for source in project.collection.sources] != ["drawn"]:
        label = f"This project: {project.title}"
        images.append(slide.button(label, partial(present, True), pressed=own_images))
    other = box(
        "card column choices",
        text("Tiles in a grid", "h2"),
        box("row", *sizes),
        text("Images", "h2"),
        *images,
        text(_CONSENT, "p", "muted"),
        text(_AFRESH, "p", "muted low"),
    )
    asking = box("card column choices", text("What to ask", "h2"), *questions)
    return box("screen", box("split", asking, other))

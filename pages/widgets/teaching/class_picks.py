"""The lesson's second step: the class picks from a grid, for a question that can be set up."""

from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from subsetlab.core.charts import Series
from subsetlab.core.cycle.record import Grid
from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.projector import GRID_SIZES, QUESTIONS, Projector
from subsetlab.core.wording import counted
from subsetlab.pages.server import suggestions
from subsetlab.pages.widgets.charts import GREY, ORANGE, line_chart
from subsetlab.pages.widgets.label_grid import act, view_of
from subsetlab.pages.widgets.picker import Look, picker
from subsetlab.pages.widgets.teaching.markup import box, chart, figure, tally, text
from subsetlab.pages.widgets.teaching.slide import Slide, announce
from subsetlab.pages.widgets.text import empty_state

# The room taken by the menu, the title bar and the picker's own buttons, which may wrap.
_RESERVE = 290
_BRIEF_SECONDS = 0.5
_LONGEST_QUESTION = 120  # what fits in the title bar
_CONSENT = "Show photographs only with consent. Ask about the picture, never about the person."
_APART = "These picks never join a project's examples."


def grid_and_panel(projector: Projector, grid: Grid, key: str) -> DeltaGenerator:
    """Show the grid to the room, and return the place beside it."""
    labeller, row = projector.labeller, st.container(horizontal=True, gap="medium")
    with row.container(key="picking"):
        view = replace(
            view_of(labeller, grid),
            named=False,
            look=Look(reserve=_RESERVE, large=True, numbered=True),
            suggest_at=suggestions.address(labeller),
        )
        picker(view, key, partial(act, labeller))
    return row.container(key="beside")


def class_picks(projector: Projector) -> None:
    grid = projector.current()
    if grid is None:
        empty_state("No images to show yet", "Wait until they are read, or use the drawn faces.")
        st.button("Change question or images", on_click=toggle_set_up)
        return
    with grid_and_panel(projector, grid, "class-grid"):
        slide = Slide("class-panel")
        if not projector.labeller.catch_up(_BRIEF_SECONDS):
            slide.after(500)
        slide.show(
            box(
                "screen",
                _progress(projector, projector.labeller.failure(grid)),
                _buttons(slide, projector),
            )
        )


def _progress(projector: Projector, failure: str) -> str:
    run, curve = projector.run(), projector.curve()
    if last := projector.last_scored():
        detail = tally(last.grid.picked, last.grid.predicted)
        title = "F1 on the last grid" if last.on_main_curve else "F1, with its stars accepted"
        latest = figure(last.score("f1"), title, detail, "svmos")
    else:
        latest = figure(None, "No score yet", "Scores start with the second grid", "svmos")
    learnt = f"predicts, from {counted(len(run.examples), 'grid')}"
    rehearsal = f"Simulated rehearsal: {counted(run.simulated, 'grid')}"
    series = [
        Series("SVM_OS", curve.steps, curve.scores, colour=ORANGE),
        Series("Pick everything", curve.steps, curve.everything, colour=GREY, dash="dot"),
        Series("Chance", curve.steps, curve.random, colour=GREY, dash="dash"),
    ]
    return box(
        "card column fill",
        text(f"SVM_OS {learnt if run.examples else 'knows nothing yet'}", "h3"),
        text(rehearsal, "p", "flag") * bool(run.simulated),
        text(failure, "p", "flag") * bool(failure),
        latest,
        chart(line_chart(series, x_range=(1, 6)), "F1 by grid"),
        text(" ".join(projector.labeller.collection.credits), "small"),
    )


def _buttons(slide: Slide, projector: Projector) -> str:
    can_save = bool(projector.journal.answered())
    can_load = projector.has_rehearsal or projector.faces is not None
    return box(
        "buttons",
        slide.button("Change question", toggle_set_up, "Q"),
        slide.button("Clear picks", projector.reset, "C", enabled=can_save),
        slide.button("Keep rehearsal", partial(_keep, projector), "K", enabled=can_save),
        slide.button("Load rehearsal", projector.load_rehearsal, "L", enabled=can_load),
    )


def _keep(projector: Projector) -> None:
    projector.save_rehearsal()
    announce("Kept as your rehearsal. L loads it, even after a reset or a restart.")


def is_setting_up() -> bool:
    return bool(st.session_state.get("setting-up"))


def toggle_set_up() -> None:
    st.session_state["setting-up"] = not is_setting_up()


def _use_images(lesson: Lesson, project: Project, own: bool) -> None:
    if aside := lesson.use_images(project, own):
        announce(f"Set aside: {counted(aside, 'answered grid')}. Y brings the run back.")


def set_up_screen(slide: Slide, lesson: Lesson, project: Project) -> str:
    """Choose the question, the size of the grid and the images."""
    projector = lesson.projector_for(project)
    settings, use_images = projector.journal.settings(), partial(_use_images, lesson, project)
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
    own_images = lesson.uses_images_of(project)
    images = [slide.button("Drawn faces", partial(use_images, False), pressed=not own_images)]
    if own_images or [source.kind for source in project.collection.sources] != ["drawn"]:
        label = "The open project's images"  # its title was not written for the room
        images.append(slide.button(label, partial(use_images, True), pressed=own_images))
    warning = ""
    if answered := len(projector.run().examples):
        warning = f"Any change here sets aside {counted(answered, 'answered grid')}. Y undoes that."
    other = box(
        "card column choices",
        text("Tiles in a grid", "h2"),
        box("row", *sizes),
        text("Images", "h2"),
        *images,
        text(_CONSENT, "p", "muted"),
        text(_APART, "p", "muted low"),
        text(warning, "p", "flag") * bool(warning),
    )
    asking = box("card column choices", text("What to ask", "h2"), *questions)
    return box("screen", box("split", asking, other))

"""Give a lesson: six guided steps, each on one screen."""

from functools import partial

import streamlit as st

from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.lesson import STEPS, Lesson
from subsetlab.core.teaching.projector import Projector
from subsetlab.core.teaching.resources import shared_resources
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching.class_picks import (
    class_picks,
    is_setting_up,
    set_up_screen,
    toggle_set_up,
)
from subsetlab.pages.widgets.teaching.markup import title_bar
from subsetlab.pages.widgets.teaching.objective_slides import objective_screen
from subsetlab.pages.widgets.teaching.picnic_slides import picnic_screen
from subsetlab.pages.widgets.teaching.secret_slides import secret_rule
from subsetlab.pages.widgets.teaching.set_loss_slides import set_loss_screen
from subsetlab.pages.widgets.teaching.shortcut_slides import shortcut_screen
from subsetlab.pages.widgets.teaching.slide import Slide, slide_page

_TITLES = {
    "picnic": "Pack a picnic",
    "loss": "Why train on a set's loss?",
    "objective": "What SVM_OS minimises",
    "shortcut": "Did it learn what we meant?",
    "secret": "Can it name your secret rule?",
}


def show() -> None:
    project = current_project()
    with slide_page():
        with st.spinner("Getting the faces ready"):
            lesson = shared_resources().lesson()
        step, slide = lesson.step, Slide("lesson")
        if step == "pick" and is_setting_up():
            _set_up(lesson, project)
            return
        _bar(lesson, step, project)
        if step == "picnic":
            slide.show(picnic_screen(slide, lesson))
        elif step == "pick":
            class_picks(lesson.projector_for(project))
        elif step == "loss":
            slide.show(set_loss_screen(slide, lesson))
        elif step == "objective":
            slide.show(objective_screen(slide, lesson, lesson.projector_for(project)))
        elif step == "shortcut":
            slide.show(shortcut_screen(slide, lesson))
        else:
            secret_rule(slide, lesson)


def _set_up(lesson: Lesson, project: Project) -> None:
    # One slide holds the bar and the form, so that a typed question is heard before Done.
    bar = Slide("title-bar")
    done = bar.button("Done", toggle_set_up, "Escape Q", primary=True)
    back = _bring_back(bar, lesson, lesson.projector_for(project))
    bar.show(title_bar("Set up the question", back, done) + set_up_screen(bar, lesson, project))


def _bar(lesson: Lesson, step: str, project: Project) -> None:
    bar, projector = Slide("title-bar"), lesson.projector_for(project)
    steps = [
        bar.button(
            str(number),
            partial(lesson.go_to, key),
            hint=f"Step {number}: {title}",
            pressed=key == step,
        )
        for number, (key, title) in enumerate(STEPS.items(), start=1)
    ]
    *_, last = STEPS
    bar.hidden_key("Previous step", partial(lesson.turn, -1), "PageUp [", fallback="ArrowLeft")
    bar.hidden_key("On a step", partial(lesson.turn, 1), fallback="ArrowRight")
    onward = bar.button("Next step", partial(lesson.turn, 1), "PageDown ]", enabled=step != last)
    title = projector.journal.settings().looking_for if step == "pick" else _TITLES[step]
    # Reset asks nothing first, so it can be undone.
    reset = bar.button("Reset", partial(lesson.reset, projector), "R")
    back = _bring_back(bar, lesson, projector)
    bar.show(title_bar(title, *steps, onward, reset, back, bar.full_screen()))


def _bring_back(bar: Slide, lesson: Lesson, projector: Projector) -> str:
    work, enabled = partial(lesson.bring_back, projector), lesson.can_bring_back(projector)
    return bar.button("Bring back", work, "Y", enabled=enabled)

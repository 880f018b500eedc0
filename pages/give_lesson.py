"""Give a lesson: six guided steps, each on one screen."""

from functools import partial

import streamlit as st

from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.lesson import LAST_GRIDS, LAST_RULE_AS_SEEN, STEPS, Lesson
from subsetlab.core.teaching.resources import shared_resources
from subsetlab.core.teaching.walkthrough import last_submitted
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching import race_slides
from subsetlab.pages.widgets.teaching.class_picks import (
    class_picks,
    is_setting_up,
    set_up_screen,
    toggle_set_up,
)
from subsetlab.pages.widgets.teaching.lesson_slides import guess_the_rule, shortcut_screen
from subsetlab.pages.widgets.teaching.markup import box, text, title_bar
from subsetlab.pages.widgets.teaching.picnic_slides import picnic_screen
from subsetlab.pages.widgets.teaching.slide import Slide, kept, slide_page
from subsetlab.pages.widgets.teaching.solver_view import submitted_screen, toy_screen

_TITLES = {
    "picnic": "Pack a picnic",
    "inside": "What did that click do?",
    "guess": "Guess the rule",
    "shortcut": "Did it learn what we meant?",
    "depends": "When the pick depends on the rest",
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
        elif step == "inside":
            slide.show(_inside(slide, lesson, project))
        elif step == "guess":
            guess_the_rule(slide, lesson.game, lesson.faces.collection)
        elif step == "shortcut":
            slide.show(shortcut_screen(slide, lesson))
        else:
            slide.show(_depends(slide, lesson))
    lesson.train_ahead()


def _set_up(lesson: Lesson, project: Project) -> None:
    # One slide holds the bar and the form, so that a typed question is heard before Done.
    bar = Slide("title-bar")
    done = bar.button("Done", toggle_set_up, "Escape Q", primary=True)
    bar.show(title_bar("Set up the question", done) + set_up_screen(bar, lesson, project))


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
    bar.key("Previous step", partial(lesson.turn, -1), "PageUp [")
    bar.fallback_key("Back a step", partial(lesson.turn, -1), "ArrowLeft")
    bar.fallback_key("On a step", partial(lesson.turn, 1), "ArrowRight")
    onward = bar.button("Next step", partial(lesson.turn, 1), "PageDown ]", enabled=step != last)
    title = projector.journal.settings().looking_for if step == "pick" else _TITLES[step]
    # Reset asks nothing first, so it can be undone.
    reset = bar.button("Reset", partial(lesson.reset, projector), "R")
    can_bring_back = lesson.can_bring_back(projector)
    back = bar.button(
        "Bring back", partial(lesson.bring_back, projector), "Y", enabled=can_bring_back
    )
    bar.show(title_bar(title, *steps, onward, reset, back, bar.full_screen()))


def _inside(slide: Slide, lesson: Lesson, project: Project) -> str:
    """The class's last grid, or the toy where there is none or the lecturer prefers it."""
    submitted = last_submitted({"step 2": lesson.projector_for(project).labeller})
    occasion = lesson.game.token
    if submitted is None:
        return toy_screen(
            slide, occasion, [text("A toy, until step 2 has an answered grid", "small")]
        )
    views = kept("inside", occasion, lambda: ["Our last grid", "A toy in the plane"])
    switch = [slide.button(views[1], views.reverse, "T", name="Other view")]
    if views[0] == "Our last grid":
        return submitted_screen(slide, submitted, switch)
    return toy_screen(slide, occasion, switch)


def _depends(slide: Slide, lesson: Lesson) -> str:
    job, race = lesson.rivals, lesson.race
    if job.result is None:
        if not job.error:
            slide.after(500)
        words = job.error or f"Both models are learning from {LAST_GRIDS} simulated grids."
        return box("screen", race_slides.rule_line(LAST_RULE_AS_SEEN), text(words, "h2", "card"))
    each = ", ".join(f"{scored.title} {scored.f1:.0%}" for scored in job.result)
    scores = (
        f"After {LAST_GRIDS} grids, mean F1 on new people: {each}, "
        f"pick everything {race.everything:.0%}, chance {race.chance:.0%}."
    )
    return box(
        "screen",
        box("", race_slides.rule_line(LAST_RULE_AS_SEEN), text(scores, "p", "muted")),
        race_slides.swap_picture(slide, lesson.swaps, job.result),
    )

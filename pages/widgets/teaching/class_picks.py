"""The class picks, with the model's prediction on the tiles and its curve beside them."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.projector import Projector
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.label_grid import label_grid
from subsetlab.pages.widgets.line_chart import GREY, Series, line_chart
from subsetlab.pages.widgets.picker import Look
from subsetlab.pages.widgets.teaching.markup import box, figure, tally, text
from subsetlab.pages.widgets.teaching.slide import Slide, announce
from subsetlab.pages.widgets.text import empty_state

# The room taken by the menu, the title bar and the picker's own buttons, which may wrap.
RESERVE = 290


def picker_and_panel() -> tuple[DeltaGenerator, DeltaGenerator]:
    row = st.container(horizontal=True, gap="medium")
    return row.container(key="picking"), row.container(key="beside")


def class_picks(projector: Projector) -> None:
    grid = projector.current()
    if grid is None:
        empty_state("No images to show yet", "Wait until they are read, or use the drawn faces.")
        return
    picking, beside = picker_and_panel()
    with picking:
        look = Look(reserve=RESERVE, large=True, numbered=True)
        label_grid(projector.labeller, grid, key="class-grid", look=look)
    with beside:
        slide = Slide("class-panel")
        slide.show(box("screen", _progress(projector), _fallbacks(slide, projector)))


def _progress(projector: Projector) -> str:
    run, curve = projector.run(), projector.curve()
    if last := projector.last_scored():
        detail = tally(last.grid.picked, last.grid.deal.predicted)
        title = "F1 on the last grid" if last.on_main_curve else "F1, with its stars accepted"
        latest = figure(last.score("f1"), title, detail, "svmos")
    else:
        latest = figure(None, "No score yet", "Scores start with the second grid", "svmos")
    learnt = f"predicts, from {counted(len(run.examples), 'grid')}"
    rehearsal = f"Simulated rehearsal: {counted(run.simulated, 'grid')}"
    series = [
        Series("SVM_OS", curve.scores, "var(--svmos)", x=curve.steps),
        Series("Pick everything", curve.everything, GREY, "dashed", x=curve.steps),
        Series("Chance", curve.random, GREY, "dotted", x=curve.steps),
    ]
    return box(
        "card column fill",
        text(f"SVM_OS {learnt if run.examples else 'knows nothing yet'}", "h3"),
        text(rehearsal, "p", "flag") * bool(run.simulated),
        latest,
        line_chart(series, "F1 by grid", x_range=(1, 6)),
        text(" ".join(projector.labeller.collection.credits), "small"),
    )


def _fallbacks(slide: Slide, projector: Projector) -> str:
    can_save = bool(projector.journal.answered())
    can_load = projector.has_rehearsal or projector.faces is not None
    return box(
        "buttons",
        slide.button("Keep rehearsal", partial(_keep, projector), "K", enabled=can_save),
        slide.button("Load rehearsal", projector.load_rehearsal, "L", enabled=can_load),
    )


def _keep(projector: Projector) -> None:
    projector.save_rehearsal()
    announce("Kept as your rehearsal. L loads it, even after a reset or a restart.")


def reset_buttons(slide: Slide, owner: Projector | Lesson) -> list[str]:
    """Reset asks nothing first, so it can be undone."""
    return [
        slide.button("Reset", owner.reset, "R"),
        slide.button("Bring back", owner.bring_back, "Y", enabled=owner.can_bring_back),
    ]

"""The class picks, with the model's prediction on the tiles and its curve beside them."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from subsetlab.core.learners.predictor import TITLES
from subsetlab.core.workflows import curves
from subsetlab.core.workflows.teaching.faces import everything_f1
from subsetlab.core.workflows.teaching.projector import Projector
from subsetlab.core.workflows.wording import counted
from subsetlab.pages.widgets.label_grid import label_grid
from subsetlab.pages.widgets.line_chart import GREY, Series, line_chart
from subsetlab.pages.widgets.picker import Look
from subsetlab.pages.widgets.teaching.markup import box, figure, tally, text
from subsetlab.pages.widgets.teaching.slide import Slide, Work, announce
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
    points, simulated = curves.points(projector.journal), projector.run().simulated
    scores = [point.score("f1") for point in points]
    if points:
        last = points[-1].grid
        latest = figure(
            scores[-1], "F1 on the last grid", tally(last.picked, last.deal.predicted), "svmos"
        )
        speaker = f"{TITLES['svmos']} predicts, from {counted(len(points), 'grid')}"
    else:
        latest = figure(None, "No grid answered yet", "Each is scored before it is learnt", "svmos")
        speaker = f"{TITLES['svmos']} knows nothing yet"
    series = [
        Series(TITLES["svmos"], scores, "var(--svmos)"),
        Series(
            "Pick everything", [everything_f1([p.grid.example]) for p in points], GREY, "dashed"
        ),
    ]
    return box(
        "card column fill",
        text(speaker, "h3"),
        text(f"Simulated rehearsal: {counted(simulated, 'grid')}", "p", "flag") * bool(simulated),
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


def reset_buttons(slide: Slide, projector: Projector, reset: Work) -> list[str]:
    """Reset asks nothing first, so it can be undone."""
    return [
        slide.button("Reset", reset, "R"),
        slide.button("Bring back", projector.bring_back, "Y", enabled=projector.can_bring_back),
    ]

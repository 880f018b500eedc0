"""Setting the class its next task."""

import streamlit as st

from subsetlab.core.learners.live import LEARNERS
from subsetlab.core.storage.class_folder import Round
from subsetlab.core.storage.settings import MAX_PROMPT, MIN_GRID
from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.core.workflows.classroom.board import SUGGESTED_RULES
from subsetlab.core.workflows.classroom.images import pictures_of
from subsetlab.core.workflows.classroom.room import MAX_CLASS_GRID, MAX_RULES, MAX_SEED
from subsetlab.pages.widgets.classroom.powers import as_lecturer, lecturers_class
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import flash, literal, notice, plain


def round_form() -> None:
    room, project = lecturers_class().room, current_project()
    now = room.round
    task, grids = st.columns(2, border=True)
    with task:
        st.subheader("The task", anchor=False)
        prompt = st.text_input("Prompt", now.prompt, max_chars=MAX_PROMPT)
        rules = st.multiselect(
            "Or deal each student one of these rules",
            list(dict.fromkeys([*SUGGESTED_RULES, *now.rules])),
            now.rules,
            max_selections=MAX_RULES,
            accept_new_options=True,
            placeholder="Choose rules, or type your own",
        )
        sources = {False: "Drawn faces", True: f"The open project: {literal(project.title)}"}
        own = st.radio("Images", sources, int(bool(now.pictures)), format_func=sources.__getitem__)
        if own and not project.collection.drawn:
            notice(
                "Every student's phone will receive these images. Use photographs of people only "
                "with their consent, and with a prompt that does not judge them.",
                "warning",
            )
    with grids:
        st.subheader("The grids", anchor=False)
        same = st.toggle("The same grids for everyone, with positions shuffled", now.same_grids)
        with st.container(horizontal=True):
            grid_size = st.number_input("Images in a grid", MIN_GRID, MAX_CLASS_GRID, now.grid_size)
            seed = st.number_input("Seed", 0, MAX_SEED, now.seed)
        learners = list(LEARNERS)
        learner = st.selectbox(
            "Learner",
            learners,
            learners.index(now.learner),
            format_func=LEARNERS.__getitem__,
            help="Automatic can learn rules that depend on the rest of the grid, and works this "
            "computer harder.",
        )

    def start(classroom: Classroom) -> None:
        pictures = pictures_of(current_project()) if own else None
        classroom.room.start_round(
            Round(seed, prompt, tuple(rules), same, grid_size, learner, pictures)
        )
        flash(f"Round {len(classroom.room.plan.rounds)} has begun.", "success")

    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Start the round", type="primary", icon=":material/play_arrow:")
        plain("Every model starts afresh. Earlier rounds stay, for export.", muted=True)
    # Not a callback, which would miss a prompt typed just before the press.
    if pressed:
        as_lecturer(start)()
        st.rerun()

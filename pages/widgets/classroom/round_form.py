"""The form that sets the class its next round."""

import streamlit as st

from subsetlab.core.classroom.board import SUGGESTED_RULES
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.images import download_notice, pictures_of
from subsetlab.core.classroom.room import Room, new_seed, whole_number
from subsetlab.core.labelling.labeller import learner_titles
from subsetlab.pages.widgets.classroom.lecturer import as_lecturer, lecturers_room
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import flash, literal, notice, plain


def round_form() -> None:
    room, project = lecturers_room(), current_project()
    now = next((task for task in room.plan.rounds[::-1] if not task.study), Round())
    task, grids = st.columns(2, border=True)
    with task:
        st.subheader("The task", anchor=False)
        prompt = st.text_input("Prompt", now.prompt)
        with st.expander("Or give each student one of several rules", bool(now.rules)):
            with st.container(gap=None):
                rules = [rule for rule in SUGGESTED_RULES if st.checkbox(rule, rule in now.rules)]
            written = "\n".join(rule for rule in now.rules if rule not in SUGGESTED_RULES)
            rules += st.text_area("Rules of your own, one on each line", written).splitlines()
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
            grid_size = st.text_input("Images in a grid", str(now.grid_size))
            seed = st.text_input(
                "Seed",
                placeholder="A new one",
                help=f"Leave it empty for new grids. This round's seed is {room.round.seed}.",
                # A new key empties it for each round.
                key=f"class-seed-{len(room.plan.rounds)}-{room.round.seed}",
            )
        titles = learner_titles()
        learner = st.selectbox(
            "Learner",
            titles,
            [*titles].index(now.learner) if now.learner in titles else 0,
            format_func=titles.__getitem__,
            help="With Automatic and no rules, each student's model starts from the class's.",
        )
        words = st.text_input(
            "Words that every model starts from",
            now.words,
            placeholder="None: models learn from picks alone",
            help="Such as “smiling, no sunglasses”. They star the first grid, and raise the early "
            "scores. The prompt and the rules are never read by a model.",
        )
        if download := download_notice(words):
            notice(download)

    def start(room: Room) -> None:
        number = whole_number(seed, "The seed") if seed.strip() else new_seed()
        size = whole_number(grid_size, "The number of images in a grid")
        pictures = pictures_of(current_project()) if own else None
        task = Round(number, prompt, tuple(rules), same, size, learner, pictures, words=words)
        room.start_round(task, any_seed=not seed.strip())
        flash(f"Round {len(room.plan.rounds)} has begun.", "success")

    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Start the round", type="primary", icon=":material/play_arrow:")
        plain("Every model starts afresh. Earlier rounds stay, for export.", muted=True)
    # Not a callback, which would miss a prompt typed just before the press.
    if pressed:
        with st.spinner("Starting the round", show_time=True):
            as_lecturer(start)()
        st.rerun()

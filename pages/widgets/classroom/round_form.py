"""Setting the class its next task: a round from a form, or a study from its file."""

import streamlit as st

from subsetlab.core.classroom.board import SUGGESTED_RULES
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.images import pictures_of
from subsetlab.core.classroom.room import MAX_RULES, Room, new_seed, whole_number
from subsetlab.core.classroom.study_file import study_text
from subsetlab.core.labelling.labeller import learner_titles
from subsetlab.pages.widgets.classroom.lecturer import as_lecturer, lecturers_room
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.text import asset, flash, literal, notice, plain


def round_form() -> None:
    room, project = lecturers_room(), current_project()
    now = next((task for task in room.plan.rounds[::-1] if not task.study), Round())
    task, grids = st.columns(2, border=True)
    with task:
        st.subheader("The task", anchor=False)
        prompt = st.text_input("Prompt", now.prompt)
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

    def start(room: Room) -> None:
        number = whole_number(seed, "The seed") if seed.strip() else new_seed()
        size = whole_number(grid_size, "The number of images in a grid")
        pictures = pictures_of(current_project()) if own else None
        room.start_round(Round(number, prompt, tuple(rules), same, size, learner, pictures))
        flash(f"Round {len(room.plan.rounds)} has begun.", "success")

    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Start the round", type="primary", icon=":material/play_arrow:")
        plain("Every model starts afresh. Earlier rounds stay, for export.", muted=True)
    # Not a callback, which would miss a prompt typed just before the press.
    if pressed:
        as_lecturer(start)()
        st.rerun()


def study_form() -> None:
    room = lecturers_room()
    last = next((task.study for task in room.plan.rounds[::-1] if task.study), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        plain("A study is this one file. Edit it here, or open one that another lab sent.", True)
        opened = st.file_uploader(
            "Study file", ["toml", "txt"], max_upload_size=1, label_visibility="collapsed"
        )
    source = last.source if last else asset("classroom/study.toml")
    source = study_text(opened.getvalue(), opened.name) if opened else source
    source = st.text_area("The study", source, 420, label_visibility="collapsed")

    def start(room: Room) -> None:
        room.start_study(source)
        begun = f"round {len(room.plan.rounds)}, with {len(room.images.items)} images"
        flash(f"The study has begun, as {begun}. Join has its link.", "success")

    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button("Start the study", type="primary", icon=":material/play_arrow:")
        st.download_button("Save the file", source, "study.toml", icon=":material/download:")
        if room.round.study and room.students:
            plain("Starting again makes everyone begin anew. Their answers so far stay.", True)
    if pressed:
        as_lecturer(start)()
        st.rerun()

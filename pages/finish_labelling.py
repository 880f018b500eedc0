"""Finish labelling: how many are left, checks on the labels, and labels out and in."""

import streamlit as st

from subsetlab.core.charts import Series
from subsetlab.core.labelling import reviewing
from subsetlab.core.labelling.audit import CONFIDENCES, GOALS
from subsetlab.core.labelling.label_export import labels_among, name_of, named_questions
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.labels import Estimated, Labels, finds_by_grid, label_collection
from subsetlab.core.labelling.project import Project
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.background import collection_status
from subsetlab.pages.widgets.charts import PURPLE, line_chart, show_chart
from subsetlab.pages.widgets.finding import audit_progress, remaining_words
from subsetlab.pages.widgets.first_steps import go_to_label
from subsetlab.pages.widgets.label_files import labels_in, labels_out, overlap_choice
from subsetlab.pages.widgets.picker import Action, GridView, Look, picker
from subsetlab.pages.widgets.session import current_project, current_workspace, switch_project
from subsetlab.pages.widgets.text import (
    action,
    empty_state,
    errors_shown,
    heading,
    notice,
    on_new_value,
    plain,
    section,
)

_VIEWS = ("Am I done?", "Accept in bulk", "Second look", "Labels out", "Labels in")


def show() -> None:
    project = current_project()
    labeller, questions = project.labeller, named_questions(current_workspace(), project)
    with st.container(horizontal=True, vertical_alignment="center"):
        heading("Finish labelling", "A label for every image, and how far to trust it.")
        if len(questions) > 1:
            _question_choice(project, questions)
    view = st.pills(
        "Show", _VIEWS, default=_VIEWS[0], required=True, label_visibility="collapsed", wrap=True
    )
    with st.container():
        collection_status(project.collection, labeller.settings.features)
        if view in ("Accept in bulk", "Labels out"):
            overlap_choice(questions)
    if view == "Labels in":
        labels_in(project, questions)
    elif view == "Labels out" and any(one.journal.answered() for one in questions.values()):
        labels_out(project, questions)
    elif not project.journal.answered():
        empty_state("No labels yet", "Find the matches grid by grid, or start from Labels in.")
        with st.container(horizontal_alignment="center"):
            _find_button(labeller, "Find every one")
    elif view == "Accept in bulk":
        if labels := labels_among(questions, project):
            _accept(labeller, labels)
    elif own := label_collection(labeller):
        if view == "Second look":
            _second_look(labeller, own)
            return
        cards = st.grid(2, min_column_width=320, border=True)
        with cards.container():
            _finds(project, own)
        with cards.container(), errors_shown():
            _audit(labeller, own)


def _question_choice(project: Project, questions: dict[str, Project]) -> None:
    name = name_of(project, questions)
    key = f"results.question.{project.folder}.{name}"
    switch = on_new_value(key, name, lambda new: switch_project(questions[new].folder))
    at = list(questions).index(name)
    st.selectbox("Question", questions, at, key=key, on_change=switch, width=260)


def _find_button(labeller: Labeller, words: str) -> None:
    if st.button(words, icon=":material/search:"):
        labeller.change_settings(sampler="likeliest")
        go_to_label()


def _finds(project: Project, labels: Estimated) -> None:
    unseen = project.collection.count - int(labels.by_person.sum())
    if not unseen:
        section(f"{labels.found:,} found", "You have seen every image.")
    else:
        section(
            f"{labels.found:,} found",
            f"Among the {counted(unseen, 'image')} not seen: {remaining_words(labels)}. That is "
            "the model's estimate and its 90% range. It cannot count a kind of match that it has "
            "never met; a check can.",
        )
    numbers, found = finds_by_grid(project.journal.answered())
    curve = Series("Found", [numbers[0] - 1, *numbers], [0, *found], colour=PURPLE)
    figure = line_chart([curve], x_range=(numbers[0] - 1, numbers[0] + 2), percent=False)
    show_chart(figure, "finds", "Matches found, by grid")
    if unseen:
        _find_button(project.labeller, "Find more")


def _audit(labeller: Labeller, labels: Labels) -> None:
    section("Check the rest", "You label a random sample of what the model decided, with no stars.")
    audit = labeller.audit()
    if audit and audit.running:
        audit_progress(labeller, audit)
        if st.button("Go on checking", type="primary"):
            go_to_label()
        return
    if audit and not audit.waiting:
        st.code(audit.sentence(), None, wrap_lines=True)
        if not audit.current:
            notice("The labels have changed since, so this describes earlier ones.", "warning")
        elif audit.mistakes:
            notice("The model learns from these mistakes as soon as you go on finding.")
    elif audit and not audit.stopped:
        notice("The last check ended unfinished, because the labels changed.", "warning")
    if not labels.by_model.any():
        plain("No image is left for the model to decide.")
        return
    goal = st.radio("Show that at least", GOALS, format_func=GOALS.__getitem__)
    confidence = st.segmented_control(
        "With a confidence of", CONFIDENCES, default=95, required=True, format_func="{}%".format
    )
    size = reviewing.audit_size(labeller, goal, confidence)
    grids = -(-size // labeller.settings.grid_size)
    plain(
        f"That takes {counted(grids, 'grid')} ({counted(size, 'image')}). Each mistake that you "
        "find weakens the claim."
    )
    if st.button("Check the rest", type="primary", icon=":material/fact_check:"):
        reviewing.start_audit(labeller, goal, confidence)
        go_to_label()


def _accept(labeller: Labeller, labels: Labels) -> None:
    page = reviewing.sure_matches(labeller, labels)
    words = f"The model is sure of {page.total:,} more. Untick its mistakes."
    _review(labeller, page, words, "Accept", "The model is sure of no more matches")


def _second_look(labeller: Labeller, labels: Labels) -> None:
    page = reviewing.doubted(labeller, labels)
    words = (
        f"The model strongly doubts {page.total:,} of your labels. Ticks are as you left them: "
        "change those that were slips."
    )
    _review(labeller, page, words, "Save", "The model doubts none of your labels")


def _review(labeller: Labeller, page: reviewing.Page, words: str, verb: str, empty: str) -> None:
    def act(done: Action) -> None:
        if done.kind == "submit":
            reviewing.submit(labeller, page, done.token, done.positions)
        elif done.kind == "undo":
            reviewing.undo(labeller, done.token)

    if not page.items:
        empty_state(empty, "Under Am I done? you can find more, or check the rest.")
        if reviewing.can_undo(labeller):
            with st.container(horizontal_alignment="center"):
                st.button(
                    "Undo the last page", on_click=action(reviewing.undo, labeller, page.token)
                )
        return
    plain(words)
    view = GridView(
        labeller.collection,
        page.items,
        token=page.token,
        picked=page.ticked,
        controls=["undo"] * reviewing.can_undo(labeller),
        look=Look(verb=verb, reserve=340),
    )
    picker(view, "review", act)

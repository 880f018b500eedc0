"""Demo: a simulated user labels, and SVM_OS races the set-aware learner."""

from functools import partial

import streamlit as st

from subsetlab.core.workflows.project import Project
from subsetlab.core.workflows.teaching.demo import (
    MAX_GRIDS,
    MAX_SEED,
    RULES,
    SET_AWARE,
    Playback,
    Race,
    SwapGrid,
    shared_race,
)
from subsetlab.core.workflows.teaching.faces import Faces
from subsetlab.core.workflows.teaching.resources import has_photographs, shared_resources
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching import demo_slides, markup
from subsetlab.pages.widgets.teaching.markup import box, text
from subsetlab.pages.widgets.teaching.slide import Slide, chosen_view, kept, slide_page
from subsetlab.pages.widgets.text import notice, plain

_VIEWS = {"race": "The race", "swap": "Swap faces", "findings": "Explanations"}
_DRAWN, _CMU = "Drawn faces", "CMU photographs"
_LEAP = 100
_PLAY_MS, _WAIT_MS = 900, 250


def show() -> None:
    project = current_project()
    with slide_page():
        rule, source, seed = _choices(project)
        if faces := _faces(project, source):
            _watch(shared_race(faces, RULES[rule], seed, SET_AWARE))


def _choices(project: Project) -> tuple[str, str, int]:
    """Kept in the address, so that a link or a refresh gives the same run."""
    with st.container(key="demo-controls", horizontal=True, vertical_alignment="center"):
        st.title("Demo", anchor=False)
        rule = st.selectbox(
            "Rule", RULES, key="rule", bind="query-params", width=260, label_visibility="collapsed"
        )
        source = _DRAWN
        if has_photographs(project):
            source = st.selectbox(
                "Faces",
                [_DRAWN, _CMU],
                key="faces",
                bind="query-params",
                width=190,
                label_visibility="collapsed",
            )
        with st.container(
            horizontal=True, vertical_alignment="center", width="content", gap="xsmall"
        ):
            st.text("Seed")
            seed = st.number_input(
                "Seed",
                0,
                MAX_SEED,
                key="seed",
                bind="query-params",
                width=140,
                label_visibility="collapsed",
            )
    return rule, source, seed


def _faces(project: Project, source: str) -> Faces | None:
    if source == _DRAWN:
        with st.spinner("Getting the faces ready"):
            return shared_resources().drawn()
    job = shared_resources().photographs(project)
    job.wait(1)
    if job.error:
        notice(job.error, "error")
        st.button("Try again", on_click=shared_resources().retry_photographs)
    elif job.result is None:
        job_progress(job, "demo-photographs")
        plain("This is done once. subsetlab prepare does it ahead of a class.", muted=True)
    return job.result


def _watch(race: Race) -> None:
    playback = _playback(race)
    slide = Slide(f"demo-{race.rule.key}")  # mounted anew, it takes the keyboard from the list
    view, views = chosen_view(slide, _VIEWS)
    if view == "swap":
        swaps = kept("swap-grid", race, partial(SwapGrid, race))
        picture = demo_slides.swap_picture(slide, swaps, playback.pair)
    elif view == "findings":
        picture = demo_slides.findings_picture(playback)
    else:
        picture = demo_slides.race_picture(slide, playback)
    if playback.moving:
        slide.after(_WAIT_MS if playback.behind else _PLAY_MS, playback.tick)
    facts = f"Features: {race.faces.features_title}. {' '.join(race.faces.collection.credits)}"
    transport = _transport(slide, playback, arrows=view != "swap")
    slide.show(
        box(
            "screen",
            demo_slides.rule_line(race.rule.description),
            picture,
            markup.controls(transport, views),
            text(facts, "small"),
        )
    )


def _playback(race: Race) -> Playback:
    earlier: Playback | None = st.session_state.get("playback")
    if earlier and earlier.race is race:
        return earlier
    if earlier:
        earlier.pause()  # or its training would slow the new race down
    st.session_state["playback"] = playback = Playback(race)
    return playback


def _transport(slide: Slide, playback: Playback, arrows: bool) -> list[str]:
    at, more = playback.at, playback.at < MAX_GRIDS
    status = f"Training: {at} of {playback.target} grids" if playback.behind else f"Grid {at}"
    return [
        slide.button(
            "Pause" if playback.moving else "Play",
            playback.toggle,
            "Space",
            name="Play",
            primary=True,
            enabled=more,
        ),
        slide.button(
            "Step", partial(playback.step, 1), "Enter" + " ArrowRight" * arrows, enabled=more
        ),
        slide.button("Back", partial(playback.step, -1), "ArrowLeft" * arrows, enabled=at > 0),
        slide.button(f"Run {_LEAP} ahead", partial(playback.step, _LEAP), "A", enabled=more),
        slide.button("Restart", partial(playback.step, -MAX_GRIDS), "R", enabled=at > 0),
        text(playback.error or status, "span", "muted status"),
    ]

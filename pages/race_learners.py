"""Race two learners: a simulated user labels, and SVM_OS races another learner."""

from collections.abc import Iterable
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from subsetlab.core.errors import InputError
from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.race import (
    MAX_GRIDS,
    MAX_SEED,
    RULES,
    Playback,
    Race,
    SwapGrid,
    own_rule,
    rivals,
    shared_race,
    traits,
)
from subsetlab.core.teaching.resources import has_photographs, shared_resources
from subsetlab.pages.widgets.background import job_progress
from subsetlab.pages.widgets.session import current_project
from subsetlab.pages.widgets.teaching import markup, race_slides
from subsetlab.pages.widgets.teaching.markup import box, text
from subsetlab.pages.widgets.teaching.slide import Slide, chosen_view, kept, slide_page
from subsetlab.pages.widgets.text import notice, plain

_VIEWS = {"race": "Curves", "swap": "Swap faces", "findings": "Explanations"}
_DRAWN, _CMU = "Drawn faces", "CMU photographs"
_OWN = "Your own rule"
_PARTS = {
    "pick": "Pick those",
    "these": "But only if those",
    "those": "outnumber those",
    "otherwise": "Otherwise, pick those",
}
_LEAP = 100
_PLAY_MS, _WAIT_MS = 900, 250


def show() -> None:
    """Every choice is kept in the address, so that a link or a refresh gives the same run."""
    project = current_project()
    with slide_page():
        with st.container(key="demo-controls", horizontal=True, vertical_alignment="center"):
            st.title("Race", anchor=False)
            title = _choose("Rule", [*RULES, _OWN], 250)
            composer = st.container(width="content") if title == _OWN else None
            names = {f"Against {title}": name for name, title in rivals().items()}
            rival = names[_choose("Rival", names, 240)]
            source = _choose("Faces", [_DRAWN, _CMU], 175) if has_photographs(project) else _DRAWN
            seed = _seed()
        if not (faces := _faces(project, source)):
            return
        try:
            rule = own_rule(faces, _compose(composer, faces)) if composer else RULES[title]
        except InputError as error:
            notice(str(error))
        else:
            _watch(shared_race(faces, rule, seed, rival), f"demo-{title}-{rival}")


def _choose(label: str, options: Iterable[str], width: int) -> str:
    return st.selectbox(
        label,
        list(options),
        key=label.lower(),
        bind="query-params",
        width=width,
        label_visibility="collapsed",
    )


def _seed() -> int:
    with st.container(horizontal=True, vertical_alignment="center", width="content", gap="xsmall"):
        st.text("Seed")
        return st.number_input(
            "Seed",
            0,
            MAX_SEED,
            key="seed",
            bind="query-params",
            width=100,
            label_visibility="collapsed",
        )


def _compose(place: DeltaGenerator, faces: Faces) -> dict[str, list[str]]:
    with place.popover("Compose", type="primary", icon=":material/edit:"):
        plain("A face must fit every attribute that you name, in any of its values.", muted=True)
        return {
            part: st.multiselect(
                label,
                traits(faces),
                default=["in sunglasses"] if part == "pick" else None,
                key=part,
                bind="query-params",
                placeholder="Choose" if part == "pick" else "Optional",
                select_all=False,
            )
            for part, label in _PARTS.items()
        }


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


def _watch(race: Race, key: str) -> None:
    playback = _playback(race)
    slide = Slide(key)  # mounted anew, it takes the keyboard from the list
    view, views = chosen_view(slide, _VIEWS)
    if view == "swap":
        swaps = kept("swap-grid", race, partial(SwapGrid, race))
        picture = race_slides.swap_picture(slide, swaps, playback.pair)
    elif view == "findings":
        picture = race_slides.findings_picture(playback)
    else:
        picture = race_slides.race_picture(slide, playback)
    if playback.moving:
        slide.after(_WAIT_MS if playback.behind else _PLAY_MS, playback.tick)
    facts = f"Features: {race.faces.features_title}. {' '.join(race.faces.collection.credits)}"
    transport = _transport(slide, playback, arrows=view != "swap")
    slide.show(
        box(
            "screen",
            race_slides.rule_line(race.rule.description),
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

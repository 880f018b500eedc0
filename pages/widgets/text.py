"""Text that stays text. Most Streamlit elements render Markdown; these never do."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from html import escape
from typing import Literal

import streamlit as st

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.paths import ASSETS

Tone = Literal["info", "success", "warning", "error"]


@cache
def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def stylesheet(name: str) -> None:
    st.html(f"<style>{asset(name)}</style>")


def script(name: str) -> None:
    st.html(f"<script>{asset(name)}</script>", unsafe_allow_javascript=True)


def plain(text: str, muted: bool = False) -> None:
    st.html(f'<p class="sl-text{" sl-muted" if muted else ""}">{escape(text)}</p>')


def notice(text: str, tone: Tone = "info") -> None:
    role = "alert" if tone == "error" else "status"
    st.html(f'<p class="sl-notice {tone}" role="{role}">{escape(text)}</p>')


def literal(text: str) -> str:
    """Text for a widget's label, where only Markdown can go."""
    # The word joiner keeps bare addresses from becoming links, and :name: from becoming a picture.
    return re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"\u2060\\{mark[0]}", text)


def heading(title: str, purpose: str) -> None:
    with st.container(gap=None):
        st.title(title, anchor=False)
        plain(purpose, muted=True)


def empty_state(title: str, advice: str) -> None:
    st.html(
        f'<div class="sl-empty"><strong>{escape(title)}</strong>'
        f'<p class="sl-muted">{escape(advice)}</p></div>'
    )


def section(title: str, explanation: str) -> None:
    with st.container(gap=None):
        st.subheader(title, anchor=False)
        plain(explanation, muted=True)


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show an error that is meant for the user in place, and carry on after the block."""
    try:
        yield
    except SubsetLabError as error:
        notice(str(error), "error")


@contextmanager
def errors_kept() -> Iterator[None]:
    """For callbacks, which cannot draw: the error appears at the top of the page."""
    try:
        yield
    except SubsetLabError as error:
        flash(str(error), "error")


def action(work: Callable[..., object], *arguments: object) -> Callable[[], None]:
    """A button's callback, whose error is shown to the user."""

    def run() -> None:
        with errors_kept():
            work(*arguments)

    return run


def on_new_value(key: str, shown: str, work: Callable[[str], object]) -> Callable[[], None]:
    """The callback of a widget whose key changes with what it shows.

    A late message from the browser still holds the widget that was replaced, and Streamlit takes
    that for a change.
    """

    def run() -> None:
        if (value := st.session_state.get(key, shown)) != shown:
            work(value)

    return action(run)


def flash(text: str, tone: Tone = "info") -> None:
    """Show a notice at the top of the next run."""
    st.session_state["flash"] = (text, tone)


def show_flash() -> None:
    if kept := st.session_state.pop("flash", None):
        notice(*kept)
    else:
        st.empty()  # holds the place, so that what follows is not mounted again

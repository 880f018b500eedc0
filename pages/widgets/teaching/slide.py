"""A screen of markup with controls in it, which fits a projector and answers to the keyboard."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from html import escape
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.teaching.lesson import LAST_BEATS, Lesson
from subsetlab.pages.widgets.text import asset, literal, stylesheet

Work = Callable[[], object]
Kept = TypeVar("Kept")
_KEY_CAPS = {"ArrowLeft": "←", "ArrowRight": "→", "Escape": "Esc", "PageDown": "PgDn"}


def slide_page() -> DeltaGenerator:
    """The container of a teaching page."""
    stylesheet("slide/page.css")
    return st.container(key="slides", gap="xsmall")


def chosen_view(slide: "Slide", views: dict[str, str]) -> tuple[str, list[str]]:
    """Which of a page's views the address asks for, and numbered buttons that change it."""
    asked = st.query_params.get("view", "")
    view = asked if asked in views else next(iter(views))
    return view, [
        slide.button(
            title, partial(st.query_params.update, view=key), str(number), pressed=key == view
        )
        for number, (key, title) in enumerate(views.items(), start=1)
    ]


def beat_buttons(slide: "Slide", lesson: Lesson, label: str = "Next") -> list[str]:
    """Forwards and back within a step of the lesson."""
    on, back, keys = partial(lesson.play, 1), partial(lesson.play, -1), "Enter ArrowRight Space"
    more = lesson.beat < LAST_BEATS[lesson.step]
    return [
        slide.button(label, on, keys, name="Next", primary=True, enabled=more),
        slide.button("Back", back, "ArrowLeft", enabled=lesson.beat > 0),
    ]


def announce(text: str) -> None:
    """A message that floats, so that nothing on the screen moves."""
    st.toast(literal(text))


def kept(name: str, subject: Hashable, make: Callable[[], Kept]) -> Kept:
    """This tab's own state, made anew when its subject changes."""
    if name not in st.session_state or st.session_state[name][0] != subject:
        st.session_state[name] = subject, make()
    return st.session_state[name][1]


class Slide:
    """Collects controls while the markup is written, then shows it.

    A control's work runs before the next rerun. Several may run in a row, so work must read
    the state when it runs, and not when the control is made. ``keys`` are parted by spaces.
    """

    def __init__(self, key: str) -> None:
        self._key = key
        self._work: dict[str, Work] = {}
        self._fields: dict[str, Callable[[str], object]] = {}
        self._tick_ms = 0
        self._hidden = ""

    def clickable(self, name: str, work: Work, keys: str = "", checked: bool | None = None) -> str:
        """The attributes that make any element a button, or with ``checked`` a checkbox."""
        role = 'role="button"'
        if checked is not None:
            role = f'role="checkbox" aria-checked="{str(checked).lower()}"'
        return f'{role} tabindex="0" {self._control(name, work, keys)}'

    def button(
        self,
        label: str,
        work: Work | None,
        keys: str = "",
        *,
        name: str = "",
        hint: str = "",
        primary: bool = False,
        pressed: bool | None = None,
        enabled: bool = True,
    ) -> str:
        """Give a ``name`` where the label changes. Work must be harmless when not ``enabled``."""
        attributes = [self._control(name or label, work, keys), 'class="primary"' * primary]
        if hint:
            attributes.append(f'aria-label="{escape(hint)}" title="{escape(hint)}"')
        if pressed is not None:
            attributes.append(f'aria-pressed="{str(pressed).lower()}"')
        if not enabled:
            attributes.append('aria-disabled="true"')
        first = keys.partition(" ")[0]
        cap = f'<kbd aria-hidden="true">{_KEY_CAPS.get(first, first)}</kbd>' if keys else ""
        return f'<button type="button" {" ".join(attributes)}>{escape(label)}{cap}</button>'

    def hidden_key(self, name: str, work: Work, keys: str = "", fallback: str = "") -> None:
        """A control with no button. ``fallback`` keys work only when nothing else takes them."""
        control = self._control(name, work, keys)
        self._hidden += f'<span hidden {control} data-fallback="{fallback}"></span>'

    def full_screen(self) -> str:
        """Its work is done in the browser, by slide.js."""
        return self.button("Full", None, "F", name="Full screen", hint="Full screen")

    def field(self, label: str, value: str, work: Callable[[str], object], limit: int) -> str:
        self._fields[label] = work
        name = escape(label)
        return (
            f'<input data-field="{name}" aria-label="{name}" placeholder="{name}" '
            f'value="{escape(value)}" maxlength="{limit}">'
        )

    def slider(
        self,
        label: str,
        options: Sequence[Kept],
        value: Kept,
        written: str,
        work: Callable[[Kept], object],
    ) -> str:
        """``work`` is given the option that is dragged to. ``written`` is the value in words."""
        self._fields[label] = lambda at: work(options[int(at)])
        name, written = escape(label), escape(written)
        return (
            f'<label class="slider"><span>{name}</span><input type="range" data-field="{name}" '
            f'aria-label="{name}" aria-valuetext="{written}" max="{len(options) - 1}" '
            f'value="{options.index(value)}"><b>{written}</b></label>'
        )

    def after(self, milliseconds: int, work: Work = lambda: None) -> None:
        """Do this and rerun, once the screen has been up so long."""
        self._tick_ms, self._work["tick"] = milliseconds, work

    def show(self, markup: str) -> None:
        component = st.components.v2.component(
            "subsetlab_slide",
            html='<div class="slide"></div>',
            css=asset("slide/slide.css"),
            js=asset("slide/chart.js") + asset("slide/slide.js"),
        )
        data = {"html": markup + self._hidden, "tickMs": self._tick_ms, "done": self._done}
        component(key=self._key, data=data, on_action_change=self._receive)

    def _control(self, name: str, work: Work | None, keys: str) -> str:
        if work:
            self._work[name] = work
        return f'data-do="{escape(name)}"' + (f' data-keys="{keys}"' if keys else "")

    @property
    def _done(self) -> tuple[str, int]:
        """Which slide in the browser was last heard from, and the last of its actions done."""
        return st.session_state.get(f"{self._key}.done", ("", 0))

    def _receive(self) -> None:
        message = st.session_state.get(self._key, {}).get("action")  # it may have left the page
        # Streamlit starts a rerun on a new thread, while the last may still be doing an action.
        with st.session_state.setdefault("slide.lock", threading.Lock()):
            for action in message["actions"] if message else ():
                sender, done = self._done
                if sender != message["id"] or action["number"] > done:
                    st.session_state[f"{self._key}.done"] = (message["id"], action["number"])
                    self._perform(action["name"], str(action["value"]))

    def _perform(self, name: str, value: str) -> None:
        try:
            if name in self._fields:
                self._fields[name](value)
            elif name in self._work:
                self._work[name]()
        except SubsetLabError as error:
            announce(str(error))

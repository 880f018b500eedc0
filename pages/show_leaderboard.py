"""Show a leaderboard: the results of ``subsetlab leaderboard``. It runs nobody's file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from html import escape

import streamlit as st

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.teaching.leaderboard import Row, last_results, read_results
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.session import current_workspace
from subsetlab.pages.widgets.teaching.markup import box, controls, text, title_bar
from subsetlab.pages.widgets.teaching.slide import Slide, kept, slide_page

_PER_SCREEN = 10
_COLOURS = {"SVM_OS": "svmos", "Automatic": "setaware"}


@dataclass
class _View:
    """What this tab shows."""

    page: int = 0
    file_names: bool = False
    choosing: bool = False  # another results file
    upload: tuple[str, bytes] | None = None

    def toggle(self, name: str) -> None:
        setattr(self, name, not getattr(self, name))

    def keep_upload(self) -> None:
        if file := st.session_state.get("leaderboard.upload"):
            self.upload, self.page, self.choosing = (file.name, file.getvalue()), 0, False


def show() -> None:
    current_workspace()
    view = kept("leaderboard", None, _View)
    with slide_page():
        bar, slide = Slide("title-bar"), Slide("leaderboard-screen")
        name, choose = partial(view.toggle, "file_names"), partial(view.toggle, "choosing")
        names = bar.button("File names", name, "N", pressed=view.file_names)
        other = bar.button("Open results", choose, "O", pressed=view.choosing)
        bar.show(title_bar("Leaderboard", names, other, bar.full_screen()))
        if view.choosing:
            label = "A CSV file that subsetlab leaderboard wrote"
            st.file_uploader(label, "csv", key="leaderboard.upload", on_change=view.keep_upload)
        elif source := view.upload or last_results():
            try:
                slide.show(_board(slide, view, read_results(source)))
            except SubsetLabError as error:
                slide.show(_advice(str(error)))
        else:
            slide.show(_advice("No results yet"))


def _advice(trouble: str) -> str:
    advice = (
        text(trouble, "h2"),
        text("Put your students' learner files in a folder, and run this in a terminal:"),
        text("subsetlab leaderboard FOLDER --out results.csv", "code"),
        text("It runs each file as a program, so read them first. Then reload this page."),
    )
    return box("screen", box("card column", *advice))


def _board(slide: Slide, view: _View, rows: Sequence[Row]) -> str:
    marks = [row for row in rows if not row.file and row.f1 is not None]
    files = [row for row in rows if row.file]
    last = max(0, math.ceil(len(files) / _PER_SCREEN) - 1)
    at = view.page = min(view.page, last)

    def turn(step: int) -> None:
        view.page = min(max(view.page + step, 0), last)

    shown = files[at * _PER_SCREEN : (at + 1) * _PER_SCREEN]
    rules = "".join(_at(mark.f1, f"rule {_colour(mark)}") for mark in marks)
    head = [text(title, "small") for title in ("", "", "", "F1", "against SVM_OS")]
    lines = [
        box("entry head", *head),
        *(_entry(row, rules, view.file_names) for row in shown),
        *(_entry(mark, rules, False) for mark in marks),
    ]
    summary = f"{counted(len(files), 'file')}, on {rows[0].scored_on or 'unknown picks'}."
    turning = [
        slide.button("Back", partial(turn, -1), "ArrowLeft PageUp", enabled=at > 0),
        slide.button("More", partial(turn, 1), "ArrowRight PageDown", enabled=at < last),
    ]
    return box(
        "screen",
        box("ranking", *lines),
        controls([text(f"{summary} ± is one standard error.", "small")], turning * (last > 0)),
    )


def _entry(row: Row, rules: str, with_file: bool) -> str:
    """One line. A failure stays nameless until the lecturer asks for the files' names."""
    name = row.file if with_file else row.learner or "A file that failed"
    start = text(str(row.rank or ""), "b"), text(name, "bdi")
    if row.f1 is None:
        return box("entry failed", *start, text(row.error * with_file, "small"))
    spread = row.f1_se or 0
    whisker = f'<i class="whisker" style="--at:{row.f1 - spread:.1%};--long:{2 * spread:.1%}"></i>'
    gain = "" if row.gain is None or not (row.file or row.gain) else f"{row.gain:+.3f}"
    return box(
        f"entry {'person' if row.file else f'mark {_colour(row)}'}",
        *start,
        f'<div class="track" title="{escape(row.note)}">{rules}{whisker}{_at(row.f1, "dot")}</div>',
        _estimate(f"{row.f1:.3f}", row.f1_se),
        _estimate(gain.replace("-", "−"), row.gain_se if gain else None),
    )


def _estimate(value: str, se: float | None) -> str:
    return box("estimate", text(value, "b"), text("" if se is None else f" ± {se:.3f}", "span"))


def _at(share: float | None, classes: str) -> str:
    return f'<i class="{classes}" style="--at:{share:.1%}"></i>'


def _colour(mark: Row) -> str:
    return _COLOURS.get(mark.learner, "grey")

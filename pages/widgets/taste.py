"""Your taste: the words and pictures that the model starts from, and what it learnt in words."""

import math
from collections.abc import Sequence
from functools import partial
from html import escape

import streamlit as st

from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.naming import NamedWord, Taste
from subsetlab.core.cycle.record import MAX_PROMPT, Grid
from subsetlab.core.labelling import insight, taste
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.pages.widgets.background import finished_job, start_job
from subsetlab.pages.widgets.text import errors_shown, literal, notice, plain, script
from subsetlab.pages.widgets.tiles import data_uri, tiles

_OPEN, _TRIED = "taste.open", "taste.tried"
_CROSS = ":material/close:"
_FAVOURITES, _OFFERED_PICTURES = 12, 24


def taste_button(labeller: Labeller, grid: Grid, hidden: bool) -> None:
    """Names the taste, and opens the dialog. With ``hidden`` it gives nothing of the model away."""
    named = taste.taste_of(labeller, None if hidden else labeller.ready_model(grid))
    if hidden:
        label = "**Your taste**"
    elif not (labeller.examples() or labeller.settings.hints):
        label = "**Start from words** or a picture"
    elif named.status == "named":
        label = f"You seem to like **{literal(str(named))}**"
    else:
        label = f"You seem to like… **{named}**"
    if st.button(label, key="your-taste"):
        st.session_state[_OPEN] = True
    if st.session_state.get(_OPEN):
        dialog = st.dialog("Your taste", width="medium", on_dismiss=_close)
        dialog(_contents)(labeller, grid, None if hidden else named)


def hint_status(labeller: Labeller) -> None:
    """For the page itself, while the dialog is closed."""
    if not st.session_state.get(_OPEN):
        _unread_hints(labeller)


def quoted(hints: Sequence[Hint]) -> str:
    return ", ".join(f"“{hint}”" if hint.text else "your picture" for hint in hints)


def _close() -> None:
    st.session_state.pop(_OPEN, None)


def _contents(labeller: Labeller, grid: Grid, named: Taste | None) -> None:
    before = labeller.settings
    with errors_shown():
        _words(labeller)
    _hints_in_use(labeller, grid)
    _unread_hints(labeller)
    with st.expander("Start from a picture"), errors_shown():
        _picture(labeller, grid)
    if named and labeller.examples():
        _named_words(labeller, named)
    if named:
        _favourites(labeller, grid, named)
    script("dialog.js")
    if labeller.settings != before:
        st.rerun()  # the stars behind follow at once


def _words(labeller: Labeller) -> None:
    now = labeller.settings.looking_for
    with st.form("taste.words", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            words = st.text_input(
                "What are you looking for?",
                now,
                max_chars=MAX_PROMPT,
                placeholder="smiling, no sunglasses",
            )
            submitted = st.form_submit_button("Use these words", type="primary")
        plain(
            "Words give the model a start, and filter nothing. Your picks overrule them.",
            muted=True,
        )
    if submitted:
        taste.change_settings(labeller, looking_for=words.strip())
        if not taste.unread(labeller):
            _close()
        st.rerun()


def _hints_in_use(labeller: Labeller, grid: Grid) -> None:
    overruled, rejected = taste.overruled(labeller, grid), taste.rejected_words(labeller)
    with st.container(key="hints", horizontal=True, gap="xsmall"):
        for hint in labeller.settings.hints:
            preview = None if hint.text else labeller.hints.preview(hint)
            label = f"![A picture]({data_uri(preview)})" if preview else literal(str(hint))
            if hint.text in rejected:
                label = f"~~{literal(hint.text)}~~"
            label += " · not helping" * (hint in overruled)
            if st.button(label, f"hint.{hint!r}", "Remove", icon=_CROSS, icon_position="right"):
                taste.remove_hint(labeller, hint)


def _unread_hints(labeller: Labeller) -> None:
    work = partial(taste.read_hints, labeller)
    unread = taste.unread(labeller)
    # Once for these hints, since a failure would otherwise be tried again at every rerun.
    free = unread and not (unread.reason or unread.download_bytes)
    if free and st.session_state.get(_TRIED) != unread:
        st.session_state[_TRIED] = unread
        start_job("hints", work)
    if finished_job("hints"):
        st.rerun()
    if unread is None or "job.hints" in st.session_state:
        return
    names = quoted(unread.hints)
    if unread.reason:
        notice(f"The model is not using {names}. {unread.reason}")
        return
    if megabytes := math.ceil(unread.download_bytes / 1e6):
        notice(
            f"Reading {names} takes a download of {megabytes:,} MB, once. You can go on picking."
        )
    verb = f"Download {megabytes:,} MB" if megabytes else "Try again"
    st.button(verb, key="read-hints", on_click=start_job, args=["hints", work])


def _picture(labeller: Labeller, grid: Grid) -> None:
    collection, turn = labeller.collection, st.session_state.setdefault("taste.turn", 0)
    name = st.text_input("One from this grid, or find any by its name", key="taste.name")
    offered = collection.named(name)[:_OFFERED_PICTURES] if name else grid.items
    with st.container(key="offered"):
        chosen = st.pills(
            "Pictures",
            offered,
            format_func=lambda item: (
                f"![{literal(collection.items[item].name)}]({data_uri(collection.thumbnail(item))})"
            ),
            key=f"taste.item.{turn}",
            label_visibility="collapsed",
        )
    dropped = st.file_uploader("Or drop one in", key=f"taste.file.{turn}", max_upload_size=100)
    if chosen is not None or dropped:
        st.session_state["taste.turn"] += 1  # new, empty widgets
        hint = labeller.hints.add_picture(dropped.name, dropped.getvalue()) if dropped else None
        taste.add_hint(labeller, hint or Hint(item=chosen))


def _named_words(labeller: Labeller, named: Taste) -> None:
    st.html('<h3 class="sl-part">You seem to like…</h3>')
    if named.status != "named":
        plain(f"{named}.")
    for word in named.words:
        with (
            errors_shown(),
            st.container(horizontal=True, vertical_alignment="center", gap="xsmall"),
        ):
            st.html(f"<strong>{escape(str(word))}</strong>", width="stretch")
            _verdict_buttons(labeller, word)
        tiles(labeller.collection, word.items, size=96, compact=True)
        if word.sign < 0:
            plain("You passed these over.", muted=True)


def _verdict_buttons(labeller: Labeller, word: NamedWord) -> None:
    confirmed = Hint(word.word, word.sign) in labeller.settings.hints
    key = f"word.{word.word}"
    if st.button("Yes", icon=":material/check:", key=f"{key}.yes", disabled=confirmed):
        taste.confirm(labeller, word)
    if st.button("Not that", icon=_CROSS, key=f"{key}.no"):
        taste.reject(labeller, word)


def _favourites(labeller: Labeller, grid: Grid, named: Taste) -> None:
    if not (items := insight.favourites(labeller, grid, _FAVOURITES)):
        return
    title = f"I seem to like: {named}" if named.status == "named" else "My favourites"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html('<h3 class="sl-part">Your favourites</h3>', width="stretch")
        st.download_button(
            "Save as a picture",
            partial(taste.wall_of_favourites, labeller.collection, items, title),
            "favourites.png",
            "image/png",
            on_click="ignore",
            icon=":material/download:",
        )
    tiles(labeller.collection, items, size=96, compact=True)

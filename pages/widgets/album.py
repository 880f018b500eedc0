"""The album's cards and the comparison of rivals: what is sent to them, and what they send back."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from subsetlab.core.album.keepers import Album, Verdict
from subsetlab.pages.widgets.text import asset, errors_kept
from subsetlab.pages.widgets.tiles import data_uri

_STRIP_LENGTH = 40
_CAPTIONS = {
    "picked": "You picked it",
    "predicted": "★ Model's pick",
    "fills the budget": "★ Model's pick",
    "best of its burst": "★ Best of its burst",
    "near-duplicate": "Near-copy of a keeper",
}


def album_cards(album: Album, items: Sequence[int], key: str) -> None:
    state = st.session_state
    settled, comparing = f"{key}.settled", f"{key}.comparing"

    def receive() -> None:
        message = state[key].get("actions") or {}
        for action in message.get("actions", ()):
            last = state.get(settled, {})
            if last.get("name") == message["name"] and action["number"] <= last["number"]:
                continue
            state[settled] = {"name": message["name"], "number": action["number"]}
            if action["kind"] in ("compare", "close"):
                state[comparing] = action
                continue
            with errors_kept():
                album.review(action["item"], action["kind"])

    asked = state.get(comparing, {})
    component = st.components.v2.component(
        "subsetlab_album",
        html=asset("album/album.html"),
        css=asset("album/album.css"),
        js=asset("album/album.js"),
    )
    data = {
        "cards": [_card(album, item) for item in items],
        "compared": _compared(album, asked) if asked.get("kind") == "compare" else None,
        "settled": state.get(settled, {}),
    }
    component(key=key, data=data, on_actions_change=receive)


def _card(album: Album, item: int) -> dict[str, Any]:
    verdict, taken = album.verdict(item), album.taken(item)
    return {
        "item": item,
        "name": album.collection.file_name(item),
        "source": data_uri(album.collection.thumbnail(item)),
        "caption": _caption(verdict)
        + (f" · {taken.day} {taken:%b %H:%M %Z}".rstrip() if taken else ""),
        "review": ("pin" if verdict.keep else "reject") if verdict.reviewed else "clear",
        "frames": album.frames(item),
    }


def _caption(verdict: Verdict) -> str:
    if verdict.reviewed:
        return "Pinned" if verdict.keep else "Rejected"
    return _CAPTIONS.get(verdict.reason, verdict.reason.capitalize())


def _compared(album: Album, asked: dict[str, Any]) -> dict[str, Any]:
    item, burst = asked["item"], album.burst(asked["item"])
    rivals = album.rivals(item, _STRIP_LENGTH)
    shown = [item, *([asked["rival"]] if asked["rival"] in rivals else rivals[:1])]
    frames = [frame for frame in (item, *rivals) if frame in burst]
    sharpness = dict(zip(frames, album.sharpness(frames), strict=True)) if burst[1:] else {}

    def caption(other: int) -> str:
        return f"Sharpness {sharpness[other]:.0%}" if other in sharpness else "Another scene"

    def pane(other: int) -> dict[str, Any]:
        card, whole = _card(album, other), album.full_size(other)
        facts = ["Kept" if album.verdict(other).keep else "Left out", card["caption"]]
        facts += [caption(other)] if other in sharpness else []
        name = card["name"] + ("" if whole else " (a thumbnail: the original is missing)")
        source = data_uri(whole) if whole else card["source"]
        return card | {"source": source, "caption": f"{name}\n{' · '.join(facts)}"}

    return {
        "panes": [pane(other) for other in shown],
        "rivals": [_card(album, rival) | {"caption": caption(rival)} for rival in rivals],
    }

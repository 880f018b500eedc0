"""The client-side grid: what is sent to it, and what it sends back."""

from collections.abc import Callable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from subsetlab.core.cycle.record import MAX_GRID, Click
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.projects.collection import Collection
from subsetlab.pages.widgets.text import asset
from subsetlab.pages.widgets.tiles import data_uri

_MAX_RESPONSE_MS, _MAX_CLOCK_MS = 2**31, 2**42
_MOST_CLICKS = 1000


@dataclass(frozen=True)
class Action:
    kind: str  # submit, skip, undo or marks
    token: str
    positions: list[int]
    response_ms: int | None
    stars: list[int] | None  # the positions starred on the screen; None: no prediction was seen
    show_marks: bool
    accepted: list[int]  # the positions that were taken from suggestions
    clicks: list[Click]
    shown_at: float | None  # by the browser's clock, in seconds since 1970
    columns: int | None


# What a page does with an action. It may return words to show on the grid.
OnAction = Callable[[Action], str | None]


@dataclass(frozen=True)
class Look:
    """How the grid sits on its page."""

    verb: str = "Submit"
    reserve: int = 270  # pixels of the window's height that the tiles leave to everything else
    large: bool = False
    numbered: bool = False


@dataclass(frozen=True)
class GridView:
    """What a grid shows. It starts again when ``token`` changes."""

    collection: Collection
    items: Sequence[int]
    token: str
    picked: AbstractSet[int] = frozenset()
    predicted: AbstractSet[int] | None = None
    probabilities: Sequence[float] | None = None
    awaiting: bool = False  # its prediction is being made, and the grid asks for it
    model: str = ""  # changes whenever the prediction would, so that older stars are dropped
    suggest_at: str | None = None  # where the grid asks for its stars, and again after each click
    replaces: Sequence[str] = ()  # tokens of withdrawn grids, whose ticks it takes over
    exactly: int | None = None  # the number that must be picked
    named: bool = True  # a file's name can give away what is in the picture
    show_marks: bool = True
    controls: Sequence[str] = ()  # of "marks", "skip" and "undo"
    note: str = ""
    look: Look = field(default_factory=Look)

    def data(self) -> dict[str, Any]:
        return {
            "token": self.token,
            "tiles": [
                {
                    "id": item,
                    "name": self.collection.items[item].name if self.named else None,
                    "source": data_uri(self.collection.thumbnail(item)),
                }
                for item in self.items
            ],
            "picked": self._positions(self.picked),
            "predicted": None if self.predicted is None else self._positions(self.predicted),
            "probabilities": self.probabilities and [round(p, 3) for p in self.probabilities],
            "awaiting": self.awaiting,
            "model": self.model,
            "suggestAt": self.suggest_at,
            "replaces": list(self.replaces),
            "exactly": self.exactly,
            "showMarks": self.show_marks,
            "controls": list(self.controls),
            "note": self.note,
            **vars(self.look),
        }

    def _positions(self, chosen: AbstractSet[int]) -> list[int]:
        return [position for position, item in enumerate(self.items) if item in chosen]


def picker(view: GridView, key: str, on_action: OnAction) -> None:
    """``on_action`` runs before the next rerun, and may be given the same action twice."""

    def receive() -> None:
        message = st.session_state[key].get("action")
        if not isinstance(message, dict):
            return
        st.session_state[f"{key}.last"] = message
        if message.get("kind") != "zoom":
            try:
                st.session_state[f"{key}.notice"] = on_action(read_action(message))
            except SubsetLabError as error:
                st.session_state[f"{key}.notice"] = str(error)

    last = st.session_state.get(f"{key}.last", {})
    replies = {
        "settled": str(last.get("nonce")),
        "zoomed": zoomed(view, last),
        "notice": st.session_state.pop(f"{key}.notice", None),
    }
    component = st.components.v2.component(
        "subsetlab_grid",
        html=asset("grid/grid.html"),
        css=asset("grid/grid.css"),
        js=asset("grid/grid.js") + asset("grid/mount.js"),
    )
    # In a tuple, or Streamlit would import pandas to look for tables in it.
    component(key=key, data=(view.data() | replies,), on_action_change=receive)


def read_action(message: dict[str, Any]) -> Action:
    """Positions are checked where they are used. Timings that make no sense are left out."""
    picked, accepted, clicks = (message.get(name, []) for name in ("picked", "accepted", "clicks"))
    positions = picked if isinstance(picked, list) else [picked]
    shown_ms = _whole(message.get("shownAt"), _MAX_CLOCK_MS)
    return Action(
        kind=str(message.get("kind")),
        token=str(message.get("token")),
        positions=positions,
        response_ms=_whole(message.get("responseMs"), _MAX_RESPONSE_MS),
        stars=stars if isinstance(stars := message.get("stars"), list) else None,
        show_marks=bool(message.get("show")),
        accepted=accepted if isinstance(accepted, list) else [],
        clicks=_clicks(clicks[:_MOST_CLICKS]) if isinstance(clicks, list) else [],
        shown_at=None if shown_ms is None else shown_ms / 1000,
        columns=_whole(message.get("columns"), MAX_GRID + 1),
    )


def _clicks(sent: list[object]) -> list[Click]:
    clicks = []
    for click in sent:
        match click:
            case [int(ms), int(at), bool(now)] if 0 <= ms < _MAX_RESPONSE_MS and 0 <= at < MAX_GRID:
                clicks.append(Click(ms, at, now))
    return clicks


def _whole(value: object, limit: int) -> int | None:
    return value if type(value) is int and 0 <= value < limit else None


def zoomed(view: GridView, message: dict[str, Any]) -> dict[str, object] | None:
    position, items = message.get("position"), view.items
    if (message.get("kind"), message.get("token")) != ("zoom", view.token):
        return None
    if type(position) is not int or not 0 <= position < len(items):
        return None
    return {"position": position, "source": data_uri(view.collection.enlarged(items[position]))}

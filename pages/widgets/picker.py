"""The client-side grid: what is sent to it, and what it sends back."""

from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from subsetlab.core.workflows.collection import Collection
from subsetlab.pages.widgets.text import asset, errors_kept
from subsetlab.pages.widgets.tiles import data_uri

_MAX_RESPONSE_MS = 2**31


@dataclass(frozen=True)
class Action:
    kind: str  # submit, skip, undo or marks
    token: str
    positions: list[int]
    response_ms: int | None
    predictions_shown: bool
    predictions_accepted: bool
    show_marks: bool


@dataclass(frozen=True)
class Look:
    """How the grid sits on its page."""

    verb: str = "Submit"
    reserve: int = 270  # pixels of the window's height that the tiles leave to everything else
    large: bool = False
    numbered: bool = False


@dataclass(frozen=True)
class Sheet:
    """What a grid shows. It starts again when ``token`` changes."""

    collection: Collection
    items: Sequence[int]
    token: str
    picked: AbstractSet[int] = frozenset()
    predicted: AbstractSet[int] | None = None
    show_marks: bool = True
    controls: Sequence[str] = ()  # of "marks", "skip" and "undo"
    note: str = ""
    captions: Mapping[int, str] = field(default_factory=dict)
    look: Look = field(default_factory=Look)

    def data(self) -> dict[str, Any]:
        return {
            "token": self.token,
            "tiles": [
                {
                    "name": self.collection.items[item].name,
                    "source": data_uri(self.collection.thumbnail(item)),
                    "caption": self.captions.get(item),
                }
                for item in self.items
            ],
            "picked": self._positions(self.picked),
            "predicted": None if self.predicted is None else self._positions(self.predicted),
            "showMarks": self.show_marks,
            "controls": list(self.controls),
            "note": self.note,
            **vars(self.look),
        }

    def _positions(self, chosen: AbstractSet[int]) -> list[int]:
        return [position for position, item in enumerate(self.items) if item in chosen]


def picker(sheet: Sheet, key: str, on_action: Callable[[Action], None]) -> None:
    """``on_action`` runs before the next rerun, and may be given the same action twice."""
    component = st.components.v2.component(
        "subsetlab_grid",
        html=asset("grid/grid.html"),
        css=asset("grid/grid.css"),
        js=asset("grid/grid.js") + asset("grid/mount.js"),
    )
    component(**wiring(sheet, key, on_action))


def wiring(
    sheet: Sheet, key: str, on_action: Callable[[Action], None], **more_data: object
) -> dict[str, Any]:
    """The arguments that mount any component built on the grid."""

    def receive() -> None:
        message = st.session_state[key].get("action")
        if not isinstance(message, dict):
            return
        st.session_state[f"{key}.last"] = message
        if message.get("kind") != "zoom":
            with errors_kept():
                on_action(read_action(message))

    last = st.session_state.get(f"{key}.last", {})
    replies = {"settled": str(last.get("nonce")), "zoomed": _zoomed(sheet, last)}
    return {"key": key, "data": sheet.data() | replies | more_data, "on_action_change": receive}


def read_action(message: dict[str, Any]) -> Action:
    picked, spent = message.get("picked", []), message.get("responseMs")
    return Action(
        kind=str(message.get("kind")),
        token=str(message.get("token")),
        positions=picked if isinstance(picked, list) else [picked],
        response_ms=spent if type(spent) is int and 0 <= spent < _MAX_RESPONSE_MS else None,
        predictions_shown=bool(message.get("marksSeen")),
        predictions_accepted=bool(message.get("accepted")),
        show_marks=bool(message.get("show")),
    )


def _zoomed(sheet: Sheet, message: dict[str, Any]) -> dict[str, object] | None:
    position, items = message.get("position"), sheet.items
    if (message.get("kind"), message.get("token")) != ("zoom", sheet.token):
        return None
    if type(position) is not int or not 0 <= position < len(items):
        return None
    return {"position": position, "source": data_uri(sheet.collection.enlarged(items[position]))}

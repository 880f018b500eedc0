"""The client-side grid: what is sent to it, and what it sends back."""

from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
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


def picker(
    collection: Collection,
    items: Sequence[int],
    *,
    key: str,
    token: str,
    on_action: Callable[[Action], None],
    picked: AbstractSet[int] = frozenset(),
    predicted: AbstractSet[int] | None = None,
    show_marks: bool = True,
    controls: Sequence[str] = (),
    note: str = "",
    captions: Mapping[int, str] | None = None,
    look: Look | None = None,
) -> None:
    """A grid to pick from. It starts again when ``token`` changes.

    ``controls`` may hold "marks", "skip" and "undo". ``on_action`` runs before the next rerun,
    and may be given the same action twice.
    """

    def receive() -> None:
        message = st.session_state[key].get("action")
        if not isinstance(message, dict):
            return
        st.session_state[f"{key}.last"] = message
        if message.get("kind") != "zoom":
            with errors_kept():
                on_action(_action(message))

    def positions(chosen: AbstractSet[int]) -> list[int]:
        return [position for position, item in enumerate(items) if item in chosen]

    look, last = look or Look(), st.session_state.get(f"{key}.last", {})
    data = {
        "token": token,
        "tiles": [
            {
                "name": collection.items[item].name,
                "source": data_uri(collection.thumbnail(item)),
                "caption": (captions or {}).get(item),
            }
            for item in items
        ],
        "picked": positions(picked),
        "predicted": None if predicted is None else positions(predicted),
        "showMarks": show_marks,
        "controls": list(controls),
        "note": note,
        "settled": str(last.get("nonce")),
        "zoomed": _zoomed(collection, items, last) if last.get("token") == token else None,
        **vars(look),
    }
    component = st.components.v2.component(
        "subsetlab_grid",
        html=asset("grid/grid.html"),
        css=asset("grid/grid.css"),
        js=asset("grid/grid.js"),
    )
    component(key=key, data=data, on_action_change=receive)


def _action(message: dict[str, Any]) -> Action:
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


def _zoomed(
    collection: Collection, items: Sequence[int], message: dict[str, Any]
) -> dict[str, object] | None:
    position = message.get("position")
    if message.get("kind") != "zoom" or type(position) is not int or not 0 <= position < len(items):
        return None
    return {"position": position, "source": data_uri(collection.enlarged(items[position]))}

"""A simulated student with no page: it sends the server what a page would, and draws nothing."""

import json
import random
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from subsetlab.pages.widgets.session import DEVICE_COOKIE

_PATIENCE_SECONDS, _MOST_MESSAGES = 120, 500


class SocketStudent:
    def __init__(self, socket: ClientConnection, code: str, taste: str, seed: int) -> None:
        self.pseudonym, self.answers = "", []
        self._socket, self._taste, self._random = socket, taste, random.Random(seed)
        self._latest: dict[str, Any] = {}
        self._page = self._fragment = ""
        self._rerun()
        self._rerun(
            {"id": self._latest["text_input"].id, "string_value": code},
            {"id": self._latest["button"].id, "trigger_value": True},
        )

    def answer(self, grids: int) -> None:
        for _ in range(grids):
            component = self._latest["subsetlab_grid"]
            grid = json.loads(component.json or component.mixed.json)
            items, marks = [tile["name"] for tile in grid["tiles"]], grid["predicted"]
            picked = [(self._taste in item) != (self._random.random() < 0.1) for item in items]
            positions = [at for at, chosen in enumerate(picked) if chosen]
            action = {"kind": "submit", "token": grid["token"], "picked": positions}
            event = json.dumps([{"event": "action", "value": action}])
            self._rerun(
                {"id": _make_trigger_id(component.id, "events"), "json_trigger_value": event}
            )
            predicted = None if marks is None else [at in marks for at in range(len(items))]
            self.answers.append({"items": items, "picked": picked, "predicted": predicted})

    def _rerun(self, *widgets: dict[str, Any]) -> None:
        request = {"fragment_id": self._fragment, "widget_states": {"widgets": widgets}}
        request["page_script_hash"] = self._page
        self._socket.send(BackMsg(rerun_script=request).SerializeToString())
        for _ in range(_MOST_MESSAGES):
            message = ForwardMsg.FromString(self._socket.recv(_PATIENCE_SECONDS))
            if message.WhichOneof("type") == "script_finished":
                return
            self._page = message.navigation.page_script_hash or self._page
            element = message.delta.new_element
            if element.HasField("exception"):
                raise RuntimeError("The page raised an error.")
            if kind := element.WhichOneof("type"):
                name = element.bidi_component.component_name or kind
                self._latest[name] = getattr(element, kind)
                if name == "subsetlab_grid":
                    self._fragment = message.delta.fragment_id
                elif found := re.search("You are <b>(.+?)</b>", element.html.body):
                    self.pseudonym = found[1]
        raise RuntimeError("The script never finished.")


@contextmanager
def socket_student(url: str, code: str, taste: str, seed: int) -> Iterator[SocketStudent]:
    with connect(
        f"{url.replace('http', 'ws', 1)}/_stcore/stream",
        additional_headers={"Cookie": f"{DEVICE_COOKIE}={secrets.token_hex(32)}"},
        proxy=None,
        max_size=None,
        ping_interval=None,
        open_timeout=_PATIENCE_SECONDS,
    ) as socket:
        yield SocketStudent(socket, code, taste, seed)

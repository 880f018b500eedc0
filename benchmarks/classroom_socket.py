"""A simulated student with no page: it sends the server what a page would, and draws nothing."""

import json
import random
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from subsetlab.pages.widgets.classroom.phone import ANSWER
from subsetlab.pages.widgets.session import DEVICE_COOKIE

_PATIENCE_SECONDS, _MOST_MESSAGES = 120, 500


class SocketStudent:
    """Joins through the page's WebSocket, then posts its answers."""

    def __init__(
        self, socket: ClientConnection, host: str, cookie: str, code: str, taste: str, seed: int
    ) -> None:
        self.answers: list[dict[str, Any]] = []
        self._socket, self._taste, self._random = socket, taste, random.Random(seed)
        self._host, self._headers = host, {"Cookie": cookie, "Content-Type": "application/json"}
        self._latest: dict[str, Any] = {}
        self._page = ""
        self._rerun()
        self._rerun(
            {"id": self._latest["text_input"].id, "string_value": code},
            {"id": self._latest["button"].id, "trigger_value": True},
        )
        component = self._latest["subsetlab_phone"]
        self._grid = json.loads(component.json or component.mixed.json)
        self.pseudonym = self._grid["heading"]["pseudonym"]

    def answer(self, grids: int) -> None:
        with closing(HTTPConnection(self._host, timeout=_PATIENCE_SECONDS)) as connection:
            for _ in range(grids):
                connection.request("POST", ANSWER, json.dumps(self._pick()), self._headers)
                self._grid = json.load(connection.getresponse())

    def _pick(self) -> dict[str, Any]:
        items, marks = [tile["name"] for tile in self._grid["tiles"]], self._grid["predicted"]
        picked = [(self._taste in item) != (self._random.random() < 0.1) for item in items]
        predicted = None if marks is None else [at in marks for at in range(len(items))]
        self.answers.append({"items": items, "picked": picked, "predicted": predicted})
        positions = [at for at, chosen in enumerate(picked) if chosen]
        return {"kind": "submit", "token": self._grid["token"], "picked": positions}

    def _rerun(self, *widgets: dict[str, Any]) -> None:
        request = {"page_script_hash": self._page, "widget_states": {"widgets": widgets}}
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
                self._latest[element.bidi_component.component_name or kind] = getattr(element, kind)
        raise RuntimeError("The script never finished.")


@contextmanager
def socket_student(url: str, code: str, taste: str, seed: int) -> Iterator[SocketStudent]:
    host, cookie = url.removeprefix("http://"), f"{DEVICE_COOKIE}={secrets.token_hex(32)}"
    with connect(
        f"ws://{host}/_stcore/stream",
        additional_headers={"Cookie": cookie},
        proxy=None,
        max_size=None,
        ping_interval=None,
        open_timeout=_PATIENCE_SECONDS,
    ) as socket:
        yield SocketStudent(socket, host, cookie, code, taste, seed)

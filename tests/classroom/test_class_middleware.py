"""The middleware is called as a function, around a stand-in for Streamlit, with no socket."""

import asyncio
import json
import socket
from types import SimpleNamespace

import pytest

from subsetlab.core.cli import serve
from subsetlab.core.cli.main import main
from subsetlab.core.workflows.classroom import codes, network
from subsetlab.core.workflows.classroom.network import TEST_SECONDS, Reach
from subsetlab.pages.server.middleware import AccessMiddleware
from subsetlab.pages.widgets.classroom.phone import ANSWER
from support.classroom import admit

LAPTOP, PHONE = "192.0.2.1", "192.0.2.77"


def request(path="/", device=None, kind="http", method="GET", peer=PHONE, **headers):
    headers = {"host": LAPTOP, "cookie": f"subsetlab_device={device}", **headers}
    return {
        "type": kind,
        "method": method,
        "path": path.partition("?")[0],
        "query_string": path.partition("?")[2].encode(),
        "headers": [(name.replace("_", "-").encode(), v.encode()) for name, v in headers.items()],
        "client": (peer, 50000),
        "server": (LAPTOP, 8501),
    }


async def page(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})


def through(classroom, scope, app=page, body=None):
    sent = []

    async def send(message):
        sent.append(message)

    async def receive():
        if body is not None:
            return {"type": "http.request", "body": body}
        return {"type": "websocket.receive", "bytes": b"a click"}

    asyncio.run(AccessMiddleware(app, classroom)(scope, receive, send))
    return sent


def lecturer(classroom):
    device = codes.new_token()
    classroom.authenticator.sign_in(device, classroom.authenticator.secret, "")
    return device


def test_streamlits_unguarded_routes_are_the_lecturers(classroom):
    signed_in, student = lecturer(classroom), codes.new_token()
    for method, path in (
        ("GET", "/media/0123.csv"),
        ("PUT", "/_stcore/upload_file/session/file"),
        ("GET", "/_stcore/metrics"),
        ("GET", "/app/static/file"),
        ("POST", "/anything"),
    ):
        local = {"peer": "127.0.0.1", "host": "localhost", "x_forwarded_for": "127.0.0.1"}
        for device, status in ((student, 403), (None, 403), (signed_in, 200)):
            scope = request(path, device, method=method, **local)
            assert through(classroom, scope)[0]["status"] == status
    for path in ("/", "/join", "/static/js/index.js", "/_stcore/health"):
        assert through(classroom, request(path, student))[0]["status"] == 200


def post(classroom, device, message, **headers):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    headers = {"content_type": "application/json", "origin": f"http://{LAPTOP}", **headers}
    start, reply = through(classroom, request(ANSWER, device, method="POST", **headers), body=body)
    return json.loads(reply["body"]) if start["status"] == 200 else None


def test_a_posted_answer_is_stored_once_and_gets_the_next_grid(classroom):
    device = codes.new_token()
    seat = admit(classroom.room, device)
    grid = seat.current()[1]
    answer = {"kind": "submit", "token": grid.token, "picked": [1], "responseMs": 900}
    reply = post(classroom, device, answer)
    assert (reply["token"], reply["heading"]["number"]) == (seat.current()[1].token, 2)
    assert reply["predicted"] is not None
    assert post(classroom, device, answer) is None
    (stored,) = seat.recent()
    assert (stored.picked, stored.answer.response_ms) == ({grid.deal.items[1]}, 900)


def test_a_post_is_taken_only_from_its_student_and_when_well_formed(classroom):
    device, neighbour = codes.new_token(), codes.new_token()
    seat, other = admit(classroom.room, device), admit(classroom.room, neighbour)
    good = {"kind": "submit", "token": seat.current()[1].token, "picked": [0]}
    for sender in (neighbour, codes.new_token(), None):
        assert post(classroom, sender, good) is None
    for headers in ({"origin": "http://elsewhere.invalid"}, {"content_type": "text/plain"}):
        assert post(classroom, device, good, **headers) is None
    changes = [{"picked": [12]}, {"picked": [[0]]}, {"picked": "0"}, {"kind": "undo"}]
    changes += [{"token": None}, {"padding": "x" * 3000}]
    for message in (b"", b"\xff", b"[]", b"[" * 2000, *(good | change for change in changes)):
        assert post(classroom, device, message) is None
    assert seat.recent() == other.recent() == []
    assert post(classroom, device, good)
    classroom.room.erase(seat)
    assert post(classroom, device, good) is None


def test_the_cookie_is_hidden_from_scripts_and_kept(classroom):
    def cookie(device):
        headers = through(classroom, request("/", device, accept="text/html"))[0]["headers"]
        return dict(headers)[b"set-cookie"].decode()

    fresh = cookie("chosen-by-the-visitor")
    token = fresh.split(";")[0].partition("=")[2]
    assert codes.is_token(token) and "HttpOnly" in fresh
    assert cookie(token) == fresh


def test_a_connection_ends_with_its_lecturers_sign_in(classroom):
    device, heard = lecturer(classroom), []

    async def session(scope, receive, send):
        heard.append((await receive())["type"])
        classroom.authenticator.sign_out(device)
        heard.append((await receive())["type"])
        await send({"type": "websocket.send", "bytes": b"the board"})

    sent = through(classroom, request("/_stcore/stream", device, "websocket"), session)
    assert heard == ["websocket.receive", "websocket.disconnect"]
    assert [message["type"] for message in sent] == ["websocket.close"]


def test_only_the_lecturer_resumes_a_session_and_no_other_site_connects(classroom):
    offered = []

    async def session(scope, receive, send):
        offered.append(dict(scope["headers"])[b"sec-websocket-protocol"])

    signed_in, protocols = lecturer(classroom), {"sec_websocket_protocol": "streamlit, x, old"}
    for device, origin in ((signed_in, LAPTOP), (None, LAPTOP), (signed_in, f"{LAPTOP}:81")):
        scope = request(
            "/_stcore/stream", device, "websocket", origin=f"http://{origin}", **protocols
        )
        through(classroom, scope, session)
    assert offered == [b"streamlit, x, old", b"streamlit, x"]


def test_the_connection_test_believes_only_another_device(classroom):
    clock = SimpleNamespace(now=0.0)
    reach = classroom.reach = Reach(LAPTOP, 8501, lambda: clock.now)

    def visit(peer, kind):
        through(classroom, request(kind=kind, peer=peer, accept="text/html"))

    reach.start_test()
    for peer in (LAPTOP, "127.0.0.1", "::ffff:127.0.0.1"):
        visit(peer, "http"), visit(peer, "websocket")
    assert "Scan the code" in reach.verdict().text
    clock.now += TEST_SECONDS
    assert "No phone got through" in reach.verdict().text
    visit(PHONE, "http")
    clock.now += TEST_SECONDS
    assert "was blocked" in reach.verdict().text
    visit(PHONE, "websocket")
    assert reach.verdict().tone == "success"
    assert Reach("127.0.0.1", 8501).verdict().tone == "error"


def test_the_likeliest_address_comes_first_and_no_socket_is_used(monkeypatch):
    interfaces = {
        "lo": "127.0.0.1",
        "docker0": "172.17.0.1",
        "unplugged": "10.0.0.9",
        "wlan0": "192.168.1.23",
    }
    entries = {
        n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in interfaces.items()
    }
    states = {name: SimpleNamespace(isup=name != "unplugged") for name in interfaces}
    monkeypatch.setattr(network.psutil, "net_if_addrs", lambda: entries)
    monkeypatch.setattr(network.psutil, "net_if_stats", lambda: states)
    monkeypatch.setattr(socket, "socket", None)
    reach = Reach("0.0.0.0", 8501)
    assert reach.addresses() == ["192.168.1.23", "172.17.0.1"]
    assert reach.join_link("CDF346") == "http://192.168.1.23:8501/join?code=CDF346"
    entries.clear()
    assert "on no network" in reach.verdict().text


@pytest.mark.parametrize(
    ("flags", "host", "classroom_asked"),
    [
        ([], "127.0.0.1", False),
        (["--classroom"], "0.0.0.0", True),
        (["--classroom", "--host", "127.0.0.1"], "127.0.0.1", True),
    ],
)
def test_the_app_is_shared_on_purpose_only(monkeypatch, tmp_path, flags, host, classroom_asked):
    started, environment = [], {"SUBSETLAB_HOME": str(tmp_path), serve.CLASS_VARIABLE: "1"}
    monkeypatch.setattr(serve.os, "environ", environment)
    monkeypatch.setattr(serve, "_free_port", lambda host, asked: 8501)
    monkeypatch.setattr(serve.os, "execv", lambda program, command: None)
    monkeypatch.setattr(serve.subprocess, "call", lambda command: started.extend(command) or 0)
    assert main(flags) == 0
    assert f"--server.address={host}" in started
    assert bool(environment[serve.CLASS_VARIABLE]) == classroom_asked
    assert ("--client.showErrorDetails=none" in started) == classroom_asked

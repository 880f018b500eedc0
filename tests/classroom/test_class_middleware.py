"""The middleware is called as a function, around a stand-in for Streamlit, with no socket."""

import asyncio
import gzip
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from subsetlab.core.classroom import codes, network
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.network import TEST_SECONDS, Network, public_origin
from subsetlab.core.cli import serve
from subsetlab.core.cli.main import main
from subsetlab.core.errors import InputError
from subsetlab.pages.server import launch, suggestions
from subsetlab.pages.server.downloads import file_address
from subsetlab.pages.server.middleware import LocalOnly, SignInRequired
from subsetlab.pages.server.students import ANSWER
from support.classroom import EXAMPLE_STUDY, admit, answer, busy, read_rows, scored, study_source

LAPTOP, PHONE = "192.0.2.1", "192.0.2.77"
LOCAL = {"peer": "127.0.0.1", "host": "localhost:8501"}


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
    await send({"type": "http.response.body", "body": b"Streamlit"})


def through(server, scope, app=page, body=None):
    sent = []

    async def send(message):
        sent.append(message)

    async def receive():
        if body is not None:
            return {"type": "http.request", "body": body}
        return {"type": "websocket.receive", "bytes": b"a click"}

    middleware = SignInRequired(app, server) if server else LocalOnly(app)
    asyncio.run(middleware(scope, receive, send))
    return sent


def lecturer(server):
    device = codes.new_token()
    server.authenticator.sign_in(device, server.authenticator.secret, "")
    return device


@pytest.mark.parametrize("with_class", [True, False])
def test_nothing_of_streamlit_reaches_anyone_but_the_lecturer(server, with_class):
    signed_in, student = lecturer(server), codes.new_token()
    admit(server.room, student)
    shared = server if with_class else replace(server, room=None)
    for method, path, accept in (
        ("GET", "/", "text/html"),
        ("GET", "/photos", "text/html"),
        ("GET", "/media/0123.csv", "text/html"),
        ("GET", "/static/js/index.js", "*/*"),
        ("PUT", "/_stcore/upload_file/session/file", "*/*"),
        ("POST", "/_grid/suggest/key", "*/*"),
    ):
        for device in (student, None, signed_in):
            reply = through(shared, request(path, device, method=method, accept=accept, **LOCAL))
            assert (reply[1]["body"] == b"Streamlit") == (device == signed_in)
    assert through(shared, request("/_stcore/health"))[0]["status"] == 200


def test_an_app_without_a_secret_refuses_every_sign_of_a_visitor_from_elsewhere():
    for own in (LOCAL, LOCAL | {"host": "[::1]:8501", "peer": "::1"}):
        assert through(None, request(**own))[0]["status"] == 200
    for sign in (
        {"peer": PHONE},
        {"host": "tunnel.invalid"},
        {"x_forwarded_for": PHONE},
        {"forwarded": "for=unknown"},
        {"origin": "https://tunnel.invalid"},
    ):
        assert through(None, request(**LOCAL | sign))[0]["status"] == 403
        assert through(None, request(kind="websocket", **LOCAL | sign))[0]["code"] == 1008


@pytest.mark.parametrize(
    ("host", "public_url", "expected"),
    [
        ("127.0.0.1", "", LocalOnly),
        ("127.0.0.1", "https://study.invalid", SignInRequired),
        ("0.0.0.0", "", SignInRequired),
        (None, "", SignInRequired),
    ],
)
def test_a_secret_is_asked_for_wherever_others_can_reach(monkeypatch, host, public_url, expected):
    monkeypatch.setattr(launch.access, "shared", None)
    monkeypatch.setattr(launch.st, "get_option", {"server.address": host, "server.port": 1}.get)
    monkeypatch.setenv(serve.PUBLIC_URL_VARIABLE, public_url)
    assert [middleware.cls for middleware in launch.access_middleware()] == [expected]


def test_a_public_address_is_written_as_browsers_write_it():
    assert public_origin(" HTTPS://Study.Example.org:443/ ") == "https://study.example.org"
    assert public_origin("http://[::1]:8080") == "http://[::1]:8080"
    for bad in ("study.example.org", "ftp://a", "https://a/study", "https://a:b", "https://"):
        with pytest.raises(InputError):
            public_origin(bad)


def post(server, device, message, path=ANSWER, **headers):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    headers = {"content_type": "application/json", "origin": f"http://{LAPTOP}", **headers}
    start, reply = through(server, request(path, device, method="POST", **headers), body=body)
    return json.loads(reply["body"]) if start["status"] == 200 else None


def stars_of(server, device, token):
    question, reply = {"token": token, "picked": [], "awaiting": True}, {"awaiting": True}
    while reply["awaiting"]:
        reply = post(server, device, question, "/_class/suggest")
    return reply


def test_a_posted_answer_is_stored_once_and_gets_the_next_grid(server):
    device = codes.new_token()
    student = admit(server.room, device)
    grid = student.current()
    sent = {"kind": "submit", "token": grid.token, "picked": [1], "responseMs": 900}
    reply = post(server, device, sent)
    assert (reply["token"], reply["heading"]["number"]) == (student.current().token, 2)
    stars = stars_of(server, device, reply["token"])
    assert stars["predicted"] is not None and len(stars["probabilities"]) == 12
    assert {tile["name"] for tile in reply["tiles"]} == {None}
    assert post(server, device, sent)["token"] == reply["token"]
    (stored,) = student.answered_grids()
    assert (stored.picked, stored.answer.response_ms) == ({grid.items[1]}, 900)


def test_a_post_is_taken_only_from_its_student_and_when_well_formed(server):
    device, neighbour = codes.new_token(), codes.new_token()
    student, other = admit(server.room, device), admit(server.room, neighbour)
    good = {"kind": "submit", "token": student.current().token, "picked": [0]}
    for sender in (neighbour, codes.new_token(), None):
        assert post(server, sender, good) is None
    for headers in ({"origin": "http://elsewhere.invalid"}, {"content_type": "text/plain"}):
        assert post(server, device, good, **headers) is None
    changes = [{"picked": [12]}, {"picked": [[0]]}, {"picked": "0"}, {"kind": "dance"}]
    changes += [{"token": None}, {"padding": "x" * 70_000}]
    for message in (b"", b"\xff", b"[]", b"[" * 2000, *(good | change for change in changes)):
        assert post(server, device, message) is None
    assert student.answered_grids() == other.answered_grids() == []
    assert post(server, device, good)
    server.room.erase(student)
    assert post(server, device, good) is None


def test_a_refusal_gives_its_reason(server):
    scope = request(ANSWER, method="POST", content_type="application/json")
    start, reply = through(server, scope, body=b"{}")
    assert start["status"] == 400 and b"not in this class" in reply["body"]


def test_an_answer_stores_the_stars_that_were_sent_whatever_the_phone_claims(server):
    device = codes.new_token()
    student = admit(server.room, device)

    def submit(screen, **claims):
        sent = {"kind": "submit", "token": screen["token"], "picked": [0, 1], **claims}
        return post(server, device, sent)

    with busy():
        second = submit(post(server, device, {}, "/_class/screen"))
        assert second["awaiting"] and second["predicted"] is None
        third = submit(second, stars=[0], accepted=[0])
    sent = stars_of(server, device, third["token"])["predicted"]
    submit(third, stars=None)
    _, early, starred = student.answered_grids()
    assert early.prediction and early.answer.stars is None and not early.answer.accepted
    assert starred.answer.stars == {starred.items[at] for at in sent} == starred.predicted


@pytest.mark.parametrize("meanwhile", ["answered", "hidden", "erased"])
def test_a_wait_for_stars_holds_nothing_up_and_ends_with_none_if_they_are_no_longer_due(
    server, monkeypatch, meanwhile
):
    device, room, waiting = codes.new_token(), server.room, threading.Event()
    student, reply = admit(room, device), suggestions.reply
    monkeypatch.setattr(suggestions, "reply", lambda *asked: waiting.set() or reply(*asked))
    changes = {
        "answered": lambda: answer(student),
        "hidden": lambda: room.switch(predictions=False),
        "erased": lambda: room.erase(student),
    }
    with ThreadPoolExecutor(1) as phone, busy():
        answer(student)
        question = {"token": student.current().token, "picked": [], "awaiting": True}
        stars = phone.submit(post, server, device, question, "/_class/suggest")
        assert waiting.wait(60)
        changes[meanwhile]()
    none = {"awaiting": False, "predicted": None, "probabilities": None}
    assert stars.result() == (None if meanwhile == "erased" else none)
    assert not room.answers(1)["predictions_shown"].any()


def test_a_phone_is_served_while_more_phones_wait_for_stars_than_the_server_has_threads(
    server, monkeypatch
):
    device, released, replies = codes.new_token(), threading.Event(), []
    token = admit(server.room, device).current().token
    monkeypatch.setattr(suggestions, "reply", lambda *_: {"awaiting": not released.wait(30)})
    middleware = SignInRequired(page, server)

    async def call(path, **message):
        async def receive():
            return {"type": "http.request", "body": json.dumps(message).encode()}

        async def send(sent):
            replies.extend([path] * ("status" in sent))

        scope = request(path, device, method="POST", content_type="application/json")
        await middleware(scope, receive, send)

    async def crowd():
        waits = [asyncio.create_task(call("/_class/suggest", token=token)) for _ in range(50)]
        await asyncio.sleep(0.2)
        await call("/_class/screen")
        released.set()
        await asyncio.gather(*waits)

    asyncio.run(crowd())
    assert replies[0] == "/_class/screen"


def test_the_server_knows_what_it_showed_and_since_when(server, open_class, monkeypatch):
    device, room = codes.new_token(), server.room
    answer(admit(room, device))
    scored(room.student(device))
    first = post(server, device, {}, "/_class/screen")
    question = {"token": first["token"], "picked": [0]}
    assert post(server, device, question, "/_class/suggest")["probabilities"][0] == 1
    room.switch(predictions=False)
    server, later = replace(server, room=open_class()), time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    again = post(server, device, {}, "/_class/screen")
    assert (again["token"], again["predicted"], again["probabilities"]) == (
        first["token"],
        None,
        None,
    )
    assert again["spentMs"] >= 60_000 and again["heading"]["curve"] is None
    assert post(server, device, question, "/_class/suggest")["probabilities"] is None
    assert post(server, device, question, "/_class/compare") is None
    for claimed in (None, [0]):
        sent = {"kind": "submit", "token": again["token"], "picked": [], "stars": claimed}
        again = post(server, device, sent)
    rows = read_rows(server.room.export(1))
    assert [row["predictions_shown"] for row in rows[::12]] == ["0", "1", "0"]


def test_the_completion_code_is_sent_only_at_the_end(server):
    server.room.run_study_file(EXAMPLE_STUDY)
    device, query = codes.new_token(), "?PROLIFIC_PID=p1"
    assert post(server, device, {}, "/_class/screen") is None
    screens = [
        post(server, device, {"code": server.room.plan.code}, f"/_class/{route}{query}")
        for route in ("screen", "join", "begin")
    ]
    assert [screen["stage"] for screen in screens] == ["consent", "instructions", "grid"]
    while screens[-1]["stage"] == "grid":
        sent = {"kind": "submit", "token": screens[-1]["token"], "picked": [0, 1, 2]}
        screens.append(post(server, device, sent, ANSWER + query))
    assert ["POSTER42" in str(screen) for screen in screens] == [False] * 19 + [True]


def test_pressing_join_before_a_study_began_is_no_consent_to_it(server):
    room, device = server.room, codes.new_token()
    room.start_study(study_source())
    for stage, after, joined in (("join", "consent", 0), ("consent", "grid", 1)):
        screen = post(server, device, {"code": room.plan.code, "stage": stage}, "/_class/join")
        assert (screen["stage"], len(room.students)) == (after, joined)


def test_the_students_page_is_compressed_for_browsers_that_ask(server):
    plain, packed = (
        through(server, request("/join", accept_encoding=encoding))[1]["body"]
        for encoding in ("identity", "gzip")
    )
    assert gzip.decompress(packed) == plain and b"Join the class" in plain


def test_whoever_joined_can_erase_whatever_round_came_next(server):
    room, device, query = server.room, codes.new_token(), "?PROLIFIC_PID=p1"
    admit(room, device)
    room.run_study_file(EXAMPLE_STUDY)
    participant = admit(room, device, "p1")
    post(server, device, {}, "/_class/erase")
    assert room.students == [participant]
    room.start_round(Round())
    assert post(server, device, {}, f"/_class/erase{query}")["joined"] is False
    assert room.students == []


def test_knowing_an_id_lets_nobody_answer_or_erase(server):
    room, stranger, query = server.room, codes.new_token(), "?PROLIFIC_PID=p1"
    room.run_study_file(EXAMPLE_STUDY)
    owner = admit(room, participant_id="p1")
    screen = post(server, stranger, {"code": room.plan.code}, f"/_class/join{query}")
    assert (screen["stage"], screen["joined"]) == ("resume", False)
    assert owner.personal_code not in str(screen)
    sent = {"kind": "submit", "token": owner.current().token, "picked": [0, 1, 2]}
    assert post(server, stranger, sent, ANSWER + query) is None
    assert "Nothing is stored" in post(server, stranger, {}, f"/_class/erase{query}")["message"]
    assert room.students == [owner] and owner.answered() == 0


def test_a_download_is_the_lecturers_and_is_made_from_the_round_as_it_is_now(server):
    room, device = server.room, lecturer(server)
    room.switch(training=False)

    def fetch(address, device=device):
        start, reply = through(server, request(address, device))
        return read_rows(reply["body"]) if start["status"] == 200 else start["status"]

    leaver, stayer = admit(room), admit(room)
    for number in (1, 2):
        prices = "".join(f"{item.name},{number}\n" for item in room.images.items)
        room.folder.attributes(number).write_text(f"item,price\n{prices}")
        address = file_address(number, "long", ["price"])
        answer(leaver), answer(stayer, grids=2)
        room.start_round(Round(number))
    assert {float(row["price"]) for row in fetch(address)} == {2}
    assert {float(row["price"]) for row in fetch(file_address(1, "long", ["price"]))} == {1}
    addresses = address, file_address(1, "choices"), file_address(2, "people")
    assert all(leaver.name in str(fetch(each)) for each in addresses)
    room.erase(leaver)
    assert {row["participant"] for each in addresses for row in fetch(each)} == {stayer.name}
    assert fetch(address, codes.new_token()) == 403
    assert fetch(file_address(9, "long")) == fetch(file_address(1, "study")) == 404


def test_the_cookie_is_hidden_from_scripts_and_kept(server):
    def cookie(device):
        headers = through(server, request("/", device, accept="text/html"))[0]["headers"]
        return dict(headers)[b"set-cookie"].decode()

    fresh = cookie("chosen-by-the-visitor")
    token = fresh.split(";")[0].partition("=")[2]
    assert codes.is_token(token) and "HttpOnly" in fresh
    assert cookie(token) == fresh


def test_a_connection_ends_with_its_lecturers_sign_in(server):
    device, heard = lecturer(server), []

    async def session(scope, receive, send):
        heard.append((await receive())["type"])
        server.authenticator.sign_out(device)
        heard.append((await receive())["type"])
        await send({"type": "websocket.send", "bytes": b"the board"})

    sent = through(server, request("/_stcore/stream", device, "websocket"), session)
    assert heard == ["websocket.receive", "websocket.disconnect"]
    assert [message["type"] for message in sent] == ["websocket.close"]


def test_only_the_lecturer_connects_and_from_no_other_site(server):
    connected = []

    async def session(scope, receive, send):
        connected.append(dict(scope["headers"])[b"origin"].decode())

    server.network.public_url = "https://study.invalid"
    origins = [f"http://{LAPTOP}", "https://study.invalid", f"http://{LAPTOP}:81", "http://["]
    for device in (lecturer(server), None):
        for origin in origins:
            through(server, request("/_stcore/stream", device, "websocket", origin=origin), session)
    assert connected == origins[:2]


def test_the_connection_test_believes_only_another_device(server, monkeypatch):
    monkeypatch.setattr(network, "own_addresses", lambda: [LAPTOP])
    clock = SimpleNamespace(now=0.0)
    reach = Network(LAPTOP, 8501, clock=lambda: clock.now)
    server = replace(server, network=reach)
    reach.start_test()
    for peer in (LAPTOP, "127.0.0.1", "::ffff:127.0.0.1"):
        through(server, request("/join", peer=peer))
    assert "Scan the code" in reach.verdict().text
    clock.now += TEST_SECONDS
    assert "No phone got through" in reach.verdict().text
    through(server, request("/join", peer=PHONE))
    assert reach.verdict().tone == "success"
    assert Network("127.0.0.1", 8501).verdict().tone == "error"
    assert "left the network" in Network(PHONE, 8501).verdict().text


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
    reach = Network("0.0.0.0", 8501)
    assert reach.addresses() == ["http://192.168.1.23:8501", "http://172.17.0.1:8501"]
    entries.clear()
    assert "on no network" in reach.verdict().text


@pytest.mark.parametrize(
    ("flags", "host", "classroom_asked"),
    [
        ([], "127.0.0.1", False),
        (["--classroom"], LAPTOP, True),
        (["--study", str(EXAMPLE_STUDY)], "127.0.0.1", True),
        (["--study", str(EXAMPLE_STUDY), "--classroom"], LAPTOP, True),
        (["--classroom", "--host", "127.0.0.1"], "127.0.0.1", True),
        (["--study", str(EXAMPLE_STUDY), "--public-url", "https://a.invalid"], "127.0.0.1", True),
    ],
)
def test_the_app_is_shared_on_purpose_only(monkeypatch, tmp_path, flags, host, classroom_asked):
    started, environment = [], {"SUBSETLAB_HOME": str(tmp_path), serve.CLASS_VARIABLE: "1"}
    monkeypatch.setattr(serve.os, "environ", environment)
    monkeypatch.setattr(serve, "own_addresses", lambda: [LAPTOP, "198.51.100.1"])
    monkeypatch.setattr(serve, "_free_port", lambda host, asked: 8501)
    monkeypatch.setattr(serve, "_become_server", lambda flags, _: started.extend(flags))
    assert main(flags) == 0
    assert f"--server.address={host}" in started
    assert bool(environment[serve.CLASS_VARIABLE]) == classroom_asked
    assert ("--client.showErrorDetails=none" in started) == classroom_asked

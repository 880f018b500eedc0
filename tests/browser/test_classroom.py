"""A lecturer and students in real pages. One server serves them all, in this order."""

import json
import re

import pytest
from playwright.sync_api import expect

from subsetlab.core.workflows.classroom.access import REFUSAL
from subsetlab.core.workflows.classroom.authentication import WRONG_SECRETS
from subsetlab.pages.navigation import MENU
from subsetlab.pages.server.middleware import PULSE
from subsetlab.pages.widgets.classroom.phone import ANSWER
from support.browser import PHONE, GridView, open_page, settle
from support.classroom import (
    ClassServer,
    download_rows,
    files_holding,
    flip,
    join,
    pseudonym,
    show_view,
    with_faces,
)

pytestmark = pytest.mark.browser
KEEP_SOCKET = """window.WebSocket = class extends WebSocket {
  constructor(...all) { super(...all); window.lastSocket = this; }
};"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("class")
    with_faces(home / "classroom", tmp_path_factory)
    with ClassServer(home) as running:
        yield running
        assert "Traceback" not in running.log


def sunglasses(name):
    return "sunglasses" in name


def sign_in(page, secret):
    page.get_by_label("Secret", exact=True).fill(secret)
    page.get_by_role("button", name="Sign in").click()


def test_no_address_opens_to_a_student_even_as_the_first_request(server, browser):
    page = open_page(browser, f"{server.url}/photos", PHONE)
    expect(page.get_by_text(REFUSAL)).to_be_visible()
    page.goto(server.printed("Join link"))
    join(page)
    for name in (name for entries in MENU.values() for name, _, _ in entries):
        page.goto(f"{server.url}/{name}?view=Manage")
        expect(page.get_by_text(REFUSAL)).to_be_visible()
    assert str(server.home) not in page.content()
    assert page.evaluate("document.cookie").count("subsetlab") == 0
    sign_in(page, server.printed("Secret"))
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()


def test_a_blind_study_from_start_to_erasure(server, browser):
    board, frames, replies = server.lecturer(browser), [], []
    assert board.url == f"{server.url}/classroom"
    page = open_page(browser, "about:blank", PHONE)
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
    page.on("response", lambda reply: reply.url.endswith(ANSWER) and replies.append(reply))
    page.goto(server.printed("Join link"))
    grid, name = join(page), pseudonym(page)

    def received():
        return b"".join([*frames, *(reply.body() for reply in replies)])

    expect(board.get_by_text(name)).to_be_visible()
    grid.answer(sunglasses)
    expect(grid.root.get_by_text("The model would pick")).to_be_visible()
    assert re.search(rb'"predicted": ?\[', received())
    assert b"last F1" in received()

    flip(board, "Predictions on phones")
    show_view(board, "Round")
    board.get_by_role("combobox", name="rules").fill("<b>Dark</b> *glasses*")
    board.get_by_role("option", name="glasses*").click()
    board.keyboard.press("Escape")
    expect(board.get_by_test_id("stMultiSelect")).to_contain_text("*glasses*")
    board.get_by_role("button", name="Start the round").click()
    expect(board.get_by_text("Round 2 has begun")).to_be_visible()
    expect(page.get_by_role("heading")).to_have_text("Your rule: <b>Dark</b> *glasses*")
    expect(grid.root.get_by_role("switch")).to_be_hidden()
    show_view(board, "Live")
    flip(board, "Reveal the rules")
    expect(board.locator(".sl-cards em").first).to_have_text("<b>Dark</b> *glasses*")
    frames.clear()
    replies.clear()
    shown = grid.names()
    grid.answer(sunglasses)
    shown += grid.names()
    page.route(f"**{ANSWER}", lambda route: route.abort())  # so this one goes through the page
    grid.answer(sunglasses)
    assert len(replies) == 1 and any(b'"predicted"' in frame for frame in frames)
    sent = received()
    assert set(re.findall(rb'"predicted": ?(\w+|\[)', sent)) == {b"null"}
    assert b"last F1" not in sent

    with board.expect_request(re.compile("/media/")) as fetched:
        rows = [row for row in download_rows(board) if row["participant"] == name]
    assert page.request.get(fetched.value.url).status == 403
    assert [row["item"] for row in rows] == shown
    assert all(row["selected"] == json.dumps(int(sunglasses(row["item"]))) for row in rows)
    assert {row["predictions_shown"] for row in rows} == {"0"}
    assert all(row["score"] and int(row["response_ms"]) > 0 for row in rows[12:])

    show_view(board, "Tastes")
    expect(board.get_by_text("Nobody has chosen to share")).to_be_visible()
    page.get_by_text("Your data").click()
    flip(page, "Show my picks on the board")
    expect(board.get_by_role("heading", name=name)).to_be_visible()
    assert files_holding(server.home, name.encode())
    page.get_by_role("button", name="Erase my data").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("erased for good")).to_be_visible()
    assert not files_holding(server.home, name.encode())
    expect(board.get_by_text("Nobody has chosen to share")).to_be_visible()
    show_view(board, "Manage")
    expect(board.get_by_text("erased since your last download")).to_be_visible()


def test_posted_answers_and_the_page_keep_in_step(server, browser):
    grid = server.student(browser)
    page, other = grid.page, grid.page.context.new_page()
    other.route(f"**{PULSE}", lambda route: route.abort())  # or it might catch up by itself
    other.goto(server.url)
    behind, first = GridView(other), grid.names()
    picked = grid.answer(first[:3].__contains__)
    second = grid.token
    page.get_by_text("Your data").click()
    flip(page, "Show whose taste agrees with mine")
    settle(page)
    assert grid.token == second
    with grid.advancing():
        grid.button("Undo").click()
    assert (grid.names(), grid.picked()) == (first, picked)
    expect(page.get_by_text("· grid 1")).to_be_visible()
    grid.answer(first[:2].__contains__)
    expect(page.get_by_text("· grid 2")).to_be_visible()

    behind.answer(first[5:].__contains__)
    expect(other.get_by_text("already been answered in another tab")).to_be_visible()
    behind.answer(sunglasses)
    expect(other.get_by_text("already been answered in another tab")).to_have_count(0)
    expect(other.get_by_text("· grid 3")).to_be_visible()


def test_everyone_gets_their_place_back(server, browser):
    board, grid = server.lecturer(browser), server.student(browser)
    page, link = grid.page, server.printed("Join link")
    grid.answer(sunglasses)
    name, token = pseudonym(page), grid.token
    assert page.url == link
    show_view(board, "Live")
    page.add_init_script(KEEP_SOCKET)
    page.reload()
    assert (GridView(page).token, pseudonym(page)) == (token, name)
    with page.expect_websocket():
        page.evaluate("lastSocket.close()")  # as when a phone is locked
    grid.answer(sunglasses)
    page.goto(server.url)
    expect(page.get_by_text(f"{name} · grid 3")).to_be_visible()

    picked = grid.pick(grid.names()[:2].__contains__)
    server.kill()
    with grid.advancing():
        grid.button("Submit").click()
        server.start()
    assert pseudonym(page) == name
    expect(board.locator(".sl-cards li", has_text=name)).to_contain_text("3 grids")
    expect(board.get_by_role("img", name="Every student's F1 by grid")).to_be_visible()
    board.reload()
    expect(board.locator(".sl-cards li", has_text=name)).to_be_visible()
    rows = [
        row for row in download_rows(board) if (row["participant"], row["trial"]) == (name, "3")
    ]
    assert [row["item"] for row in rows if row["selected"] == "1"] == picked

    board.get_by_role("button", name="Start a new class").click()
    board.get_by_role("button", name="Erase and start anew").click()
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_text("not this class's code")).to_be_visible()


def test_signing_out_reaches_every_tab_and_wrong_secrets_are_limited(server, browser):
    board = server.lecturer(browser)
    other = board.context.new_page()
    other.goto(f"{server.url}/label")
    grid = GridView(other)
    token = grid.token
    show_view(board, "Manage")
    board.get_by_role("button", name="Sign out").click()
    expect(board.get_by_text(REFUSAL)).to_be_visible()
    grid.button("Submit").click()
    expect(grid.root).to_have_count(0)

    for _ in range(WRONG_SECRETS + 5):  # a slow machine earns some tries back
        board.context.clear_cookies()
        board.reload()
        sign_in(board, "wrong")
        settle(board)
        if "Too many" in board.get_by_role("alert").inner_text():
            break
    else:
        pytest.fail("New sessions reset the limit")
    board.goto(server.printed("Sign-in link"))
    expect(board.get_by_alt_text("QR code")).to_be_visible()
    board.goto(f"{server.url}/label")
    assert GridView(board).token == token

"""A lecturer and students in real pages. One server serves them all, in this order.

Where nginx is installed they reach it through HTTPS, as a hosted study's participants do.
"""

import io
import re
import shutil
from contextlib import closing, nullcontext

import pytest
import zxingcpp
from PIL import Image
from playwright.sync_api import expect

from subsetlab.core.classroom.access import REFUSAL, WRONG_SECRETS
from subsetlab.pages.navigation import MENU
from subsetlab.pages.server.students import ANSWER
from support.browser import PHONE, GridView, chromium_path, open_page
from support.classroom import (
    NGINX,
    ClassServer,
    download_rows,
    files_holding,
    flip,
    free_port,
    https_proxy,
    join,
    pseudonym,
    show_view,
    study_source,
    with_faces,
)

pytestmark = pytest.mark.browser
PROXIED = bool(NGINX and shutil.which("openssl"))
# What Safari gained after 15.0.
AS_SAFARI_15 = """
const remove = (owner, names) => names.split(" ").forEach((name) => delete owner[name]);
remove(Iterator.prototype, "toArray map filter take drop flatMap reduce forEach some every find");
remove(Array.prototype, "at findLast findLastIndex toSorted toReversed toSpliced with");
remove(String.prototype, "at isWellFormed toWellFormed");
remove(Set.prototype, "union intersection difference symmetricDifference isSubsetOf isSupersetOf");
remove(Object, "hasOwn groupBy"), remove(Map, "groupBy"), remove(Array, "fromAsync");
remove(Promise, "withResolvers try"), remove(AbortSignal, "timeout any"), remove(URL, "canParse parse");
remove(Crypto.prototype, "randomUUID"), remove(URLSearchParams.prototype, "size");
remove(HTMLDialogElement.prototype, "show showModal close"), remove(HTMLFormElement.prototype, "requestSubmit");
remove(HTMLElement.prototype, "inert showPopover"), remove(Element.prototype, "checkVisibility");
remove(window, "Iterator structuredClone BroadcastChannel requestIdleCallback reportError");
"""  # noqa: E501


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("class"), free_port()
    with_faces(home / "classroom", tmp_path_factory)
    public = f"https://127.0.0.1:{port}"
    with ClassServer(home, *(["--public-url", public] if PROXIED else [])) as running:
        running.address = public if PROXIED else running.url
        folder = tmp_path_factory.mktemp("proxy")
        with https_proxy(folder, port, running) if PROXIED else nullcontext():
            yield running
        assert "Traceback" not in running.log


@pytest.fixture
def phone(browser):
    """Opens an old phone's browser. No script of its pages may fail."""
    errors = []

    def open_phone(address):
        page = open_page(browser, "about:blank", PHONE, ignore_https_errors=True)
        page.context.add_init_script(AS_SAFARI_15)
        page.context.on("weberror", lambda error: errors.append(error.error))
        page.context.on("console", lambda line: "Error" in line.text and errors.append(line.text))
        page.goto(address)
        return page

    yield open_phone
    assert errors == []


@pytest.fixture(scope="module")
def lecturers_page(server, browser):
    """In a browser of its own, which stays open between tests, since the page is slow to load."""
    own = browser.browser_type.launch(executable_path=chromium_path(), args=["--disable-gpu"])
    with closing(own):
        yield server.lecturer(own, ignore_https_errors=True)


@pytest.fixture
def board(lecturers_page):
    lecturers_page.keyboard.press("Escape")  # the last test may have left a popover open
    show_view(lecturers_page, "Join")
    return lecturers_page


def at(*positions):
    return [f"Image {position}" for position in positions].__contains__


def sign_in(page, secret):
    page.get_by_label("Secret").fill(secret)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def test_no_address_opens_to_a_student_even_as_the_first_request(server, browser):
    page = open_page(browser, f"{server.address}/photos", PHONE, ignore_https_errors=True)
    expect(page.get_by_text(REFUSAL)).to_be_visible()
    page.goto(server.printed("Join link"))
    join(page)
    addresses = [address for entries in MENU.values() for _, address, _, _ in entries]
    for name in ["label", *addresses[1:]]:  # at the first, /home, a student gets their own page
        page.goto(f"{server.address}/{name}?view=Manage")
        expect(page.get_by_text(REFUSAL)).to_be_visible()
    assert "subsetlab" not in page.evaluate("document.cookie")
    sign_in(page, server.printed("Secret"))
    expect(page).to_have_title(re.compile([*MENU.values()][-1][-1][2]))  # the last one asked for


@pytest.mark.skipif(not PROXIED, reason="nginx and openssl are needed for a real proxy")
def test_behind_a_proxy_links_and_cookies_are_https_and_no_address_is_believed(server, board):
    assert board.url == f"{server.address}/classroom"
    assert server.printed("Join link").startswith(f"{server.address}/join?")
    cookies = {cookie["name"]: cookie for cookie in board.context.cookies()}
    assert cookies["subsetlab_device"]["secure"]
    board.request.get(f"{server.address}/join", headers={"X-Forwarded-For": "192.0.2.7"})
    show_view(board, "Manage"), show_view(board, "Join")
    expect(board.get_by_text("No other device has got through")).to_be_visible()


def test_a_blind_round_from_the_qr_code_to_erasure(server, board, phone):
    picture = Image.open(io.BytesIO(board.get_by_alt_text("QR code").screenshot()))
    link = zxingcpp.read_barcode(picture).text
    assert link == server.printed("Join link")
    page, replies = phone(link), []
    page.on("response", lambda reply: "/_class/" in reply.url and replies.append(reply))
    grid, name = join(page), pseudonym(page)
    expect(board.get_by_text(name)).to_be_visible()
    grid.answer(at(1, 2))
    expect(grid.root.get_by_text("The model would pick")).to_be_visible()
    expect(page.get_by_alt_text("Learning curve")).to_be_hidden()
    page.get_by_text("You and the class").click()
    expect(page.get_by_text("With fewer, it could give")).to_be_visible()
    grid.button("Zoom").click()
    expect(page.get_by_role("dialog").locator("p")).to_have_text(re.compile(r"^\W*$"))
    grid.button("Close").click()

    flip(board, "Predictions on phones")
    expect(grid.root.get_by_role("switch")).to_be_hidden()
    grid.pick(at(3))
    show_view(board, "Round")
    board.get_by_text("one of several rules").click()
    board.get_by_role("textbox", name="Rules of your own").fill("<b>Dark</b> *glasses*")
    board.keyboard.press("Enter")
    board.get_by_role("button", name="Start the round").dblclick(delay=100)
    expect(page.get_by_text("A new round has begun. The grid that you had not")).to_be_visible()
    expect(page.get_by_role("heading")).to_have_text("Your rule: <b>Dark</b> *glasses*")
    show_view(board, "Live")
    flip(board, "Reveal the rules")
    expect(board.locator(".sl-cards em").first).to_have_text("<b>Dark</b> *glasses*")
    replies.clear()
    grid.answer(at(1)), grid.answer(at(2, 12))
    sent = b"".join(reply.body() for reply in replies if ANSWER in reply.url)
    assert set(re.findall(rb'"(?:predicted|probabilities|curve)":(.)', sent)) == {b"n"}

    rows = [row for row in download_rows(board) if row["participant"] == name]
    assert [row["position"] for row in rows if row["selected"] == "1"] == ["1", "2", "12"]
    assert {row["predictions_shown"] for row in rows} == {"0"}
    assert all(row["score"] and int(row["response_ms"]) > 0 for row in rows[12:])

    show_view(board, "Tastes")
    expect(board.get_by_text("Nobody has chosen to share")).to_be_visible()
    page.get_by_text("Your data", exact=True).click()
    flip(page, "Show my picks on the board")
    expect(board.get_by_role("heading", name=name)).to_be_visible()
    page.context.set_offline(True)
    flip(page, "Show my picks on the board")
    expect(page.get_by_text("has not changed yet")).to_be_visible()
    page.context.set_offline(False)
    expect(board.get_by_text("Nobody has chosen to share")).to_be_visible()
    show_view(board, "Manage")
    board.get_by_role("button", name="Remove students").click()
    other = pseudonym(join(phone(link)).page)
    grid.pick(at(5))
    assert files_holding(server.home, name.encode()) and page.evaluate("sessionStorage.length")
    page.get_by_role("button", name="Erase my data").click()
    page.context.set_offline(True)
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("has not been erased yet")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("erased for good")).to_be_visible()
    assert not files_holding(server.home, name.encode())
    assert page.evaluate("sessionStorage.length") == 0 and name not in page.content()
    expect(board.get_by_text("Your download of round 2 holds someone")).to_be_visible()
    board.get_by_role("combobox", name="Students").click()
    expect(board.get_by_role("option", name=other)).to_be_visible()
    expect(board.get_by_role("option", name=name)).to_have_count(0)
    board.get_by_role("option", name=other).click()
    board.get_by_text("Students", exact=True).click()
    board.get_by_role("button", name="Erase their data").dblclick(delay=100)
    expect(board.get_by_text("Erased 1 student.")).to_be_visible()


def test_two_tabs_undo_and_a_phone_that_sleeps(server, board, phone):
    grid = join(phone(server.printed("Join link")))
    page, other = grid.page, grid.page.context.new_page()
    other.goto(server.address)
    behind = GridView(other)
    picked = grid.answer(at(1, 2, 3))
    with grid.advancing():
        grid.button("Undo").click()
    assert grid.picked() == picked
    grid.answer(at(1, 2))
    behind.answer(at(6))
    expect(other.get_by_text("already been answered in another tab")).to_be_visible()
    expect(other.get_by_text("· grid 2")).to_be_visible()
    other.close()

    picked, session = grid.pick(at(4)), page.context.new_cdp_session(page)
    page.context.set_offline(True)
    expect(page.get_by_text("This device is offline")).to_be_visible()
    session.send("Page.setWebLifecycleState", {"state": "frozen"})
    with board.expect_response(re.compile("signed-in")):  # time passes
        flip(board, "Predictions on phones")
    page.context.set_offline(False)
    session.send("Page.setWebLifecycleState", {"state": "active"})
    expect(grid.root.get_by_role("switch")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert grid.picked() == picked
    page.reload()
    assert GridView(page).picked() == picked


def test_a_study_from_its_link_through_a_restart_to_its_code(server, board, phone):
    show_view(board, "Study")
    source = study_source(
        consent="<i>May</i> we *ask*?", instructions="קראו אותי.", trials=2, practice=1, pick=2,
        attention_checks=1, id_parameter="PID", completion_code="DONE7",
        completion_url="https://example.invalid/done?id={id}",
    )  # fmt: skip
    editor = board.get_by_role("textbox", name="The study")
    editor.fill(f"{source}trails = 3")
    with board.expect_download() as saved:
        board.get_by_role("button", name="Save the file").click()
    assert saved.value.path().read_text(encoding="utf-8") == f"{source}trails = 3"
    expect(board.get_by_text("Did you mean trials")).to_be_visible()
    expect(editor).to_have_css("--marked", str(source.count("\n") + 1))
    editor.fill(source)
    show_view(board, "Join"), show_view(board, "Study")
    expect(editor).to_have_value(source)
    board.get_by_role("button", name="Start the study").click()
    expect(board.get_by_text("The study has begun")).to_be_visible()
    link = server.printed("Join link")
    page = phone(link)
    expect(page.get_by_text("This link lacks your id (PID)")).to_be_visible()
    page.goto(f"{link}&PID=%3Cb%3Ep1")
    expect(page.get_by_text("<i>May</i> we *ask*?")).to_be_visible()
    assert not files_holding(server.home, b"<b>p1")
    page.get_by_role("button", name="I agree").click()
    expect(page.get_by_text("קראו אותי")).to_have_css("direction", "rtl")
    page.get_by_role("button", name="Begin").click()
    grid = GridView(page)
    grid.pick(at(1))
    expect(grid.button("Pick 2")).to_be_disabled()
    grid.pick(at(1, 4, 5))
    server.kill()
    with grid.advancing():
        grid.button("Submit").click()
        expect(page.get_by_text("The server is not answering. Your picks are kept")).to_be_visible()
        server.start()

    code = page.locator("#personal b").text_content()
    page = phone(f"{link}&PID=%3Cb%3Ep1")  # another browser
    page.get_by_role("button", name="I agree").click()
    page.get_by_label("Personal code").fill(code)
    page.get_by_role("button", name="Carry on here").click()
    for number in (1, 2, 3):
        expect(page.get_by_text(f"Grid {number} of 3")).to_be_visible()
        asked = re.findall(r"\d+", page.get_by_role("heading").inner_text())
        GridView(page).pick(at(*asked or (1, 2)))
        page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("DONE7")).to_be_visible()
    expect(page.get_by_role("link", name="Finish")).to_have_attribute(
        "href", re.compile("id=%3Cb%3Ep1$")
    )

    board.reload()
    rows = download_rows(board)
    assert {(row["participant"], row["finished"]) for row in rows} == {("<b>p1", "1")}
    assert [row["check_passed"] for row in rows[::12] if row["kind"] == "check"] == ["1"]
    assert [len(row["clicks_ms"].split()) for row in rows[:6]] == [2, 0, 0, 1, 1, 0]
    assert (rows[4]["row"], rows[4]["column"], len(rows)) == ("2", "2", 48)
    assert int(rows[4]["clicks_ms"]) <= int(rows[4]["response_ms"])
    assert rows[0]["shown_at"] < rows[0]["answered_at"]
    show_view(board, "Results")
    expect(board.get_by_text("Nobody failed a check")).to_be_visible()
    show_view(board, "Manage")
    board.get_by_role("button", name="Start a new class").click()
    board.get_by_role("button", name="Erase and start anew").click()
    expect(board.get_by_text("A new class has begun")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Join").click()
    expect(page.get_by_text("not the right code")).to_be_visible()


def test_signing_out_reaches_every_tab_and_wrong_secrets_are_limited(server, board):
    other = board.context.new_page()
    other.goto(f"{server.address}/label")
    GridView(other)
    show_view(board, "Manage")
    board.get_by_role("button", name="Sign out").click()
    for page in (board, other):
        expect(page.get_by_text(REFUSAL)).to_be_visible()
    for _ in range(WRONG_SECRETS + 5):  # a slow machine earns some tries back
        board.context.clear_cookies()
        sign_in(board, "wrong")
        if "Too many" in board.get_by_role("alert").inner_text():
            break
    else:
        pytest.fail("New sessions reset the limit")
    board.goto(server.printed("Sign-in link"))
    expect(board.get_by_alt_text("QR code")).to_be_visible()

import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from subsetlab import f1
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal
from support.browser import PHONE, GridView, Server, is_passport, open_page, settle
from support.data import real_data
from support.images import reply, serving

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with seeded_server(tmp_path_factory.mktemp("label")) as running:
        yield running
        assert "Traceback" not in running.log


def seeded_server(home, *arguments):
    Journal(Database(home / "project" / "project.sqlite")).store(seed=0)
    return Server(home, "--project", home / "project", *arguments)


@pytest.fixture(scope="module")
def page(browser, server):
    """One tab for most tests, since loading a page costs more than they do."""
    return GridView(open_page(browser, server.url)).page


@pytest.fixture(autouse=True)
def close_pages(browser):
    """Close the tabs that a test opened for itself."""
    shared = list(browser.contexts)
    yield
    for context in set(browser.contexts).difference(shared):
        context.close()


@pytest.fixture
def journal(server):
    return Journal(Database(server.home / "project" / "project.sqlite"))


@pytest.fixture
def grid(page, journal):
    """A new grid with no ticks, wherever the last test left off."""
    journal.replace_open_grid()
    page.evaluate("sessionStorage.clear()")
    return next_grid(page)


def next_grid(page):
    """Run the Label page again, after its open grid was closed from outside."""
    old = page.locator(".picker").evaluate_all("grids => grids.map(g => g.dataset.token).join()")
    page.get_by_role("link", name="Label").click()
    page.locator(f'.picker[data-token]:not([data-token="{old}"])').wait_for()
    settle(page)
    return GridView(page)


def positions(grid):
    names = grid.names()
    return [names.index(name) for name in grid.picked()]


def six_cmu_people(folder):
    """DINOv2 would take a minute over all twenty."""
    folder.mkdir()
    files = load_cmu(real_data("cmu-faces.tar.gz")).files
    people = sorted({file.group for file in files})[:6]
    for file in files:
        if file.group in people:
            shutil.copy(file.path, folder)
    return folder


def five_grids_a_kill_and_carrying_on(server, page):
    grid = GridView(page)
    expect(page.get_by_role("progressbar")).to_have_count(0, timeout=400_000)
    if page.get_by_text("DINOv2 could not be downloaded").count():
        pytest.skip("DINOv2 is out of reach")
    for _ in range(5):
        grid.answer()
    names, predicted = grid.names(), grid.predicted()
    wanted = [at for at, name in enumerate(names) if is_passport(name)]
    assert f1(wanted, [names.index(name) for name in predicted]) >= 0.6
    grid.tiles.nth(3).click()
    server.kill()
    server.start()
    page.reload()
    assert (GridView(page).names(), grid.predicted()) == (names, predicted)
    assert positions(grid) == [3]
    grid.answer()
    expect(page.get_by_text("6 grids done")).to_be_visible()


def test_the_drawn_faces_are_learnt_through_a_kill(server, page):
    """First in this file, as it needs the project new."""
    five_grids_a_kill_and_carrying_on(server, page)


def test_the_cmu_faces_are_learnt_through_a_kill(browser, tmp_path):
    with seeded_server(tmp_path, "--images", six_cmu_people(tmp_path / "faces")) as server:
        five_grids_a_kill_and_carrying_on(server, open_page(browser, server.url))


def test_a_pick_made_while_the_server_is_down_arrives_later(server, grid, journal):
    before = len(journal.answered())
    server.kill()
    grid.tiles.nth(1).click()
    with grid.advancing():
        grid.button("Submit").click()
        expect(grid.page.get_by_text("Your picks are kept")).to_be_visible()
        server.start()
    (stored,) = journal.answered()[before:]
    assert stored.picked == {stored.items[1]}


def test_mouse_and_keyboard(grid):
    keys = grid.page.keyboard
    grid.tiles.nth(2).click()
    grid.tiles.nth(5).click(modifiers=["Shift"])
    assert positions(grid) == [2, 3, 4, 5]
    for key in ("ArrowRight", "Space", "ArrowDown", "Space"):
        keys.press(key)
    assert positions(grid) == [2, 3, 4, 5, 6, 14]
    grid.button("Invert").click()
    assert len(grid.picked()) == 18
    keys.press("a")
    assert len(grid.picked()) == 24
    for key in ("n", "z"):
        keys.press(key)
    expect(grid.root.get_by_role("dialog")).to_be_visible()
    for key in ("ArrowLeft", "Space", "Escape"):
        keys.press(key)
    assert positions(grid) == [13]
    expect(grid.tiles.first.locator("img")).to_have_js_property("naturalWidth", 192)


def test_fast_clicks_are_all_kept(grid, journal):
    with grid.advancing():
        grid.root.evaluate(
            """root => {
                root.querySelectorAll(".tile").forEach((tile, at) => at % 2 && tile.click());
                root.querySelector("[data-do=submit]").click();
            }"""
        )
    stored = journal.answered()[-1]
    assert stored.picked == set(stored.items[1::2])
    assert stored.answer.response_ms > 0


@pytest.mark.parametrize("gesture", ["double click", "held Enter"])
def test_one_gesture_stores_one_example(grid, journal, gesture):
    before, page = len(journal.answered()), grid.page
    grid.tiles.first.click()
    with grid.advancing():
        grid.button("Submit").click() if gesture == "double click" else page.keyboard.down("Enter")
    if gesture == "double click":  # its second half, arriving after the next grid has
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    for _ in range(20 * (gesture == "held Enter")):
        page.keyboard.down("Enter")
        time.sleep(0.05)
    page.keyboard.up("Enter")
    assert "waiting" not in grid.root.get_attribute("class").split()
    assert len(journal.answered()) == before + 1


def test_nothing_skip_and_undo(grid, journal):
    first = grid.names()
    grid.answer(lambda name: False)
    assert journal.last_closed().trains
    picked = grid.answer(lambda name: "_left_" in name)
    grid.tiles.first.click()
    with grid.advancing():
        grid.button("Skip").click()
    assert journal.last_closed().state == "skipped"
    for expected in ([], picked, []):
        with grid.advancing():
            grid.button("Undo").click()
        assert grid.picked() == expected
    assert grid.names() == first


def test_predictions_can_be_accepted_and_hidden(grid, journal):
    # Past any reopened grid, which remembers that it once showed its predictions.
    while not grid.predicted() or journal.open_grid().answer:
        assert len(journal.grids()) < 40
        grid.answer()
    starred = grid.predicted()
    grid.button("Accept").click()
    assert grid.picked() == starred
    switch = grid.root.get_by_role("switch")
    switch.click()
    assert grid.predicted() == []
    with grid.advancing():
        grid.button("Submit").click()
    grid.answer()
    accepted, unaided = (stored.answer for stored in journal.answered()[-2:])
    still_shown = journal.settings().show_predictions
    journal.store(show_predictions=True)
    assert accepted.predictions_accepted and not (unaided.predictions_shown or still_shown)


def test_a_click_moves_the_suggestions_but_not_what_is_scored(grid, journal):
    journal.start_afresh()
    next_grid(grid.page)
    for _ in range(3):
        grid.answer(lambda name: "_left_" in name)
    starred = grid.predicted()
    dealt, chances = journal.open_grid(), grid.root.locator(".tile.estimated b")
    assert (dealt.prediction.learner, dealt.prediction.trained_on) == ("automatic", 3)
    expect(chances).to_have_count(24)
    first = grid.names().index(starred[0])
    with grid.page.expect_response(lambda response: "suggest" in response.url) as asked:
        grid.tiles.nth(first).click()
    rest = asked.value.json()["suggested"]
    assert rest and first not in rest
    expect(grid.button(f"Accept {len(rest)}")).to_be_visible()
    with grid.advancing():
        grid.page.keyboard.press("Shift+Enter")
    stored = journal.answered()[-1]
    assert (stored.prediction, stored.answer.stars) == (dealt.prediction, dealt.predicted)
    assert stored.answer.accepted == {dealt.items[at] for at in rest}
    assert stored.picked == stored.answer.accepted | {dealt.items[first]}


def test_restored_examples_predict_at_once_and_nothing_moves(grid, journal):
    grid.answer()
    journal.start_afresh()
    next_grid(grid.page)
    expect(grid.page.get_by_text("no score yet")).to_be_visible()
    place = grid.button("Submit").bounding_box()["y"]
    grid.page.get_by_role("link", name="Review history").click()
    grid.page.get_by_text("Set aside", exact=True).click()
    grid.page.get_by_role("button", name="Restore").first.click()
    grid.page.get_by_text(re.compile("^[1-9][0-9]* grids? in use")).wait_for()
    grid.page.get_by_role("link", name="Label").click()
    expect(grid.page.get_by_text("The model would pick")).to_be_visible()
    settle(grid.page)
    assert journal.open_grid().prediction.trained_on == sum(g.trains for g in journal.grids())
    assert grid.button("Submit").bounding_box()["y"] == place


def test_words_star_a_grid_before_any_pick_and_the_taste_is_named(grid, journal):
    page = grid.page
    journal.start_afresh()
    next_grid(page)
    page.get_by_role("button", name="Start from words").click()
    page.get_by_role("textbox", name="What are you looking for?").fill("sunglasses")
    page.keyboard.press("Enter")
    expect(grid.root.locator(".tile.predicted").first).to_be_visible()
    assert all("sunglasses" in name for name in grid.predicted())
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.get_by_role("link", name="See predictions").click()
    expect(page.get_by_text("No grids yet")).to_be_visible()
    page.get_by_role("tab", name="What it learnt").click()
    expect(page.get_by_role("heading", name="What it favours")).to_be_visible()
    page.get_by_role("link", name="Label").click()
    for _ in range(2):
        grid.await_stars()
        grid.answer(lambda name: "sunglasses" in name)
    expect(grid.root.locator(".outcome")).to_contain_text("★ right")
    page.get_by_role("button", name="You seem to like sunglasses").click()
    page.locator(".st-key-hints button:visible").click()
    expect(page.locator("h1.sl-prompt")).to_have_text("Pick the ones you like")
    assert journal.settings().hints == ()
    settle(page)
    page.get_by_role("dialog").get_by_role("button", name="Close", exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


LEARNER = """
import pathlib, time

class Moody:
    def fit(self, sets, picks):
        while not (order := pathlib.Path(__file__).with_name("order")).exists():
            time.sleep(0.02)
        self.count = 1 // int(order.read_text())

    def decision_function(self, sets):
        return [[1] + [-1] * (len(items) - 1) for items in sets]
"""


def test_the_grid_never_waits_for_a_learner_and_a_crash_is_told(browser, tmp_path):
    (tmp_path / "moody.py").write_text(LEARNER)
    journal = Journal(Database(tmp_path / "p" / "project.sqlite"))
    journal.store(learner="moody")
    arguments = ["--project", tmp_path / "p", "--learner-file", tmp_path / "moody.py"]
    with Server(tmp_path, *arguments) as server:
        grid = GridView(page := open_page(browser, server.url))
        for _ in range(2):
            grid.answer()
        expect(page.get_by_text("Learning…")).to_be_visible()
        grid.tiles.nth(5).click()
        (tmp_path / "zero").write_text("0")
        (tmp_path / "zero").rename(tmp_path / "order")
        expect(page.get_by_text(re.compile("moody.py, line 8: ZeroDivision"))).to_be_visible()
        (tmp_path / "order").write_text("1")
        page.get_by_role("button", name="Try again").click()
        expect(grid.root.locator(".tile.predicted")).to_have_count(1)
        assert positions(grid) == [5]
        second = journal.answered()[1]
        assert (second.prediction.trained_on, second.answer.stars) == (1, None)


def test_two_tabs_lose_nothing(browser, server, grid, journal):
    other = GridView(open_page(browser, server.url))
    first = grid.answer(lambda name: "_left_" in name)
    second = other.answer(lambda name: "_left_" not in name)
    expect(other.page.get_by_text("already been answered in another tab")).to_be_visible()
    assert (len(journal.answered()[-1].picked), other.names()) == (len(first), grid.names())
    other.page.get_by_role("link", name="Review history").click()
    other.page.get_by_role("button", name="Use the other tab's picks").click()
    expect(other.page.get_by_text(f"{len(second)} of 24 picked").first).to_be_visible()


def test_three_across_on_a_phone_and_nothing_moves(browser, server, journal):
    journal.replace_open_grid()  # so that the header is filled after the grid has appeared
    grid = GridView(open_page(browser, server.url, PHONE, has_touch=True))
    first_top = grid.tiles.first.bounding_box()["y"]
    expect(grid.page.locator(".sl-taste")).to_be_visible()
    tops = [grid.tiles.nth(at).bounding_box()["y"] for at in range(4)]
    assert first_top == tops[0] == tops[2] < tops[3]
    grid.tiles.nth(4).tap()
    assert positions(grid) == [4]
    assert grid.page.get_by_test_id("stMain").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_settings_apply_and_the_prompt_stays_text(grid, journal):
    page, wish = grid.page, "<b>bold</b> **a** [b](c) :red[d]"
    grid.button("All").click()
    page.get_by_role("button", name="Settings").click()
    page.get_by_role("textbox", name="What are you looking for?").fill(wish)
    page.keyboard.press("Enter")
    expect(page.locator("h1.sl-prompt")).to_have_text(f"Looking for: {wish}")
    for size in (100, 6, 24):
        page.get_by_role("spinbutton", name="Images per grid").fill(str(size))
        page.keyboard.press("Enter")
        expect(grid.root.locator(".tile")).to_have_count(size)
        if size == 6:
            expect(page.get_by_text("images that you had ticked")).to_be_visible()
    page.keyboard.press("Escape")
    expect(grid.tiles.first).to_be_focused()
    for key in ("n", "ArrowRight", "Space"):
        page.keyboard.press(key)
    assert positions(grid) == [1]


def test_history_changes_deletes_and_restores(grid, journal):
    page = grid.page
    grid.answer()
    count = len(journal.answered())
    page.get_by_role("link", name="Review history").click()
    page.get_by_role("button", name="Change", exact=True).first.click()
    expect(page.get_by_role("heading", name="Change grid")).to_be_visible()
    grid.button("All").click()
    grid.button("Save").click()
    expect(page.get_by_text("24 of 24 picked")).to_be_visible()
    page.get_by_role("button", name="Delete", exact=True).first.click()
    expect(page.get_by_text("24 of 24 picked")).to_have_count(0)
    assert len(journal.answered()) == count - 1
    page.get_by_text("Deleted", exact=True).click()
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("No grid matches")).to_be_visible()
    assert len(journal.answered()) == count


def test_progress_and_predictions(grid):
    page = grid.page
    for _ in range(2):
        grid.answer()
    page.get_by_role("link", name="Track progress").click()
    charts = page.get_by_role("figure", name="by grid")
    expect(charts).to_have_count(6)
    page.get_by_text("Precision and recall").click()
    expect(charts).to_have_count(8)
    page.get_by_role("link", name="See predictions").click()
    expect(page.locator(".sl-tile")).to_have_count(24)
    page.get_by_role("tab", name="Fresh grid").click()
    grid.button("All").click()
    grid.button("Compare").click()
    expect(page.locator(".sl-tile.hit, .sl-tile.miss")).to_have_count(24)
    for tab, text in (("Most and least", "Least liked"), ("What it learnt", "What it favours")):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("heading", name=text)).to_be_visible()
        settle(page)


def test_a_deep_link_to_a_fresh_server_then_one_click_to_cmu(browser, tmp_path):
    archive = real_data("cmu-faces.tar.gz").read_bytes()
    with (
        serving(lambda request: reply(request, archive)) as url,
        Server(tmp_path, env={"SUBSETLAB_CMU_URL": f"{url}/faces.zip"}) as server,
    ):
        page = open_page(browser, f"{server.url}/progress")
        page.get_by_role("button", name="Label a grid").click()
        page.get_by_role("button", name="Use the real CMU faces").click()
        expect(page.get_by_text(re.compile("CMU faces: .*Tom Mitchell"))).to_be_visible()
        assert all(name.endswith(".pgm") for name in GridView(page).names())

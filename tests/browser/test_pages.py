"""Comparing learners, Settings and the history's editor, on one project in turn."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.browser import GridView, Server, is_passport, open_page, settle
from support.data import ROOT
from support.projects import label, ready_project

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """No learner gives stars here, so that only the comparison fits."""
    with closing(ready_project(tmp_path_factory.mktemp("project"), learner="off")) as opened:
        yield opened


@pytest.fixture(scope="module")
def server(project, tmp_path_factory):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path_factory.mktemp("no-weights"))}
    own = "--learner-file", ROOT / "examples" / "my_learner.py"
    home = tmp_path_factory.mktemp("home")
    with Server(home, "--project", project.folder, *own, env=offline) as running:
        yield running


def leave_out(page, name):
    page.get_by_role("button", name=name, exact=True, pressed=True).click()
    expect(page.get_by_role("button", name=name, exact=True, pressed=False)).to_be_visible()


def test_learners_are_compared_on_ones_own_grids(browser, server, project):
    page = open_page(browser, f"{server.url}/compare")
    expect(page.get_by_text("Too few grids")).to_be_visible()
    label(project.labeller, 6, is_passport)
    menu = page.get_by_role("link", name="Compare learners")
    menu.click()
    compare = page.get_by_role("button", name="Compare")
    compare.click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    for name in ("Automatic", "SVM_OS", "MLSP", "Set-aware SVM", "Raw pixels"):
        leave_out(page, name)
        settle(page)
    compare.click()
    expect(page.get_by_text("Cancelled.")).to_have_count(0)
    page.reload()
    expect(page.locator(".legend").get_by_text("Pick everything")).to_be_visible()
    expect(page.locator(".legend").get_by_text("Raw pixels")).to_have_count(0)
    expect(page.locator(".xtick").get_by_text("Nearest mean")).to_be_visible()
    expect(page.get_by_text("Your grids have changed")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Scores CSV").click()
    assert "Nearest mean,Classic" in download.value.path().read_text()

    label(project.labeller, 1, is_passport)
    menu.click()
    expect(page.get_by_text("Your grids have changed")).to_be_visible()
    settle(page)


def test_cancelled_ticks_do_not_come_back(browser, server, project):
    grid = label(project.labeller, 1, is_passport)
    names = [project.collection.items[item].name for item in grid.items]
    stored = list(filter(is_passport, names))
    page = open_page(browser, f"{server.url}/history")

    def change():
        expect(page.get_by_text("Every change")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Change", exact=True).first.click()
        return GridView(page)

    for leave in (page.get_by_role("button", name="Cancel").click, page.reload):
        editor = change()
        assert editor.picked() == stored
        editor.button("Invert").click()
        assert editor.picked() != stored
        leave()
    assert change().picked() == stored


def test_settings_take_the_keyboard_and_escape_keeps_what_was_typed(browser, server):
    grid = GridView(page := open_page(browser, server.url))
    token, dialog = grid.token, page.get_by_role("dialog")

    def open_by_keyboard():
        page.keyboard.press("Tab")  # just after Escape, the grid takes the focus back from a button
        page.get_by_role("button", name="Settings").focus()
        page.keyboard.press("Enter")
        page.keyboard.press("s")  # it would skip the grid, and may come before the dialog
        field = dialog.get_by_role("textbox", name="What are you looking for?")
        expect(field).to_be_focused()
        page.keyboard.press("ControlOrMeta+a")

    open_by_keyboard()
    expect(dialog.get_by_role("combobox", name="Learner")).to_be_hidden()
    page.keyboard.type("sunglasses up")
    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", level=1)).to_have_text("Looking for: sunglasses up")
    settle(page)
    expect(dialog).to_have_count(0)
    assert (grid.token, grid.picked()) == (token, [])

    open_by_keyboard()
    dialog.get_by_role("spinbutton", name="Images per grid").fill("12")
    page.keyboard.press("Escape")
    expect(grid.tiles).to_have_count(12)
    expect(dialog).to_have_count(0)

    open_by_keyboard()
    dialog.get_by_text("Advanced").click()
    dialog.get_by_role("spinbutton", name="C", exact=True).fill("7")
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    settle(page)
    open_by_keyboard()
    expect(dialog.locator("input[aria-label=C]")).to_have_value("7")

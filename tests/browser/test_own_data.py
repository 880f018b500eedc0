import shutil

import pytest
from playwright.sync_api import expect

from subsetlab import load_model
from subsetlab.core.models.fitting import fit_tables
from subsetlab.core.models.predicting import predict_table
from support.browser import GridView, Server, open_page, settle
from support.projects import contents, is_red, make_photos

pytestmark = pytest.mark.browser


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path()


def submit_path(page, label, path):
    page.get_by_role("textbox", name=label).fill(str(path))
    page.keyboard.press("Enter")


def upload(page, label, files):
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(
        files
    )


def cards(page):
    return page.get_by_role("listitem").filter(has=page.get_by_role("button", name="Pin"))


def press(page, photo, button):
    photo.get_by_role("button", name=button).click()
    expect(page.locator(".album")).to_have_attribute("aria-busy", "false")


def tally(page, kept):
    expect(page.get_by_text(f"Keeping {kept} of 60")).to_be_visible()
    settle(page)


def choose_an_album(page):
    tally(page, 20)
    press(page, cards(page).first, "Reject")
    tally(page, 19)
    page.get_by_role("tab", name="Left out").click()
    expect(cards(page).first).to_contain_text("Rejected")
    press(page, cards(page).nth(1), "Pin")
    page.get_by_role("button", name="Page 2").click()
    expect(cards(page)).to_have_count(10)
    press(page, cards(page).first, "Pin")
    tally(page, 21)
    for kept in (20, 19):
        page.get_by_role("button", name="Undo").click()
        tally(page, kept)

    page.get_by_role("tab", name="Album").click()
    page.get_by_role("spinbutton", name="Budget").fill("14")
    page.keyboard.press("Enter")
    tally(page, 14)
    press(page, cards(page).first, "Compare")
    dialog = page.get_by_role("dialog", name="Compare")
    dialog.get_by_role("button", name="100%").click()
    pictures = dialog.locator(".view img")
    expect(pictures).to_have_count(2)
    expect(pictures.last).to_have_css("width", "64px")
    page.keyboard.press("Escape")
    expect(pictures).to_have_count(0)
    page.get_by_role("button", name="Another round").click()
    tally(page, 7)


def test_from_a_messy_folder_to_sorted_copies(browser, tmp_path):
    photos = make_photos(tmp_path / "my **photos** <i>")
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff nothing")
    shutil.copy(photos / "red-0.png", photos / "red-copy.png")
    before = contents(photos)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "no models")}
    with Server(tmp_path / "home", env=offline) as server:
        page = open_page(browser, f"{server.url}/photos")
        submit_path(page, "Folder or archive", tmp_path / "no such folder")
        expect(page.get_by_role("alert")).to_contain_text("no such folder")
        submit_path(page, "Folder or archive", photos)
        for text in ("60 images from my **photos** <i>", "1 file could not", "1 file merged"):
            expect(page.get_by_text(text)).to_be_visible()
        page.get_by_role("button", name="Start labelling").click()
        grid = GridView(page)
        expect(page.get_by_text("classic features are predicting")).to_be_visible()
        for _ in range(3):
            grid.answer(is_red)

        moved = photos.rename(tmp_path / "moved")
        page.go_back()
        expect(page.get_by_text("60 originals will be left out")).to_contain_text("blue-11.png")
        submit_path(page, "Where is the folder now?", moved)
        expect(page.get_by_text("cannot be found")).to_have_count(0)
        expect(page.get_by_role("textbox", name="Rename it")).to_have_value("my **photos** <i>")
        bundle = download(page, "Export the project")

        page.goto(f"{server.url}/keepers")
        choose_an_album(page)
        page.get_by_role("tab", name="Export").click()
        submit_path(page, "A new folder", tmp_path / "sorted")
        expect(page.get_by_text("Copied 7 keepers and 53 rejects")).to_be_visible()
        assert len(list((tmp_path / "sorted/keep").rglob("*.xmp"))) == 7
        pair = [moved / "blue-2.png", moved / "red-3.png"]
        assert load_model(download(page, "Model")).predict([pair])[0].tolist() == [1]
        features, choices = (download(page, f"{name} CSV") for name in ("Features", "Choices"))
        model = ("model", fit_tables(features, choices, learner="svmos").model)
        rows = predict_table(model, features).rows
        assert [picked for *_, picked in rows] == [is_red(name) for name, *_ in rows]
        settle(page)
        assert "Traceback" not in server.log
    assert contents(moved) == before

    with Server(tmp_path / "another home", env=offline) as server:
        page = open_page(browser, f"{server.url}/photos")
        upload(page, "Or drop an exported project", bundle)
        expect(page.get_by_text("60 images from moved.")).to_be_visible()
        upload(page, "Or drop files", list(make_photos(tmp_path / "more", 2, start=70).iterdir()))
        expect(page.get_by_role("radio", name="Start a new project")).to_be_checked()
        page.get_by_text("Add to this project").click()
        settle(page)
        page.get_by_role("button", name="Add 2 files").click()
        expect(page.get_by_text("62 images from moved, Dropped files")).to_be_visible()
        for title, contents_line in (("Drawn faces", "640 images"), ("photos", "62 images")):
            page.get_by_role("combobox", name="Open project").click()
            page.get_by_role("option", name=title).click()
            expect(page.get_by_text(contents_line)).to_be_visible()
            settle(page)
        page.get_by_role("button", name="Remove", exact=True).last.click()
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.get_by_text("60 images from moved.")).to_be_visible()
        second_tab = open_page(browser, server.url)
        expect(second_tab.get_by_text("3 grids done")).to_be_visible()
        submit_path(page, "Another question", "The blue ones")
        page.get_by_role("button", name="Delete question").wait_for()
        page.get_by_role("button", name="Delete project").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(page.get_by_text("640 images")).to_be_visible()
        second_tab.get_by_role("link", name="History").click()
        expect(second_tab.get_by_text("This project was deleted")).to_be_visible()
        second_tab.get_by_role("button", name="Open another project").click()
        expect(second_tab.get_by_text("This project was deleted")).to_have_count(0)
        settle(second_tab)
        assert [path.name for path in (server.home / "projects").iterdir()] == ["drawn"]
        assert "Traceback" not in server.log

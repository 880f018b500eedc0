"""From an imported label to the table of labels, in a browser."""

import csv

import pytest
from playwright.sync_api import expect

from support.browser import GridView, Server, open_page, settle
from support.projects import is_red, make_photos, ready_project

pytestmark = pytest.mark.browser


def test_matches_are_found_accepted_audited_and_taken_away(browser, tmp_path):
    photos = make_photos(tmp_path / "photos", 72)
    ready_project(tmp_path / "project", photos, learner="automatic", grid_size=18).close()
    with Server(tmp_path / "home", "--project", tmp_path / "project") as server:
        page = open_page(browser, f"{server.url}/results")

        def press(name):
            page.get_by_role("button", name=name).or_(page.get_by_role("radio", name=name)).click()

        press("Labels in")
        table = b"path,label\nred-0.png,yes\ngreen-1.png,no\nlost.png,yes"
        upload = {"name": "start.csv", "mimeType": "text/csv", "buffer": table}
        page.locator("input[type=file]").set_input_files(upload)
        expect(page.get_by_text("1 left out")).to_be_visible()
        press("Import")
        expect(page.get_by_text("Imported 2 labels")).to_be_visible()
        press("Am I done?")
        press("Find more")
        assert len(GridView(page).answer(is_red)) == 18
        expect(page.get_by_text("19 found")).to_be_visible()

        press("Am I done?")
        press("Accept in bulk")
        expect(page.get_by_text("The model is sure of 5 more")).to_be_visible()
        GridView(page).button("Accept 5 picked").click()
        expect(page.get_by_text("sure of no more")).to_be_visible()
        press("Am I done?")
        expect(page.get_by_text("That takes 3 grids")).to_be_visible()
        press("Check the rest")
        for done in (0, 18):
            expect(page.get_by_text(f"Checking the rest: {done} of 47")).to_be_visible()
            assert GridView(page).predicted() == GridView(page).answer(is_red) == []
        expect(page.get_by_text("Checking the rest: 36 of 47")).to_be_visible()
        GridView(page).button("None").first.click()  # or so quick a submit is taken for a slip
        GridView(page).button("Submit").click()
        expect(page.get_by_text("You have seen every image")).to_be_visible()
        press("Take the labels away")
        expect(page.get_by_text("all of the matches were found")).to_be_visible()
        press("Labels out")
        with page.expect_download() as download:
            press("Labels CSV")
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert [int(row["label"]) for row in rows] == [is_red(row["path"]) for row in rows]
        assert len(rows) == 72 and sum(row["source"] == "accepted" for row in rows) == 5
        settle(page)

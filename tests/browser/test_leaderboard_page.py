import pytest
from playwright.sync_api import expect

from subsetlab.core.teaching.leaderboard import Row, write_results
from support.browser import Server, open_page
from support.slides import at_rest, overflow, press

pytestmark = pytest.mark.browser
TITLE = "<img src=x> **Team**"


def test_a_class_fits_the_projector_and_its_text_stays_text(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_HOME", str(tmp_path))
    marks = [Row(learner=name, f1=0.7) for name in ("Automatic", "SVM_OS", "Pick everything")]
    files = [Row(n, f"{n}.py", TITLE, 0.9 - n / 20, 0.03, 0.1, 0.02) for n in range(1, 12)]
    write_results([*marks, *files, Row(file="<b>.py", error="<i>line 3")], tmp_path / "board.csv")
    with Server(tmp_path) as server:
        page = open_page(browser, f"{server.url}/leaderboard")
        at_rest(page)
        expect(page.get_by_text(TITLE, exact=True)).to_have_count(10)
        assert overflow(page) == []
        press(page, "ArrowRight", "ArrowRight")
        expect(page.get_by_text("A file that failed")).to_be_visible()
        expect(page.get_by_text("<b>.py")).to_have_count(0)
        press(page, "n")
        expect(page.locator(".entry.failed")).to_have_text("<b>.py<i>line 3")

        page.keyboard.press("o")
        other = {"name": "x.csv", "mimeType": "text/csv", "buffer": b"file,learner,f1\na,Other,0.5"}
        page.locator("input[type=file]").set_input_files(other)
        expect(page.get_by_text("0.500")).to_be_visible()

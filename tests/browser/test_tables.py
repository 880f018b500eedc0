import csv
import time

import psutil
import pytest
from playwright.sync_api import expect

from subsetlab import load_model
from support.browser import PATIENCE_MS, Server, open_page, settle

pytestmark = pytest.mark.browser

# It trains until it is stopped, and leaves its process's number where the test can read it.
ENDLESS = """
import os, pathlib, threading
class Endless:
    def fit(self, sets, picks):
        pathlib.Path("starting").write_text(str(os.getpid()))
        os.replace("starting", "training")
        threading.Event().wait()
    def decision_function(self, sets): ...
"""
FEATURES = "item,price\n" + "".join(
    f"i{item},{item % 10 + 9 * (item % 10 > 2)}\n" for item in range(1500)
)


def choices(trials):
    rows = (f"{item // 10},i{item},{item % 10 < 3}\n" for item in range(10 * trials))
    return "trial,item,selected\n" + "".join(rows)


def upload(page, label, text, name="table.csv"):
    content = text if isinstance(text, bytes) else text.encode()
    box = page.get_by_test_id("stFileUploader").filter(has=page.get_by_text(label, exact=True))
    box.locator("input").set_input_files({"name": name, "mimeType": "", "buffer": content})
    expect(box).to_contain_text(name)
    settle(page)


def choose(page, option, label="Learner"):
    box = page.get_by_role("combobox", name=label)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).click()
    settle(page)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path()


def wait_until(page, condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)


def test_training_stops_when_it_should_and_results_are_kept_whole(browser, tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    with Server(tmp_path, "--learner-file", "endless.py", env={"HF_HUB_OFFLINE": "1"}) as server:
        page = open_page(browser, f"{server.url}/tables")
        train, cancel = (page.get_by_role("button", name=name) for name in ("Train", "Cancel"))
        upload(page, "Features", FEATURES)
        upload(page, "Choices", choices(3))
        expect(train).to_be_enabled()
        settle(page)
        choose(page, "Endless")
        for interrupt in (
            cancel.click,
            lambda: upload(page, "Choices", choices(4), "more.csv"),
            lambda: choose(page, "Logistic regression"),
        ):
            train.click()
            wait_until(page, (tmp_path / "training").exists)
            worker = psutil.Process(int((tmp_path / "training").read_text()))
            (tmp_path / "training").unlink()
            interrupt()
            wait_until(page, lambda worker=worker: not worker.is_running())
            expect(cancel).to_have_count(0)
            expect(page.get_by_role("button", name="Model")).to_have_count(0)

        train.click()
        trained = page.get_by_text("Trained Logistic regression on 4 trials")
        expect(trained).to_be_visible()
        page.get_by_role("link", name="History").click()
        expect(trained).to_have_count(0)
        page.go_back()
        expect(trained).to_be_visible()
        expect(page.get_by_text("Using more.csv")).to_be_visible()
        model = download(page, "Model")
        assert load_model(model).learner == "logistic"

        page.get_by_role("button", name="Predict", exact=True).click()
        with download(page, "Predictions CSV").open() as file:
            selected = [row["selected"] == "1" for row in csv.DictReader(file)]
        assert selected == [item % 10 < 3 for item in range(1500)]
        page.get_by_test_id("stDataFrame").scroll_into_view_if_needed()
        expect(page.locator("[role=grid]")).to_have_attribute("aria-rowcount", "1501")

        page.get_by_role("button", name="Remove", exact=True).last.click()
        expect(trained).to_have_count(0)
        expect(page.get_by_role("button", name="Predictions CSV")).to_have_count(0)

        upload(page, "Saved model (optional)", model.read_bytes(), "model.npz")
        upload(page, "Features to score (optional)", "item,price\ncheap,1\ndear,1.200\n")
        page.get_by_role("button", name="Predict", exact=True).click()
        expect(page.get_by_role("alert")).to_contain_text("“Decimal mark” under Reading options")
        page.get_by_text("Reading options", exact=True).click()
        choose(page, "Comma: 1.200 is 1200", "Decimal mark")
        expect(page.get_by_role("alert")).to_have_count(0)
        page.get_by_role("button", name="Predict", exact=True).click()
        expect(page.get_by_text("selected 1 of 2 items")).to_be_visible()
        assert "Traceback" not in server.log

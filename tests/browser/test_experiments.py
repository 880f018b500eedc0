import zipfile

import pytest
from playwright.sync_api import expect

from support.browser import GridView, Server, open_page, settle
from support.data import ROOT
from support.lampert import write_data

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path_factory.mktemp("no-weights"))}
    own = "--learner-file", ROOT / "examples" / "my_learner.py"
    with Server(tmp_path_factory.mktemp("home"), *own, env=offline) as running:
        yield running


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).click()
    expect(page.get_by_role("radio", name=name, exact=True)).to_be_checked()


def leave_out(page, name):
    # By role, since the charts of the view before, still on the page, have the same words.
    page.get_by_role("button", name=name, exact=True, pressed=True).click()
    expect(page.get_by_role("button", name=name, exact=True, pressed=False)).to_be_visible()


def run_on(page, data):
    field = page.get_by_label("Folder that holds")
    field.fill(data)
    field.press("Enter")
    settle(page)
    page.get_by_role("button", name="Run").click()


def test_a_study_can_be_cancelled_outlives_a_refresh_and_downloads(browser, server, tmp_path):
    page = open_page(browser, f"{server.url}/experiments")
    choose(page, "Lampert")
    run_on(page, str(tmp_path / "*absent*"))
    expect(page.get_by_role("alert")).to_contain_text("*absent*")

    run_on(page, f'"{write_data(tmp_path)}"')
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()

    page.get_by_role("button", name="Run").click()
    expect(page.get_by_text("Lampert is running")).to_be_visible()
    page.reload()
    expect(page.get_by_role("img", name="Boxes that MLSP detected")).to_be_visible()
    settle(page)
    expect(page.get_by_label("Folder that holds")).to_have_value(str(tmp_path))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download all").first.click()
    assert "lampert-quick-seed-0/summary.csv" in zipfile.ZipFile(download.value.path()).namelist()


def test_learners_are_compared_on_ones_own_grids(browser, server):
    page = open_page(browser, f"{server.url}/experiments")
    choose(page, "Your grids")
    expect(page.get_by_text("Too few grids")).to_be_visible()
    labelling = GridView(open_page(browser, server.url))
    for _ in range(6):
        labelling.answer()

    page.reload()
    choose(page, "Your grids")
    for name in ("Automatic", "SVM_OS", "MLSP", "Set-aware SVM", "Raw pixels"):
        leave_out(page, name)
        settle(page)
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".legend").get_by_text("Pick everything")).to_be_visible()
    expect(page.locator(".legend").get_by_text("Raw pixels")).to_have_count(0)
    expect(page.locator(".xtick").get_by_text("Nearest mean")).to_be_visible()
    expect(page.get_by_text("Your grids have changed")).to_have_count(0)

    for _ in range(2):  # one of them may be a check grid
        labelling.answer()
    page.reload()
    expect(page.get_by_text("Your grids have changed")).to_be_visible()
    settle(page)

import pytest
from playwright.sync_api import expect

from support.browser import GridView, Server, open_page, settle
from support.data import ROOT

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path_factory.mktemp("no-weights"))}
    own = "--learner-file", ROOT / "examples" / "my_learner.py"
    with Server(tmp_path_factory.mktemp("home"), *own, env=offline) as running:
        yield running


def leave_out(page, name):
    page.get_by_role("button", name=name, exact=True, pressed=True).click()
    expect(page.get_by_role("button", name=name, exact=True, pressed=False)).to_be_visible()


def test_learners_are_compared_on_ones_own_grids(browser, server):
    page = open_page(browser, f"{server.url}/compare")
    expect(page.get_by_text("Too few grids")).to_be_visible()
    labelling = GridView(open_page(browser, server.url))
    for _ in range(6):
        labelling.answer()

    page.reload()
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

    for _ in range(2):  # one of them may be a check grid
        labelling.answer()
    page.reload()
    expect(page.get_by_text("Your grids have changed")).to_be_visible()
    settle(page)

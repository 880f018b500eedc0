import pytest
from playwright.sync_api import expect

from subsetlab.core.teaching.leaderboard import Row, write_results
from subsetlab.core.teaching.resources import Resources
from subsetlab.pages.widgets.tiles import data_uri
from support.browser import PHONE, GridView, Server, is_passport, open_page
from support.data import ROOT
from support.slides import at_rest, overflow, press

pytestmark = pytest.mark.browser
EXAMPLE = ROOT / "examples" / "my_learner.py"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("teaching"), "--learner-file", EXAMPLE) as running:
        yield running
    assert "Traceback" not in running.log


def visit(browser, server, address, **options):
    page = open_page(browser, f"{server.url}/{address}", **options)
    at_rest(page)
    return page


@pytest.fixture(scope="module")
def names(server):
    """The files' names by their thumbnails, since the projector names none."""
    collection = Resources(server.home / "names").drawn().collection
    return {data_uri(collection.thumbnail(item.id)): item.name for item in collection.items}


def shown(page, names, tiles=".tile"):
    images = GridView(page).root.locator(f"{tiles} img")
    return [names[source] for source in images.evaluate_all("all => all.map(e => e.src)")]


def starred(page, names):
    GridView(page).await_stars()
    return shown(page, names, ".tile.predicted")


def show_of_hands(page, names, wanted=is_passport):
    grid = GridView(page)
    numbers = [at + 1 for at, name in enumerate(shown(page, names)) if wanted(name)]
    with grid.advancing():
        page.keyboard.type(",  ".join(map(str, numbers)))
        page.keyboard.press(" ")
        assert grid.picked() == [f"Image {number}" for number in numbers]
        page.keyboard.press("Enter")
    at_rest(page)


def sees(page, words):
    expect(page.get_by_text(words).first).to_be_visible()


def test_the_dark_theme_is_legible_and_private_grids_stay_off_the_projector(browser, server):
    contrast = (ROOT / "tests" / "support" / "contrast.js").read_text()
    page = visit(browser, server, "how_it_works", color_scheme="dark")
    found = page.evaluate(contrast)
    assert "Next" in {words for words, _ in found}
    assert [(words, ratio) for words, ratio in found if ratio < 4.5] == []
    page.get_by_role("link", name="Label").click()
    grid = GridView(page)
    # Text may still be fading in.
    page.wait_for_function(f"({contrast})().every(([words, ratio]) => ratio >= 4.5)")
    grid.answer()
    page.go_back()
    at_rest(page)
    press(page, "2")
    sees(page, "The class has answered no grid")


def test_the_lesson_from_end_to_end_fits_the_projector(browser, server, names):
    page = visit(browser, server, "lesson")

    def step(keys, words):
        press(page, *keys)
        sees(page, words)
        assert overflow(page) == []

    page.get_by_role("checkbox", name="big apple").first.click()
    step(["6"], "Is the second apple worth as much")
    step(["Enter"], "packs one of each kind")
    step(["Enter"], "SVM_OS scores each item alone")
    page.get_by_role("button", name="big apple").first.click()
    expect(page.get_by_text("gone", exact=True)).to_have_count(2)

    step(["ArrowRight"], "SVM_OS knows nothing yet")
    show_of_hands(page, names)
    step(["l"], "Simulated rehearsal: 5 grids")
    step(["r"], "Lunch for one")
    step(["y"], "SVM_OS predicts, from 1 grid")
    step(["l"], "Simulated rehearsal: 5 grids")
    press(page, "z")
    assert ".webp" not in GridView(page).root.inner_html()
    press(page, "Escape")

    step(["PageDown"], "Count mistakes item by item")
    step(["Enter"], "it beats the SVM")
    step(["Enter"], "Or just balance")
    step(["Enter"], "Balancing is a fair rival")
    step(["Enter"], "SVM_OS can give up too")
    overlap = page.get_by_role("slider", name="Overlap")
    area = overlap.bounding_box()
    overlap.drag_to(overlap, target_position={"x": 1, "y": area["height"] / 2}, steps=5)
    sees(page, "Here SVM_OS finds lines")
    expect(overlap).to_have_attribute("aria-valuetext", "5%")

    step(["ArrowRight"], "1. Score a whole subset")
    step(["Enter"], "comes from the 2 tiles")
    page.locator(".tile.changed").first.click()
    sees(page, "comes from the 1 tile")
    step(["Enter"], "3. The loss")
    step(["Enter"], "4. The slack")
    slack = page.locator(".meter strong").last
    page.get_by_role("slider", name="C").press("End")
    expect(slack).to_have_text("0.00")
    page.get_by_role("slider", name="C").press("ArrowLeft")
    step(["Enter"], "Done: no other rival")
    sees(page, "262,143")

    step(["PageDown", "Enter", "Enter"], "It learnt the light")
    step(["Enter", "Enter"], "Mend the grids")
    step(["PageDown"], "0 grids answered")
    for _ in range(3):
        show_of_hands(page, names, lambda name: "sunglasses" in name)
    assert overflow(page) == []
    step(["w"], "You seem to like")
    step(["Enter"], "Right, or a shortcut?")
    step(["g"], "0 grids answered")
    step(["y"], "3 grids answered")

    page.get_by_role("button", name="Step 2").click()
    sees(page, "SVM_OS predicts")
    at_rest(page)
    press(page, "q")
    question = '<b>Rule</b> **of** "four" ' + "long " * 18 + "end"
    page.get_by_label("Your own question").press_sequentially(question)
    press(page, "Escape")
    expect(page.get_by_role("heading", level=1)).to_have_text(question)
    GridView(page)
    assert overflow(page) == []
    press(page, "q", "1", "q", "r")
    sees(page, "Lunch for one")


def test_a_show_of_hands_runs_on_keys_alone_and_survives_a_restart(browser, server, names):
    page = visit(browser, server, "lesson")
    press(page, "r", "PageDown")
    first = shown(page, names)
    for _ in range(3):
        assert overflow(page) == []
        show_of_hands(page, names)
    sees(page, "SVM_OS predicts, from 3 grids")
    expect(page.get_by_role("img", name="F1 by grid").locator(".legend")).to_contain_text("Chance")
    waiting, predicted = shown(page, names), starred(page, names)
    assert predicted and sum(map(is_passport, predicted)) >= len(predicted) / 2

    press(page, "k", "c")
    sees(page, "SVM_OS knows nothing yet")
    assert shown(page, names) == first
    server.kill()
    server.start()
    page.reload()
    at_rest(page)
    press(page, "l")
    sees(page, "SVM_OS predicts, from 3 grids")
    assert (shown(page, names), starred(page, names)) == (waiting, predicted)
    expect(page.get_by_text("Simulated")).to_have_count(0)

    page.goto(f"{server.url}/how_it_works?view=grid")
    sees(page, "This is the constraint your click added")
    at_rest(page)
    assert overflow(page) == []
    press(page, "End")
    sees(page, "No rival is left")


def test_demo_plays_pauses_and_repeats_a_seed(browser, server):
    page = visit(browser, server, "demo?seed=3&rival=Against+Automatic")
    figures = page.locator(".figure strong")
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".status")).to_have_text("Grid 2")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    at_rest(page)
    reached, scores = page.locator(".status").inner_text(), figures.all_inner_texts()
    assert overflow(page) == [] and scores != ["–", "–"]

    page.reload()
    at_rest(page)
    press(page, *["Enter"] * int(reached.split()[1]))
    expect(figures).to_have_text(scores)
    press(page, "2")
    for _ in range(4):  # at once: none may be lost
        page.keyboard.press("ArrowRight")
    expect(page.locator("b.swapped")).to_have_count(8)
    press(page, "3")
    sees(page, "It never sees the rule")
    assert overflow(page) == []


def test_a_students_learner_races_on_a_rule_that_they_compose(browser, server):
    page = visit(browser, server, "demo?rule=Your+own+rule")
    page.get_by_role("button", name="Compose").click()

    def choose(field, trait):
        page.get_by_role("combobox", name=field).fill(trait)
        page.get_by_role("option", name=trait, exact=True).click()

    choose("But only if those", "facing up")
    sees(page, "Finish the condition")
    choose("outnumber those", "looking sad")
    words = "Those in sunglasses if those facing up outnumber those looking sad; otherwise none."
    sees(page, words)
    page.reload()
    at_rest(page)
    sees(page, words)
    press(page, "Enter")
    expect(page.locator(".figure").last).to_contain_text("Nearest meanfrom 1 grid")
    assert overflow(page) == []


def test_how_it_works_on_a_phone(browser, server):
    page = visit(browser, server, "how_it_works", viewport=PHONE)
    page.get_by_role("button", name="Next").click()
    sees(page, "The most violated subset of A")
    point = page.get_by_role("checkbox", name="Point 1 of set C")
    point.click()
    expect(point).not_to_be_checked()
    page.get_by_role("button", name="The scores").click()
    scores = page.locator(".meter strong")
    expect(scores).to_have_text(["0.33", "0.40", "0.33", "0.33", "0.50", "0.50"])
    page.get_by_role("button", name="Prediction A: item 2").click()
    expect(scores).to_have_text(["0.67", "0.40", "0.67", "0.33", "0.80", "0.50"])
    assert page.get_by_test_id("stMain").evaluate("e => e.scrollWidth <= innerWidth")


def test_a_leaderboard_fits_the_projector_and_its_text_stays_text(browser, server, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_HOME", str(server.home))
    title = "<img src=x> **Team**"
    marks = [Row(learner=name, f1=0.7) for name in ("Automatic", "SVM_OS", "Pick everything")]
    files = [Row(n, f"{n}.py", title, 0.9 - n / 20, 0.03, 0.1, 0.02) for n in range(1, 12)]
    failed = Row(file="<b>.py", error="<i>line 3")
    write_results([*marks, *files, failed], server.home / "board.csv")
    page = visit(browser, server, "leaderboard")
    expect(page.get_by_text(title, exact=True)).to_have_count(10)
    assert overflow(page) == []
    press(page, "ArrowRight", "ArrowRight")
    sees(page, "A file that failed")
    expect(page.get_by_text("<b>.py")).to_have_count(0)
    press(page, "n")
    expect(page.locator(".entry.failed")).to_have_text("<b>.py<i>line 3")

    page.keyboard.press("o")
    other = {"name": "x.csv", "mimeType": "text/csv", "buffer": b"file,learner,f1\na,Other,0.5"}
    page.locator("input[type=file]").set_input_files(other)
    sees(page, "0.500")

"""From submit, or undo, to the next grid on screen, and from a click to the moved suggestions."""

import random
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import ROOT, print_table, real_data

from subsetlab.core.cycle.record import Answer, ShownGrid
from subsetlab.core.labelling.workspace import set_up
from subsetlab.core.paths import cache_home

sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, is_passport, open_page

EXAMPLES, ROUNDS, WARM_UP, STRAY_RATE = 300, 12, 2, 0.02
TIMED_PRESS = """(root, [action, positions]) => new Promise((resolve) => {
    root.querySelector("[data-do=none]").click();
    positions.forEach((at) => root.querySelectorAll(".tile")[at].click());
    const [token, start] = [root.dataset.token, performance.now()];
    root.querySelector(`[data-do=${action}]`).click();
    const poll = () => root.dataset.token === token
        ? requestAnimationFrame(poll) : resolve(performance.now() - start);
    poll();
})"""
TIMED_CLICK = """(root) => new Promise((resolve) => {
    const start = performance.now();
    root.querySelector(".tile").click();
    const poll = () => root.querySelector(".tiles").ariaBusy === "true"
        ? requestAnimationFrame(poll) : resolve(performance.now() - start);
    poll();
})"""


def store_examples(folder: Path, images: Path | None) -> None:
    """A simulated user follows the passport rule, with a few stray clicks."""
    project, rng = set_up(folder, images), random.Random(0)
    project.start()
    project.collection.wait()
    items = [item for item in project.collection.items if not item.held_back]
    for _ in range(EXAMPLES):
        shown = rng.sample(items, 24)
        picked = {
            item.id for item in shown if is_passport(item.name) != (rng.random() < STRAY_RATE)
        }
        grid = project.journal.deal(ShownGrid(tuple(item.id for item in shown)))
        project.journal.answer(grid.token, Answer(frozenset(picked)))
    project.close()


def press(grid: GridView, action: str) -> float:
    grid.page.wait_for_timeout(250)
    positions = [at for at, name in enumerate(grid.names()) if is_passport(name)]
    return grid.root.evaluate(TIMED_PRESS, [action, positions])


def measure(title: str, images: Path | None, scratch: Path) -> list[list[object]]:
    store_examples(scratch / "on", images)
    shutil.copytree(scratch / "on", scratch / "off")
    idle = set_up(scratch / "off")
    idle.labeller.change_settings(learner="off")
    idle.close()
    env = {"SUBSETLAB_CACHE": str(cache_home())}
    with (
        Server(scratch / "home-on", "--project", scratch / "on", env=env) as on,
        Server(scratch / "home-off", "--project", scratch / "off", env=env) as off,
        chromium() as browser,
    ):
        grids = [GridView(open_page(browser, server.url)) for server in (on, off)]
        while not grids[0].root.locator(".tile.estimated").count():  # SVM_OS stands in at first
            grids[0].page.wait_for_timeout(2000)
            press(grids[0], "submit")
        clicks = []
        times = {action: ([], []) for action in ("submit", "undo")}
        for _ in range(WARM_UP + ROUNDS):
            for side, grid in enumerate(grids):
                for action in ("submit", "submit", "undo"):
                    if side == 0 and grid.root.locator(".tile.estimated").count():
                        clicks.append(grid.root.evaluate(TIMED_CLICK))
                    times[action][side].append(press(grid, action))
    rows = []
    for action, sides in times.items():
        trained, untrained = (median(side[WARM_UP:]) for side in sides)
        ratio = trained / untrained
        rows.append([title, action, f"{trained:.0f} ms", f"{untrained:.0f} ms", f"{ratio:.2f}×"])
    share = median(clicks) / median(times["submit"][0])
    return [*rows, [title, "click", f"{median(clicks):.0f} ms", "", f"{share:.2f}× a submit"]]


def main() -> None:
    rows = []
    for title, images in (("drawn faces", None), ("CMU faces", real_data("cmu-faces.tar.gz"))):
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure(title, images, Path(scratch))
    print_table(["images", "action", "median", "training off", "ratio"], rows)


if __name__ == "__main__":
    main()

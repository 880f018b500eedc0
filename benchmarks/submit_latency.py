"""How long a person waits: for the next grid, for its stars, and on the first submit ever."""

import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from common import ROOT, print_table, real_data

from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.labelling.workspace import set_up
from subsetlab.core.paths import cache_home

sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, is_passport, open_page

COUNTS, ROUNDS, STRAY_RATE, PAUSE_MS, FIRST_LOOK_MS = (5, 30, 300), 8, 0.02, 700, 5000
# Milliseconds until the frame with the next grid, and until the one with its stars.
TIMED_PRESS = """async (root, [action, positions]) => {
    root.querySelector("[data-do=none]").click();
    positions.forEach((at) => root.querySelectorAll(".tile")[at].click());
    await new Promise((resolve) => setTimeout(resolve, 200));
    const [token, start] = [root.dataset.token, performance.now()];
    const until = async (done) => {
        while (!done()) await new Promise(requestAnimationFrame);
        return performance.now() - start;
    };
    root.querySelector(`[data-do=${action}]`).click();
    const shown = await until(() => root.dataset.token !== token);
    return [shown, await until(() => !root.classList.contains("awaiting"))];
}"""


def answer(labeller: Labeller, rng: random.Random) -> None:
    """A simulated user follows the passport rule, with a few stray clicks."""
    items = labeller.collection.items
    labeller.answer_as(
        lambda shown: [
            at
            for at, item in enumerate(shown)
            if is_passport(items[item].name) != (rng.random() < STRAY_RATE)
        ]
    )


def grow(folder: Path, images: Path | None, count: int) -> None:
    """Label a project up to this many grids, and have all of them scored."""
    with closing(set_up(folder, images)) as project:
        project.journal.store(seed=0, check_grids=False)
        project.start()
        project.collection.wait()
        rng = random.Random(count)
        for _ in range(count - len(project.journal.answered())):
            answer(project.labeller, rng)
        project.labeller.catch_up()


def one_more_grid(folder: Path, learner: str) -> list[object]:
    """From a submit until the next grid's prediction is stored, warm and after a restart."""

    def seconds(labeller: Labeller) -> float:
        began = time.perf_counter()
        answer(labeller, rng)
        labeller.scored(labeller.current())
        return time.perf_counter() - began

    rng, fresh = random.Random(0), []
    with closing(set_up(folder)) as project:
        project.journal.store(learner=learner)
        labeller = Labeller(project.collection, project.journal, with_baseline=False)
        labeller.scored(labeller.current())
        warm = median(seconds(labeller) for _ in range(7))
        for _ in range(3):
            labeller.close()
            labeller = Labeller(project.collection, project.journal, with_baseline=False)
            labeller.submit(project.journal.open_grid().token, [])
            began = time.perf_counter()
            labeller.scored(labeller.current())
            fresh.append(time.perf_counter() - began)
            project.journal.undo(project.journal.open_grid().token)
    return [learner, f"{warm:.3f}", f"{median(fresh):.3f}", f"{warm / median(fresh):.3f}"]


def press(grid: GridView, action: str) -> list[float]:
    grid.page.wait_for_timeout(PAUSE_MS)
    positions = [at for at, name in enumerate(grid.names()) if is_passport(name)]
    return grid.root.evaluate(TIMED_PRESS, [action, positions])


def serve(folder: Path, **env: str) -> Server:
    env["SUBSETLAB_CACHE"] = str(cache_home())
    return Server(folder.with_name(f"{folder.name}-home"), "--project", folder, env=env)


def submits(project: Path, scratch: Path) -> list[object]:
    """Two servers hold the same grids, one with learning off. Presses alternate between them."""
    on, off = (shutil.copytree(project, scratch / name) for name in ("on", "off"))
    with closing(set_up(off)) as idle:
        idle.labeller.change_settings(learner="off")
    with serve(on) as first, serve(off) as second, chromium() as browser:
        grids = [GridView(open_page(browser, server.url)) for server in (first, second)]
        grids[0].await_stars()
        grids[0].page.wait_for_timeout(FIRST_LOOK_MS)
        times = [[press(grid, "submit") for grid in grids] for _ in range(1 + ROUNDS)][1:]
    grid, stars, plain = (
        median(each[side][moment] for each in times) for side, moment in ((0, 0), (0, 1), (1, 0))
    )
    return [*(f"{ms:.0f}" for ms in (grid, plain)), f"{grid / plain:.2f}×", f"{stars:.0f}",
            f"{stars / grid:.2f}×"]  # fmt: skip


def first_submit(scratch: Path) -> list[list[object]]:
    """On a new project, with nothing compiled, after a first look at the grid."""
    cold = serve(scratch / "new", NUMBA_CACHE_DIR=str(scratch / "compiled"))
    with cold as server, chromium() as browser:
        grid = GridView(open_page(browser, server.url))
        grid.page.wait_for_timeout(FIRST_LOOK_MS)
        first = press(grid, "submit")
        grid.page.wait_for_timeout(30_000)  # until SVM_OS, which runs beside, is compiled
        later = [press(grid, "submit") for _ in range(5)]
    return [
        [what, f"{first[at]:.0f}", f"{usual:.0f}", f"{first[at] / usual:.2f}×"]
        for at, what in enumerate(("the next grid", "its stars"))
        if (usual := median(each[at] for each in later))
    ]


def main() -> None:
    waits, fits = [], []
    with tempfile.TemporaryDirectory() as name:
        print_table(["to", "first submit, ms", "later, ms", "ratio"], first_submit(Path(name)))
    for title, images in (("drawn faces", None), ("CMU faces", real_data("cmu-faces.tar.gz"))):
        with tempfile.TemporaryDirectory() as name:
            project = Path(name, "project")
            for count in COUNTS:
                grow(project, images, count)
                waits.append([title, count, *submits(project, Path(name, str(count)))])
                print(*waits[-1], file=sys.stderr)
            for learner in ("automatic", "svmos"):
                copy = shutil.copytree(project, Path(name, learner))
                fits.append([title, *one_more_grid(copy, learner)])
                print(*fits[-1], file=sys.stderr)
    header = ["to the grid, ms", "learning off", "ratio", "to the stars, ms", "of a submit"]
    print_table(["images", "grids", *header], waits)
    print_table(["images", "learner", "one more grid, s", "a fresh fit, s", "ratio"], fits)


if __name__ == "__main__":
    main()

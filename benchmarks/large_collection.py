"""20,000 images against 2,000, through the real command and a browser."""

import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil
from common import ROOT, print_table

from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.feature_bank import FeatureBank

sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, expect, open_page
from support.projects import COLOURS, is_red, label, picture, ready_project

SMALL, LARGE, LONG_WAIT_MS = 2000, 20_000, 900_000
REPEATS, THINKING_MS = 5, 1500
# Press a button, and give the milliseconds until an attribute changes, or changes to a value.
WAIT = """(button, [selector, attribute, wanted]) => new Promise((resolve) => {
  const root = button.closest(selector), before = root.getAttribute(attribute);
  const start = performance.now();
  new MutationObserver(() => {
    const now = root.getAttribute(attribute);
    if (wanted ? now === wanted : now !== before) resolve(performance.now() - start);
  }).observe(root, { attributeFilter: [attribute] });
  button.click();
})"""


def make_images(scratch: Path) -> None:
    for count in (SMALL, LARGE):
        (scratch / str(count)).mkdir()
    for number in range(LARGE):
        colour = list(COLOURS)[number % 3]
        path = scratch / str(LARGE) / f"{colour}-{number}.jpg"
        picture(number, colour).resize((400, 300)).save(path)
        if number < SMALL:
            (scratch / str(SMALL) / path.name).hardlink_to(path)


def watch_memory(server: Server, peaks: list[int]) -> None:
    process = psutil.Process(server.process.pid)
    while server.process.poll() is None:
        try:
            peaks.append(process.memory_info().rss)
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)


def measure(scratch: Path, count: int, browser) -> dict[str, float]:
    """Classic features: the widest, so the worst for memory, and quick enough to finish."""
    home, folder, peaks = scratch / f"home-{count}", scratch / f"project-{count}", []
    cache = {"SUBSETLAB_CACHE": str(home / "cache")}
    watcher = Project(folder)
    watcher.journal.store(features="classic", culling={"budget": 20})
    start = time.perf_counter()
    with Server(home, "--project", folder, "--images", scratch / str(count), env=cache) as server:
        threading.Thread(target=watch_memory, args=[server, peaks], daemon=True).start()
        page = open_page(browser, server.url)
        grid = GridView(page)
        figures = {"first": time.perf_counter() - start}
        while not all(source.complete for source in watcher.collection.catalog.sources()):
            time.sleep(0.1)
        figures["import"] = time.perf_counter() - start
        expect(page.get_by_role("progressbar")).to_have_count(0, timeout=LONG_WAIT_MS)
        figures["features"] = time.perf_counter() - start
        waits = []
        for _ in range(REPEATS):
            grid.pick(is_red)
            page.wait_for_timeout(THINKING_MS)
            waits.append(grid.button("Submit").evaluate(WAIT, [".picker", "data-token", None]))
        figures["grid"] = median(waits)
        page.goto(f"{server.url}/keepers")
        page.get_by_text(f"of {count:,}:").wait_for(timeout=LONG_WAIT_MS)
        page.get_by_role("tab", name="Left out").click()
        expect(page.get_by_role("button", name="Pin")).to_have_count(30)
        # The last of the page is no keeper, so the album has to make room for it.
        pin, done = page.get_by_role("button", name="Pin").last, [".album", "aria-busy", "false"]
        figures["pin"] = median(pin.evaluate(WAIT, done) for _ in range(REPEATS))
        page.context.close()
    watcher.close()
    with (
        patch.dict("os.environ", cache),
        patch.object(
            FeatureBank, "_compute", autospec=True, side_effect=FeatureBank._compute
        ) as compute,
        closing(ready_project(folder)) as reopened,
    ):
        label(reopened.labeller, 2)
    return figures | {"memory": max(peaks) / 2**30, "again": compute.call_count}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        make_images(Path(scratch))
        small, large = (measure(Path(scratch), count, browser) for count in (SMALL, LARGE))

    rows = [
        [title, *(form.format(run[key]) for run in (small, large))]
        for title, key, form in (
            ("the command to the first grid", "first", "{:.1f} s"),
            ("the command to every image read", "import", "{:.1f} s"),
            ("the command to every feature computed", "features", "{:.1f} s"),
            ("a submit to the next grid", "grid", "{:.0f} ms"),
            ("a pin to the refilled album", "pin", "{:.0f} ms"),
            ("peak memory", "memory", "{:.2f} GB"),
            ("features computed on reopening", "again", "{}"),
        )
    ]
    print_table(["", f"{SMALL:,} images", f"{LARGE:,} images"], rows)


if __name__ == "__main__":
    main()

"""20,000 images against 2,000, through the real command and a browser."""

import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import psutil
from common import ROOT, print_table

from subsetlab.core.workflows.feature_bank import FeatureBank
from subsetlab.core.workflows.project import Project

sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, expect, open_page
from support.projects import COLOURS, is_red, label, picture, ready_project

SMALL, LARGE, LONG_WAIT_MS = 2000, 20_000, 900_000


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
    watcher.journal.store(features="classic", culling={"grouping": "bursts"})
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
        for _ in range(5):
            grid.answer(is_red)
        page.goto(f"{server.url}/keepers")
        page.get_by_text(f"of {count:,}:").wait_for(timeout=LONG_WAIT_MS)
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

    def timed(title: str, key: str, target: str) -> list[str]:
        ratio = large[key] / small[key]
        return [title, f"{small[key]:.1f} s", f"{large[key]:.1f} s", f"{ratio:.1f}×", target]

    print_table(
        ["from the command to", f"{SMALL:,} images", f"{LARGE:,} images", "ratio", "target"],
        [
            timed("the first grid", "first", "≤ 2×"),
            timed("every image read", "import", "≤ 12×"),
            timed("every feature computed", "features", ""),
            ["peak memory", *(f"{run['memory']:.2f} GB" for run in (small, large)), "", "< 1.5 GB"],
            ["features computed on reopening", small["again"], large["again"], "", 0],
        ],
    )


if __name__ == "__main__":
    main()

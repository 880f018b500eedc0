"""Kill labelling at random moments, and fill the disk: every acknowledged pick must survive."""

import argparse
import json
import os
import random
import resource
import signal
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from common import ROOT, print_table

from subsetlab.core.cycle.training import warm_up
from subsetlab.core.errors import StorageError
from subsetlab.core.labelling.project import Project

sys.path.append(str(ROOT / "tests"))

from support.browser import GridView, Server, chromium, open_page
from support.projects import make_photos, ready_project

Acknowledged = dict[str, list[int]]  # a grid's token, and the positions picked
MOST_GRIDS = 5000
KEEP_PICKING = """(root) => {
    window.acknowledged = {};
    let sent = null;
    setInterval(() => {
        const token = root.dataset.token;
        if (sent?.token === token) return;
        if (sent) window.acknowledged[sent.token] = sent.positions;
        const tiles = [...root.querySelectorAll(".tile")];
        const positions = [...tiles.keys()].filter((at) => /red/.test(tiles[at].ariaLabel));
        sent = { token, positions };
        root.querySelector("[data-do=none]").click();
        sent.positions.forEach((at) => tiles[at].click());
        root.querySelector("[data-do=submit]").click();
    }, 5);
}"""


def lost(folder: Path, acknowledged: Acknowledged) -> int:
    """Opening the project also runs its integrity checks."""
    with closing(Project(folder)) as project:
        stored = {
            grid.token: [at for at, item in enumerate(grid.items) if item in grid.picked]
            for grid in project.journal.answered()
        }
    return sum(stored.get(token) != positions for token, positions in acknowledged.items())


def label_until_stopped(folder: Path, report: int) -> None:
    """Runs in a child process, and writes a line for each pick once it has been accepted."""
    project = Project(folder)
    os.write(report, b"\n")
    try:
        for _ in range(MOST_GRIDS):
            grid = project.labeller.current()
            names = [project.collection.items[item].name for item in grid.items]
            positions = [at for at, name in enumerate(names) if "red" in name]
            project.labeller.submit(grid.token, positions)
            os.write(report, json.dumps([grid.token, positions]).encode() + b"\n")
    except StorageError as error:
        os.write(report, json.dumps(["message", str(error)]).encode() + b"\n")


def in_child(folder: Path, kill_after: float | None = None, most_bytes: int = 0) -> dict:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            if most_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
            label_until_stopped(folder, writing)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as lines:
        lines.readline()
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        said = dict(map(json.loads, lines))
    os.waitpid(child, 0)
    return said


def kill_workflow(folder: Path, kills: int) -> list[object]:
    acknowledged, rng, torn, missing = {}, random.Random(0), 0, 0
    for _ in range(kills):
        acknowledged |= in_child(folder, kill_after=rng.uniform(0.02, 0.25))
        torn += (folder / "project.sqlite-journal").exists()
        missing = max(missing, lost(folder, acknowledged))
    return [
        f"{kills} kills of the labelling loop, {torn} during a write",
        len(acknowledged),
        missing,
    ]


def kill_server(folder: Path, kills: int) -> list[object]:
    acknowledged, rng = {}, random.Random(0)
    with chromium() as browser:
        for _ in range(kills):
            with Server(folder.parent / "home", "--project", folder) as server:
                page = open_page(browser, server.url)
                GridView(page).root.evaluate(KEEP_PICKING)
                time.sleep(rng.uniform(0.3, 1.5))
            acknowledged |= page.evaluate("window.acknowledged")
            page.context.close()
    return [
        f"{kills} kills of the server, in a browser",
        len(acknowledged),
        lost(folder, acknowledged),
    ]


def fill_disk(folder: Path, really: bool) -> tuple[list[object], str]:
    filler = folder / "filler"
    if really:
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            for _ in range(4096):
                file.write(bytes(2**16))
        os.truncate(filler, max(0, filler.stat().st_size - 2**17))
    limit = 0 if really else (folder / "project.sqlite").stat().st_size + 2**16
    acknowledged = in_child(folder, most_bytes=limit)
    message = acknowledged.pop("message")
    row = ["a full disk" if really else "a limit on file size", len(acknowledged)]
    row.append(lost(folder, acknowledged))
    filler.unlink(missing_ok=True)
    return row, message


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--server-kills", type=int, default=10)
    parser.add_argument("--small-disk", help="a file system under 256 MB, which will be filled")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.TemporaryDirectory(dir=options.small_disk) as small,
    ):
        os.environ["SUBSETLAB_CACHE"] = f"{scratch}/cache"
        photos = make_photos(Path(scratch) / "photos")
        folders = [Path(scratch) / "loop", Path(scratch) / "server", Path(small) / "full"]
        for folder in folders:
            ready_project(folder, photos).close()
        warm_up()
        full, message = fill_disk(folders[2], really=bool(options.small_disk))
        rows = [
            kill_workflow(folders[0], options.kills),
            kill_server(folders[1], options.server_kills),
        ]
    print_table(["mishap", "picks acknowledged", "lost"], [*rows, full])
    print(f"The message: {message}")


if __name__ == "__main__":
    main()

"""From the command to the first grid, against a one-line Streamlit page."""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import ROOT, print_table
from playwright.sync_api import Browser

sys.path.append(str(ROOT / "tests"))

from support.browser import Server, chromium, open_page

ROUNDS = 5
TILE = ".picker[data-token] .tile img"


def seconds_until(browser: Browser, server: Server, selector: str) -> float:
    start = time.perf_counter()
    with server:
        page = open_page(browser, server.url)
        page.locator(selector).first.wait_for()
        took = time.perf_counter() - start
        page.context.close()
    return took


def bare_page(home: Path) -> Server:
    server = Server(home)
    (home / "page.py").write_text("import streamlit as st; st.title('One line')")
    port = server.url.rpartition(":")[2]
    server.command = [sys.executable, "-m", "streamlit", "run", "page.py", f"--server.port={port}"]
    server.command += ["--server.address=127.0.0.1", "--server.headless=true"]
    server.command += ["--browser.gatherUsageStats=false"]
    return server


def compare(browser: Browser, scratch: Path) -> None:
    rounds = [
        (
            seconds_until(browser, bare_page(scratch / "bare"), "h1"),
            seconds_until(browser, Server(scratch / f"new-{number}"), TILE),
            seconds_until(browser, Server(scratch / f"new-{number}"), TILE),
        )
        for number in range(ROUNDS + 1)
    ]
    times = [median(side) for side in zip(*rounds[1:], strict=True)]
    names = "a one-line Streamlit page", "a new project", "an existing project"
    print_table(
        ["to", "seconds", "ratio"],
        ([name, f"{t:.1f}", f"{t / times[0]:.2f}×"] for name, t in zip(names, times, strict=True)),
    )


def main() -> None:
    os.environ.pop("SUBSETLAB_CACHE", None)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        compare(browser, Path(scratch))


if __name__ == "__main__":
    main()

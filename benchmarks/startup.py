"""From the command to the first grid, against a one-line Streamlit page."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import ROOT, print_table
from playwright.sync_api import Browser

from subsetlab.core.cycle.hints import Hint
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal

sys.path.append(str(ROOT / "tests"))

from support.browser import Server, chromium, open_page

ROUNDS = 3
TILE = ".picker[data-token] .tile img"
STAR = ".picker .tile.predicted"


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


def with_words(home: Path) -> Server:
    """A new project that has been told a word."""
    Journal(Database(home / "project" / "project.sqlite")).store(hints=[Hint("smiling")])
    return Server(home, "--project", home / "project")


def compare(browser: Browser, scratch: Path) -> None:
    rounds = [
        (
            seconds_until(browser, bare_page(scratch / "bare"), "h1"),
            seconds_until(browser, Server(scratch / f"new-{number}"), TILE),
            seconds_until(browser, Server(scratch / f"new-{number}"), TILE),
            seconds_until(browser, with_words(scratch / f"words-{number}"), STAR),
        )
        for number in range(ROUNDS + 1)
    ]
    times = [median(side) for side in zip(*rounds[1:], strict=True)]
    names = (
        "a one-line Streamlit page",
        "a new project",
        "an existing project",
        "its stars, from a word",
    )
    print_table(
        ["to", "seconds", "ratio"],
        ([name, f"{t:.1f}", f"{t / times[0]:.2f}×"] for name, t in zip(names, times, strict=True)),
    )


def first_install(browser: Browser, folder: Path) -> float:
    """Seconds that the README's first command takes in a new clone, with empty package caches."""
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "subsetlab"], check=True)
    caches = {name: str(folder / name) for name in ("UV_CACHE_DIR", "PIP_CACHE_DIR")}
    command = [str(folder / "subsetlab" / "scripts" / "app")]
    return seconds_until(browser, Server(folder / "home", env=caches, command=command), TILE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--install", action="store_true", help="also time a first install")
    install = parser.parse_args().install
    os.environ.pop("SUBSETLAB_CACHE", None)
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        compare(browser, Path(scratch))
        if install:
            print(f"A first install: {first_install(browser, Path(scratch)):.0f} s")


if __name__ == "__main__":
    main()

"""Run the real command, and drive it in the system's Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
BROWSERS = (
    "chromium-headless-shell",  # the same engine, and it opens a page in under half the time
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 740}
expect.set_options(timeout=PATIENCE_MS)


def chromium_path():
    return os.environ.get("SUBSETLAB_CHROMIUM") or next(
        filter(None, map(shutil.which, BROWSERS)), None
    )


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=["--disable-gpu"]
        )
        try:
            yield browser
        finally:
            browser.close()


class Server:
    """``with Server(home, "--images", folder) as server``. Its log is ``home/server.log``."""

    def __init__(self, home, *arguments, env=None, command=(sys.executable, "-m", "subsetlab")):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.command = [*command, "--no-browser", f"--port={port}", *map(str, arguments)]
        self.env = {**os.environ, "SUBSETLAB_HOME": str(self.home), **(env or {})}

    @property
    def log(self):
        return (self.home / "server.log").read_text(errors="replace")

    def start(self):
        with (self.home / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, cwd=self.home, stdout=log, stderr=subprocess.STDOUT
            )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                direct.open(f"{self.url}/_stcore/health", timeout=5).close()
                return self
            except OSError:
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *error):
        self.kill()


def open_page(browser, url, viewport=DESKTOP, **context):
    """A page in a browser profile of its own. Pass ``color_scheme="dark"`` for the dark theme."""
    page = browser.new_context(viewport=viewport, **context).new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.goto(url)
    return page


def settle(page):
    """Wait until the script has run to its end, and check that it raised nothing."""
    expect(
        page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]')
    ).to_be_attached()
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0, timeout=1000)


def is_passport(name):
    return "_straight_" in name and "_open" in name


class GridView:
    """The picking grid on a page."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator(".picker[data-token]")
        self.tiles = self.root.get_by_role("checkbox")
        self.root.wait_for()

    @property
    def token(self):
        return self.root.get_attribute("data-token")

    def names(self, selector=".tile"):
        return self.root.locator(selector).evaluate_all("tiles => tiles.map(t => t.ariaLabel)")

    def picked(self):
        return self.names('.tile[aria-checked="true"]')

    def await_stars(self):
        expect(self.root).not_to_have_class(re.compile("awaiting"))

    def predicted(self):
        self.await_stars()
        return self.names(".tile.predicted")

    def button(self, name):
        return self.root.get_by_role("button", name=name)

    def pick(self, wanted):
        """Click each tile whose name ``wanted`` accepts, and return those names."""
        names = self.names()
        for position, name in enumerate(names):
            if wanted(name):
                self.tiles.nth(position).click()
        return [name for name in names if wanted(name)]

    @contextmanager
    def advancing(self):
        """Wait, after the block, for another grid."""
        token = self.token
        yield
        expect(self.root).not_to_have_attribute("data-token", token)

    def answer(self, wanted=is_passport):
        self.button("None").first.click()
        picked = self.pick(wanted)
        with self.advancing():
            self.button("Submit").click()
        return picked

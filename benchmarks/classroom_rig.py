"""What the classroom benchmarks share: a real server, its board, and a page for each student."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from common import ROOT

sys.path.append(str(ROOT / "tests"))

from support.browser import PHONE, chromium, chromium_path, open_page
from support.classroom import ClassServer, download_rows, join, pseudonym, show_view

TASTES = ("sunglasses", "_up_", "happy", "_straight_", "_left_", "angry")
_STUDENT = (Path(__file__).parent / "classroom_student.js").read_text().strip().rstrip(";")


class Rig:
    def __init__(self, server: ClassServer, browser: Any) -> None:
        self.server, self.browser = server, browser
        self.process = psutil.Process(server.process.pid)
        self.board = server.lecturer(browser, reduced_motion="reduce")
        show_view(self.board, "Live")
        self.pages: list[Any] = []

    def admit(self, count: int) -> list[Any]:
        link = self.server.printed("Join link")
        pages = [
            open_page(self.browser, link, PHONE, reduced_motion="reduce") for _ in range(count)
        ]
        for page in pages:
            join(page)
            number = len(self.pages)
            taste = TASTES[number % len(TASTES)]
            page.evaluate(_STUDENT, {"taste": taste, "seed": 7919 * (number + 1)})
            self.pages.append(page)
        return pages

    def answer(self, pages: Sequence[Any], times: Sequence[Sequence[float]]) -> list[list[int]]:
        """Each page submits at its times (seconds since 1970; 0 for at once). Waits are in ms."""
        for page, own in zip(pages, times, strict=True):
            page.evaluate("times => student.begin(times)", [1000 * time for time in own])
        return [page.evaluate("student.waits") for page in pages]

    def audit(self) -> tuple[int, int, int]:
        """Answers given, lost, and stored otherwise than their page showed, by the export."""
        stored: dict[tuple[str, int], list[dict[str, str]]] = defaultdict(list)
        for row in download_rows(self.board):
            stored[row["participant"], int(row["trial"])].append(row)
        answers = {pseudonym(page): page.evaluate("student.answers") for page in self.pages}
        given = {
            (name, trial): answer
            for name, own in answers.items()
            for trial, answer in enumerate(own, start=1)
        }
        crossed = sum(not _agrees(given.get(key), rows) for key, rows in stored.items())
        return len(given), len(given.keys() - stored.keys()), crossed

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))


@contextmanager
def rig() -> Iterator[Rig]:
    if not chromium_path():
        print("Skipped: Chromium is absent. Install it, or set SUBSETLAB_CHROMIUM to its path.")
        sys.exit(0)
    with tempfile.TemporaryDirectory() as home, ClassServer(home) as server, chromium() as browser:
        try:
            yield Rig(server, browser)
        finally:
            if "Traceback" in server.log:
                sys.exit(f"The server logged an error:\n{server.log[-4000:]}")


def _agrees(answer: dict[str, Any] | None, rows: list[dict[str, str]]) -> bool:
    """The same images in the same places, with the same picks and, if shown, predictions."""
    return (
        answer is not None
        and answer["items"] == [row["item"] for row in rows]
        and answer["picked"] == [row["selected"] == "1" for row in rows]
        and answer["predicted"] in (None, [row["predicted"] == "1" for row in rows])
    )


def verdict(met: bool) -> str:
    return "yes" if met else "NO"

"""Progress on standard error: a bar redrawn in a terminal, a line now and then in a log."""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from subsetlab.core.types import Progress

_BAR_WIDTH = 20


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A thread draws, so that the clock runs on through a step that reports nothing."""
    redraws, started, ended = sys.stderr.isatty(), time.monotonic(), threading.Event()
    latest: tuple[float, str] | None = None

    def draw(share: float, message: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        bar = "#" * round(share * _BAR_WIDTH)
        line = f"{share:4.0%} [{bar:-<{_BAR_WIDTH}}] {minutes}:{seconds:02} {message}"
        if redraws:
            width = shutil.get_terminal_size().columns - 1
            line = f"\r{line[:width]:<{width}}"
        print(line, end="" if redraws else "\n", file=sys.stderr, flush=True)

    def report(share: float, message: str) -> None:
        nonlocal latest
        if latest is None or message.startswith("Resuming"):
            draw(share, message)
        latest = share, message

    def keep_drawing() -> None:
        # In a log the lines grow rarer as the work goes on.
        while not ended.wait(0.2 if redraws else min(2 + (time.monotonic() - started) / 20, 30)):
            if latest:
                draw(*latest)

    thread = threading.Thread(target=keep_drawing, daemon=True)
    thread.start()
    try:
        yield report
    finally:
        ended.set()
        thread.join()
        if redraws and latest:  # what is printed next takes the bar's place
            print("\r".ljust(shutil.get_terminal_size().columns), end="\r", file=sys.stderr)

"""Progress on standard error: one line redrawn in a terminal, a line now and then in a log."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from subsetlab.core.types import Progress


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    redraws = sys.stderr.isatty()
    pause = 0.1 if redraws else 5.0
    last_shown = -pause

    def show(share: float, message: str) -> None:
        nonlocal last_shown
        if time.monotonic() - last_shown < pause and not message.startswith("Resuming"):
            return
        last_shown = time.monotonic()
        line = f"{share:4.0%} {message}"
        if redraws:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]:<{width}}", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if redraws and last_shown > 0:
            print(file=sys.stderr)

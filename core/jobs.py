"""Work on a background thread, which pages watch and can cancel."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from subsetlab.core.errors import CancelledError, SubsetLabError
from subsetlab.core.types import Progress

Result = TypeVar("Result")


class Job(Generic[Result]):
    """Starts at once. When it is no longer running it has a result, an error, or was cancelled."""

    def __init__(self, work: Callable[[Progress], Result], message: str = "Starting") -> None:
        self.share = 0.0
        self.message = message
        self.result: Result | None = None
        self.error: str | None = None
        self.cancelled = False
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def cancel(self) -> None:
        """The work stops when it next reports progress."""
        self.cancelled = True

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _report(self, share: float, message: str) -> None:
        if self.cancelled:
            raise CancelledError("Cancelled.")
        self.share, self.message = min(max(share, 0.0), 1.0), message

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.result = work(self._report)
        except CancelledError:
            self.cancelled = True
        except (SubsetLabError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("Background work failed")
            self.error = f"An unexpected fault stopped this work: {error!r}"

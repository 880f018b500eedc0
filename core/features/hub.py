"""Fetching a file from the Hugging Face Hub, with progress, and without ever hanging."""

import queue
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subsetlab.core import lazy
from subsetlab.core.errors import CancelledError, UnavailableError
from subsetlab.core.types import Progress

# The client's own timeouts follow its environment variables, and it retries, so it is watched.
ANSWER_SECONDS = 6.0
SILENCE_SECONDS = 300.0  # the client reports once per 10 MB, which takes a slow line this long

_Events = queue.SimpleQueue[float | Path | Exception]


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    name: str

    def cached(self) -> Path | None:
        look_up = lazy.load("huggingface_hub.file_download").try_to_load_from_cache
        found = look_up(self.repository, self.name, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def download(self, message: str, progress: Progress) -> Path:
        """Into the Hub's own cache. ``progress`` is called on this thread, and may cancel."""
        progress(0.0, message)
        events, abandoned = _Events(), threading.Event()
        threading.Thread(target=self._fetch, args=[events, abandoned], daemon=True).start()
        patience, waited, share, pause = ANSWER_SECONDS, 0.0, 0.0, 0.25
        try:
            while waited < patience:
                try:
                    event = events.get(timeout=pause)
                except queue.Empty:
                    waited += pause
                else:
                    if isinstance(event, Path):
                        progress(1.0, message)
                        return event
                    if isinstance(event, Exception):
                        raise UnavailableError(_first_sentence(event)) from event
                    # The client keeps two bars, of bytes received and written, and may rewind.
                    patience, waited, share = SILENCE_SECONDS, 0.0, max(share, event)
                progress(share, message)
            raise UnavailableError("the Hugging Face Hub does not answer")
        finally:
            abandoned.set()

    def _fetch(self, events: _Events, abandoned: threading.Event) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from huggingface_hub.utils import tqdm

        size = 1

        class Reporter(tqdm):
            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **{**options, "disable": True})

            def update(self, n: float | None = 1) -> None:
                if abandoned.is_set():
                    raise CancelledError("The download was cancelled.")
                self.n += n or 0
                events.put(min(1.0, self.n / size))

        try:
            address = hf_hub_url(self.repository, self.name, revision=self.revision)
            size = get_hf_file_metadata(address, timeout=ANSWER_SECONDS).size or size
            if not abandoned.is_set():
                events.put(0.0)
                path = hf_hub_download(
                    self.repository, self.name, revision=self.revision, tqdm_class=Reporter
                )
                events.put(Path(path))
        except Exception as error:  # handed to the thread that waits
            events.put(error)


def _first_sentence(error: Exception) -> str:
    text = str(error).strip() or type(error).__name__
    return text.splitlines()[0].split(". ")[0].rstrip(".")

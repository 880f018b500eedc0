"""Fetching a file from the Hugging Face Hub, with progress, and without ever hanging."""

import queue
import threading
from pathlib import Path
from typing import Any

from subsetlab.core.errors import CancelledError, UnavailableError
from subsetlab.core.types import Progress

# The client's own timeouts follow its environment variables, and it retries, so it is watched.
ANSWER_SECONDS = 6.0
SILENCE_SECONDS = 300.0  # the client reports once per 10 MB, which takes a slow line this long


def cached_file(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def download_file(repository: str, name: str, message: str, progress: Progress) -> Path:
    """Download into the Hub's own cache. ``progress`` is called on this thread, and may cancel."""
    progress(0.0, message)
    events: queue.SimpleQueue[float | Path | Exception] = queue.SimpleQueue()
    abandoned = threading.Event()
    arguments = repository, name, events, abandoned
    threading.Thread(target=_download, args=arguments, daemon=True).start()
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
                patience, waited, share = SILENCE_SECONDS, 0.0, event
            progress(share, message)
        raise UnavailableError("the Hugging Face Hub does not answer")
    finally:
        abandoned.set()


def _download(
    repository: str,
    name: str,
    events: "queue.SimpleQueue[float | Path | Exception]",
    abandoned: threading.Event,
) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import tqdm

    class Reporter(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            if abandoned.is_set():
                raise CancelledError("The download was cancelled.")
            self.n += n or 0
            events.put(min(1.0, self.n / self.total) if self.total else 0.0)

    try:
        get_hf_file_metadata(hf_hub_url(repository, name), timeout=ANSWER_SECONDS)
        if not abandoned.is_set():
            events.put(0.0)
            events.put(Path(hf_hub_download(repository, name, tqdm_class=Reporter)))
    except Exception as error:  # handed to the thread that waits
        events.put(error)


def _first_sentence(error: Exception) -> str:
    text = str(error).strip() or type(error).__name__
    return text.splitlines()[0].split(". ")[0].rstrip(".")

"""Where Subset Lab keeps its files, and paths as people type them."""

import os
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from platformdirs import user_cache_path, user_data_path

from subsetlab.core.errors import InputError

PACKAGE = Path(__file__).resolve().parent.parent
ASSETS = PACKAGE / "assets"
SAMPLE_DATA = PACKAGE / "sample_data"


def data_home() -> Path:
    """Projects and downloads."""
    return _chosen("SUBSETLAB_HOME") or user_data_path("subsetlab", appauthor=False)


def cache_home() -> Path:
    """What can be computed again."""
    if chosen := _chosen("SUBSETLAB_CACHE"):
        return chosen
    if home := _chosen("SUBSETLAB_HOME"):
        return home / "cache"
    return user_cache_path("subsetlab", appauthor=False)


def typed_path(text: str) -> Path:
    """A path as people paste it: with spaces round it, in quotes, or as a file:// address."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if text.startswith("file://"):
        address = urlparse(text)
        share = "" if address.netloc in ("", "localhost") else f"//{address.netloc}"
        text = share + url2pathname(address.path)
    if not text or "\0" in text:
        raise InputError("Type the path of a folder or file on the machine that runs Subset Lab.")
    try:
        return Path(text).expanduser().resolve()
    except (OSError, RuntimeError) as error:
        raise InputError(f"{text} is not a usable path: {error}") from error


def _chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None

"""Where Subset Lab keeps its files."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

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


def _chosen(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None

"""The CMU Face Images: downloading them, and loading them from any layout."""

import http.client
import os
import urllib.request
from pathlib import Path
from typing import IO

from subsetlab.core.atomic import scratch_folder
from subsetlab.core.datasets.cmu_names import SCALES, as_cmu
from subsetlab.core.datasets.listing import Listing
from subsetlab.core.datasets.sources import find_images
from subsetlab.core.errors import InputError, StorageError, UnavailableError
from subsetlab.core.images.files import display_name
from subsetlab.core.paths import cache_home, data_home
from subsetlab.core.types import Progress, no_progress

URL = "https://archive.ics.uci.edu/static/public/124/cmu+face+images.zip"
URL_VARIABLE = "SUBSETLAB_CMU_URL"
MAX_DOWNLOAD_BYTES = 2**30
TIMEOUT_SECONDS = 15

_CHUNK = 2**16
_DOWNLOAD_SHARE = 0.9  # of the progress bar; the rest is for checking what came


def load_cmu(source: Path, resolution: str = "full", progress: Progress = no_progress) -> Listing:
    """One file per photograph, from a folder or archive, at the nearest resolution it holds."""
    if resolution not in SCALES:
        raise InputError(f"Unknown resolution {resolution!r}. Choose from {', '.join(SCALES)}.")
    found = find_images(source, cache_home() / "unpacked", progress)
    if faces := as_cmu(found, resolution):
        return faces
    causes = "".join(f" {item.name}: {item.cause}." for item in found.rejected[:3])
    raise InputError(
        f"{display_name(source)} does not hold the CMU faces, whose files have names such as "
        f"an2i_left_angry_open.pgm.{causes}"
    )


def downloaded_cmu() -> Path | None:
    """The archive, if it has been downloaded."""
    return _archive() if _archive().is_file() else None


def download_cmu(progress: Progress = no_progress) -> Path:
    """Download the archive, once. It is kept only when it is whole and holds the faces."""
    if archive := downloaded_cmu():
        return archive
    archive, url = _archive(), os.environ.get(URL_VARIABLE) or URL
    try:
        with scratch_folder(archive.parent) as folder:
            partial = folder / archive.name
            with partial.open("wb") as file:
                _fetch(url, file, progress)
                file.flush()
                os.fsync(file.fileno())
            _check(partial, url, progress)
            partial.replace(archive)
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"Could not save the CMU faces in {archive.parent}: {cause}.") from error
    progress(1.0, "Downloaded the CMU faces")
    return archive


def _archive() -> Path:
    return data_home() / "downloads" / "cmu-faces.zip"


def _fetch(url: str, file: IO[bytes], progress: Progress) -> None:
    progress(0.0, "Downloading the CMU faces")
    try:
        response = urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise _unavailable(url, str(error).strip("<>").removeprefix("urlopen error ")) from error
    with response:
        stated = response.headers.get("Content-Length", "")
        total = int(stated) if stated.isdecimal() else 0
        while max(total, file.tell()) <= MAX_DOWNLOAD_BYTES:
            try:
                chunk = response.read(_CHUNK)
            except (OSError, http.client.HTTPException) as error:
                raise _unavailable(url, "the connection was lost") from error
            if not chunk:
                if file.tell() < total:
                    raise _unavailable(url, "the connection was lost")
                return
            file.write(chunk)
            share = _DOWNLOAD_SHARE * min(1.0, file.tell() / total) if total else 0.0
            progress(share, f"Downloading the CMU faces: {file.tell() / 1e6:.1f} MB")
    raise _unavailable(url, f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 30} GB")


def _check(archive: Path, url: str, progress: Progress) -> None:
    def checking(share: float, _message: str) -> None:
        progress(_DOWNLOAD_SHARE + (1 - _DOWNLOAD_SHARE) * share, "Checking the CMU faces")

    try:
        faces = load_cmu(archive, progress=checking)
    except InputError as error:
        raise _unavailable(url, "what came is not an archive of the CMU faces") from error
    # With no stated length, a cut shows only as damage to the outermost archive.
    if any(item.name == archive.name for item in faces.rejected):
        raise _unavailable(url, "the archive came damaged or cut short")


def _unavailable(url: str, cause: str) -> UnavailableError:
    return UnavailableError(
        f"Could not download the CMU faces from {url}: {cause}. Try again, or fetch the archive "
        "yourself and add it as a file."
    )

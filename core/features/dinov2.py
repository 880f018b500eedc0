"""DINOv2-small (Oquab et al., Meta AI, Apache 2.0): its weights, preprocessing and features."""

import os
import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.images.files import file_digest
from subsetlab.core.jobs import Job
from subsetlab.core.types import FloatArray, Progress, no_progress

if TYPE_CHECKING:
    from subsetlab.core.features.transformer import Transformer

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_FILE = "model.safetensors"
# Features are cached and models saved under one version, so the weights may never change.
WEIGHTS_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "SUBSETLAB_DINOV2"
TIMEOUT_SECONDS = 6.0
RESIZED_SIDE = 256
CROP_SIDE = 224

_LONGEST_RESIZED = 64 * RESIZED_SIDE
_DOWNLOADING = "Downloading DINOv2 (88 MB)"
_loading = threading.Lock()


def weights_present() -> bool:
    """Whether DINOv2 can run without the network."""
    return _local_weights() is not None


def fetch_weights(progress: Progress = no_progress) -> Path:
    """The weights file, downloaded first if need be. Offline, raises within seconds."""
    if path := _local_weights():
        return path
    if chosen := os.environ.get(FOLDER_VARIABLE):
        raise UnavailableError(
            f"{FOLDER_VARIABLE} names {chosen}, which holds no {WEIGHTS_FILE} of {REPOSITORY}."
        )
    # The client runs apart, since it reports only once per 10 MB and never times out a DNS query.
    progress(0.0, _DOWNLOADING)
    download, deadline = Job(_download), time.monotonic() + TIMEOUT_SECONDS
    try:
        while download.running:
            answered = download.message == _DOWNLOADING
            if not answered and time.monotonic() > deadline:
                break
            download.wait(0.25)
            progress(download.share, _DOWNLOADING)
    finally:
        download.cancel()
    if download.result is None:
        cause = download.error or "the Hugging Face Hub does not answer"
        raise UnavailableError(
            f"The DINOv2 weights could not be downloaded: {cause}. Connect to the "
            f"internet, set {FOLDER_VARIABLE} to a folder that holds {REPOSITORY}'s "
            f"{WEIGHTS_FILE}, or use classic features."
        )
    progress(1.0, _DOWNLOADING)
    return download.result


def network(progress: Progress = no_progress, exact: bool = False) -> "Transformer":
    path = fetch_weights(progress)
    with _loading:
        return _load(path, exact)


def describe(image: Image.Image, exact: bool = False) -> FloatArray:
    return network(exact=exact).class_token(crop(image))


def crop(image: Image.Image) -> np.ndarray:
    """The central (224, 224, 3) bytes, after bicubic resizing to a shortest side of 256."""
    (width, height), (left, top) = _geometry(image.size)
    if max(width, height) > _LONGEST_RESIZED:  # a thin strip, which enlarged would fill the memory
        box = crop_box(image.size)
        return np.asarray(image.resize((CROP_SIDE, CROP_SIDE), Image.Resampling.BICUBIC, box))
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.asarray(resized.crop((left, top, left + CROP_SIDE, top + CROP_SIDE)))


def crop_box(size: tuple[int, int]) -> tuple[float, float, float, float]:
    """The part of an image that DINOv2 sees, in the image's own pixels."""
    (width, height), (left, top) = _geometry(size)
    across, down = size[0] / width, size[1] / height
    return left * across, top * down, (left + CROP_SIDE) * across, (top + CROP_SIDE) * down


def _geometry(size: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int]]:
    width, height = (RESIZED_SIDE * side // min(size) for side in size)
    return (width, height), ((width - CROP_SIDE) // 2, (height - CROP_SIDE) // 2)


def _local_weights() -> Path | None:
    if not (chosen := os.environ.get(FOLDER_VARIABLE)):
        hub = lazy.load("huggingface_hub.file_download")
        cached = hub.try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE, revision=REVISION)
        return Path(cached) if isinstance(cached, str) else None
    path = Path(chosen).expanduser()
    return next((file for file in (path / WEIGHTS_FILE, path) if file.is_file()), None)


def _download(progress: Progress) -> Path:
    """The weights, fetched into the Hub's own cache."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import tqdm

    furthest = 0.0

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest  # the client keeps two bars, of bytes received and written
            self.n += n or 0
            furthest = max(furthest, self.n / size)
            progress(furthest, _DOWNLOADING)

    try:
        # Asked first, because offline hf_hub_download goes on retrying for minutes.
        url = hf_hub_url(REPOSITORY, WEIGHTS_FILE, revision=REVISION)
        size = get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS).size or 1
        progress(0.0, _DOWNLOADING)
        path = hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION, tqdm_class=Bar)
    except Exception as error:  # the client's transports share no class of error
        cause = str(error).strip() or type(error).__name__
        raise UnavailableError(cause.splitlines()[0].split(". ")[0].rstrip(".")) from error
    return Path(path)


@lru_cache(maxsize=2)
def _load(path: Path, exact: bool) -> "Transformer":
    try:
        digest = file_digest(path)
    except InputError as error:  # or it would pass for a broken image
        raise UnavailableError(f"The DINOv2 weights cannot be read. {error}.") from error
    if digest != WEIGHTS_DIGEST:
        raise UnavailableError(
            f"{path.resolve()} is damaged, or is not the {WEIGHTS_FILE} of {REPOSITORY}. "
            "Delete or replace it, and try again."
        )
    try:
        transformer = lazy.load("subsetlab.core.features.transformer")
    except ImportError as error:  # as on a Windows without the Visual C++ runtime
        raise UnavailableError(
            f"DINOv2 cannot run, since onnxruntime does not load: {error}. See docs/install.md."
        ) from error
    return transformer.Transformer(lazy.load("safetensors.numpy").load_file(path), CROP_SIDE, exact)

"""DINOv2-small (Oquab et al., Meta AI, Apache 2.0): its weights, preprocessing and features."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.features import hub
from subsetlab.core.images.files import file_digest
from subsetlab.core.types import FloatArray, Progress, no_progress

if TYPE_CHECKING:
    from subsetlab.core.features.transformer import Dinov2

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_FILE = "model.safetensors"
# Features are cached and models saved under one version, so the weights may never change.
WEIGHTS_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
WEIGHTS_BYTES = 88_249_960
FOLDER_VARIABLE = "SUBSETLAB_DINOV2"
RESIZED_SIDE = 256
CROP_SIDE = 224

_LONGEST_RESIZED = 64 * RESIZED_SIDE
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
    advice = f"set {FOLDER_VARIABLE} to a folder that holds {REPOSITORY}'s {WEIGHTS_FILE}"
    return hub.download(_download, "DINOv2", WEIGHTS_BYTES, advice, progress)


def network(progress: Progress = no_progress, exact: bool = False) -> "Dinov2":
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
        return hub.cached_file(REPOSITORY, REVISION, WEIGHTS_FILE)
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
            progress(furthest, "")

    # Asked first, because offline hf_hub_download goes on retrying for minutes.
    url = hf_hub_url(REPOSITORY, WEIGHTS_FILE, revision=REVISION)
    size = get_hf_file_metadata(url, timeout=hub.TIMEOUT_SECONDS).size or 1
    progress(0.0, "")
    return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION, tqdm_class=Bar))


@lru_cache(maxsize=2)
def _load(path: Path, exact: bool) -> "Dinov2":
    try:
        digest = file_digest(path)
    except InputError as error:  # or it would pass for a broken image
        raise UnavailableError(f"The DINOv2 weights cannot be read. {error}.") from error
    if digest != WEIGHTS_DIGEST:
        raise UnavailableError(
            f"{path.resolve()} is damaged, or is not the {WEIGHTS_FILE} of {REPOSITORY}. "
            "Delete or replace it, and try again."
        )
    tensors = lazy.load("safetensors.numpy").load_file(path)
    return hub.runtime("DINOv2").Dinov2(tensors.__getitem__, CROP_SIDE, exact)

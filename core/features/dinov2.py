"""DINOv2-small (Oquab et al., Meta AI, Apache 2.0): its weights, preprocessing and features."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.features.hub import HubFile
from subsetlab.core.images.files import file_digest
from subsetlab.core.types import FloatArray, Progress, no_progress

if TYPE_CHECKING:
    from subsetlab.core.features.transformer import Transformer

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_FILE = "model.safetensors"
# Features are cached and models saved under one version, so the weights may never change.
WEIGHTS_DIGEST = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "SUBSETLAB_DINOV2"
RESIZED_SIDE = 256
CROP_SIDE = 224

_LONGEST_RESIZED = 64 * RESIZED_SIDE
_ON_HUB = HubFile(REPOSITORY, REVISION, WEIGHTS_FILE)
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
    try:
        return _ON_HUB.download("Downloading DINOv2 (88 MB)", progress)
    except UnavailableError as error:
        raise UnavailableError(
            f"The DINOv2 weights could not be downloaded: {error}. Connect to the internet, set "
            f"{FOLDER_VARIABLE} to a folder that holds {REPOSITORY}'s {WEIGHTS_FILE}, or use "
            "classic features."
        ) from error


def network(progress: Progress = no_progress, exact: bool = False) -> "Transformer":
    path = fetch_weights(progress)
    with _loading:
        return _load(path, exact)


def describe(image: Image.Image, exact: bool = False) -> FloatArray:
    return network(exact=exact).class_token(crop(image))


def crop(image: Image.Image) -> np.ndarray:
    """As the reference processor: bicubic to a shortest side of 256, then the central 224."""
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
        return _ON_HUB.cached()
    path = Path(chosen).expanduser()
    return next((file for file in (path / WEIGHTS_FILE, path) if file.is_file()), None)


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

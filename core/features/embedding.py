"""From image files to feature vectors, through the cache."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from subsetlab.core.errors import InputError
from subsetlab.core.features import classic, dinov2, pixels, quality
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import FeatureKind, feature_kind
from subsetlab.core.features.threads import map_batches
from subsetlab.core.images.decode import decode
from subsetlab.core.images.digest import file_digest
from subsetlab.core.types import FloatArray, Progress, no_progress

Item = TypeVar("Item")

_CACHE_READ = 2000


@dataclass(frozen=True)
class _Recipe:
    shortest_side: int  # decoding may shrink an image this far
    batch_size: int
    prepare: Callable[[Image.Image], np.ndarray]  # small, so that no batch holds whole images
    finish: Callable[[Sequence[np.ndarray]], FloatArray] = np.stack


_RECIPES = {
    "pixels": _Recipe(8 * pixels.WIDTH, 32, pixels.describe),
    "classic": _Recipe(2 * classic.SIDE, 32, classic.describe),
    "dinov2": _Recipe(3 * dinov2.RESIZED_SIDE, 4, dinov2.crop, dinov2.describe),
    "quality": _Recipe(quality.SIDE, 8, quality.describe),
}


def embed(paths: Iterable[str | Path], features: str = "dinov2") -> FloatArray:
    """Describe image files as an (n, d) array of float32, a row for each path.

    ``features`` is "dinov2" (pretrained DINOv2-small, d = 384), "classic" (HOG and colour,
    d = 1468) or "pixels" (32×30 grey levels from 0 to 255, d = 960). Results are cached by each
    file's content. DINOv2's weights are downloaded on first use; offline, that raises a
    ``RuntimeError``. A file that cannot be read raises a ``ValueError`` that names it.
    """
    kind = feature_kind(features)
    if isinstance(paths, str | bytes | os.PathLike):
        raise InputError("embed takes a list of image files. For one file, pass [path].")
    return embed_known([(file_digest(path), Path(path)) for path in paths], kind)


def embed_known(
    images: Sequence[tuple[str, Path]],
    features: str | FeatureKind,
    progress: Progress = no_progress,
) -> FloatArray:
    """Features of (digest, path) pairs. A file is opened only if its digest is not cached.

    Each batch is cached as it is done, so an error or a cancellation loses almost nothing.
    """
    kind, cache = feature_kind(features), FeatureCache()
    if kind.parts:
        return np.hstack([embed_known(images, part, progress) for part in kind.parts])
    recipe, message = _RECIPES[kind.name], f"Computing features: {kind.title}"
    matrix = np.empty((len(images), kind.width), dtype=np.float32)
    missing = _fill_from_cache(matrix, [digest for digest, _ in images], kind, cache)
    if missing and kind.name == "dinov2":
        dinov2.network(lambda share, text: progress(0.0, f"{text}: {share:.0%}"))

    def compute(batch: Sequence[list[int]]) -> FloatArray:
        paths = [images[rows[0]][1] for rows in batch]
        prepared = [recipe.prepare(decode(path, recipe.shortest_side).image) for path in paths]
        vectors = recipe.finish(prepared)
        # Hashed afresh: a file edited since it was listed must not be cached as its old self.
        cache.put(kind, dict(zip(map(file_digest, paths), vectors, strict=True)))
        return vectors

    batches = _batches(missing, recipe.batch_size)
    done = len(images) - sum(map(len, missing))
    with closing(map_batches(compute, batches)) as results:
        for batch in batches:
            progress(done / len(images), message)
            for rows, vector in zip(batch, next(results), strict=True):
                matrix[rows] = vector
                done += len(rows)
    progress(1.0, message)
    return matrix


def embed_images(images: Sequence[Image.Image], features: str | FeatureKind) -> FloatArray:
    """Features of 8-bit images that are already in memory. Nothing is cached."""
    kind = feature_kind(features)
    if kind.parts:
        return np.hstack([embed_images(images, part) for part in kind.parts])
    recipe = _RECIPES[kind.name]
    if images and kind.name == "dinov2":
        dinov2.network()  # once, before the threads all ask for it

    def compute(batch: Sequence[Image.Image]) -> FloatArray:
        return recipe.finish([recipe.prepare(image.convert("RGB")) for image in batch])

    nothing = np.empty((0, kind.width), dtype=np.float32)
    return np.vstack([nothing, *map_batches(compute, _batches(images, recipe.batch_size))])


def _fill_from_cache(
    matrix: FloatArray, digests: Sequence[str], kind: FeatureKind, cache: FeatureCache
) -> list[list[int]]:
    """Fill the rows that are cached. Returns the others, grouped by digest."""
    rows_of: dict[str, list[int]] = {}
    for row, digest in enumerate(digests):
        rows_of.setdefault(digest, []).append(row)
    for some in _batches(list(rows_of), _CACHE_READ):
        for digest, vector in cache.get(kind, some).items():
            matrix[rows_of.pop(digest, [])] = vector
    return list(rows_of.values())


def _batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]

"""From image files to feature vectors, through the cache, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import InputError
from subsetlab.core.features import classic, dinov2, pixels, quality
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import EXACT_DINOV2, KINDS, FeatureKind, feature_kind
from subsetlab.core.images.decode import decode
from subsetlab.core.images.files import file_digest
from subsetlab.core.types import FloatArray, Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8
_CACHE_READ = 2000


class _Extractor(NamedTuple):
    shortest_side: int  # decoding may shrink an image this far
    batch_size: int
    describe: Callable[[Image.Image], FloatArray]


_EXTRACTORS = {
    KINDS["pixels"]: _Extractor(8 * pixels.WIDTH, 32, pixels.describe),
    KINDS["classic"]: _Extractor(2 * classic.SIDE, 32, classic.describe),
    KINDS["quality"]: _Extractor(quality.SIDE, 8, quality.describe),
    KINDS["dinov2"]: _Extractor(360, 2, dinov2.describe),  # an eighth of a 12-megapixel JPEG's
    EXACT_DINOV2: _Extractor(768, 2, partial(dinov2.describe, exact=True)),
}


def embed(
    paths: Iterable[str | Path], features: str = "dinov2", *, exact: bool = False
) -> FloatArray:
    """Describe image files as an (n, d) array of float32, a row for each path.

    ``features`` is "dinov2" (pretrained DINOv2-small, d = 384), "classic" (HOG and colour,
    d = 1468) or "pixels" (32×30 grey levels from 0 to 255, d = 960). DINOv2 runs mostly in 8 bits;
    ``exact`` runs it in floating point, at half the speed. Results are cached by each file's
    content. DINOv2's weights are downloaded on first use; offline, that raises a
    ``RuntimeError``. A file that cannot be read raises a ``ValueError`` that names it.
    """
    kind = feature_kind(features)
    if isinstance(paths, str | bytes | os.PathLike):
        raise InputError("embed takes a list of image files. For one file, pass [path].")
    images = [(file_digest(path), Path(path)) for path in paths]
    return embed_known(images, kind.exact if exact and kind.exact else kind)


def embed_known(
    images: Sequence[tuple[str, Path]],
    features: str | FeatureKind,
    progress: Progress = no_progress,
) -> FloatArray:
    """Features of (digest, path) pairs. A file is opened only if its digest is not cached.

    Each batch is cached as it is done, so an error or a cancellation loses almost nothing.
    """
    kind, cache = feature_kind(features), FeatureCache()
    parts, message = _parts(kind), f"Computing features: {kind.title}"
    matrix = np.empty((len(images), kind.width), dtype=np.float32)
    edges = np.cumsum([part.width for part in parts[:-1]], dtype=int)
    columns = dict(zip(parts, np.hsplit(matrix, edges), strict=True))
    rows_of: dict[str, list[int]] = {}
    for row, (digest, _) in enumerate(images):
        rows_of.setdefault(digest, []).append(row)
    missing = _fill_from_cache(columns, rows_of, cache)
    for part in {part for wanted in missing.values() for part in wanted}:
        _load_network(part, lambda share, text: progress(0.0, f"{text}: {share:.0%}"))

    def compute(digests: Sequence[str]) -> int:
        fresh: dict[FeatureKind, dict[str, FloatArray]] = {}
        for digest in digests:
            rows, wanted = rows_of[digest], missing[digest]
            path = images[rows[0]][1]
            image = decode(path, max(_EXTRACTORS[part].shortest_side for part in wanted)).image
            # Hashed afresh: a file edited since it was listed must not be cached as its old self.
            key = file_digest(path)
            for part in wanted:
                vector = _EXTRACTORS[part].describe(image)
                columns[part][rows] = fresh.setdefault(part, {})[key] = vector
        for part, vectors in fresh.items():
            cache.put(part, vectors)
        return sum(len(rows_of[digest]) for digest in digests)

    batches = _batches(list(missing), _EXTRACTORS[parts[0]].batch_size)
    done = len(images) - sum(len(rows_of[digest]) for digest in missing)
    with closing(map_in_threads(compute, batches)) as counts:
        for _ in batches:
            progress(done / len(images), message)
            done += next(counts)
    progress(1.0, message)
    return matrix


def embed_images(images: Sequence[Image.Image], features: str | FeatureKind) -> FloatArray:
    """Features of 8-bit images that are already in memory. Nothing is cached."""
    kind = feature_kind(features)
    parts = _parts(kind)
    for part in parts if images else ():
        _load_network(part, no_progress)

    def describe(image: Image.Image) -> FloatArray:
        return np.concatenate([_EXTRACTORS[part].describe(image.convert("RGB")) for part in parts])

    return np.array([*map_in_threads(describe, images)], np.float32).reshape(-1, kind.width)


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """``work`` of each item, in order. Only a few are started ahead, to bound the memory."""
    if len(items) <= 1:
        yield from map(work, items)
        return
    threads = _thread_count()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="features")
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) >= 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = int(asked) if asked.isdecimal() else 0
    return min(allowed or MAX_THREADS, lazy.load("joblib").cpu_count(), MAX_THREADS)


def _parts(kind: FeatureKind) -> list[FeatureKind]:
    return [KINDS[name] for name in kind.parts] or [kind]


def _load_network(part: FeatureKind, progress: Progress) -> None:
    """Fetch and load a network once, before the threads all ask for it."""
    if part.name == "dinov2":
        dinov2.network(progress, exact=part == EXACT_DINOV2)


def _fill_from_cache(
    columns: dict[FeatureKind, FloatArray], rows_of: dict[str, list[int]], cache: FeatureCache
) -> dict[str, list[FeatureKind]]:
    """Fill in what is cached. Returns the parts that each other digest lacks."""
    missing: dict[str, list[FeatureKind]] = {}
    for digests in _batches(list(rows_of), _CACHE_READ):
        for part, matrix in columns.items():
            found = cache.get(part, digests)
            for digest in digests:
                if digest in found:
                    matrix[rows_of[digest]] = found[digest]
                else:
                    missing.setdefault(digest, []).append(part)
    return missing


def _batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]

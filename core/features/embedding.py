"""From image files to feature vectors, through the cache, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from subsetlab.core import lazy
from subsetlab.core.errors import InputError
from subsetlab.core.features import classic, dinov2, kinds, pixels, quality, siglip2
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.kinds import FeatureKind, feature_kind
from subsetlab.core.images.decode import decode
from subsetlab.core.images.files import file_digest
from subsetlab.core.types import BoolArray, FloatArray, Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8
_CACHE_READ = 2000


class _Extractor(NamedTuple):
    shortest_side: int  # decoding may shrink an image this far
    batch_size: int
    describe: Callable[[Image.Image], FloatArray]


_EXTRACTORS = {
    kinds.PIXELS: _Extractor(8 * pixels.WIDTH, 32, pixels.describe),
    kinds.CLASSIC: _Extractor(2 * classic.SIDE, 32, classic.describe),
    kinds.QUALITY: _Extractor(quality.SIDE, 8, partial(quality.describe, version=2)),
    kinds.FIRST_QUALITY: _Extractor(quality.SIDE, 8, partial(quality.describe, version=1)),
    kinds.DINOV2: _Extractor(360, 2, dinov2.describe),  # an eighth of a 12-megapixel JPEG's
    kinds.EXACT_DINOV2: _Extractor(768, 2, partial(dinov2.describe, exact=True)),
    kinds.SIGLIP2: _Extractor(360, 1, siglip2.describe),
    kinds.EXACT_SIGLIP2: _Extractor(768, 1, partial(siglip2.describe, exact=True)),
}
_NETWORKS = {"dinov2": dinov2, "siglip2": siglip2}


def embed(
    paths: Iterable[str | Path], features: str = "dinov2", *, exact: bool = False
) -> FloatArray:
    """Describe image files as an (n, d) array of float32, a row for each path.

    ``features`` is "dinov2" (DINOv2-small, d = 384), "siglip2" (SigLIP 2, unit vectors of d = 768
    in the space of ``embed_text``), "classic" (HOG and colour, d = 1468), "pixels" (32×30 grey
    levels from 0 to 255, d = 960), or two side by side: "dinov2+siglip2" or "classic+siglip2".
    The networks run mostly in 8 bits; ``exact`` runs "dinov2" or "siglip2" in floating point, at
    half the speed. Results are cached by each file's content. Weights are downloaded on first
    use (88 MB and 377 MB); offline, that raises a ``RuntimeError``. A file that cannot be read
    raises a ``ValueError`` that names it.
    """
    kind = feature_kind(features)
    if isinstance(paths, str | bytes | os.PathLike):
        raise InputError("embed takes a list of image files. For one file, pass [path].")
    return embed_files(paths, kind.exact if exact and kind.exact else kind)


def embed_files(
    paths: Iterable[str | Path], features: str | FeatureKind, progress: Progress = no_progress
) -> FloatArray:
    """Features of shape (n, d), for files whose digests are not yet known."""
    return embed_known([(file_digest(path), Path(path)) for path in paths], features, progress)


def embed_known(
    images: Sequence[tuple[str, Path]],
    features: str | FeatureKind,
    progress: Progress = no_progress,
) -> FloatArray:
    """Features of (digest, path) pairs. A file is opened only if its digest is not cached.

    Each batch is cached as it is done, so an error or a cancellation loses almost nothing.
    """
    kind, cache = feature_kind(features), FeatureCache()
    message = f"Computing features: {kind.title}"
    matrix, cached = cached_features([digest for digest, _ in images], kind)
    rows_of: dict[str, list[int]] = {}
    for row in np.flatnonzero(~cached.all(axis=1)).tolist():
        rows_of.setdefault(images[row][0], []).append(row)
    needed = [part for part, rows in zip(kind.parts, cached.T, strict=True) if not rows.all()]
    for part in needed:
        _load_network(part, lambda share, text: progress(0.0, f"{text}: {share:.0%}"))

    def compute(digests: Sequence[str]) -> int:
        fresh: dict[FeatureKind, dict[str, FloatArray]] = {}
        for digest in digests:
            rows = rows_of[digest]
            path, wanted = images[rows[0]][1], list(compress(kind.parts, ~cached[rows[0]]))
            # Each part gets its own size, so that it is the same whatever is computed beside it.
            sides = {_EXTRACTORS[part].shortest_side for part in wanted}
            decoded = {side: decode(path, side).image for side in sides}
            # Hashed afresh: a file edited since it was listed must not be cached as its old self.
            key = file_digest(path)
            for part in wanted:
                side, _, describe = _EXTRACTORS[part]
                fresh.setdefault(part, {})[key] = vector = describe(decoded[side])
                _place(matrix, rows, vector, part, kind)
        for part, vectors in fresh.items():
            cache.put(part, vectors)
        return sum(len(rows_of[digest]) for digest in digests)

    size = min((_EXTRACTORS[part].batch_size for part in needed), default=1)
    batches, done = _batches(list(rows_of), size), int(cached.all(axis=1).sum())
    with closing(map_in_threads(compute, batches)) as counts:
        for _ in batches:
            progress(done / len(images), message)
            done += next(counts)
    progress(1.0, message)
    return matrix


def cached_features(digests: Sequence[str], kind: FeatureKind) -> tuple[FloatArray, BoolArray]:
    """An (n, d) matrix of what is cached, 0 elsewhere, and an (n, parts) mask of what that is."""
    matrix, cache = np.zeros((len(digests), kind.width), np.float32), FeatureCache()
    cached = np.zeros((len(digests), len(kind.parts)), bool)
    for some in _batches(range(len(digests)), _CACHE_READ):
        for index, part in enumerate(kind.parts):
            found = cache.get(part, [digests[row] for row in some])
            if rows := [row for row in some if digests[row] in found]:
                _place(matrix, rows, np.array([found[digests[row]] for row in rows]), part, kind)
                cached[rows, index] = True
    return matrix, cached


def embed_images(images: Sequence[Image.Image], features: str | FeatureKind) -> FloatArray:
    """Features of 8-bit images that are already in memory. Nothing is cached."""
    kind = feature_kind(features)
    matrix = np.zeros((len(images), kind.width), np.float32)
    colour = [image if image.mode == "RGB" else image.convert("RGB") for image in images]
    for part in kind.parts if images else ():
        _load_network(part, no_progress)
        vectors = np.array([*map_in_threads(_EXTRACTORS[part].describe, colour)])
        _place(matrix, slice(None), vectors, part, kind)
    return matrix


def weights_present(features: str | FeatureKind) -> bool:
    """Whether these features can be computed with nothing downloaded first."""
    kind = feature_kind(features)
    return all(module.weights_present() for name, module in _NETWORKS.items() if kind.has(name))


def fetch_weights(features: str | FeatureKind, progress: Progress = no_progress) -> None:
    """Download what these features lack. Offline, raises ``UnavailableError`` within seconds."""
    for name, module in _NETWORKS.items():
        if feature_kind(features).has(name):
            module.fetch_weights(progress)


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


def _load_network(part: FeatureKind, progress: Progress) -> None:
    """Fetch and load a network once, before the threads all ask for it."""
    if part.name in _NETWORKS:
        _NETWORKS[part.name].network(progress, exact=part.exact is None)


def _place(
    matrix: FloatArray,
    rows: list[int] | slice,
    vectors: FloatArray,
    part: FeatureKind,
    kind: FeatureKind,
) -> None:
    """Write one part's vectors into its columns of a matrix of ``kind``."""
    start = sum(before.width for before in kind.parts[: kind.parts.index(part)])
    scale = kind.text_scale if part == kinds.SIGLIP2 else 1
    matrix[rows, start : start + part.width] = scale * vectors


def _batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]

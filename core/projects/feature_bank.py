"""A collection's features as matrices, which fill up while labelling goes on."""

import threading
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from subsetlab.core.cycle.training import Features
from subsetlab.core.errors import InputError
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.embedding import cached_features, embed_images, embed_known
from subsetlab.core.features.kinds import DINOV2, EXACT_DINOV2, KINDS, FeatureKind
from subsetlab.core.projects.catalog import Catalog, Item
from subsetlab.core.types import FloatArray, Progress, no_progress

# Small, so that newly shown images never wait long for their turn.
_BATCH = 32


class FeatureBank:
    def __init__(self, catalog: Catalog, items: list[Item]) -> None:
        self._catalog = catalog
        self._items = items  # the collection's own list, which only grows
        self._features: dict[str, Features] = {}
        self._versions: dict[str, FeatureKind] = {}
        self._lock = threading.Lock()
        self.from_thumbnails: frozenset[int] = frozenset()  # rows whose originals were not there

    def known(self, kind: str) -> Features:
        """What is computed or cached so far. The matrix is replaced when the collection grows."""
        with self._lock:
            old, count = self._features.get(kind), len(self._items)
            if old is not None and len(old.ready) == count:
                return old
            if old is None or not len(old.ready):
                digests = [item.digest for item in self._items[:count]]
                self._versions[kind] = _version_for(digests, KINDS[kind])
            matrix = np.zeros((count, KINDS[kind].width), np.float32)
            new = Features(kind, matrix, np.zeros(count, bool), computed_as=self._versions[kind])
            if old is not None:
                kept = np.flatnonzero(old.ready)
                new.matrix[kept], new.ready[kept] = old.matrix[kept], True
            self._load_cached(new, range(0 if old is None else len(old.ready), count))
            self._features[kind] = new
            return new

    def ensure(self, kind: str, rows: Sequence[int]) -> Features:
        """Compute whichever of these rows are missing, now."""
        features = self.known(kind)
        if missing := features.missing(list(dict.fromkeys(rows))):
            vectors = self._compute(kind, missing)
            with self._lock:
                features = self._features[kind]
                features.matrix[missing] = vectors
                features.ready[missing] = True
        return features

    def waiting(self, kind: str, skip: Set[int] = frozenset()) -> list[int]:
        """The rows that have no features yet, but for those in ``skip``."""
        return [row for row in np.flatnonzero(~self.known(kind).ready).tolist() if row not in skip]

    def complete(
        self, kind: str, progress: Progress = no_progress, skip: Set[int] = frozenset()
    ) -> Features:
        """Compute every waiting row."""
        while rows := self.waiting(kind, skip):
            for start in range(0, len(rows), _BATCH):
                done = int(self.known(kind).ready.sum())
                total = done + len(rows) - start
                title = KINDS[kind].title
                progress(done / total, f"{title} features: {done:,} of {total:,} images")
                self.ensure(kind, rows[start : start + _BATCH])
        return self.known(kind)

    def retry_originals(self) -> None:
        """Drop the features that came from the thumbnails of images that have been found again."""
        found = [row for row in self.from_thumbnails if self._catalog.original(row)]
        with self._lock:
            self.from_thumbnails = self.from_thumbnails.difference(found)
            for features in self._features.values():
                features.ready[[row for row in found if row < len(features.ready)]] = False

    def _load_cached(self, features: Features, rows: range) -> None:
        digests, name = [self._items[row].digest for row in rows], features.kind
        matrix, cached = cached_features(digests, self._versions[name])
        features.matrix[rows], features.ready[rows] = matrix, cached.all(axis=1)

    def _compute(self, name: str, rows: list[int]) -> FloatArray:
        kind = self._versions[name]
        originals = [(self._items[row].digest, self._catalog.original(row)) for row in rows]
        present = [(digest, path) for digest, path in originals if path is not None]
        if len(present) == len(rows):
            try:
                return embed_known(present, kind)
            except InputError:
                pass  # one of the files has changed since it was read: find it below
        if len(rows) > 1:
            return np.concatenate([self._compute(name, [row]) for row in rows])
        matrix, cached = cached_features([originals[0][0]], kind)
        if cached.all():
            return matrix
        # The original is gone. Its thumbnail stands in, and is not cached under its digest.
        stand_in = embed_images([self._catalog.preview(rows[0])], kind)
        with self._lock:
            self.from_thumbnails |= {rows[0]}
        return np.where(np.repeat(cached, [part.width for part in kind.parts]), matrix, stand_in)


def _version_for(digests: list[str], kind: FeatureKind) -> FeatureKind:
    """One version for the whole collection: DINOv2's first, if the project was made with that."""
    if not kind.has(DINOV2.name) or kind.text_columns or not digests:
        return kind
    first, today = (len(FeatureCache().get(each, digests)) for each in (EXACT_DINOV2, DINOV2))
    if not today < first == len(digests):
        return kind
    return replace(kind, joins=(EXACT_DINOV2, *kind.parts[1:])) if kind.joins else EXACT_DINOV2

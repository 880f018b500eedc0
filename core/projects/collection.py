"""The images of a project, with the background work that reads them and computes features."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from subsetlab.core.cycle.hints import REFERENCE_ROWS
from subsetlab.core.cycle.record import Grid, Settings
from subsetlab.core.cycle.sampling import Pools
from subsetlab.core.cycle.training import Features
from subsetlab.core.datasets.listing import Listing
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.features import siglip2
from subsetlab.core.features.embedding import fetch_weights, weights_present
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.images.thumbnails import thumbnail
from subsetlab.core.jobs import Job
from subsetlab.core.projects import importing
from subsetlab.core.projects.catalog import Catalog, Item, Source, items_named
from subsetlab.core.projects.feature_bank import FeatureBank
from subsetlab.core.types import BoolArray, Progress

PRETRAINED, WITH_QUALITY, CLASSIC = "dinov2", "dinov2+quality", "classic"
EARLIER_AUTO = "auto-1"  # the setting of projects that were made before SigLIP 2
_ZOOM_SIZE, _FULL_SIZE = 1280, 16384  # browsers draw nothing larger


def is_pretrained(kind: str) -> bool:
    """Whether these features include DINOv2's."""
    return kind in KINDS and KINDS[kind].has(PRETRAINED)


def _with_stand_ins(kind: str) -> list[str]:
    """The kind, and then those that need fewer weights, best first."""
    return list(dict.fromkeys([kind, KINDS[kind].without_text or kind, CLASSIC]))


def _held_back(items: Sequence[Item], grids: Sequence[Grid]) -> BoolArray:
    """Held back, and still unknown to the model: with checks off, some may have been labelled."""
    labelled = {item for g in grids if g.answer and not g.is_check for item in g.items}
    spent = {item.person or item.id for item in items if item.held_back and item.id in labelled}
    held = [item.held_back and (item.person or item.id) not in spent for item in items]
    return np.array(held, dtype=bool)


class Collection:
    """A catalog's images and their features, from which a cycle draws its grids."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.items: list[Item] = catalog.items()
        self.sources: list[Source] = catalog.sources()
        self.removed = catalog.removed()
        self.features = FeatureBank(catalog, self.items)
        self.job: Job[None] | None = None
        self.offline: str | None = None  # why pretrained features cannot be had
        self._failed: set[str] = set()  # kinds whose weights could not be fetched or run
        self._listings: dict[int, Listing] = {}
        self._wanted = CLASSIC
        self._lock = threading.RLock()
        self._working = False
        self._times_read = False

    @property
    def importing(self) -> bool:
        return self._working and not all(source.complete for source in self.sources)

    @property
    def present(self) -> BoolArray:
        """For each item, whether it is still part of the collection."""
        removed = list(self.removed)
        present = np.ones(len(self.items), dtype=bool)
        present[[item for item in removed if item < len(present)]] = False
        return present

    @property
    def count(self) -> int:
        return int(self.present.sum())

    @property
    def drawn(self) -> bool:
        return all(source.kind in importing.BUILT_IN for source in self.sources)

    @property
    def photographs(self) -> bool:
        """Whether it holds a person's own images, and not only a data set's."""
        return any(source.kind == "photos" for source in self.sources)

    @property
    def credits(self) -> list[str]:
        return list(dict.fromkeys(source.credit for source in self.sources if source.credit))

    def kind_for(self, setting: str) -> str:
        """The features that a setting asks for."""
        if setting in KINDS:
            return setting
        if setting == EARLIER_AUTO:
            return CLASSIC if self.drawn else "photo" if self.photographs else PRETRAINED
        if self.drawn:
            return f"{CLASSIC}+siglip2"  # they ship
        kind = WITH_QUALITY if self.photographs else PRETRAINED
        return kind if siglip2.switched_off() else f"{kind}+siglip2"

    def thumbnail(self, item: int) -> bytes:
        return self.catalog.thumbnail(item)

    def original(self, item: int) -> Path | None:
        return self.catalog.original(item)

    def enlarged(self, item: int) -> bytes:
        """A JPEG for zooming, or the thumbnail where the original is gone."""
        return self._rendered(item, _ZOOM_SIZE) or self.thumbnail(item)

    def full_size(self, item: int) -> bytes | None:
        """A JPEG with every pixel of the original, or None where that is gone."""
        return self._rendered(item, _FULL_SIZE)

    def file_name(self, item: int) -> str:
        return self.catalog.file_name(item) or self.items[item].name

    def named(self, part: str) -> list[int]:
        """The items still in the collection that have this typed text in their names."""
        return [item for item in items_named(self.items, part) if item not in self.removed]

    def missing(self) -> list[str]:
        """The names of the images whose originals are not where they were."""
        lost = set(np.flatnonzero(self.present).tolist()).difference(self.catalog.originals())
        return sorted(self.items[item].name for item in lost)

    def add(self, title: str, listing: Listing) -> None:
        """Record a source. ``work`` reads it."""
        with self._lock:
            self._listings[self.catalog.add_source(title, listing)] = listing
            self.refresh()

    def remove(self, source: Source) -> None:
        """Forget a source. ``work`` must be called again."""
        self.stop()
        with self._lock:
            self._listings.pop(source.id, None)
            self.catalog.remove_source(source.id)
            self.refresh()

    def refresh(self) -> None:
        """Catch up with the catalog."""
        with self._lock:
            self.items.extend(self.catalog.items(start=len(self.items)))
            if (sources := self.catalog.sources()) != self.sources:
                self.removed, self.sources = self.catalog.removed(), sources

    def work(self, features: str = "auto") -> None:
        """Read waiting sources and compute features in the background, retrying what failed."""
        with self._lock:
            self._wanted, self.offline, self._failed = self.kind_for(features), None, set()
            self.features.retry_originals()
            if not self._working:
                self._working = True
                self.job = Job(self._work, "Preparing the images")

    def wait(self, images: int | None = None, seconds: float | None = None) -> None:
        """Block until the work is over, or until this many images are in."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while self.job and self.job.running and time.monotonic() < deadline:
            if images is not None and (len(self.items) >= images or not self.importing):
                return
            self.job.wait(0.02)

    def stop(self) -> None:
        if self.job:
            self.job.cancel()
            self.job.wait()

    def usable_kind(self, setting: str) -> str:
        """The kind of features asked for; or the best at hand, while its weights are not."""
        return next(filter(self._at_hand, _with_stand_ins(self.kind_for(setting))))

    def usable_features(self, setting: str, rows: Sequence[int]) -> Features:
        """Features of the usable kind, computed now for any of these rows that lack them."""
        return self.features.ensure(self.usable_kind(setting), rows)

    def first_rows(self) -> Sequence[int]:
        """A fair sample of the items, since files are read in a shuffled order."""
        return range(min(REFERENCE_ROWS, len(self.items)))

    def pools(self, grids: Sequence[Grid], settings: Settings) -> Pools:
        """The items that training grids and check grids may show, after these grids."""
        available, size = self.present, settings.grid_size
        if len(available) < size and self.importing:
            available = np.zeros_like(available)
        if settings.sampler == "likeliest" or not settings.check_grids:
            return Pools(np.flatnonzero(available), np.empty(0, np.intp))
        held = _held_back(self.items[: len(available)], grids)
        # While images are still coming in, a few held back may yet become enough for a check.
        worthwhile = self.importing or held.sum() >= size
        if not worthwhile or (available & ~held).sum() < size:
            held[:] = False
        return Pools(np.flatnonzero(available & ~held), np.flatnonzero(available & held))

    def offline_note(self, setting: str) -> str:
        """Which model could not be downloaded, and which features are used without it."""
        classic = self.usable_kind(setting) == CLASSIC
        lacking = "DINOv2" if classic and is_pretrained(self.kind_for(setting)) else "SigLIP 2"
        used = "classic" if classic else "DINOv2’s"
        return f"{lacking} could not be downloaded, so {used} features are predicting."

    def _at_hand(self, kind: str) -> bool:
        if kind == CLASSIC or (kind not in self._failed and weights_present(kind)):
            return True
        if self.importing and not self.drawn:  # the next image may not be in the cache
            return False
        ready = self.features.known(kind).ready  # as for an exported or built-in collection
        return bool(ready[self.present[: len(ready)]].all())

    def _rendered(self, item: int, size: int) -> bytes | None:
        path = self.original(item)
        try:
            return thumbnail(path, size) if path else None
        except InputError:
            return None

    def _work(self, progress: Progress) -> None:
        try:
            while task := self._next_task():
                task(progress)
        except BaseException:
            self._working = False
            raise

    def _next_task(self) -> Callable[[Progress], None] | None:
        """The most pressing work; or None, which ends the job."""
        with self._lock:
            for source in self.sources:
                if not source.complete:
                    return partial(self._read, source)
            if not self._times_read:
                return self._read_times
            kinds = (kind for kind in _with_stand_ins(self._wanted) if kind not in self._failed)
            if self.features.waiting(kind := next(kinds, CLASSIC), self.removed):
                return partial(self._compute, kind)
            self._working = False
            return None

    def _read(self, source: Source, progress: Progress) -> None:
        self._times_read = False
        listing = self._listings.pop(source.id, None) or importing.list_again(source, progress)
        importing.read_files(self.catalog, source.id, listing, progress, self.refresh)
        self.refresh()

    def _read_times(self, progress: Progress) -> None:
        importing.read_capture_times(self.catalog, progress)
        self._times_read = True

    def _compute(self, kind: str, progress: Progress) -> None:
        wanted = self._wanted

        def report(share: float, message: str) -> None:
            progress(share, message)
            if self.importing or self._wanted != wanted:
                raise _Superseded

        try:
            if not weights_present(kind):
                fetch_weights(kind, report)
            self.features.complete(kind, report, self.removed)
        except UnavailableError as error:
            self.offline = str(error)
            self._failed.add(kind)
        except _Superseded:
            pass


class _Superseded(Exception):
    """New images or other features are wanted first."""

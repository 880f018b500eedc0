"""One model for the whole class, trained on a thread of its own while the board is watched."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from subsetlab.core.learners.live import LiveModel
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.metrics import f1
from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows.classroom.images import ClassImages
from subsetlab.core.workflows.jobs import Job

MIN_STUDENTS = 3  # with fewer, the pooled model would give one student's taste away
MAX_EXAMPLES = 120
_FAVOURITES = 12
_REST_SECONDS, _REST_PER_SECOND_WORKED = 3, 10


@dataclass(frozen=True)
class Pooled:
    """The scores are mean F1 on each student's latest grid, which is left out of training."""

    predictor: Predictor
    students: int
    pooled_f1: float
    own_f1: float
    everything_f1: float
    picks_nothing: bool  # as when tastes differ so much that no image pleases most of the class
    favourites: tuple[int, ...]  # empty for photographs, which are never ranked


def fit_pooled(histories: Sequence[Sequence[Grid]], images: ClassImages) -> Pooled | None:
    """From nothing each time, so that no trace of an erased student can carry over."""
    histories = [grids for grids in histories if len(grids) > 1]
    if len(histories) < MIN_STUDENTS:
        return None
    each = max(1, MAX_EXAMPLES // len(histories))
    training = [grid for grids in histories for grid in grids[-1 - each : -1]]
    latest = [grids[-1] for grids in histories]
    rows = {item for grid in training + latest for item in grid.deal.items}
    features = images.usable_features(images.setting, sorted(rows))
    examples = dict(enumerate(grid.example for grid in training))
    predictor = LiveModel(features.matrix, "svmos").update(examples)
    assert predictor

    def pooled_picks(grid: Grid) -> list[int]:
        items = list(grid.deal.items)
        return [items[at] for at in predictor.predict(features.matrix[items])]

    picks = [pooled_picks(grid) for grid in latest]
    favourites: list[int] = []
    if images.drawn:
        scores = predictor.scores(features.matrix)
        ranked = (int(row) for row in scores.argsort()[::-1] if features.ready[row])
        favourites = list(ranked)[:_FAVOURITES]
    return Pooled(
        predictor,
        students=len(histories),
        pooled_f1=fmean(map(f1, (grid.picked for grid in latest), picks)),
        own_f1=fmean(f1(grid.picked, grid.deal.predicted) for grid in latest),
        everything_f1=fmean(f1(grid.picked, grid.deal.items) for grid in latest),
        picks_nothing=not any(picks),
        favourites=tuple(favourites),
    )


class Pool:
    """Rests ten times as long as it works, so that the students' grids come first."""

    def __init__(self, histories: Callable[[], list[list[Grid]]], images: ClassImages) -> None:
        self._histories, self._images = histories, images
        self._pooled: Pooled | None = None
        self._fitted_to: list[object] = []
        self._job: Job[None] | None = None
        self._rest_until = 0.0
        self._lock = threading.Lock()

    def latest(self, wait: bool = False) -> Pooled | None:
        """The last model fitted, which may be a few seconds behind the class."""
        with self._lock:
            idle = self._job is None or not self._job.running
            if idle and (wait or time.monotonic() >= self._rest_until):
                self._job = Job(lambda progress: self._refit())
        if wait and self._job:
            self._job.wait()
        return self._pooled

    def _refit(self) -> None:
        began = time.monotonic()
        try:
            histories = self._histories()
            state: list[object] = [[(g.uid, g.picked) for g in grids[-2:]] for grids in histories]
            if state != self._fitted_to:
                self._pooled, self._fitted_to = fit_pooled(histories, self._images), state
        finally:
            worked = time.monotonic() - began
            self._rest_until = began + max(_REST_SECONDS, (1 + _REST_PER_SECOND_WORKED) * worked)

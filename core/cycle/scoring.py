"""Give each grid of a record the prediction of the model of all the earlier grids in use.

Grids are scored oldest first, each fit starting from the last. So the same answers give the same
fits in the same order, however quickly they came, and no clock decides which model scores a grid.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple, Protocol

from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.record import (
    OFF,
    Examples,
    Grid,
    ModelSettings,
    Record,
    Role,
    examples_in,
)
from subsetlab.core.cycle.training import Features, Task, Trained, Trainer, rows_in
from subsetlab.core.errors import CancelledError, InputError, SubsetLabError
from subsetlab.core.learners.registry import BASELINE, Learner
from subsetlab.core.types import FloatArray
from subsetlab.core.workers import Worker

_LONG_BACKLOG = 30  # as after an early grid is edited: then the open grid goes first
_KEPT_FOR_UNDO = 3
_UNWANTED_FIT_SECONDS = 10  # after which a learner that is no longer chosen gives up its worker


_number = attrgetter("number")


class FeatureSource(Protocol):
    def usable_kind(self, setting: str) -> str:
        """The kind of features that a setting asks for or, while that cannot be had, another."""

    def usable_features(self, setting: str, rows: Sequence[int]) -> Features:
        """Features of the usable kind, computed for these rows if need be."""

    def first_rows(self) -> Sequence[int]:
        """The sample that gives hints their scale while there are no examples."""


class HintSource(Protocol):
    def usable(self, hints: Sequence[Hint], kind: str) -> tuple[Hint, ...]:
        """Those that have a direction in this kind of features now."""

    def directions(self, hints: Sequence[Hint], kind: str) -> FloatArray:
        """A row for each of the usable hints."""


class _Kept(NamedTuple):
    task: Task
    trained: Trained


class Scorer:
    """Fills one role of a record's grids. With a worker it does so on a thread of its own."""

    def __init__(
        self,
        source: FeatureSource,
        hints: HintSource,
        record: Record,
        learners: Mapping[str, Learner],
        role: Role,
        worker: Worker | None,
        then: "Scorer | None" = None,
        chosen: Callable[[], str] = lambda: BASELINE,
    ) -> None:
        """``then`` is started whenever this one has nothing left to do.

        ``chosen`` names the learner that is wanted now. A long fit of any other is stopped.
        """
        self._role, self._source, self._hints, self._record = role, source, hints, record
        self._learners, self._then, self._chosen = learners, then, chosen
        self._trainer = Trainer(worker)
        self._thread = ThreadPoolExecutor(1, f"score-{role}") if worker else None
        self._step_done = threading.Condition()
        self._kept: deque[_Kept] = deque(maxlen=_KEPT_FOR_UNDO)
        self._failures: dict[tuple[int, ModelSettings], Exception] = {}
        self._closed = self._queued = False
        # By grid id, a class's model as it was when the grid was shown, before it could be told.
        self._groups: dict[int, Trained] = {}

    def start(self) -> None:
        """Score whatever is waiting."""
        if self._thread is None:
            while self._score(self._next()):
                pass
            self._start_next_scorer()
        elif not (self._queued or self._closed):
            self._queued = True
            with suppress(RuntimeError):  # the interpreter is closing
                self._thread.submit(self._step)

    def start_from(self, grid: Grid, group: Trained | None) -> None:
        """Have this grid's model start from a class's, unless it was given one already."""
        needed = {each.id for each in self.waiting()} | {grid.id}
        groups = {key: each for key, each in list(self._groups.items()) if key in needed}
        self._groups = {grid.id: group, **groups} if group else groups

    def inputs(self, grid: Grid) -> tuple[ModelSettings, Examples, Trained | None]:
        """What decides a grid's model: its settings, the earlier examples, and a class's model."""
        examples = examples_in(self._record.grids(), before=grid.number)
        return self._settings_for(grid.model_settings), examples, self._groups.get(grid.id)

    def waiting(self) -> list[Grid]:
        """The grids that are still to be scored, by number."""
        grids = [] if self._closed else self._record.grids()
        first = next((grid.number for grid in sorted(grids, key=_number) if grid.trains), None)
        kinds = {grid.model_settings.features for grid in grids}
        usable = {kind: self._source.usable_kind(kind) for kind in kinds}

        def waits(grid: Grid) -> bool:
            stored, wanted = getattr(grid, self._role), grid.model_settings.features
            # A prediction on other features is replaced, once the wanted ones can be had.
            if stored and not (stored.features != wanted == usable[wanted]):
                return False
            settings = self._settings_for(grid.model_settings)
            has_examples = first is not None and first < grid.number
            return (
                grid.state in ("open", "answered")
                and settings.learner != OFF
                and (has_examples or bool(settings.hints) or grid.id in self._groups)
                and not self.failure(grid)
            )

        return sorted(filter(waits, grids), key=_number)

    def is_waiting(self, grid: Grid | None = None) -> bool:
        """Whether this grid, or else any grid, is still to be scored."""
        return any(grid is None or each.id == grid.id for each in self.waiting())

    def wait(self, grid: Grid | None = None, seconds: float | None = None) -> bool:
        """Whether this grid, or else every grid, was dealt with within that time."""
        if not self.is_waiting(grid):
            return True
        self.start()
        with self._step_done:
            return self._step_done.wait_for(lambda: not self.is_waiting(grid), seconds)

    def failure(self, grid: Grid) -> Exception | None:
        return self._failures.get((grid.id, grid.model_settings))

    def retry(self) -> None:
        self._failures = {}
        self.start()

    def model(
        self,
        settings: ModelSettings,
        examples: Examples,
        also: Sequence[int] = (),
        group: Trained | None = None,
    ) -> Trained | None:
        """The model of these examples, on features that also cover ``also``. It waits for it."""
        settings = self._settings_for(settings)
        if settings.learner == OFF or not (examples or group or settings.hints):
            return None
        if self.ready(settings, examples, group):
            return self._fit(settings, examples, also, group, keep=True)

        def in_turn() -> Trained | None:
            while len(self.waiting()) <= _LONG_BACKLOG and self._score(self._next()):
                pass
            return self._fit(settings, examples, also, group, keep=True)

        return self._thread.submit(in_turn).result() if self._thread else in_turn()

    def ready(
        self, settings: ModelSettings, examples: Examples, group: Trained | None = None
    ) -> Trained | None:
        """That same model if it has been fitted already, and otherwise None."""
        if settings.learner not in self._learners:
            return None
        task = self._task(settings, self._source.usable_kind(settings.features), group)
        kept = (each.trained for each in reversed(list(self._kept)) if each.task == task)
        return next((trained for trained in kept if trained.examples == examples), None)

    def close(self) -> None:
        """Stop scoring, and drop every model here and in the worker."""
        if self._closed:
            return
        self._closed, self._groups = True, {}
        self._kept.clear()
        self._notify()
        if self._thread is None:
            self._trainer.forget()
            return
        with suppress(RuntimeError):  # the interpreter is closing
            self._thread.submit(self._trainer.forget)
        self._thread.shutdown(wait=False)

    def _settings_for(self, settings: ModelSettings) -> ModelSettings:
        if self._role == "prediction":
            return settings
        if settings.learner in (OFF, BASELINE):
            return ModelSettings()
        other = self._learners.get(settings.learner)
        own_C = None if other and other.takes_C else settings.C
        return ModelSettings(BASELINE, own_C, settings.features)

    def _step(self) -> None:
        """One grid, so that a request for a model never queues behind a long backlog."""
        self._queued = False
        if self._score(self._next()):
            self.start()
        else:
            self._start_next_scorer()

    def _start_next_scorer(self) -> None:
        if self._then:
            self._then.start()

    def _next(self) -> Grid | None:
        waiting = self.waiting()
        if len(waiting) > _LONG_BACKLOG and waiting[-1].state == "open":
            return waiting[-1]
        return waiting[0] if waiting else None

    def _score(self, grid: Grid | None) -> bool:
        """Store a grid's prediction, or note why there is none. Says whether there was a grid."""
        if grid is None:
            return False
        try:
            settings, examples, group = self.inputs(grid)
            if trained := self._fit(settings, examples, grid.items, group, grid.state == "open"):
                prediction = trained.predict(grid.items)
                self._record.store_prediction(grid, self._role, prediction, examples)
            else:
                self._groups.pop(grid.id, None)
        except Exception as error:
            if not (self._closed or isinstance(error, SubsetLabError)):
                logging.getLogger(__name__).exception("Scoring grid %d failed", grid.number)
            self._failures[grid.id, grid.model_settings] = error
        self._notify()
        return True

    def _notify(self) -> None:
        with self._step_done:
            self._step_done.notify_all()

    def _task(self, settings: ModelSettings, kind: str, group: Trained | None) -> Task:
        if settings.learner not in self._learners:
            raise InputError(
                f"The learner {settings.learner!r} is not installed. Start with its --learner-file "
                "option, or choose another in Settings."
            )
        start = group.predictor if group and group.features.kind == kind else None
        return Task(self._learners[settings.learner], settings.C, kind, start, settings.hints)

    def _fit(
        self,
        settings: ModelSettings,
        examples: Examples,
        also: Sequence[int],
        group: Trained | None,
        keep: bool,
    ) -> Trained | None:
        rows = rows_in(examples) or (self._source.first_rows() if settings.hints else ())
        features = self._source.usable_features(settings.features, [*rows, *also])
        task = self._task(settings, features.kind, group)
        if not (examples or task.group or task.hints):
            return None
        known = self.ready(settings, examples, group)
        if known and known.features is features:
            return known  # the same object, so that what follows from it can be cached
        if known and known.features.kind == features.kind:
            predictor = known.predictor
        else:
            hint = self._hints.directions(task.hints, features.kind) if task.hints else None
            watch = self._watch(settings.learner)
            predictor = self._trainer.fit(task, features, examples, watch, hint)
        trained = Trained(predictor, features, examples)
        if keep and not self._closed:
            self._kept.append(_Kept(task, trained))
        return trained

    def _watch(self, learner: str) -> Callable[[float, str], None]:
        """A progress callback that frees the worker from a learner that hangs."""
        began = time.monotonic()

        def check(share: float, message: str) -> None:
            overdue = time.monotonic() - began > _UNWANTED_FIT_SECONDS
            if overdue and (self._closed or learner != self._chosen()):
                raise CancelledError("Its fit was stopped, since another learner was chosen.")

        return check

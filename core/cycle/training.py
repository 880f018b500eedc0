"""Keep a model in step with changing examples, without keeping anyone waiting for long."""

import logging
import threading
import time
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass
from functools import cache
from statistics import median_low
from typing import Any, NamedTuple, TypeAlias

from subsetlab.core.cycle.record import Settings
from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.types import BoolArray, Example, FloatArray

Examples: TypeAlias = Mapping[Any, Example]  # oldest first, by keys that are never used again

PATIENCE = 1.5  # seconds that a person may be kept waiting for a better prediction
_NEGLIGIBLE_SHARE = 1 / 30  # of the examples: a model that lacks no more is not waited for
_HEAD_START = 0.4  # seconds for the next grid to reach the screen before training competes
_LONGEST_PAUSE = 2.0  # for which a slow fit that adds little waits, in case more grids follow
_KEPT_FOR_UNDO = 3


@dataclass(frozen=True)
class Features:
    """A row for each item. Only rows marked ready hold anything."""

    kind: str
    matrix: FloatArray
    ready: BoolArray

    def missing(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if row >= len(self.ready) or not self.ready[row]]


@dataclass(frozen=True, eq=False)
class Trained:
    predictor: Predictor
    features: Features
    examples: Examples  # those that it was trained on

    @property
    def grid_size(self) -> int:
        """The size of ground set that it was mostly trained on."""
        sizes = [len(example.shown) for example in self.examples.values()]
        return median_low(sizes or [Settings().grid_size])


class _Fit(NamedTuple):
    task: Hashable  # the learner, its C and the kind of features
    examples: Examples
    future: "futures.Future[Predictor]"
    hurry: threading.Event


@cache
def _worker(learner: str) -> futures.ThreadPoolExecutor:
    """One thread for each learner: a class cannot swamp the server, nor a slow fit a quick one."""
    return futures.ThreadPoolExecutor(max_workers=1, thread_name_prefix=f"train-{learner}")


class Trainer:
    """Every model is trained afresh, so it depends on its examples and not on how they came."""

    def __init__(self) -> None:
        self._done: deque[_Fit] = deque(maxlen=_KEPT_FOR_UNDO)
        self._pending: list[_Fit] = []
        self._trained: Trained | None = None
        self._last_took = 0.0
        self._lock = threading.Lock()

    def model(
        self,
        learner: str,
        C: float | None,
        features: Features,
        examples: Examples,
        patience: float | None = None,
        shared: Predictor | None = None,
    ) -> Trained | None:
        """The model of exactly these examples, and any error in training it.

        With ``patience``, in seconds, it may instead be the latest whose examples all still
        stand, or None, while training goes on in the background. A ``shared`` model, of a group,
        is personalised instead of training from nothing.
        """
        task = (learner, C, features.kind)
        with self._lock:
            latest = self._latest(task, examples)
            lacking = len(examples) - len(latest.examples if latest else ())
            pressing = lacking > _NEGLIGIBLE_SHARE * len(examples)
            delay = max(_HEAD_START, 0 if pressing else min(self._last_took, _LONGEST_PAUSE))
            fit = self._start(task, features.matrix, examples, shared, delay) if lacking else latest
        if fit and lacking and patience is None:
            fit.hurry.set()
            futures.wait([fit.future])
            if fit.future.cancelled():  # by another caller, with newer examples
                return self.model(learner, C, features, examples, shared=shared)
            latest = fit
        elif fit and pressing and self._last_took < (patience or 0):
            fit.hurry.set()
            futures.wait([fit.future], patience)
            with self._lock:
                latest = self._latest(task, examples)
        if latest is None:
            return None
        # The same object while nothing has changed, so that what follows from it can be cached.
        predictor, known = latest.future.result(), self._trained
        if not (known and known.predictor is predictor and known.features is features):
            self._trained = known = Trained(predictor, features, latest.examples)
        return known

    def forget(self) -> None:
        with self._lock:
            for fit in self._pending:
                fit.future.cancel()
            self._pending.clear()
            self._done.clear()
            self._trained = None

    def _latest(self, task: Hashable, examples: Examples) -> _Fit | None:
        for fit in [fit for fit in self._pending if fit.future.done()]:
            self._pending.remove(fit)
            if not fit.future.cancelled():
                self._done.append(fit)
        usable = (
            fit
            for fit in self._done
            if fit.task == task
            and not fit.future.exception()
            and fit.examples.items() <= examples.items()
        )
        return max(usable, key=lambda fit: len(fit.examples), default=None)

    def _start(
        self,
        task: tuple[str, float | None, str],
        matrix: FloatArray,
        examples: Examples,
        shared: Predictor | None,
        delay: float,
    ) -> _Fit:
        for fit in (*self._pending, *self._done):
            if (fit.task, fit.examples) == (task, examples):
                return fit
        for fit in self._pending:
            fit.future.cancel()
            fit.hurry.set()
        (learner, C, _), examples, hurry = task, dict(examples), threading.Event()
        not_before, future = time.monotonic() + delay, futures.Future[Predictor]()

        def train() -> None:
            hurry.wait(max(0.0, not_before - time.monotonic()))
            if not future.set_running_or_notify_cancel():
                return
            try:
                registry.find_learner(learner).build()  # its imports are not part of the timing
                began = time.thread_time()
                if shared:
                    predictor = shared.personalised(matrix, list(examples.values()))
                else:
                    predictor = registry.train(learner, matrix, examples.values(), C)
            except BaseException as error:
                logging.getLogger(__name__).exception("Training %s failed", learner)
                future.set_exception(error)
            else:
                self._last_took = time.thread_time() - began
                future.set_result(predictor)

        _worker(learner).submit(train)
        self._pending.append(_Fit(task, examples, future, hurry))
        return self._pending[-1]

"""Fit a learner on a record's examples, in a worker process, starting from its last fit."""

import secrets
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from subsetlab.core import workers
from subsetlab.core.cycle.hints import REFERENCE_ROWS, Hint
from subsetlab.core.cycle.record import Examples, Prediction, Settings, SolverReport
from subsetlab.core.features.kinds import KINDS, FeatureKind
from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import Learner
from subsetlab.core.types import (
    BoolArray,
    Example,
    FloatArray,
    IndexArray,
    Progress,
    no_progress,
    renumbered,
)

_WARM_FITS_PER_WORKER = 64


@dataclass(frozen=True)
class Features:
    """A row for each item. Only rows marked ready hold anything."""

    kind: str
    matrix: FloatArray
    ready: BoolArray
    computed_as: FeatureKind | None = field(default=None, kw_only=True)  # by default, the latest

    @staticmethod
    def complete(matrix: FloatArray, kind: str = "") -> "Features":
        """With every row ready."""
        return Features(kind, matrix, np.ones(len(matrix), bool))

    @property
    def version(self) -> str:
        kind = self.computed_as or KINDS.get(self.kind)
        return kind.version if kind else ""

    @property
    def groups(self) -> tuple[int, ...] | None:
        """The widths of the kinds that are joined in it, if there are several."""
        groups = KINDS[self.kind].groups if self.kind in KINDS else ()
        return groups if len(groups) > 1 else None

    def express(self, directions: FloatArray) -> FloatArray:
        """(k, d) directions among the kind's features, in this matrix's columns."""
        return directions

    def missing(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if row >= len(self.ready) or not self.ready[row]]


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, with the features and the examples that it was fitted on."""

    predictor: Predictor
    features: Features
    examples: Examples

    @property
    def grid_size(self) -> int:
        """The size of ground set that it was mostly trained on."""
        sizes = [len(each.shown) for each in self.examples.values() if not each.targeted]
        return median_low(sizes or [Settings().grid_size])

    def predict(self, items: Sequence[int]) -> Prediction:
        """Its prediction for the ground set of these rows, whose features must be ready."""
        model, kind = self.predictor, self.features.kind
        ground_set = self.features.matrix[list(items)]
        scores, probabilities = model.scores(ground_set), model.probabilities(ground_set)
        solver, weights = model.solver, model.hint_weights
        return Prediction(
            learner=model.name,
            title=model.title,
            features=kind,
            features_version=self.features.version,
            trained_on=len(self.examples),
            predicted=frozenset(items[at] for at in np.flatnonzero(scores > 0).tolist()),
            scores=tuple(scores.tolist()),
            probabilities=None if probabilities is None else tuple(probabilities.tolist()),
            seen=frozenset(items).intersection(rows_in(self.examples)),
            solver=SolverReport(
                model.C or 0.0,
                solver.objective,
                solver.gap,
                solver.n_constraints,
                solver.n_added,
                solver.n_iter,
            )
            if solver
            else None,
            warning=model.warning,
            hint_weights=tuple(map(float, () if weights is None else weights)),
        )


def rows_in(examples: Examples) -> list[int]:
    """The rows that the examples show, in the order in which they first appear."""
    return list(dict.fromkeys(row for example in examples.values() for row in example.shown))


def unlabelled_rows(ready: BoolArray, shown: Sequence[int], most: int = 512) -> IndexArray:
    """An even sample of the rows that have features and are not among ``shown``."""
    free = ready.copy()
    free[list(shown)] = False
    rows = np.flatnonzero(free)
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(np.intp)]


class Task(NamedTuple):
    """All that a model depends on, besides its examples."""

    learner: Learner
    C: float | None
    features: str
    group: Predictor | None = None  # a class's model, to be moved toward one more person
    hints: tuple[Hint, ...] = ()


class Trainer:
    """Fits one model after another, for one thread at a time. Without a worker, it fits here."""

    def __init__(self, worker: workers.Worker | None) -> None:
        self._worker, self._id = worker, secrets.token_hex(8)
        self._here: _WarmFits = OrderedDict()
        self._used = False

    def fit(
        self,
        task: Task,
        features: Features,
        examples: Examples,
        progress: Progress = no_progress,
        hint: FloatArray | None = None,
    ) -> Predictor:
        """The model of these examples: that of a fresh fit, to the solver's tolerance.

        ``hint`` holds the directions of the task's hints.
        """
        if task.group and not examples:
            return task.group
        # With no examples, some other rows give each hint its scale.
        rows = rows_in(examples) or np.flatnonzero(features.ready[:REFERENCE_ROWS]).tolist()
        data = rows, features.matrix[rows], list(examples.values())
        hint = None if hint is None else features.express(hint)
        options: dict[str, Any] = {"hint": hint, "groups": features.groups}
        if task.learner.unlabelled:
            options["unlabelled"] = features.matrix[unlabelled_rows(features.ready, rows)]
        fit = partial(_fit, self._id, task, *data, options)
        if self._worker is None:
            return fit(self._here)
        self._used = True
        return self._worker.call(fit, progress)

    def forget(self) -> None:
        """Drop the last fit, and with it every copy of the examples."""
        self._here.clear()
        if self._worker and self._used:
            self._worker.call(partial(_forget, self._id))


def warm_up(pool: Sequence[workers.Worker] = (workers.FOREGROUND,), baseline: bool = True) -> None:
    """Have workers import and compile what fitting needs, before anyone is waiting for it."""
    matrix = np.random.default_rng(0).normal(size=(48, 32)).astype(np.float32)
    features = Features.complete(matrix)
    grids = [Example(tuple(range(at, at + 8)), frozenset({at, at + 1})) for at in range(0, 48, 8)]
    beside = [(registry.BASELINE, workers.BACKGROUND)] if baseline else []
    for name, worker in [*((registry.DEFAULT, worker) for worker in pool), *beside]:
        trainer, task = Trainer(worker), Task(registry.LEARNERS[name], None, "")
        for count in (1, len(grids)):  # fewer items than features, then more
            trainer.fit(task, features, dict(enumerate(grids[:count]))).predict(matrix[:8])
        trainer.forget()


class _WarmFit(NamedTuple):
    settings: tuple[str, float | None, str, tuple[Hint, ...], bool]
    rows: list[int]
    predictor: Predictor


_WarmFits = OrderedDict[str, _WarmFit]
_in_this_worker: _WarmFits = OrderedDict()  # by trainer, least recently used first


def _fit(
    trainer: str,
    task: Task,
    rows: list[int],
    matrix: FloatArray,
    examples: list[Example],
    options: dict[str, Any],
    fits: _WarmFits = _in_this_worker,
) -> Predictor:
    """``matrix`` holds only ``rows``, so the examples are renumbered to match it."""
    examples = renumbered(examples, rows)
    settings = task.learner.name, task.C, task.features, task.hints, task.group is None
    last, previous = fits.pop(trainer, None), None
    if last and last.settings == settings and last.rows[: len(rows)] == rows[: len(last.rows)]:
        previous = last.predictor
    if task.group:
        predictor = task.group.personalised(matrix, examples, previous)
    else:
        predictor = registry.train(
            task.learner, matrix, examples, task.C, previous=previous, **options
        )
    fits[trainer] = _WarmFit(settings, rows, predictor)
    if len(fits) > _WARM_FITS_PER_WORKER:
        fits.popitem(last=False)
    return predictor.for_prediction()


def _forget(trainer: str) -> None:
    _in_this_worker.pop(trainer, None)

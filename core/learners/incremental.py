"""SVM_OS over one collection, retrained as its examples come, change and go."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from subsetlab.core.errors import InputError
from subsetlab.core.learners.rows import Rows
from subsetlab.core.learners.trainer import Trainer
from subsetlab.core.learners.validation import check_positive, usable
from subsetlab.core.solver.cutting_plane import MAX_PASSES, CuttingPlane
from subsetlab.core.solver.result import Bounds, TrainingResult
from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray, Progress, no_progress


class Features(Protocol):
    """A matrix, or something that makes its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: IndexArray, /) -> FloatArray: ...


class _Held(NamedTuple):
    example: Example
    shown: IndexArray
    mask: BoolArray


class IncrementalSVMOS:
    """Reads each row of `features` once, when an example first shows it. Never warns.

    An update that runs out of `max_passes` reports its gap, and the next carries on from there.
    """

    def __init__(
        self,
        features: Features,
        *,
        fit_intercept: bool = False,
        tol: float = 1e-3,
        max_passes: int = MAX_PASSES,
    ) -> None:
        self._features = features
        self._tol, self._max_passes = check_positive("tol", tol), max_passes
        self._rows = Rows(features.shape[1], fit_intercept)
        self._row_numbers = np.full(features.shape[0], -1)
        self.coef, self.intercept = self._rows.split(np.zeros(self._rows.matrix.shape[1]))
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._held: dict[int, _Held] = {}
        self._solver = CuttingPlane(0, self._max_passes)
        self._trainer = Trainer(self._solver, self._rows.matrix.shape[1])

    def update(
        self, examples: Mapping[int, Example], C: float, progress: Progress = no_progress
    ) -> TrainingResult:
        """Train on exactly these examples. With an intercept, it is the result's last weight."""
        C = check_positive("C", C)
        kept = {
            key: position
            for position, (key, held) in enumerate(self._held.items())
            if examples.get(key) is held.example or examples.get(key) == held.example
        }
        held = {key: self._held[key] for key in kept}
        held |= self._read({key: examples[key] for key in examples if key not in kept})
        try:
            if len(kept) < len(self._held):
                self._solver.keep(np.array(list(kept.values()), dtype=np.intp))
            self._held = held
            result = self._train(C, progress)
        except BaseException:
            self._start_afresh()
            raise
        self.coef, self.intercept = self._rows.split(result.weights)
        return result

    def _train(self, C: float, progress: Progress) -> TrainingResult:
        rows = self._rows.matrix
        if not self._held:
            return TrainingResult.from_history(np.zeros(rows.shape[1]), [Bounds(0, 0, 0)], 0.0)
        _, shown, masks = zip(*self._held.values(), strict=True)
        return self._trainer.train(rows, shown, masks, C, self._tol, progress)

    def _read(self, examples: Mapping[int, Example]) -> dict[int, _Held]:
        """Check the examples, and fetch the rows that none has shown before."""
        if not examples:
            return {}
        shown = {key: np.array(each.shown, dtype=np.intp) for key, each in examples.items()}
        for key, rows in shown.items():
            if len(rows) and (rows.min() < 0 or rows.max() >= len(self._row_numbers)):
                raise InputError(f"In example {key}, a row is out of range for the collection.")
            if not examples[key].picked.issubset(examples[key].shown):
                raise InputError(f"In example {key}, a row is picked that was not shown.")
        used = np.unique(np.concatenate(list(shown.values())))
        unread = used[self._row_numbers[used] < 0]
        if len(unread):
            items = self._features[unread]
            if not usable(items):
                key = next(key for key, rows in shown.items() if not usable(self._features[rows]))
                raise InputError(f"In example {key}, a feature is NaN, infinite or too large.")
            self._row_numbers[unread] = self._rows.append(items)
        return {
            key: _Held(example, self._row_numbers[shown[key]], example.mask)
            for key, example in examples.items()
        }


def warm_up() -> None:
    """Compile the solver's loops, or load them from the cache, before anyone is waiting."""
    svm = IncrementalSVMOS(np.random.default_rng(0).normal(size=(24, 32)), fit_intercept=True)
    examples = {}
    for start in (0, 8, 16):  # first within the items' span, then past it
        examples[start] = Example(tuple(range(start, start + 8)), frozenset({start, start + 1}))
        svm.update(examples, C=1.0)

"""Runs a solver on SVM_OS, in the fewest dimensions that hold the answer."""

from collections.abc import Sequence
from dataclasses import replace

from subsetlab.core.learners.span import Span
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.solver.problem import Solver
from subsetlab.core.solver.result import TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress

# With more items per feature than this, their span saves less than it costs.
SPAN_LIMIT = 0.6


class Trainer:
    """Give it a solver of dimension 0. Between calls, `rows` may only grow at its end."""

    def __init__(self, solver: Solver, width: int) -> None:
        self.solver = solver
        self._span: Span | None = Span(width)

    def train(
        self,
        rows: FloatArray,
        shown: Sequence[IndexArray],
        masks: Sequence[BoolArray],
        C: float,
        tol: float,
        progress: Progress = no_progress,
    ) -> TrainingResult:
        """The result's weights are over the columns of `rows`."""
        problem = SubsetProblem(self._coordinates(rows), shown, masks)
        result = self.solver.solve(problem, C, tol, progress)
        if self._span is None:
            return result
        return replace(result, weights=self._span.to_features(result.weights[None])[0])

    def _coordinates(self, rows: FloatArray) -> FloatArray:
        span = self._span
        if span is None:
            return rows
        if len(rows) > SPAN_LIMIT * rows.shape[1]:
            self.solver.transform(span.to_features)
            self._span = None
            return rows
        if len(rows) > len(span.coordinates):
            span.extend(rows[len(span.coordinates) :])
            self.solver.transform(span.padded)
        return span.coordinates

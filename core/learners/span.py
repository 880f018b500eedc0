"""Solving SVM_OS in the span of the training items, where the optimal weights always lie."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.solver.cutting_plane import CuttingPlane
from subsetlab.core.solver.problem import TrainingResult
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress

BLOCK = 32
# With more items per feature than this, their span saves less than it costs.
SPAN_LIMIT = 0.6


class SpanSolver:
    """The fast solver, kept warm. Between calls, `rows` may only grow at its end."""

    def __init__(self, width: int) -> None:
        self._solver = CuttingPlane(0)
        self._span: Span | None = Span(width)

    def keep(self, examples: IndexArray) -> None:
        """Forget all other examples, and number these from 0 in the order given."""
        self._solver.keep(examples)

    def solve(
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
        result = self._solver.solve(problem, C, tol, progress)
        if self._span is None:
            return result
        return replace(result, weights=self._span.to_features(result.weights[None])[0])

    def _coordinates(self, rows: FloatArray) -> FloatArray:
        span = self._span
        if span is None:
            return rows
        if len(rows) > SPAN_LIMIT * rows.shape[1]:
            self._solver.transform(span.to_features)
            self._span = None
            return rows
        if len(rows) > len(span.coordinates):
            span.extend(rows[len(span.coordinates) :])
            self._solver.transform(span.padded)
        return span.coordinates


class Span:
    """An orthonormal basis, held as Householder reflections, with one direction per item.

    Dependent items need no special care, and new items leave old coordinates as they were.
    """

    def __init__(self, width: int) -> None:
        self.coordinates = np.zeros((0, 0))
        self._reflectors = np.zeros((0, width))
        self._scales = np.zeros(0)

    def extend(self, items: FloatArray) -> None:
        """Add items. There may be no more in all than there are features."""
        known, extra = len(self.coordinates), len(items)
        rotated = self._reflect(np.array(items), "T")
        block = min(BLOCK, extra)
        packed, blocks, _ = lapack.dgeqrt(block, rotated[:, known:].T)
        rotated[:, known:] = packed.T
        scales = blocks[np.arange(extra) % block, np.arange(extra)]
        coordinates = np.pad(self.coordinates, (0, extra))
        coordinates[known:] = np.tril(rotated[:, : known + extra], known)
        self._reflectors, self._scales, self.coordinates = (
            np.vstack([self._reflectors, rotated]),
            np.append(self._scales, scales),
            coordinates,
        )

    def padded(self, vectors: FloatArray) -> FloatArray:
        """Row vectors from before `extend`, in today's coordinates."""
        return _widened(vectors, len(self.coordinates))

    def to_features(self, vectors: FloatArray) -> FloatArray:
        """Row vectors of coordinates, as row vectors of features."""
        return self._reflect(_widened(vectors, self._reflectors.shape[1]), "N")

    def _reflect(self, vectors: FloatArray, transpose: str) -> FloatArray:
        if not len(self._scales) or not len(vectors):
            return vectors
        # Given no room for blocks, LAPACK reflects one at a time, which is best for few vectors.
        room = len(vectors) if len(vectors) < 8 else 64 * (len(vectors) + 65)
        reflected, _, _ = lapack.dormqr(
            "L", transpose, self._reflectors.T, self._scales, vectors.T, room, overwrite_c=True
        )
        return reflected.T


def _widened(vectors: FloatArray, width: int) -> FloatArray:
    wider = np.zeros((len(vectors), width))
    wider[:, : vectors.shape[1]] = vectors
    return wider

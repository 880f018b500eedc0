"""The transformer's steps between matrix products, each fused into one pass over memory.

All work in place on C-contiguous float32 arrays, and release the GIL.
"""

import numpy as np
from numba import njit

from subsetlab.core.solver.compiled import compiled
from subsetlab.core.types import FloatArray

f32 = np.float32


@njit(inline="always")
def _exp(x: np.float32) -> np.float32:
    """e^x for x ≤ 0, as a series in x/32 raised to the 32nd power, which vectorises."""
    t = max(x, f32(-24)) * f32(1 / 32)
    series = f32(1 / 120) + t * (f32(1 / 720) + t * f32(1 / 5040))
    series = f32(1) + t * (
        f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * (f32(1 / 24) + t * series)))
    )
    for _ in range(5):
        series *= series
    return series


@compiled
def add_and_normalise(
    stream: FloatArray, update: FloatArray, bias: FloatArray, out: FloatArray
) -> None:
    """Add ``update + bias`` to the stream, and write its rows at mean 0 and variance 1."""
    rows, width = stream.shape
    for row in range(rows):
        total = f32(0)
        for column in range(width):
            stream[row, column] += update[row, column] + bias[column]
            total += stream[row, column]
        mean = total / f32(width)
        squares = f32(0)
        for column in range(width):
            deviation = stream[row, column] - mean
            squares += deviation * deviation
        scale = f32(1) / np.sqrt(squares / f32(width) + f32(1e-6))
        for column in range(width):
            out[row, column] = (stream[row, column] - mean) * scale


@compiled
def add_and_gelu(values: FloatArray, bias: FloatArray) -> None:
    """x·Φ(x) of ``values + bias``, with Φ by Abramowitz and Stegun's formula 26.2.17."""
    rows, width = values.shape
    for row in range(rows):
        for column in range(width):
            x = values[row, column] + bias[column]
            t = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
            series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
            series = t * (f32(0.319381530) + t * (f32(-0.356563782) + t * series))
            tail = f32(0.3989422804) * _exp(f32(-0.5) * x * x) * series
            values[row, column] = max(x, f32(0)) - abs(x) * tail


@compiled
def softmax_columns(scores: FloatArray) -> None:
    """Softmax down each column: in that direction, every loop vectorises."""
    rows, width = scores.shape
    largest = scores[0].copy()
    for row in range(1, rows):
        for column in range(width):
            largest[column] = max(largest[column], scores[row, column])
    totals = np.zeros(width, dtype=np.float32)
    for row in range(rows):
        for column in range(width):
            weight = _exp(scores[row, column] - largest[column])
            scores[row, column] = weight
            totals[column] += weight
    for column in range(width):
        totals[column] = f32(1) / totals[column]
    for row in range(rows):
        for column in range(width):
            scores[row, column] *= totals[column]

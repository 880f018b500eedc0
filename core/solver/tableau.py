"""Brings a batch of offered cuts into the form that `pivoting` works on.

Batches are too narrow for BLAS to repay its packing, so the products are written out, in blocks
that read each long row from memory as seldom as they can.
"""

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.types import FloatArray, IndexArray

LANES = 4


@compiled
def fill_tableau(
    factor: FloatArray,
    columns: FloatArray,
    involved: IndexArray,
    n_free: int,
    gains: FloatArray,
    vectors: FloatArray,
    lanes: FloatArray,
    tableau: FloatArray,
    schur: FloatArray,
) -> None:
    """Write `tableau` and `schur`.

    `involved` lists the free columns and then the offered ones, and `gains` their gradient at
    w = 0. `vectors` holds the offered columns and then w, padded to a multiple of LANES rows.
    `lanes` is work space, with a row for each vector.
    """
    count = len(involved) - n_free
    _multiply(vectors, columns, involved, lanes)
    for position in range(len(involved)):
        lanes[count, position] = gains[position] - lanes[count, position]
    _solve_transposed(factor, n_free, lanes, count + 1)
    for lane in range(count + 1):
        for position in range(n_free):
            tableau[position, lane] = lanes[lane, position]
        for other in range(count):
            total = 0.0
            for position in range(n_free):
                total += lanes[lane, position] * lanes[other, position]
            schur[other, lane] = lanes[lane, n_free + other] - total


@helper
def _multiply(vectors: FloatArray, columns: FloatArray, slots: IndexArray, out: FloatArray) -> None:
    """out = vectors @ columns[slots].T, four vectors by two columns at a time."""
    for left in range(0, len(slots), 2):
        right = left + 1 if left + 1 < len(slots) else left
        left_slot, right_slot = slots[left], slots[right]
        for lane in range(0, len(vectors), LANES):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = 0.0
            for feature in range(vectors.shape[1]):
                x, y = columns[left_slot, feature], columns[right_slot, feature]
                v0, v1 = vectors[lane, feature], vectors[lane + 1, feature]
                v2, v3 = vectors[lane + 2, feature], vectors[lane + 3, feature]
                l0, l1, l2, l3 = l0 + x * v0, l1 + x * v1, l2 + x * v2, l3 + x * v3
                r0, r1, r2, r3 = r0 + y * v0, r1 + y * v1, r2 + y * v2, r3 + y * v3
            out[lane, left], out[lane, right] = l0, r0
            out[lane + 1, left], out[lane + 1, right] = l1, r1
            out[lane + 2, left], out[lane + 2, right] = l2, r2
            out[lane + 3, left], out[lane + 3, right] = l3, r3


@helper
def _solve_transposed(factor: FloatArray, size: int, lanes: FloatArray, count: int) -> None:
    """Forward substitution with the factor's transpose, on the first `count` lanes."""
    for start in range(0, size, LANES):
        end = start + LANES if start + LANES < size else size
        for lane in range(count):
            values = lanes[lane]
            for row in range(start, end):
                for earlier in range(start, row):
                    values[row] -= factor[earlier, row] * values[earlier]
                values[row] /= factor[row, row]
        if end < size:
            first, second = factor[start, end:size], factor[start + 1, end:size]
            third, fourth = factor[start + 2, end:size], factor[start + 3, end:size]
            for lane in range(count):
                a, b = lanes[lane, start], lanes[lane, start + 1]
                c, d = lanes[lane, start + 2], lanes[lane, start + 3]
                rest = lanes[lane, end:size]
                for at in range(len(rest)):
                    rest[at] -= a * first[at] + b * second[at] + c * third[at] + d * fourth[at]

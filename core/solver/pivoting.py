"""The active-set method that re-solves the dual when a batch of cuts is offered.

Each example's dual variables sum to C/m. One of its cuts, the key, takes whatever the others
leave, so every other cut is a *column*: its difference from the key. Columns with a positive
variable are *free*, and `factor` is the upper Cholesky factor of their Gram matrix.

The `tableau` holds the offered columns in the factor's orthonormal coordinates, and `schur` the
Gram matrix of what those coordinates miss. The gradient rides along as their last column. A pivot
therefore costs O(free²), whatever the number of features and however they are conditioned.
"""

import math

from subsetlab.core.solver.compiled import compiled, helper
from subsetlab.core.types import FloatArray, IndexArray

# The least squared pivot, as a share of the column's squared length.
PIVOT_FLOOR = 1e-14
# Batches are too narrow for BLAS to repay its packing, so their products are written out, this
# many vectors at a time, to read each long row from memory as seldom as they can.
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
    """Write `tableau` and `schur` for a batch of offered cuts.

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


@compiled
def pivot(
    factor: FloatArray,
    tableau: FloatArray,
    schur: FloatArray,
    lengths: FloatArray,
    slots: IndexArray,
    n_free: int,
    offered: IndexArray,
    columns: FloatArray,
    offsets: FloatArray,
    owners: IndexArray,
    masses: FloatArray,
    keys: FloatArray,
    key_offsets: FloatArray,
    key_masses: FloatArray,
    weights: FloatArray,
    cap: float,
    threshold: float,
    scratch: FloatArray,
    key_steps: FloatArray,
) -> int:
    """Take in the offered columns that are violated by over `threshold`; return the new `n_free`.

    `slots[:n_free]` and `offered` are rows of `columns`, `offsets`, `owners` and `masses`.
    `scratch` (two rows) and `key_steps` arrive zeroed.
    """
    steps, moved = scratch[0], scratch[1]
    last = len(offered)
    while True:
        # Newton's step on the free columns, as far as the first variable that reaches 0.
        for row in range(n_free - 1, -1, -1):
            known = _dot(factor[row, row + 1 : n_free], steps[row + 1 : n_free])
            steps[row] = (tableau[row, last] - known) / factor[row, row]
            key_steps[owners[slots[row]]] -= steps[row]
        length, leaving, key_leaves = 1.0, -1, False
        for position in range(n_free):
            slot = slots[position]
            owner = owners[slot]
            if masses[slot] + length * steps[position] < 0:
                length, leaving, key_leaves = -masses[slot] / steps[position], position, False
            if key_masses[owner] + length * key_steps[owner] < 0:
                length, leaving, key_leaves = -key_masses[owner] / key_steps[owner], position, True
        for position in range(n_free):
            slot = slots[position]
            owner = owners[slot]
            mass = masses[slot] + length * steps[position]
            key_mass = key_masses[owner] + length * key_steps[owner]
            masses[slot] = mass if mass > 0 else 0.0
            key_masses[owner] = key_mass if key_mass > 0 else 0.0
            key_steps[owner] = 0.0
            moved[slot] += length * steps[position]
            tableau[position, last] *= 1.0 - length

        if leaving >= 0:
            if key_leaves:
                # The example's first column becomes its key, which keeps the factor triangular.
                owner = owners[slots[leaving]]
                leaving = 0
                while owners[slots[leaving]] != owner:
                    leaving += 1
                slot = slots[leaving]
                for position in range(leaving + 1, n_free):
                    if owners[slots[position]] == owner:
                        _add(columns[slots[position]], -1.0, columns[slot])
                        moved[slot] += moved[slots[position]]
                        for row in range(leaving + 1):
                            factor[row, position] -= factor[row, leaving]
                for position in range(last):
                    if offered[position] >= 0 and owners[offered[position]] == owner:
                        _add(columns[offered[position]], -1.0, columns[slot])
                        for row in range(leaving + 1):
                            tableau[row, position] -= factor[row, leaving]
                _add(keys[owner], 1.0, columns[slot])
                key_offsets[owner], key_masses[owner] = offsets[slot], masses[slot]
            slot = slots[leaving]
            _add(weights, moved[slot], columns[slot])
            masses[slot] = 0.0
            remove_column(factor, tableau, slots, n_free, leaving)
            n_free -= 1
            _add_outer(schur, 1.0, tableau[n_free])
            continue

        entering, best = -1, threshold
        for position in range(last):
            if offered[position] >= 0 and schur[position, last] > best:
                entering, best = position, schur[position, last]
        if entering < 0:
            break
        # A dependent column gets a tiny pivot: its step is then long, and pushes another out.
        square = abs(schur[entering, entering])
        floor = PIVOT_FLOOR * (lengths[entering] + schur[entering, last] / cap)
        diagonal = math.sqrt(square if square > floor else floor)
        for row in range(n_free):
            factor[row, n_free] = tableau[row, entering]
        factor[n_free, n_free] = diagonal
        for position in range(last + 1):
            tableau[n_free, position] = schur[entering, position] / diagonal
        _add_outer(schur, -1.0, tableau[n_free])
        spare = n_free
        while slots[spare] != offered[entering]:
            spare += 1
        slots[spare], slots[n_free] = slots[n_free], slots[spare]
        offered[entering] = -1
        n_free += 1

    for position in range(n_free):
        _add(weights, moved[slots[position]], columns[slots[position]])
    return n_free


@compiled
def remove_column(
    factor: FloatArray, tableau: FloatArray, slots: IndexArray, n_free: int, position: int
) -> None:
    """Close the gap left by a free column, and rotate the factor back to triangular form."""
    for row in range(position + 1):
        values = factor[row, position:n_free]
        for column in range(len(values) - 1):
            values[column] = values[column + 1]
    for row in range(position, n_free - 1):
        slots[row], slots[row + 1] = slots[row + 1], slots[row]
        upper, lower = factor[row, row : n_free - 1], factor[row + 1, row:n_free]
        radius = math.sqrt(upper[0] * upper[0] + lower[1] * lower[1])
        cos, sin = upper[0] / radius, lower[1] / radius
        for column in range(len(upper)):
            above, below = upper[column], lower[column + 1]
            upper[column], lower[column] = cos * above + sin * below, cos * below - sin * above
        upper, lower = tableau[row], tableau[row + 1]
        for column in range(len(upper)):
            above, below = upper[column], lower[column]
            upper[column], lower[column] = cos * above + sin * below, cos * below - sin * above


@helper
def _dot(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for position in range(len(left)):
        total += left[position] * right[position]
    return total


@helper
def _add(target: FloatArray, scale: float, values: FloatArray) -> None:
    for position in range(len(target)):
        target[position] += scale * values[position]


@helper
def _add_outer(matrix: FloatArray, sign: float, vector: FloatArray) -> None:
    for row in range(len(matrix)):
        _add(matrix[row], sign * vector[row], vector)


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

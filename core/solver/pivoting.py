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

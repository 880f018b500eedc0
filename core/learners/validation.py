"""Checks on what callers pass to the estimators. Examples are numbered from 0."""

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import zip_longest
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.types import BoolArray, FloatArray

GroundSets: TypeAlias = Iterable[ArrayLike]
Subsets: TypeAlias = Iterable[ArrayLike | Iterable[int]]

# Products of sums of features must stay far from overflow.
LARGEST_FEATURE = 1e100
# A value is wild if it is this many times further from its feature's median than the rest are.
WILD = 1000
ROUNDING = 1e-14  # a feature that varies by less than this share of its size is constant
FAR_OFFSET = 20
MAX_COLUMNS = 128  # more features than this are taken for one descriptor, with one unit
# Sparse ground sets are made dense, which past this many values would take over 2 GB.
MAX_SPARSE_VALUES = 250_000_000


def check_ground_sets(
    ground_sets: GroundSets, width: int | None = None, *, raw: bool = False
) -> list[FloatArray]:
    """Each ground set as a contiguous float64 (n, d) array, which may be the caller's own.

    `width` is the d required, if known. With `raw`, the arrays keep their numeric type and layout,
    and the caller must call `check_finite` itself.
    """
    ground_sets = as_list(ground_sets, "ground_sets")
    values = sum(math.prod(each.shape) for each in ground_sets if hasattr(each, "toarray"))
    if values > MAX_SPARSE_VALUES:
        raise LimitError(
            f"These sparse ground sets hold {values:,} values with their zeros, and the limit is "
            f"{MAX_SPARSE_VALUES:,}. Use fewer features, as TruncatedSVD gives."
        )
    arrays = [_as_matrix(ground_set, number) for number, ground_set in enumerate(ground_sets)]
    if width is None:
        width = next((array.shape[1] for array in arrays if array.shape != (0, 0)), 0)
    for number, array in enumerate(arrays):
        if array.shape == (0, 0):
            arrays[number] = np.empty((0, width))
        elif array.shape[1] != width:
            raise InputError(
                f"In example {number}, items have {array.shape[1]} features; expected {width}."
            )
    if not raw:
        arrays = [np.ascontiguousarray(array, dtype=np.float64) for array in arrays]
        check_finite(arrays)
    return arrays


def check_examples(
    ground_sets: GroundSets,
    subsets: Subsets,
    width: int | None = None,
    *,
    raw: bool = False,
) -> tuple[list[FloatArray], list[BoolArray]]:
    """The ground sets as in `check_ground_sets`, and each subset as a new boolean mask."""
    arrays = check_ground_sets(ground_sets, width, raw=raw)
    picks = as_list(subsets, "subsets")
    if len(arrays) != len(picks):
        missing = "subset" if len(picks) < len(arrays) else "ground set"
        raise InputError(
            f"Got {len(arrays)} ground sets but {len(picks)} subsets: "
            f"example {min(len(arrays), len(picks))} has no {missing}."
        )
    if not arrays:
        raise InputError("There are no examples: pass at least one ground set and its subset.")
    if not arrays[0].shape[1]:
        raise InputError("Every ground set is empty, from example 0 on: there is nothing to learn.")
    masks = [_as_mask(pick, len(arrays[i]), i) for i, pick in enumerate(picks)]
    _check_unambiguous(picks, masks)
    return arrays, masks


def check_columns(ground_sets: list[Any], expected: list[Any] | None = None) -> list[Any] | None:
    """The column labels that all the data frames among the ground sets share, if any."""
    for number, ground_set in enumerate(ground_sets):
        if not (columns := list(getattr(ground_set, "columns", ()))):
            continue
        expected = expected or columns
        if columns == expected:
            continue
        where = f"In example {number}, the feature names should match those of training"
        if set(columns) == set(expected):
            found, wanted = next((a, b) for a, b in zip_longest(columns, expected) if a != b)
            raise InputError(
                f"{where}, in the same order: {found!r} stands where {wanted!r} should. "
                "Reorder the columns, as frame[model.feature_names_in_] does."
            )
        # Frames that were never given names have numbers, which promise nothing but an order.
        if all(isinstance(name, str) for name in (*columns, *expected)):
            unseen = [name for name in columns if name not in expected]
            missing = [name for name in expected if name not in columns]
            raise InputError(f"{where}. Unseen: {unseen[:5]}. Missing: {missing[:5]}.")
    return expected


def usable(values: FloatArray) -> bool:
    """Whether every value is finite and small enough to compute with."""
    return not values.size or (
        float(values.min()) >= -LARGEST_FEATURE and float(values.max()) <= LARGEST_FEATURE
    )


def check_finite(arrays: Iterable[FloatArray]) -> None:
    for number, array in enumerate(arrays):
        if not usable(array):
            item, feature = np.argwhere(~(np.abs(array) <= np.float64(LARGEST_FEATURE)))[0]
            value = array[item, feature]
            raise InputError(
                f"In example {number}, feature {feature} of item {item} is "
                f"{'NaN' if np.isnan(value) else value}. "
                f"Features must be finite, and at most {LARGEST_FEATURE:g} in size."
            )


def check_range(arrays: list[FloatArray]) -> None:
    """Refuse training items whose differences would be lost beside a wild value or an offset."""
    if not (filled := [array for array in arrays if len(array)]):
        return
    low = np.min([array.min(axis=0) for array in filled], axis=0).astype(float)
    high = np.max([array.max(axis=0) for array in filled], axis=0).astype(float)
    if not usable(np.array([low, high])):
        check_finite(arrays)
    if (high > low).any() and (high - low <= 10 * ROUNDING * np.abs(high)).all():
        raise InputError(
            "The items differ only in the last digits of their features, which is no more than "
            "rounding. Subtract each feature's offset first."
        )
    first = np.vstack([array[:: -(-len(array) // 64)] for array in filled[:8]]).astype(float)
    first = np.abs(first - np.median(first, axis=0))
    usual = np.median(first, axis=0)  # from a sample, to spare most features the full search
    least = np.median(first.max(axis=1)) if len(usual) > MAX_COLUMNS else 0.0
    for feature in np.flatnonzero(high - low > WILD / 10 * np.maximum(usual, least)):
        values = np.concatenate([array[:, feature] for array in arrays]).astype(float)
        distances = np.abs(values - np.median(values))
        steps = np.unique(np.maximum(distances, least))
        steps = steps[steps > 0]
        # A few distinct values, as in a column of counts or flags, say little of its range.
        gaps = np.where(np.arange(1, len(steps)) >= (1 if least else 5), WILD, WILD**4)
        for edge in steps[1:][steps[1:] > gaps * steps[:-1]]:
            if np.count_nonzero(distances >= edge) <= max(len(values) // 20, 1):
                raise InputError(
                    f"Feature {feature} has the value {values[distances.argmax()]:g}, over {WILD} "
                    "times further out than its others, and would hide their differences. Correct "
                    "it, or if it is right, take the feature's logarithm."
                )


def warn_about_offset(arrays: list[FloatArray]) -> None:
    """For a model whose boundary passes near the origin, as one with a penalised intercept does."""
    items = np.vstack([array[:64] for array in arrays[:8]]).astype(float)
    if len(items) < 10 or not usable(items):
        return
    spread = np.linalg.norm(items.std(axis=0))
    if np.linalg.norm(items.mean(axis=0)) > FAR_OFFSET * spread > 0:
        warnings.warn(
            f"The items lie over {FAR_OFFSET} times further from the origin than from each other, "
            "and this model does not centre them, so it will fit badly. Subtract their mean.",
            stacklevel=3,
        )


def check_hints(hint: ArrayLike | None, width: int | None = None) -> FloatArray | None:
    """A copy of one direction or several as a (k, d) array; None if there are none."""
    if hint is None:
        return None
    try:
        hints = np.array(hint, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise InputError("hint must hold numbers. For words, pass embed_text(words).") from None
    if not hints.size:
        return None
    if hints.ndim > 2 or hints.shape[1] != (width or hints.shape[1]):
        raise InputError(
            f"hint has shape {np.shape(hint)}, but must be a vector as long as an item's features"
            f"{f', {width}' if width else ''}, or rows of them. Embed both in the same way."
        )
    if not usable(hints) or not hints.any(axis=1).all():
        raise InputError("Each hint must be finite, and not all zeros.")
    return hints


def check_groups(groups: Iterable[int] | None, width: int) -> tuple[int, ...]:
    """The widths of the groups of features; () unless there are several."""
    if groups is None:
        return ()
    listed = as_list(groups, "feature_groups")
    widths = tuple(whole_number("Each of feature_groups", each) for each in listed)
    if widths and (sum(widths) != width or 0 in widths):
        raise InputError(
            f"feature_groups must be widths above 0 that add up to {width}, not {widths}."
        )
    return widths if len(widths) > 1 else ()


def whole_number(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def check_positive(name: str, value: object) -> float:
    """A parameter such as C or tol, as a float."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_list(values: Any, name: str) -> list[Any]:
    if not isinstance(values, str | bytes | Mapping | Set):
        try:
            iterator = iter(values)
        except TypeError:
            pass
        else:
            return list(iterator)
    raise InputError(f"{name} must be a list, one entry per example, not {type(values).__name__}.")


def _as_matrix(ground_set: Any, number: int) -> FloatArray:
    where = f"In example {number}, the ground set"
    if hasattr(ground_set, "toarray"):
        ground_set = ground_set.toarray()
    if np.ma.is_masked(ground_set):
        raise InputError(f"{where} has masked values. Fill them in first.")
    try:
        array = np.asarray(ground_set)
        if array.dtype.kind not in "biufO":
            raise TypeError
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{where} must hold real numbers, in rows of equal length.") from None
    if array.shape in {(0,), (0, 0)}:
        return array.reshape(0, 0)
    if array.ndim != 2:
        hint = "Flatten each item." if array.ndim > 2 else "Pass one ground set as [ground_set]."
        raise InputError(f"{where} has shape {array.shape}, not (items, features). {hint}")
    if not array.shape[1]:
        raise InputError(f"{where} has no features.")
    return array


def _as_mask(subset: Any, size: int, number: int) -> BoolArray:
    where = f"In example {number}, the subset"
    try:
        listed = None if hasattr(subset, "__array__") else list(subset)
        picks = np.asarray(subset if listed is None else listed)
        if picks.ndim != 1 or isinstance(subset, str | bytes | Mapping):
            raise TypeError
        if picks.dtype == object:
            picks = np.array(picks.tolist()).reshape(len(picks))
    except (TypeError, ValueError):
        raise InputError(f"{where} must be a flat list of indices, or a boolean mask.") from None
    if picks.dtype == bool:
        if len(picks) != size:
            raise InputError(f"{where} is a mask of length {len(picks)}, for {size} items.")
        return picks.copy()
    mask = np.zeros(size, dtype=bool)
    if not len(picks):
        return mask
    if picks.dtype.kind not in "iu":
        raise InputError(f"{where} must hold integer indices or booleans, not {picks.dtype}.")
    if listed and any(isinstance(pick, bool | np.bool_) for pick in listed):
        raise InputError(f"{where} mixes indices and booleans.")
    outside = picks[(picks < 0) | (picks >= size)]
    if len(outside):
        raise InputError(f"{where} has index {outside[0]}, out of range for {size} items.")
    mask[picks] = True
    if np.count_nonzero(mask) < len(picks):
        repeated = np.bincount(picks.astype(np.intp)).argmax()
        raise InputError(
            f"{where} has index {repeated} repeated. Integers are read as indices; "
            "a mask must have the boolean dtype."
        )
    return mask


def _check_unambiguous(subsets: list[Any], masks: list[BoolArray]) -> None:
    """Warn or raise if every subset could be either indices or 0/1 labels.

    On a set of two, [0, 1] is both items as indices, but only the second as labels.
    """
    pairs = []
    for subset, mask in zip(subsets, masks, strict=True):
        if len(mask) > 2 or not mask.all() or isinstance(subset, Set | range | Iterator):
            return
        if len(mask) == 2 and np.asarray(subset).dtype != bool:
            pairs.append(list(subset))
    problem = (
        "The subsets are ambiguous: on sets of two, 0 and 1 could be labels or indices. Pass "
        "labels with the boolean dtype, and indices as a set, such as {0, 1}."
    )
    if [1, 0] in pairs:
        raise InputError(problem)
    if pairs:
        warnings.warn(f"{problem} They are read as indices.", stacklevel=4)

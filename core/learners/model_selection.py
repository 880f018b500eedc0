"""Cross-validation folds, and choosing C on a prefix of the examples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import Example, FloatArray, IndexArray, Progress, rows_shown

C_MULTIPLES = (0.25, 1.0, 4.0, 16.0, 64.0)
_FOLDS = 4
_FEWEST_EXAMPLES = 8
_MOST_ITEMS = 4000
_STANDARD_ERRORS = 2.0  # the lead for which the usual C is given up


def assign_folds(
    count: int, n_folds: int, seed: int | None = None, strata: ArrayLike | None = None
) -> IndexArray:
    """Each sample's fold, shape (count,), assigned in rotation: in order, or shuffled by ``seed``.

    With ``strata``, one value for each sample, every fold gets its share of each value.
    """
    order = np.arange(count) if seed is None else np.random.default_rng(seed).permutation(count)
    if strata is not None:
        order = order[np.argsort(np.asarray(strata)[order], kind="stable")]
    folds = np.empty(count, dtype=np.intp)
    folds[order] = np.arange(count) % n_folds
    return folds


def checkpoint(examples: Sequence[Example]) -> Sequence[Example]:
    """The first 1, 2, 4, 8... examples: as many as there are, rounded down to a power of two.

    What is estimated from these alone stays the same until the number of examples doubles.
    """
    return examples[: 1 << (len(examples).bit_length() - 1)]


def tuning_examples(examples: Sequence[Example]) -> Sequence[Example]:
    """The checkpoint on which C is chosen: none while they are few, and never very many."""
    if len(examples) < _FEWEST_EXAMPLES:
        return []
    affordable = np.cumsum([len(each.shown) for each in examples]).searchsorted(_MOST_ITEMS)
    return checkpoint(examples[: max(int(affordable), _FEWEST_EXAMPLES)])


def choose_C_multiple(
    build: Callable[[float], Any],
    usual: float,
    features: FloatArray,
    examples: Sequence[Example],
    fit_scaler: Callable[[FloatArray], Scaler],
    progress: Progress,
) -> float:
    """The one of C_MULTIPLES by which the ``usual`` C gives the best cross-validated F1.

    Items are held out, not grids: items recur, and a wide model memorises those it has seen.
    """
    rows = rows_shown(examples)
    items = fit_scaler(features[rows]).apply(features[rows])
    grids = [(rows.searchsorted(each.shown), each.mask) for each in examples]
    shown, picked = map(np.concatenate, zip(*grids, strict=True))
    liked = np.bincount(shown, picked) / np.bincount(shown)
    if min((liked > 0).sum(), (liked < 1).sum()) < _FOLDS:
        return 1.0
    folds = assign_folds(len(items), _FOLDS, seed=0, strata=liked)
    predicted = {multiple: np.zeros(len(items), dtype=bool) for multiple in C_MULTIPLES}
    for fold in range(_FOLDS):
        kept = [(rows[folds[rows] != fold], mask[folds[rows] != fold]) for rows, mask in grids]
        model = build(C_MULTIPLES[0] * usual)
        model.fit([items[rows] for rows, _ in kept], [mask for _, mask in kept])
        for multiple, picks in predicted.items():
            progress(0.6 * fold / _FOLDS, "Choosing C")
            model.set_params(C=multiple * usual).partial_fit([], [])
            picks[folds == fold] = model.decision_function([items[folds == fold]])[0] > 0
    best = 1.0
    # Nearest the usual first, so that a far one has to beat the best of the nearer.
    for multiple in sorted(C_MULTIPLES, key=lambda multiple: abs(np.log(multiple))):
        gains = f1_by_item(predicted[multiple], liked) - f1_by_item(predicted[best], liked)
        if gains.mean() > max(0.01, _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))):
            best = multiple
    return best


def f1_by_item(predicted: np.ndarray, liked: FloatArray) -> FloatArray:
    """One term per item, whose mean is the pooled F1 and whose spread gives its standard error.

    ``liked`` is the share of its grids in which an item was picked. F1 is a ratio of sums,
    so these are the terms of its first-order expansion.
    """
    hits, sizes = 2 * predicted * liked, predicted + liked
    f1 = hits.sum() / sizes.sum()
    return f1 + (hits - f1 * sizes) / sizes.mean()

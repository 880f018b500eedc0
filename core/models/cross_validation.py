"""Out-of-fold predictions. scikit-learn's function cannot stack subsets that differ in size."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, check_cv

from subsetlab.core.errors import InputError
from subsetlab.core.learners.validation import GroundSets, Subsets, as_list


def cross_val_predict(
    estimator: Any,
    ground_sets: GroundSets,
    subsets: Subsets,
    *,
    cv: Any = 5,
    groups: Iterable[Hashable] | None = None,
    method: str = "predict",
) -> list[np.ndarray]:
    """One prediction for each ground set, in order, by a clone that was fitted without it.

    ``cv`` is a number of folds, or a scikit-learn splitter that tests each set once. With
    ``groups``, such as participants, a number of folds keeps each group within one fold.
    ``method`` may also be "decision_function" or "predict_proba".
    """
    sets, picks = as_list(ground_sets, "ground_sets"), as_list(subsets, "subsets")
    if len(sets) != len(picks):
        raise InputError(f"Got {len(sets)} ground sets but {len(picks)} subsets.")
    if not hasattr(estimator, method):
        raise InputError(f"{type(estimator).__name__} has no method {method!r}.")
    names = None if groups is None else as_list(groups, "groups")
    splitter = GroupKFold(cv) if names and isinstance(cv, int) else check_cv(cv)
    folds = list(splitter.split(np.arange(len(sets)), groups=names))
    if sorted(at for _, test in folds for at in test) != list(range(len(sets))):
        raise InputError("cv must put each ground set in exactly one test fold.")
    predictions: dict[int, np.ndarray] = {}
    for train, test in folds:
        model = clone(estimator).fit([sets[at] for at in train], [picks[at] for at in train])
        predictions.update(
            zip(test, getattr(model, method)([sets[at] for at in test]), strict=True)
        )
    return [predictions[at] for at in range(len(sets))]

"""The library's ``describe``: a fitted model's taste in words."""

from typing import Any

import numpy as np

from subsetlab.core.cycle.naming import NamedWord, name_picks, words_for
from subsetlab.core.cycle.training import Features
from subsetlab.core.errors import InputError
from subsetlab.core.features.kinds import KINDS, kind_with_text
from subsetlab.core.learners.validation import GroundSets, Subsets, check_examples
from subsetlab.core.types import Example, FloatArray


def describe(model: Any, sets: GroundSets | None = None, picks: Subsets | None = None) -> list[str]:
    """Up to three words for what a model likes, best first, such as ["smiling", "no sunglasses"].

    The model must have been fitted on features that include SigLIP 2's. The list is empty if it has
    learnt nothing yet, or nothing that the vocabulary's words predict about as well.

    A fitted ``Automatic`` needs nothing more. For any other model give the ``sets`` and ``picks``
    that it was fitted on; or only some ``sets``, to have its own scores on them named. A loaded
    ``Automatic`` keeps no picks, so its scores are named, whether or not they are sound.
    """
    model = getattr(getattr(model, "predictor", None), "model", model)  # as from load_model
    if sets is not None and picks is not None:
        arrays, masks = check_examples(sets, picks)
        owner = np.repeat(np.arange(len(arrays)), list(map(len, arrays)))
        words = _of_picks(np.vstack(arrays), np.concatenate(masks), owner)
    elif sets is not None:
        listed = [np.asarray(each, dtype=float) for each in sets]
        items = np.vstack(listed)
        words = words_for(items, _kind_of(items), np.concatenate(model.decision_function(listed)))
    elif not hasattr(model, "training_tiles"):
        raise InputError(
            f"{type(model).__name__} keeps no examples. Call describe(model, sets, picks)."
        )
    elif tiles := model.training_tiles():
        words = _of_picks(*tiles)
    else:
        items = model.reference_items()
        words = words_for(items, _kind_of(items), model.utility(items)) if len(items) else ()
    return list(map(str, words))


def _of_picks(items: FloatArray, picked: np.ndarray, owner: np.ndarray) -> tuple[NamedWord, ...]:
    """One row for each tile, with whether it was picked and the number of its set."""
    kind, first = _kind_of(items), dict[bytes, int]()
    rows = np.array([first.setdefault(item.tobytes(), at) for at, item in enumerate(items)], int)
    examples = [
        Example(tuple(rows[inside].tolist()), frozenset(rows[inside & picked].tolist()))
        for inside in (owner == number for number in np.unique(owner))
    ]
    return name_picks(Features.complete(items, kind), examples).words


def _kind_of(items: FloatArray) -> str:
    if kind := kind_with_text(items.shape[1]):
        return kind.name
    readable = ", ".join(name for name, kind in KINDS.items() if kind.text_columns)
    raise InputError(
        f"Words cannot be read from {items.shape[1]} features. Fit the model on "
        f"embed(paths, features=...) with one of: {readable}."
    )

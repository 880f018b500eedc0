"""The set-aware learner against a simpler one, on grids that neither was trained on."""

from collections.abc import Callable, Mapping

import numpy as np

from subsetlab.core.learners.automatic.comparison import Comparison
from subsetlab.core.learners.automatic.fits import train_set_aware
from subsetlab.core.learners.automatic.itemwise import FOLDS
from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import Example, FloatArray

CONFIDENCE = 0.95
# No further folds are run after this many grids, or once the outcome is beyond doubt.
ENOUGH_HELD_OUT_GRIDS = 40
BEYOND_DOUBT, SETTLED_FROM = 0.995, 5

_HABITS = {
    "context": "depend on what else is in the grid",
    "size": "keep to a number",
    "variety": "avoid look-alikes",
    "sameness": "go together",
}


def mechanisms_of(predictor: Predictor) -> tuple[str, ...]:
    from subsetlab.core.learners.setaware import mechanisms

    return () if isinstance(predictor.model, Linear) else mechanisms(predictor.model)


def contest(
    features: FloatArray,
    examples: Mapping[int, Example],
    train_simple: Callable[[Mapping[int, Example]], Predictor],
) -> tuple[Comparison, Comparison]:
    """Set-aware as the challenger: by set accuracy, and by how close the number picked is."""
    keys, merits = sorted(examples), []
    for fold in range(FOLDS):
        held = {key: examples[key] for key in keys[fold::FOLDS]}
        rest = {key: examples[key] for key in keys if key not in held}
        rivals = train_set_aware(features, rest), train_simple(rest)
        merits += [[_merits(rival, features, each) for rival in rivals] for each in held.values()]
        accuracy, counts = (Comparison(*pair) for pair in np.transpose(merits))
        settled = len(merits) >= SETTLED_FROM and accuracy.wins(BEYOND_DOUBT)
        if settled or len(merits) >= ENOUGH_HELD_OUT_GRIDS:
            break
    return accuracy, counts


def _merits(predictor: Predictor, features: FloatArray, example: Example) -> tuple[float, float]:
    predicted = predictor.predict(features[list(example.shown)])
    fewer, more = sorted([len(predicted), len(example.picked)])
    return set_accuracy(np.flatnonzero(example.mask), predicted), fewer / more if more else 1.0


def case_for_set_aware(predictor: Predictor, accuracy: Comparison, counts: Comparison) -> str:
    """Why to switch, or nothing when the evidence falls short."""
    found = mechanisms_of(predictor)
    habits = " and ".join(_HABITS[name] for name in found) or "follow no straight line"
    opening = (
        f"Switched to the set-aware model: your picks seem to {habits}. "
        "On grids held out from training it"
    )
    if accuracy.wins(CONFIDENCE):
        return f"{opening} does better (set accuracy {accuracy})."
    # Nobody can say which of several look-alikes will be taken, but one can say how many.
    if "variety" in found and counts.wins(CONFIDENCE) and not accuracy.reversed().wins(CONFIDENCE):
        return f"{opening} is closer on how many you pick."
    return ""

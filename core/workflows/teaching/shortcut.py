"""A model learns a shortcut: where sunglasses come only with bright light, it learns the light."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.types import Example, IndexArray
from subsetlab.core.workflows.teaching.faces import Faces, Guess
from subsetlab.core.workflows.teaching.prompts import PROMPTS

TRAINING_GRIDS = 8
TEST_GRIDS = 20
GRID_SIZE = 18
_RULE = PROMPTS["sunglasses"]


@dataclass(frozen=True)
class Trial:
    """One model on grids of people it never trained on."""

    first: Guess  # the first grid, whatever its score
    f1: float
    bright: float  # the share of the model's picks that are brightly lit


@dataclass(frozen=True)
class Shortcut:
    training: Example  # one of the biased grids
    same_light: Trial
    light_reversed: Trial
    retrained: Trial  # trained on fair grids, and tried on the same reversed ones


def learn_shortcut(faces: Faces, seed: int = 0) -> Shortcut:
    rng = np.random.default_rng(seed)
    known, strangers = faces.split(seed)

    def grids(rows: IndexArray, count: int) -> list[Example]:
        return [faces.worth_showing(_RULE, rows, GRID_SIZE, rng) for _ in range(count)]

    def lit(rows: IndexArray, with_sunglasses: str, without: str) -> IndexArray:
        shaded = faces.having(rows, eyes="sunglasses", lighting=with_sunglasses)
        return np.union1d(shaded, faces.having(rows, eyes="open", lighting=without))

    biased = grids(lit(known, "bright", "dim"), TRAINING_GRIDS)
    misled, fair = faces.svmos(biased), faces.svmos(grids(known, TRAINING_GRIDS))
    same = grids(lit(strangers, "bright", "dim"), TEST_GRIDS)
    opposite = grids(lit(strangers, "dim", "bright"), TEST_GRIDS)
    return Shortcut(
        biased[0],
        same_light=_trial(faces, misled, same),
        light_reversed=_trial(faces, misled, opposite),
        retrained=_trial(faces, fair, opposite),
    )


def _trial(faces: Faces, model: Predictor | None, examples: list[Example]) -> Trial:
    guesses = [faces.guess(model, example) for example in examples]
    picks = [row for guess in guesses for row in guess.predicted]
    bright = len(faces.having(picks, lighting="bright")) / max(len(picks), 1)
    return Trial(guesses[0], faces.mean_f1(model, examples), bright)

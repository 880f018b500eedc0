"""Shortcut learning: a model that is taught sunglasses, and learns the light."""

from dataclasses import dataclass

import numpy as np

from subsetlab.core.datasets.rules import CLASS_QUESTIONS
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.projects.collection import CLASSIC
from subsetlab.core.teaching.faces import Faces, Guess
from subsetlab.core.teaching.projector import GRID_SIZE
from subsetlab.core.types import Example, IndexArray

SHORTCUT_GRIDS, SHORTCUT_TESTS = 8, 20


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
    pretrained: Trial  # the same biased and reversed grids, with SigLIP 2's features too
    retrained: Trial  # trained on fair grids, and tried on the same reversed ones


def learn_shortcut(faces: Faces, seed: int = 0) -> Shortcut:
    """SVM_OS trained on grids in which sunglasses come only with bright light, and its tests."""
    classic = Faces(faces.collection, features=CLASSIC)
    rule, rng = CLASS_QUESTIONS["sunglasses"], np.random.default_rng(seed)
    training_rows, test_rows = faces.split(seed)

    def grids(rows: IndexArray, count: int) -> list[Example]:
        return [faces.mixed_example(rule, rows, GRID_SIZE, rng) for _ in range(count)]

    def lit(rows: IndexArray, with_sunglasses: str, without: str) -> IndexArray:
        shaded = faces.having(rows, {"eyes": "sunglasses", "lighting": with_sunglasses})
        return np.union1d(shaded, faces.having(rows, {"eyes": "open", "lighting": without}))

    biased = grids(lit(training_rows, "bright", "dim"), SHORTCUT_GRIDS)
    misled = classic.train(biased).predictor
    fair = classic.train(grids(training_rows, SHORTCUT_GRIDS)).predictor
    same = grids(lit(test_rows, "bright", "dim"), SHORTCUT_TESTS)
    opposite = grids(lit(test_rows, "dim", "bright"), SHORTCUT_TESTS)
    return Shortcut(
        biased[0],
        same_light=_trial(classic, misled, same),
        light_reversed=_trial(classic, misled, opposite),
        pretrained=_trial(faces, faces.train(biased).predictor, opposite),
        retrained=_trial(classic, fair, opposite),
    )


def _trial(faces: Faces, model: Predictor, examples: list[Example]) -> Trial:
    guesses = [faces.guess(model, example) for example in examples]
    picks = [row for guess in guesses for row in guess.predicted]
    bright = len(faces.having(picks, {"lighting": "bright"})) / max(len(picks), 1)
    return Trial(guesses[0], faces.mean_f1(model, examples), bright)

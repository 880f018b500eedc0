"""A simulated person at the Label page, scored on people whom the model never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.record import Settings
from subsetlab.core.datasets.rules import Attributes, Rule
from subsetlab.core.evaluation.protocol import simulate, split_people
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import DEFAULT
from subsetlab.core.metrics import f1
from subsetlab.core.types import Example, FloatArray, IndexArray

GRID_SIZE = 24
TEST_GRIDS = 100
TRAIN_SHARE = 0.6  # of the people: 12 of CMU's 20


class Faces(NamedTuple):
    features: FloatArray
    attributes: Attributes
    groups: Sequence[str | None]


class Session(NamedTuple):
    examples: list[Example]
    predictors: list[Predictor]  # the model after each grid


@dataclass(frozen=True, eq=False)
class Simulation:
    """The seed decides the people, the random grids and the test grids."""

    faces: Faces
    rule: Rule
    seed: int

    @cached_property
    def _split(self) -> tuple[IndexArray, IndexArray]:
        people = len(set(self.faces.groups))
        return split_people(self.faces.groups, self.seed, round(TRAIN_SHARE * people))

    @cached_property
    def _tests(self) -> list[Example]:
        rng = np.random.default_rng([self.seed, 0])
        rows = self._split[1]
        return simulate(self.faces.attributes, rows, self.rule, rng, TEST_GRIDS, GRID_SIZE)

    def score(self, predict: Callable[[FloatArray], IndexArray]) -> float:
        """Mean F1, from 0 to 100, on the unseen people and by the rule without slips."""
        scores = [
            f1(np.flatnonzero(test.mask), predict(self.faces.features[list(test.shown)]))
            for test in self._tests
        ]
        return 100 * float(np.mean(scores))

    def pick_everything(self) -> float:
        return self.score(lambda items: np.arange(len(items)))

    def label(
        self, n_grids: int, learner: str = DEFAULT, slips: float = 0.0, mixed: bool = False
    ) -> Session:
        """Drive the app's cycle. ``slips`` is the share of tiles that are clicked wrongly."""
        sampler = "mixed" if mixed else "random"
        settings = Settings(grid_size=GRID_SIZE, learner=learner, sampler=sampler, seed=self.seed)
        cycle = in_memory(self.faces.features, settings, self._split[0])
        rng = np.random.default_rng([self.seed, 0, 1])

        def user(items: Sequence[int]) -> IndexArray:
            picked = np.zeros(len(items), dtype=bool)
            picked[self.rule.pick([self.faces.attributes[row] for row in items])] = True
            return np.flatnonzero(picked ^ (rng.random(len(items)) < slips))

        session = Session([], [])
        for _ in range(n_grids):
            session.examples.append(cycle.answer_as(user).example)
            if trained := cycle.model():
                session.predictors.append(trained.predictor)
        return session

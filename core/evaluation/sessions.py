"""A simulated person at the Label page, scored on people whom the model never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetlab.core.datasets.rules import Attributes, Rule
from subsetlab.core.evaluation.protocol import simulate, split_people
from subsetlab.core.learners.live import LiveModel, Review
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.sampling import doubtful_grid, next_sampler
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
    predictors: list[Predictor]  # the model that spoke after each grid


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
        self, n_grids: int, learner: str = "automatic", slips: float = 0.0, mixed: bool = False
    ) -> Session:
        """As in the app, a review runs while the next grid is answered, so it lands a grid late."""
        model = LiveModel(self.faces.features, learner)
        session = Session([], [])
        review: Review | None = None
        for turn in range(n_grids):
            session.examples.append(self._answer(self._deal(session, mixed), slips, turn))
            examples = dict(enumerate(session.examples))
            if review:
                model.adopt(review)
            if predictor := model.update(examples):
                session.predictors.append(predictor)
            due = model.review_due() and turn < n_grids - 1
            review = model.review(examples) if due else None
        return session

    def _deal(self, session: Session, mixed: bool) -> IndexArray:
        features, rows, turn = self.faces.features, self._split[0], len(session.examples)
        rng = np.random.default_rng([self.seed, 1, turn])
        anything_picked = any(example.picked for example in session.examples)
        if not mixed or next_sampler(turn, anything_picked) == "random":
            return rng.choice(rows, GRID_SIZE, replace=False)
        shown = [row for example in session.examples for row in example.shown]
        times_shown = np.bincount(shown, minlength=len(features))
        return doubtful_grid(session.predictors[-1], features, rows, times_shown, GRID_SIZE, rng)

    def _answer(self, shown: IndexArray, slips: float, turn: int) -> Example:
        picked = np.zeros(len(shown), dtype=bool)
        picked[self.rule.pick([self.faces.attributes[row] for row in shown])] = True
        picked ^= np.random.default_rng([self.seed, 2, turn]).random(len(shown)) < slips
        return Example(tuple(shown.tolist()), frozenset(shown[picked].tolist()))

"""A collection of faces whose attributes are known, so that a rule can simulate a user."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.sampling import draw
from subsetlab.core.cycle.simulation import Simulation
from subsetlab.core.cycle.training import Features, Task, Trained, Trainer
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.datasets.rules import FACE_RULES, Kind, Rule, is_of
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import BASELINE, find_learner
from subsetlab.core.metrics import f1
from subsetlab.core.projects.collection import Collection
from subsetlab.core.types import Example, IndexArray, Progress, no_progress
from subsetlab.core.workers import FOREGROUND, Worker

_POLL_SECONDS = 0.1
_FEWEST_ON_EACH_SIDE = 3
# The race and the lesson's long fits have a worker to themselves, so no grid's stars wait on them.
WORKER = Worker()


def fit(
    learner: str, features: Features, examples: Sequence[Example], worker: Worker = WORKER
) -> Trained:
    """The learner's model of these examples, fitted afresh in a worker process."""
    trainer, numbered = Trainer(worker), dict(enumerate(examples))
    predictor = trainer.fit(Task(find_learner(learner), None, features.kind), features, numbered)
    trainer.forget()
    return Trained(predictor, features, numbered)


class Guess(NamedTuple):
    """A predicted subset, beside the example that holds the true one."""

    example: Example
    predicted: frozenset[int]

    @property
    def f1(self) -> float:
        return f1(self.example.picked, self.predicted)


class Faces:
    """A collection's features, attributes and people, by row.

    Making one waits until every image is read and has these ``features``, or the best at hand.
    """

    def __init__(
        self, collection: Collection, progress: Progress = no_progress, features: str = "auto"
    ) -> None:
        while (job := collection.job) and collection.importing:
            progress(job.share, job.message)
            job.wait(_POLL_SECONDS)
        if not all(source.complete for source in collection.sources):
            raise StorageError((job and job.error) or "The faces could not all be read.")
        self.collection = collection
        wanted = collection.kind_for(features)
        # The drawn faces' features ship, so they need no weights.
        kind = wanted if collection.drawn else collection.usable_kind(features)
        self.features_title = KINDS[kind].title
        if kind != wanted:
            self.features_title += f", until the weights for {KINDS[wanted].title} are here"
        self.features = collection.features.complete(kind, progress)
        self.matrix = self.features.matrix
        items = collection.items[: len(self.matrix)]
        self.attributes = [item.attributes for item in items]
        self.people = [item.person for item in items]
        # Every attribute and value that some face has.
        self.traits = sorted({pair for face in self.attributes for pair in face.items()})
        if not FACE_RULES["passport"].applies_to(self.attributes):
            raise InputError("A simulated user needs the pose, expression and eyes of every face.")

    def simulation(self, rule: Rule, seed: int, grid_size: int, test_grids: int = 0) -> Simulation:
        data = Dataset(self.matrix, self.attributes, self.people, kind=self.features.kind)
        return Simulation(data, rule, seed, grid_size, test_grids)

    def split(self, seed: int) -> tuple[IndexArray, IndexArray]:
        """The rows of the people to train on, and of the people to test on."""
        return self.simulation(FACE_RULES["passport"], seed, 1).split

    def having(self, rows: Sequence[int] | IndexArray, kind: Kind) -> IndexArray:
        return np.array([row for row in rows if is_of(kind, self.attributes[row])], dtype=np.intp)

    def labelled(self, rule: Rule, rows: Sequence[int]) -> Example:
        return rule.example(self.attributes, rows)

    def mixed_example(
        self, rule: Rule, rows: IndexArray, size: int, rng: np.random.Generator
    ) -> Example:
        """A random grid, drawn again until the rule picks three or more, and leaves as many."""
        while True:
            example = self.labelled(rule, draw(rows, size, rng))
            if _FEWEST_ON_EACH_SIDE <= len(example.picked) <= size - _FEWEST_ON_EACH_SIDE:
                return example

    def train(self, examples: Sequence[Example]) -> Trained:
        """SVM_OS as the Label page would train it."""
        return fit(BASELINE, self.features, examples, FOREGROUND)

    def guess(self, model: Predictor | None, example: Example) -> Guess:
        """The model's prediction for the example's grid. With no model it is empty."""
        if model is None:
            return Guess(example, frozenset())
        positions = model.predict(self.matrix[list(example.shown)])
        return Guess(example, frozenset(example.shown[at] for at in positions))

    def mean_f1(self, model: Predictor, examples: Sequence[Example]) -> float:
        return float(np.mean([self.guess(model, example).f1 for example in examples]))

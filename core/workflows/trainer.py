"""Keep one person's model in step with their examples. Heavy refits happen in the background."""

import logging
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median_low

from subsetlab.core.features.kinds import KINDS
from subsetlab.core.learners.live import LiveModel, Review
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.storage.grids import Setup
from subsetlab.core.storage.settings import Settings
from subsetlab.core.types import Example
from subsetlab.core.workflows.feature_bank import Features

# One for the process, so that a whole class's refits cannot crowd out its next grids.
_REVIEWER = ThreadPoolExecutor(max_workers=1, thread_name_prefix="review")


@dataclass(frozen=True, eq=False)
class Trained:
    predictor: Predictor
    features: Features
    examples: Mapping[int, Example]

    @property
    def grid_size(self) -> int:
        """The size of ground set that it was mostly trained on."""
        return median_low(len(example.shown) for example in self.examples.values())


class Trainer:
    def __init__(self) -> None:
        self._model: LiveModel | None = None
        self._built_for: tuple[object, ...] = ()
        self._trained: Trained | None = None
        self._review: Future[Review] | None = None
        self._news = ""

    def train(
        self, features: Features, examples: Mapping[int, Example], settings: Settings, speaking: str
    ) -> Trained | None:
        """The model for exactly these examples. ``speaking`` is the model that spoke last."""
        wanted = (features.kind, len(features.ready), settings.learner, settings.C)
        if self._model is None or wanted != self._built_for:
            self.forget()
            self._model = LiveModel(features.matrix, settings.learner, settings.C, speaking or None)
            self._built_for = wanted
        adopted = self._adopt_review(self._model)
        if adopted or self._trained is None or self._trained.examples != examples:
            predictor = self._model.update(examples)
            self._trained = Trained(predictor, features, examples) if predictor else None
        if self._review is None and examples and self._model.review_due():
            self._review = _REVIEWER.submit(self._model.review, examples)
        return self._trained

    def wait(self) -> None:
        """Let a running review finish, for callers who want the best model more than speed."""
        if self._review:
            self._review.exception()

    def forget(self) -> None:
        if self._review:
            self._review.cancel()
        self._model, self._trained, self._review, self._news = None, None, None, ""

    def describe(self, trained: Trained | None, settings: Settings) -> Setup:
        """The record kept with a new grid. News of a change of model is handed over once."""
        if trained is None:
            return Setup(settings.learner, settings.C)
        predictor, news, self._news = trained.predictor, self._news, ""
        objective, gap, constraints = predictor.solver or (None, None, None)
        return Setup(
            settings.learner,
            settings.C,
            features=trained.features.kind,
            features_version=KINDS[trained.features.kind].version,
            speaker=predictor.name,
            speaker_title=predictor.title,
            trained_on=len(trained.examples),
            C=predictor.C,
            objective=objective,
            gap=gap,
            constraints=constraints,
            news=news,
        )

    def _adopt_review(self, model: LiveModel) -> bool:
        if self._review is None or not self._review.done():
            return False
        review, self._review = self._review, None
        if error := review.exception():
            logging.getLogger(__name__).error("A background refit failed", exc_info=error)
            return False
        self._news = model.adopt(review.result()) or self._news
        return True

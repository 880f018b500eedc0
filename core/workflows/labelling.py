"""The main loop: deal a grid, store the pick, retrain, predict the next."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from subsetlab.core.errors import InputError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.learners.live import LEARNERS
from subsetlab.core.storage.grids import Answer, Deal, Grid
from subsetlab.core.storage.journal import Journal, Outcome
from subsetlab.core.storage.settings import MAX_GRID, MAX_PROMPT, MIN_GRID, Settings
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.dealing import choose_items
from subsetlab.core.workflows.trainer import Trained, Trainer

LEARNER_CHOICES = {**LEARNERS, "off": "Off: only collect picks"}
FEATURE_CHOICES = {"auto": "Automatic", **{name: kind.title for name, kind in KINDS.items()}}
SAMPLER_CHOICES = {"random": "At random", "mixed": "Doubtful and random, in turns"}
MIN_C, MAX_C = 1e-6, 1e4

# Given the number of the next grid, from 1, returns its items; None leaves it to the sampler.
Plan = Callable[[int], Sequence[int] | None]


class Labeller:
    """One person labelling one collection. Safe to share between tabs."""

    def __init__(self, collection: Collection, journal: Journal, plan: Plan | None = None) -> None:
        self.collection = collection
        self.journal = journal
        self.plan = plan
        self._trainer = Trainer()
        self._lock = threading.RLock()

    @property
    def settings(self) -> Settings:
        return self.journal.settings()

    def change_settings(self, **changes: Any) -> None:
        """Most changes apply from the next grid; a new grid size deals a new one now."""
        with self._lock:
            old = self.settings
            _check(replace(old, **changes))
            changes = {name: new for name, new in changes.items() if new != getattr(old, name)}
            if changes:
                self.journal.store(**changes)
            if "grid_size" in changes:
                self.journal.withdraw()
            if "features" in changes:
                self.collection.work(changes["features"])

    def current(self) -> Grid | None:
        """The grid to answer, dealt if need be; None while there are too few images."""
        with self._lock:
            self.collection.refresh()  # another process may have added images
            return self.journal.open_grid() or self._deal()

    def submit(
        self,
        token: str,
        positions: Sequence[int],
        response_ms: int | None = None,
        predictions_shown: bool = False,
        predictions_accepted: bool = False,
    ) -> Outcome:
        """Store a pick. It is on disk when this returns."""
        with self._lock:
            grid = self.journal.find(token)
            had_marks = grid.deal.scores is not None and not grid.is_check
            answer = Answer(
                items_at(grid.deal.items, positions),
                response_ms,
                predictions_shown and had_marks,
                predictions_accepted and had_marks,
            )
            if grid.answer:  # answered again after an undo: what was seen the first time counts
                answer = replace(
                    answer,
                    predictions_shown=answer.predictions_shown or grid.answer.predictions_shown,
                )
            return self.journal.answer(token, answer)

    def skip(self, token: str) -> None:
        with self._lock:
            self.journal.skip(token)

    def undo(self, token: str) -> None:
        with self._lock:
            self.journal.undo(token)

    def model(self, wait: bool = False) -> Trained | None:
        """The model of the examples as they are now. ``wait`` lets a heavy refit finish first."""
        with self._lock:
            trained = self._train(self.settings)
        if wait and trained:
            self._trainer.wait()
            return self.model()
        return trained

    def predict(self, items: Sequence[int]) -> Deal:
        """What the present model makes of a ground set. Nothing is stored."""
        with self._lock:
            return _predicted(Deal(tuple(items)), self._train(self.settings, items))

    def _deal(self) -> Grid | None:
        settings, grids = self.settings, self.journal.grids()
        count = len(self.collection.items)
        if count == 0 or (count < settings.grid_size and self.collection.importing):
            return None
        trained = self._train(settings)
        turn = 1 + sum(grid.state not in ("open", "withdrawn") for grid in grids)
        if self.plan and (planned := self.plan(turn)) is not None:
            deal = Deal(tuple(int(item) for item in planned), seed=settings.seed)
        else:
            deal = choose_items(self.collection, grids, turn, settings, trained)
        self.collection.hurry(deal.items)
        if trained and trained.features.missing(deal.items):
            trained = self._train(settings, deal.items)
        setup = self._trainer.describe(trained, settings)
        return self.journal.deal(replace(_predicted(deal, trained), setup=setup))

    def _train(self, settings: Settings, also: Sequence[int] = ()) -> Trained | None:
        """Train on features that cover the examples and the images in ``also``."""
        grids = self.journal.grids()
        examples = {grid.id: grid.example for grid in grids if grid.trains}
        if settings.learner == "off" or not examples:
            self._trainer.forget()
            return None
        rows = set(also).union(*(example.shown for example in examples.values()))
        features = self.collection.usable_features(settings.features, list(rows))
        last = grids[-1].deal.setup
        speaking = last.speaker if last.learner == settings.learner else ""
        return self._trainer.train(features, examples, settings, speaking)


def _predicted(deal: Deal, trained: Trained | None) -> Deal:
    if trained is None:
        return deal
    ground_set = trained.features.matrix[list(deal.items)]
    seen: set[int] = set().union(*(example.shown for example in trained.examples.values()))
    return replace(
        deal,
        seen=frozenset(seen.intersection(deal.items)),
        scores=tuple(float(score) for score in trained.predictor.scores(ground_set)),
        predicted=frozenset(deal.items[at] for at in trained.predictor.predict(ground_set)),
    )


def items_at(items: Sequence[int], positions: Sequence[int]) -> frozenset[int]:
    """The items at these positions of a grid, which come from a browser and are checked."""
    if not all(type(at) is int and 0 <= at < len(items) for at in positions):
        raise InputError("A picked position is not part of the grid.")
    return frozenset(items[at] for at in positions)


def _check(settings: Settings) -> None:
    if not MIN_GRID <= settings.grid_size <= MAX_GRID:
        raise InputError(f"A grid holds {MIN_GRID} to {MAX_GRID} images, not {settings.grid_size}.")
    if settings.C is not None and not (math.isfinite(settings.C) and MIN_C <= settings.C <= MAX_C):
        raise InputError(f"C must lie between {MIN_C:g} and {MAX_C:g}, not {settings.C:g}.")
    if len(settings.looking_for) > MAX_PROMPT:
        raise InputError(f"Say what you are looking for in at most {MAX_PROMPT} characters.")
    for name, value, choices in (
        ("learner", settings.learner, LEARNER_CHOICES),
        ("features", settings.features, FEATURE_CHOICES),
        ("sampler", settings.sampler, SAMPLER_CHOICES),
    ):
        if value not in choices:
            raise InputError(f"Unknown {name} {value!r}: choose from {', '.join(choices)}.")

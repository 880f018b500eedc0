"""Offer a grid, record the pick, update, predict. A person and a simulation drive the same loop."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from subsetlab.core.cycle.record import (
    OFF,
    Answer,
    Click,
    Grid,
    MemoryRecord,
    Outcome,
    Record,
    Settings,
    Setup,
    ShownGrid,
)
from subsetlab.core.cycle.sampling import Pools, choose_items
from subsetlab.core.cycle.training import PATIENCE, Examples, Features, Trained, Trainer
from subsetlab.core.errors import InputError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.registry import BASELINE, LEARNERS
from subsetlab.core.types import FloatArray, IndexArray

# Given the number of the next grid, from 1, returns it or its items; None leaves it to the sampler.
Plan = Callable[[int], ShownGrid | Sequence[int] | None]
# A group's model on these features, which one person's starts from; None while there is none.
SharedModel = Callable[[Features], Predictor | None]
# Given a grid's items, returns the positions picked.
User = Callable[[Sequence[int]], Iterable[int]]


class Source(Protocol):
    """The items that grids are dealt from."""

    def features(self, setting: str, rows: Sequence[int]) -> Features:
        """Features that cover these rows."""

    def pools(self, features: Features | None, grids: Sequence[Grid], settings: Settings) -> Pools:
        """The items that may be dealt now."""


class Models(NamedTuple):
    main: Trained  # the learner asked for, or SVM_OS while that is not ready
    svmos: Trained | None


class Suggestion(NamedTuple):
    positions: list[int]  # those still to pick
    probabilities: list[float] | None


class Cycle:
    """One person's loop. Safe to share between threads."""

    patience: float | None = PATIENCE  # None: every grid waits for the model of all before it
    with_svmos = True  # whether SVM_OS is trained beside another learner

    def __init__(
        self,
        source: Source,
        record: Record,
        plan: Plan | None = None,
        settings: Callable[[], Settings] | None = None,
        shared: SharedModel | None = None,
    ) -> None:
        """A class gives ``settings`` in place of a person's own, and its ``shared`` model."""
        self.source, self.record, self.plan = source, record, plan
        self._settings, self._shared = settings or record.settings, shared
        self.lock = threading.RLock()
        self._trainer, self._svmos_trainer = Trainer(), Trainer()
        self._predicted_by: tuple[str, Trained] | None = None  # the open grid's uid and model

    @property
    def settings(self) -> Settings:
        return self._settings()

    def examples(self) -> Examples:
        return {grid.id: grid.example for grid in self.record.grids() if grid.trains}

    def current(self) -> Grid | None:
        """The grid to answer, dealt and predicted if need be; None while there are no items."""
        with self.lock:
            grid = self.record.open_grid()
            unpredicted = grid and grid.answer is None and grid.deal.scores is None
            if unpredicted and self.settings.learner != OFF and self.examples():
                self.record.withdraw()  # examples have been restored, or learning switched on
                grid = self.record.open_grid()
            return grid or self._deal()

    def submit(
        self,
        token: str,
        positions: Sequence[int],
        response_ms: int | None = None,
        predictions_shown: bool = False,
        predictions_accepted: bool = False,
        accepted: Sequence[int] = (),
        clicks: Sequence[Click] = (),
        shown_at: float | None = None,
        columns: int | None = None,
    ) -> Outcome:
        """Record a pick. ``accepted`` are the positions that were taken from suggestions."""
        with self.lock:
            grid = self.record.find(token)
            marked = grid.deal.scores is not None and not grid.is_check
            picked, taken = (
                items_at(grid.deal.items, positions),
                items_at(grid.deal.items, accepted),
            )
            # Answered again after an undo, what was seen and accepted the first time still counts.
            before = grid.answer or Answer(frozenset())
            taken = (taken | before.accepted) & picked if marked else frozenset()
            answer = Answer(
                picked,
                response_ms,
                marked and (predictions_shown or before.predictions_shown),
                marked and (predictions_accepted or bool(taken)),
                taken,
                tuple(clicks),
                shown_at,
                columns,
            )
            return self.record.answer(token, answer)

    def answer_as(self, user: User) -> Grid:
        """One turn, with a simulated user picking."""
        grid = self.current()
        if grid is None:
            raise InputError("There are no items to deal a grid from.")
        self.submit(grid.token, [int(position) for position in user(grid.deal.items)])
        return self.record.find(grid.token)

    def model(self, wait: bool = False) -> Trained | None:
        """The latest model of examples that all still stand. With ``wait``, of exactly those."""
        models = self.models(None if wait else self.patience)
        return models.main if models else None

    def models(self, patience: float | None, also: Sequence[int] = ()) -> Models | None:
        """On features that cover the examples and the items in ``also``."""
        with self.lock:
            settings, examples = self.settings, self.examples()
            if settings.learner == OFF or not (examples or self._shared):
                self.forget()
                return None
            rows = set(also).union(*(example.shown for example in examples.values()))
            features = self.source.features(settings.features, list(rows))
        # A learner from a student's file is unknown when the project is opened without that file.
        main, other = None, LEARNERS.get(settings.learner) if settings.learner != BASELINE else None
        if other:
            main = self._learner_model(settings, features, examples, patience)
        if not examples or (main and not self.with_svmos):
            return Models(main, None) if main else None
        task = (BASELINE, None if other and other.takes_C else settings.C)
        svmos = self._svmos_trainer.model(*task, features, examples, patience)
        svmos = svmos or self._svmos_trainer.model(*task, features, examples)
        assert svmos
        return Models(main or svmos, svmos)

    def _learner_model(
        self, settings: Settings, features: Features, examples: Examples, patience: float | None
    ) -> Trained | None:
        shared = self._shared(features) if self._shared else None
        own = self._trainer.model(
            settings.learner, settings.C, features, examples, patience, shared
        )
        return own or (Trained(shared, features, {}) if shared else None)

    def predict(self, items: Sequence[int]) -> ShownGrid:
        """What the model of all the examples makes of a ground set. Nothing is recorded."""
        return self._predicted(ShownGrid(tuple(items)), self.models(None, items))

    def suggest(self, token: str, positions: Sequence[int], size: int | None = None) -> Suggestion:
        """The rest of the set, once these positions are picked. It waits for no training."""
        grid = self.record.find(token)
        deal, given = grid.deal, items_at(grid.deal.items, positions)
        if deal.scores is None or grid.is_check:
            return Suggestion([], None)
        learner = LEARNERS.get(deal.setup.model)
        trained = self._model_behind(grid) if given and learner and learner.probabilities else None
        if trained is None:
            rest = [at for at, item in enumerate(deal.items) if item in deal.predicted - given]
            return Suggestion(rest, list(deal.probabilities) if deal.probabilities else None)
        items = trained.features.matrix[list(deal.items)]
        subset, probabilities = trained.predictor.complete(items, sorted(set(positions)), size)
        return Suggestion(np.setdiff1d(subset, positions).tolist(), probabilities.tolist())

    def forget(self) -> None:
        """Let go of every model."""
        self._trainer.forget()
        self._svmos_trainer.forget()
        self._predicted_by = None

    def _model_behind(self, grid: Grid) -> Trained | None:
        """The model that predicted a grid or, after an undo or a restart, whichever is ready."""
        if (known := self._predicted_by) and known[0] == grid.uid:
            return known[1]
        with self.lock:
            settings, examples = self.settings, self.examples()
            learner = LEARNERS.get(settings.learner)
            if not ((examples or self._shared) and learner and learner.probabilities):
                return None
            rows = set(grid.deal.items).union(*(example.shown for example in examples.values()))
            features = self.source.features(settings.features, list(rows))
        return self._learner_model(settings, features, examples, 0)

    def _deal(self) -> Grid | None:
        settings, grids = self.settings, self.record.grids()
        models = self.models(self.patience)
        trained = models.main if models else None
        number = 1 + max((grid.number for grid in grids if grid.state != "withdrawn"), default=0)
        deal = self.plan(number) if self.plan else None
        if deal is None:
            pools = self.source.pools(trained.features if trained else None, grids, settings)
            if not len(pools.training):
                return None
            answered = [grid for grid in grids if grid.state == "answered"]
            deal = choose_items(pools, answered, number, settings, trained)
        elif not isinstance(deal, ShownGrid):
            deal = ShownGrid(tuple(map(int, deal)), seed=settings.seed)
        if trained and trained.features.missing(deal.items):
            models = self.models(self.patience, deal.items)
        dealt = self.record.deal(self._predicted(deal, models))
        self._predicted_by = (dealt.uid, models.main) if models else None
        return dealt

    def _predicted(self, deal: ShownGrid, models: Models | None) -> ShownGrid:
        settings = self.settings
        if models is None:
            return replace(deal, setup=Setup(settings.learner, settings.C))
        main, svmos = models
        items = main.features.matrix[list(deal.items)]

        def picks(scores: FloatArray) -> frozenset[int]:
            return frozenset(deal.items[at] for at in np.flatnonzero(scores > 0))

        scores, probabilities = main.predictor.scores(items), main.predictor.probabilities(items)
        seen: set[int] = set().union(*(example.shown for example in main.examples.values()))
        return replace(
            deal,
            seen=frozenset(seen.intersection(deal.items)),
            scores=tuple(scores.tolist()),
            predicted=picks(scores),
            probabilities=None if probabilities is None else tuple(probabilities.tolist()),
            svmos_predicted=picks(svmos.predictor.scores(items)) if svmos else None,
            setup=_setup(models, settings),
        )


def _setup(models: Models, settings: Settings) -> Setup:
    main, kind = models.main.predictor, models.main.features.kind
    setup = Setup(
        settings.learner,
        settings.C,
        features=kind,
        features_version=KINDS[kind].version if kind in KINDS else "",
        model=main.name,
        model_title=main.title,
        trained_on=main.trained_on,
        stand_in=main.name != settings.learner,
        news=main.warning if main.name == settings.learner else "",
    )
    solved = models.svmos.predictor if models.svmos and not main.solver else main
    if solved.solver is None:
        return setup
    return replace(
        setup,
        solver_title=solved.title,
        solver_trained_on=solved.trained_on,
        C=solved.C,
        objective=solved.solver.objective,
        gap=solved.solver.gap,
        constraints=solved.solver.n_constraints,
    )


def items_at(items: Sequence[int], positions: Sequence[int]) -> frozenset[int]:
    """The items at these positions of a grid, which come from a browser and are checked."""
    if not all(type(at) is int and 0 <= at < len(items) for at in positions):
        raise InputError("A picked position is not part of the grid.")
    return frozenset(items[at] for at in positions)


@dataclass(frozen=True, eq=False)
class _Matrix:
    """Items that are nothing but their features."""

    matrix: FloatArray
    rows: IndexArray

    def features(self, setting: str, rows: Sequence[int]) -> Features:
        return Features("", self.matrix, np.ones(len(self.matrix), dtype=bool))

    def pools(self, features: Features | None, grids: Sequence[Grid], settings: Settings) -> Pools:
        return Pools(self.rows, self.rows[:0])


def in_memory(
    features: FloatArray,
    settings: Settings,
    rows: IndexArray | None = None,
    plan: Plan | None = None,
    with_svmos: bool = False,
) -> Cycle:
    """A cycle for a simulated user, which deals from ``rows`` and always waits for its model."""
    source = _Matrix(features, np.arange(len(features)) if rows is None else np.asarray(rows))
    cycle = Cycle(source, MemoryRecord(settings), plan)
    cycle.patience, cycle.with_svmos = None, with_svmos
    return cycle

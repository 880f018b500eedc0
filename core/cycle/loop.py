"""Show a grid, record the pick, update, predict. A person and a simulation drive the same loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from subsetlab.core.cycle.hints import Hint, picture_direction
from subsetlab.core.cycle.record import (
    Answer,
    Click,
    Examples,
    Grid,
    MemoryRecord,
    ModelSettings,
    Outcome,
    Prediction,
    Record,
    Settings,
    ShownGrid,
    examples_in,
)
from subsetlab.core.cycle.sampling import Pools, choose_items
from subsetlab.core.cycle.scoring import FeatureSource, HintSource, Scorer
from subsetlab.core.cycle.training import Features, Trained
from subsetlab.core.errors import InputError, SubsetLabError
from subsetlab.core.features.text import embed_text
from subsetlab.core.learners.registry import DEFAULT, FINDER, LEARNERS, Learner
from subsetlab.core.types import FloatArray, IndexArray
from subsetlab.core.workers import BACKGROUND, FOREGROUND, Worker

# Given the number of the next grid, from 1, returns it or its items; None leaves it to the sampler.
Plan = Callable[[int], ShownGrid | Sequence[int] | None]
# Returns a class's model, which one person's starts from; None while there is none.
SharedModel = Callable[[], Trained | None]
# Given a grid's items, returns the positions picked.
User = Callable[[Sequence[int]], Iterable[int]]


class Source(FeatureSource, Protocol):
    """The items that grids are dealt from."""

    def kind_for(self, setting: str) -> str:
        """The kind of features that a setting asks for."""

    def pools(self, grids: Sequence[Grid], settings: Settings) -> Pools:
        """The items that may be dealt now."""


class Suggestion(NamedTuple):
    positions: list[int]  # those still to pick
    probabilities: list[float] | None


class Cycle:
    """One person's loop. Safe to share between threads."""

    def __init__(
        self,
        source: Source,
        hints: HintSource,
        record: Record,
        plan: Plan | None = None,
        settings: Callable[[], Settings] | None = None,
        shared: SharedModel | None = None,
        *,
        with_baseline: bool = True,
        worker: Worker | None = FOREGROUND,
        learners: Mapping[str, Learner] = LEARNERS,
    ) -> None:
        """A class gives ``settings`` in place of a person's own, and its ``shared`` model.

        ``with_baseline`` has SVM_OS score each grid beside another learner. Without a ``worker``
        the same fits run in the calling thread, so ``current`` returns a grid already scored.
        """
        self.source, self.record, self.plan = source, record, plan
        self._settings, self._shared, self._learners = settings or record.settings, shared, learners
        self._hints, self._retries = hints, 0
        scorer = partial(Scorer, source, hints, record, learners)
        background = BACKGROUND if worker else None
        self._baseline = scorer("baseline", background) if with_baseline else None
        self._scorer = scorer(
            "prediction", worker, self._baseline, lambda: self.model_settings.learner
        )

    @property
    def settings(self) -> Settings:
        return self._settings()

    @property
    def model_settings(self) -> ModelSettings:
        settings = self.settings
        finding = settings.sampler == "likeliest" and settings.learner == DEFAULT
        name = FINDER if finding else settings.learner
        learner, hints = self._learners.get(name), settings.hints
        if hints and learner and learner.hints:
            hints = self._hints.usable(hints, self.source.usable_kind(settings.features))
        else:
            hints = ()
        kind = self.source.kind_for(settings.features)
        return ModelSettings(name, settings.C, kind, hints)

    def examples(self) -> Examples:
        return examples_in(self.record.grids())

    def current(self, score: bool = True) -> Grid | None:
        """The grid to answer, or None while there are no items. Its prediction may follow.

        Without ``score``, no fit starts before ``scored`` is called, so none slows its display.
        """
        grid, wanted = self.record.open_grid() or self._deal(), self.model_settings
        if grid is None:
            return None
        if grid.model_settings != wanted:
            grid = self.record.set_model(grid, wanted)
        if self._shared and not (grid.prediction or grid.answer):
            self._scorer.start_from(grid, self._shared())
        if score:
            self._scorer.start()
        return self.record.find(grid.token)

    def submit(
        self,
        token: str,
        positions: Sequence[int],
        response_ms: int | None = None,
        stars: Sequence[int] | None = None,
        accepted: Sequence[int] = (),
        clicks: Sequence[Click] = (),
        shown_at: float | None = None,
        columns: int | None = None,
    ) -> Outcome:
        """Record a pick, given as positions in the grid.

        ``stars`` are the positions that were starred on the screen, or None if no prediction was
        seen. ``accepted`` are those that were taken from suggestions.
        """
        grid = self.record.find(token)
        picked = items_at(grid.items, positions)
        # Answered again after an undo, what was seen and accepted the first time still counts.
        before = grid.answer or Answer(frozenset())
        seen = before.stars if stars is None or grid.is_blind else items_at(grid.items, stars)
        taken = (items_at(grid.items, accepted) | before.accepted) & picked
        taken = frozenset() if seen is None else taken
        answer = Answer(
            picked, response_ms, seen, bool(taken), taken, tuple(clicks), shown_at, columns
        )
        return self.record.answer(token, answer)

    def answer_as(self, user: User) -> Grid:
        """One turn, with a simulated user picking. Returns the answered grid."""
        grid = self.current()
        if grid is None:
            raise InputError("There are no items to deal a grid from.")
        self.submit(grid.token, [int(position) for position in user(grid.items)])
        return self.record.find(grid.token)

    def model_key(self, grid: Grid) -> str:
        """Differs whenever the open grid's prediction is made again."""
        return str(hash((grid.model_settings, self._retries, *self.examples().values())))

    def awaits_prediction(self, grid: Grid) -> bool:
        return self._scorer.is_waiting(grid)

    def scored(self, grid: Grid, seconds: float | None = None) -> Grid:
        """The grid as it is once its prediction has been made, or after that many seconds."""
        self._scorer.wait(grid, seconds)
        return self.record.find(grid.token)

    def catch_up(self, seconds: float | None = None, baseline: bool = True) -> bool:
        """Whether every grid was scored within that time, for each of the two learners."""
        done = self._scorer.wait(seconds=seconds)
        if baseline and self._baseline:
            done &= self._baseline.wait(seconds=seconds)
        return done

    def failure(self, grid: Grid) -> str:
        """Why the grid has no prediction, if its learner failed; otherwise empty."""
        error, name = self._scorer.failure(grid), grid.model_settings.learner
        if error is None:
            return ""
        title = self._learners[name].title if name in self._learners else "The learner"
        cause = error if isinstance(error, SubsetLabError) else f"{type(error).__name__}: {error}"
        return f"{title} failed. {cause}"

    def retry(self) -> None:
        """Score again the grids whose learner failed."""
        self._retries += 1
        for scorer in filter(None, (self._baseline, self._scorer)):
            scorer.retry()

    def model(self, also: Sequence[int] = ()) -> Trained | None:
        """The model of all the examples in use, once it is fitted; None if there can be none.

        Its features cover the examples and the items in ``also``. A learner's failure is raised.
        """
        self._scorer.start()
        group = self._shared and self._shared()
        return self._scorer.model(self.model_settings, self.examples(), also, group)

    def baseline_model(self, also: Sequence[int] = ()) -> Trained | None:
        """As ``model``, but SVM_OS's, whether that is the chosen learner or runs beside it."""
        settings, examples = self.model_settings, self.examples()
        beside = self._baseline and self._baseline.model(settings, examples, also)
        return beside or self.model(also)

    def ready_model(self, grid: Grid) -> Trained | None:
        """The model that scores this grid, if it is in memory. It never waits."""
        return self._scorer.ready(*self._scorer.inputs(grid))

    def model_for(self, grid: Grid) -> Trained | None:
        """The model that scores this grid, fitted again if need be, as after a restart."""
        settings, examples, group = self._scorer.inputs(grid)
        return self._scorer.model(settings, examples, grid.items, group)

    def predict(self, items: Sequence[int]) -> Prediction | None:
        """What the model of all the examples makes of a ground set. Nothing is recorded."""
        trained = self.model(items)
        return trained.predict(items) if trained else None

    def suggest(self, token: str, positions: Sequence[int], size: int | None = None) -> Suggestion:
        """The rest of the set, once these positions are picked; nothing before the prediction."""
        grid = self.record.find(token)
        prediction, given = grid.prediction, items_at(grid.items, positions)
        if prediction is None or grid.is_blind:
            return Suggestion([], None)
        trained = self.model_for(grid) if given and prediction.probabilities else None
        if trained is None:
            rest = [at for at, item in enumerate(grid.items) if item in grid.predicted - given]
            return Suggestion(rest, list(prediction.probabilities or ()) or None)
        items = trained.features.matrix[list(grid.items)]
        subset, probabilities = trained.predictor.complete(items, sorted(set(positions)), size)
        return Suggestion(np.setdiff1d(subset, positions).tolist(), probabilities.tolist())

    def close(self) -> None:
        """Stop scoring, and drop every model. The record can still be read and written."""
        for scorer in filter(None, (self._scorer, self._baseline)):
            scorer.close()

    def _deal(self) -> Grid | None:
        settings, grids = self.settings, self.record.grids()
        number = 1 + max((grid.number for grid in grids if grid.state != "withdrawn"), default=0)
        shown = self._planned(number)
        if shown is None:
            pools = self.source.pools(grids, settings)
            if not len(pools.training):
                return None
            shown = choose_items(pools, grids, number, settings, self._model_to_sample_by)
            if shown is None:
                return None
        elif not isinstance(shown, ShownGrid):
            shown = ShownGrid(tuple(map(int, shown)), seed=settings.seed)
        return self.record.deal(shown, self.model_settings)

    def _planned(self, number: int) -> ShownGrid | Sequence[int] | None:
        return self.plan(number) if self.plan else None

    def _model_to_sample_by(self) -> Trained | None:
        try:
            return self.model()
        except SubsetLabError:  # the grid is then random, and its own scoring tells of the failure
            return None


def items_at(items: Sequence[int], positions: Sequence[int]) -> frozenset[int]:
    """The items at these positions of a grid, which come from a browser and are checked."""
    if not all(type(at) is int and 0 <= at < len(items) for at in positions):
        raise InputError("A picked position is not part of the grid.")
    return frozenset(items[at] for at in positions)


@dataclass(frozen=True, eq=False)
class MatrixSource:
    """Items that are nothing but their features, of this ``kind`` if it has a name.

    Grids are dealt from ``rows``. It is the source of its hints too.
    """

    matrix: FloatArray
    rows: IndexArray
    kind: str = ""

    @cached_property
    def features(self) -> Features:
        return Features.complete(self.matrix, self.kind)

    def kind_for(self, setting: str) -> str:
        return self.kind

    usable_kind = kind_for

    def first_rows(self) -> Sequence[int]:
        return ()  # all are ready

    def usable(self, hints: Sequence[Hint], kind: str) -> tuple[Hint, ...]:
        return tuple(hints)

    def directions(self, hints: Sequence[Hint], kind: str) -> FloatArray:
        def direction(hint: Hint) -> FloatArray:
            if hint.item is None:
                return embed_text([hint.text], kind)[0]
            return picture_direction(self.matrix[hint.item], self.matrix, self.features.groups)

        return np.array([hint.sign * direction(hint) for hint in hints])

    def usable_features(self, setting: str, rows: Sequence[int]) -> Features:
        return self.features

    def pools(self, grids: Sequence[Grid], settings: Settings) -> Pools:
        return Pools(self.rows, self.rows[:0])


def in_memory(
    features: FloatArray,
    settings: Settings,
    rows: IndexArray | None = None,
    plan: Plan | None = None,
    *,
    kind: str = "",
    with_baseline: bool = False,
    worker: Worker | None = None,
    learners: Mapping[str, Learner] = LEARNERS,
) -> Cycle:
    """A cycle for a simulated user, which deals from ``rows`` or all rows, and stores nothing."""
    pool = np.arange(len(features)) if rows is None else np.asarray(rows)
    source = MatrixSource(features, pool, kind)
    return Cycle(
        source,
        source,
        MemoryRecord(settings),
        plan,
        with_baseline=with_baseline,
        worker=worker,
        learners=learners,
    )

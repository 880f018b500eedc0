"""A grid as it was shown, what the person did with it, and the settings that they work under."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from subsetlab.core.cycle.hints import Hint
from subsetlab.core.learners.registry import DEFAULT
from subsetlab.core.types import Example

State: TypeAlias = Literal["open", "answered", "skipped", "withdrawn", "deleted", "archived"]
Sampler: TypeAlias = Literal[
    "random", "doubtful", "check", "practice", "attention", "repeat",
    "likeliest", "audit", "review", "imported",
]  # fmt: skip
# "late": another tab answered first, differently. The late picks are kept in the history.
Outcome: TypeAlias = Literal["stored", "duplicate", "late"]
Role: TypeAlias = Literal["prediction", "baseline"]  # the attribute of a Grid that holds it
Examples: TypeAlias = Mapping[Any, Example]  # oldest first, by keys that are never used again

OFF = "off"  # in place of a learner's name: only collect picks
MIN_GRID, MAX_GRID = 6, 100
MAX_PROMPT = 200
_TARGETED = ("likeliest", "review", "imported")
_NOT_TRAINED_ON = ("check", "practice", "attention")


@dataclass(frozen=True)
class Settings:
    looking_for: str = ""
    grid_size: int = 24
    features: str = "auto"
    learner: str = DEFAULT
    C: float | None = None  # None: chosen automatically
    sampler: str = "random"
    check_grids: bool = True
    show_predictions: bool = True
    seed: int = 0
    hints: tuple[Hint, ...] = ()  # what the model starts from; it never reads ``looking_for``


@dataclass(frozen=True)
class ModelSettings:
    """The settings that decide which model scores a grid."""

    learner: str = OFF
    C: float | None = None
    features: str = ""
    hints: tuple[Hint, ...] = ()


@dataclass(frozen=True)
class ShownGrid:
    """The items put on the screen, in order, and how they were chosen."""

    items: tuple[int, ...]
    sampler: Sampler = "random"
    seed: int = 0


@dataclass(frozen=True)
class SolverReport:
    """Where the cutting plane stopped. Format 2 did not store what a fit added."""

    C: float
    objective: float
    gap: float
    constraints: int
    added: int | None = None
    passes: int | None = None


@dataclass(frozen=True)
class Prediction:
    """What the model of all the earlier grids in use makes of a grid."""

    learner: str
    title: str
    features: str
    features_version: str
    trained_on: int
    predicted: frozenset[int]
    scores: tuple[float, ...] = ()  # by position; format 2 stored none for the baseline
    probabilities: tuple[float, ...] | None = None
    seen: frozenset[int] = frozenset()  # the items that the model had trained on
    solver: SolverReport | None = None
    warning: str = ""
    hint_weights: tuple[float, ...] = ()  # about 1 at first; 0 or less once the picks overrule it


class Click(NamedTuple):
    ms: int  # since the grid was shown
    position: int
    picked: bool  # the tile's state after the click


@dataclass(frozen=True)
class Answer:
    picked: frozenset[int]
    response_ms: int | None = None
    stars: frozenset[int] | None = None  # those on the screen; None: no prediction was seen
    predictions_accepted: bool = False
    accepted: frozenset[int] = frozenset()  # the picks that came from accepting suggestions
    clicks: tuple[Click, ...] = ()
    shown_at: float | None = None  # seconds since 1970
    columns: int | None = None  # tiles across the screen

    @property
    def predictions_shown(self) -> bool:
        return self.stars is not None


@dataclass(frozen=True)
class Grid:
    id: int
    uid: str
    number: int
    dealt_at: float
    shown: ShownGrid
    model_settings: ModelSettings = ModelSettings()
    state: State = "open"
    reopened: int = 0
    answer: Answer | None = None
    answered_at: float | None = None
    # None until they have been computed, and again after a change to any earlier grid.
    prediction: Prediction | None = None
    baseline: Prediction | None = None  # SVM_OS's, beside another learner's

    @property
    def token(self) -> str:
        """Accepted once. Undo issues a new one, so an old double submit cannot answer again."""
        return f"{self.uid}.{self.reopened}"

    @property
    def items(self) -> tuple[int, ...]:
        return self.shown.items

    @property
    def picked(self) -> frozenset[int]:
        return self.answer.picked if self.answer else frozenset()

    @property
    def predicted(self) -> frozenset[int]:
        return self.prediction.predicted if self.prediction else frozenset()

    @property
    def is_check(self) -> bool:
        return self.shown.sampler == "check"

    @property
    def is_blind(self) -> bool:
        """Whether the model's opinion is kept from the person, to test it fairly."""
        return self.shown.sampler in ("check", "audit")

    @property
    def trains(self) -> bool:
        return self.state == "answered" and self.shown.sampler not in _NOT_TRAINED_ON

    @cached_property
    def example(self) -> Example:
        return Example(self.items, self.picked, targeted=self.shown.sampler in _TARGETED)


def examples_in(grids: Iterable[Grid], before: float = math.inf) -> dict[int, Example]:
    """By grid id and in the order of their numbers, the examples in use before that number."""
    used = (grid for grid in grids if grid.number < before and grid.trains)
    return {grid.id: grid.example for grid in sorted(used, key=attrgetter("number"))}


@dataclass(frozen=True)
class Event:
    at: float
    kind: str
    grid: int | None
    detail: dict[str, Any]


class Record(Protocol):
    """Where a cycle keeps one person's grids: a project's journal, or memory."""

    def settings(self) -> Settings: ...

    def grids(self) -> Sequence[Grid]: ...

    def open_grid(self) -> Grid | None: ...

    def find(self, token: str) -> Grid: ...

    def deal(self, shown: ShownGrid, model_settings: ModelSettings) -> Grid: ...

    def answer(self, token: str, answer: Answer) -> Outcome: ...

    def set_model(self, grid: Grid, model_settings: ModelSettings) -> Grid:
        """Have another model score an open grid. Returns the grid, without its predictions."""

    def store_prediction(
        self, grid: Grid, role: Role, prediction: Prediction, examples: Examples
    ) -> None:
        """Keep it, unless the grid's settings or the examples before it have changed since."""


class MemoryRecord:
    """The record of a simulated user, who answers each grid once and in turn."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._grids: list[Grid] = []

    def settings(self) -> Settings:
        return self._settings

    def grids(self) -> list[Grid]:
        return list(self._grids)

    def open_grid(self) -> Grid | None:
        return next((grid for grid in self._grids[-1:] if grid.state == "open"), None)

    def find(self, token: str) -> Grid:
        return self._grids[int(token.partition(".")[0])]

    def deal(self, shown: ShownGrid, model_settings: ModelSettings) -> Grid:
        at = len(self._grids)
        self._grids.append(Grid(at, str(at), at + 1, 0.0, shown, model_settings))
        return self._grids[at]

    def answer(self, token: str, answer: Answer) -> Outcome:
        self._change(self.find(token), state="answered", answer=answer)
        return "stored"

    def set_model(self, grid: Grid, model_settings: ModelSettings) -> Grid:
        return self._change(grid, model_settings=model_settings, prediction=None, baseline=None)

    def store_prediction(
        self, grid: Grid, role: Role, prediction: Prediction, examples: Examples
    ) -> None:
        self._change(grid, **{role: prediction})

    def _change(self, grid: Grid, **changes: Any) -> Grid:
        self._grids[grid.id] = replace(self._grids[grid.id], **changes)
        return self._grids[grid.id]

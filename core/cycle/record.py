"""A grid as it was shown, what the person did with it, and the settings that they work under."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

from subsetlab.core.learners.registry import DEFAULT
from subsetlab.core.types import Example

State: TypeAlias = Literal["open", "answered", "skipped", "withdrawn", "deleted", "archived"]
Sampler: TypeAlias = Literal["random", "doubtful", "check", "practice", "attention", "repeat"]
# "late": another tab answered first, differently. The late picks are kept in the history.
Outcome: TypeAlias = Literal["stored", "duplicate", "late"]

OFF = "off"  # in place of a learner's name: only collect picks
MIN_GRID, MAX_GRID = 6, 100
MAX_PROMPT = 200
_NOT_TRAINED_ON = ("check", "practice", "attention")
_FORMAT_1_NAMES = {"speaker": "model", "speaker_title": "model_title"}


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


@dataclass(frozen=True)
class Setup:
    """The models as they stood when a grid was dealt."""

    learner: str = OFF  # what the settings asked for
    fixed_C: float | None = None
    features: str = ""
    features_version: str = ""
    model: str = ""  # the learner that made the prediction; empty before any training
    model_title: str = ""
    trained_on: int = 0
    stand_in: bool = False  # the learner asked for was not ready
    news: str = ""  # a warning from the model
    # From the cutting plane: the model's own if it has one, and otherwise SVM_OS's.
    solver_title: str = ""
    solver_trained_on: int = 0
    C: float | None = None
    objective: float | None = None
    gap: float | None = None
    constraints: int | None = None


@dataclass(frozen=True)
class ShownGrid:
    """What was put on the screen, and predicted before any click. It never changes."""

    items: tuple[int, ...]
    sampler: Sampler = "random"
    seed: int = 0
    seen: frozenset[int] = frozenset()  # items that the model had already trained on
    scores: tuple[float, ...] | None = None  # None: there was no model
    predicted: frozenset[int] = frozenset()
    setup: Setup = field(default_factory=Setup)
    probabilities: tuple[float, ...] | None = None
    svmos_predicted: frozenset[int] | None = None

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        scores, probabilities = saved["scores"], saved.get("probabilities")
        setup = Setup(**{_FORMAT_1_NAMES.get(key, key): v for key, v in saved["setup"].items()})
        svmos = saved.get("svmos_predicted", saved["predicted"] if setup.model == "svmos" else None)
        return cls(
            items=tuple(saved["items"]),
            sampler=saved["sampler"],
            seed=saved["seed"],
            seen=frozenset(saved["seen"]),
            scores=None if scores is None else tuple(scores),
            predicted=frozenset(saved["predicted"]),
            setup=setup,
            probabilities=None if probabilities is None else tuple(probabilities),
            svmos_predicted=None if svmos is None else frozenset(svmos),
        )


class Click(NamedTuple):
    ms: int  # since the grid was shown
    position: int
    picked: bool  # the tile's state after the click


@dataclass(frozen=True)
class Answer:
    picked: frozenset[int]
    response_ms: int | None = None
    predictions_shown: bool = False
    predictions_accepted: bool = False
    accepted: frozenset[int] = frozenset()  # the picks that came from accepting suggestions
    clicks: tuple[Click, ...] = ()
    shown_at: float | None = None  # seconds since 1970
    columns: int | None = None  # tiles across the screen

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        saved["picked"] = frozenset(saved["picked"])
        saved["accepted"] = frozenset(saved.get("accepted", ()))
        saved["clicks"] = tuple(Click(*click) for click in saved.get("clicks", ()))
        return cls(**saved)


@dataclass(frozen=True)
class Grid:
    id: int
    uid: str
    number: int
    dealt_at: float
    deal: ShownGrid
    state: State
    reopened: int
    answer: Answer | None
    answered_at: float | None

    @property
    def token(self) -> str:
        """Accepted once. Undo issues a new one, so an old double submit cannot answer again."""
        return f"{self.uid}.{self.reopened}"

    @property
    def picked(self) -> frozenset[int]:
        return self.answer.picked if self.answer else frozenset()

    @property
    def is_check(self) -> bool:
        return self.deal.sampler == "check"

    @property
    def trains(self) -> bool:
        return self.state == "answered" and self.deal.sampler not in _NOT_TRAINED_ON

    @property
    def example(self) -> Example:
        return Example(self.deal.items, self.picked)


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

    def deal(self, deal: ShownGrid) -> Grid: ...

    def answer(self, token: str, answer: Answer) -> Outcome: ...

    def withdraw(self) -> None: ...


class MemoryRecord:
    """The record of a simulated user, who answers each grid once and in turn."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._grids: list[Grid] = []

    def settings(self) -> Settings:
        return self._settings

    def grids(self) -> list[Grid]:
        return self._grids

    def open_grid(self) -> Grid | None:
        return next((grid for grid in self._grids[-1:] if grid.state == "open"), None)

    def find(self, token: str) -> Grid:
        return self._grids[int(token.partition(".")[0])]

    def deal(self, deal: ShownGrid) -> Grid:
        at = len(self._grids)
        self._grids.append(Grid(at, str(at), at + 1, 0.0, deal, "open", 0, None, None))
        return self._grids[at]

    def answer(self, token: str, answer: Answer) -> Outcome:
        grid = self.find(token)
        self._grids[grid.id] = replace(grid, state="answered", answer=answer)
        return "stored"

    def withdraw(self) -> None:
        if self.open_grid():
            self._grids.pop()

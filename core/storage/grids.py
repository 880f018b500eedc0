"""A grid as it was shown, and what the person did with it."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

from subsetlab.core.types import Example

State: TypeAlias = Literal["open", "answered", "skipped", "withdrawn", "deleted", "archived"]
Sampler: TypeAlias = Literal["random", "doubtful", "check"]


@dataclass(frozen=True)
class Setup:
    """The model as it stood when a grid was dealt."""

    learner: str = "off"  # what the settings asked for
    fixed_C: float | None = None
    features: str = ""
    features_version: str = ""
    speaker: str = ""  # the model that made the prediction; empty before any training
    speaker_title: str = ""
    trained_on: int = 0
    C: float | None = None
    objective: float | None = None
    gap: float | None = None
    constraints: int | None = None
    news: str = ""  # why the speaker has just changed


@dataclass(frozen=True)
class Deal:
    """What was put on the screen. It never changes, so neither do a grid's marks."""

    items: tuple[int, ...]
    sampler: Sampler = "random"
    seed: int = 0
    seen: frozenset[int] = frozenset()  # items that the model had already trained on
    scores: tuple[float, ...] | None = None
    predicted: frozenset[int] = frozenset()
    setup: Setup = field(default_factory=Setup)

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        return cls(
            items=tuple(saved["items"]),
            sampler=saved["sampler"],
            seed=saved["seed"],
            seen=frozenset(saved["seen"]),
            scores=None if saved["scores"] is None else tuple(saved["scores"]),
            predicted=frozenset(saved["predicted"]),
            setup=Setup(**saved["setup"]),
        )


@dataclass(frozen=True)
class Answer:
    picked: frozenset[int]
    response_ms: int | None = None
    predictions_shown: bool = False
    predictions_accepted: bool = False

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        return cls(**{**saved, "picked": frozenset(saved["picked"])})


@dataclass(frozen=True)
class Grid:
    id: int
    uid: str
    number: int
    dealt_at: float
    deal: Deal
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
        return self.state == "answered" and not self.is_check

    @property
    def example(self) -> Example:
        return Example(self.deal.items, self.picked)


@dataclass(frozen=True)
class Event:
    at: float
    kind: str
    grid: int | None
    detail: dict[str, Any]

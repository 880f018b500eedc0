"""Simulated users: rules that pick from a ground set by its items' attributes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np

from subsetlab.core.datasets.blocks import RANGES, block_features, pick_blocks
from subsetlab.core.errors import InputError
from subsetlab.core.types import IndexArray

Attributes: TypeAlias = Sequence[Mapping[str, str]]
Kind: TypeAlias = Callable[[Mapping[str, str]], bool]
Condition: TypeAlias = Callable[[Attributes], bool]


@dataclass(frozen=True)
class Rule:
    key: str
    title: str
    description: str
    depends_on_set: bool
    needs: tuple[str, ...] = field(repr=False)  # the attributes that every item must have
    choose: Callable[[Attributes], IndexArray] = field(repr=False)
    condition: Condition | None = field(default=None, repr=False)

    def applies_to(self, attributes: Attributes) -> bool:
        return all(name in item for item in attributes for name in self.needs)

    def pick(self, attributes: Attributes) -> IndexArray:
        """The positions picked from one ground set, in increasing order."""
        if not self.applies_to(attributes):
            raise InputError(
                f"The rule “{self.title}” needs these attributes of every image: "
                f"{', '.join(self.needs)}."
            )
        return self.choose(attributes)

    def first_branch(self, attributes: Attributes) -> bool | None:
        """Whether the "if" of an if-otherwise rule holds in this set; None for other rules."""
        return None if self.condition is None else self.condition(attributes)


def _with(attribute: str, *values: str) -> list[Kind]:
    return [partial(lambda value, face: face[attribute] == value, value) for value in values]


_STRAIGHT, _LEFT, _RIGHT, _UP = _with("pose", "straight", "left", "right", "up")
_NEUTRAL, _HAPPY, _SAD, _ANGRY = _with("expression", "neutral", "happy", "sad", "angry")
_OPEN, _SUNGLASSES = _with("eyes", "open", "sunglasses")


def _passport(face: Mapping[str, str]) -> bool:
    return _STRAIGHT(face) and _OPEN(face)


def _carefree(face: Mapping[str, str]) -> bool:
    return _HAPPY(face) and (_SUNGLASSES(face) or _UP(face))


def _outnumbers(more: Kind, fewer: Kind) -> Condition:
    return lambda faces: sum(map(more, faces)) > sum(map(fewer, faces))


def _mostly_cheerful(faces: Attributes) -> bool:
    cheerful = sum(_OPEN(face) and _HAPPY(face) for face in faces)
    glum = sum(_SUNGLASSES(face) and _SAD(face) for face in faces)
    return 10 * cheerful > 3 * len(faces) and cheerful > glum


def _face_rule(
    key: str, title: str, description: str, logic: Kind | tuple[Condition, Kind, Kind]
) -> Rule:
    """``logic`` is the kind of face that is always picked, or (if, then, otherwise)."""
    when, liked, otherwise = logic if isinstance(logic, tuple) else (None, logic, logic)

    def choose(faces: Attributes) -> IndexArray:
        kind = liked if when is None or when(faces) else otherwise
        return np.flatnonzero([kind(face) for face in faces])

    needs = ("pose", "expression", "eyes")
    return Rule(key, title, description, when is not None, needs, choose, when)


def _block_rule(task: int, name: str, description: str) -> Rule:
    def choose(blocks: Attributes) -> IndexArray:
        return pick_blocks(task, block_features(blocks))

    return Rule(f"task{task}", f"Task {task}: {name}", description, True, tuple(RANGES), choose)


_FACE_RULES = (
    _face_rule("passport", "Passport photo", "Facing straight, with no sunglasses.", _passport),
    _face_rule(
        "mood",
        "Mood of the crowd",
        "All the angry if angry outnumbers happy; "
        "otherwise the happy ones who wear sunglasses or look up.",
        (_outnumbers(_ANGRY, _HAPPY), _ANGRY, _carefree),
    ),
    _face_rule(
        "task1",
        "Task 1: pleasant portrait",
        "Eyes open, facing straight, and happy or neutral.",
        lambda face: _passport(face) and (_HAPPY(face) or _NEUTRAL(face)),
    ),
    _face_rule(
        "task2",
        "Task 2: left or right",
        "Facing left if sunglasses outnumber open eyes; otherwise facing right.",
        (_outnumbers(_SUNGLASSES, _OPEN), _LEFT, _RIGHT),
    ),
    _face_rule(
        "task3",
        "Task 3: happy or sad",
        "The happy if there are fewer happy than sad; otherwise the sad.",
        (_outnumbers(_SAD, _HAPPY), _HAPPY, _SAD),
    ),
    _face_rule(
        "task4",
        "Task 4: eyes or sunglasses",
        "Open eyes if left outnumbers right; otherwise sunglasses.",
        (_outnumbers(_LEFT, _RIGHT), _OPEN, _SUNGLASSES),
    ),
    _face_rule(
        "task5",
        "Task 5: sad or angry",
        "The sad if happy faces with open eyes are over 30% of the set and outnumber "
        "the sad with sunglasses; otherwise the angry.",
        (_mostly_cheerful, _SAD, _ANGRY),
    ),
)
_BLOCK_RULES = (
    _block_rule(6, "child", "A fifth of the blocks: many colours, medium size, few sides."),
    _block_rule(7, "mosaic", "A fifth of the blocks: varied shapes, simple and small."),
    _block_rule(8, "tower", "A fifth of the blocks: large, and alike in colour and in sides."),
)

FACE_RULES = {rule.key: rule for rule in _FACE_RULES}
BLOCK_RULES = {rule.key: rule for rule in _BLOCK_RULES}

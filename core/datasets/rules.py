"""Simulated users: rules that pick from a ground set by its items' attributes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import numpy as np

from subsetlab.core.datasets.blocks import RANGES, block_features, pick_blocks
from subsetlab.core.errors import InputError
from subsetlab.core.types import BoolArray, IndexArray

Attributes: TypeAlias = Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Rule:
    key: str
    title: str
    description: str
    depends_on_set: bool
    needs: tuple[str, ...] = field(repr=False)  # the attributes that every item must have
    choose: Callable[[Attributes], IndexArray] = field(repr=False)
    condition: Callable[[Attributes], bool] | None = field(default=None, repr=False)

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


def _having(faces: Attributes, **wanted: str) -> BoolArray:
    matches = [all(face[name] == value for name, value in wanted.items()) for face in faces]
    return np.array(matches, dtype=bool)


def _count(faces: Attributes, **wanted: str) -> int:
    return int(_having(faces, **wanted).sum())


def _passport(faces: Attributes) -> BoolArray:
    return _having(faces, pose="straight", eyes="open")


def _pleasant_passport(faces: Attributes) -> BoolArray:
    pleasant = _having(faces, expression="happy") | _having(faces, expression="neutral")
    return _passport(faces) & pleasant


def _happy_and_carefree(faces: Attributes) -> BoolArray:
    carefree = _having(faces, eyes="sunglasses") | _having(faces, pose="up")
    return _having(faces, expression="happy") & carefree


def _mostly_cheerful(faces: Attributes) -> bool:
    cheerful = _count(faces, eyes="open", expression="happy")
    glum = _count(faces, eyes="sunglasses", expression="sad")
    return 10 * cheerful > 3 * len(faces) and cheerful > glum


def _face_rule(
    key: str,
    title: str,
    description: str,
    liked: Callable[[Attributes], BoolArray],
    when: Callable[[Attributes], bool] | None = None,
    otherwise: Callable[[Attributes], BoolArray] | None = None,
) -> Rule:
    def choose(faces: Attributes) -> IndexArray:
        if when and otherwise and not when(faces):
            return np.flatnonzero(otherwise(faces))
        return np.flatnonzero(liked(faces))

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
        partial(_having, expression="angry"),
        when=lambda faces: _count(faces, expression="angry") > _count(faces, expression="happy"),
        otherwise=_happy_and_carefree,
    ),
    _face_rule(
        "task1",
        "Task 1: pleasant portrait",
        "Eyes open, facing straight, and happy or neutral.",
        _pleasant_passport,
    ),
    _face_rule(
        "task2",
        "Task 2: left or right",
        "Facing left if sunglasses outnumber open eyes; otherwise facing right.",
        partial(_having, pose="left"),
        when=lambda faces: _count(faces, eyes="sunglasses") > _count(faces, eyes="open"),
        otherwise=partial(_having, pose="right"),
    ),
    _face_rule(
        "task3",
        "Task 3: happy or sad",
        "The happy if there are fewer happy than sad; otherwise the sad.",
        partial(_having, expression="happy"),
        when=lambda faces: _count(faces, expression="happy") < _count(faces, expression="sad"),
        otherwise=partial(_having, expression="sad"),
    ),
    _face_rule(
        "task4",
        "Task 4: eyes or sunglasses",
        "Open eyes if left outnumbers right; otherwise sunglasses.",
        partial(_having, eyes="open"),
        when=lambda faces: _count(faces, pose="left") > _count(faces, pose="right"),
        otherwise=partial(_having, eyes="sunglasses"),
    ),
    _face_rule(
        "task5",
        "Task 5: sad or angry",
        "The sad if happy faces with open eyes are over 30% of the set and outnumber "
        "the sad with sunglasses; otherwise the angry.",
        partial(_having, expression="sad"),
        when=_mostly_cheerful,
        otherwise=partial(_having, expression="angry"),
    ),
)
_BLOCK_RULES = (
    _block_rule(6, "child", "A fifth of the blocks: many colours, medium size, few sides."),
    _block_rule(7, "mosaic", "A fifth of the blocks: varied shapes, simple and small."),
    _block_rule(8, "tower", "A fifth of the blocks: large, and alike in colour and in sides."),
)

FACE_RULES = {rule.key: rule for rule in _FACE_RULES}
BLOCK_RULES = {rule.key: rule for rule in _BLOCK_RULES}

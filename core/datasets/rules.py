"""Simulated users: rules that pick from a ground set by its items' attributes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from subsetlab.core.datasets.blocks import RANGES, block_features, pick_blocks
from subsetlab.core.errors import InputError
from subsetlab.core.types import Example, IndexArray

Item: TypeAlias = Mapping[str, str]
Attributes: TypeAlias = Sequence[Item]
# A kind of item: for each attribute named, the value that it has, or a list of those it may have.
Kind: TypeAlias = Mapping[str, str | Sequence[str]]
Condition: TypeAlias = Callable[[Attributes], bool]

_PHRASES = {"pose": "facing {}", "expression": "looking {}", "lighting": "in {} light"}
_EYES = {"open": "with open eyes", "sunglasses": "in sunglasses"}


@dataclass(frozen=True)
class Rule:
    key: str
    title: str
    description: str
    depends_on_set: bool
    needs: tuple[str, ...] = field(repr=False)  # the attributes that every item must have
    choose: Callable[[Attributes], IndexArray] = field(repr=False, compare=False)
    condition: Condition | None = field(default=None, repr=False, compare=False)
    # The two kinds of item whose numbers the condition compares.
    compares: tuple[Kind, Kind] | None = field(default=None, repr=False, compare=False)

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

    def example(self, attributes: Attributes, rows: Sequence[int]) -> Example:
        """A ground set of these rows of a collection, with the rows picked."""
        picked = self.pick([attributes[row] for row in rows])
        return Example(tuple(rows), frozenset(rows[at] for at in picked))

    def first_branch(self, attributes: Attributes) -> bool | None:
        """Whether the "if" of an if-otherwise rule holds in this set; None for other rules."""
        return None if self.condition is None else self.condition(attributes)


def compose_rule(
    pick: Kind, when: tuple[Kind, Kind] | None = None, otherwise: Kind | None = None
) -> Rule:
    """A simulated user who picks every item of one kind, such as ``{"pose": ["left", "up"]}``.

    With ``when=(these, those)`` that holds only in sets where these outnumber those. From other
    sets the user picks the kind ``otherwise``, or nothing.
    """
    if otherwise is not None and when is None:
        raise InputError("otherwise needs when: the two kinds of item whose numbers are compared.")
    words = f"Those {describe(pick)}" if pick else "All of them"
    if when:
        words += f" if those {describe(when[0])} outnumber those {describe(when[1])}; otherwise "
        words += "none" if otherwise is None else f"those {describe(otherwise)}"
    needs = tuple({name: None for kind in (pick, *(when or ()), otherwise or {}) for name in kind})
    condition = partial(_outnumbers, *when) if when else None
    choose = partial(_choose, [pick], condition, [] if otherwise is None else [otherwise])
    return Rule(words, "Your own rule", f"{words}.", bool(when), needs, choose, condition, when)


def is_of(kind: Kind, item: Item) -> bool:
    return all(item[name] in values_of(kind, name) for name in kind)


def values_of(kind: Kind, name: str) -> Sequence[str]:
    values = kind[name]
    return [values] if isinstance(values, str) else values


def describe(kind: Kind) -> str:
    """A kind in words, to follow "those": "facing left or facing up, in sunglasses"."""
    parts = (" or ".join(phrase(name, value) for value in values_of(kind, name)) for name in kind)
    return ", ".join(parts) or "of any kind"


def phrase(name: str, value: str) -> str:
    if name == "eyes" and value in _EYES:
        return _EYES[value]
    return _PHRASES[name].format(value) if name in _PHRASES else f"with {name} {value}"


def _choose(
    first: Sequence[Kind], condition: Condition | None, second: Sequence[Kind], items: Attributes
) -> IndexArray:
    kinds = first if condition is None or condition(items) else second
    return np.flatnonzero([any(is_of(kind, item) for kind in kinds) for item in items])


def count_of(kind: Kind, items: Attributes) -> int:
    return sum(is_of(kind, item) for item in items)


def _outnumbers(these: Kind, those: Kind, items: Attributes) -> bool:
    return count_of(these, items) > count_of(those, items)


_STRAIGHT, _LEFT, _RIGHT, _UP = ({"pose": pose} for pose in ("straight", "left", "right", "up"))
_HAPPY, _SAD, _ANGRY = ({"expression": mood} for mood in ("happy", "sad", "angry"))
_OPEN, _SUNGLASSES = {"eyes": "open"}, {"eyes": "sunglasses"}


def _mostly_cheerful(faces: Attributes) -> bool:
    cheerful = count_of(_OPEN | _HAPPY, faces)
    return 10 * cheerful > 3 * len(faces) and cheerful > count_of(_SUNGLASSES | _SAD, faces)


def _face_rule(
    key: str,
    title: str,
    description: str,
    pick: Kind,
    when: tuple[Kind, Kind] | None = None,
    otherwise: Sequence[Kind] = (),
    condition: Condition | None = None,
) -> Rule:
    """A rule about faces. A ``condition`` replaces the comparison of the counts of ``when``."""
    condition = condition or (partial(_outnumbers, *when) if when else None)
    choose, needs = partial(_choose, [pick], condition, otherwise), ("pose", "expression", "eyes")
    return Rule(key, title, description, bool(when), needs, choose, condition, when)


def _question(key: str, title: str, pick: Kind) -> Rule:
    return replace(compose_rule(pick), key=key, title=title, description=f"Pick everyone {title}")


def _block_rule(task: int, name: str, description: str) -> Rule:
    def choose(blocks: Attributes) -> IndexArray:
        return pick_blocks(task, block_features(blocks))

    return Rule(f"task{task}", f"Task {task}: {name}", description, True, tuple(RANGES), choose)


_FACE_RULES = (
    _face_rule(
        "passport", "Passport photo", "Facing straight, with no sunglasses.", _STRAIGHT | _OPEN
    ),
    _face_rule(
        "mood",
        "Mood of the crowd",
        "All the angry if angry outnumbers happy; "
        "otherwise the happy ones who wear sunglasses or look up.",
        _ANGRY,
        when=(_ANGRY, _HAPPY),
        otherwise=[_HAPPY | _SUNGLASSES, _HAPPY | _UP],
    ),
    _face_rule(
        "task1",
        "Task 1: pleasant portrait",
        "Eyes open, facing straight, and happy or neutral.",
        {**_STRAIGHT, **_OPEN, "expression": ["happy", "neutral"]},
    ),
    _face_rule(
        "task2",
        "Task 2: left or right",
        "Facing left if sunglasses outnumber open eyes; otherwise facing right.",
        _LEFT,
        when=(_SUNGLASSES, _OPEN),
        otherwise=[_RIGHT],
    ),
    _face_rule(
        "task3",
        "Task 3: happy or sad",
        "The happy if there are fewer happy than sad; otherwise the sad.",
        _HAPPY,
        when=(_SAD, _HAPPY),
        otherwise=[_SAD],
    ),
    _face_rule(
        "task4",
        "Task 4: eyes or sunglasses",
        "Open eyes if left outnumbers right; otherwise sunglasses.",
        _OPEN,
        when=(_LEFT, _RIGHT),
        otherwise=[_SUNGLASSES],
    ),
    _face_rule(
        "task5",
        "Task 5: sad or angry",
        "The sad if happy faces with open eyes are over 30% of the set and outnumber "
        "the sad with sunglasses; otherwise the angry.",
        _SAD,
        when=(_HAPPY, _SAD),
        otherwise=[_ANGRY],
        condition=_mostly_cheerful,
    ),
)
_BLOCK_RULES = (
    _block_rule(6, "child", "A fifth of the blocks: many colours, medium size, few sides."),
    _block_rule(7, "mosaic", "A fifth of the blocks: varied shapes, simple and small."),
    _block_rule(8, "tower", "A fifth of the blocks: large, and alike in colour and in sides."),
)

FACE_RULES = {rule.key: rule for rule in _FACE_RULES}
BLOCK_RULES = {rule.key: rule for rule in _BLOCK_RULES}
# Neutral things to ask a class for: each is about the picture, never about the person in it.
# A pose is named from the sitter's side, and a class sees it from the other.
CLASS_QUESTIONS = {
    rule.key: rule
    for rule in (
        _question("passport", "facing the camera, without sunglasses", _STRAIGHT | _OPEN),
        _question("sunglasses", "wearing sunglasses", _SUNGLASSES),
        _question("up", "looking up", _UP),
        _question("left", "looking to our left", _RIGHT),
        _question("up-shaded", "looking up, in sunglasses", _UP | _SUNGLASSES),
        _question("left-shaded", "looking to our left, in sunglasses", _RIGHT | _SUNGLASSES),
        _question("right-open", "looking to our right, without sunglasses", _LEFT | _OPEN),
    )
}

"""Swap faces in one grid, and see whose prediction for the other faces changes."""

from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.types import Example
from subsetlab.core.workflows.teaching.faces import Guess
from subsetlab.core.workflows.teaching.race import GRID_SIZE, Race

_ATTRIBUTES = ("pose", "expression", "eyes")
_STARTING_LEAD = (3, 4)  # clear to the eye, and a few swaps from tipping over


class Balance(NamedTuple):
    """The two kinds of face whose numbers a rule compares."""

    attribute: str
    sides: tuple[str, str]
    titles: tuple[str, str]


_EYES = Balance("eyes", ("sunglasses", "open"), ("sunglasses", "open eyes"))
_BALANCES = {
    "mood": Balance("expression", ("angry", "happy"), ("angry", "happy")),
    "task3": Balance("expression", ("sad", "happy"), ("sad", "happy")),
    "task4": Balance("pose", ("left", "right"), ("facing left", "facing right")),
    "task5": Balance("expression", ("happy", "sad"), ("happy", "sad")),
}


class SwapBoard:
    """A grid of strangers. No model has a say in how it starts or in what a swap brings."""

    def __init__(self, race: Race) -> None:
        self.race = race
        self.balance = _BALANCES.get(race.rule.key, _EYES)
        self._deals = 0
        self.deal()

    @property
    def example(self) -> Example:
        return self.race.faces.labelled(self.race.rule, self.shown)

    @property
    def counts(self) -> tuple[int, int]:
        kinds = [self._kind(row) for row in self.shown]
        return kinds.count(self.balance.sides[0]), kinds.count(self.balance.sides[1])

    def deal(self) -> None:
        rng = np.random.default_rng([self.race.seed, self._deals])
        self._deals += 1
        for _ in range(1000):
            self.shown: list[int] = rng.choice(self.race.strangers, GRID_SIZE, False).tolist()
            if self.counts[0] - self.counts[1] in _STARTING_LEAD:
                break
        self._dealt = list(self.shown)

    @property
    def swapped(self) -> set[int]:
        """The faces that were not in the grid as dealt."""
        return set(self.shown) - set(self._dealt)

    def swap(self, position: int) -> None:
        """Exchange a face for one from the other side of the balance."""
        if 0 <= position < len(self.shown):
            self._bring(position, self._kind(self.shown[position]) == self.balance.sides[0])

    def lean(self, side: int) -> None:
        """Swap one more face over to side 0 or 1: an earlier swap, or else a bystander."""
        wanted, other = self.balance.sides[side], self.balance.sides[1 - side]
        at_stake = self._at_stake()

        def reluctance(position: int) -> tuple[bool, ...]:
            row = self.shown[position]
            return self._kind(row) != other, row in self._dealt, position in at_stake

        movable = [at for at, row in enumerate(self.shown) if self._kind(row) != wanted]
        if movable:
            self._bring(min(movable, key=reluctance), side)

    def guess(self, model: Predictor | None) -> Guess:
        return self.race.faces.guess(model, self.example)

    def flipped(self, model: Predictor | None) -> frozenset[int]:
        """The faces that were never swapped, but on which the model has changed its mind."""
        dealt = self.race.faces.guess(model, Example(tuple(self._dealt), frozenset()))
        stayed = set(self._dealt) & set(self.shown)
        return (dealt.predicted ^ self.guess(model).predicted) & stayed

    def _at_stake(self) -> set[int]:
        """The positions that the rule would pick if every face were on one side or the other."""
        faces = [self.race.faces.attributes[row] for row in self.shown]
        name, sides = self.balance.attribute, self.balance.sides
        one_sided = ([face | {name: side} for face in faces] for side in sides)
        return {int(at) for grid in one_sided for at in self.race.rule.pick(grid)}

    def _kind(self, row: int) -> str:
        return self.race.faces.attributes[row][self.balance.attribute]

    def _bring(self, position: int, side: int) -> None:
        """The nearest thing to the same shot of the same person, but on this side."""
        faces, old = self.race.faces, self.shown[position]
        wanted = {self.balance.attribute: self.balance.sides[side]}
        offered = [
            row for row in faces.having(self.race.strangers, **wanted) if row not in self.shown
        ]

        def likeness(row: int) -> tuple[bool, int, bool]:
            alike = sum(faces.attributes[row][n] == faces.attributes[old][n] for n in _ATTRIBUTES)
            return row == self._dealt[position], alike, faces.people[row] == faces.people[old]

        self.shown[position] = int(max(offered, key=likeness, default=old))

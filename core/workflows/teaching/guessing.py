"""Guess the rule: a simulated user picks by a hidden rule, then the class and the model guess."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.datasets.rules import Rule
from subsetlab.core.storage.journal import Journal
from subsetlab.core.types import Example
from subsetlab.core.workflows.labelling import items_at
from subsetlab.core.workflows.teaching.faces import Faces, Guess
from subsetlab.core.workflows.teaching.prompts import PROMPTS

CLUES = 3
GRID_SIZE = 18
# The first step of the lesson has given the passport rule away.
_HIDDEN = [key for key in PROMPTS if key != "passport"]


class Reveal(NamedTuple):
    rule: Rule
    by_class: Guess
    by_model: Guess


@dataclass(frozen=True)
class _Round:
    rule: str
    seed: int
    token: str  # unrelated to the rule and the seed, since the browser sees it
    beat: int = 0
    guess: list[int] | None = None


class GuessTheRule:
    """Nothing here gives out the rule, or the model's guess, until the class has guessed."""

    def __init__(self, faces: Faces, journal: Journal) -> None:
        self._faces, self._journal = faces, journal
        if journal.value("guessing") is None:
            self.new_round()

    @property
    def token(self) -> str:
        return self._round.token

    @property
    def classes_turn(self) -> bool:
        return self._round.beat == CLUES

    def new_round(self) -> None:
        last = self._journal.value("guessing", {}).get("rule")
        rule = secrets.choice([key for key in _HIDDEN if key != last])
        self._keep(_Round(rule, secrets.randbits(32), secrets.token_hex(8)))

    def clues(self) -> list[Example]:
        """The simulated user's grids so far."""
        return self._deal()[0][: self._round.beat + 1]

    def question(self) -> tuple[int, ...]:
        """The grid to guess on, of people who are in none of the clues."""
        return self._deal()[1].shown

    def move(self, by: int) -> None:
        now = self._round
        if now.guess is None:
            self._keep(replace(now, beat=min(max(now.beat + by, 0), CLUES)))

    def submit(self, token: str, positions: Sequence[int]) -> None:
        now = self._round
        if token == now.token and self.classes_turn and now.guess is None:
            self._keep(replace(now, guess=sorted(items_at(self.question(), positions))))

    def reveal(self) -> Reveal | None:
        now = self._round
        if now.guess is None:
            return None
        clues, question = self._deal()
        by_model = self._faces.guess(self._faces.svmos(clues), question)
        return Reveal(PROMPTS[now.rule], Guess(question, frozenset(now.guess)), by_model)

    @property
    def _round(self) -> _Round:
        return _Round(**self._journal.value("guessing"))

    def _keep(self, state: _Round) -> None:
        self._journal.store(guessing=vars(state))

    def _deal(self) -> tuple[list[Example], Example]:
        now, faces = self._round, self._faces
        rule, rng = PROMPTS[now.rule], np.random.default_rng(now.seed)
        known, strangers = faces.split(now.seed)
        clues = [faces.worth_showing(rule, known, GRID_SIZE, rng) for _ in range(CLUES)]
        return clues, faces.worth_showing(rule, strangers, GRID_SIZE, rng)

"""The guided lesson: where it has got to, and what its steps show."""

import secrets
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.loop import items_at
from subsetlab.core.datasets.rules import CLASS_QUESTIONS, FACE_RULES, Rule
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.projects.journal import Journal
from subsetlab.core.teaching.faces import Faces, Guess
from subsetlab.core.teaching.picnic import Contest, train_packers
from subsetlab.core.teaching.projector import GRID_SIZE, Projector
from subsetlab.core.teaching.race import Pair, Race, SwapGrid
from subsetlab.core.types import Example, IndexArray

STEPS = {
    "picnic": "Picnic",
    "pick": "Pick",
    "inside": "Inside",
    "guess": "Guess the rule",
    "shortcut": "A shortcut",
    "depends": "It depends",
}
LAST_RULE, LAST_GRIDS = FACE_RULES["task2"], 200
LAST_RULE_AS_SEEN = "Looking to our right if sunglasses outnumber open eyes; otherwise to our left."
LAST_BEATS = {"picnic": 2, "shortcut": 3}
CLUES = 3
PICKS_FILE = "present.sqlite"  # in a project's folder: the class's picks of its images
SHORTCUT_GRIDS, SHORTCUT_TESTS = 8, 20
# The class has been told the passport rule by the time it guesses.
_HIDDEN = [key for key in CLASS_QUESTIONS if key != "passport"]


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
    """A simulated user picks by a hidden rule, then the class and the model guess.

    Nothing here gives out the rule, or the model's guess, until the class has guessed.
    """

    def __init__(self, faces: Faces, journal: Journal) -> None:
        self._faces, self._journal = faces, journal
        if journal.value("guessing") is None:
            self.new_round()

    @property
    def token(self) -> str:
        return self._round.token

    @property
    def is_class_turn(self) -> bool:
        return self._round.beat == CLUES

    def new_round(self) -> None:
        last = self._journal.value("guessing", {}).get("rule")
        rule = secrets.choice([key for key in _HIDDEN if key != last])
        self._keep(_Round(rule, secrets.randbits(32), secrets.token_hex(8)))

    def clues(self) -> list[Example]:
        """The simulated user's grids so far."""
        return self._examples()[0][: self._round.beat + 1]

    def question(self) -> tuple[int, ...]:
        """The grid to guess on, of people who are in none of the clues."""
        return self._examples()[1].shown

    def move(self, by: int) -> None:
        now = self._round
        if now.guess is None:
            self._keep(replace(now, beat=min(max(now.beat + by, 0), CLUES)))

    def submit(self, token: str, positions: Sequence[int]) -> None:
        now = self._round
        if token == now.token and self.is_class_turn and now.guess is None:
            self._keep(replace(now, guess=sorted(items_at(self.question(), positions))))

    def reveal(self) -> Reveal | None:
        now = self._round
        if now.guess is None:
            return None
        clues, question = self._examples()
        by_model = self._faces.guess(self._faces.svmos(clues), question)
        return Reveal(CLASS_QUESTIONS[now.rule], Guess(question, frozenset(now.guess)), by_model)

    @property
    def _round(self) -> _Round:
        return _Round(**self._journal.value("guessing"))

    def _keep(self, state: _Round) -> None:
        self._journal.store(guessing=vars(state))

    def _examples(self) -> tuple[list[Example], Example]:
        now, faces = self._round, self._faces
        rule, rng = CLASS_QUESTIONS[now.rule], np.random.default_rng(now.seed)
        training_rows, test_rows = faces.split(now.seed)
        clues = [faces.mixed_example(rule, training_rows, GRID_SIZE, rng) for _ in range(CLUES)]
        return clues, faces.mixed_example(rule, test_rows, GRID_SIZE, rng)


@dataclass(frozen=True)
class Trial:
    """One model on grids of people it never trained on."""

    first: Guess  # the first grid, whatever its score
    f1: float
    bright: float  # the share of the model's picks that are brightly lit


@dataclass(frozen=True)
class Shortcut:
    training: Example  # one of the biased grids
    same_light: Trial
    light_reversed: Trial
    retrained: Trial  # trained on fair grids, and tried on the same reversed ones


def learn_shortcut(faces: Faces, seed: int = 0) -> Shortcut:
    """Where sunglasses come only with bright light, a model learns the light."""
    rule, rng = CLASS_QUESTIONS["sunglasses"], np.random.default_rng(seed)
    training_rows, test_rows = faces.split(seed)

    def grids(rows: IndexArray, count: int) -> list[Example]:
        return [faces.mixed_example(rule, rows, GRID_SIZE, rng) for _ in range(count)]

    def lit(rows: IndexArray, with_sunglasses: str, without: str) -> IndexArray:
        shaded = faces.having(rows, {"eyes": "sunglasses", "lighting": with_sunglasses})
        return np.union1d(shaded, faces.having(rows, {"eyes": "open", "lighting": without}))

    biased = grids(lit(training_rows, "bright", "dim"), SHORTCUT_GRIDS)
    misled, fair = faces.svmos(biased), faces.svmos(grids(training_rows, SHORTCUT_GRIDS))
    same = grids(lit(test_rows, "bright", "dim"), SHORTCUT_TESTS)
    opposite = grids(lit(test_rows, "dim", "bright"), SHORTCUT_TESTS)
    return Shortcut(
        biased[0],
        same_light=_trial(faces, misled, same),
        light_reversed=_trial(faces, misled, opposite),
        retrained=_trial(faces, fair, opposite),
    )


def _trial(faces: Faces, model: Predictor, examples: list[Example]) -> Trial:
    guesses = [faces.guess(model, example) for example in examples]
    picks = [row for guess in guesses for row in guess.predicted]
    bright = len(faces.having(picks, {"lighting": "bright"})) / max(len(picks), 1)
    return Trial(guesses[0], faces.mean_f1(model, examples), bright)


class Lesson:
    """The lesson's state, stored at ``path`` so that a refresh or a restart keeps its place.

    ``projector`` holds the class's picks of the drawn faces.
    """

    def __init__(self, path: Path | None, faces: Faces) -> None:
        self.faces = faces
        self.projector = Projector(path, faces.collection, faces)
        self._journal = self.projector.journal
        self.game = GuessTheRule(faces, self._journal)
        self.race = Race(faces, LAST_RULE, seed=0)
        self.swaps = SwapGrid(self.race)
        self._projectors: dict[Path, Projector] = {}
        self._opening = threading.Lock()
        if path:
            self._import_once(path.with_name(PICKS_FILE))

    def _import_once(self, path: Path) -> None:
        """Take in the picks that earlier versions kept for a page of their own. The file stays."""
        if path.exists() and not self._journal.value("imported"):
            old = Projector(path, self.faces.collection, self.faces)
            with (
                closing(old.journal.database),
                closing(old.labeller),
                self._journal.database.transaction(),
            ):
                self.projector.import_runs(old)
                self._journal.store(imported=True, images=old.journal.value("images"))

    def uses_images_of(self, project: Project) -> bool:
        return bool(self._journal.value("images") == ascii(project.folder))

    def projector_for(self, project: Project) -> Projector:
        """That of the drawn faces, unless this very project's images have been chosen."""
        if not self.uses_images_of(project):
            return self.projector
        path = project.folder / PICKS_FILE
        with self._opening:
            if path not in self._projectors:
                self._projectors[path] = Projector(path, project.collection, None)
            return self._projectors[path]

    def use_images(self, project: Project, own: bool) -> None:
        """Have the class pick from the project's own images, or from the drawn faces."""
        before = self.projector_for(project)
        self._journal.store(images=ascii(project.folder) if own else None)
        self.projector_for(project).take_over_from(before)

    @property
    def step(self) -> str:
        return str(self._journal.value("step", "picnic"))

    @property
    def beat(self) -> int:
        """How far the present step has been played."""
        return int(self._journal.value("beat", 0))

    @cached_property
    def shortcut(self) -> Shortcut:
        return learn_shortcut(self.faces)

    @cached_property
    def packers(self) -> Job[Contest]:
        """The picnic's two models, which the first look sets training."""
        return Job(lambda progress: train_packers())

    @cached_property
    def rivals(self) -> Job[Pair]:
        """The last step's two models, likewise."""
        return Job(lambda progress: self.race.finish(LAST_GRIDS))

    def train_ahead(self) -> None:
        """Have the last step's models ready long before it is reached, but the picnic's first."""
        if not self.packers.running:
            self.rivals.wait(0)

    @property
    def basket(self) -> list[int]:
        """The positions on the picnic's first table that the class has packed."""
        return list(self._journal.value("basket", []))

    def pack(self, position: int) -> None:
        """Put an item in the basket, or take it out again."""
        self._journal.store(basket=sorted({*self.basket} ^ {position}))

    def go_to(self, step: str) -> None:
        if step in STEPS and step != self.step:
            self._journal.store(step=step, beat=0)

    def turn(self, by: int) -> None:
        """To the next step, or the one before."""
        steps = list(STEPS)
        self.go_to(steps[min(max(steps.index(self.step) + by, 0), len(steps) - 1)])

    def play(self, by: int) -> None:
        """To another beat of the picnic or the shortcut."""
        self._journal.store(beat=min(max(self.beat + by, 0), LAST_BEATS.get(self.step, 0)))

    def reset(self, projector: Projector) -> None:
        """Back to the picnic, with no picks and a new hidden rule. The rehearsal stays."""
        projector.reset()
        self.game.new_round()
        self.swaps = SwapGrid(self.race)
        aside = self.basket or self._journal.value("basket_set_aside", [])
        self._journal.store(step="picnic", beat=0, basket=[], basket_set_aside=aside)
        for name in ("packers", "rivals"):
            if name in vars(self) and getattr(self, name).error:
                delattr(self, name)  # so that it is trained again

    def can_bring_back(self, projector: Projector) -> bool:
        return projector.can_bring_back or bool(self._journal.value("basket_set_aside"))

    def bring_back(self, projector: Projector) -> None:
        """Undo a reset or a rehearsal, and show the picks that have come back."""
        basket = self.basket or self._journal.value("basket_set_aside", [])
        self._journal.store(basket=basket, basket_set_aside=[])
        if projector.can_bring_back:
            projector.bring_back()
            self.go_to("pick")

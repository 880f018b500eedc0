"""SVM_OS races a rival on one simulated user's grids, scored on people that neither has seen."""

import threading
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from subsetlab.core.cycle.loop import in_memory
from subsetlab.core.cycle.record import Settings
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.rules import (
    FACE_RULES,
    Kind,
    Rule,
    compose_rule,
    count_of,
    describe,
    is_of,
    phrase,
    values_of,
)
from subsetlab.core.errors import InputError
from subsetlab.core.jobs import Job
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.predictor import Explanation, Predictor
from subsetlab.core.learners.registry import BASELINE, LEARNERS, find_learner
from subsetlab.core.teaching.faces import WORKER, Faces, Guess, fit
from subsetlab.core.types import Example, Progress

RULES = {rule.title: rule for rule in FACE_RULES.values()}
SET_AWARE = "setaware"
GRID_SIZE = 24
TEST_GRIDS = 60
# A rival may be slow, so it is refitted only after these many grids.
REFITS = (*range(1, 11), 15, 20, 30, 50, 75, 100, 150, 200, 300)
MAX_GRIDS = REFITS[-1]
MAX_SEED = 999_999
_TRAINED_AHEAD = 4  # grids, so that a refit does not stall the play
_STEP_SECONDS = 0.5
_STARTING_LEAD = (3, 4)  # clear to the eye, and a few swaps from tipping over
_EYES: tuple[Kind, Kind] = ({"eyes": "sunglasses"}, {"eyes": "open"})


class Scored(NamedTuple):
    """A learner's model, and its mean F1 on the test grids. Untrained, it has neither."""

    title: str
    model: Predictor | None = None
    f1: float | None = None


class Pair(NamedTuple):
    svmos: Scored
    rival: Scored


class Race:
    """``after[n]`` holds the models of n grids. The faces, rule, rival and seed decide them all."""

    def __init__(self, faces: Faces, rule: Rule, seed: int, rival: str = SET_AWARE) -> None:
        self.faces, self.rule, self.seed, self.rival = faces, rule, seed, rival
        self.simulation = faces.simulation(rule, seed, GRID_SIZE, TEST_GRIDS)
        self.training_rows, self.test_rows = self.simulation.split
        baselines = self.simulation.baselines()
        self.everything, self.chance = baselines["pick_everything"], baselines["chance"]
        self.after = [Pair(*(Scored(find_learner(name).title) for name in (BASELINE, rival)))]
        self.job: Job[None] | None = None
        settings = Settings(learner=BASELINE, grid_size=GRID_SIZE, seed=seed)
        self._cycle = in_memory(
            faces.matrix, settings, self.training_rows, worker=WORKER, kind=faces.features.kind
        )
        self._cycle.current()
        self._findings: dict[Predictor, list[Explanation]] = {}
        self._wanted, self._working = 0, False
        self._lock = threading.Lock()

    @property
    def reached(self) -> int:
        return len(self.after) - 1

    @property
    def grids(self) -> list[Example]:
        """The grids shown so far. The last may not have been answered."""
        return [grid.example for grid in self._cycle.record.grids()]

    def train_to(self, grids: int) -> None:
        """Train on up to this many grids in the background, and no further."""
        with self._lock:
            self._wanted = min(grids, MAX_GRIDS)
            at_work = self._working and self.job and self.job.running
            if self.reached < self._wanted and not at_work:
                self._working = True
                self.job = Job(self._work, "Training")

    def guess(self, grid: int, side: int) -> Guess:
        """A grid, counted from 1, as one of the pair predicted it before learning it."""
        return self.faces.guess(self.after[grid - 1][side].model, self.grids[grid - 1])

    def findings(self, grids: int) -> list[Explanation]:
        """What the rival says it has learnt. Real people are never put in order."""
        model = self.after[grids].rival.model
        if model is None:
            return []
        if model not in self._findings:
            self._findings[model] = model.explain(self.faces.matrix, self.grids[: model.trained_on])
        found = self._findings[model]
        return found if self.faces.collection.drawn else [_unranked(one) for one in found]

    def _answer(self, grids: int) -> list[Example]:
        """The examples, once the simulated user has answered this many grids."""
        for _ in range(grids - len(self._cycle.examples())):
            self._cycle.answer_as(lambda items: np.flatnonzero(self.simulation.pick(items)))
        return list(self._cycle.examples().values())

    def _work(self, progress: Progress) -> None:
        while self._has_further_to_go():
            examples = self._answer(len(self.after))
            svmos = self._cycle.model()
            assert svmos
            rival = self.after[-1].rival
            if len(examples) in REFITS:
                rival = self._scored(fit(self.rival, self.faces.features, examples).predictor)
            self.after.append(Pair(self._scored(svmos.predictor), rival))

    def _has_further_to_go(self) -> bool:
        with self._lock:
            self._working = self.reached < self._wanted
            return self._working

    def _scored(self, model: Predictor) -> Scored:
        return Scored(model.title, model, self.faces.mean_f1(model, self.simulation.tests))


def _unranked(finding: Explanation) -> Explanation:
    """The finding without its most and least liked, and with its other images in row order."""
    groups = [] if finding.kind == "items" else finding.groups
    return finding._replace(groups=[(caption, sorted(rows)) for caption, rows in groups])


def rivals() -> dict[str, str]:
    """Titles by name. Somebody's own learners lead, and then the set-aware one."""
    names = [*load_learner_files(), SET_AWARE, *LEARNERS]
    return {name: LEARNERS[name].title for name in names if name != BASELINE}


def traits(faces: Faces) -> dict[str, tuple[str, str]]:
    """What a rule can ask of a face: each attribute and value, by its wording."""
    return {phrase(*pair): pair for pair in faces.traits}


def own_rule(faces: Faces, parts: Mapping[str, Sequence[str]]) -> Rule:
    """The rule composed of the traits chosen for "pick", "these", "those" and "otherwise"."""
    known = traits(faces)
    kinds: dict[str, dict[str, list[str]]] = {part: {} for part in parts}
    for part, chosen in parts.items():
        for name, value in map(known.__getitem__, chosen):
            kinds[part].setdefault(name, []).append(value)
    when = kinds["these"], kinds["those"]
    if not kinds["pick"]:
        raise InputError("Choose which faces the simulated user picks.")
    if not all(when) and (any(when) or kinds["otherwise"]):
        raise InputError("Finish the condition, with a kind of face on each side of “outnumber”.")
    return compose_rule(kinds["pick"], when if all(when) else None, kinds["otherwise"] or None)


@lru_cache(maxsize=8)
def shared_race(faces: Faces, rule: Rule, seed: int, rival: str) -> Race:
    """The race for these choices, shared by every tab so that a rehearsed run replays at once."""
    return Race(faces, rule, seed, rival)


class Playback:
    """One viewer's place in a race: play, pause, step and run ahead."""

    def __init__(self, race: Race) -> None:
        self.race = race
        self.at = 0
        self.target = 0
        self.playing = False

    @property
    def pair(self) -> Pair:
        return self.race.after[self.at]

    @property
    def behind(self) -> bool:
        """Whether the grids asked for are still being trained."""
        return self.at < self.target

    @property
    def error(self) -> str | None:
        return self.race.job.error if self.race.job else None

    @property
    def moving(self) -> bool:
        return self.playing or self.behind

    def toggle(self) -> None:
        """Play, or pause."""
        if self.moving:
            self.pause()
        else:
            self.playing = True
            self.go_to(self.at + 1)

    def pause(self) -> None:
        self.playing = False
        self.go_to(self.at)

    def step(self, by: int) -> None:
        self.playing = False
        self.go_to((self.target if by > 0 else self.at) + by)

    def tick(self) -> None:
        """Advance by a grid if playing, or else catch up with the training."""
        if self.error:
            self.playing, self.target = False, self.at
        else:
            self.go_to(self.target + (self.playing and not self.behind))

    def go_to(self, grids: int) -> None:
        self.target = min(max(grids, 0), MAX_GRIDS)
        self.race.train_to(self.target + _TRAINED_AHEAD * self.playing)
        deadline = time.monotonic() + _STEP_SECONDS
        while self.race.reached == self.target - 1 and time.monotonic() < deadline:
            time.sleep(0.01)
        self.at = min(self.target, self.race.reached)
        self.playing &= self.at < MAX_GRIDS


class SwapGrid:
    """Swap faces in a grid of test people, and see whose prediction for the other faces changes.

    No model has a say in how it starts or in what a swap brings.
    """

    def __init__(self, race: Race) -> None:
        self.race, self._attributes = race, race.faces.attributes
        self.sides = race.rule.compares or _EYES
        self.titles = [describe(side) for side in self.sides]
        self._grids_drawn = 0
        self.new_grid()

    @property
    def example(self) -> Example:
        return self.race.faces.labelled(self.race.rule, self.shown)

    @property
    def counts(self) -> list[int]:
        faces = [self._attributes[row] for row in self.shown]
        return [count_of(side, faces) for side in self.sides]

    def new_grid(self) -> None:
        rng = np.random.default_rng([self.race.seed, self._grids_drawn])
        self._grids_drawn += 1
        for _ in range(1000):
            self.shown = list(draw(self.race.test_rows, GRID_SIZE, rng))
            if self.counts[0] - self.counts[1] in _STARTING_LEAD:
                break
        self._original = list(self.shown)

    @property
    def swapped(self) -> set[int]:
        """The faces that were not in the grid at first."""
        return set(self.shown) - set(self._original)

    def swap(self, position: int) -> None:
        """Exchange a face for one of the other kind."""
        self._bring(position, int(self._counts_for(0, self.shown[position])))

    def shift_majority(self, side: int) -> None:
        """Swap one more face over to side 0 or 1: an earlier swap, or else one never picked."""
        pickable = self._pickable()

        def cost(position: int) -> tuple[bool, ...]:
            row = self.shown[position]
            return not self._counts_for(1 - side, row), row in self._original, position in pickable

        movable = [at for at, row in enumerate(self.shown) if not self._counts_for(side, row)]
        if movable:
            self._bring(min(movable, key=cost), side)

    def guess(self, model: Predictor | None) -> Guess:
        return self.race.faces.guess(model, self.example)

    def flipped(self, model: Predictor | None) -> frozenset[int]:
        """The faces that were never swapped, but on which the model has changed its mind."""
        original = self.race.faces.guess(model, Example(tuple(self._original), frozenset()))
        stayed = set(self._original) & set(self.shown)
        return (original.predicted ^ self.guess(model).predicted) & stayed

    def _pickable(self) -> set[int]:
        """The positions that the rule would pick if every face were on one side or the other."""
        changes = ({name: values_of(side, name)[0] for name in side} for side in self.sides)
        one_sided = ([self._attributes[row] | change for row in self.shown] for change in changes)
        return {int(at) for grid in one_sided for at in self.race.rule.pick(grid)}

    def _counts_for(self, side: int, row: int) -> bool:
        """Whether a face is of this side's kind, and not also of the other's."""
        face = self._attributes[row]
        return is_of(self.sides[side], face) and not is_of(self.sides[1 - side], face)

    def _bring(self, position: int, side: int) -> None:
        """Replace a face by the most similar unused one that counts for this side."""
        people, old = self.race.faces.people, self.shown[position]
        unused = np.setdiff1d(self.race.test_rows, self.shown).tolist()

        def similarity(row: int) -> tuple[bool, int, bool]:
            new, replaced = self._attributes[row], self._attributes[old]
            alike = sum(new[name] == replaced[name] for name in ("pose", "expression", "eyes"))
            return row == self._original[position], alike, people[row] == people[old]

        offered = [row for row in unused if self._counts_for(side, row)]
        self.shown[position] = max(offered, key=similarity, default=old)

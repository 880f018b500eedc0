"""The guided lesson: where it has got to, and what each step needs."""

from functools import cached_property
from pathlib import Path

from subsetlab.core.workflows.jobs import Job
from subsetlab.core.workflows.teaching.faces import Faces
from subsetlab.core.workflows.teaching.guessing import GuessTheRule
from subsetlab.core.workflows.teaching.projector import Projector
from subsetlab.core.workflows.teaching.race import Lap, Race
from subsetlab.core.workflows.teaching.shortcut import Shortcut, learn_shortcut
from subsetlab.core.workflows.teaching.swapping import SwapBoard

STEPS = {
    "pick": "Pick",
    "inside": "Inside",
    "guess": "Guess the rule",
    "shortcut": "A shortcut",
    "depends": "It depends",
}
LAST_RULE, LAST_GRIDS = "task2", 200
LAST_RULE_AS_SEEN = "Looking to our right if sunglasses outnumber open eyes; otherwise to our left."


class Lesson:
    """SVM_OS speaks until the last step. A refresh or a restart comes back to the same place."""

    def __init__(self, path: Path | None, faces: Faces) -> None:
        self.faces = faces
        self.projector = Projector(path, faces.collection, faces)
        self._journal = self.projector.journal
        self.game = GuessTheRule(faces, self._journal)
        self.race = Race(faces, LAST_RULE, seed=0)
        self.board = SwapBoard(self.race)
        self._rivals: Job[Lap] | None = None

    @property
    def step(self) -> str:
        return str(self._journal.value("step", "pick"))

    @property
    def beat(self) -> int:
        """How far the present step has been played."""
        return int(self._journal.value("beat", 0))

    @cached_property
    def shortcut(self) -> Shortcut:
        return learn_shortcut(self.faces)

    def rivals(self) -> Job[Lap]:
        """The last step's two models, which the first call sets training."""
        if self._rivals is None:
            self._rivals = Job(lambda progress: self.race.finish(LAST_GRIDS), "Training")
        return self._rivals

    def go_to(self, step: str) -> None:
        if step in STEPS and step != self.step:
            self._journal.store(step=step, beat=0)

    def turn(self, by: int) -> None:
        """To the next step, or the one before."""
        steps = list(STEPS)
        self.go_to(steps[min(max(steps.index(self.step) + by, 0), len(steps) - 1)])

    def play_to(self, beat: int) -> None:
        self._journal.store(beat=beat)

    def reset(self) -> None:
        """Back to the first grid, with a new hidden rule. The saved rehearsal stays."""
        self.projector.reset()
        self.game.new_round()
        self.board = SwapBoard(self.race)
        self._journal.store(step="pick", beat=0)
        if self._rivals and self._rivals.error:
            self._rivals = None

"""The guided lesson: where it has got to, and what its steps show."""

import threading
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from subsetlab.core.datasets.rules import CLASS_QUESTIONS
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.projects.collection import CLASSIC
from subsetlab.core.teaching.faces import Faces, Guess
from subsetlab.core.teaching.objective import Objective
from subsetlab.core.teaching.picnic import Contest, train_packers
from subsetlab.core.teaching.projector import GRID_SIZE, Projector
from subsetlab.core.teaching.secret_rule import SecretRule
from subsetlab.core.types import Example, IndexArray

STEPS = {
    "picnic": "Picnic",
    "pick": "Pick",
    "loss": "Why a set's loss",
    "objective": "The objective",
    "shortcut": "A shortcut",
    "secret": "Your secret rule",
}
LAST_BEATS = {"picnic": 2, "loss": 4, "objective": 4, "shortcut": 4, "secret": 2}
PICKS_FILE = "present.sqlite"  # in a project's folder: the class's picks of its images
SHORTCUT_GRIDS, SHORTCUT_TESTS = 8, 20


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
    pretrained: Trial  # the same biased and reversed grids, with SigLIP 2's features too
    retrained: Trial  # trained on fair grids, and tried on the same reversed ones


def learn_shortcut(faces: Faces, seed: int = 0) -> Shortcut:
    """Where sunglasses come only with bright light, a model of classic features learns that."""
    classic = Faces(faces.collection, features=CLASSIC)
    rule, rng = CLASS_QUESTIONS["sunglasses"], np.random.default_rng(seed)
    training_rows, test_rows = faces.split(seed)

    def grids(rows: IndexArray, count: int) -> list[Example]:
        return [faces.mixed_example(rule, rows, GRID_SIZE, rng) for _ in range(count)]

    def lit(rows: IndexArray, with_sunglasses: str, without: str) -> IndexArray:
        shaded = faces.having(rows, {"eyes": "sunglasses", "lighting": with_sunglasses})
        return np.union1d(shaded, faces.having(rows, {"eyes": "open", "lighting": without}))

    biased = grids(lit(training_rows, "bright", "dim"), SHORTCUT_GRIDS)
    misled = classic.train(biased).predictor
    fair = classic.train(grids(training_rows, SHORTCUT_GRIDS)).predictor
    same = grids(lit(test_rows, "bright", "dim"), SHORTCUT_TESTS)
    opposite = grids(lit(test_rows, "dim", "bright"), SHORTCUT_TESTS)
    return Shortcut(
        biased[0],
        same_light=_trial(classic, misled, same),
        light_reversed=_trial(classic, misled, opposite),
        pretrained=_trial(faces, faces.train(biased).predictor, opposite),
        retrained=_trial(classic, fair, opposite),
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
        self.secret = SecretRule(path and path.with_name("secret.sqlite"), faces)
        self.restarts = 0  # tabs put their own tables and sliders back when it changes
        self._projectors: dict[Path, Projector] = {}
        self._opening = threading.Lock()
        if path:
            self._import_once(path.with_name(PICKS_FILE))

    def close(self) -> None:
        for projector in (self.projector, self.secret.projector, *self._projectors.values()):
            projector.close()

    def _import_once(self, path: Path) -> None:
        """Take in the picks that earlier versions kept for a page of their own. The file stays."""
        if path.exists() and not self._journal.value("imported"):
            old = Projector(path, self.faces.collection, self.faces)
            with closing(old), self._journal.database.transaction():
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

    def use_images(self, project: Project, own: bool) -> int:
        """Have the class pick from the project's own images, or from the drawn faces.

        Returns the number of answered grids that this sets aside. ``bring_back`` undoes it.
        """
        if own == self.uses_images_of(project):
            return 0
        before, images = self.projector_for(project), self._journal.value("images")
        self._journal.store(images=ascii(project.folder) if own else None)
        after = self.projector_for(project)
        waiting, left = len(after.run().examples), len(before.run().examples)
        after.take_over_from(before)
        self._journal.store(images_left=[images, after.resets] if left else None)
        return left or waiting - len(after.run().examples)

    @property
    def step(self) -> str:
        step = str(self._journal.value("step"))
        return step if step in STEPS else "picnic"

    @property
    def beat(self) -> int:
        """How far the present step has been played."""
        return min(int(self._journal.value("beat", 0)), LAST_BEATS.get(self.step, 0))

    @cached_property
    def shortcut(self) -> Shortcut:
        return learn_shortcut(self.faces)

    @cached_property
    def packers(self) -> Job[Contest]:
        """The picnic's two models, which the first look sets training."""
        return Job(lambda progress: train_packers())

    def objective(self, projector: Projector) -> Objective:
        """SVM_OS's objective on the class's grids, or on simulated ones while there are none."""
        if trained := projector.labeller.model():
            return Objective(trained, projector.labeller.collection, projector.run().simulated)
        examples = self.projector.simulated_run().examples
        return Objective(self.faces.train(examples), self.faces.collection, len(examples))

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
        """To another beat of the present step."""
        self._journal.store(beat=min(max(self.beat + by, 0), LAST_BEATS.get(self.step, 0)))

    def reset(self, projector: Projector) -> None:
        """Back to the picnic, with no picks. The rehearsal stays."""
        projector.reset()
        self.restarts += 1
        if self.secret.grids:
            self.secret.projector.reset()
            self._journal.store(secret_set_aside=True)
        aside = self.basket or self._journal.value("basket_set_aside", [])
        self._journal.store(step="picnic", beat=0, basket=[], basket_set_aside=aside)
        if "packers" in vars(self) and self.packers.error:
            del self.packers  # so that they are trained again

    def can_bring_back(self, projector: Projector) -> bool:
        if self.step == "secret":
            return self.secret.projector.can_bring_back
        aside = any(map(self._journal.value, ("basket_set_aside", "secret_set_aside")))
        return aside or projector.can_bring_back or bool(self._images_left(projector))

    def bring_back(self, projector: Projector) -> None:
        """Undo a reset, a rehearsal or a change of images, and show the picks that come back."""
        was_reset = self._journal.value("secret_set_aside") and not self.secret.grids
        if self.step == "secret" or was_reset:
            self.secret.projector.bring_back()
        self._journal.store(secret_set_aside=False)
        if self.step == "secret":
            return
        basket = self.basket or self._journal.value("basket_set_aside", [])
        self._journal.store(basket=basket, basket_set_aside=[])
        if left := self._images_left(projector):
            self._journal.store(images=left[0], images_left=None)
        elif projector.can_bring_back:
            projector.bring_back()
        else:
            return
        self.go_to("pick")

    def _images_left(self, projector: Projector) -> list[object]:
        """The earlier choice of images, alone in a list, if no reset has come since it changed."""
        left = self._journal.value("images_left")
        return left[:1] if left and left[1] == projector.resets else []

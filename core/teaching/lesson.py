"""The guided lesson: where it has got to. Each step is a few slides, called its beats."""

import threading
from contextlib import closing
from functools import cached_property
from pathlib import Path

from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.objective import Objective
from subsetlab.core.teaching.picnic import Contest, train_packers
from subsetlab.core.teaching.projector import Projector
from subsetlab.core.teaching.secret_rule import SecretRule
from subsetlab.core.teaching.shortcut import Shortcut, learn_shortcut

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
        # Not by folder: a project that is deleted and made again has the same one.
        self._projectors: dict[Project, Projector] = {}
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
        """Whether its images were chosen. The choice goes with the file of picks, if deleted."""
        chosen = self._journal.value("images") == ascii(project.folder)
        return chosen and (project.folder / PICKS_FILE).exists()

    def projector_for(self, project: Project) -> Projector:
        """The picks of the project's images if those were chosen, or else of the drawn faces."""
        return self._projector_of(project) if self.uses_images_of(project) else self.projector

    def _projector_of(self, project: Project) -> Projector:
        with self._opening:
            if project not in self._projectors:
                path = project.folder / PICKS_FILE
                self._projectors[project] = Projector(path, project.collection, None)
            return self._projectors[project]

    def use_images(self, project: Project, own: bool) -> int:
        """Have the class pick from the project's own images, or from the drawn faces.

        Returns the number of answered grids that this sets aside. ``bring_back`` undoes it.
        """
        if own == self.uses_images_of(project):
            return 0
        before, images = self.projector_for(project), None if own else ascii(project.folder)
        after = self._projector_of(project) if own else self.projector
        self._journal.store(images=ascii(project.folder) if own else None)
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
        """Which of the present step's slides is showing, from 0."""
        return min(int(self._journal.value("beat", 0)), LAST_BEATS.get(self.step, 0))

    @cached_property
    def shortcut(self) -> Shortcut:
        return learn_shortcut(self.faces)

    @cached_property
    def packers(self) -> Job[Contest]:
        """The training of the picnic's two models, which starts when first asked for."""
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
        if step != self.step:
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

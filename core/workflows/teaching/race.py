"""SVM_OS and the set-aware learner, trained on the same simulated grids and scored on strangers."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation.protocol import simulate
from subsetlab.core.learners.live import LiveModel
from subsetlab.core.learners.predictor import Explanation, Predictor
from subsetlab.core.learners.registry import train
from subsetlab.core.types import Example, Progress
from subsetlab.core.workflows.jobs import Job
from subsetlab.core.workflows.teaching.faces import Faces, Guess, everything_f1

RIVALS = ("svmos", "setaware")
GRID_SIZE = 24
TEST_GRIDS = 60
# The set-aware learner starts afresh each time, so it is refitted only after these many grids.
REFITS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 75, 100, 150, 200, 300)
MAX_GRIDS = REFITS[-1]
MAX_SEED = 999_999


@dataclass(frozen=True)
class Standing:
    """A model, and its mean F1 on the test grids. Untrained, it picks nothing."""

    model: Predictor | None
    f1: float


Lap = dict[str, Standing]  # by rival


class Race:
    """Lap n follows n grids. The faces, the rule and the seed decide every lap."""

    def __init__(self, faces: Faces, rule: str, seed: int) -> None:
        self.faces, self.rule, self.seed = faces, FACE_RULES[rule], seed
        self.known, self.strangers = faces.split(seed)
        for_grids, for_tests = np.random.default_rng(seed).spawn(2)
        known, strangers, attributes = self.known, self.strangers, faces.attributes
        self.grids = simulate(attributes, known, self.rule, for_grids, MAX_GRIDS, GRID_SIZE)
        self.tests = simulate(attributes, strangers, self.rule, for_tests, TEST_GRIDS, GRID_SIZE)
        self.everything = everything_f1(self.tests)
        self.laps: list[Lap] = [dict.fromkeys(RIVALS, self._standing(None))]
        self.job: Job[None] | None = None
        self._svmos = LiveModel(faces.matrix, "svmos")
        self._findings: dict[Predictor, list[Explanation]] = {}
        self._wanted, self._working = 0, False
        self._lock = threading.Lock()

    @property
    def reached(self) -> int:
        return len(self.laps) - 1

    def head_for(self, lap: int) -> None:
        """Train up to this lap in the background, and no further."""
        with self._lock:
            self._wanted = min(lap, MAX_GRIDS)
            if self.reached < self._wanted and not (
                self._working and self.job and self.job.running
            ):
                self._working = True
                self.job = Job(self._work, "Training")

    def guess(self, grid: int, rival: str) -> Guess:
        """A grid, counted from 1, as predicted before it was trained on."""
        return self.faces.guess(self.laps[grid - 1][rival].model, self.grids[grid - 1])

    def findings(self, lap: int) -> list[Explanation]:
        """What the set-aware learner says it has learnt. Real people are never put in order."""
        model = self.laps[lap]["setaware"].model
        if model is None:
            return []
        if model not in self._findings:
            self._findings[model] = model.explain(self.faces.matrix, self.grids[: model.trained_on])
        found = self._findings[model]
        return found if self.faces.collection.drawn else [_unranked(one) for one in found]

    def finish(self, grids: int) -> Lap:
        """Both rivals trained on this many grids at once, without the laps in between."""
        examples = self.grids[:grids]
        models = self.faces.svmos(examples), self._set_aware(examples)
        return dict(zip(RIVALS, map(self._standing, models), strict=True))

    def _work(self, progress: Progress) -> None:
        while self._has_further_to_go():
            examples = self.grids[: len(self.laps)]
            lap = {**self.laps[-1]}
            lap["svmos"] = self._standing(self._svmos.update(dict(enumerate(examples))))
            if len(examples) in REFITS:
                lap["setaware"] = self._standing(self._set_aware(examples))
            self.laps.append(lap)

    def _has_further_to_go(self) -> bool:
        with self._lock:
            self._working = self.reached < self._wanted
            return self._working

    def _set_aware(self, examples: Sequence[Example]) -> Predictor:
        return train("setaware", self.faces.matrix, examples)

    def _standing(self, model: Predictor | None) -> Standing:
        return Standing(model, self.faces.mean_f1(model, self.tests))


def _unranked(finding: Explanation) -> Explanation:
    """Without the most and least liked, and with other examples in no order of merit."""
    groups = [] if finding.kind == "items" else finding.groups
    return finding._replace(groups=[(caption, sorted(rows)) for caption, rows in groups])


@lru_cache(maxsize=8)
def shared_race(faces: Faces, rule: str, seed: int) -> Race:
    """Laps never change, so tabs share them, and a rehearsed run replays at once."""
    return Race(faces, rule, seed)

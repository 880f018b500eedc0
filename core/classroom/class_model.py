"""One model for the whole class, from which no student can read another's picks.

An answer enters only in a batch: the same turn's answers from at least ``BATCH`` devices. If one of
them is erased or undone, the whole batch leaves for good. So any two versions of the model, across
restarts too, differ by whole batches, and comparing them singles nobody out.
"""

import logging
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from subsetlab.core.classroom.consensus import Consensus, find_consensus
from subsetlab.core.classroom.images import ClassImages
from subsetlab.core.classroom.student import METRIC, Batch, Student
from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.record import Grid
from subsetlab.core.cycle.training import Features, Task, Trainer
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.labelling.curves import Point
from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.metrics import METRICS
from subsetlab.core.types import Example, FloatArray
from subsetlab.core.workers import BACKGROUND

# Someone with four devices is still left with four others' picks, mixed.
BATCH = 8  # so also the smallest class that learns together
MAX_ANSWERS = 300  # the latest, which keeps a refit's cost level
MIN_SHARED_IMAGES = 12
_FAVOURITES, _DIFFERENCES, _COMPARED_GRIDS = 12, 4, 10
_SECONDS_BETWEEN_REFITS = 3
# One thread, so that no answer is ever put into two batches.
_REFITS = ThreadPoolExecutor(1, "class-model")


class Answered(NamedTuple):
    person: str
    grid: Grid

    @property
    def example(self) -> Example:
        return replace(self.grid.example, person=self.person)


class Scores(NamedTuple):
    """Mean set accuracy on the newest answers, before the class's model learnt from them."""

    shared: float
    own: float | None
    chance: float


class Differences(NamedTuple):
    in_common: float | None  # the share of a student's picks that the class would have made
    by_chance: float
    sizes: tuple[float, float]  # picks in a grid: the student's, and the class's
    only_mine: list[int]
    only_theirs: list[int]


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    features: Features
    tokens: frozenset[str]
    students: int
    scores: Scores | None
    agreement: float | None  # Fleiss' kappa
    favourites: tuple[int, ...]  # empty for photographs, which are never ranked
    consensus: Consensus | None  # None for features that have no words


class ClassModel:
    """Refitted in the background worker as batches fill. An erasure replaces the whole object."""

    def __init__(
        self, answers: Callable[[], list[Answered]], images: ClassImages, hints: Sequence[Hint]
    ) -> None:
        self._answers, self._images, self._hints = answers, images, hints
        self.failure = ""  # why the last refit failed, if it did
        self._fitted: Fitted | None = None
        self._running: Future[None] | None = None
        self._next_refit_at = 0.0

    def latest(self) -> Fitted | None:
        """The last model fitted, without waiting. It starts a refit if one is due."""
        idle = self._running is None or self._running.done()
        if idle and time.monotonic() >= self._next_refit_at:
            self._running = _REFITS.submit(self._refit)
        return self._fitted

    def up_to_date(self) -> Fitted | None:
        """The model of all the batches there are now, once it is fitted."""
        _REFITS.submit(self._refit).result()
        return self._fitted

    def differences(self, student: Student) -> Differences | None:
        """How their latest picks differ from the class's model's, in the same grids."""
        fitted = self.latest()
        grids = [grid for grid in student.answered_grids() if grid.trains]
        if fitted is None or not grids:
            return None
        mine: dict[int, float] = {}
        theirs: dict[int, float] = {}
        counts, ever_picked = [], set().union(*(grid.picked for grid in grids))
        for grid in grids[-_COMPARED_GRIDS:]:
            items, own = list(grid.items), grid.picked
            features = self._images.usable_features(self._images.setting, items)
            if features.kind != fitted.features.kind:
                return None
            scores = dict(zip(items, fitted.predictor.scores(features.matrix[items]), strict=True))
            shared = {item for item in items if scores[item] > 0}
            by_chance = len(own) * len(shared) / len(items)
            counts.append((len(own), len(shared), len(own & shared), by_chance))
            mine |= {item: scores[item] for item in own - shared}
            theirs |= {item: -scores[item] for item in shared - ever_picked}
        size, class_size, common, chance = np.mean(counts, axis=0).tolist()
        in_common = common / size if size else None
        ordered = (sorted(side, key=side.__getitem__)[:_DIFFERENCES] for side in (mine, theirs))
        return Differences(in_common, chance / (size or 1), (size, class_size), *ordered)

    def _refit(self) -> None:
        try:
            answers, last = self._answers(), self._fitted
            if last is None or last.tokens != {each.grid.token for each in answers}:
                self._fitted = self._fit(answers, last) if answers else None
            self.failure = ""
        except Exception as error:
            if not isinstance(error, SubsetLabError):
                logging.getLogger(__name__).exception("The class's model failed")
            self.failure = f"The class's model could not be fitted. {error}"
        self._next_refit_at = time.monotonic() + _SECONDS_BETWEEN_REFITS

    def _fit(self, answers: Sequence[Answered], last: Fitted | None) -> Fitted:
        images = self._images
        rows = sorted({item for each in answers for item in each.grid.items})
        features = images.usable_features(images.setting, rows)
        hinted = self._hints and KINDS[features.kind].text_columns
        hint = images.directions(self._hints, features.kind) if hinted else None
        predictor = _train(features, answers, hint)
        if last and last.features.kind == features.kind:
            new = [each.grid for each in answers if each.grid.token not in last.tokens]
            scores = _scores(last.predictor, features, new) if new else last.scores
        else:  # with no earlier model to score, one is fitted without the last turn
            turn = answers[-1].grid.number
            new = [each.grid for each in answers if each.grid.number == turn]
            older = answers[: -len(new)]
            scores = _scores(_train(features, older, hint), features, new) if older else None
        favourites: Sequence[int] = ()
        if images.drawn and features.ready.all():
            utility = predictor.collection_scores(features.matrix, len(answers[0].grid.items))
            favourites = np.argsort(-utility)[:_FAVOURITES].tolist()
        unreduced = images.features.ensure(features.kind, rows)
        return Fitted(
            predictor,
            features,
            tokens=frozenset(each.grid.token for each in answers),
            students=len({each.person for each in answers}),
            scores=scores,
            agreement=fleiss_kappa(answers),
            favourites=tuple(favourites),
            consensus=find_consensus(unreduced, [each.example for each in answers]),
        )


def batched_answers(students: Sequence[Student], shared_address: bool = False) -> list[Answered]:
    """The answers of the latest whole batches, by turn, after putting waiting ones into batches.

    The browsers of one device are one person, unless many people have a ``shared_address``.
    """
    given = [(each, grid) for each in students for grid in each.answered_grids() if grid.trains]
    secrets.SystemRandom().shuffle(given)  # so that nobody can tell who is in which
    waiting: dict[int, dict[str, tuple[Student, Grid]]] = defaultdict(dict)
    for student, grid in given:
        source = student.pseudonym if shared_address else student.source
        if grid.token not in student.batches and source is not None:
            waiting[grid.number][source] = student, grid
    for turn in waiting.values():
        count = len(turn) // BATCH
        for members in ([*turn.values()][start::count] for start in range(count)):
            new = Batch(secrets.token_hex(6), len(members))
            for student, grid in members:
                student.join_batch(grid.token, new)
    batches = defaultdict(list)
    for student, grid in sorted(given, key=lambda each: each[0].identity.joined_at):
        if batch := student.batches.get(grid.token):
            batches[grid.number, batch].append(Answered(student.pseudonym, grid))
    latest: list[Answered] = []
    for (_, batch), answers in sorted(batches.items(), reverse=True):
        if len(answers) == batch.size and len(latest) < MAX_ANSWERS:
            latest[:0] = answers
    return latest


def fleiss_kappa(answers: Sequence[Answered]) -> float | None:
    """Agreement beyond chance on the images that several saw; None where it cannot be told."""
    verdicts = {
        (i, each.person): i in each.grid.picked for each in answers for i in each.grid.items
    }
    seen = Counter(item for item, _ in verdicts)
    picked = Counter(item for (item, _), verdict in verdicts.items() if verdict)
    shared = [(count, picked[item]) for item, count in seen.items() if count > 1]
    if len(shared) < MIN_SHARED_IMAGES:
        return None
    n, k = np.array(shared).T
    share = k.sum() / n.sum()
    disagreement = (k * (n - k) / (n - 1)).sum() / n.sum()
    return float(1 - disagreement / (share * (1 - share))) if 0 < share < 1 else None


def _train(features: Features, answers: Sequence[Answered], hint: FloatArray | None) -> Predictor:
    """The model of these answers. The worker keeps none of it, so no erasure need reach it."""
    examples = {each.grid.token: each.example for each in answers}
    trainer = Trainer(BACKGROUND)
    task = Task(registry.LEARNERS[registry.DEFAULT], None, features.kind)
    try:
        return trainer.fit(task, features, examples, hint=hint)
    finally:
        trainer.forget()


def _scores(predictor: Predictor, features: Features, grids: Sequence[Grid]) -> Scores | None:
    def picks(grid: Grid) -> list[int]:
        items = list(grid.items)
        return [items[at] for at in predictor.predict(features.matrix[items])]

    points = [point for point in map(Point, grids) if not point.assisted]
    if not points:
        return None
    return Scores(
        fmean(METRICS[METRIC](point.grid.picked, picks(point.grid)) for point in points),
        fmean(point.score(METRIC) for point in points) if all(p.scored for p in points) else None,
        fmean(point.chance(METRIC) for point in points),
    )

"""What the lecturer's board may show. Nothing here puts students or photographs in rank order."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from subsetlab.core.classroom.class_model import MIN_SHARED_IMAGES
from subsetlab.core.classroom.student import Score, Student
from subsetlab.core.cycle.record import Grid
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.errors import AccessError
from subsetlab.core.labelling.curves import rolling

SMOOTHED_OVER = 3
AGREEMENT = 0.4  # Cohen's kappa
_SHARED_PICKS = 8
_DEGREES = (
    (0.05, "no more than chance"),
    (0.2, "a little"),
    (0.4, "in part"),
    (0.7, "a good deal"),
    (float("inf"), "almost fully"),
)

# A rule is only a sentence for a student to follow, so the lecturer may write others.
SUGGESTED_RULES = (
    "Wearing sunglasses.",
    "Smiling.",
    "Looking up.",
    "Turned to one side.",
    *(rule.description for rule in FACE_RULES.values()),
)


@dataclass(frozen=True)
class Card:
    pseudonym: str
    present: bool
    grids: int
    curve: list[float]  # a point for each grid that tested a prediction
    chance: list[float]
    rule: str


class ClassCurve(NamedTuple):
    mean: list[float]
    low: list[float]  # one standard error away
    high: list[float]
    chance: list[float]


def cards(students: Sequence[Student]) -> list[Card]:
    found = []
    for student in students:
        scores, rule = student.scores(), student.enrolment.rule
        found.append(Card(student.pseudonym, student.present, len(scores), *smoothed(scores), rule))
    return found


def better_than_guessing(students: Sequence[Student]) -> str:
    better = sum(student.verdict().better for student in students)
    return f"Clearly better than guessing so far: {better} of {len(students)} models."


def sharing_an_address(students: Sequence[Student]) -> int:
    """The number of students whose network address is also another's."""
    sources = Counter(student.source for student in students if student.source is not None)
    return sum(count for count in sources.values() if count > 1)


def progress(students: Sequence[Student]) -> dict[str, int]:
    """How many of a study's participants are how far along."""
    counts = dict.fromkeys(("finished", "answering now", "paused or gone"), 0)
    for student in students:
        with suppress(AccessError):  # erased just now
            if (stage := student.stage()) == "end":
                counts["finished"] += 1
            elif stage != "consent":
                counts["answering now" if student.present else "paused or gone"] += 1
    return counts


def agreement_in_words(kappa: float) -> str:
    degree = next(words for below, words in _DEGREES if kappa < below)
    return f"The room agrees {degree}: κ = {kappa:.2f}, from 0 for chance to 1 for unanimity."


def smoothed(scores: Sequence[Score | None]) -> tuple[list[float], list[float]]:
    """The rolling means of the predictions' scores, and of guessing's."""
    known = [score for score in scores if score]
    match, chance = ([score[part] for score in known] for part in (0, 1))
    return rolling(match, SMOOTHED_OVER)[0].tolist(), rolling(chance, SMOOTHED_OVER)[0].tolist()


def class_curve(shown: Sequence[Card]) -> ClassCurve:
    """The mean at each step, for as far as half of those who have started have got."""
    started = [card for card in shown if card.curve]
    curves = pd.DataFrame([pd.Series(card.curve) for card in started])
    curves = curves.loc[:, 2 * curves.count() >= len(started)]
    mean, error = curves.mean(), curves.sem().fillna(0)
    chance = pd.DataFrame([pd.Series(card.chance) for card in started])[curves.columns].mean()
    return ClassCurve(*(line.tolist() for line in (mean, mean - error, mean + error, chance)))


def shared_picks(students: Sequence[Student]) -> dict[str, list[int]]:
    """The latest picks of the students who have opted in to showing them."""
    shared = {}
    for student in students:
        if student.sharing.picks:
            picks = (
                item for grid in student.answered_grids()[::-1] for item in sorted(grid.picked)
            )
            shared[student.pseudonym] = list(dict.fromkeys(picks))[:_SHARED_PICKS]
    return shared


def agreements(students: Sequence[Student]) -> dict[str, list[str]]:
    """For each student who has opted in, the others who have and agree, alphabetically."""
    verdicts = {
        student.pseudonym: _verdicts(student.answered_grids())
        for student in students
        if student.sharing.agreement
    }
    agreeing: dict[str, list[str]] = {name: [] for name in verdicts}
    for one, other in combinations(sorted(verdicts), 2):
        if (kappa(verdicts[one], verdicts[other]) or 0) >= AGREEMENT:
            agreeing[one].append(other)
            agreeing[other].append(one)
    return agreeing


def kappa(one: dict[int, bool], other: dict[int, bool]) -> float | None:
    """Agreement beyond chance on the images that both saw; None where it cannot be told."""
    shared = one.keys() & other.keys()
    if len(shared) < MIN_SHARED_IMAGES:
        return None
    first, second = (sum(side[item] for item in shared) / len(shared) for side in (one, other))
    chance = first * second + (1 - first) * (1 - second)
    observed = sum(one[item] == other[item] for item in shared) / len(shared)
    return (observed - chance) / (1 - chance) if chance < 1 else None


def _verdicts(grids: Sequence[Grid]) -> dict[int, bool]:
    return {item: item in grid.picked for grid in grids for item in grid.items}

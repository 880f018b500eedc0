"""What the lecturer's board may show. Nothing here puts students or photographs in rank order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from statistics import fmean

from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.storage.grids import Grid
from subsetlab.core.workflows.classroom.seat import Seat

SMOOTHED_OVER = 3
MIN_SHARED_IMAGES = 12
AGREEMENT = 0.4  # Cohen's kappa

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
    curve: list[float]
    rule: str


def cards(seats: Sequence[Seat]) -> list[Card]:
    found = []
    for seat in seats:
        scores, rule = seat.scores(), seat.labeller.enrolment.rule
        found.append(Card(seat.pseudonym, seat.present, len(scores), smoothed(scores), rule))
    return found


def smoothed(scores: Sequence[float | None]) -> list[float]:
    known = [score for score in scores if score is not None]
    spans = (known[max(0, end - SMOOTHED_OVER) : end] for end in range(1, len(known) + 1))
    return [sum(span) / len(span) for span in spans]


def class_curve(shown: Sequence[Card]) -> list[float]:
    """The mean at each grid, for as far as half of those who have started have got."""
    curves = [card.curve for card in shown if card.curve]
    steps = ([score for score in step if score is not None] for step in zip_longest(*curves))
    return [fmean(step) for step in steps if 2 * len(step) >= len(curves)]


def shared_picks(seats: Sequence[Seat], most: int = 8) -> dict[str, list[int]]:
    """The latest picks of the students who have opted in to showing them."""
    shared = {}
    for seat in seats:
        if seat.sharing.picks:
            picks = (item for grid in seat.recent()[::-1] for item in sorted(grid.picked))
            shared[seat.pseudonym] = list(dict.fromkeys(picks))[:most]
    return shared


def agreements(seats: Sequence[Seat]) -> dict[str, list[str]]:
    """For each student who has opted in, the others who have and agree, alphabetically."""
    verdicts = {
        seat.pseudonym: _verdicts(seat.recent()) for seat in seats if seat.sharing.agreement
    }
    agreeing: dict[str, list[str]] = {name: [] for name in verdicts}
    for one, other in combinations(sorted(verdicts), 2):
        if (
            measured := kappa(verdicts[one], verdicts[other])
        ) is not None and measured >= AGREEMENT:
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
    return {item: item in grid.picked for grid in grids for item in grid.deal.items}

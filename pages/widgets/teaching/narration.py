"""What to say at each beat of the cutting plane."""

from typing import NamedTuple

from subsetlab.core.teaching.walkthrough import EPSILON, Beat, Step, Walk
from subsetlab.core.wording import counted
from subsetlab.pages.widgets.teaching.drawings import SET_NAMES


class Narration(NamedTuple):
    title: str
    words: str
    formula: str = ""


def of_toy(walk: Walk, beat: Beat) -> Narration:
    if beat.step and beat.kind == "found":
        return _found(f"The most violated subset of {SET_NAMES[beat.step.example]}", beat.step)
    if (step := beat.step) and beat.kind == "satisfied":
        return Narration(
            f"Set {SET_NAMES[step.example]} needs no new constraint",
            "Even its worst rival is covered by the slack ξ that this set already pays, to within "
            "ε. The weights stay as they are.",
            f"H = {abs(step.violation):.2f} ≤ ξ + ε = {abs(step.slack):.2f} + {EPSILON}",
        )
    if beat.kind == "start":
        return Narration(
            "Three sets, and no boundary",
            "Someone picked from the sets A, B and C. Each pick must outscore every other subset "
            f"of its set: {_rivals(walk)} rivals in all. SVM_OS looks only for the worst.",
            "score(subset) = w·φ(set, subset)",
        )
    return _later(walk, beat)


def of_last_grid(walk: Walk, beat: Beat) -> Narration:
    if beat.step and beat.kind == "found":
        first = len(beat.bounds) == 1
        title = "This is the constraint your click added" if first else "Another rival gets through"
        return _found(title, beat.step)
    if beat.kind == "start":
        return Narration(
            "Before your click",
            "The stars are what SVM_OS makes of this grid from the other grids alone. Your pick "
            f"must outscore all {_rivals(walk)} other subsets of it.",
        )
    if not walk.constraints:
        return Narration(
            "Your click added no constraint",
            f"Your pick already outscored every other subset by its loss, to within {EPSILON}. "
            "The model had nothing to learn from this grid.",
        )
    return _later(walk, beat)


def _later(walk: Walk, beat: Beat) -> Narration:
    if step := beat.step:
        lead = float(step.normal @ beat.weights)
        short = step.loss - lead
        outcome = "That is enough" if short < 0.005 else f"The slack ξ pays the other {short:.2f}"
        return Narration(
            f"Constraint {len(beat.bounds) - 1} moves the boundary",
            f"The weights are solved again, and now the pick {_lead(lead)}. {outcome}.",
            _constraint(step),
        )
    added = counted(walk.constraints, "constraint")
    if walk.cut_short:
        return Narration(f"And so on, after {added}", "The real solver goes on until none is left.")
    return Narration(
        "No rival is left",
        f"{added} stood in for {_rivals(walk)}: no other subset is violated by more than "
        f"{EPSILON} beyond the slack, so the search stops.",
    )


def _found(title: str, step: Step) -> Narration:
    return Narration(
        title,
        "The changes marked in red make a rival subset. The pick must outscore it by its loss, "
        f"{step.loss:.2f}, but {_lead(step.loss - step.violation)}.",
        _constraint(step),
    )


def _lead(lead: float) -> str:
    if abs(lead) < 0.005:
        return "ties with it"
    return f"leads by {lead:.2f}" if lead > 0 else f"trails by {-lead:.2f}"


def _constraint(step: Step) -> str:
    return f"score(pick) ≥ score(rival) + {step.loss:.2f} − ξ"


def _rivals(walk: Walk) -> str:
    return f"{sum(2 ** len(mask) - 1 for mask in walk.masks):,}"

"""A random audit of the labels that the model gave, and what may be claimed from it.

The sample and the model's labels are fixed before the first answer, so the number of mistakes in
the sample is hypergeometric. The test is the one for random samples in Callaghan and
Müller-Hansen (2020), with any wrong label in place of a missed document.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from subsetlab.core import lazy
from subsetlab.core.cycle.record import Grid
from subsetlab.core.labelling.history import given_labels
from subsetlab.core.projects.grid_format import checksum, to_json
from subsetlab.core.projects.journal import Journal
from subsetlab.core.wording import counted

Goal = Literal["recall", "accuracy"]
GOALS: dict[Goal, str] = {
    "recall": "95% of the matches are found",
    "accuracy": "99% of the labels are right",
}
CONFIDENCES = (90, 95, 99)  # per cent


class Plan(NamedTuple):
    """What is fixed when an audit starts."""

    sample: list[int]
    predicted: list[int]  # those of the sample that the model called matches
    by_person: int  # the number of images that a person had labelled
    by_model: int  # the number that the sample was drawn from
    matches: int  # the number labelled as matches, by either
    confidence: int  # per cent
    after: int  # the id of the last grid before the audit
    basis: int  # a checksum of all that the model's labels followed from


class Claim(NamedTuple):
    """Bounds that hold together, at the audit's confidence, once its mistakes are corrected."""

    most_wrong: int
    accuracy: float
    recall: float


@dataclass(frozen=True)
class Audit:
    plan: Plan
    number: int  # among this question's audits, from 1
    grids: list[Grid]  # its own, answered
    current: bool  # whether the model's labels are still those that were audited
    stopped: bool

    @property
    def waiting(self) -> list[int]:
        done = {item for grid in self.grids for item in grid.items}
        return [item for item in self.plan.sample if item not in done]

    @property
    def running(self) -> bool:
        return self.current and not self.stopped and bool(self.waiting)

    @property
    def holds(self) -> bool:
        """Whether it is finished, and its claim is about the labels as they are now."""
        return self.current and not self.waiting

    @property
    def mistakes(self) -> int:
        picked = {item for grid in self.grids for item in grid.picked}
        return len(picked.symmetric_difference(self.plan.predicted))

    def claim(self) -> Claim:
        """Only for a finished audit."""
        plan, found = self.plan, len({item for grid in self.grids for item in grid.picked})
        wrong = most_wrong(plan.by_model, len(plan.sample), self.mistakes, plan.confidence)
        wrong -= self.mistakes
        matches = plan.matches - len(plan.predicted) + found
        # Recall is least when every wrong label is a missed match, if there are fewer of those
        # than matches. Otherwise they may include every match.
        recall = matches / (matches + wrong) if matches > wrong else float(not wrong)
        return Claim(wrong, 1 - wrong / (plan.by_person + plan.by_model), recall)

    def sentence(self) -> str:
        """The finished audit, for a methods section."""
        plan, claim = self.plan, self.claim()
        recall = f" and {_at_least(claim.recall)} of the matches were found"
        return (
            f"Of {counted(plan.by_person + plan.by_model, 'image')}, a person labelled "
            f"{plan.by_person:,} and a model {plan.by_model:,}. The person then checked a random "
            f"sample of {len(plan.sample):,} of the model's labels, without seeing them, and "
            f"corrected {self.mistakes:,}{f' (audit {self.number})' * (self.number > 1)}. "
            f"Taking the person's labels as true, with {plan.confidence}% confidence "
            f"{_at_least(claim.accuracy)} of the labels are right{recall * (claim.recall > 0)} "
            "(hypergeometric test; Callaghan and Müller-Hansen, 2020)."
        )


def most_wrong(population: int, sample: int, mistakes: int, confidence: int) -> int:
    """The largest number of wrong labels in the population that the sample does not rule out."""
    possible = range(mistakes, population - sample + mistakes + 1)
    first_ruled_out = bisect_left(
        possible,
        True,
        key=lambda wrong: _ruled_out(population, wrong, sample, mistakes, confidence),
    )
    return possible[first_ruled_out - 1]


def sample_size(goal: Goal, by_person: int, by_model: int, matches: int, confidence: int) -> int:
    """The fewest of the model's labels that, all found right, establish the goal."""
    allowed = matches * 100 // 95 - matches if goal == "recall" else (by_person + by_model) // 100
    if allowed >= by_model:
        return 0
    return bisect_left(
        range(by_model), True, 1, key=lambda n: _ruled_out(by_model, allowed + 1, n, 0, confidence)
    )


def basis(grids: Sequence[Grid], conditions: object) -> int:
    """Changes with any label of these grids, and with ``conditions``, which JSON can hold."""
    labels = sorted((item, given.match) for item, given in given_labels(grids).items())
    return checksum(to_json([labels, conditions]))


def latest_audit(journal: Journal, conditions: Callable[[], object]) -> Audit | None:
    """``conditions`` returns what the model's labels depend on, besides the person's."""
    if not (events := journal.events("audit")):
        return None
    plan = Plan(**events[-1].detail)
    sample, answered = set(plan.sample), journal.answered()
    own = {
        grid.id: grid
        for grid in answered
        if grid.id > plan.after and grid.shown.sampler == "audit" and sample.issuperset(grid.items)
    }
    current = plan.basis == basis([grid for grid in answered if grid.id not in own], conditions())
    stopped = any(event.detail["audit"] == len(events) for event in journal.events("audit stopped"))
    return Audit(plan, len(events), list(own.values()), current, stopped)


def _ruled_out(population: int, wrong: int, sample: int, mistakes: int, confidence: int) -> bool:
    p_value = lazy.load("scipy.stats").hypergeom.cdf(mistakes, population, wrong, sample)
    return bool(p_value < 1 - confidence / 100)


def _at_least(share: float) -> str:
    """Rounded down, as a lower bound must be."""
    return "all" if share == 1 else f"at least {int(share * 1000 + 1e-9) / 10:g}%"

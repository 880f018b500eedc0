"""The distribution of the picked subset, and how it is fitted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.automatic.showings import Showings, item_keys
from subsetlab.core.learners.automatic.sizes import (
    SizeRule,
    fit_level,
    fit_size_rules,
    inclusion_chances,
    log_polynomials,
)
from subsetlab.core.learners.automatic.utility import (
    PROBIT_TO_LOGIT,
    FittedUtility,
    Utility,
    fit_utility,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray


class Forecast(NamedTuple):
    chances: FloatArray
    scores: FloatArray
    chosen: IndexArray


@dataclass(frozen=True)
class Model:
    utilities: tuple[Utility, ...]
    people: tuple[str, ...]
    variance: float
    novelty: float
    personal: FloatArray
    size_rules: tuple[SizeRule, ...]

    def row(self, person: str | None) -> int:
        return self.people.index(person) + 1 if person in self.people else 0

    def utility(self, items: FloatArray, person: str | None) -> FloatArray:
        return np.sum([part.of(items, self.row(person)) for part in self.utilities], axis=0)

    def forecast(
        self, items: FloatArray, size: int | None, given: BoolArray, person: str | None
    ) -> Forecast:
        row = self.row(person)
        new = np.isin(item_keys(items), self.utilities[0].basis.keys, invert=True).mean()
        log_odds = (
            PROBIT_TO_LOGIT
            * self.utility(items, person)
            / np.sqrt(1 + self.variance + new * self.novelty)
        )
        free, taken = np.flatnonzero(~given), int(given.sum())
        free = free[np.argsort(-log_odds[free], kind="stable")]
        polynomials = log_polynomials(log_odds[free])
        more = np.arange(len(free) + 1)
        if size is None:
            of_size = np.exp(self.size_rules[row].log_chances(log_odds, polynomials, taken))
        else:
            of_size = 1.0 * (more == np.clip(size - taken, 0, len(free)))
        joint = of_size[:, None] * inclusion_chances(log_odds[free], polynomials)
        chances = np.ones(len(items))
        chances[free] = np.clip(joint.sum(axis=0), 0, 1)
        hits = taken * of_size[:, None] + np.pad(joint.cumsum(axis=1), ((0, 0), (1, 0)))
        larger = taken + np.maximum.outer(more, more)
        accuracy = np.where(larger > 0, hits / np.maximum(larger, 1), of_size[0]).sum(axis=0)
        count = accuracy.argmax() if size is None else of_size.argmax()
        return Forecast(chances, log_odds, np.append(np.flatnonzero(given), free[:count]))


def personalise(model: Model, showings: Showings) -> Model:
    """A model of one more person, with the shared taste held fixed."""
    fit = fit_utility(showings, model.utility(showings.items, None), model.personal)
    utilities = (*model.utilities, fit.utility)
    return replace(model, utilities=utilities, people=(), size_rules=_rules(fit, showings)[:1])


def _rules(fit: FittedUtility, showings: Showings) -> tuple[SizeRule, ...]:
    held_out = PROBIT_TO_LOGIT * fit.held_out / np.sqrt(1 + fit.variance)
    held_out += fit_level(held_out, showings.picked)
    return tuple(fit_size_rules(showings.split(held_out), showings.counts, showings.person))


def fit_model(showings: Showings) -> Model:
    fit = fit_utility(showings)
    names = showings.people if len(showings.people) > 1 else ()
    return Model(
        (fit.utility,), names, fit.variance, fit.novelty, fit.personal, _rules(fit, showings)
    )

"""The distribution of the picked subset, and how it is fitted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.automatic import terms
from subsetlab.core.learners.automatic.posterior import Prior, fit_posterior
from subsetlab.core.learners.automatic.showings import Showings, item_keys
from subsetlab.core.learners.automatic.sizes import (
    SizeRule,
    fit_size_rules,
    inclusion_chances,
    log_polynomials,
)
from subsetlab.core.learners.automatic.terms import Scaling, Smooth, fit_scaling, fit_smooth
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

PROBIT_TO_LOGIT = 1.7
USUAL, STRENGTH = 1.0, 2.0


class Forecast(NamedTuple):
    chances: FloatArray
    scores: FloatArray
    chosen: IndexArray


@dataclass(frozen=True)
class Model:
    scaling: Scaling
    smooth: Smooth
    people: tuple[str, ...]
    weights: FloatArray  # a row for anyone, then one for each person
    root: FloatArray
    personal_variances: FloatArray
    size_rules: tuple[SizeRule, ...]

    def row(self, person: str | None) -> int:
        return self.people.index(person) + 1 if person in self.people else 0

    def design(self, items: FloatArray) -> FloatArray:
        columns = self.smooth.columns(self.scaling.apply(items), item_keys(items))
        return np.column_stack([columns, np.ones(len(items))])

    def utility(self, items: FloatArray, person: str | None) -> FloatArray:
        return self.design(items) @ self.weights[self.row(person)]

    def forecast(
        self, items: FloatArray, size: int | None, given: BoolArray, person: str | None
    ) -> Forecast:
        design, row = self.design(items), self.row(person)
        variance = ((design @ self.root.T) ** 2).sum(axis=1).mean()
        log_odds = PROBIT_TO_LOGIT * design @ self.weights[row] / np.sqrt(1 + variance)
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
    design, scale = model.design(showings.items), np.sqrt(model.personal_variances)
    axes, reduced = np.linalg.qr((design * scale).T)
    prior = Prior(np.ones((1, len(reduced))), np.ones(1), np.full(1, 1e9), np.ones(1))
    known = (design @ model.weights[0])[showings.rows]
    fit = fit_posterior(
        reduced.T[showings.rows], showings.picked, showings.owner, [], prior, prior, known
    )
    spread = np.sqrt(1 + showings.set_means(fit.held_out_variance))[showings.owner]
    held_out = showings.split(PROBIT_TO_LOGIT * fit.held_out / spread)
    rules = fit_size_rules(held_out, showings.counts, showings.person)
    weights = model.weights[:1] + scale * (axes @ fit.weights)
    return replace(model, people=(), weights=weights, size_rules=(rules[0],))


def fit_model(showings: Showings) -> Model:
    scaling = fit_scaling(showings.items)
    points = scaling.apply(showings.items)
    smooth = fit_smooth(showings, points)
    design = np.column_stack([smooth.columns(points, showings.keys), np.ones(len(points))])
    loadings = np.zeros((2, design.shape[1]))
    loadings[0, :-1], loadings[1, -1] = smooth.values + terms.ITEM, 1
    usual, strength = np.array([USUAL, 2.0]), np.array([STRENGTH, 2.0])
    prior = Prior(loadings, usual, strength, usual)
    people = showings.by_person() if len(showings.people) > 1 else []
    personal = Prior(loadings, usual / 2, strength, usual / 2)
    fit = fit_posterior(
        design[showings.rows], showings.picked, showings.owner, people, prior, personal
    )
    spread = np.sqrt(1 + showings.set_means(fit.held_out_variance))[showings.owner]
    held_out = showings.split(PROBIT_TO_LOGIT * fit.held_out / spread)
    rules = fit_size_rules(held_out, showings.counts, showings.person)
    weights = np.vstack([fit.weights, fit.weights + fit.personal])
    own = fit.personal_prior.of_weights
    names = showings.people if people else ()
    return Model(scaling, smooth, names, weights, fit.root, own, tuple(rules[: len(weights)]))

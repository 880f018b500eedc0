"""How an item's worth depends on what else is shown."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from subsetlab.core.learners.setaware.branches import Branching, fit_branchings
from subsetlab.core.learners.setaware.choices import best_first, clearly_positive
from subsetlab.core.learners.setaware.relations import REACHES
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import fit_scorer
from subsetlab.core.learners.setaware.space import squared_distances
from subsetlab.core.types import FloatArray

USUAL_ITEMS = 200
SURE = 1e-4  # no chance is taken to be nearer 0 or 1


@dataclass(frozen=True)
class Standing:
    """Where an item stands in its set: how typical it is, and whether another beats it outright."""

    usual: FloatArray  # training items, to tell what is typical of this set from any set
    better: FloatArray  # for each feature: 1 if more is better, -1 if less is, 0 if neither

    def columns(self, coordinates: FloatArray) -> FloatArray:
        count = len(coordinates)
        others = (coordinates.sum(axis=0) - coordinates) / max(count - 1, 1)
        here = squared_distances(coordinates, coordinates) + np.diag(np.full(count, np.inf))
        anywhere = squared_distances(coordinates, self.usual)
        company = [
            np.exp(-here / reach).sum(axis=1) / max(count - 1, 1)
            - np.exp(-anywhere / reach).mean(axis=1)
            for reach in REACHES[-2:]
        ]
        no_worse, ahead = np.ones((count, count), bool), np.zeros((count, count), bool)
        for merit in (coordinates * self.better).T[self.better != 0]:
            no_worse &= merit >= merit[:, None]
            ahead |= merit > merit[:, None]
        dominated = (no_worse & ahead).any(axis=1)
        return np.column_stack([(coordinates * others).sum(axis=1), *company, dominated])


def fit_standing(sample: Sample) -> Standing:
    better = np.zeros(sample.items.shape[1])
    if not sample.space.wide:
        surprise = sample.picked - sample.set_means(sample.picked * 1.0)[sample.owner]
        pulls = surprise[:, None] * sample.items[sample.rows]
        clear = np.abs(pulls.sum(axis=0)) > 3 * np.linalg.norm(pulls, axis=0)
        # On one feature alone, to be undominated is only to be the best.
        better = np.sign(pulls.sum(axis=0)) * clear * (clear.sum() > 1)
    return Standing(sample.items[sample.rng().permutation(len(sample.items))[:USUAL_ITEMS]], better)


def fit_branches(
    sample: Sample, chances: FloatArray, hits: FloatArray
) -> tuple[Branching, FloatArray] | None:
    """Several tastes, of which the set decides, and their held-out log-odds; or None.

    They must beat one taste's held-out ``chances``, and keep its ``hits`` when told the size.
    """
    best = None
    for candidate in fit_branchings(sample, fit_scorer(sample, sample.picked)):
        assert isinstance(candidate.chooser, Branching) and candidate.chances is not None
        gains = (chances - sample.picked) ** 2 - (candidate.chances - sample.picked) ** 2
        losses = hits - hits_at_size(sample, candidate.chances)
        if clearly_positive(sample.set_means(gains), 0) and not clearly_positive(losses, 0):
            chances = candidate.chances
            best = candidate.chooser, as_log_odds(chances)
    return best


def hits_at_size(sample: Sample, scores: FloatArray) -> FloatArray:
    """In each set, how many picks are among as many items of the highest scores."""
    sets = zip(sample.split(sample.picked), sample.split(scores), strict=True)
    return np.array([mask[best_first(own)[: mask.sum()]].sum() for mask, own in sets], float)


def as_log_odds(chances: FloatArray) -> FloatArray:
    return logit(np.clip(chances, SURE, 1 - SURE))

"""A mixture of experts: several item scorers, and a gate that chooses one for each set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from subsetlab.core.learners.set_terms.features import expanded, k_means, whiten
from subsetlab.core.learners.set_terms.gates import Gate, fit_gate
from subsetlab.core.learners.set_terms.sample import Sample, clearly_positive
from subsetlab.core.learners.set_terms.scorers import (
    Detector,
    FittedScorer,
    as_detector,
    fit_scorer,
)
from subsetlab.core.types import FloatArray, IndexArray

MAX_BRANCHES = 4
MIN_SETS = 3  # in a branch
MIN_GAIN = 0.08  # the share of the held-out loss that another branch has to remove


@dataclass(frozen=True)
class Mixture:
    experts: tuple[Detector, ...]
    gate: Gate

    def item_probabilities(self, coordinates: FloatArray) -> FloatArray:
        """(branches, items): the probability that each item is picked if that branch applies."""
        return expit([expert.log_odds(coordinates) for expert in self.experts])


class FittedMixture(NamedTuple):
    mixture: Mixture
    held_out: list[tuple[FloatArray, FloatArray]]  # each set's branch and item probabilities

    @property
    def probabilities(self) -> FloatArray:
        """The held-out probability that each observation is picked."""
        return np.concatenate([branches @ items for branches, items in self.held_out])


def fit_mixtures(sample: Sample, alone: FittedScorer) -> Iterator[FittedMixture]:
    """Mixtures that beat the scorer ``alone``: on items as they are, then centred in their sets."""
    yield from _mixtures(sample, sample, alone, _pick_directions(sample))
    if centred := sample.centred():
        # Sets whose means differ were grouped above by those means as much as by their picks.
        yield from _mixtures(sample, sample, alone, _contrasts(centred))
        within = fit_scorer(centred, centred.picked)
        yield from _mixtures(sample, centred, within, _pick_directions(centred))


def _mixtures(
    sample: Sample, view: Sample, alone: FittedScorer, directions: FloatArray
) -> Iterator[FittedMixture]:
    """Two branches, then more, for as long as the picks fall into clearly different kinds.

    The gate sees ``sample``; the experts see ``view``. The sets start grouped by ``directions``.
    """
    before = _losses(view, [alone])[:, 0]
    for count in range(2, min(MAX_BRANCHES, sample.n_sets // MIN_SETS) + 1):
        branches = k_means(directions, count, sample.rng(), starts=8)
        found = _fit_experts(view, branches, before) if branches.max() + 1 == count else None
        if found is None:
            return
        branches, scorers, before = found
        experts = []
        for branch, scorer in enumerate(scorers):
            expert = as_detector(view, scorer, view.picked, (branches == branch)[view.set_index])
            detector = replace(expert.detector, centred=view is not sample)
            experts.append(expert._replace(detector=detector))
        gate = fit_gate(sample, branches, experts)
        items = [expit(one.T) for one in sample.split(np.array([e.held_out for e in experts]).T)]
        mixture = Mixture(tuple(expert.detector for expert in experts), gate.gate)
        yield FittedMixture(mixture, list(zip(np.exp(gate.held_out), items, strict=True)))


def _pick_directions(sample: Sample) -> FloatArray:
    """For each set, the least-squares scorer of its picks, in whitened coordinates."""
    items = expanded(sample.items, sample.expansions[-1] if sample.expansions else None)
    leading = int(np.clip(len(sample.rows) // 12, 16, 128))
    items = np.column_stack([whiten(items[:, :160], leading), np.ones(len(items))])
    residuals = (sample.picked - sample.picked.mean()) / sample.sizes[sample.set_index]
    entries = (residuals, (sample.set_index, sample.rows))
    directions = sparse.csr_array(entries, shape=sample.averaging.shape) @ items
    directions -= directions.mean(axis=0)
    return directions @ np.linalg.svd(directions, full_matrices=False)[2][:MAX_BRANCHES].T


def _contrasts(centred: Sample) -> FloatArray:
    """For each set, the direction in which its picks differ from it, however many they are."""
    sums = np.add.reduceat(centred.items * centred.picked[:, None], centred.bounds[:-1])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)


def _losses(sample: Sample, experts: list[FittedScorer]) -> FloatArray:
    """The held-out loss of each set's picks under each expert."""
    signs = np.where(sample.picked, 1, -1)
    losses = np.column_stack([np.logaddexp(0, -signs * expert.held_out) for expert in experts])
    return np.add.reduceat(losses, sample.bounds[:-1])


def _fit_experts(
    sample: Sample, branches: IndexArray, before: FloatArray
) -> tuple[IndexArray, list[FittedScorer], FloatArray] | None:
    """Alternate between fitting experts and moving each set to the expert that explains it."""
    count = branches.max() + 1
    for round_ in range(3):
        members = np.bincount(branches, minlength=count)
        if members.min() < MIN_SETS:
            return None
        experts = [
            fit_scorer(
                sample, sample.picked, (branches == branch)[sample.set_index], two_level=True
            )
            for branch in range(count)
        ]
        costs = _losses(sample, experts) - np.log(members / members.sum())
        losses, moved = -np.logaddexp.reduce(-costs, axis=1), costs.argmin(axis=1)
        settled = round_ == 2 or (moved != branches).mean() < 0.01
        if not settled and round_ == 0 and losses.sum() < before.sum():
            branches = moved
            continue
        if not clearly_positive(before - losses, MIN_GAIN * before.mean()):
            return None
        branches = moved
        if settled:
            break
    return (branches, experts, losses) if len(np.unique(branches)) == count else None

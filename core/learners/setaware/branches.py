"""Context: several item scorers, and a gate that says which of them a set calls for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from subsetlab.core.learners.setaware.choices import Candidate, best_first, clearly_positive, signed
from subsetlab.core.learners.setaware.curves import with_curves
from subsetlab.core.learners.setaware.gating import Gate, fit_gate
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.scorers import Detector, FittedScorer, as_detector, fit_scorer
from subsetlab.core.learners.setaware.sizes import SizeRule, counts_are_steady, fit_size_rule
from subsetlab.core.learners.setaware.space import k_means, whiten
from subsetlab.core.types import FloatArray, IndexArray

MOST_BRANCHES = 4
FEWEST_SETS = 3  # in a branch
MUST_GAIN = 0.08  # the share of the held-out loss that another branch has to remove


@dataclass(frozen=True)
class Branching:
    experts: tuple[Detector, ...]
    gate: Gate
    size_rule: SizeRule | None  # without one, the size that is best for expected F1

    def item_chances(self, coordinates: FloatArray) -> FloatArray:
        """One row per branch: the chance that each item is picked if that branch applies."""
        return expit([expert.log_odds(coordinates) for expert in self.experts])

    def scores(self, coordinates: FloatArray, size: int | None = None) -> FloatArray:
        return self.decide(self.gate.chances(coordinates), self.item_chances(coordinates), size)

    def decide(self, branches: FloatArray, items: FloatArray, size: int | None) -> FloatArray:
        chances = branches @ items
        order = best_first(chances)
        if size is None and self.size_rule:
            size = self.size_rule.count(chances[order])
        elif size is None:
            size = int(expected_f1(branches, items[:, order]).argmax())
        return signed(chances, order[:size])


def expected_f1(branches: FloatArray, items: FloatArray) -> FloatArray:
    """Approximately, for picking the first 0, 1, 2... items.

    When the gate is unsure this peaks at a size that covers several branches: it hedges.
    """
    totals = items.sum(axis=1)
    # The expected size of the true subset, given that it holds one of the items.
    true_sizes = totals + 1 - (items**2).sum(axis=1) / np.maximum(totals, 1e-12)
    taken = np.arange(1, items.shape[1] + 1)
    scores = 2 * np.cumsum(items, axis=1) / (taken + true_sizes[:, None])
    return branches @ np.column_stack([np.prod(1 - items, axis=1), scores])


def fit_branchings(sample: Sample, alone: FittedScorer) -> Iterator[Candidate]:
    """With experts that judge items as they are, then with experts that compare within sets."""
    yield from _branchings(sample, sample, alone, _signatures(sample))
    if centred := sample.centred():
        # Sets whose means differ were grouped above by those means as much as by their picks.
        yield from _branchings(sample, sample, alone, _contrasts(centred))
        within = fit_scorer(centred, centred.picked)
        yield from _branchings(sample, centred, within, _signatures(centred))


def _branchings(
    sample: Sample, view: Sample, alone: FittedScorer, signatures: FloatArray
) -> Iterator[Candidate]:
    """Two branches, then more, for as long as the picks fall into clearly different kinds.

    The gate sees ``sample``; the experts see ``view``. The sets start grouped by ``signatures``.
    """
    before = _losses(view, [alone])[:, 0]
    for count in range(2, min(MOST_BRANCHES, sample.n_sets // FEWEST_SETS) + 1):
        branches = k_means(signatures, count, sample.rng(), starts=8)
        found = _fit_experts(view, branches, before) if branches.max() + 1 == count else None
        if found is None:
            return
        branches, scorers, before = found
        experts = []
        for branch, scorer in enumerate(scorers):
            expert = as_detector(view, scorer, view.picked, (branches == branch)[view.owner])
            detector = replace(expert.detector, centred=view is not sample)
            experts.append(expert._replace(detector=detector))
        gate = fit_gate(sample, branches, experts)
        items = [expit(one.T) for one in sample.split(np.array([e.held_out for e in experts]).T)]
        held_out = list(zip(np.exp(gate.held_out), items, strict=True))
        rules: list[SizeRule | None] = [None]
        if counts_are_steady(sample.counts, sample.sizes):
            gains = [np.sort(chances @ one)[::-1] for chances, one in held_out]
            rules.insert(0, fit_size_rule(gains, sample.counts, relative=False))
        for rule in rules:
            model = Branching(tuple(expert.detector for expert in experts), gate.gate, rule)
            mixed = np.concatenate([chances @ one for chances, one in held_out])
            yield Candidate(model, [model.decide(*one, None) > 0 for one in held_out], mixed)


def _signatures(sample: Sample) -> FloatArray:
    """For each set, the least-squares scorer of its picks, in whitened coordinates."""
    items = with_curves(sample.items, sample.curves[-1] if sample.curves else None)
    leading = int(np.clip(len(sample.rows) // 12, 16, 128))
    items = np.column_stack([whiten(items[:, :160], leading), np.ones(len(items))])
    surprise = (sample.picked - sample.picked.mean()) / sample.sizes[sample.owner]
    entries = (surprise, (sample.owner, sample.rows))
    signatures = sparse.csr_array(entries, shape=sample.shares.shape) @ items
    signatures -= signatures.mean(axis=0)
    return signatures @ np.linalg.svd(signatures, full_matrices=False)[2][:MOST_BRANCHES].T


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
        if members.min() < FEWEST_SETS:
            return None
        experts = [
            fit_scorer(sample, sample.picked, (branches == branch)[sample.owner], two_level=True)
            for branch in range(count)
        ]
        costs = _losses(sample, experts) - np.log(members / members.sum())
        losses, moved = -np.logaddexp.reduce(-costs, axis=1), costs.argmin(axis=1)
        settled = round_ == 2 or (moved != branches).mean() < 0.01
        if not settled and round_ == 0 and losses.sum() < before.sum():
            branches = moved
            continue
        if not clearly_positive(before - losses, MUST_GAIN * before.mean()):
            return None
        branches = moved
        if settled:
            break
    return (branches, experts, losses) if len(np.unique(branches)) == count else None

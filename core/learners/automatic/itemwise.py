"""Tuning the two models that judge items alone, on items held out of every grid.

Items are held out, not grids, because items recur and a model with many features can recite any
that it has met.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.automatic.comparison import Comparison, f1_by_item
from subsetlab.core.learners.automatic.slips import Tallies, calibrate, fit_slips
from subsetlab.core.learners.incremental import IncrementalSVMOS
from subsetlab.core.learners.scaling import ScaledRows, Scaler, rows_shown
from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray

TOLERANCE = 1e-2
FOLDS = 4
ENOUGH_HELD_OUT = 1000  # items; no further folds are run after this many
STIFFNESSES = (0.25, 1.0, 4.0, 16.0, 64.0)  # multiples of the usual C
RETUNE_CONFIDENCE = 0.975
LOGISTIC_CS = (3.0, 10.0, 30.0, 100.0, 1000.0)
LOGISTIC_MUST_GAIN = 1.0  # nats, for a larger C to be preferred
# Unfamiliar items score nearer the mean than held-out ones, so the threshold moves this far to it.
UNFAMILIAR = 0.1


def usual_C(n_examples: int) -> float:
    """SVM_OS's C on scaled features, until someone's grids call for another."""
    return 0.9 * max(n_examples, 5) ** 0.5


class LogisticSettings(NamedTuple):
    C: float
    threshold: float


@dataclass(frozen=True, eq=False)
class Items:
    """The distinct items of some examples, scaled, and the examples renumbered to match."""

    scaled: FloatArray
    examples: list[Example]
    tallies: Tallies

    @classmethod
    def of(cls, features: FloatArray, scaler: Scaler, examples: Mapping[int, Example]) -> "Items":
        rows = rows_shown(examples.values())
        picked, passed = np.zeros(len(rows)), np.zeros(len(rows))
        renumbered = []
        for example in examples.values():
            shown, mask = rows.searchsorted(example.shown), example.mask
            picked[shown[mask]] += 1
            passed[shown[~mask]] += 1
            renumbered.append(Example(tuple(shown.tolist()), frozenset(shown[mask].tolist())))
        return cls(ScaledRows(features, scaler)[rows], renumbered, Tallies(picked, passed))

    @property
    def liked(self) -> FloatArray:
        return self.tallies.picked / (self.tallies.picked + self.tallies.passed)

    @property
    def can_be_folded(self) -> bool:
        return all(np.count_nonzero(tally) >= FOLDS for tally in self.tallies)

    def tallies_of(self, chosen: BoolArray | IndexArray) -> Tallies:
        return Tallies(self.tallies.picked[chosen], self.tallies.passed[chosen])

    def folds(self) -> Iterator[BoolArray]:
        """Masks of held-out items, each with its share of the liked ones."""
        count = len(self.scaled)
        fold_of = np.empty(count, dtype=np.intp)
        order = np.lexsort((np.random.default_rng(0).random(count), self.liked))
        fold_of[order] = np.arange(count) % FOLDS
        for fold in range(FOLDS):
            if fold * count / FOLDS < ENOUGH_HELD_OUT:
                yield fold_of == fold

    def held_out(self) -> IndexArray:
        return np.concatenate([np.flatnonzero(held) for held in self.folds()])


def tune_svmos(items: Items, stiffness: float, fixed_C: float | None) -> tuple[float, FloatArray]:
    """The multiple of the usual C to use, and its held-out merits. ``stiffness`` is the last."""
    usual = usual_C(len(items.examples))
    tried = {stiffness: fixed_C} if fixed_C else {each: each * usual for each in STIFFNESSES}
    predicted: dict[float, list[BoolArray]] = {each: [] for each in tried}
    for held in items.folds():
        svm = IncrementalSVMOS(items.scaled, fit_intercept=True, tol=TOLERANCE)
        rest = _without(items.examples, set(np.flatnonzero(held).tolist()))
        for each, C in tried.items():
            svm.update(rest, C)
            predicted[each].append(items.scaled[held] @ svm.coef + svm.intercept > 0)
    liked = items.liked[items.held_out()]
    merits = {each: f1_by_item(np.concatenate(predicted[each]), liked) for each in tried}
    if fixed_C:
        return stiffness, merits[stiffness]
    chosen = 1.0
    # Nearest the usual first, so that a far one has to beat the best of the nearer.
    for each in sorted(tried, key=lambda each: abs(np.log(each))):
        if Comparison(merits[each], merits[chosen]).wins(RETUNE_CONFIDENCE):
            chosen = each
    return chosen, merits[chosen]


def _without(examples: list[Example], held: set[int]) -> dict[int, Example]:
    kept = (
        Example(tuple(row for row in each.shown if row not in held), each.picked - held)
        for each in examples
    )
    return {key: each for key, each in enumerate(kept) if each.shown}


def tune_logistic(items: Items) -> tuple[LogisticSettings, FloatArray]:
    """The settings to use, and their held-out merits."""
    scores: dict[float, list[FloatArray]] = {C: [] for C in LOGISTIC_CS}
    for held in items.folds():
        rest, tallies, weights = items.scaled[~held], items.tallies_of(~held), None
        for C in LOGISTIC_CS:
            weights, _ = fit_slips(rest, tallies, C, weights)
            scores[C].append(items.scaled[held] @ weights[:-1] + weights[-1])
    held_out = items.held_out()
    fits = {C: calibrate(np.concatenate(scores[C]), items.tallies_of(held_out)) for C in scores}
    least = min(loss for _, loss in fits.values())
    C = next(C for C, (_, loss) in fits.items() if loss <= least + LOGISTIC_MUST_GAIN)
    threshold, chosen = fits[C][0], np.concatenate(scores[C])
    threshold += UNFAMILIAR * float(chosen.mean() - threshold)
    merits = f1_by_item(chosen > threshold, items.liked[held_out])
    return LogisticSettings(C, threshold), merits


def fit_logistic(
    items: Items, settings: LogisticSettings, start: tuple[FloatArray, float] | None = None
) -> tuple[FloatArray, float]:
    """Weights and intercept on scaled features, above 0 for what is picked; ``start`` likewise."""
    # The objective is not convex, so take the same path as the folds did.
    path = LOGISTIC_CS[: LOGISTIC_CS.index(settings.C) + 1]
    weights = np.zeros(items.scaled.shape[1] + 1)
    if start:
        path, weights = path[-1:], np.append(start[0], start[1] + settings.threshold)
    for C in path:
        weights, _ = fit_slips(items.scaled, items.tallies, C, weights)
    return weights[:-1], float(weights[-1] - settings.threshold)

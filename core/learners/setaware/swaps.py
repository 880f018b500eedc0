"""The demands on a ranking: the picked subset must beat single swaps, and whole rival subsets."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from subsetlab.core.learners.setaware.margins import Demands, Tuned, solve, tune
from subsetlab.core.learners.setaware.ranking import Interaction
from subsetlab.core.learners.setaware.relations import similarities
from subsetlab.core.learners.setaware.sample import FOLDS, Sample
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.types import FloatArray, IndexArray

MOST_SWAPS = 24_000


class Swaps:
    """Pairs of showings from one set, the first picked and the second not."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        rng, allowance = sample.rng(), max(MOST_SWAPS // sample.n_sets, 20)
        kept, dropped, weights = [], [], []
        for start, mask in zip(sample.bounds, sample.split(sample.picked), strict=False):
            picked, others = start + np.flatnonzero(mask), start + np.flatnonzero(~mask)
            total = len(picked) * len(others)
            drawn = rng.choice(total, min(total, allowance), replace=False)
            kept.append(picked[drawn // max(len(others), 1)])
            dropped.append(others[drawn % max(len(others), 1)])
            weights.append(np.full(len(drawn), min(len(picked), len(others)) / max(len(drawn), 1)))
        self.kept: IndexArray = np.concatenate(kept)
        self.dropped: IndexArray = np.concatenate(dropped)
        self.weights = np.concatenate(weights)
        if sample.recites:
            self.weights *= len(sample.items) / len(sample.rows)
        self.owner = sample.owner[self.kept]
        self.showing_folds = sample.folds(sample.picked, np.ones(len(sample.rows), dtype=bool))
        self.set_folds = self.showing_folds[sample.bounds[:-1]]
        self.signs = _signs(self.kept, self.dropped, len(sample.rows))

    def demands(self, pairs: FloatArray) -> Demands:
        return Demands(self.signs, pairs, self.weights)

    def by_fold(self, demands: Demands) -> list[Demands]:
        first, second = self.showing_folds[self.kept], self.showing_folds[self.dropped]
        return [demands.only((first != fold) & (second != fold)) for fold in range(FOLDS)]

    def held_out_worth(self, columns: FloatArray, weights: FloatArray) -> FloatArray:
        """Each showing's worth under its fold's weights, with every fold centred on 0."""
        worths = columns @ weights[:, : columns.shape[1]].T
        return (worths - worths.mean(axis=0))[np.arange(len(columns)), self.showing_folds]

    def held_out_margins(
        self, columns: FloatArray, pairs: FloatArray, weights: FloatArray
    ) -> FloatArray:
        interactions = pairs @ weights[:, columns.shape[1] :].T
        own = interactions[np.arange(len(pairs)), self.showing_folds[self.kept]]
        return self.signs @ self.held_out_worth(columns, weights) + own

    def set_losses(self, margins: FloatArray) -> FloatArray:
        """Each set's logistic loss at the best common slope, so that C does not set the scale."""
        slope = 1 / max(float(np.abs(margins).mean()), 1e-9)
        for _ in range(8):
            wrong = 0.5 - 0.5 * np.tanh(slope * margins / 2)
            pull = wrong * margins
            step = pull.sum() / max(float(pull @ (margins * (1 - wrong))), 1e-12)
            slope = float(np.clip(slope + step, slope / 3, slope * 3))
        counts = np.bincount(self.owner)
        totals = np.bincount(self.owner, np.logaddexp(0, -slope * margins))
        return totals[counts > 0] / counts[counts > 0]

    def tune(self, columns: FloatArray, pairs: FloatArray, start: Tuned | None) -> Tuned:
        def loss(weights: FloatArray) -> float:
            return float(self.set_losses(self.held_out_margins(columns, pairs, weights)).mean())

        return tune(columns, self.by_fold(self.demands(pairs)), loss, self.sample.C, start)

    def fit_direction(self) -> tuple[FloatArray, FloatArray]:
        """A ranking SVM on the distinct items' coordinates, and each showing's held-out score."""
        sample = self.sample
        signs = _signs(sample.rows[self.kept], sample.rows[self.dropped], len(sample.items))
        demands = Demands(signs, np.empty((len(self.kept), 0)), self.weights)

        def held_out(weights: FloatArray) -> FloatArray:
            return (sample.items @ weights.T)[sample.rows, self.showing_folds]

        tuned = tune(
            sample.items,
            self.by_fold(demands),
            lambda weights: float(self.set_losses(self.signs @ held_out(weights)).mean()),
            sample.C,
        )
        direction = solve(sample.items, demands, tuned.C, tuned.weights.mean(axis=0))
        return direction, held_out(tuned.weights)

    def pair_features(
        self, sets: Iterable[FloatArray], lens: FloatArray, separate: bool
    ) -> FloatArray:
        """The kept item's similarity to the other picks, less the dropped item's."""
        blocks = []
        masks = self.sample.split(self.sample.picked)
        for index, (items, mask) in enumerate(zip(sets, masks, strict=True)):
            here, start = self.owner == index, self.sample.bounds[index]
            if not here.any():
                continue
            kept, dropped = self.kept[here] - start, self.dropped[here] - start
            similar = similarities(items, lens, separate)
            similar[:, np.arange(len(items)), np.arange(len(items))] = 0
            to_picks = np.pad(similar[:, :, mask], ((0, 0), (0, 0), (1, 0)))
            totals, ordered = to_picks.sum(axis=2), np.sort(to_picks, axis=2)
            first, second = ordered[:, :, -1], ordered[:, :, -2]
            mutual = similar[:, dropped, kept]
            rival = np.where(mutual >= first[:, dropped], second[:, dropped], first[:, dropped])
            summed = totals[:, kept] - (totals[:, dropped] - mutual)
            blocks.append(np.vstack([summed, first[:, kept] - rival]).T)
        return np.vstack(blocks).astype(float)


def _signs(plus: IndexArray, minus: IndexArray, width: int) -> sparse.csr_array:
    columns = np.column_stack([plus, minus]).ravel()
    entries = (np.tile([1.0, -1.0], len(plus)), columns, 2 * np.arange(len(plus) + 1))
    return sparse.csr_array(entries, shape=(len(plus), width))


def rival_demands(
    sample: Sample, worths: Sequence[FloatArray], interactions: Sequence[Interaction]
) -> tuple[Demands, IndexArray]:
    """The demands, given each set's worths and interaction, and the set that each comes from.

    When picks attract, every single swap loses by a wide margin, so swaps cannot teach which group
    of like items to prefer. The search's own answers can.
    """
    signs, pairs, owners = [], [], []
    sets = zip(sample.sets(), sample.split(sample.picked), worths, interactions, strict=True)
    for index, (items, mask, worth, interaction) in enumerate(sets):
        similar = similarities(items, interaction.lens, interaction.separate)
        truth = _pair_totals(similar, np.flatnonzero(mask))
        for rival in Search(worth, similar, interaction.weights).local_optima(int(mask.sum())):
            difference = mask - np.bincount(rival, minlength=len(mask)).astype(float)
            # A rival that differs more must lose by more.
            margin = np.sqrt(max(np.abs(difference).sum() / 2, 1))
            places = np.flatnonzero(difference)
            entries = (difference[places] / margin, sample.bounds[index] + places, [0, len(places)])
            signs.append(sparse.csr_array(entries, shape=(1, len(sample.rows))))
            pairs.append((truth - _pair_totals(similar, np.sort(rival))) / margin)
            owners.append(index)
    demands = Demands(sparse.vstack(signs, format="csr"), np.array(pairs), np.ones(len(owners)))
    return demands, np.array(owners)


def _pair_totals(similar: FloatArray, subset: IndexArray) -> FloatArray:
    """Each member's summed and greatest similarity to those before it, added up."""
    earlier = np.tril(similar[:, subset][:, :, subset], -1)
    return np.concatenate([earlier.sum(axis=(1, 2)), earlier.max(axis=2, initial=0).sum(axis=1)])

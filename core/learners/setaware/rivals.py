"""Demands that the picked subset beat whole rival subsets, as in a structured SVM.

When picks attract, every single swap loses by a wide margin, so swaps cannot teach which group
of like items to prefer. The search's own answers can.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from subsetlab.core.learners.setaware.margins import Demands
from subsetlab.core.learners.setaware.ranking import Interaction
from subsetlab.core.learners.setaware.relations import similarities
from subsetlab.core.learners.setaware.sample import Sample
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.types import FloatArray, IndexArray


def rival_demands(
    sample: Sample, worths: Sequence[FloatArray], interactions: Sequence[Interaction]
) -> tuple[Demands, IndexArray]:
    """The demands, given each set's worths and interaction, and the set that each comes from."""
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

"""Choosing what to ask about: doubtful and varied items, mixed with random grids."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import FloatArray, IndexArray

RANDOM_EVERY = 4
SHORTLIST_PER_TILE = 8
ALIKE_WITHIN = 0.25  # a squared distance, where two shortlisted items are 2 apart on average
POOL_PER_TILE = 200
SET_AWARE_POOL_PER_TILE = 20  # scoring a grid at a time costs more


def next_sampler(grids_answered: int, anything_picked: bool) -> Literal["random", "doubtful"]:
    """The kind of the next grid. Doubt means nothing until something has been picked."""
    return "doubtful" if anything_picked and grids_answered % RANDOM_EVERY else "random"


def doubtful_grid(
    predictor: Predictor,
    features: FloatArray,
    candidates: IndexArray,
    times_shown: ArrayLike,
    size: int,
    rng: np.random.Generator,
) -> IndexArray:
    """``doubtful_rows`` by this model's scores, for a sample of the candidates if they are many."""
    most = size * (SET_AWARE_POOL_PER_TILE if predictor.set_aware else POOL_PER_TILE)
    pool = rng.permutation(candidates)
    pool = pool[np.argsort(np.asarray(times_shown)[pool], kind="stable")[:most]]
    scores = np.zeros(len(features))
    scores[pool] = predictor.collection_scores(features[pool], size, rounds=1)
    return doubtful_rows(features, scores, pool, times_shown, size, rng)


def doubtful_rows(
    features: FloatArray,
    scores: FloatArray,
    candidates: ArrayLike,
    times_shown: ArrayLike,
    size: int,
    rng: np.random.Generator,
) -> IndexArray:
    """Up to ``size`` of the candidate rows, near the boundary and unlike each other, shuffled.

    ``scores`` and ``times_shown`` have one entry per row of ``features``; only the candidates'
    entries are read. Items shown least come first, since a second answer teaches little.
    """
    rows = rng.permutation(np.asarray(candidates, dtype=np.intp))
    if len(rows) <= size:
        return rows
    shown = np.asarray(times_shown)[rows]
    order = np.lexsort((np.abs(scores[rows]), shown))
    rows, shown = rows[order], shown[order]
    rarer = rows[shown < shown[size - 1]]  # too few to fill the grid, so all are taken
    shortlist = rows[shown == shown[size - 1]][: SHORTLIST_PER_TILE * size]
    varied = shortlist[_varied(features[shortlist], size - len(rarer))]
    return rng.permutation(np.concatenate([rarer, varied]))


def _varied(items: FloatArray, size: int) -> IndexArray:
    """The first ``size`` items, passing over near-duplicates of those taken while others remain."""
    scaled = Scaler.fit(items).apply(items)
    lengths = np.square(scaled).sum(axis=1)
    alike = lengths[:, None] + lengths - 2 * scaled @ scaled.T < ALIKE_WITHIN
    taken: list[int] = []
    spare: list[int] = []
    for position in range(len(items)):
        (spare if alike[position, taken].any() else taken).append(position)
    return np.array([*taken, *spare][:size], dtype=np.intp)

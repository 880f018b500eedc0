"""Choose the items of the next grid: at random, to check the model, or where it is unsure."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subsetlab.core.cycle.record import Grid, Settings, ShownGrid
from subsetlab.core.cycle.training import Trained
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import FloatArray, IndexArray

CHECK_EVERY = 8
RANDOM_EVERY = 4  # when doubtful and random grids take turns
SHORTLIST_PER_TILE = 8
ALIKE_WITHIN = 0.25  # a squared distance, where two shortlisted items are 2 apart on average
POOL_PER_TILE = 200
SET_AWARE_POOL_PER_TILE = 20  # scoring a grid at a time costs more


class Pools(NamedTuple):
    training: IndexArray
    held_back: IndexArray  # for check grids, which are never trained on


def draw(pool: ArrayLike, size: int, rng: np.random.Generator) -> tuple[int, ...]:
    """A random ground set, with no item twice."""
    rows = np.asarray(pool)
    return tuple(rng.choice(rows, min(size, len(rows)), replace=False).tolist())


def choose_items(
    pools: Pools,
    grids: Sequence[Grid],
    number: int,
    settings: Settings,
    model: Callable[[], Trained | None],
) -> ShownGrid:
    """The items of grid ``number``, given the record's grids so far.

    After an undo the same number gives the same grid. ``model`` is called, and waited for, only
    when the grid depends on it.
    """
    rng, size = np.random.default_rng([settings.seed, number]), settings.grid_size
    answered = [grid for grid in grids if grid.state == "answered"]
    if len(pools.held_back) >= size and len(answered) % CHECK_EVERY == CHECK_EVERY - 1:
        return ShownGrid(draw(pools.held_back, size, rng), "check", settings.seed)
    # Uncertainty means nothing until something has been picked.
    doubtful = len(answered) % RANDOM_EVERY and any(grid.picked for grid in answered)
    if settings.sampler == "mixed" and doubtful and (trained := model()):
        ready = np.flatnonzero(trained.features.ready)
        candidates = np.intersect1d(pools.training, ready, assume_unique=True)
        if len(candidates) > size:
            closed = [grid for grid in grids if grid.state in ("answered", "skipped")]
            rows = _doubtful(trained, candidates, closed, size, rng)
            return ShownGrid(tuple(rows.tolist()), "doubtful", settings.seed)
    return ShownGrid(draw(pools.training, size, rng), "random", settings.seed)


def _doubtful(
    trained: Trained,
    candidates: IndexArray,
    closed: Sequence[Grid],
    size: int,
    rng: np.random.Generator,
) -> IndexArray:
    """``doubtful_rows`` by this model's scores, for a sample of the candidates if they are many."""
    features, predictor = trained.features.matrix, trained.predictor
    shown = [item for grid in closed for item in grid.items]
    times_shown = np.bincount(shown, minlength=len(features))
    most = size * (SET_AWARE_POOL_PER_TILE if predictor.set_aware else POOL_PER_TILE)
    pool = rng.permutation(candidates)
    pool = pool[np.argsort(times_shown[pool], kind="stable")[:most]]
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

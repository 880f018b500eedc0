"""Choose the items of the next grid: random ones, a check, the doubtful or the likeliest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subsetlab.core.cycle.record import Grid, Settings, ShownGrid
from subsetlab.core.cycle.training import Trained, rows_in
from subsetlab.core.learners.predictor import Linear
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.types import FloatArray, IndexArray

CHECK_EVERY = 8
RANDOM_EVERY = 4  # when doubtful and random grids take turns
SHORTLIST_PER_TILE = 8
ALIKE_WITHIN = 0.25  # a squared distance, where two shortlisted items are 2 apart on average
POOL_PER_TILE = 200
SET_AWARE_POOL_PER_TILE = 20  # scoring a grid at a time costs more
_DRY_SHARE = 0.125  # of a grid, at most, is picked when the search may have run dry
_DRY_GAP = 0.6  # of the way from the picks' median score down to that of the unseen items
_EMPTY_RUN = 3  # grids, after which the search has run dry whatever the scores are
_EXPLORED_PER_TILE = 50
_COMPARED_WITH = 1000  # of the items seen, when looking for those unlike them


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
) -> ShownGrid | None:
    """The items of grid ``number``, given the record's grids so far; None once all are found.

    After an undo the same number gives the same grid. ``model`` is called, and waited for, only
    when the grid depends on it.
    """
    rng, size = np.random.default_rng([settings.seed, number]), settings.grid_size
    answered = [grid for grid in grids if grid.state == "answered"]
    if settings.sampler == "likeliest":
        return _next_to_find(pools.training, grids, settings, model, rng)
    if _only_accepted(answered, RANDOM_EVERY - 1):
        return ShownGrid(draw(pools.training, size, rng), "audit", settings.seed)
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


def _only_accepted(answered: Sequence[Grid], count: int) -> bool:
    """Whether the last grids all took suggestions, so that none of them can test the model."""
    last = answered[-count:]
    return len(last) == count and all(g.answer and g.answer.predictions_accepted for g in last)


def _next_to_find(
    pool: IndexArray,
    grids: Sequence[Grid],
    settings: Settings,
    model: Callable[[], Trained | None],
    rng: np.random.Generator,
) -> ShownGrid | None:
    """Items not yet seen. Those of skipped grids come again only when no others are left."""
    answered, size = [grid for grid in grids if grid.state == "answered"], settings.grid_size
    seen = [item for grid in answered for item in grid.items]
    skipped = [item for grid in grids if grid.state == "skipped" for item in grid.items]
    unseen = pool[~np.isin(pool, seen + skipped)]
    if not (len(unseen) or len(unseen := pool[~np.isin(pool, seen)])):
        return None
    if _only_accepted(answered, CHECK_EVERY - 1):
        return ShownGrid(draw(unseen, size, rng), "audit", settings.seed)
    if (settings.hints or any(grid.picked for grid in answered)) and (trained := model()):
        ready = trained.features.ready
        known = unseen[unseen < len(ready)]
        if len(candidates := known[ready[known]]) >= min(size, len(unseen)):
            rows = _likeliest(trained, candidates, answered, size, rng)
            return ShownGrid(tuple(rows.tolist()), "likeliest", settings.seed)
    return ShownGrid(draw(unseen, size, rng), "random", settings.seed)


def _likeliest(
    trained: Trained,
    candidates: IndexArray,
    answered: Sequence[Grid],
    size: int,
    rng: np.random.Generator,
) -> IndexArray:
    """The best candidates first. Once they run dry, a third of the grid looks elsewhere."""
    features, examples = trained.features.matrix, trained.examples.values()
    picks = np.array(sorted({item for each in examples for item in each.picked}), np.intp)
    pool, scores, pick_scores = _scores(trained, candidates, picks, size, rng)
    best = _highest(scores, size)
    if len(pool) <= size or not _has_run_dry(
        answered, scores, scores[best[size // 4]], pick_scores
    ):
        return pool[best]
    rows = pool[best[: size - size // 3]]
    seen = [*rows_in(trained.examples), *rows]
    others = candidates[~np.isin(candidates, rows)]
    return np.concatenate([rows, unlike_rows(features, others, seen, size // 3, rng)])


def _scores(
    trained: Trained, candidates: IndexArray, picks: IndexArray, size: int, rng: np.random.Generator
) -> tuple[IndexArray, FloatArray, FloatArray]:
    """The candidates that were scored (all, by a linear model), their scores, and the picks'."""
    features, predictor = trained.features.matrix, trained.predictor
    weights = predictor.weights
    if weights is not None and not weights.any() and len(picks):
        # Some learners need an item that was not picked. Until then, go by likeness to the picks.
        typical = features[list(draw(candidates, _COMPARED_WITH, rng))].mean(axis=0)
        weights = features[picks].mean(axis=0) - typical
    if weights is not None:
        # In the matrix's own precision, this is one pass over it with no copy.
        scores = features @ weights.astype(np.result_type(features, np.float32))
        if isinstance(predictor.model, Linear):
            return candidates, scores[candidates], scores[picks]
        candidates = candidates[_highest(scores[candidates], size * POOL_PER_TILE)]
    pool = np.array(draw(candidates, size * POOL_PER_TILE, rng))
    scores = predictor.collection_scores(features[[*pool, *picks]], size, rounds=1)
    return pool, scores[: len(pool)], scores[len(pool) :]


def _has_run_dry(
    answered: Sequence[Grid], scores: FloatArray, next_score: float, pick_scores: FloatArray
) -> bool:
    """Whether the last grid found little, and the best items left are unlike the picks.

    Where matches are merely hard to tell from the rest, looking elsewhere would waste tiles.
    """
    recent = [grid for grid in answered if grid.shown.sampler == "likeliest"][-_EMPTY_RUN:]
    if not recent or len(recent[-1].picked) > _DRY_SHARE * len(recent[-1].items):
        return False
    if not len(pick_scores) or sum(not grid.picked for grid in recent) == _EMPTY_RUN:
        return True
    usual = np.median(pick_scores)
    return bool(usual - next_score > _DRY_GAP * (usual - np.median(scores)))


def _highest(scores: FloatArray, count: int) -> IndexArray:
    top = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
    return top[np.argsort(-scores[top], kind="stable")]


def unlike_rows(
    features: FloatArray,
    candidates: IndexArray,
    seen: Sequence[int],
    count: int,
    rng: np.random.Generator,
) -> IndexArray:
    """Up to ``count`` candidate rows, each typical of a group unlike anything ``seen``.

    Greedy facility location: each brings a sample of the candidates nearest to a seen item.
    """
    if len(candidates) <= count:
        return candidates
    pool = np.array(draw(candidates, count * _EXPLORED_PER_TILE, rng))
    rows = features[[*pool, *draw(seen, _COMPARED_WITH, rng)]].astype(np.float32)
    rows -= rows.mean(axis=0)
    lengths = np.einsum("ij,ij->i", rows, rows)
    distances = lengths[: len(pool), None] + lengths - 2 * rows[: len(pool)] @ rows.T
    between, nearest = distances[:, : len(pool)], distances[:, len(pool) :].min(axis=1)
    taken: list[int] = []
    for _ in range(count):
        gains = (nearest - between).clip(0).sum(axis=1)
        gains[taken] = -1
        taken.append(int(gains.argmax()))
        nearest = np.minimum(nearest, between[taken[-1]])
    return pool[taken]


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

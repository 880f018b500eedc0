"""Choose the images of the next grid."""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.learners.sampling import doubtful_grid, next_sampler
from subsetlab.core.storage.catalog import Item
from subsetlab.core.storage.grids import Deal, Grid
from subsetlab.core.storage.settings import Settings
from subsetlab.core.types import BoolArray, IndexArray
from subsetlab.core.workflows.collection import ENOUGH_READY
from subsetlab.core.workflows.trainer import Trained

CHECK_EVERY = 8


def choose_items(
    items: Sequence[Item],
    grids: Sequence[Grid],
    turn: int,
    settings: Settings,
    trained: Trained | None,
) -> Deal:
    """The next grid, without predictions. After an undo the same turn gives the same grid."""
    answered = [grid for grid in grids if grid.state == "answered"]
    rng, size = np.random.default_rng([settings.seed, turn]), settings.grid_size
    ready = trained.features.ready if trained else None
    items = items[: len(items if ready is None else ready)]  # the list grows during an import
    training, held_back = _pools(items, ready, grids, settings)
    if len(held_back) and len(answered) % CHECK_EVERY == CHECK_EVERY - 1:
        return Deal(_at_random(held_back, size, rng), "check", settings.seed)
    turn_of = next_sampler(len(answered), any(grid.picked for grid in answered))
    if trained and settings.sampler == "mixed" and turn_of == "doubtful":
        candidates = training[trained.features.ready[training]]
        if len(candidates) > size:
            doubtful = _doubtful(trained, candidates, answered, size, rng)
            return Deal(doubtful, "doubtful", settings.seed)
    return Deal(_at_random(training, size, rng), "random", settings.seed)


def _pools(
    items: Sequence[Item], ready: BoolArray | None, grids: Sequence[Grid], settings: Settings
) -> tuple[IndexArray, IndexArray]:
    """The images to train on, and those kept for check grids."""
    available = np.ones(len(items), dtype=bool)
    if ready is not None and ready.sum() >= min(ENOUGH_READY, len(items)):
        available = ready
    held = np.array([item.held_back for item in items], dtype=bool)
    if not settings.check_grids or (held & available).sum() < settings.grid_size:
        return np.flatnonzero(available), np.empty(0, dtype=np.intp)
    # While checks were off, held-back images may have been labelled: those people are spent.
    labelled = {
        item for grid in grids if grid.answer and not grid.is_check for item in grid.deal.items
    }
    spent = {items[item].person or item for item in labelled if held[item]}
    if spent:
        held &= np.array([(item.person or item.id) not in spent for item in items])
    if min((held & available).sum(), (~held & available).sum()) < settings.grid_size:
        return np.flatnonzero(available), np.empty(0, dtype=np.intp)
    return np.flatnonzero(available & ~held), np.flatnonzero(available & held)


def _at_random(pool: IndexArray, size: int, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.choice(pool, min(size, len(pool)), replace=False).tolist())


def _doubtful(
    trained: Trained,
    candidates: IndexArray,
    answered: Sequence[Grid],
    size: int,
    rng: np.random.Generator,
) -> tuple[int, ...]:
    matrix = trained.features.matrix
    shown = [item for grid in answered for item in grid.deal.items]
    times_shown = np.bincount(shown, minlength=len(matrix))
    rows = doubtful_grid(trained.predictor, matrix, candidates, times_shown, size, rng)
    return tuple(rows.tolist())

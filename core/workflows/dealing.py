"""Choose the images of the next grid."""

from collections.abc import Sequence

import numpy as np

from subsetlab.core.learners.sampling import doubtful_grid, next_sampler
from subsetlab.core.storage.catalog import Item
from subsetlab.core.storage.grids import Deal, Grid
from subsetlab.core.storage.settings import Settings
from subsetlab.core.types import BoolArray, IndexArray
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.trainer import Trained

CHECK_EVERY = 8


def choose_items(
    collection: Collection,
    grids: Sequence[Grid],
    turn: int,
    settings: Settings,
    trained: Trained | None,
) -> Deal:
    """The next grid, without predictions. After an undo the same turn gives the same grid."""
    answered = [grid for grid in grids if grid.state == "answered"]
    rng, size = np.random.default_rng([settings.seed, turn]), settings.grid_size
    available = collection.dealable(trained.features if trained else None)
    training, held_back = _pools(collection, available, grids, settings)
    if len(held_back) >= size and len(answered) % CHECK_EVERY == CHECK_EVERY - 1:
        return Deal(_at_random(held_back, size, rng), "check", settings.seed)
    turn_of = next_sampler(len(answered), any(grid.picked for grid in answered))
    if trained and settings.sampler == "mixed" and turn_of == "doubtful":
        candidates = training[trained.features.ready[training]]
        if len(candidates) > size:
            doubtful = _doubtful(trained, candidates, answered, size, rng)
            return Deal(doubtful, "doubtful", settings.seed)
    return Deal(_at_random(training, size, rng), "random", settings.seed)


def _pools(
    collection: Collection, available: BoolArray, grids: Sequence[Grid], settings: Settings
) -> tuple[IndexArray, IndexArray]:
    """The images to train on, and those kept for check grids."""
    held = _held_back(collection.items[: len(available)], grids) & settings.check_grids
    # While images are still coming in, a few held back may yet become enough for a check.
    worthwhile = collection.importing or held.sum() >= settings.grid_size
    if not worthwhile or (available & ~held).sum() < settings.grid_size:
        held[:] = False
    return np.flatnonzero(available & ~held), np.flatnonzero(available & held)


def _held_back(items: Sequence[Item], grids: Sequence[Grid]) -> BoolArray:
    """Held back, and still unknown to the model: with checks off, some may have been labelled."""
    labelled = {item for g in grids if g.answer and not g.is_check for item in g.deal.items}
    spent = {item.person or item.id for item in items if item.held_back and item.id in labelled}
    return np.array([item.held_back and (item.person or item.id) not in spent for item in items])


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

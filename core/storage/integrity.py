"""Damage that SQLite's own check cannot see: values that no longer make sense."""

from subsetlab.core.errors import StorageError
from subsetlab.core.storage.catalog import Catalog
from subsetlab.core.storage.database import Database, damaged
from subsetlab.core.storage.journal import Journal


def check_integrity(database: Database) -> None:
    """Read the whole project once, so that it is refused now and not half-way through."""
    try:
        cause = _fault(Catalog(database), Journal(database))
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "a stored value cannot be read"
    if cause:
        raise StorageError(damaged(database.path, cause))


def _fault(catalog: Catalog, journal: Journal) -> str | None:
    for read in (catalog.sources, catalog.refused, journal.events, journal.settings):
        read()
    ids = [item.id for item in catalog.items()]
    if ids != list(range(len(ids))) or catalog.database.read("PRAGMA foreign_key_check"):
        return "its list of images has gaps"
    known = set(ids)
    for grid in journal.grids():
        if not grid.picked | grid.deal.predicted <= set(grid.deal.items) <= known:
            return f"grid {grid.number} names images that it does not hold"
    return None

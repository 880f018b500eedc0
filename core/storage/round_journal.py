"""The part of a student's journal that belongs to one round."""

import sqlite3

from subsetlab.core.errors import InputError
from subsetlab.core.metrics import f1
from subsetlab.core.storage.database import Database
from subsetlab.core.storage.grids import Grid
from subsetlab.core.storage.journal import Journal

# Old grids leave memory a batch at a time, because a model whose first examples go starts again.
KEPT_GRIDS, DROPPED_AT_ONCE = 40, 20


class RoundJournal(Journal):
    """The grids with ids above ``after`` and up to ``until``, numbered from 1."""

    def __init__(self, database: Database, after: int, until: int | None = None) -> None:
        super().__init__(database)
        self.after, self.until = after, until

    def grids(self) -> list[Grid]:
        return [grid for grid in super().grids() if self._holds(grid)]

    def find(self, token: str) -> Grid:
        try:
            return super().find(token)
        except InputError:
            raise InputError("The class has moved on, so that grid was not saved.") from None

    def _holds(self, grid: Grid) -> bool:
        return self.after < grid.id and (self.until is None or grid.id <= self.until)


class RecentJournal(RoundJournal):
    """Shows only the latest grids, so that a submit costs the same however long a round runs.

    The older ones stay on disk, and leave their scores behind for the curve.
    """

    def __init__(self, database: Database, after: int) -> None:
        super().__init__(database, after)
        self._scores: dict[int, float | None] = {}
        self._writes, self._read_at = 0, (-1, -1)

    def grids(self) -> list[Grid]:
        with self.database.exclusively():
            # One server holds the class, so grids change only through this journal.
            if self._read_at != (now := (self._writes, self.database.rollbacks)):
                grids = super().grids()
                spare = max((grid.number for grid in grids), default=0) - 1 - KEPT_GRIDS
                dropped = spare - spare % DROPPED_AT_ONCE
                self._grids = {grid.id: grid for grid in grids if grid.number > dropped}
                self._read_at = now
            return list(self._grids.values())

    def scores(self) -> list[float | None]:
        """The F1 of the prediction for every answered grid; None where training was off."""
        with self.database.exclusively():
            self.grids()
            return [score for _, score in sorted(self._scores.items())]

    def _log(self, kind: str, grid_id: int | None, detail: object = None) -> None:
        super()._log(kind, grid_id, detail)
        self._writes += 1

    def _grid(self, row: sqlite3.Row) -> Grid:
        grid = super()._grid(row)
        if grid.state == "answered" and self._holds(grid):
            trained = grid.deal.setup.learner != "off"
            self._scores[grid.id] = f1(grid.picked, grid.deal.predicted) if trained else None
        else:
            self._scores.pop(grid.id, None)
        return grid


def last_grid_id(database: Database) -> int:
    return int(database.read("SELECT coalesce(max(id), 0) FROM grids")[0][0])

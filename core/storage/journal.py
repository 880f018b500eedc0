"""One person's grids, answers and settings, with a history of every change."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from typing import Any, Literal, TypeAlias

from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.storage.database import Database, damaged
from subsetlab.core.storage.grids import Answer, Deal, Event, Grid, State
from subsetlab.core.storage.settings import Settings

# "late": another tab answered first, differently. The late picks are kept in the history.
Outcome: TypeAlias = Literal["stored", "duplicate", "late"]


class Journal:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._grids: dict[int, Grid] = {}
        self._read_up_to = 0
        self._rollbacks = database.rollbacks

    def grids(self) -> list[Grid]:
        """Every grid, oldest first. Only those changed since the last call are read again."""
        with self.database.exclusively():
            if self._rollbacks != self.database.rollbacks:
                self._grids, self._read_up_to, self._rollbacks = {}, 0, self.database.rollbacks
            revision = self.revision()
            if revision != self._read_up_to:
                changed = self.database.read(
                    "SELECT * FROM grids WHERE id IN (SELECT grid FROM events WHERE id > ?) "
                    "ORDER BY id",
                    [self._read_up_to],
                )
                self._grids.update({row["id"]: self._grid(row) for row in changed})
                self._read_up_to = revision
            return list(self._grids.values())

    def answered(self) -> list[Grid]:
        return [grid for grid in self.grids() if grid.state == "answered"]

    def open_grid(self) -> Grid | None:
        return next((grid for grid in self.grids() if grid.state == "open"), None)

    def last_closed(self) -> Grid | None:
        """The grid that undo would reopen. Undo never reaches back past a fresh start."""
        start = self.value("started_afresh_after", 0)
        closed = (g for g in reversed(self.grids()) if g.state in ("answered", "skipped"))
        return next((grid for grid in closed if grid.id > start), None)

    def revision(self) -> int:
        """Grows with every change."""
        return int(self.database.read("SELECT coalesce(max(id), 0) FROM events")[0][0])

    def events(self, kind: str | None = None) -> list[Event]:
        query = "SELECT * FROM events WHERE kind = coalesce(?, kind) ORDER BY id"
        rows = self.database.read(query, [kind])
        return [Event(r["at"], r["kind"], r["grid"], json.loads(r["detail"])) for r in rows]

    def settings(self) -> Settings:
        known = {field.name for field in fields(Settings)}
        rows = self.database.read("SELECT name, value FROM settings")
        return Settings(**{name: json.loads(value) for name, value in rows if name in known})

    def value(self, name: str, default: Any = None) -> Any:
        """A stored value that is not one of ``Settings``."""
        rows = self.database.read("SELECT value FROM settings WHERE name = ?", [name])
        return json.loads(rows[0][0]) if rows else default

    def store(self, **values: object) -> None:
        """Change settings, or other named values."""
        with self.database.transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO settings VALUES (?, ?)",
                [(name, _json(value)) for name, value in values.items()],
            )
            self._log("settings", None, values)

    def record(self, kind: str, **detail: object) -> None:
        """Add an event that concerns no grid."""
        self._log(kind, None, detail)

    def deal(self, deal: Deal) -> Grid:
        """Open a grid, unless another process has just opened one."""
        with self.database.transaction() as connection:
            if already := self.open_grid():
                return already
            last = max((g.number for g in self.grids() if g.state != "withdrawn"), default=0)
            cursor = connection.execute(
                "INSERT INTO grids (uid, number, dealt_at, deal, state) "
                "VALUES (?, ?, ?, ?, 'open')",
                [secrets.token_hex(8), last + 1, time.time(), _json(asdict(deal))],
            )
            self._log("dealt", cursor.lastrowid)
        return self._by_id(cursor.lastrowid or 0)

    def find(self, token: str) -> Grid:
        uid = token.partition(".")[0]
        for grid in reversed(self.grids()):
            if grid.uid == uid:
                return grid
        raise InputError("That grid belongs to another project, so it was not saved here.")

    def answer(self, token: str, answer: Answer) -> Outcome:
        with self.database.transaction() as connection:
            grid = self.find(token)
            _check_picks(grid, answer.picked)
            # A grid that another tab skipped or replaced still takes its first answer.
            if grid.token == token and grid.state in ("open", "withdrawn", "skipped"):
                connection.execute(
                    "UPDATE grids SET state = 'answered', answer = ?, answered_at = ? WHERE id = ?",
                    [_json(asdict(answer)), time.time(), grid.id],
                )
                self._log("answered", grid.id, asdict(answer))
                return "stored"
            if answer.picked == grid.picked:
                return "duplicate"
            self._log("late answer", grid.id, asdict(answer))
            return "late"

    def skip(self, token: str) -> None:
        with self.database.transaction():
            grid = self.find(token)
            if grid.token == token and grid.state == "open":
                self._move([grid], "skipped", "skipped")

    def undo(self, token: str) -> None:
        """Step back from the open grid ``token`` to the one before, which keeps its picks."""
        with self.database.transaction() as connection:
            current, previous = self.open_grid(), self.last_closed()
            if current is None or current.token != token or previous is None:
                return
            self.withdraw()
            connection.execute(
                "UPDATE grids SET state = 'open', reopened = reopened + 1 WHERE id = ?",
                [previous.id],
            )
            self._log("undone", previous.id)

    def withdraw(self) -> None:
        """Take back the open grid, unless it holds picks, so that a new one is dealt."""
        with self.database.transaction():
            unanswered = [g for g in self.grids() if g.state == "open" and g.answer is None]
            self._move(unanswered, "withdrawn", "withdrawn")

    def edit(self, grid_id: int, picked: frozenset[int]) -> None:
        with self.database.transaction() as connection:
            grid = self._by_id(grid_id)
            _check_picks(grid, picked)
            if grid.answer is None:
                raise InputError(f"Grid {grid.number} has no answer to change.")
            if picked != grid.picked:
                connection.execute(
                    "UPDATE grids SET answer = ? WHERE id = ?",
                    [_json(asdict(replace(grid.answer, picked=picked))), grid.id],
                )
                self._log("edited", grid.id, {"before": grid.picked, "picked": picked})

    def delete(self, grid_id: int) -> None:
        with self.database.transaction():
            grid = self._by_id(grid_id)
            self._move([grid] if grid.state == "answered" else [], "deleted", "deleted")

    def restore(self, *grid_ids: int) -> None:
        with self.database.transaction():
            grids = map(self._by_id, grid_ids)
            aside = [grid for grid in grids if grid.state in ("deleted", "archived")]
            self._move(aside, "answered", "restored")

    def start_afresh(self) -> None:
        """Set every example aside. Each can be restored."""
        with self.database.transaction():
            grids = [g for g in self.grids() if g.state in ("answered", "open") and g.answer]
            self.withdraw()
            self._move(grids, "archived", "archived")
            self.store(started_afresh_after=max((grid.id for grid in self.grids()), default=0))

    def _move(self, grids: Iterable[Grid], state: State, kind: str) -> None:
        with self.database.transaction() as connection:
            for grid in grids:
                connection.execute("UPDATE grids SET state = ? WHERE id = ?", [state, grid.id])
                self._log(kind, grid.id)

    def _log(self, kind: str, grid_id: int | None, detail: object = None) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT INTO events (at, kind, grid, detail) VALUES (?, ?, ?, ?)",
                [time.time(), kind, grid_id, _json(detail or {})],
            )

    def _by_id(self, grid_id: int) -> Grid:
        self.grids()
        if grid_id not in self._grids:
            raise InputError("There is no such grid in this project.")
        return self._grids[grid_id]

    def _grid(self, row: sqlite3.Row) -> Grid:
        try:
            deal = Deal.from_json(row["deal"])
            answer = Answer.from_json(row["answer"]) if row["answer"] else None
        except (ValueError, KeyError, TypeError) as error:
            cause = f"grid {row['number']} cannot be read"
            raise StorageError(damaged(self.database.path, cause)) from error
        return Grid(**{**dict(row), "deal": deal, "answer": answer})


def _check_picks(grid: Grid, picked: frozenset[int]) -> None:
    if not picked <= set(grid.deal.items):
        raise InputError(f"A picked image is not part of grid {grid.number}.")


def _json(value: object) -> str:
    return json.dumps(value, default=sorted, separators=(",", ":"))

"""One person's grids, answers and settings, with a history of every change.

Two rules keep every page in agreement. A grid that was answered or skipped has a number of its
own for good. And a change to an example drops the prediction of every later grid, in the same
transaction, so that a stored prediction is always that of the examples in use before its grid.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from subsetlab.core.cycle.record import (
    Answer,
    Event,
    Examples,
    Grid,
    ModelSettings,
    Outcome,
    Prediction,
    Role,
    Settings,
    ShownGrid,
    State,
    examples_in,
)
from subsetlab.core.errors import InputError
from subsetlab.core.projects import grid_format
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.grid_format import checksum, to_json

_LATEST = """
    SELECT (SELECT coalesce(max(id), 0) FROM events), (SELECT coalesce(max(id), 0) FROM predictions)
"""
# Read as bytes, so that text which is no longer text spoils one grid and not the query.
_CHANGED_GRIDS = """
    SELECT grids.id, uid, number, dealt_at, state, reopened, answered_at, grids.checksum,
        CAST(shown AS BLOB) AS shown, CAST(answer AS BLOB) AS answer,
        CAST(p.value AS BLOB) AS prediction, p.checksum AS prediction_checksum,
        CAST(b.value AS BLOB) AS baseline, b.checksum AS baseline_checksum
    FROM grids
        LEFT JOIN predictions AS p ON p.grid = grids.id AND p.role = 'prediction'
        LEFT JOIN predictions AS b ON b.grid = grids.id AND b.role = 'baseline'
    WHERE grids.id IN (
        SELECT grid FROM events WHERE id > ? UNION SELECT grid FROM predictions WHERE id > ?
    ) AND grids.id > ? AND grids.id <= coalesce(?, grids.id) ORDER BY grids.id
"""


class Journal:
    """Holds the grids with ids above ``after`` and up to ``until``, such as a class's round."""

    def __init__(self, database: Database, after: int = 0, until: int | None = None) -> None:
        self.database, self.after, self.until = database, after, until
        self._grids: dict[int, Grid] = {}
        self._damaged: dict[int, int] = {}  # each one's number, by its id
        self._read_up_to = (0, 0)  # the ids of the last event and the last prediction
        self._rollbacks = database.rollbacks

    def grids(self) -> list[Grid]:
        """Every sound grid, oldest first. Only those changed since the last call are read."""
        with self.database.lock:
            if self._rollbacks != self.database.rollbacks:
                self._grids, self._read_up_to = {}, (0, 0)
                self._rollbacks = self.database.rollbacks
            latest = tuple(self.database.read(_LATEST)[0])
            if latest != self._read_up_to:
                span = [*self._read_up_to, self.after, self.until]
                for row in self.database.read(_CHANGED_GRIDS, span):
                    self._load(row)
                self._read_up_to = latest
            return list(self._grids.values())

    def damaged(self) -> list[int]:
        """The numbers of the grids that cannot be read, and that ``grids`` leaves out."""
        with self.database.lock:
            self.grids()
            return sorted(self._damaged.values())

    def answered(self) -> list[Grid]:
        """The grids in use, by number."""
        return sorted((grid for grid in self.grids() if grid.state == "answered"), key=_number)

    def open_grid(self) -> Grid | None:
        return next((grid for grid in self.grids() if grid.state == "open"), None)

    def last_closed(self) -> Grid | None:
        """The grid that undo would reopen. Undo never reaches past a fresh start or an import."""
        imported = (g.id for g in self.answered() if g.shown.sampler == "imported")
        start = max([self.value("started_afresh_after", 0), *imported])
        closed = (g for g in self.grids() if g.state in ("answered", "skipped") and g.id > start)
        return max(closed, key=_number, default=None)

    def revision(self) -> int:
        """Grows with every change that a person makes, and not when a prediction arrives."""
        return int(self.database.read("SELECT coalesce(max(id), 0) FROM events")[0][0])

    def events(self, kind: str | None = None) -> list[Event]:
        query = "SELECT * FROM events WHERE kind = coalesce(?, kind) ORDER BY id"
        rows = self.database.read(query, [kind])
        return [Event(r["at"], r["kind"], r["grid"], json.loads(r["detail"])) for r in rows]

    def settings(self) -> Settings:
        rows = self.database.read("SELECT name, value FROM settings")
        return grid_format.read_settings({name: json.loads(value) for name, value in rows})

    def value(self, name: str, default: Any = None) -> Any:
        """A stored value that is not one of ``Settings``."""
        rows = self.database.read("SELECT value FROM settings WHERE name = ?", [name])
        return json.loads(rows[0][0]) if rows else default

    def keep(self, name: str, value: object) -> None:
        """Store a value without logging it, as for one that the app computed."""
        with self.database.transaction() as connection:
            query = "INSERT OR REPLACE INTO settings VALUES (?, ?)"
            connection.execute(query, [name, to_json(value)])

    def store(self, **values: Any) -> None:
        """Change settings, or other named values, and log the change."""
        if "hints" in values:
            values["hints"] = grid_format.write_hints(values["hints"])
        with self.database.transaction():
            for name, value in values.items():
                self.keep(name, value)
            self._log("settings", None, values)

    def record(self, kind: str, **detail: object) -> None:
        """Add an event that concerns no grid."""
        self._log(kind, None, detail)

    def deal(self, shown: ShownGrid, model_settings: ModelSettings) -> Grid:
        """Open a grid, unless another thread or process has just opened one."""
        with self.database.transaction():
            if already := self.open_grid():
                return already
            grid_id = self._insert(self._next_number(), shown, model_settings)
            self._log("dealt", grid_id)
        return self._by_id(grid_id)

    def add(self, answered: Iterable[tuple[ShownGrid, Answer]]) -> list[int]:
        """Store grids that were answered without being dealt. Returns their ids.

        No model scores them. The open grid is replaced, since they may hold its items.
        """
        ids: list[int] = []
        with self.database.transaction():
            self.replace_open_grid()
            for number, (shown, answer) in enumerate(answered, self._next_number()):
                ids.append(self._insert(number, shown, ModelSettings(), answer))
                self._log("answered", ids[-1], grid_format.write_answer(answer))
        return ids

    def set_model(self, grid: Grid, model_settings: ModelSettings) -> Grid:
        with self.database.transaction():
            if (grid := self._by_id(grid.id)).state == "open":
                self._write(replace(grid, model_settings=model_settings))
                self._drop_predictions([grid])
                self._log("dealt", grid.id)
        return self._by_id(grid.id)

    def store_prediction(
        self, grid: Grid, role: Role, prediction: Prediction, examples: Examples
    ) -> None:
        with self.database.transaction():
            now = self._by_id(grid.id)
            same_examples = examples_in(self.grids(), before=now.number) == examples
            if same_examples and now.model_settings == grid.model_settings:
                self._write_prediction(grid, role, prediction)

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
                if grid.state != "open":
                    self.withdraw()
                number = self._next_number() if grid.state == "withdrawn" else grid.number
                connection.execute(
                    "UPDATE grids SET state = 'answered', number = ?, answered_at = ? WHERE id = ?",
                    [number, time.time(), grid.id],
                )
                self._write(replace(grid, answer=answer))
                self._log("answered", grid.id, grid_format.write_answer(answer))
                if grid.state != "open":
                    self._drop_predictions([grid])
                self._examples_changed([replace(grid, number=number)])
                return "stored"
            if answer.picked == grid.picked:
                return "duplicate"
            self._log("late answer", grid.id, grid_format.write_answer(answer))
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
            self._examples_changed([previous])

    def replace_open_grid(self) -> None:
        """Have a new grid dealt. Picks on open ones, as after an undo, stay in the history."""
        with self.database.transaction():
            self.withdraw()
            self._move([g for g in self.grids() if g.state == "open"], "skipped", "skipped")

    def withdraw(self) -> None:
        """Take back the open grid, unless it holds picks, so that a new one is dealt."""
        with self.database.transaction():
            unanswered = [g for g in self.grids() if g.state == "open" and g.answer is None]
            self._move(unanswered, "withdrawn", "withdrawn")

    def earlier_answers(self) -> dict[int, list[Answer]]:
        """By grid id, the picks that it no longer holds or that came too late, newest first."""
        given: dict[int, dict[frozenset[int], Answer]] = {}
        rows = self.database.read(
            "SELECT grid, detail FROM events WHERE kind IN ('answered', 'late answer', 'edited') "
            "ORDER BY id DESC"
        )
        for grid_id, detail in rows:
            answer = grid_format.read_answer(json.loads(detail))
            given.setdefault(grid_id, {}).setdefault(answer.picked, answer)
        return {
            grid.id: [a for a in given.get(grid.id, {}).values() if a.picked != grid.picked]
            for grid in self.grids()
        }

    def edit(self, grid_id: int, picked: frozenset[int]) -> None:
        """Change a grid's picks. Earlier ones come back whole, with their times and marks."""
        with self.database.transaction():
            grid = self._by_id(grid_id)
            _check_picks(grid, picked)
            if grid.answer is None:
                raise InputError(f"Grid {grid.number} has no answer to change.")
            if picked != grid.picked:
                earlier = (a for a in self.earlier_answers()[grid.id] if a.picked == picked)
                answer = next(earlier, replace(grid.answer, picked=picked))
                self._write(replace(grid, answer=answer))
                detail = {"before": grid.picked, **grid_format.write_answer(answer)}
                self._log("edited", grid.id, detail)
                self._examples_changed([grid])
                self.withdraw()

    def delete(self, *grid_ids: int) -> None:
        with self.database.transaction():
            if grids := [grid for grid in map(self._by_id, grid_ids) if grid.state == "answered"]:
                self._move(grids, "deleted", "deleted")
                self._examples_changed(grids)
                self.withdraw()

    def restore(self, *grid_ids: int) -> None:
        """Put answered grids back in use, however they left it."""
        with self.database.transaction():
            grids = map(self._by_id, grid_ids)
            if unused := [grid for grid in grids if grid.answer and grid.state != "answered"]:
                self._move(unused, "answered", "restored")
                self._examples_changed(unused)
                self.withdraw()

    def start_afresh(self) -> None:
        """Set every example aside. Each can be restored."""
        with self.database.transaction():
            grids = [g for g in self.grids() if g.state in ("answered", "open") and g.answer]
            self.withdraw()
            self._move(grids, "archived", "archived")
            self._examples_changed(grids)
            self.store(started_afresh_after=max((grid.id for grid in self.grids()), default=0))

    def _next_number(self) -> int:
        taken = [grid.number for grid in self.grids() if grid.state != "withdrawn"]
        return 1 + max(taken + self.damaged(), default=0)

    def _insert(
        self, number: int, shown: ShownGrid, model: ModelSettings, answer: Answer | None = None
    ) -> int:
        """Add a grid, which is open unless it has an answer. Returns its id."""
        uid, now = secrets.token_hex(8), time.time()
        state, answered_at = ("answered", now) if answer else ("open", None)
        with self.database.transaction() as connection:
            (grid_id,) = connection.execute(
                "INSERT INTO grids (uid, number, dealt_at, state, answered_at, shown, answer, "
                "checksum) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                [uid, number, now, state, answered_at, *_stored(shown, model, answer)],
            ).fetchone()
        return int(grid_id)

    def _write(self, grid: Grid) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                "UPDATE grids SET shown = ?, answer = ?, checksum = ? WHERE id = ?",
                [*_stored(grid.shown, grid.model_settings, grid.answer), grid.id],
            )

    def _examples_changed(self, changed: Iterable[Grid]) -> None:
        """Drop the predictions that came after these grids, if any of them is ever trained on."""
        examples = (grid for grid in changed if replace(grid, state="answered").trains)
        if (first := min(map(_number, examples), default=None)) is not None:
            self._drop_predictions(grid for grid in self.grids() if grid.number > first)

    def _drop_predictions(self, grids: Iterable[Grid]) -> None:
        for grid in list(grids):
            if grid.prediction:
                self._write_prediction(grid, "prediction", None)
            if grid.baseline:
                self._write_prediction(grid, "baseline", None)

    def _write_prediction(self, grid: Grid, role: Role, prediction: Prediction | None) -> None:
        """The row gets a new id even when it is emptied, which is how readers learn of it."""
        text = prediction and to_json(grid_format.write_prediction(prediction))
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO predictions (grid, role, value, checksum) "
                "VALUES (?, ?, ?, ?)",
                [grid.id, role, text, text and checksum(text)],
            )

    def _move(self, grids: Iterable[Grid], state: State, kind: str) -> None:
        with self.database.transaction() as connection:
            for grid in grids:
                connection.execute("UPDATE grids SET state = ? WHERE id = ?", [state, grid.id])
                self._log(kind, grid.id)

    def _log(self, kind: str, grid_id: int | None, detail: object = None) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT INTO events (at, kind, grid, detail) VALUES (?, ?, ?, ?)",
                [time.time(), kind, grid_id, to_json(detail or {})],
            )

    def _by_id(self, grid_id: int) -> Grid:
        self.grids()
        if grid_id not in self._grids:
            raise InputError("There is no such grid in this project.")
        return self._grids[grid_id]

    def _load(self, row: sqlite3.Row) -> None:
        try:
            self._grids[row["id"]] = _read_grid(row)
        except (ValueError, KeyError, TypeError, AttributeError):
            self._grids.pop(row["id"], None)
            if row["state"] != "withdrawn":
                self._damaged[row["id"]] = row["number"]


def _stored(
    shown: ShownGrid, model: ModelSettings, answer: Answer | None
) -> tuple[str, str | None, int]:
    """A grid's columns ``shown``, ``answer`` and ``checksum``."""
    shown_text = to_json(grid_format.write_shown(shown, model))
    answer_text = to_json(grid_format.write_answer(answer)) if answer else None
    return shown_text, answer_text, checksum(shown_text + (answer_text or ""))


def _read_grid(row: sqlite3.Row) -> Grid:
    shown, answer = row["shown"].decode(), (row["answer"] or b"").decode()
    if row["checksum"] != checksum(shown + answer):
        raise ValueError("The checksum differs.")
    items, model_settings = grid_format.read_shown(json.loads(shown))
    grid = Grid(
        id=row["id"],
        uid=row["uid"],
        number=row["number"],
        dealt_at=row["dealt_at"],
        shown=items,
        model_settings=model_settings,
        state=row["state"],
        reopened=row["reopened"],
        answer=grid_format.read_answer(json.loads(answer)) if answer else None,
        answered_at=row["answered_at"],
        prediction=_read_prediction(row["prediction"], row["prediction_checksum"]),
        baseline=_read_prediction(row["baseline"], row["baseline_checksum"]),
    )
    if not grid.picked | grid.predicted <= set(grid.items):
        raise ValueError("A pick is not part of the grid.")
    return grid


def _read_prediction(stored: bytes | None, expected: int | None) -> Prediction | None:
    """A damaged prediction is as good as none, since it is computed again."""
    if stored is None or checksum(text := stored.decode(errors="replace")) != expected:
        return None
    return grid_format.read_prediction(json.loads(text))


def _number(grid: Grid) -> int:
    return grid.number


def _check_picks(grid: Grid, picked: frozenset[int]) -> None:
    if not picked <= set(grid.items):
        raise InputError(f"A picked image is not part of grid {grid.number}.")

"""The project format. Step n brings a database from version n to n + 1.

A released step is never edited: a change of format is a new step. So a step uses none of today's
classes, which may change.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

APPLICATION_ID = 0x53754C62  # "SuLb"

_TO_1 = """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE sources (
        id INTEGER PRIMARY KEY,
        title TEXT NOT NULL,
        anchor TEXT NOT NULL CHECK (anchor IN ('project', 'samples', 'disk')),
        root BLOB NOT NULL,
        kind TEXT NOT NULL,
        credit TEXT NOT NULL,
        complete INTEGER NOT NULL DEFAULT 0,
        UNIQUE (anchor, root)
    );
    CREATE TABLE items (
        id INTEGER PRIMARY KEY,
        digest TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL UNIQUE,
        person TEXT,
        attributes TEXT NOT NULL,
        held_back INTEGER NOT NULL,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL
    );
    CREATE TABLE thumbnails (item INTEGER PRIMARY KEY REFERENCES items, jpeg BLOB NOT NULL);
    CREATE TABLE files (
        source INTEGER NOT NULL REFERENCES sources,
        path BLOB NOT NULL,
        name TEXT NOT NULL,
        size INTEGER NOT NULL,
        modified_ns INTEGER NOT NULL,
        item INTEGER REFERENCES items,
        cause TEXT,
        PRIMARY KEY (source, path)
    );
    CREATE INDEX files_by_item ON files (item);

    CREATE TABLE grids (
        id INTEGER PRIMARY KEY,
        uid TEXT NOT NULL UNIQUE,
        number INTEGER NOT NULL,
        dealt_at REAL NOT NULL,
        deal TEXT NOT NULL,
        state TEXT NOT NULL CHECK (
            state IN ('open', 'answered', 'skipped', 'withdrawn', 'deleted', 'archived')
        ),
        reopened INTEGER NOT NULL DEFAULT 0,
        answer TEXT,
        answered_at REAL
    );
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        kind TEXT NOT NULL,
        grid INTEGER REFERENCES grids,
        detail TEXT NOT NULL
    );
"""

# Grids may hold more fields, and have a checksum. Format 1 gave two grids one number when a
# withdrawn grid was answered from an old tab: the second of each such pair moves up by one, and so
# do those after it. A student's grids are numbered anew in each round.
_TO_2 = """
    ALTER TABLE grids ADD COLUMN checksum INTEGER;
    CREATE TABLE item_details (
        item INTEGER PRIMARY KEY REFERENCES items, taken_at REAL, note TEXT NOT NULL
    );

    CREATE TEMP TABLE numbered AS
    SELECT id, number, (
        SELECT count(*) FROM settings, json_each(settings.value) AS enrolment
        WHERE name = 'enrolments' AND json_extract(enrolment.value, '$.after') < grids.id
    ) AS round
    FROM grids WHERE state != 'withdrawn';

    CREATE TEMP TABLE doubled AS
    SELECT * FROM numbered WHERE id NOT IN (SELECT min(id) FROM numbered GROUP BY round, number);

    UPDATE grids SET number = number + (
        SELECT count(*) FROM doubled JOIN numbered USING (round)
        WHERE numbered.id = grids.id AND (doubled.number, doubled.id) <= (grids.number, grids.id)
    ) WHERE EXISTS (SELECT * FROM doubled);

    DROP TABLE numbered;
    DROP TABLE doubled;
"""

_TABLES_OF_3 = """
    ALTER TABLE grids RENAME COLUMN deal TO shown;
    CREATE TABLE predictions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        grid INTEGER NOT NULL REFERENCES grids,
        role TEXT NOT NULL CHECK (role IN ('prediction', 'baseline')),
        value TEXT,
        checksum INTEGER,
        UNIQUE (grid, role)
    );
    -- Format 2 read no time zone and no sidecar, so every capture time is read again.
    ALTER TABLE item_details ADD COLUMN instant REAL;
    ALTER TABLE item_details ADD COLUMN time_read INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE earlier_digests (digest TEXT PRIMARY KEY);
    -- Format 1's name for this setting of the album, which format 2 went on reading.
    UPDATE settings SET value = json_set(
        json_remove(value, '$.grouping'),
        '$.near_copies',
        json(iif(json_extract(value, '$.grouping') = 'off', 'true', 'false'))
    ) WHERE name = 'culling'
        AND iif(json_valid(value), json_type(value, '$.grouping'), '') = 'text';
"""
# "auto" now includes SigLIP 2. "auto-1" means what it meant in formats 1 and 2.
_KEEP_FEATURES = """
    INSERT INTO settings VALUES ('features', '"auto-1"')
    ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value = '"auto"'
"""
_UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)


def _script(statements: str) -> Callable[[sqlite3.Connection], object]:
    return lambda connection: connection.executescript(statements)


def _to_3(connection: sqlite3.Connection) -> None:
    """Predictions move to a table of their own, and an answer names the stars that were seen."""
    connection.executescript(_TABLES_OF_3)
    if connection.execute("PRAGMA user_version").fetchone()[0]:  # a stored project, not a new one
        connection.execute(_KEEP_FEATURES)
    query = "SELECT id, state, CAST(shown AS BLOB), CAST(answer AS BLOB), checksum FROM grids"
    for grid, *stored in connection.execute(query).fetchall():
        # A grid that cannot be read stays as it is, with a checksum that nothing has.
        connection.execute("UPDATE grids SET checksum = -1 WHERE id = ?", [grid])
        with suppress(*_UNREADABLE):
            _grid_to_3(connection, grid, *stored)
    events = connection.execute(
        "SELECT events.id, detail, value FROM events "
        "LEFT JOIN predictions ON predictions.grid = events.grid AND role = 'prediction' "
        "WHERE kind IN ('answered', 'late answer', 'edited')"
    )
    for event, detail, prediction in events.fetchall():
        with suppress(*_UNREADABLE):
            predicted = json.loads(prediction)["predicted"] if prediction else []
            text = _json(_answer_to_3(json.loads(detail), predicted))
            connection.execute("UPDATE events SET detail = ? WHERE id = ?", [text, event])


def _grid_to_3(
    connection: sqlite3.Connection,
    grid: int,
    state: str,
    old: bytes,
    old_answer: bytes | None,
    crc: int | None,
) -> None:
    if crc not in (None, zlib.crc32(old + (old_answer or b""))):  # format 1 had no checksum
        raise ValueError("The checksum differs.")
    deal = json.loads(old)
    setup = deal["setup"]
    shown = _json(
        {name: deal[name] for name in ("items", "sampler", "seed")}
        | {"learner": setup["learner"], "C": setup["fixed_C"], "features": setup["features"]}
    )
    answer = old_answer and _json(_answer_to_3(json.loads(old_answer), deal["predicted"]))
    # A grid that has no answer yet is scored again, as its model may have been behind.
    kept = {} if state == "open" and not answer else _predictions_to_3(deal)
    predictions = {role: _json(each) for role, each in kept.items()}
    connection.execute(
        "UPDATE grids SET shown = ?, answer = ?, checksum = ? WHERE id = ?",
        [shown, answer, zlib.crc32((shown + (answer or "")).encode()), grid],
    )
    connection.executemany(
        "INSERT INTO predictions (grid, role, value, checksum) VALUES (?, ?, ?, ?)",
        [(grid, role, text, zlib.crc32(text.encode())) for role, text in predictions.items()],
    )


def _answer_to_3(old: dict[str, Any], predicted: list[int]) -> dict[str, Any]:
    new: dict[str, Any] = {"accepted": [], "clicks": [], "shown_at": None, "columns": None} | old
    new["stars"] = predicted if new.pop("predictions_shown") else None
    return new


def _predictions_to_3(deal: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By role. Each keeps the name of the model that made it, which may have stood in."""
    if deal["scores"] is None:
        return {}
    setup = deal["setup"]
    learner = setup.get("model", setup.get("speaker"))  # "speaker" in format 1
    title = setup.get("model_title", setup.get("speaker_title"))
    solver = None
    if setup["gap"] is not None:
        solver = {name: setup[name] for name in ("C", "objective", "gap", "constraints")}
        solver |= {"added": None, "passes": None}
    own_solver = (setup.get("solver_title") or title) == title
    main = {
        "learner": learner,
        "title": title,
        **{name: setup[name] for name in ("features", "features_version", "trained_on")},
        **{name: deal.get(name) for name in ("predicted", "scores", "probabilities", "seen")},
        "warning": setup.get("news", ""),
        "solver": solver if own_solver else None,
    }
    if setup["learner"] == "svmos":
        return {"prediction": main}
    if learner == "svmos":
        return {"prediction": main, "baseline": main}
    if deal.get("svmos_predicted") is None:
        return {"prediction": main}
    baseline: dict[str, Any] = main | {
        "learner": "svmos",
        "title": "SVM_OS",
        "trained_on": setup["trained_on" if own_solver else "solver_trained_on"],
        "predicted": deal["svmos_predicted"],
        "scores": [],
        "probabilities": None,
        "warning": "",
        "solver": None if own_solver else solver,
    }
    return {"prediction": main, "baseline": baseline}


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


STEPS = (_script(_TO_1), _script(_TO_2), _to_3)


def migrate(connection: sqlite3.Connection, version: int | None = None) -> None:
    """Bring a database that nothing else is using up to a version, by default the latest."""
    version = len(STEPS) if version is None else version
    for step in STEPS[connection.execute("PRAGMA user_version").fetchone()[0] : version]:
        step(connection)
    connection.commit()
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {version}")

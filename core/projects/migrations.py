"""The project format. Step n brings a database from version n to n + 1.

A released step is never edited: a change of format is a new step.
"""

APPLICATION_ID = 0x53754C62  # "SuLb"

STEPS = (
    """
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
    """,
    # Deals and answers may hold more fields, and have a checksum. Format 1 gave two grids one
    # number when a withdrawn grid was answered from an old tab: the second of each such pair moves
    # up by one, and so do those after it. A student's grids are numbered anew in each round.
    """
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
    """,
)

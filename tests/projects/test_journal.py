import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.cycle.record import (
    Answer,
    Click,
    ModelSettings,
    Prediction,
    ShownGrid,
    SolverReport,
)
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.projects import migrations
from subsetlab.core.projects.database import Database, earlier_formats
from subsetlab.core.projects.journal import Journal

GRID = ShownGrid((4, 2, 9), "random", 7), ModelSettings("svmos", 2.0, "classic")
PREDICTION = Prediction(
    "svmos", "SVM_OS", "classic", "v1", 3, frozenset({4, 9}), (0.5, -1.0, 0.25), (0.9, 0.1, 0.6),
    frozenset({2}), SolverReport(2.0, 1.5, 0.01, 7, 2, 3), "a warning",
)  # fmt: skip
FORMAT_1_GRID = (
    '{"items":[4,2],"sampler":"random","seed":0,"seen":[],"scores":null,"predicted":[],'
    '"setup":{"learner":"off","fixed_C":null,"features":""}}'
)


def picks(*items):
    return Answer(frozenset(items), 1200, frozenset({9}), clicks=(Click(5, 1, True),))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a project?#%.sqlite"


@pytest.fixture
def journal(path):
    return Journal(Database(path))


def test_a_grid_reads_back_as_it_was_shown(journal, path):
    dealt = journal.deal(*GRID)
    journal.store_prediction(dealt, "baseline", PREDICTION, {})
    journal.answer(dealt.token, picks(4))
    (grid,) = Journal(Database(path)).grids()
    assert (grid.shown, grid.model_settings, grid.answer) == (*GRID, picks(4))
    assert (grid.state, grid.prediction, grid.baseline) == ("answered", None, PREDICTION)


def test_a_damaged_prediction_costs_no_picks(journal, path):
    dealt = journal.deal(*GRID)
    journal.store_prediction(dealt, "prediction", PREDICTION, {})
    journal.answer(dealt.token, picks(4))
    journal.database.read("UPDATE predictions SET value = replace(value, '0.25', '0.26')")
    (grid,) = Journal(Database(path)).grids()
    assert (grid.picked, grid.prediction) == ({4}, None)


def test_a_token_is_accepted_once_across_connections(journal, path):
    token = journal.deal(*GRID).token
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(
            pool.map(lambda _: Journal(Database(path)).answer(token, picks(4)), range(8))
        )
    assert sorted(outcomes) == ["duplicate"] * 7 + ["stored"]


def test_a_second_tab_s_different_picks_are_kept(journal):
    token = journal.deal(*GRID).token
    journal.answer(token, picks(4))
    assert journal.answer(token, picks(2)) == "late"
    assert journal.answered()[0].picked == {4}
    assert journal.earlier_answers() == {1: [picks(2)]}


def test_an_empty_pick_is_an_example_and_a_skip_is_not(journal):
    journal.answer(journal.deal(*GRID).token, picks())
    journal.skip(journal.deal(*GRID).token)
    assert [grid.trains for grid in journal.grids()] == [True, False]


def test_undo_keeps_the_picks_and_ignores_repeats(journal):
    for item in (4, 2):
        stale = journal.deal(*GRID).token
        journal.answer(stale, picks(item))
    token = journal.deal(*GRID).token
    journal.undo(token)
    journal.undo(token)
    assert journal.answer(stale, picks(2)) == "duplicate"
    assert (journal.open_grid().number, journal.open_grid().picked) == (2, {2})
    assert len(journal.answered()) == 1


def test_undo_stops_at_a_fresh_start(journal):
    journal.answer(journal.deal(*GRID).token, picks(4))
    journal.skip(journal.deal(*GRID).token)
    journal.start_afresh()
    fresh = journal.deal(*GRID)
    journal.undo(fresh.token)
    assert journal.open_grid() == fresh


def test_picks_outside_the_grid_are_refused(journal):
    with pytest.raises(InputError, match="not part of grid 1"):
        journal.answer(journal.deal(*GRID).token, picks(5))


def test_a_rolled_back_change_is_forgotten(journal):
    token = journal.deal(*GRID).token
    with pytest.raises(ZeroDivisionError), journal.database.transaction():
        journal.answer(token, picks(4))
        assert journal.answered()
        raise ZeroDivisionError
    journal.store(looking_for="x")
    assert journal.answered() == []


def format_1(path, rows, enrolments=()):
    """A file as format 1 wrote it, with grids of these numbers and states."""
    with closing(sqlite3.connect(path)) as connection, connection:
        migrations.migrate(connection, 1)
        stored = json.dumps([{"after": after} for after in enrolments])
        connection.execute("INSERT INTO settings VALUES ('enrolments', ?)", [stored])
        for uid, (number, state) in enumerate(rows, start=1):
            connection.execute(
                "INSERT INTO grids (uid, number, dealt_at, deal, state) VALUES (?, ?, 0, ?, ?)",
                [uid, number, FORMAT_1_GRID, state],
            )
            connection.execute("INSERT INTO events VALUES (NULL, 0, 'dealt', ?, '{}')", [uid])


@pytest.mark.parametrize(
    ("numbers", "enrolments", "mended"),
    [
        ([1, 2, 4], [], [1, 2, 4]),
        ([1, 2, 2, 3, 3, 4], [], [1, 2, 3, 4, 5, 6]),
        ([1, 2, 1, 2, 2, 3, 1, 2], [0, 2, 6], [1, 2, 1, 2, 3, 4, 1, 2]),
    ],
)
def test_the_upgrade_mends_doubled_numbers(path, numbers, enrolments, mended):
    rows = [*((number, "skipped") for number in numbers), (1, "withdrawn")]
    format_1(path, rows, enrolments)
    Database(path).close()
    assert [grid.number for grid in Journal(Database(path)).grids()] == [*mended, 1]


@pytest.mark.parametrize(("grouping", "near_copies"), [("off", True), ("bursts", False)])
def test_the_upgrade_renames_the_album_s_grouping(path, grouping, near_copies):
    format_1(path, [])
    with closing(sqlite3.connect(path)) as connection, connection:
        stored = json.dumps({"grouping": grouping, "budget": 5})
        connection.execute("INSERT INTO settings VALUES ('culling', ?)", [stored])
    assert Journal(Database(path)).value("culling") == {"near_copies": near_copies, "budget": 5}


@pytest.mark.parametrize("column", ["shown", "answer"])
@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_one_changed_bit_costs_one_grid_and_names_it(column, place, bit):
    journal = Journal(Database())
    for item in (4, 2, 9):
        journal.answer(journal.deal(*GRID).token, picks(item))
    text = bytearray(journal.database.read(f"SELECT {column} FROM grids")[2][0].encode())
    text[int(place * len(text))] ^= 1 << bit
    journal.database.read(f"UPDATE grids SET {column} = CAST(? AS TEXT) WHERE id = 3", [text])
    reopened = Journal(journal.database)
    assert reopened.damaged() == [3]
    assert [grid.picked for grid in reopened.answered()] == [{4}, {2}]
    assert reopened.deal(*GRID).number == 4


def test_a_full_disk_says_so_and_loses_nothing(journal, path):
    journal.answer(journal.deal(*GRID).token, picks(4))
    journal.database.read("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="disk is full"):
        for _ in range(1000):
            journal.answer(journal.deal(*GRID).token, picks(4))
    assert Journal(Database(path)).grids() == journal.grids()
    journal.database.read("PRAGMA max_page_count = 100000")
    assert journal.answer(journal.deal(*GRID).token, picks(2)) == "stored"


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)

    return change


def overwrite_a_page(path):
    content = path.read_bytes()
    path.write_bytes(content[:8192] + b"\xa5" * 4096 + content[12288:])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (run_sql("PRAGMA user_version = 99"), "newer Subset Lab"),
        (run_sql("PRAGMA application_id = 5"), "not a Subset Lab project"),
        (run_sql("DROP TABLE events"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_text("not a database " * 50), "damaged"),
        (overwrite_a_page, "damaged"),
    ],
)
def test_a_newer_or_damaged_project_is_refused_untouched(journal, path, spoil, cause):
    journal.deal(*GRID)
    journal.database.close()
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=cause):
        Database(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_upgrade_is_made_on_a_copy_and_the_old_file_is_kept(journal, path, monkeypatch):
    journal.answer(journal.deal(*GRID).token, picks(4))
    released, before = migrations.STEPS, path.read_bytes()

    def add_step(script):
        steps = (*released, lambda connection: connection.executescript(script))
        monkeypatch.setattr(migrations, "STEPS", steps)

    add_step("CREATE TABLE later (a); not sql")
    with pytest.raises(StorageError):
        Database(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    add_step("CREATE TABLE later (a)")
    upgraded = Database(path)
    assert upgraded.read("SELECT * FROM later") == []
    assert Journal(upgraded).grids() == journal.grids()
    assert [kept.read_bytes() for kept in earlier_formats(path)] == [before]

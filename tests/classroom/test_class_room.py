import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.images import pictures_of
from subsetlab.core.classroom.room import MAX_PLACES, WRONG_CODES, Room
from subsetlab.core.errors import AccessError, InputError, LimitError, StorageError
from subsetlab.core.models.fitting import fit_tables
from subsetlab.core.spreadsheet import csv_bytes
from support.classroom import admit, answer, busy, read_rows, scored


def test_each_student_trains_a_model_of_their_own(room):
    room.start_round(Round(seed=100, learner="svmos"))
    students = {taste: admit(room) for taste in ("sunglasses", "_open")}
    for taste, student in students.items():
        answer(student, taste, grids=8)
    for taste, student in students.items():
        predicted = [room.images.items[item].name for item in scored(student).predicted]
        assert predicted
        assert sum(taste in name for name in predicted) >= 0.8 * len(predicted)


def test_a_grid_is_taken_only_from_the_student_it_was_dealt_to(room):
    grid, other = admit(room).current(), admit(room)
    with pytest.raises(InputError):
        other.submit(grid.token, [0])
    assert read_rows(room.export(1)) == []


def test_a_restart_gives_everything_back(open_class):
    room, device = open_class(), codes.new_token()
    room.start_round(Round(rules=("one", "two", "three")))
    room.switch(predictions=False)
    student = admit(room, device)
    answer(student, grids=3)
    student.share(True, False)

    def state(room):
        student = room.student(device)
        grid = scored(student)
        return (
            room.plan,
            student.identity,
            student.sharing,
            student.scores(),
            student.enrolment,
            grid,
        )

    before = state(room)
    assert state(open_class()) == before


def test_same_grids_in_shuffled_positions_whatever_is_skipped_or_undone(room):
    steady, restless = admit(room), admit(room)
    expected = [answer(steady).items for _ in range(3)]
    first = restless.current()
    restless.skip(first.token)
    answer(restless)
    restless.undo(restless.current().token)
    seen = [first.items, answer(restless).items, answer(restless).items]
    assert list(map(set, seen)) == list(map(set, expected))
    assert all(own != other for own, other in zip(seen, expected, strict=True))


def test_the_seed_decides_the_grids(room):
    students = [admit(room), admit(room)]

    def grids(**task):
        room.start_round(Round(**task))
        return [frozenset(student.current().items) for student in students]

    assert grids(seed=5) == grids(seed=5) != grids(seed=6)
    assert len(set(grids(seed=5, same_grids=False))) == 2


def test_rules_are_dealt_evenly_to_those_present_and_to_latecomers(room):
    for _ in range(4):
        admit(room)
    room.start_round(Round(rules=("a", " b ", "c", "a", "")))
    admit(room), admit(room)
    dealt = Counter(student.enrolment.rule for student in room.students)
    assert dealt == {"a": 2, "b": 2, "c": 2}


def test_a_new_round_starts_afresh_and_keeps_an_answer_on_its_way(room):
    student = admit(room)
    answer(student, grids=2)
    in_flight = student.current()
    room.start_round(Round(grid_size=8))
    room.start_round(Round(grid_size=6))
    grid = student.current()
    assert student.submit(in_flight.token, [0]) == "stored"
    assert (grid.number, grid.prediction, student.scores()) == (1, None, [])
    answer(student)
    assert [len(read_rows(room.export(number))) for number in (1, 2, 3)] == [36, 0, 6]


def test_export_has_one_row_for_each_item_shown(room):
    room.start_round(Round(seed=7, rules=("=cmd()",)))
    room.switch(predictions=False)
    student = admit(room)
    answer(student)
    grid = answer(student, response_ms=1234)
    rows = read_rows(room.export(1))
    grid = student.labeller.journal.find(grid.token)
    assert len(rows) == 24
    assert {(row["predicted"], row["score"]) for row in rows[:12]} == {("", "")}
    for at, (row, item) in enumerate(zip(rows[12:], grid.items, strict=True)):
        name = room.images.items[item].name
        assert float(row.pop("score")) == pytest.approx(grid.prediction.scores[at], abs=1e-6)
        assert row == {
            "participant": student.pseudonym,
            "trial": "2",
            "position": str(at + 1),
            "item": name,
            "selected": str(int("sunglasses" in name)),
            "predicted": str(int(item in grid.predicted)),
            "response_ms": "1234",
            "predictions_shown": "0",
            "sampler": "random",
            "seed": "7",
            "rule": "'=cmd()",
            "accepted": "0",
            "model": "Automatic",
        }


def test_the_export_reads_back_into_fit(room):
    students = admit(room), admit(room)
    for student in students:
        answer(student, grids=3)
    rows = ([item.name, int("sunglasses" in item.name)] for item in room.images.items)
    features = ("features.csv", csv_bytes(["item", "sunglasses"], rows))
    fitted = fit_tables(features, ("class.csv", room.export(1)), participant=students[0].pseudonym)
    assert fitted.predictor.trained_on == 3
    assert fitted.predictor.weights[0] > 0


def test_a_phone_asks_again_only_after_a_change_that_concerns_it(room):
    versions, student = [room.version(None)], admit(room)
    for change in (lambda: room.switch(predictions=False), lambda: room.start_round(Round(1))):
        versions.append(room.version(student))
        answer(student), admit(room)
        assert room.version(student) == versions[-1]
        change()
    assert len({*versions, room.version(student), room.version(None)}) == 5


def test_training_off_only_collects(room):
    student = admit(room)
    room.switch(training=False)
    answer(student, grids=3)
    assert scored(student).prediction is None
    assert student.blind
    assert student.scores() == [None] * 3
    room.switch(training=True)
    assert scored(student).prediction.trained_on == 3


def test_however_quickly_grids_are_answered_each_is_scored_with_all_before_it(room):
    room.start_round(Round(learner="svmos", grid_size=6))
    student = admit(room)
    answer(student, grids=65)
    room.export(1)
    counts = [grid.prediction.trained_on for grid in student.answered_grids()[1:]]
    assert counts == list(range(1, 65))


def test_a_download_scores_the_grids_that_a_new_round_and_a_restart_left_waiting(open_class):
    room = open_class()
    student = admit(room)
    with busy():
        answer(student, grids=4)
        room.start_round(Round())
        assert room.answers(1)["score"].isna().all()
    assert all(row["score"] for row in read_rows(open_class().export(1))[12:])


def test_a_crowd_never_overfills_the_class(room):
    room.switch(places=5)

    def attend(_):
        try:
            student = admit(room)
        except LimitError:
            return None
        answer(student, grids=2)
        return student.pseudonym

    with ThreadPoolExecutor(8) as crowd:
        names = set(crowd.map(attend, range(8))) - {None}
    assert Counter(row["participant"] for row in read_rows(room.export(1))) == dict.fromkeys(
        names, 24
    )
    assert len(names) == 5


def test_joining(room):
    device, code = codes.new_token(), room.plan.code
    student = room.join(device, f" {code[:3].lower()}-{code[3:]} ", "a")
    for _ in range(WRONG_CODES):
        with pytest.raises(AccessError, match="not the right code"):
            room.join(codes.new_token(), "wröng\ud800", "a")
    with pytest.raises(AccessError, match="Too many"):
        room.join(codes.new_token(), code, "a")
    assert room.join(device, "", "a") is student
    assert room.join(codes.new_token(), code, "b") is not student
    room.new_code()
    with pytest.raises(AccessError, match="not the right code"):
        room.join(codes.new_token(), code, "b")
    room.switch(joining=False)
    with pytest.raises(AccessError, match="closed"):
        admit(room)


def test_the_largest_class_has_names_enough():
    taken = set()
    for _ in range(MAX_PLACES):
        taken.add(codes.new_pseudonym(taken))
    assert len(taken) == MAX_PLACES


def test_bad_settings_change_nothing(room):
    plan = room.plan
    for bad in (
        {"grid_size": 5},
        {"grid_size": 37},
        {"seed": -1},
        {"learner": "oracle"},
        {"prompt": "x" * 201},
        {"words": "smiling", "learner": "svmos"},
        {"words": ",".join("abcdefghi")},
        {"rules": tuple("abcdefghijklm")},
    ):
        with pytest.raises(InputError):
            room.start_round(Round(**bad))
    for bad in ({"places": 0}, {"places": MAX_PLACES + 1}, {"code": "CCCCCC"}):
        with pytest.raises(InputError):
            room.switch(**bad)
    assert room.plan == plan


def test_photographs_are_shown_without_their_file_names(room, photo_project):
    assert room.images.drawn
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    assert not any("private" in item.name for item in room.images.items)
    answer(admit(room), "light", grids=2)
    assert all(row["item"].startswith("private-") for row in read_rows(room.export(1)))


def test_a_vanished_project_does_not_stop_the_class(open_class, photo_project):
    room = open_class()
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    answer(admit(room))
    shutil.rmtree(photo_project.folder)
    room = open_class()
    assert room.images.drawn
    assert "is gone" in room.warnings()[0]
    assert answer(room.students[0]).number == 1


def test_one_damaged_file_costs_one_student(open_class):
    room = open_class()
    damaged, sound = admit(room), admit(room)
    damaged.close()
    damaged.database.path.write_bytes(b"not a database" * 100)
    room = open_class()
    assert [student.pseudonym for student in room.students] == [sound.pseudonym]
    assert room.warnings()
    room.start_new_class()
    assert not damaged.folder.exists()


def test_a_storage_error_tells_a_student_of_no_folder(room, monkeypatch):
    student = admit(room)
    grid = student.current()

    def fail(*_):
        raise StorageError(f"{student.folder} is damaged")

    monkeypatch.setattr(student.database, "transaction", fail)
    with pytest.raises(StorageError, match="their terminal") as caught:
        student.submit(grid.token, [0])
    assert student.folder.name not in str(caught.value)


def test_a_full_disk_does_not_withhold_the_answers(room, monkeypatch):
    def fail(_):
        raise StorageError("No space left on device.")

    answer(admit(room))
    monkeypatch.setattr(room.folder, "save_plan", fail)
    assert len(read_rows(room.export(1))) == 12


def test_one_server_holds_a_class(room):
    with pytest.raises(StorageError, match="already running"):
        Room(room.folder.path)


@pytest.mark.parametrize("content", [b"{", b"3", b'{"format": 1}', b'{"format": 4}'])
def test_an_unreadable_plan_is_left_untouched(tmp_path, content):
    (tmp_path / "class.json").write_bytes(content)
    with pytest.raises(StorageError, match="start a new class"):
        Room(tmp_path)
    assert (tmp_path / "class.json").read_bytes() == content


@pytest.mark.parametrize("bit", range(0, 800, 97))
def test_one_changed_bit_costs_one_grid_which_is_named(open_class, bit):
    room = open_class()
    room.switch(training=False)
    unlucky, other = admit(room), admit(room)
    answer(unlucky, grids=3), answer(other, grids=3)
    whole = read_rows(room.export(1))
    with unlucky.database.transaction() as connection:
        stored = bytearray(connection.execute("SELECT shown FROM grids").fetchall()[1][0].encode())
        stored[bit // 8] ^= 1 << bit % 8
        connection.execute("UPDATE grids SET shown = CAST(? AS TEXT) WHERE number = 2", [stored])
    rest = [row for row in whole if (row["participant"], row["trial"]) != (unlucky.name, "2")]
    for each in (room, None):
        room = each or open_class()
        assert read_rows(room.export(1)) == rest
        assert room.warnings() == [
            f"Grid 2 of {unlucky.name} in round 1 is damaged, and is left out."
        ]
    assert answer(room.students[0]).number == 4


def test_no_score_before_there_is_a_model(room):
    student = admit(room)
    answer(student, taste="nothing has this name", grids=2)
    scored(student)
    assert student.scores()[0] is None and student.scores()[1] is not None


def test_accepted_suggestions_are_marked_and_never_scored(room):
    student = admit(room)
    answer(student)
    grid = scored(student)
    student.record_stars_sent(grid)
    student.submit(grid.token, [0, 1], accepted=[1])
    assert student.scores() == [None, None]
    assert room.answers(1).query("accepted")[["trial", "position"]].values.tolist() == [[2, 2]]


def test_stars_seen_before_an_undo_still_count_when_the_grid_comes_again(room):
    student = admit(room)
    answer(student)
    student.record_stars_sent(scored(student))
    room.switch(predictions=False)
    student.undo(student.current().token)
    answer(student, grids=3)
    assert room.answers(1)["predictions_shown"][::12].tolist() == [False, True, False]

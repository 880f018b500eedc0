import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from subsetlab.core.errors import AccessError, InputError, LimitError, StorageError
from subsetlab.core.storage.class_folder import Round
from subsetlab.core.storage.round_journal import DROPPED_AT_ONCE, KEPT_GRIDS
from subsetlab.core.storage.spreadsheet import csv_bytes
from subsetlab.core.workflows.classroom import codes
from subsetlab.core.workflows.classroom.access import Classroom
from subsetlab.core.workflows.classroom.images import pictures_of
from subsetlab.core.workflows.classroom.pseudonyms import new_pseudonym
from subsetlab.core.workflows.classroom.room import MAX_PLACES, WRONG_CODES
from subsetlab.core.workflows.classroom.seat import Sharing
from subsetlab.core.workflows.fitting import fit_tables
from support.classroom import admit, answer, read_rows


def test_each_student_trains_a_model_of_their_own(room):
    room.start_round(Round(seed=100))
    seats = {taste: admit(room) for taste in ("sunglasses", "_open")}
    for taste, seat in seats.items():
        answer(seat, taste, grids=8)
    for taste, seat in seats.items():
        predicted = [room.images.items[item].name for item in seat.current()[1].deal.predicted]
        assert predicted
        assert sum(taste in name for name in predicted) >= 0.8 * len(predicted)


def test_a_grid_is_taken_only_from_the_student_it_was_dealt_to(room):
    (_, grid), (other, _) = admit(room).current(), admit(room).current()
    with pytest.raises(InputError):
        other.submit(grid.token, [0])
    with pytest.raises(AccessError):
        other.change_settings(learner="off")
    assert read_rows(room.export(1)) == []


def test_a_restart_gives_everything_back(open_class):
    room, device = open_class().room, codes.new_token()
    room.start_round(Round(rules=("one", "two", "three")))
    room.switch(predictions=False)
    seat = admit(room, device)
    answer(seat, grids=3)
    seat.share(Sharing(picks=True))

    def state(room):
        seat = room.seat(device)
        labeller, grid = seat.current()
        return room.plan, seat.student, seat.sharing, seat.scores(), labeller.enrolment, grid

    before = state(room)
    assert state(open_class().room) == before


def test_same_grids_in_shuffled_positions_whatever_is_skipped_or_undone(room):
    steady, restless = admit(room), admit(room)
    expected = [answer(steady).deal.items for _ in range(3)]
    labeller, first = restless.current()
    labeller.skip(first.token)
    answer(restless)
    labeller.undo(restless.current()[1].token)
    seen = [first.deal.items, answer(restless).deal.items, answer(restless).deal.items]
    assert list(map(set, seen)) == list(map(set, expected))
    assert all(own != other for own, other in zip(seen, expected, strict=True))


def test_the_seed_decides_the_grids(room):
    seats = [admit(room), admit(room)]

    def grids(**task):
        room.start_round(Round(**task))
        return [frozenset(seat.current()[1].deal.items) for seat in seats]

    assert grids(seed=5) == grids(seed=5) != grids(seed=6)
    assert len(set(grids(seed=5, same_grids=False))) == 2


def test_rules_are_dealt_evenly_to_those_present_and_to_latecomers(room):
    for _ in range(4):
        admit(room)
    room.start_round(Round(rules=("a", " b ", "c", "a", "")))
    admit(room), admit(room)
    dealt = Counter(seat.labeller.settings.looking_for for seat in room.seats)
    assert dealt == {"a": 2, "b": 2, "c": 2}


def test_a_new_round_starts_afresh_and_keeps_an_answer_on_its_way(room):
    seat = admit(room)
    answer(seat, grids=2)
    old, in_flight = seat.current()
    room.start_round(Round(grid_size=6))
    grid = seat.current()[1]
    assert old.submit(in_flight.token, [0]) == "stored"
    assert (grid.number, grid.deal.scores, seat.scores()) == (1, None, [])
    answer(seat)
    assert [len(read_rows(room.export(number))) for number in (1, 2)] == [36, 6]


def test_export_has_one_row_for_each_item_shown(room):
    room.start_round(Round(seed=7, rules=("=cmd()",)))
    room.switch(predictions=False)
    seat = admit(room)
    answer(seat)
    grid = answer(seat, response_ms=1234)
    rows = read_rows(room.export(1))
    assert len(rows) == 24
    assert {(row["predicted"], row["score"]) for row in rows[:12]} == {("", "")}
    for at, (row, item) in enumerate(zip(rows[12:], grid.deal.items, strict=True)):
        name = room.images.items[item].name
        assert float(row.pop("score")) == pytest.approx(grid.deal.scores[at], abs=1e-6)
        assert row == {
            "participant": seat.pseudonym,
            "trial": "2",
            "position": str(at + 1),
            "item": name,
            "selected": str(int("sunglasses" in name)),
            "predicted": str(int(item in grid.deal.predicted)),
            "response_ms": "1234",
            "predictions_shown": "0",
            "sampler": "random",
            "seed": "7",
            "rule": "'=cmd()",
        }


def test_the_export_reads_back_into_fit(room):
    seats = admit(room), admit(room)
    for seat in seats:
        answer(seat, grids=3)
    rows = ([item.name, int("sunglasses" in item.name)] for item in room.images.items)
    features = ("features.csv", csv_bytes(["item", "sunglasses"], rows))
    fitted = fit_tables(features, ("class.csv", room.export(1)), participant=seats[0].pseudonym)
    assert fitted.predictor.trained_on == 3
    assert fitted.predictor.weights[0] > 0


def test_a_phone_redraws_after_a_change_or_a_new_connection(room):
    device = codes.new_token()
    pulses = [room.pulse(device)]
    seat = admit(room, device)
    for change in (
        lambda: room.switch(predictions=False),
        lambda: room.start_round(Round()),
        lambda: room.connected(device),
        lambda: room.erase(seat),
    ):
        pulses.append(room.pulse(device))
        answer(seat), admit(room)
        assert room.pulse(device) == pulses[-1]
        change()
    assert len({*pulses, room.pulse(device)}) == 6


def test_training_off_only_collects(room):
    seat = admit(room)
    room.switch(training=False)
    assert answer(seat, grids=3).deal.scores is None
    assert seat.labeller.blind
    assert seat.scores() == [None] * 3
    room.switch(training=True)
    assert seat.current()[1].deal.setup.trained_on == 3


def test_a_long_round_keeps_little_in_memory_and_everything_on_disk(open_class):
    room, device, count = open_class().room, codes.new_token(), KEPT_GRIDS + 2 * DROPPED_AT_ONCE + 5
    room.switch(training=False)
    seat = admit(room, device)
    assert len({answer(seat).deal.items for _ in range(count)}) == count
    room = open_class().room
    room.switch(training=True)
    seat = room.seat(device)
    assert seat.current()[1].deal.setup.trained_on == len(seat.recent()) == KEPT_GRIDS + 5
    assert len(seat.scores()) == count
    assert {int(row["trial"]) for row in read_rows(room.export(1))} == set(range(1, count + 1))


def test_a_crowd_at_the_door_never_overfills_the_class(room):
    room.switch(places=5)

    def attend(_):
        try:
            seat = admit(room)
        except LimitError:
            return None
        answer(seat, grids=2)
        return seat.pseudonym

    with ThreadPoolExecutor(8) as crowd:
        names = set(crowd.map(attend, range(8))) - {None}
    assert Counter(row["participant"] for row in read_rows(room.export(1))) == dict.fromkeys(
        names, 24
    )
    assert len(names) == 5


def test_joining(room):
    device, code = codes.new_token(), room.plan.code
    seat = room.join(device, f" {code[:3].lower()}-{code[3:]} ", "a")
    for _ in range(WRONG_CODES):
        with pytest.raises(AccessError, match="not this class's code"):
            room.join(codes.new_token(), "wröng\ud800", "a")
    with pytest.raises(AccessError, match="Too many"):
        room.join(codes.new_token(), code, "a")
    assert room.join(device, "", "a") is seat
    assert room.join(codes.new_token(), code, "b") is not seat
    room.new_code()
    with pytest.raises(AccessError, match="not this class's code"):
        room.join(codes.new_token(), code, "b")
    room.switch(joining=False)
    with pytest.raises(AccessError, match="closed"):
        admit(room)


def test_the_largest_class_has_names_enough():
    taken = set()
    for _ in range(MAX_PLACES):
        taken.add(new_pseudonym(taken))
    assert len(taken) == MAX_PLACES


def test_bad_settings_change_nothing(room):
    plan = room.plan
    for bad in (
        {"grid_size": 5},
        {"grid_size": 37},
        {"seed": -1},
        {"learner": "oracle"},
        {"prompt": "x" * 201},
        {"rules": tuple("abcdefghijklm")},
    ):
        with pytest.raises(InputError):
            room.start_round(Round(**bad))
    for bad in ({"places": 0}, {"places": MAX_PLACES + 1}, {"code": "CCCCCC"}):
        with pytest.raises(InputError):
            room.switch(**bad)
    assert room.plan == plan


def test_photographs_reach_phones_without_their_file_names(room, photo_project):
    assert room.images.drawn
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    labeller, _ = admit(room).current()
    assert not any("private" in item.name for item in labeller.collection.items)
    answer(room.seats[0], "light", grids=2)
    assert all(row["item"].startswith("private-") for row in read_rows(room.export(1)))


def test_a_vanished_project_does_not_stop_the_class(open_class, photo_project):
    room = open_class().room
    room.start_round(Round(grid_size=8, pictures=pictures_of(photo_project)))
    answer(admit(room))
    shutil.rmtree(photo_project.folder)
    room = open_class().room
    assert room.images.drawn
    assert "is gone" in room.warnings[0]
    assert answer(room.seats[0]).number == 1


def test_one_damaged_file_costs_one_student(open_class):
    room = open_class().room
    damaged, sound = admit(room), admit(room)
    damaged.close()
    damaged.database.path.write_bytes(b"not a database" * 100)
    room = open_class().room
    assert [seat.pseudonym for seat in room.seats] == [sound.pseudonym]
    assert room.warnings
    room.start_new_class()
    assert not damaged.folder.exists()


def test_a_storage_error_tells_a_student_of_no_folder(room, monkeypatch):
    seat = admit(room)
    labeller, grid = seat.current()

    def fail(*_):
        raise StorageError(f"{seat.folder} is damaged")

    monkeypatch.setattr(seat.database, "transaction", fail)
    with pytest.raises(StorageError, match="Tell the lecturer") as caught:
        labeller.submit(grid.token, [0])
    assert seat.folder.name not in str(caught.value)


def test_one_server_holds_a_class(classroom):
    with pytest.raises(StorageError, match="already running"):
        Classroom("127.0.0.1", 8502, classroom.folder.path)


@pytest.mark.parametrize("content", [b"{", b"3", b'{"format": 1}', b'{"format": 2}'])
def test_an_unreadable_plan_is_left_untouched(tmp_path, content):
    (tmp_path / "class.json").write_bytes(content)
    with pytest.raises(StorageError, match="start a new class"):
        Classroom("127.0.0.1", 8501, tmp_path)
    assert (tmp_path / "class.json").read_bytes() == content


@pytest.mark.parametrize("agreeing", [True, False])
def test_the_pooled_model_knows_when_it_picks_nothing(room, agreeing):
    room.start_round(Round(seed=100))
    for taste in ("_left_", "_right_", "_up_", "_straight_"):
        answer(admit(room), "_left_" if agreeing else taste, grids=6)
    assert room.pool.latest(wait=True).picks_nothing != agreeing

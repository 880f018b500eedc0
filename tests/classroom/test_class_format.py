"""A class saved in format 1, with simulated students. The fixture is never made again."""

import zipfile

from support.classroom import answer
from support.data import ROOT


def test_a_class_of_format_1_opens_whole_and_carries_on(open_class, tmp_path):
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / "class-v1.zip") as saved:
        saved.extractall(tmp_path)
    room = open_class().room
    assert room.warnings == []
    assert room.export(1) == (tmp_path / "exported.csv").read_bytes()
    seats = [room.seat(letter * 64) for letter in "ab"]
    assert [seat.sharing.picks for seat in seats] == [True, False]
    assert {seat.labeller.enrolment.rule for seat in seats} == {"Sunglasses", "Looking up"}
    assert answer(seats[0]).number == 4
    assert seats[0].current()[1].deal.setup.trained_on == 4

"""A class saved in format 1, with simulated students. The fixture is never made again."""

import json
import zipfile

from support.classroom import answer
from support.data import ROOT


def unpack(folder):
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / "class-v1.zip") as saved:
        saved.extractall(folder)


def test_a_warning_of_format_1_is_not_forgotten(open_class, tmp_path):
    unpack(tmp_path)
    file = tmp_path / "classroom" / "class.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"erased_since_export": 1}))
    assert "download of round 1" in open_class().warnings()[0]


def test_a_class_of_format_1_opens_whole_and_carries_on(open_class, tmp_path):
    unpack(tmp_path)
    room = open_class()
    assert room.warnings() == []
    assert room.export(1) == (tmp_path / "exported.csv").read_bytes()
    students = [room.student(letter * 64) for letter in "ab"]
    assert [student.sharing.picks for student in students] == [True, False]
    assert {student.enrolment.rule for student in students} == {"Sunglasses", "Looking up"}
    fourth = answer(students[0])
    assert fourth.number == 4
    assert set(answer(students[1]).deal.items) == set(fourth.deal.items)
    assert students[0].current().deal.setup.trained_on == 4

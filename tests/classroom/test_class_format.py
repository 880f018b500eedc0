"""Classes that released versions saved, with simulated students."""

import json
from contextlib import closing

import pytest

from subsetlab.core.classroom.class_folder import ClassFolder, Round
from subsetlab.core.errors import StorageError
from subsetlab.core.projects.collection import EARLIER_AUTO
from support.classroom import answer, scored
from support.released import FIXTURES, unpack


def assert_exports(room, number, released):
    """Later columns are added at the end."""
    lines = zip(room.export(number).splitlines(), released.read_bytes().splitlines(), strict=True)
    assert all(now.startswith(then + b",") for now, then in lines)


def test_a_warning_of_format_1_is_not_forgotten(open_class, tmp_path):
    unpack("class-v1.zip", tmp_path)
    file = tmp_path / "classroom" / "class.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"erased_since_export": 1}))
    assert "download of round 1" in open_class().warnings()[0]


def test_a_class_of_format_1_opens_whole_and_carries_on(open_class, tmp_path):
    unpack("class-v1.zip", tmp_path)
    room = open_class()
    assert room.warnings() == []
    assert_exports(room, 1, tmp_path / "exported.csv")
    students = [room.student(letter * 64) for letter in "ab"]
    assert [student.sharing.picks for student in students] == [True, False]
    assert {student.enrolment.rule for student in students} == {"Sunglasses", "Looking up"}
    fourth = answer(students[0])
    assert fourth.number == 4
    assert set(answer(students[1]).items) == set(fourth.items)
    assert scored(students[0]).prediction.trained_on == 4
    assert scored(students[0]).prediction.features == "classic"
    room.start_round(Round())
    assert room.images.usable_kind("auto") == room.images.kind_for("auto")


def assert_opened_whole(room, folder):
    """Returns the students, and what the version that saved them read."""
    expected = json.loads((folder / "expected.json").read_bytes())
    assert room.plan.code == expected["code"]
    assert len(room.warnings()) == len(expected["warnings"])
    for number in range(1, len(room.plan.rounds) + 1):
        assert_exports(room, number, folder / f"round-{number}.csv")
    students = [room.student(one["device"], one["participant_id"]) for one in expected["students"]]
    assert students == room.students
    for student, saved in zip(students, expected["students"], strict=True):
        assert (student.pseudonym, student.enrolment.rule) == (saved["pseudonym"], saved["rule"])
        assert (student.answered(), student.stage()) == (saved["answered"], saved["stage"])
        assert student.sharing.picks == saved["shares_picks"]
    return students, expected


def test_a_class_of_format_2_opens_whole_and_carries_on(open_class, tmp_path, monkeypatch):
    unpack("class-v2.zip", tmp_path)
    monkeypatch.chdir(unpack("project-v2.zip", tmp_path))  # round 1 names it by a relative path
    room = open_class()
    assert "download of round 1" in room.warnings()[0]
    assert (room.plan.places, room.plan.joining) == (25, False)
    assert [task.learner for task in room.plan.rounds] == ["svmos", "automatic"]
    assert room.folder.lecturers() == {"0" * 64: 1.7e9}
    students, _ = assert_opened_whole(room, tmp_path)
    assert [answer(student).number for student in students] == [4, 5]


def test_a_study_of_format_2_opens_whole_and_carries_on(open_class, tmp_path):
    unpack("class-v2-study.zip", tmp_path)
    room = open_class()
    room.run_study_file(FIXTURES / "study-v1.toml")
    assert len(room.plan.rounds) == 1
    (_, unfinished), expected = assert_opened_whole(room, tmp_path)
    assert {key: getattr(room.round.study, key) for key in expected["study"]} == expected["study"]
    grid = unfinished.current()
    assert unfinished.submit(grid.token, [0, 1]) == "stored"
    shown = room.answers(1).query("participant == '=1+1' and trial == 4")["item"]
    assert shown.tolist() == [room.images.named_items[at].name for at in expected["open_grid"]]


@pytest.mark.parametrize("name", ["class-v2.zip", "class-v2-study.zip"])
def test_an_upgraded_plan_keeps_every_released_value_and_its_table(name, tmp_path):
    file = unpack(name, tmp_path) / "classroom" / "class.json"
    file.with_name("attributes.csv").write_text(table := "item,price\na,1\n")
    released = json.loads(file.read_bytes())
    with closing(ClassFolder(file.parent)) as folder:
        plan = folder.plan()
        assert folder.plan() == plan
    upgraded = file.read_text().replace(f'"{EARLIER_AUTO}"', '"auto"')
    assert not any(task.pictures and task.pictures.features == "auto" for task in plan.rounds)
    assert cut_to(json.loads(upgraded), released) == released | {"format": 3}
    assert {folder.attributes(at + 1).read_text() for at in range(len(plan.rounds))} == {table}


def cut_to(value, like):
    """The value without the keys that ``like`` lacks, at any depth."""
    if isinstance(like, dict):
        return {key: cut_to(value[key], like[key]) for key in like}
    if isinstance(like, list):
        return [cut_to(*pair) for pair in zip(value, like, strict=True)]
    return value


def test_an_upgrade_keeps_the_old_files_until_they_are_erased(open_class, tmp_path):
    folder = unpack("class-v1.zip", tmp_path) / "classroom"
    old = {path.read_bytes() for path in folder.rglob("*.*")}
    room = open_class()
    assert {path.read_bytes() for path in folder.rglob("*.format-1.*")} == old
    assert json.loads((folder / "class.json").read_bytes())["format"] == 3
    room.erase(room.students[0])
    assert len(list(folder.rglob("student.format-*"))) == 1
    room.start_new_class()
    assert list(folder.rglob("*.format-*")) == []


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 4}, "another version"), ({"rounds": [{}]}, "damaged")]
)
def test_a_plan_that_cannot_be_upgraded_is_left_untouched(tmp_path, change, cause):
    file = unpack("class-v1.zip", tmp_path) / "classroom" / "class.json"
    file.write_text(content := json.dumps(json.loads(file.read_bytes()) | change))
    with closing(ClassFolder(file.parent)) as folder, pytest.raises(StorageError, match=cause):
        folder.plan()
    assert [path.read_text() for path in file.parent.glob("*.json")] == [content]

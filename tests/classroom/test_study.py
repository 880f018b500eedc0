import shutil
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.analysis.results import Included, round_file
from subsetlab.core.classroom.room import IdInUseError
from subsetlab.core.classroom.study_file import MAX_BYTES, parse_study, read_study
from subsetlab.core.classroom.trials import schedule, trial_of
from subsetlab.core.errors import InputError, LimitError
from support.classroom import EXAMPLE_STUDY, admit, read_rows, scored, study_source

SMALL = study_source()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trails = 3", "Did you mean trials"),
        ("practice = -1", "from 0 to 20"),
        ("practice = true", "whole number"),
        ("practice = 1.0", "whole number"),
        ("pick = 12", "from 1 to 11"),
        ("repeats = 5", "out of 4 trials"),
        ('predictions = "no"', "true or false"),
        ("completion_code = 123", "in quotes"),
        ('completion_url = "javascript:alert(1)"', "https://"),
        ('id_parameter = "code"', "PROLIFIC_PID"),
        ('attention_text = "Pick one"', "{numbers}"),
        ("title = “Curly”", "straight quotes"),
        ('images = "C:\\Users\\me"', "Windows path"),
        ('end_text = """never closed', "unterminated"),
        ('completion_url = "https://a.invalid/?id={id}"', "needs an id_parameter"),
        ('completion_url = "https://a.invalid/?survey_code=XXXX"', "needs an id_parameter"),
        ('words = "smiling"', "predictions = true"),
        ("seed = 2", "overwrite"),
        ("[end]", "no key called end"),
    ],
)
def test_a_bad_study_is_refused_with_its_line(line, cause):
    decoy = f"instructions = '''\n{line}\n'''\n"
    source = f"{SMALL}{decoy}{line}\nplaces = 10\n"
    with pytest.raises(InputError, match=f"^s.toml, line {SMALL.count(chr(10)) + 4}: ") as caught:
        parse_study(source, "s.toml")
    assert cause in str(caught.value)


def test_a_study_reads_alike_however_it_was_saved(tmp_path):
    file, source = tmp_path / "s.toml", SMALL + 'instructions = """Grüße\nan alle"""'
    for saved in (source, "\ufeff" + source, source.replace("\n", "\r\n")):
        file.write_bytes(saved.encode())
        assert read_study(file) == parse_study(source)
    for content, error, cause in (
        (source.encode("cp1252"), InputError, "line 5: save the file as UTF-8"),
        (b"", InputError, "no line for consent"),
        (b"#" * (MAX_BYTES + 1), LimitError, "too large"),
    ):
        file.write_bytes(content)
        with pytest.raises(error, match=cause):
            read_study(file)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, 1200), st.integers(0, 30), st.text("\"'=[]\n#.-1ae \\", max_size=5))
def test_no_slip_of_the_keyboard_gives_anything_but_a_study_or_a_refusal(at, cut, typed):
    source = EXAMPLE_STUDY.read_text(encoding="utf-8")
    try:
        study = parse_study(source[:at] + typed + source[at + cut :])
    except InputError as error:
        assert "line" in str(error)
    else:
        assert len(schedule(study)) == study.length


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 30), st.integers(0, 20), st.integers(0, 30), st.integers(0, 99))
def test_the_schedule_holds_what_the_file_asks_for(trials, checks, repeats, seed):
    counts = {"trials": trials, "attention_checks": checks, "repeats": min(repeats, trials)}
    plan = schedule(replace(parse_study(SMALL), practice=2, seed=seed, **counts))
    kinds = Counter(trial.sampler for trial in plan[2:])
    assert [kinds[kind] for kind in ("random", "attention", "repeat")] == [*counts.values()]
    repeated = {trial.repeat_of for trial in plan if trial.repeat_of}
    assert [plan[number - 1].sampler for number in repeated] == ["random"] * counts["repeats"]


def take_part(student, attentive=True):
    seen = []
    while student.stage() != "end":
        grid = student.current()
        expected = trial_of(student.round, grid.number).expected
        others = [at for at in range(len(grid.items)) if at not in expected]
        student.submit(grid.token, expected if expected and attentive else others[:3])
        seen.append([student.labeller.collection.items[item].digest for item in grid.items])
    return seen


def test_the_example_from_consent_to_export(room):
    room.run_study_file(EXAMPLE_STUDY)
    careful, careless = admit(room, participant_id="=1+1"), admit(room, participant_id="p2")
    assert careful.stage() == "instructions"
    grid = careful.current()
    for wrong in ([0], [0, 0, 1], [0, 1, 2, 3]):
        with pytest.raises(InputError, match="exactly 3"):
            careful.submit(grid.token, wrong)
    careful.skip(grid.token)
    take_part(careful), take_part(careless, attentive=False)
    with pytest.raises(InputError):
        careful.current()
    table = room.answers(1)
    trials = table.groupby(["participant", "trial"]).first()
    assert Counter(trials.loc["p2"].kind) == {"practice": 2, "main": 12, "check": 1, "repeat": 2}
    assert trials.check_passed.dropna().droplevel(1).to_dict() == {"=1+1": True, "p2": False}
    assert table.finished.all() and table.score.isna().all()
    shown = table.groupby(["participant", "trial"])["item"].agg(list)
    for (name, trial), original in trials.repeat_of.dropna().items():
        assert shown[name, trial] != shown[name, original]
        assert set(shown[name, trial]) == set(shown[name, original]) == set(shown["p2", trial])
    assert read_rows(room.export(1))[0]["participant"] == "'=1+1"
    meanings = read_rows(round_file(room, 1, "codebook", [], Included()))
    explained = [row["column"] for row in meanings if row["file"] == "answers" and row["meaning"]]
    assert explained == list(table)


def test_another_lab_runs_the_same_study_from_renamed_files(open_class, photo_project, tmp_path):
    seen = []
    for lab in ("here", "there"):
        shutil.copytree(tmp_path / "photos", tmp_path / lab / "stimuli")
        for number, path in enumerate([*(tmp_path / lab / "stimuli").iterdir()]):
            path.rename(path.with_stem(codes.digest(f"{lab}{number}")))
        file = tmp_path / lab / "study.toml"
        file.write_text(study_source(images="stimuli", id_parameter="id"))
        room = open_class(f"class-{lab}")
        room.run_study_file(file)
        seen.append(take_part(admit(room, participant_id="7")))
    assert seen[0] == seen[1]
    for bad, cause in (
        ({"images": "gone"}, "no folder"),
        ({"images": "stimuli", "grid_size": 20}, "16"),
    ):
        with pytest.raises(InputError, match=f"line 5: .*{cause}"):
            room.start_study(study_source(**bad))


def test_an_id_resumes_elsewhere_only_with_its_personal_code_and_one_browser_serves_several_ids(
    open_class,
):
    room, lab, home = open_class(), codes.new_token(), codes.new_token()
    room.run_study_file(EXAMPLE_STUDY)
    first, second = admit(room, lab, "a"), admit(room, lab, "b")
    first.submit(first.current().token, [0, 1, 2])
    grid = first.current()
    room.switch(joining=False)
    code = first.personal_code
    for wrong in ("", second.personal_code):
        with pytest.raises(IdInUseError):
            admit(room, home, "a", wrong)
    assert room.student(home, "a") is None
    assert admit(room, home, "a", code.lower()) is first is not second
    with pytest.raises(IdInUseError, match="not the personal code"):
        admit(room, None, "a", code)
    room = open_class()
    room.run_study_file(EXAMPLE_STUDY)
    assert [room.student(device, "a").current() for device in (lab, home)] == [grid, grid]
    assert room.student(home, "b") is None and len(room.plan.rounds) == 1
    unfilled = ["{{%PROLIFIC_PID%}}", "%SURVEY_CODE%", "\ufffdVICE%", "[ID]", "<id>", "$ID", "XXXX"]
    for given_id in ("", " ", "a\nb", "x" * 101, "PROLIFIC_PID", *unfilled):
        with pytest.raises(InputError):
            room.participant_id({"PROLIFIC_PID": given_id})


@pytest.mark.parametrize("left", ["{id}", "XXXX", "", "%SURVEY_CODE%"])
def test_the_return_link_passes_the_id_on(left):
    link = "https://a.invalid/credit?survey_code={}&token=XXXX"
    study = parse_study(study_source(id_parameter="id", completion_url=link.format(left)))
    assert study.return_link("a&b\\1") == link.format("a%26b%5C1")


def test_the_files_version_runs_and_only_a_new_design_restarts_anyone(open_class, tmp_path):
    file, device = tmp_path / "s.toml", codes.new_token()

    def restart(**keys):
        file.write_text(study_source(**keys))
        room = open_class()
        room.run_study_file(file)
        admit(room, device)
        return room

    assert [restart(trials=n).round.study.trials for n in (4, 5, 4)] == [4, 5, 4]
    room = restart(trials=4)
    student = room.student(device)
    student.submit(student.current().token, [0])
    assert not room.start_study(file.read_text())
    assert not room.start_study(study_source(trials=4, completion_code="NEW", places=9))
    assert (len(room.plan.rounds), student.answered(), room.plan.places) == (3, 1, 9)
    assert student.round.study.completion_code == "NEW"
    assert room.start_study(study_source(trials=6))
    room = restart(trials=4)
    assert room.round.study.trials == 6 and "edited on the board" in room.warnings()[0]


def test_a_stimulus_that_cannot_be_shown_stops_the_start(room, photo_project, tmp_path):
    (tmp_path / "photos" / "notes.txt").write_text("not a stimulus")
    (tmp_path / "photos" / "broken.jpg").write_bytes(b"\xff\xd8 cut short")
    shutil.copy(tmp_path / "photos" / "private-dark-0.png", tmp_path / "photos" / "twin.png")
    with pytest.raises(InputError, match=r"line 5: .*broken\.jpg.*twin\.png") as caught:
        room.start_study(study_source(images=str(tmp_path / "photos")))
    assert "notes" not in str(caught.value)
    assert room.round.study is None and not any(room.folder.imports.iterdir())


def test_a_student_already_in_the_class_must_consent(room):
    device = codes.new_token()
    student = admit(room, device)
    room.start_study(SMALL)
    with pytest.raises(InputError):
        student.current()
    assert student.stage() == "consent"
    assert admit(room, device).stage() == "grid"


def test_predictions_when_asked_for_learn_from_real_trials_only(room):
    room.start_study(study_source(predictions=True, practice=2, attention_checks=1))
    student, shown = admit(room), []
    while student.stage() != "end":
        grid = scored(student)
        shown.append((grid.shown.sampler, bool(grid.prediction and student.may_see_stars(grid))))
        student.submit(grid.token, [0, 1])
    assert [marks for sampler, marks in shown if sampler == "random"] == [False, True, True, True]
    assert not any(marks for sampler, marks in shown if sampler != "random")

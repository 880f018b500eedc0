import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from subsetlab.core.cli.main import main
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.errors import InputError
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.teaching.leaderboard import (
    Row,
    last_results,
    read_results,
    score_files,
    write_results,
)
from subsetlab.core.teaching.leaderboard_tasks import (
    MOST_RULES,
    Task,
    choice_tasks,
    draw_rules,
    rule_tasks,
)
from subsetlab.core.teaching.leaderboard_worker import Inputs
from subsetlab.core.types import Example
from support.data import ROOT

FACES = drawn_faces().files
STARTER = (ROOT / "examples" / "my_learner.py").read_text(encoding="utf-8")
FIRST_FEATURE = """class Mine:
    def fit(self, sets, picks): ...
    def decision_function(self, sets):
        return [x[:, 0] for x in sets]
"""
# What it sends would make a folder, if the command unpickled it.
SENDS_AN_OBJECT = """import os, pickle
from subsetlab.core import workers
class Object:
    def __reduce__(self):
        return os.mkdir, (__file__ + ".made",)
workers._send(workers._parent, pickle.dumps(("result", Object())))
"""


def class_choices(path, flipped=()):
    """Two students who pick raised faces from the same six grids, as a class downloads them."""
    grids = np.random.default_rng(0).permutation(len(FACES))[:72].reshape(6, 12)
    rows = [
        (name, trial, FACES[row].name, ("_up_" in FACES[row].name) ^ (trial in flipped))
        for name, order in (("Red Fox", range(6)), ("Blue Owl", (2, 0, 1, 3, 4, 5)))
        for trial in order
        for row in grids[trial]
    ]
    path.write_bytes(csv_bytes(["participant", "trial", "item", "selected"], rows))
    return path


def test_the_command_gives_each_file_a_row_whatever_the_others_do(tmp_path, capsys):
    files = {
        "=1+1.py": STARTER.replace("Nearest mean", "=<b>Team\\x1b</b>") + "open('litter', 'w')",
        "b/crashes.py": "import os\nos._exit(3)",
        "c/hangs.py": "import time\ntime.sleep(999)",
        "object.py": SENDS_AN_OBJECT,
        ".hidden.py": "",
    }
    folder, out = tmp_path / "handed in", tmp_path / "handed in" / "board.csv"
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(source, encoding="utf-8")
    before = set(folder.rglob("*"))
    choices = class_choices(tmp_path / "class.csv")
    assert (
        main(["leaderboard", str(folder), f"--out={out}", f"--choices={choices}", "--seconds=4"])
        == 0
    )

    assert set(folder.rglob("*")) == before | {out}
    assert "\x1b" not in capsys.readouterr().err
    cells = {cell for row in csv.reader(io.StringIO(out.read_text("utf-8-sig"))) for cell in row}
    assert {"'=1+1.py", "'=<b>Team </b>"} <= cells
    rows = {row.file or row.learner: row for row in read_results(last_results())}
    everything = rows.pop("Pick everything")
    for name in ("Automatic", "SVM_OS", "=1+1.py"):
        assert rows.pop(name).f1 > everything.f1
    assert {name: row.error for name, row in rows.items()} == {
        "b/crashes.py": "The worker process stopped unexpectedly.",
        "c/hangs.py": "It was stopped after the limit of 4 seconds.",
        "object.py": "The worker process sent something other than plain data.",
    }


def test_scores_ranks_and_standard_errors(tmp_path):
    items = np.array([[3.0], [1.0], [-1.0], [-3.0]])
    inputs = Inputs(items, [Example((0, 1, 2, 3), frozenset({0, 1}))], [items])
    tasks = [Task(inputs, [np.array(picks)]) for picks in ([0, 1], [0, 2], [0, 1])]
    path = tmp_path / "mine.py"
    path.write_text(f"from subsetlab import Automatic\n{FIRST_FEATURE}")
    rows = {row.learner: row for row in score_files({"mine.py": path}, tasks, marks=[])}
    assert replace(rows["Mine"], seconds=None) == Row(
        1, "mine.py", "Mine", 0.8333, 0.1667, 0.1667, 0.1667, note="It imports Automatic."
    )
    assert (rows["Pick everything"].f1, rows["Pick everything"].rank) == (0.6667, None)


def test_what_a_learner_is_sent_does_not_depend_on_the_test_picks(tmp_path):
    tasks = choice_tasks(class_choices(tmp_path / "a.csv"))
    others = choice_tasks(class_choices(tmp_path / "b.csv", flipped=(2, 5)))
    assert [len(task.test_picks) for task in tasks] == [2, 2]
    for task, other in zip(tasks, others, strict=True):
        np.testing.assert_equal(tuple(task.inputs), tuple(other.inputs))
        assert other.f1(task.test_picks) == 0


def test_rules_differ_from_each_other_and_with_the_seed():
    faces = Dataset(np.zeros((len(FACES), 1)), [file.attributes for file in FACES])
    rules = draw_rules(faces, MOST_RULES, np.random.default_rng(0))
    assert len({rule.description for rule in rules}) == MOST_RULES
    assert sum(rule.depends_on_set for rule in rules) == MOST_RULES // 2
    first, again, other = (rule_tasks(seed, 2)[1] for seed in (1, 1, 2))
    assert again.f1(first.test_picks) == 1 > other.f1(first.test_picks)
    trained_on = {row.tobytes() for row in first.inputs.features}
    assert not trained_on & {row.tobytes() for row in np.vstack(first.inputs.test_sets)}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent --out=o.csv", "not a folder"),
        ("empty --out=o.csv", "no learner file"),
        (". --out=mine.py", "would overwrite"),
        (". --out=o.csv --rules=1", "2 to 60 rules"),
        (". --out=o.csv --rules=2 --seconds=0", "above 0 seconds"),
        (". --out=o.csv --seed=-1", "0 or more"),
        (". --out=o.csv --images=empty", "goes with --choices"),
        (". --out=o.csv --choices=few.csv --seed=1", "do not go with"),
        (". --out=o.csv --choices=few.csv", "none to hold out"),
        (". --out=o.csv --choices=photos.csv", "--images"),
    ],
)
def test_bad_input_is_named(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "mine.py").write_text(FIRST_FEATURE)
    for name, items in (("few", [file.name for file in FACES[:2]]), ("photos", ["a.jpg", "b.jpg"])):
        rows = [(1, item, at) for at, item in enumerate(items)]
        (tmp_path / f"{name}.csv").write_bytes(csv_bytes(["trial", "item", "selected"], rows))
    assert main(["leaderboard", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "o.csv").exists()


def test_results_read_back_as_written_or_as_a_spreadsheet_saves_them(tmp_path):
    rows = [Row(1, '-é, "x".py', "@עברית", 0.5, 0.01, -0.25, 0.0, 1.5), Row(file="b", error="+")]
    write_results(rows, tmp_path / "out.csv")
    assert read_results(tmp_path / "out.csv") == rows
    resaved = b"rank;file;learner;f1\r\n1;a.py;Ana;0,75\r\n"
    assert read_results(("x.csv", resaved)) == [Row(1, "a.py", "Ana", 0.75)]
    with pytest.raises(InputError, match="row 2: f1 is not a number"):
        read_results(("x.csv", resaved.replace(b"0,75", b"nan")))
    with pytest.raises(InputError, match=r"no column called .*f1"):
        read_results(class_choices(tmp_path / "class.csv"))

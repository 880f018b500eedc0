"""The notebook itself is run: as handed out, with the solutions, and with wrong answers."""

import importlib.util
import re
import runpy
import subprocess
from functools import cache
from xml.etree import ElementTree

import pytest

import subsetlab
from subsetlab.core.teaching import assignment
from support.data import ROOT

KEY = runpy.run_path(str(ROOT / "examples" / "assignment_solutions.py"))
RIGHT, run = KEY["solutions"](), KEY["run"]
CELLS = [source for _, source in KEY["code_cells"](KEY["NOTEBOOK"])]
STARTER = next(source for source in CELLS if source.startswith("%%writefile"))
BRUTE_FORCE = """import itertools
def most_violated(scores, y):
    masks = map(np.array, itertools.product([False, True], repeat=len(y)))
    return max(masks, key=lambda mask: violation(scores, y, mask))
"""
RETURNS = {
    "set_loss": "def set_loss(y, predicted):\n    return ",
    "most_violated": "def most_violated(scores, y):\n    return ",
    "train": "def train(sets, picks, C, epsilon):\n    return ",
    "moody_user": "def moody_user(grid):\n    return ",
    "feature_map": "def feature_map(x, shaded):\n    return ",
}
practice_tasks = cache(assignment.practice_tasks)


@pytest.fixture(autouse=True)
def tasks_made_once(monkeypatch):
    monkeypatch.setattr(assignment, "practice_tasks", practice_tasks)


def returning(exercise, expression):
    return exercise, RETURNS[exercise] + expression


def changed(exercise, old, new):
    assert old in RIGHT[exercise]
    return exercise, RIGHT[exercise].replace(old, new)


def test_it_runs_as_handed_out_and_nothing_passes(capsys):
    statuses = [result.status for result in run({}).values()]
    assert statuses == ["Not written"] * 5 + ["Not yet"]
    assert "Traceback" not in capsys.readouterr().err


def test_an_answer_that_crashes_costs_only_its_own_mark(capsys):
    answers = dict([returning("train", "picks[99]"), ("moody_user", RIGHT["moody_user"])])
    assert run(answers, only="moody_user")["moody_user"]
    assert "IndexError" in capsys.readouterr().err


def test_the_solutions_pass_with_a_picture_each(capsys):
    results = run(RIGHT)
    assert list(results) == KEY["EXERCISES"]
    for result in results.values():
        assert result, result
        assert len(ElementTree.fromstring(result.picture)) > 5
        assert "<img" in result._repr_html_()
    printed, errors = capsys.readouterr()
    assert "Traceback" not in errors
    losses = [float(loss) for loss in re.findall(r"^(\d\.\d\d)  ", printed, re.M)]
    assert max(losses[:3]) < 0.2 < 0.8 < losses[3]


WRONG = {
    "items counted": (returning("set_loss", "np.mean(y != predicted)"), "counts wrong items"),
    "accuracy": (changed("set_loss", "1 - ", ""), "is the set accuracy"),
    "empty": (changed("set_loss", "0.0", "np.nan"), "Two empty subsets"),
    "library's loss": (
        returning("set_loss", "1 - __import__('subsetlab').set_accuracy(y, predicted)"),
        "yours to write",
    ),
    "brute force": (("most_violated", BRUTE_FORCE), "Trying every subset"),
    "no loss": (returning("most_violated", "scores > 0"), "leaves out the loss"),
    "half the scores": (changed("most_violated", "scores, y, m", "scores / 2, y, m"), "twice"),
    "positions": (returning("most_violated", "np.flatnonzero(y)"), "boolean mask"),
    "SVMOS": (returning("train", "SVMOS(C).fit(sets, picks)"), "library's SVMOS"),
    "StructuredSVM": (
        returning("train", "StructuredSVM(None, C).fit(sets, picks).coef_"),
        "library's StructuredSVM",
    ),
    "no QP": (returning("train", "np.zeros(3)"), "never calls solve_qp"),
    "one pass": (changed("train", "True\n    return", "False\n    return"), "too soon"),
    "no slack": (changed("train", "slack + epsilon", "epsilon"), "stopped after"),
    "one list": (changed("train", "[[] for _ in sets]", "[[]] * len(sets)"), "list of its own"),
    "C over m": (changed("train", "_sets, C)", "_sets, C / len(sets))"), "C as it came"),
    "tie": (changed("moody_user", " > ", " >= "), "only on a tie"),
    "one pose": (returning("moody_user", "grid.pose == 'left'"), r"poses \['left'\]\.$"),
    "same rows": (returning("feature_map", "x"), "row stays the same"),
    "shifted rows": (returning("feature_map", "np.c_[x, 0 * x[:, 0] + shaded.mean()]"), "alike"),
    "probabilities": (
        ("my_learner", STARTER.replace("(x - self.middle) @ self.w", "1 / (1 + 2 ** -x[:, 0])")),
        "seems to return probabilities",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("answer", "message"), WRONG.values(), ids=WRONG)
def test_a_wrong_answer_is_told_its_own_fault(answer, message, monkeypatch):
    monkeypatch.setattr(assignment, "_MOST_SOLVES", 30 if "stopped" in message else 300)
    exercise, source = answer
    needed = {"most_violated": ["set_loss"], "train": ["set_loss", "most_violated"]}
    answers = {name: RIGHT[name] for name in needed.get(exercise, [])} | {exercise: source}
    result = run(answers, only=exercise)[exercise]
    assert result.status == "Not yet"
    assert re.search(message, repr(result)), result


def test_it_uses_public_names_only():
    code = "\n".join(CELLS)
    imported = re.findall(r"^from subsetlab(\S*) import (.*)", code, re.M)
    assert [
        (module, set(names.split(", ")) - {*subsetlab.__all__}) for module, names in imported
    ] == [("", set())]
    assert set(re.findall(r"assignment\.(\w+)", code)) <= set(subsetlab.assignment.__all__)


def test_a_bare_notebook_installs_from_the_lecturers_address(monkeypatch):
    commands = []

    def record(command, **options):
        commands.append(command)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setattr(subprocess, "run", record)
    with pytest.raises(AssertionError, match="Ask your lecturer"):
        exec(CELLS[0], {})
    exec(CELLS[0].replace('GIT_URL = ""', 'GIT_URL = "file:///course"'), {})
    assert [command[2:] for command in commands] == [
        ["pip", "install", "--quiet", "git+file:///course"]
    ]

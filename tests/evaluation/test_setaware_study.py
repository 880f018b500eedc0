import numpy as np
import pytest

from subsetlab.core.evaluation.report import Report
from subsetlab.core.evaluation.setaware import run, study, write_up
from subsetlab.core.evaluation.setaware.tasks import TASKS

BY_TITLE = {task.title: task for task in TASKS}


def outcome(ours, svmos, everything):
    noise = np.random.default_rng(0).normal(size=(4, 2, 50))
    noise -= noise.mean(axis=2, keepdims=True)
    return write_up.Outcome(np.reshape([ours, svmos, everything, 0], (4, 1, 1)) + noise, [], [])


@pytest.mark.parametrize(
    ("title", "scores", "expected"),
    [
        ("CMU faces, task 2", (85.1, 50, 40), ("≥ 85", True)),
        ("CMU faces, task 2", (84.9, 50, 40), ("≥ 85", False)),
        ("Blocks, task 6", (80.1, 70, 33), ("≥ 80", True)),
        ("Blocks, task 6", (79.9, 70, 33), ("≥ 80", False)),
        ("CMU faces, task 3", (36.95, 30, 37), ("not below pick-everything", True)),
        ("CMU faces, task 3", (36, 30, 37), ("not below pick-everything", False)),
    ],
)
def test_targets(title, scores, expected):
    assert write_up.verdict(BY_TITLE[title], outcome(*scores)) == expected


def test_quick_run_without_photographs(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "QUICK_RULES", {"task 1", "top 3"})
    monkeypatch.setattr(study, "QUICK_SETS", 12)
    run(None, tmp_path, quick=True)
    report = Report.read(tmp_path)
    scores = report.tables["scores"].frame.set_index("Work")
    assert list(scores.index) == ["Drawn faces, task 1", "Points, top 3"]
    top = scores.loc["Points, top 3"]
    assert float(top["Pick everything"]) == 15
    assert float(top["Set-aware"]) > float(top["SVM_OS"]) + 15
    assert top["Usually learns"] == "size"
    assert "left out" in " ".join(report.notes)

from subsetlab.core.reproduce import set_aware
from subsetlab.core.reproduce.report import Report
from subsetlab.core.reproduce.studies import run_study


def test_quick_run_without_photographs(tmp_path, monkeypatch):
    monkeypatch.setattr(set_aware, "QUICK_RULES", {"task 1", "top 3"})
    monkeypatch.setattr(set_aware, "QUICK_SETS", 12)
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "cache"))
    run_study("set-aware", None, tmp_path / "out", quick=True, n_jobs=1)
    report = Report.read(tmp_path / "out")
    scores = report.tables["scores"].frame.set_index("Work")
    assert list(scores.index) == ["Drawn faces, task 1", "Points, top 3"]
    top = scores.loc["Points, top 3"]
    assert float(top["Pick everything"]) == 15
    assert min(float(top["Automatic"]), float(top["Set-aware SVM"])) > float(top["SVM_OS"]) + 15
    assert "left out" in " ".join(report.notes)

import numpy as np
import pytest

from subsetlab.core.errors import CancelledError, StorageError
from subsetlab.core.reproduce import runner
from subsetlab.core.reproduce.runner import CHECKPOINTS, Unit, run_units

CALLS = []


def total(values, progress):
    CALLS.append(values.tolist())
    progress(0.5, "adding")
    return {"sum": values.sum(), "values": values}


def units(*lists):
    return [Unit(f"part/{n}", total, {"values": np.array(v)}) for n, v in enumerate(lists)]


@pytest.fixture(autouse=True)
def forget_calls():
    CALLS.clear()


def test_results_come_as_json_with_rising_progress(tmp_path):
    shares = []
    results = run_units(units([1, 2], [3]), tmp_path, lambda share, _: shares.append(share))
    assert results == {"part/0": {"sum": 3, "values": [1, 2]}, "part/1": {"sum": 3, "values": [3]}}
    assert shares == [0, 0.25, 0.5, 0.75, 1]


def test_a_cancelled_run_resumes(tmp_path):
    def cancel(share, message):
        if share >= 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        run_units(units([1], [2]), tmp_path, cancel)
    assert len(run_units(units([1], [2]), tmp_path)) == 2
    assert CALLS == [[1], [2]]


def test_changed_data_and_damaged_checkpoints_are_run_again(tmp_path):
    run_units(units([1], [2], [3]), tmp_path)
    next((tmp_path / CHECKPOINTS).glob("part-0-*")).write_text('{"su')
    assert run_units(units([1], [2], [4]), tmp_path)["part/2"]["sum"] == 4
    assert CALLS[3:] == [[1], [4]]


def test_changed_code_is_run_again(tmp_path, monkeypatch):
    assert (runner.PACKAGE / "core" / "metrics.py").is_file()
    monkeypatch.setattr(runner, "PACKAGE", tmp_path)
    source = tmp_path / "core" / "learners" / "any.py"
    source.parent.mkdir(parents=True)
    for code, calls in (("C = 1", 1), ("C = 1", 1), ("C = 2", 2)):
        source.write_text(code)
        run_units(units([1]), tmp_path)
        assert len(CALLS) == calls


def test_workers_give_the_same_results(tmp_path):
    work = [Unit(str(n), np.sum, {"a": np.arange(n)}, cost=n) for n in range(1, 5)]
    results = run_units(work, tmp_path, n_jobs=2)
    assert list(results.items()) == [("1", 0), ("2", 1), ("3", 3), ("4", 6)]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="file"):
        run_units(units([1]), tmp_path / "file")

import subprocess
import sys
import time

import psutil
import pytest

from subsetlab.core.errors import CancelledError, SubsetLabError
from subsetlab.core.workers import run_in_subprocess
from support.data import ROOT
from support.lampert import child_work

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="reads the child's niceness")


@pytest.fixture
def note(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    return tmp_path / "note"


def test_the_work_reports_progress_at_the_lowest_priority(note):
    heard = []
    run_in_subprocess(
        child_work, lambda *event: heard.append(event), ending="finish", note=str(note)
    )
    assert heard[-1] == (0.5, "half")
    assert note.read_text().split()[1] == "19"


@pytest.mark.parametrize(("ending", "message"), [("refuse", "no good"), ("crash", "unexpectedly")])
def test_failures_come_back_as_errors(note, ending, message):
    with pytest.raises(SubsetLabError, match=message):
        run_in_subprocess(child_work, lambda *event: None, ending=ending, note=str(note))


def test_cancelling_ends_silent_work_and_its_workers(note):
    worker, running = note.with_suffix(".worker"), []

    def cancel(share, message):
        if worker.exists() and (pid := worker.read_text()):
            running.append(psutil.Process(int(pid)))
            raise CancelledError

    with pytest.raises(CancelledError):
        run_in_subprocess(child_work, cancel, ending="never", note=str(note))
    assert not psutil.pid_exists(int(note.read_text().split()[0]))
    _, alive = psutil.wait_procs(running, timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_the_work_ends_when_the_server_is_killed(note):
    script = (
        "import sys, subsetlab.core.workers as s, support.lampert as work;"
        "s.run_in_subprocess(work.child_work, print, ending='never', note=sys.argv[1])"
    )
    server = subprocess.Popen([sys.executable, "-c", script, note], stdout=subprocess.DEVNULL)
    while not note.with_suffix(".worker").exists():
        assert server.poll() is None
        time.sleep(0.05)
    orphans = psutil.Process(server.pid).children(recursive=True)
    server.kill()
    server.wait()
    _, alive = psutil.wait_procs(orphans, timeout=10)
    assert len(orphans) > 1 and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)

import os
import subprocess
import sys
import time

import psutil
import pytest

from subsetlab.core.errors import CancelledError, SubsetLabError
from subsetlab.core.workers import Worker, run_in_subprocess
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


@pytest.mark.parametrize("seconds", [0, 0.02, 0.1, 0.3])
def test_a_server_that_ends_while_its_worker_starts_leaves_nothing_behind(tmp_path, seconds):
    script = (
        "import os, time, subsetlab.core.workers as workers\n"
        "worker = workers.Worker()\n"
        "def end(*_):\n"
        f"    time.sleep({seconds})\n"
        "    os._exit(0)\n"
        "worker.call(lambda: bytes(10**6), end)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (ended.returncode, ended.stderr, list(tmp_path.iterdir())) == (0, b"", [])


def test_what_a_call_prints_or_reads_is_not_taken_for_a_message(capfd):
    def talk():
        print("hello", flush=True)
        return sys.stdin.read()

    worker = Worker()
    try:
        assert [worker.call(talk) for _ in range(2)] == ["", ""]
    finally:
        worker.stop()
    assert capfd.readouterr().err == "hello\n" * 2

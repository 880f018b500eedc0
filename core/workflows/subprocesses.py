"""Run long work in a process of its own, at low priority, so that labelling stays quick.

The child reports in lines of JSON, and ends as soon as its input closes. That one signal covers
both a press of Cancel and a server that has gone.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.types import Progress

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def spare_cores() -> int:
    """All but one. Windows has no process groups to end workers by, so it gets no workers."""
    from joblib import cpu_count

    return 1 if sys.platform == "win32" else max(1, cpu_count() - 1)


def run_in_subprocess(
    function: Callable[..., object], progress: Progress, **arguments: Any
) -> None:
    """Call a module's ``function(**arguments, progress=...)``; the arguments travel as JSON."""
    request = json.dumps([function.__module__, function.__name__, arguments])
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, request],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        start_new_session=True,
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
    )
    assert child.stdin and child.stdout
    events: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=_listen, args=[child.stdout, events], daemon=True).start()
    latest: dict[str, Any] = {"share": 0.0, "message": "Starting"}
    try:
        while "share" in latest:
            progress(latest["share"], latest["message"])
            try:
                latest = events.get(timeout=0.2)
            except queue.Empty:
                continue
    finally:
        child.stdin.close()
        try:
            child.wait(3)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
    if "error" in latest:
        raise SubsetLabError(latest["error"])


def _listen(lines: IO[bytes], events: queue.Queue[dict[str, Any]]) -> None:
    with lines:
        for line in lines:
            events.put(json.loads(line))
    events.put({"error": "The run stopped unexpectedly; the server's log may say why."})


def _end_with_input(lifeline: int) -> None:
    os.read(lifeline, 1)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGTERM)
    os._exit(1)


def _serve(request: str) -> None:
    if sys.platform != "win32":
        os.nice(19)
    # Workers and libraries inherit the standard streams, so the two pipes move out of their way.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_end_with_input, args=[os.dup(0)], daemon=True).start()

    def send(**event: object) -> None:
        print(json.dumps(event), file=channel, flush=True)

    module, name, arguments = json.loads(request)
    try:
        getattr(import_module(module), name)(
            **arguments, progress=lambda share, text: send(share=float(share), message=text)
        )
    except (SubsetLabError, OSError) as error:
        send(error=str(error))
    else:
        send(done=True)


if __name__ == "__main__":
    _serve(sys.argv[1])

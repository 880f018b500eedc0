"""Run long work in a process of its own, at low priority, so that labelling stays quick.

The child reports in lines of JSON, and ends with its workers if the server goes. It watches the
server's process and not a pipe: on Windows, importing SciPy hangs while a thread reads a piped
stdin (NumPy issue 24290).
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

import psutil

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.types import Progress

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def spare_cores() -> int:
    from joblib import cpu_count

    return max(1, cpu_count() - 1)


def run_in_subprocess(
    function: Callable[..., object], progress: Progress, **arguments: Any
) -> None:
    """Call a module's ``function(**arguments, progress=...)``; the arguments travel as JSON."""
    request = json.dumps([os.getpid(), function.__module__, function.__name__, arguments])
    child = psutil.Popen(
        [sys.executable, "-P", "-m", __name__, request],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        start_new_session=True,
        creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
    )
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
        _end_with_workers(child)
        try:
            child.wait(3)
        except psutil.TimeoutExpired:
            child.kill()
            child.wait()
    if "error" in latest:
        raise SubsetLabError(latest["error"])


def _listen(lines: IO[bytes], events: queue.Queue[dict[str, Any]]) -> None:
    with lines:
        for line in lines:
            events.put(json.loads(line))
    events.put({"error": "The run stopped unexpectedly; the server's log may say why."})


def _end_with_workers(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.terminate()


def _end_after(server: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(server).wait()
    _end_with_workers(psutil.Process())


def _serve(request: str) -> None:
    if sys.platform != "win32":
        os.nice(19)
    server, module, name, arguments = json.loads(request)
    # Workers and libraries inherit the standard output, so the pipe moves out of their way.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_end_after, args=[server], daemon=True).start()

    def send(**event: object) -> None:
        print(json.dumps(event), file=channel, flush=True)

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

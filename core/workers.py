"""Worker processes, in which every model is fitted, so that no fit holds up a page.

A worker runs one call at a time. Calls and results are serialised only for the pipes
between a process and its own child; nothing serialised that way is stored, or read from a file.
"""

import io
import itertools
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import IO, Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]
import psutil

from subsetlab.core import lazy
from subsetlab.core.errors import SubsetLabError
from subsetlab.core.types import Progress, no_progress

Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_POLL_SECONDS = 0.2
_LOW_ON_WINDOWS = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)


class _AnyObject(pickle.Unpickler):
    """Imports what a reply needs, one thread at a time."""

    def find_class(self, module: str, name: str) -> Any:
        lazy.load(module)
        return super().find_class(module, name)


class _PlainData(pickle.Unpickler):
    """Reads numbers, text and containers of them. It runs no code, whatever it is sent."""

    def find_class(self, module: str, name: str) -> Any:
        raise SubsetLabError("The worker process sent something other than plain data.")


class Worker:
    """A child process, which starts at the first call, and again after it has stopped.

    One that is not ``trusted`` may answer only with plain data, so it can run nothing here.
    """

    def __init__(self, niceness: int = 5, trusted: bool = True) -> None:
        self._niceness = niceness
        self._reader = _AnyObject if trusted else _PlainData
        self._child: tuple[psutil.Popen, SimpleQueue[bytes]] | None = None
        self._busy = threading.Lock()

    def call(self, function: Callable[[], Result], progress: Progress = no_progress) -> Result:
        """What ``function()`` returns in the child. Any failure there is a ``SubsetLabError``.

        ``progress`` is called with whatever the child last passed to ``report``, several times a
        second. An exception from it stops the child.
        """
        request = cloudpickle.dumps(function)
        with self._busy:
            try:
                kind, value = self._exchange(request, progress)
            except (EOFError, OSError):
                self.stop()
                raise SubsetLabError("The worker process stopped unexpectedly.") from None
            except BaseException:
                self.stop()
                raise
        if kind == "error":
            raise SubsetLabError(value)
        return value

    def stop(self) -> None:
        """End the child, and any processes of its own."""
        child, self._child = self._child, None
        if child:
            process = child[0]
            _kill_with_children(process)
            process.wait()
            with suppress(OSError):
                process.stdin.close()

    def _exchange(self, request: bytes, progress: Progress) -> tuple[str, Any]:
        if self._child and self._child[0].poll() is not None:
            self.stop()
        process, replies = self._child = self._child or self._start()
        _send(process.stdin, request)
        kind, value = "progress", (0.0, "Starting")
        while kind == "progress":
            progress(*value)
            with suppress(Empty):
                reply = replies.get(timeout=_POLL_SECONDS)
                kind, value = self._reader(io.BytesIO(reply)).load()
        return kind, value

    def _start(self) -> tuple[psutil.Popen, SimpleQueue[bytes]]:
        arguments = f"{os.getpid()}, {self._niceness}"
        process = psutil.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as w; w.serve({arguments})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            process_group=0,  # Ctrl+C is for the parent
            creationflags=_LOW_ON_WINDOWS if self._niceness > 5 else 0,
        )
        replies: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=_collect, args=[process.stdout, replies], daemon=True).start()
        return process, replies


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.writelines([len(message).to_bytes(8), message])
    pipe.flush()


def _messages(pipe: IO[bytes]) -> Iterator[bytes]:
    """What ``_send`` wrote, until the other process goes, even in the middle of a message."""
    while (size := int.from_bytes(pipe.read(8))) and len(message := pipe.read(size)) == size:
        yield message


def _collect(pipe: IO[bytes], replies: SimpleQueue[bytes]) -> None:
    """In a thread, since Windows cannot wait on a pipe with a timeout. ``b""`` marks the end."""
    try:
        with pipe:
            for reply in _messages(pipe):
                replies.put(reply)
    finally:
        replies.put(b"")


FOREGROUND = Worker()  # for the model whose stars are awaited
BACKGROUND = Worker(niceness=10)  # for work that nobody is waiting to see
POOL = [FOREGROUND, *(Worker() for _ in range(min((os.cpu_count() or 1) - 1, 3)))]
_turns = itertools.cycle(POOL)


def next_worker() -> Worker:
    """Each of up to four workers in turn, to spread the models of a class over the cores."""
    return next(_turns)


def send_by_value(module: ModuleType) -> None:
    """Have a module's classes travel whole, for one that a worker could not import by its name."""
    cloudpickle.register_pickle_by_value(module)


def run_in_subprocess(
    function: Callable[..., Result], progress: Progress, **arguments: Any
) -> Result:
    """``function(**arguments, progress=...)`` in a worker of its own, for work that takes long."""
    worker = Worker(niceness=19)
    try:
        return worker.call(partial(function, **arguments, progress=report), progress)
    finally:
        worker.stop()


_parent: IO[bytes] | None = None


def report(share: float, message: str) -> None:
    """In a worker, tell the caller how far the call has got."""
    if _parent:
        _send(_parent, cloudpickle.dumps(("progress", (float(share), message))))


def serve(parent: int, niceness: int) -> None:
    """The child's main loop: answer the parent's calls, and end in silence when it has gone."""
    global _parent
    if sys.platform != "win32":
        os.nice(niceness)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    requests, _parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a learner prints goes to the server's log
    with suppress(OSError), requests, _parent:
        for request in _messages(requests):
            _send(_parent, _answer(request))


def _answer(request: bytes) -> bytes:
    try:
        return cloudpickle.dumps(("result", cloudpickle.loads(request)()))
    except (SubsetLabError, OSError) as error:
        return cloudpickle.dumps(("error", str(error)))
    except Exception as error:
        logging.getLogger(__name__).exception("A worker's call failed")
        return cloudpickle.dumps(("error", f"{type(error).__name__}: {error}"))


def _end_with(parent: int) -> None:
    """A worker in the middle of a call would not notice that its pipe has closed."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    _kill_with_children(psutil.Process())


def _kill_with_children(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()

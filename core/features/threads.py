"""Running batches of images side by side."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Batch = TypeVar("Batch")
Result = TypeVar("Result")

MAX_THREADS = 8


class _SharedBlas:
    """Holds BLAS to one thread for as long as any caller runs threads of its own.

    The setting belongs to the whole process, so callers that overlap must share one hold.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hold = ExitStack()
        self._holders = 0
        self._threads = 1

    @contextmanager
    def take_over(self) -> Iterator[int]:
        """Yields how many threads BLAS was allowed, which follows ``OMP_NUM_THREADS``."""
        with self._lock:
            if self._holders == 0:
                allowed = [library["num_threads"] for library in _blas().info()]
                self._threads = min([*allowed, cpu_count(), MAX_THREADS])
                self._hold.enter_context(_blas().limit(limits=1))
            self._holders += 1
        try:
            yield self._threads
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._hold.close()


_shared_blas = _SharedBlas()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_batches(
    work: Callable[[Batch], Result], batches: Sequence[Batch]
) -> Generator[Result, None, None]:
    """Results in order, with few batches under way, so that memory is flat and stopping quick."""
    if len(batches) <= 1:
        yield from map(work, batches)
        return
    with _shared_blas.take_over() as threads:
        pool = ThreadPoolExecutor(threads, thread_name_prefix="features")
        running: deque[Future[Result]] = deque()
        try:
            for batch in batches:
                running.append(pool.submit(work, batch))
                if len(running) >= 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

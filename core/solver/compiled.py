"""How inner loops are compiled: once per machine, and without holding the interpreter lock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them use vector instructions; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _OptionalCache(FunctionCache):
    """Numba's cache, but a file that cannot be read or written only costs a compilation.

    With `cache=True`, a full disk or a damaged file is an error in the function's caller.
    """

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # reading a damaged file can raise any
            with suppress(OSError):
                self.flush()  # the index may name a file that is damaged, or was never replaced


def compiled(function: Function) -> Function:
    """For a function that Python calls."""
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # no folder for the cache can be written
        dispatcher._cache = _OptionalCache(function)
    return dispatcher


def helper(function: Function) -> Function:
    """For a function that only compiled code in the same file calls.

    Left as a call, it would run as one copy when freshly compiled and as another from the cache,
    and the two may round differently.
    """
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return njit(**options)(function)

"""How inner loops are compiled: once per machine, and without holding the interpreter lock."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them use vector instructions; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """For a function that Python calls."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere to write the cache
        return njit(**_OPTIONS)(function)


def helper(function: Function) -> Function:
    """For a function that only compiled code in the same file calls.

    Left as a call, it would run as one copy when freshly compiled and as another from the cache,
    and the two may round differently.
    """
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return njit(**options)(function)

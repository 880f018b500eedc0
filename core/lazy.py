"""Importing late, so that the first grid does not wait for SciPy, scikit-learn and numba."""

import threading
from importlib import import_module
from types import ModuleType

_importing = threading.RLock()


def load(name: str) -> ModuleType:
    """Import a module, one thread at a time. Never call this while a module is being imported.

    Those libraries import in circles, so two threads that enter them at once can each be handed
    a half-made module.
    """
    with _importing:
        return import_module(name)

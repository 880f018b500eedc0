"""Learners that join the registry from somebody's own Python file."""

import inspect
import itertools
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from subsetlab.core.errors import CancelledError, InputError
from subsetlab.core.learners.registry import Learner, register
from subsetlab.core.workers import send_by_value

# The server, which the command starts, inherits it and so loads the same files.
VARIABLE = "SUBSETLAB_LEARNER_FILES"
_METHODS = ("fit", "decision_function")
_SETS_CHECKED = 20
_numbers = itertools.count()
_loaded: dict[Path, list[str]] = {}


def load_learner_files(paths: Iterable[Path] = ()) -> list[str]:
    """Register the learners in these files, and in those that a parent process was given.

    Each file is run once. Returns the name of every learner that has come from a file.
    """
    inherited = map(Path, json.loads(os.environ.get(VARIABLE) or "[]"))
    for path in (path.expanduser().resolve() for path in (*inherited, *paths)):
        if path not in _loaded:
            learners = read_learners(path)
            for learner in learners:
                register(learner)
            _loaded[path] = [learner.name for learner in learners]
            os.environ[VARIABLE] = json.dumps(list(map(str, _loaded)))
    return [name for names in _loaded.values() for name in names]


def read_learners(path: Path) -> list[Learner]:
    """The learners that a file defines, in order. It is run, and nothing is registered."""
    if not path.is_file():
        raise InputError(f"There is no learner file {path}.")
    spec = spec_from_file_location(f"subsetlab_learners_{next(_numbers)}", path)
    if spec is None or spec.loader is None:
        raise InputError(f"{path.name} is not a Python file. A learner file ends in .py.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    with _located(path):
        spec.loader.exec_module(module)
    classes = {
        each: [method for method in _METHODS if not hasattr(each, method)]
        for name, each in vars(module).items()
        if inspect.isclass(each) and each.__module__ == spec.name and not name.startswith("_")
    }
    learners = [_learner(each, path) for each, lacking in classes.items() if not lacking]
    if not learners:
        lacks = (f" {each.__name__} lacks {' and '.join(what)}." for each, what in classes.items())
        raise InputError(
            f"{path.name} has no class with fit(sets, picks) and decision_function(sets)."
            + "".join(lacks)
        )
    send_by_value(module)
    return learners


def _learner(estimator: Any, path: Path) -> Learner:
    """Its faults become errors that name the line, since pages and commands show no traceback."""
    title = str(vars(estimator).get("title", estimator.__name__))
    if not estimator.decision_function.__module__.startswith("subsetlab."):
        estimator.fit = _refusing_probabilities(estimator.fit, estimator)
    for name in ("__init__", *_METHODS):
        setattr(estimator, name, _reporting(getattr(estimator, name), path))
    estimator.decision_function = _one_score_each(estimator.decision_function, title)
    estimator()  # one that needs arguments is refused now, and not in front of a class
    return Learner(estimator.__name__.lower(), title, estimator, scaled=True)


def _reporting(method: Callable[..., Any], path: Path) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **options: Any) -> Any:
        with _located(path):
            return method(*arguments, **options)

    return call


def _refusing_probabilities(fit: Callable[..., Any], estimator: Any) -> Callable[..., Any]:
    """Probabilities are all above 0, so a learner that gives them would silently pick everything.

    They are known by the training sets: the scores lie from 0 to 1, and 0.5 parts them better.
    """

    @wraps(fit)
    def call(self: Any, sets: Any, picks: Any, *arguments: Any, **options: Any) -> Any:
        fitted = fit(self, sets, picks, *arguments, **options)
        if type(self) is not estimator:  # a subclass is still in the middle of its own fit
            return fitted
        sets, picks = sets[:_SETS_CHECKED], picks[:_SETS_CHECKED]
        scores = np.concatenate(self.decision_function(sets))
        picked = np.concatenate([_mask(len(x), at) for x, at in zip(sets, picks, strict=True)])
        if 0 <= scores.min() < scores.max() <= 1 and (
            np.mean((scores > 0.5) == picked) > np.mean((scores > 0) == picked)
        ):
            raise _LocatedError(
                f"{estimator.__name__}: decision_function seems to return probabilities. Items "
                "that score above 0 are picked, so subtract 0.5, or return the log-odds."
            )
        return fitted

    return call


def _mask(count: int, picked: Any) -> np.ndarray:
    mask = np.zeros(count, dtype=bool)
    mask[list(picked)] = True
    return mask


def _one_score_each(method: Callable[..., Any], title: str) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, sets: Any, **options: Any) -> list[np.ndarray]:
        scores = method(self, sets, **options)
        try:
            pairs = zip(scores, sets, strict=True)
            arrays = [np.asarray(each, dtype=float).reshape(len(items)) for each, items in pairs]
        except (TypeError, ValueError):
            raise _LocatedError(
                f"{title}: decision_function must return a list with an array for each set, "
                "and in it one number for each item."
            ) from None
        if any(np.isnan(array).any() for array in arrays):
            raise _LocatedError(f"{title}: decision_function gave an item the score NaN.")
        return arrays

    return call


class _LocatedError(InputError):
    """It names its line, or its learner, already."""


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except (_LocatedError, CancelledError):
        raise
    except (Exception, SystemExit) as error:
        # By its globals, since code that was sent to a worker has lost its file's name.
        frames = traceback.walk_tb(error.__traceback__)
        lines: list[int | None] = [
            line for frame, line in frames if frame.f_globals.get("__file__") == str(path)
        ]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines, cause = [error.lineno], error.msg
        place = f"{path.name}, line {lines[-1]}" if lines and lines[-1] else path.name
        raise _LocatedError(f"{place}: {type(error).__name__}: {cause}") from error

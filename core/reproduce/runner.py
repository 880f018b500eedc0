"""The one runner of studies: their parts on all cores, each kept for a resume, then the report."""

import hashlib
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Any

import joblib

from subsetlab.core.errors import StorageError
from subsetlab.core.reproduce.report import Report, write_json
from subsetlab.core.types import Progress, no_progress, stage

CHECKPOINTS = "checkpoints"
PACKAGE = Path(__file__).parents[2]
_LIBRARIES = "numpy", "scipy", "scikit-learn", "numba", "pandas", "pillow", "onnxruntime"


@dataclass(frozen=True)
class Unit:
    """One call, ``function(**arguments)``, whose result can be written as JSON.

    The arguments must hold all the data that the result depends on: their hash, with that of the
    code, decides whether a checkpoint is still good. A function with a ``progress`` parameter gets
    a callback. ``cost`` is the unit's rough share of the time.
    """

    name: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    cost: float = 1.0


@dataclass(frozen=True)
class Study:
    """What to compute, and how to report it. ``write_up`` gets each result under its unit's key."""

    units: Mapping[Any, Unit]
    write_up: Callable[[dict[Any, Any]], Report]


def run(
    declare: Callable[[Progress], Study],
    out: Path,
    progress: Progress = no_progress,
    n_jobs: int = 1,
) -> Report:
    """Write a study's report into ``out``, taking up whatever an earlier run finished there.

    ``declare`` reads the study's data, so bad data is refused before anything is written.
    """
    study = declare(stage(progress, 0, 0.1))
    results = run_units(list(study.units.values()), out, stage(progress, 0.1, 0.98), n_jobs)
    progress(0.98, "Writing the report")
    report = study.write_up({key: results[unit.name] for key, unit in study.units.items()})
    report.write(out)
    progress(1.0, "Done")
    return report


def run_units(
    units: Sequence[Unit], out: Path, progress: Progress = no_progress, n_jobs: int = 1
) -> dict[str, Any]:
    """Each unit's result by name, in the order given, and always as read back from JSON.

    An exception from ``progress`` stops the run; what had finished is kept.
    """
    if len({unit.name for unit in units}) != len(units):
        raise ValueError("Each unit needs a name of its own.")
    folder = out / CHECKPOINTS
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write to {out}: {error.strerror}.") from error

    code = _code_digest()
    paths = {unit.name: folder / _checkpoint_name(unit, code) for unit in units}
    waiting = {unit.name: unit for unit in units if not _is_readable(paths[unit.name])}
    total = sum(unit.cost for unit in units) or 1.0

    def share_done() -> float:
        return 1 - sum(unit.cost for unit in waiting.values()) / total

    if kept := len(units) - len(waiting):
        progress(share_done(), f"Resuming: {kept} of {len(units)} parts were already done")
    if len(waiting) < 2 or joblib.effective_n_jobs(n_jobs) == 1:
        for unit in list(waiting.values()):
            start = share_done()
            progress(start, unit.name)
            _run(unit, paths[unit.name], stage(progress, start, start + unit.cost / total))
            del waiting[unit.name]
    else:
        progress(share_done(), f"Running {len(waiting)} parts")
        costliest_first = sorted(waiting.values(), key=lambda unit: -unit.cost)
        finished = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(
            joblib.delayed(_run)(unit, paths[unit.name], no_progress) for unit in costliest_first
        )
        try:
            for name in finished:
                del waiting[name]
                progress(share_done(), f"Finished {name}")
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on cancelled tasks
                finished.close()
    progress(1.0, "All parts are done")
    return {name: json.loads(path.read_bytes()) for name, path in paths.items()}


def _run(unit: Unit, checkpoint: Path, progress: Progress) -> str:
    arguments = dict(unit.arguments)
    if "progress" in signature(unit.function).parameters:
        arguments["progress"] = lambda share, text: progress(share, f"{unit.name}: {text}")
    write_json(checkpoint, unit.function(**arguments))
    return unit.name


def _code_digest() -> str:
    """A hash of what every result depends on: our code, our samples and the numerical libraries."""
    digest = hashlib.sha256(repr([version(name) for name in _LIBRARIES]).encode())
    for path in sorted([*PACKAGE.glob("core/**/*.py"), *PACKAGE.glob("sample_data/**/*")]):
        if path.is_file():
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _checkpoint_name(unit: Unit, code: str) -> str:
    identity = (code, unit.name, unit.function, dict(unit.arguments))
    readable = re.sub(r"[^a-z0-9]+", "-", unit.name.lower()).strip("-")[:60]
    return f"{readable}-{joblib.hash(identity, coerce_mmap=True)}.json"


def _is_readable(checkpoint: Path) -> bool:
    try:
        json.loads(checkpoint.read_bytes())
    except (OSError, ValueError):
        return False
    return True

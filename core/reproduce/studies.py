"""The studies that can be reproduced, and the one way to run them."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from subsetlab.core.datasets import cmu
from subsetlab.core.errors import InputError
from subsetlab.core.reproduce import runner
from subsetlab.core.reproduce.report import Report
from subsetlab.core.types import Progress, no_progress

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class StudyEntry:
    title: str
    summary: str
    module: str  # under core.reproduce; it has declare(data, seed, quick, progress)
    option: str  # the command's name for the data: "faces" or "data"
    data_help: str
    needs_data: bool = True


_FACES = "the CMU faces, as an archive or a folder"
STUDIES = {
    "guo-gomes": StudyEntry(
        "Guo and Gomes",
        "SVM_OS against its baselines, on five tasks with faces and three with blocks.",
        "guo_gomes.study",
        "faces",
        f"{_FACES} (default: the copy that Subset Lab has downloaded)",
    ),
    "lampert": StudyEntry(
        "Lampert",
        "MLSP against four baselines, on hierarchical labels and on detecting platelets.",
        "lampert.study",
        "data",
        "a folder that holds grocery and blood-cells, as archives or unpacked",
    ),
    "set-aware": StudyEntry(
        "Set-aware",
        "Choices that depend on what else is on offer, which neither paper's model can express.",
        "set_aware",
        "faces",
        f"{_FACES} (optional: without them, the tasks on photographs are left out)",
        needs_data=False,
    ),
    "labelling": StudyEntry(
        "Labelling in the app",
        "A simulated person at the Label page: plain rules, stray clicks, and the sampler.",
        "labelling",
        "faces",
        f"{_FACES} (optional: without them, only the drawn faces are labelled)",
        needs_data=False,
    ),
    "real-people": StudyEntry(
        "Real people",
        "Automatic against kernel ridge regression and SVM_OS, on picks made from real ratings.",
        "real_people",
        "data",
        "a folder that holds london and oasis, as archives or unpacked",
    ),
}


def _find_data(key: str, data: Path | None) -> Path | None:
    """The data that a study will read: the path given, or the downloaded faces."""
    study = STUDIES[key]
    if data is not None:
        try:
            return data.expanduser().resolve(strict=True)
        except (OSError, RuntimeError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"Cannot find {data}: {cause}.") from error
    if study.option == "faces" and (faces := cmu.downloaded_cmu()):
        return faces
    if not study.needs_data:
        return None
    if study.option == "faces":
        raise InputError("This study needs the CMU faces. Give their archive or folder.")
    raise InputError(f"This study needs {study.data_help}.")


def run_study(
    key: str,
    data: Path | None,
    out: Path,
    *,
    seed: int = 0,
    quick: bool = False,
    n_jobs: int = -1,
    progress: Progress = no_progress,
) -> Report:
    """Write a study's report into ``out``, taking up whatever an earlier run finished there."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}, not {seed}.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, but the results need a folder.")
    data = _find_data(key, data)
    module = import_module(f"subsetlab.core.reproduce.{STUDIES[key].module}")
    return runner.run(partial(module.declare, data, seed, quick), out, progress, n_jobs)

"""Studies and comparisons in the background: one at a time, and outliving the tab that asked."""

import hashlib
import io
import shutil
import threading
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from subsetlab.core.datasets import cmu
from subsetlab.core.errors import InputError
from subsetlab.core.features.dinov2 import fetch_weights, weights_present
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.paths import data_home
from subsetlab.core.reproduce import comparison, runner
from subsetlab.core.reproduce.report import INDEX, Figure, Picture, Report, Table, number_formats
from subsetlab.core.reproduce.runner import CHECKPOINTS
from subsetlab.core.reproduce.studies import STUDIES, find_data, run_study
from subsetlab.core.types import Example, Progress, stage
from subsetlab.core.workers import run_in_subprocess, spare_cores

__all__ = ["Figure", "Picture", "Report", "Table", "number_formats"]  # handed on to pages

MIN_COMPARED_GRIDS, MAX_COMPARED_GRIDS = comparison.FOLDS, 300
FEATURE_TITLES = {name: kind.title for name, kind in KINDS.items()}
_INPUTS = "inputs.npz"


@dataclass(frozen=True)
class StudyRequest:
    key: str
    data: Path | None = None
    seed: int = 0
    quick: bool = True

    @property
    def folder(self) -> Path:
        length = "quick" if self.quick else "full"
        return data_home() / "studies" / f"{self.key}-{length}-seed-{self.seed}"


@dataclass(frozen=True)
class Run:
    title: str
    folder: Path
    job: Job[None]
    request: StudyRequest | None  # None for a comparison


class Runs:
    """Starts runs, and holds the latest."""

    def __init__(self) -> None:
        self.latest: Run | None = None
        self._requests: dict[str, StudyRequest] = {}
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self.latest and self.latest.job.running)

    def start_study(self, request: StudyRequest) -> None:
        study = STUDIES[request.key]
        download = request.data is None and study.needs_data and study.option == "faces"
        if not download:
            find_data(request.key, request.data)
        self._start(study.title, request.folder, partial(_study, request, download), request)
        self._requests[request.key] = request

    def last_request(self, key: str) -> StudyRequest:
        return self._requests.get(key, StudyRequest(key))

    def start_comparison(
        self, project: Project, learners: Sequence[str], kinds: Sequence[str]
    ) -> None:
        examples = compared_examples(project)
        if len(examples) < MIN_COMPARED_GRIDS:
            raise InputError(f"A comparison needs at least {MIN_COMPARED_GRIDS} grids.")
        if not learners or not kinds:
            raise InputError("Choose at least one learner and one kind of features.")
        work = partial(_comparison, project, examples, list(learners), list(kinds))
        self._start("Comparison", comparison_folder(project), work, None)

    def _start(
        self,
        title: str,
        folder: Path,
        work: Callable[[Progress], None],
        request: StudyRequest | None,
    ) -> None:
        with self._lock:
            if self.busy:
                raise InputError("Another run is under way. Wait for it, or cancel it.")
            self.latest = Run(title, folder, Job(work), request)


RUNS = Runs()


def comparison_folder(project: Project) -> Path:
    return project.folder / "comparison"


def compared_examples(project: Project) -> list[Example]:
    grids = [grid for grid in project.journal.answered() if grid.trains]
    return [grid.example for grid in grids[-MAX_COMPARED_GRIDS:]]


def is_out_of_date(report: Report, project: Project) -> bool:
    return report.settings.get("grids") != _fingerprint(compared_examples(project))


def finished_report(folder: Path) -> Report | None:
    return Report.read(folder) if (folder / INDEX).is_file() else None


def report_archive(folder: Path) -> bytes:
    """The report's files as a zip, which opens offline."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.iterdir()):
            if path.is_file() and path.name != _INPUTS:
                archive.write(path, f"{folder.name}/{path.name}")
    return buffer.getvalue()


def _study(request: StudyRequest, download: bool, progress: Progress) -> None:
    data = cmu.download_cmu(progress) if download else request.data
    run_in_subprocess(
        _study_in_child,
        progress,
        key=request.key,
        data=str(data) if data else None,
        out=str(request.folder),
        seed=request.seed,
        quick=request.quick,
    )


def _study_in_child(
    key: str, data: str | None, out: str, seed: int, quick: bool, progress: Progress
) -> None:
    path, n_jobs = Path(data) if data else None, spare_cores()
    run_study(key, path, Path(out), seed=seed, quick=quick, n_jobs=n_jobs, progress=progress)


def _comparison(
    project: Project,
    examples: list[Example],
    learners: list[str],
    kinds: list[str],
    progress: Progress,
) -> None:
    rows = sorted({row for example in examples for row in example.shown})
    matrices = {}
    for number, kind in enumerate(kinds):
        share = stage(progress, 0.2 * number / len(kinds), 0.2 * (number + 1) / len(kinds))
        if kind == "dinov2" and not weights_present():
            fetch_weights(share)
        for start in range(0, len(rows), 16):
            share(start / len(rows), f"{KINDS[kind].title} features: {start:,} of {len(rows):,}")
            features = project.collection.features.ensure(kind, rows[start : start + 16])
        matrices[kind] = features.matrix[rows]

    folder = comparison_folder(project)
    folder.mkdir(exist_ok=True)
    try:
        np.savez(
            folder / _INPUTS,
            allow_pickle=False,
            shown=np.searchsorted(rows, np.concatenate([example.shown for example in examples])),
            picked=np.concatenate([example.mask for example in examples]),
            ends=np.cumsum([len(example.shown) for example in examples])[:-1],
            **matrices,
        )
        run_in_subprocess(
            _comparison_in_child,
            stage(progress, 0.2, 1.0),
            out=str(folder),
            learners=learners,
            kinds=kinds,
            credits=list(project.collection.credits),
            fingerprint=_fingerprint(examples),
        )
    finally:
        (folder / _INPUTS).unlink(missing_ok=True)
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)  # one more grid would outdate them all


def _comparison_in_child(
    out: str,
    learners: list[str],
    kinds: list[str],
    credits: list[str],
    fingerprint: str,
    progress: Progress,
) -> None:
    with np.load(Path(out, _INPUTS), allow_pickle=False) as inputs:
        features = {KINDS[kind].title: inputs[kind] for kind in kinds}
        shown, picked = (np.split(inputs[name], inputs["ends"]) for name in ("shown", "picked"))
    examples = [
        Example(tuple(rows.tolist()), frozenset(rows[mask].tolist()))
        for rows, mask in zip(shown, picked, strict=True)
    ]
    if load_learner_files():  # which may have been edited since a run that stopped
        shutil.rmtree(Path(out, CHECKPOINTS), ignore_errors=True)
    study = comparison.declare(features, examples, learners, credits, {"grids": fingerprint})
    runner.run(lambda _: study, Path(out), progress, spare_cores())


def _fingerprint(examples: Sequence[Example]) -> str:
    grids = [(example.shown, sorted(example.picked)) for example in examples]
    return hashlib.sha256(repr(grids).encode()).hexdigest()

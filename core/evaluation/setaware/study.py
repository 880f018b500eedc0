"""Run every task on every seed, and write the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.dataset import Dataset as Faces
from subsetlab.core.datasets.sources import Listing
from subsetlab.core.evaluation.report import Figure, Report, Table
from subsetlab.core.evaluation.runner import Unit, run_units, stage
from subsetlab.core.evaluation.setaware import trials, write_up
from subsetlab.core.evaluation.setaware.tasks import CMU, DRAWN, FEATURES, TASKS, Task
from subsetlab.core.features.embedding import embed_known
from subsetlab.core.images.digest import file_digest
from subsetlab.core.types import Progress, no_progress

SEEDS = 5
QUICK_SETS = 40
QUICK_RULES = {"task 2", "task 3", "task 7", "moons", "top 3", "one per cluster"}
_METHODS: dict[str, Callable[..., Any]] = {
    "set-aware": trials.set_aware,
    "SVM_OS": trials.baselines,
    "logistic": trials.logistic,
}


def run(
    faces: Path | None,
    out: Path,
    seed: int = 0,
    quick: bool = False,
    progress: Progress = no_progress,
    n_jobs: int = 1,
) -> Report:
    """``faces`` is the CMU Face Images; without them, the tasks on photographs are left out."""
    listings = {CMU: load_cmu(faces, progress=stage(progress, 0, 0.01))} if faces else {}
    listings[DRAWN] = drawn_faces()
    # The pretrained network would take a quick run's whole minute, and may need a download.
    kinds = {title: "classic" if quick else FEATURES[title] for title in listings}
    collections = {
        title: _describe(listing, kinds[title], stage(progress, 0.01 + 0.05 * at, 0.06 + 0.05 * at))
        for at, (title, listing) in enumerate(listings.items())
    }
    seeds = list(range(seed, seed + (1 if quick else SEEDS)))
    tasks = [task for task in TASKS if task.source != CMU or faces]
    if quick:
        tasks = [_shrunk(task) for task in tasks if task.rule in QUICK_RULES]
    units = task_units(tasks, collections, seeds)
    results = run_units(units, out, stage(progress, 0.11, 0.99), n_jobs)

    outcomes = {task: _outcome(results, task, seeds) for task in tasks}
    items: list[Table | Figure | None] = [
        write_up.headline(outcomes),
        write_up.chart(outcomes),
        write_up.significance(outcomes, seeds),
        write_up.by_seed(outcomes, seeds),
    ]
    report = Report(
        "Preferences that depend on the set",
        _notes(kinds, quick),
        [listing.credit for listing in listings.values()],
        [item for item in items if item],
        {"seeds": seeds, "quick": quick, "features": kinds},
    )
    report.write(out)
    progress(1.0, "The report is written")
    return report


def task_units(
    tasks: Sequence[Task], collections: Mapping[str, Faces], seeds: Sequence[int]
) -> list[Unit]:
    return [
        Unit(
            _name(task, method, seed),
            function,
            {"task": task, "faces": collections.get(task.source), "seed": seed},
            cost=0.4,
        )
        for task in tasks
        for seed in seeds
        for method, function in _METHODS.items()
    ]


def _name(task: Task, method: str, seed: int) -> str:
    return f"{task.title}, {method}, seed {seed}"


def _shrunk(task: Task) -> Task:
    return replace(task, train_sets=QUICK_SETS, test_sets=QUICK_SETS)


def _describe(listing: Listing, kind: str, progress: Progress) -> Faces:
    files = listing.files
    features = embed_known([(file_digest(file.path), file.path) for file in files], kind, progress)
    return Faces(features, [file.attributes for file in files], [file.group for file in files])


def _outcome(results: Mapping[str, Any], task: Task, seeds: Sequence[int]) -> write_up.Outcome:
    ours = [results[_name(task, "set-aware", seed)] for seed in seeds]
    others = [results[_name(task, "SVM_OS", seed)] for seed in seeds]
    scores = [[one["scores"] for one in ours]]
    scores += [[one[method] for one in others] for method in ("svmos", "everything")]
    scores.append([results[_name(task, "logistic", seed)] for seed in seeds])
    uses = [", ".join(one["mechanisms"]) or "items alone" for one in ours]
    return write_up.Outcome(np.array(scores), uses, [one["C"] for one in others])


def _notes(kinds: Mapping[str, str], quick: bool) -> list[str]:
    features = "; ".join(f"{title}, {kind}" for title, kind in kinds.items())
    notes = [
        "The set-aware learner runs with its defaults on every task, and makes every choice on "
        f"the training sets. SVM_OS has a bias, and its C comes from {trials.FOLDS}-fold "
        "cross-validation. Logistic regression, item by item, keeps its default C. "
        "Faces are tested on eight people who were not in training. "
        f"Features: {features}.",
        "The blocks are a re-creation, not the paper's. EquiVSet is the benchmark of Ou et al. "
        "(NeurIPS 2022), which tells each learner to pick 10; no other task gives the size.",
    ]
    if CMU not in kinds:
        notes.append("The CMU faces were not given, so the tasks on photographs are left out.")
    if quick:
        notes.insert(
            0,
            f"A quick run: some of the tasks, one seed, {QUICK_SETS} training sets, no pretrained "
            "features and no labelling trials. The targets are for the full run.",
        )
    return notes

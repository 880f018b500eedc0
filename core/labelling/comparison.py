"""Learners and features, cross-validated on one person's grids."""

import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress, product
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import pandas as pd

from subsetlab.core.atomic import replacing
from subsetlab.core.cycle.training import Features, Task, Trainer
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.features.embedding import fetch_weights, weights_present
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.jobs import Job
from subsetlab.core.labelling.project import Project
from subsetlab.core.learners.model_selection import assign_folds
from subsetlab.core.learners.registry import Learner, find_learner
from subsetlab.core.metrics import f1, mean_scores
from subsetlab.core.projects.project_folder import COMPARISON
from subsetlab.core.significance import signed_rank
from subsetlab.core.spreadsheet import frame_csv, unprotect
from subsetlab.core.types import (
    Example,
    FloatArray,
    Progress,
    no_progress,
    renumbered,
    rows_shown,
    stage,
)
from subsetlab.core.workers import POOL, Worker

FOLDS, MAX_GRIDS = 5, 300
EVERYTHING = "Pick everything"
FEATURE_TITLES = {name: kind.title for name, kind in KINDS.items()}
_COMPARED = "compared"  # in the journal: a hash of the grids that the stored scores came from
_BATCH = 16
_jobs: dict[Path, Job[None]] = {}


def compared_examples(project: Project) -> list[Example]:
    """The project's latest training examples, up to ``MAX_GRIDS``."""
    grids = [grid for grid in project.journal.answered() if grid.trains]
    return [grid.example for grid in grids[-MAX_GRIDS:]]


def start(project: Project, learners: Sequence[str], kinds: Sequence[str]) -> None:
    """Compare in the background, unless this project is at it already. It outlives the tab."""
    examples = compared_examples(project)
    if len(examples) < FOLDS:
        raise InputError(f"A comparison needs at least {FOLDS} grids.")
    if not learners or not kinds:
        raise InputError("Choose at least one learner and one kind of features.")
    chosen = [find_learner(name) for name in learners]
    if not ((job := latest_job(project)) and job.running):
        _jobs[project.folder] = Job(partial(_compare, project, examples, chosen, kinds))


def latest_job(project: Project) -> Job[None] | None:
    return _jobs.get(project.folder)


def table_path(project: Project) -> Path:
    return project.folder / COMPARISON


def stored_table(project: Project) -> pd.DataFrame | None:
    """The last finished comparison, as ``cross_validate`` returned it."""
    path = table_path(project)
    if not path.is_file():
        return None
    try:
        table = pd.read_csv(path, converters={"learner": unprotect, "features": unprotect})
        return table.astype({"learner": str, "features": str, "F1": float, "standard error": float})
    except (OSError, ValueError, KeyError) as error:
        raise StorageError(f"Cannot read {path}: {error}. Compare again to replace it.") from error


def is_out_of_date(project: Project) -> bool:
    """Whether the grids are known to differ from those of the stored table."""
    return project.journal.value(_COMPARED) not in (None, _fingerprint(compared_examples(project)))


def cross_validate(
    features: Mapping[str, FloatArray],
    examples: Sequence[Example],
    learners: Sequence[Learner],
    progress: Progress = no_progress,
    workers: Sequence[Worker | None] = (None,),
) -> pd.DataFrame:
    """A row of scores for each learner on each matrix and for picking everything, best F1 first.

    ``features`` maps a kind to a matrix, whose rows the examples refer to. Each fit is the one
    that the cycle would make, and runs in whichever of the ``workers`` is free.
    """
    folds = assign_folds(len(examples), FOLDS)
    predictions = {(EVERYTHING, ""): [frozenset(example.shown) for example in examples]}
    for learner, kind in product(learners, features):
        predictions[learner.title, kind] = [frozenset()] * len(examples)
    fits = list(product(learners, features, range(FOLDS)))
    free: SimpleQueue[Worker | None] = SimpleQueue()
    for worker in workers:
        free.put(worker)

    def predict_fold(number: int) -> None:
        learner, kind, fold = fits[number]
        message = f"{learner.title} on {FEATURE_TITLES.get(kind, kind)} features, fold {fold + 1}"
        training = dict(enumerate(compress(examples, folds != fold)))
        trainer = Trainer(worker := free.get())
        try:
            predictor = trainer.fit(
                Task(learner, None, kind),
                Features.complete(features[kind], kind),
                training,
                lambda *_: progress(number / len(fits), message),
            )
            trainer.forget()
        finally:
            free.put(worker)
        for at in np.flatnonzero(folds == fold).tolist():
            shown = np.array(examples[at].shown)
            picked = shown[predictor.predict(features[kind][shown])]
            predictions[learner.title, kind][at] = frozenset(picked.tolist())

    with ThreadPoolExecutor(len(workers)) as threads:
        list(threads.map(predict_fold, range(len(fits))))
    return _table(examples, predictions)


def _compare(
    project: Project,
    examples: list[Example],
    learners: Sequence[Learner],
    kinds: Sequence[str],
    progress: Progress,
) -> None:
    rows, features = rows_shown(examples).tolist(), {}
    for number, kind in enumerate(kinds):
        share = stage(progress, 0.2 * number / len(kinds), 0.2 * (number + 1) / len(kinds))
        features[kind] = _features(project, kind, rows, share)
    compact = renumbered(examples, rows)  # the matrices hold only the rows shown
    workers = [Worker(niceness=19) for _ in POOL]  # not the pool itself, which gives the stars
    try:
        table = cross_validate(features, compact, learners, stage(progress, 0.2, 1.0), workers)
    finally:
        for worker in workers:
            worker.stop()
    with project.database.transaction(), replacing(table_path(project)) as file:
        project.journal.keep(_COMPARED, _fingerprint(examples))
        file.write(frame_csv(table))


def _features(project: Project, kind: str, rows: list[int], progress: Progress) -> FloatArray:
    """The features of these items, computed where they are missing."""
    bank = project.collection.features
    missing = bank.known(kind).missing(rows)
    if missing and not weights_present(kind):
        fetch_weights(kind, progress)
    for done in range(0, len(missing), _BATCH):
        message = f"{FEATURE_TITLES[kind]} features: {done:,} of {len(missing):,}"
        progress(done / len(missing), message)
        bank.ensure(kind, missing[done : done + _BATCH])
    return bank.known(kind).matrix[rows]


def _fingerprint(examples: Sequence[Example]) -> str:
    grids = [(example.shown, sorted(example.picked)) for example in examples]
    return hashlib.sha256(repr(grids).encode()).hexdigest()


def _table(
    examples: Sequence[Example], predictions: Mapping[tuple[str, str], list[frozenset[int]]]
) -> pd.DataFrame:
    truths = [example.picked for example in examples]
    folds = assign_folds(len(examples), FOLDS)
    seen = [set(rows_shown(compress(examples, folds != fold))) for fold in range(FOLDS)]
    new = [set(each.shown) - seen[fold] for each, fold in zip(examples, folds, strict=True)]
    baseline = np.array(list(map(f1, truths, predictions[EVERYTHING, ""])))
    rows = []
    for (learner, kind), picks in predictions.items():
        by_grid, means = np.array(list(map(f1, truths, picks))), mean_scores(truths, picks)
        on_new = [
            f1(truth & fresh, picked & fresh)
            for truth, picked, fresh in zip(truths, picks, new, strict=True)
            if truth & fresh
        ]
        rows.append(
            {
                "learner": learner,
                "features": FEATURE_TITLES.get(kind, kind),
                "F1": means["f1"],
                "standard error": by_grid.std(ddof=1) / np.sqrt(len(by_grid)),
                "F1 on new images": np.mean(on_new) if on_new else np.nan,
                "set accuracy": means["set_accuracy"],
                "precision": means["precision"],
                "recall": means["recall"],
                "p": signed_rank(by_grid, baseline).p_value if kind else np.nan,
            }
        )
    table = pd.DataFrame(rows).sort_values("F1", ascending=False, kind="stable")
    return table.round({column: 3 for column in table if column != "p"}).reset_index(drop=True)

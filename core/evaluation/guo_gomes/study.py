"""Run every task on every split, and write the report."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.listing import Listing
from subsetlab.core.errors import InputError
from subsetlab.core.evaluation.guo_gomes import write_up
from subsetlab.core.evaluation.guo_gomes.methods import run_trial
from subsetlab.core.evaluation.guo_gomes.published import CITATION
from subsetlab.core.evaluation.guo_gomes.tasks import FACE_TASKS, FULL, QUICK, TASKS, Faces, Plan
from subsetlab.core.evaluation.guo_gomes.timing import time_training
from subsetlab.core.evaluation.protocol import TRAIN_PEOPLE
from subsetlab.core.evaluation.report import Report
from subsetlab.core.evaluation.runner import Unit, run_units, stage
from subsetlab.core.features.embedding import embed_known
from subsetlab.core.images.digest import file_digest
from subsetlab.core.types import Progress

_TIMING = "Training times"
_BLOCK_COST = 0.15  # of a face task's


def run(faces: Path, out: Path, seed: int, quick: bool, progress: Progress, n_jobs: int) -> Report:
    """``faces`` is the CMU Face Images, as an archive or a folder."""
    plan = QUICK if quick else FULL
    small = load_cmu(faces, "quarter", stage(progress, 0, 0.01))
    _check_enough_people(small, plan)
    images = [(file_digest(file.path), file.path) for file in small.files]
    data = Faces(
        embed_known(images, "pixels", stage(progress, 0.01, 0.03)),
        [file.attributes for file in small.files],
        [file.group for file in small.files],
    )
    results = run_units(_units(data, seed, plan), out, stage(progress, 0.03, 0.98), n_jobs)

    progress(0.98, "Writing the report")
    timings, trials = results.pop(_TIMING), list(results.values())
    report = Report(
        "Guo and Gomes: learning optimal subsets",
        write_up.notes(trials, small, plan),
        [small.credit, CITATION],
        write_up.items(trials, timings, load_cmu(faces), seed),
        {"seed": seed, "quick": quick, **asdict(plan)},
    )
    report.write(out)
    progress(1.0, "Done")
    return report


def _units(faces: Faces, seed: int, plan: Plan) -> list[Unit]:
    seeds = plan.split_seeds(seed)
    trials = [
        Unit(
            f"Task {task}, split {split}",
            run_trial,
            {"task": task, "faces": faces if on_faces else None, "seed": split, "plan": plan},
            cost=1 if on_faces else _BLOCK_COST,
        )
        for task in TASKS
        for on_faces in [task in FACE_TASKS]
        for split in seeds
    ]
    return [*trials, Unit(_TIMING, time_training, {"faces": faces, "seed": seeds[0], "plan": plan})]


def _check_enough_people(faces: Listing, plan: Plan) -> None:
    """Any split must leave a whole ground set's worth of photographs on each side."""
    fewest_first = sorted(Counter(file.group for file in faces.files).values())
    smaller_side = max(0, min(TRAIN_PEOPLE, len(fewest_first) - TRAIN_PEOPLE))
    if sum(fewest_first[:smaller_side]) < plan.set_size:
        raise InputError(
            f"These are {len(faces.files)} photographs of {len(fewest_first)} people, too few to "
            f"train on {TRAIN_PEOPLE} people and test on the rest with sets of {plan.set_size}. "
            "The whole data set has 624 photographs of 20 people."
        )

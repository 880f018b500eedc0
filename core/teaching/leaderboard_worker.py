"""The part of a leaderboard that runs in a learner's own process. It never has the test picks."""

import os
import random
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

from subsetlab.core.learners.learner_files import read_learners
from subsetlab.core.learners.registry import Learner, train
from subsetlab.core.types import Example, FloatArray, Progress
from subsetlab.core.workers import report

IMPORTS_AUTOMATIC = "It imports Automatic."
Predictions = list[list[list[int]]]  # for each task and each test grid, the positions picked


class Inputs(NamedTuple):
    features: FloatArray  # of the items in the training grids
    examples: list[Example]
    test_sets: list[FloatArray]


def process_id() -> int:
    """The worker's. Calling it also imports this module, before the learner's time starts."""
    return os.getpid()


def predict(learner: Learner, tasks: list[Inputs], progress: Progress) -> Predictions:
    """The picks of a new model for each task."""
    predictions: Predictions = []
    for features, examples, test_sets in tasks:
        progress(len(predictions) / len(tasks), f"Scoring {learner.title}")
        model = train(learner, features, examples)
        predictions.append([model.predict(items).tolist() for items in test_sets])
    return predictions


def run_file(path: Path, tasks: list[Inputs], folder: str) -> tuple[str, str, Predictions]:
    """The title of a file's first learner, a note on it, and its predictions.

    It works in ``folder``, and what it prints is dropped.
    """
    sys.dont_write_bytecode = True
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002  (for learners that use the global generator)
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        chdir(folder),
    ):
        learner, *others = read_learners(path)
        predictions = predict(learner, tasks, report)
    notes = [f"The first of the file's {len(others) + 1} learners."] if others else []
    if "subsetlab.core.learners.automatic" in sys.modules:
        notes.append(IMPORTS_AUTOMATIC)
    return learner.title, " ".join(notes), predictions

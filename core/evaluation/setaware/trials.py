"""One method on one task and one seed. Scores are out of 100, one for each test set."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from subsetlab.core.datasets.dataset import Dataset as Faces
from subsetlab.core.evaluation.protocol import as_arrays
from subsetlab.core.evaluation.setaware.tasks import Task, TaskSets, task_sets
from subsetlab.core.learners.baselines import ItemLogistic
from subsetlab.core.learners.incremental import IncrementalSVMOS
from subsetlab.core.learners.setaware import SetAwareSVM, mechanisms
from subsetlab.core.metrics import METRICS, set_accuracy
from subsetlab.core.types import Example, FloatArray, IndexArray

C_VALUES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
FOLDS = 3


def set_aware(task: Task, faces: Faces | None, seed: int) -> dict[str, Any]:
    data = task_sets(task, faces, seed)
    model = SetAwareSVM().fit(*as_arrays(data.features, data.train))
    picks = model.predict(as_arrays(data.features, data.test)[0], size=task.size)
    return {"scores": _scores(task, data, picks), "mechanisms": mechanisms(model)}


def baselines(task: Task, faces: Faces | None, seed: int) -> dict[str, Any]:
    """Picking everything, and SVM_OS with a bias, on centred features, with C cross-validated."""
    data = task_sets(task, faces, seed)
    training = data.features[np.unique([example.shown for example in data.train])]
    features = (data.features - training.mean(axis=0)) / np.sqrt(training.var(axis=0).sum())

    accuracy = np.zeros(len(C_VALUES))
    for fold in range(FOLDS):
        fitted = [one for index, one in enumerate(data.train) if index % FOLDS != fold]
        held_out = data.train[fold::FOLDS]
        truths = [example.mask for example in held_out]
        for index, scores in enumerate(_sweep(features, fitted, C_VALUES)):
            accuracy[index] += sum(map(set_accuracy, truths, _picks(scores, held_out, task.size)))
    best = int(accuracy.argmax())
    *_, scores = _sweep(features, data.train, C_VALUES[: best + 1])
    return {
        "svmos": _scores(task, data, _picks(scores, data.test, task.size)),
        "everything": _scores(task, data, [np.arange(len(one.shown)) for one in data.test]),
        "C": C_VALUES[best],
    }


def logistic(task: Task, faces: Faces | None, seed: int) -> list[float]:
    """A second judge of items alone, for the tasks on which SVM_OS learns nothing at all."""
    data = task_sets(task, faces, seed)
    shown, masks = [np.array(one.shown) for one in data.train], [one.mask for one in data.train]
    model = ItemLogistic().fit_rows(data.features, shown, masks)
    scores = data.features @ model.coef_ + model.intercept_
    return _scores(task, data, _picks(scores, data.test, task.size))


def _sweep(
    features: FloatArray, examples: Sequence[Example], values: Sequence[float]
) -> Iterator[FloatArray]:
    """Every item's score at each C, each fit starting from the last."""
    model = IncrementalSVMOS(features, fit_intercept=True)
    for C in values:
        model.update(dict(enumerate(examples)), C)
        yield features @ model.coef + model.intercept


def _picks(scores: FloatArray, examples: Sequence[Example], size: int | None) -> list[IndexArray]:
    in_sets = [scores[list(example.shown)] for example in examples]
    if size is None:
        return [np.flatnonzero(one > 0) for one in in_sets]
    return [np.argsort(-one, kind="stable")[:size] for one in in_sets]


def _scores(task: Task, data: TaskSets, picks: Sequence[IndexArray]) -> list[float]:
    def score(example: Example, picked: IndexArray) -> float:
        if data.clusters is None:
            return METRICS[task.metric](example.mask, picked)
        clusters = data.clusters[list(example.shown)]
        return float(np.array_equal(np.sort(clusters[picked]), np.unique(clusters)))

    return [100 * score(*pair) for pair in zip(data.test, picks, strict=True)]

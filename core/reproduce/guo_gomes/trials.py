"""The eight tasks, and each method tuned, scored and timed on them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import median
from time import process_time
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.base import clone

from subsetlab.core.cycle.protocol import (
    SET_SIZE,
    TEST_SETS,
    TRAIN_SETS,
    paper_split,
    stack_examples,
)
from subsetlab.core.datasets.blocks import block_task
from subsetlab.core.datasets.dataset import Dataset
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.learners.baselines import ItemLogistic, PickEverything, RandomPicks
from subsetlab.core.learners.ddpref import DDPref
from subsetlab.core.learners.model_selection import assign_folds
from subsetlab.core.learners.svmos import SVMOS
from subsetlab.core.metrics import METRICS, set_accuracy
from subsetlab.core.types import (
    Example,
    FloatArray,
    IndexArray,
    Progress,
    as_arrays,
    no_progress,
    stage,
)

FACE_TASKS = (1, 2, 3, 4, 5)
BLOCK_TASKS = (6, 7, 8)
TASKS = FACE_TASKS + BLOCK_TASKS
TIMED_TASK, TIMED_C, TIMED_ALPHA = 5, 1e-5, 0.5
C_VALUES = tuple(10.0**power for power in range(-6, 5))
METHODS = {
    "svmos": "SVM_OS (best on test)",
    "svmcv": "SVM_CV",
    "ddpref": "DD-PREF-style (best on test)",
    "logistic": "Logistic",
    "everything": "Pick everything",
    "random": "Random",
}
LOGISTIC_C_VALUES = tuple(10.0**power for power in range(-6, 2))

Record: TypeAlias = dict[str, Any]  # written as JSON


@dataclass(frozen=True)
class Plan:
    splits: int = 5
    face_sets: int = TRAIN_SETS
    block_sets: int = 100
    test_sets: int = TEST_SETS
    set_size: int = SET_SIZE
    folds: int = 5
    alphas: tuple[float, ...] = (0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
    timed_sets: tuple[int, ...] = (25, 50, 100, 150, 200)
    timing_repeats: int = 3

    def split_seeds(self, seed: int) -> range:
        """The seed of each split. No two runs with different seeds share one."""
        return range(seed * FULL.splits, seed * FULL.splits + self.splits)


FULL = Plan()
QUICK = Plan(
    splits=2,
    face_sets=20,
    block_sets=20,
    test_sets=20,
    set_size=25,
    folds=2,
    alphas=(0, 0.5),
    timed_sets=(5, 10, 20),
    timing_repeats=1,
)


@dataclass(frozen=True)
class TaskData:
    features: FloatArray
    train: list[Example]
    test: list[Example]


class _Fit(NamedTuple):
    weights: FloatArray
    objective: float
    gap: float
    converged: bool


def face_data(task: int, faces: Dataset, seed: int, plan: Plan) -> TaskData:
    rule = FACE_RULES[f"task{task}"]
    sizes = plan.face_sets, plan.test_sets, plan.set_size
    split = paper_split(faces.attributes, faces.groups, rule, seed, *sizes)
    return TaskData(faces.features.astype(float), *split)


def block_data(task: int, seed: int, plan: Plan) -> TaskData:
    n_sets, size = plan.block_sets + plan.test_sets, plan.set_size
    features, examples = stack_examples(
        *block_task(task, np.random.default_rng(seed), n_sets, size)
    )
    return TaskData(features, examples[: plan.block_sets], examples[plan.block_sets :])


def run_trial(
    task: int, faces: Dataset | None, seed: int, plan: Plan, progress: Progress = no_progress
) -> Record:
    """Every method's scores on each test set. The block tasks take no faces."""
    data = block_data(task, seed, plan) if faces is None else face_data(task, faces, seed, plan)
    svms, sweep = tune_svm(data, plan.folds, stage(progress, 0, 0.65))
    methods = {
        **svms,
        "ddpref": tune_ddpref(data, plan.alphas, stage(progress, 0.65, 0.9)),
        "logistic": tune_logistic(data, plan.folds, stage(progress, 0.9, 1)),
    }
    training, test_sets = as_arrays(data.features, data.train), _test_sets(data)
    for name, baseline in (("everything", PickEverything()), ("random", RandomPicks(seed))):
        methods[name] = _outcome(data, baseline.fit(*training).predict(test_sets), "")
    record = {"task": task, "split": seed, "methods": methods, "sweep": sweep}
    return record if faces is None else record | _describe_faces(task, faces, data)


def tune_svm(data: TaskData, folds: int, progress: Progress) -> tuple[Record, list[Record]]:
    """The outcomes of SVM_OS and SVM_CV, which choose among the same fits, and a row for each C."""
    started = process_time()
    fits = list(_svm_sweep(data.features, data.train, stage(progress, 0, 1 / (folds + 1))))
    scores = [data.features @ fit.weights for fit in fits]
    on_test = [_accuracy(item_scores, data.test) for item_scores in scores]
    sweep_seconds = process_time() - started

    folds_short = np.zeros(len(C_VALUES), dtype=int)

    def fold_scores(examples: Sequence[Example], report: Progress) -> Iterator[FloatArray]:
        for index, fit in enumerate(_svm_sweep(data.features, examples, report)):
            folds_short[index] += not fit.converged
            yield data.features @ fit.weights

    held_out = _cross_validate(data.train, folds, fold_scores, stage(progress, 1 / (folds + 1), 1))
    choices = {
        "svmos": (np.argmax(on_test), sweep_seconds),
        "svmcv": (np.argmax(held_out), process_time() - started),
    }
    outcomes = {
        name: _outcome(data, _picks(scores[best], data.test), f"C = {C_VALUES[best]:g}", seconds)
        | {"converged": fits[best].converged}
        for name, (best, seconds) in choices.items()
    }
    sweep = [
        {
            "C": C,
            "test": on_test[index],
            "held out": held_out[index],
            "objective / C": round(fit.objective / C, 6),
            "gap": fit.gap,
            "converged": fit.converged,
            "folds not converged": folds_short[index],
        }
        for index, (C, fit) in enumerate(zip(C_VALUES, fits, strict=True))
    ]
    return outcomes, sweep


def tune_ddpref(data: TaskData, alphas: Sequence[float], progress: Progress) -> Record:
    """The best α and K on the test sets, with K among the sizes that training picks had."""
    started = process_time()
    progress(0, "DD-PREF-style")
    model = DDPref().fit(*as_arrays(data.features, data.train))
    sizes = [len(example.picked) for example in data.train]
    candidates = np.arange(max(min(sizes), 1), max(sizes) + 1)
    test_sets, masks = _test_sets(data), [example.mask for example in data.test]
    trials = []
    for done, alpha in enumerate(alphas):
        progress(done / len(alphas), f"DD-PREF-style at α = {alpha:g}")
        orders = model.with_alpha(alpha).orders(test_sets, candidates[-1])
        accuracy = np.mean(
            [
                np.cumsum(mask[order])[candidates - 1] / np.maximum(mask.sum(), candidates)
                for mask, order in zip(masks, orders, strict=True)
            ],
            axis=0,
        )
        trials.append((accuracy.max(), alpha, candidates[accuracy.argmax()], orders))
    _, alpha, size, orders = max(trials, key=lambda trial: trial[0])
    predictions = [order[:size] for order in orders]
    return _outcome(data, predictions, f"α = {alpha:g}, K = {size}", process_time() - started)


def tune_logistic(data: TaskData, folds: int, progress: Progress) -> Record:
    """The outcome of logistic regression, with C chosen by SVM_CV's cross-validation."""
    started = process_time()

    def sweep(
        examples: Sequence[Example], report: Progress, values: Sequence[float] = LOGISTIC_C_VALUES
    ) -> Iterator[FloatArray]:
        report(0, "logistic regression")
        shown = [np.array(example.shown) for example in examples]
        masks = [example.mask for example in examples]
        for C in values:
            model = ItemLogistic(C).fit_rows(data.features, shown, masks)
            yield data.features @ model.coef_ + model.intercept_

    best = LOGISTIC_C_VALUES[_cross_validate(data.train, folds, sweep, progress).argmax()]
    (scores,) = sweep(data.train, no_progress, [best])
    return _outcome(data, _picks(scores, data.test), f"C = {best:g}", process_time() - started)


def time_training(
    faces: Dataset, seed: int, plan: Plan, progress: Progress = no_progress
) -> list[Record]:
    """The median processor time of a fresh ``fit``, for each method and number of examples."""
    data = face_data(TIMED_TASK, faces, seed, plan)
    ground_sets, subsets = as_arrays(data.features, data.train)
    models = {"SVM_OS": SVMOS(C=TIMED_C), "DD-PREF-style": DDPref(TIMED_ALPHA)}
    for model in models.values():  # compiling is not training
        clone(model).fit(ground_sets[: plan.timed_sets[0]], subsets[: plan.timed_sets[0]])
    rows = []
    for done, count in enumerate(plan.timed_sets):
        progress(done / len(plan.timed_sets), f"{count} examples")
        for method, model in models.items():
            seconds = []
            for _ in range(plan.timing_repeats):
                started = process_time()
                clone(model).fit(ground_sets[:count], subsets[:count])
                seconds.append(process_time() - started)
            rows.append({"method": method, "examples": count, "seconds": round(median(seconds), 4)})
    return rows


def _svm_sweep(
    features: FloatArray, examples: Sequence[Example], progress: Progress
) -> Iterator[_Fit]:
    model = SVMOS()
    for done, C in enumerate(C_VALUES):
        progress(done / len(C_VALUES), f"SVM_OS at C = {C:g}")
        model.set_params(C=C).fit_rows(features, examples)
        yield _Fit(model.coef_, model.objective_, model.gap_, model.converged_)


def _cross_validate(
    examples: Sequence[Example],
    folds: int,
    sweep: Callable[[Sequence[Example], Progress], Iterable[FloatArray]],
    progress: Progress,
) -> FloatArray:
    """Held-out set accuracy for each setting. ``sweep`` yields every item's score under each."""
    accuracies, in_runs = [], np.sort(assign_folds(len(examples), folds))
    for fold in range(folds):
        fitted = list(compress(examples, in_runs != fold))
        held_out = list(compress(examples, in_runs == fold))
        scored = sweep(fitted, stage(progress, fold / folds, (fold + 1) / folds))
        accuracies.append([_accuracy(item_scores, held_out) for item_scores in scored])
    return np.mean(accuracies, axis=0)


def _picks(item_scores: FloatArray, examples: Sequence[Example]) -> list[IndexArray]:
    return [np.flatnonzero(item_scores[list(example.shown)] > 0) for example in examples]


def _accuracy(item_scores: FloatArray, examples: Sequence[Example]) -> float:
    trues = [np.flatnonzero(example.mask) for example in examples]
    return float(np.mean(list(map(set_accuracy, trues, _picks(item_scores, examples)))))


def _test_sets(data: TaskData) -> list[FloatArray]:
    return as_arrays(data.features, data.test)[0]


def _outcome(
    data: TaskData, predictions: Sequence[IndexArray], chosen: str, seconds: float = 0
) -> Record:
    trues = [np.flatnonzero(example.mask) for example in data.test]
    scores = {name: list(map(metric, trues, predictions)) for name, metric in METRICS.items()}
    return {"scores": scores, "chosen": chosen, "seconds": seconds}


def _describe_faces(task: int, faces: Dataset, data: TaskData) -> Record:
    rule = FACE_RULES[f"task{task}"]
    tested = {faces.groups[row] for example in data.test for row in example.shown}
    branches = {
        part: [rule.first_branch([faces.attributes[row] for row in one.shown]) for one in examples]
        for part, examples in (("training", data.train), ("test", data.test))
    }
    return {"test people": sorted(map(str, tested)), "branches": branches}

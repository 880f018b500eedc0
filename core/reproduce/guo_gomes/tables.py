"""The study's tables, from the records of its trials. Scores are in per cent."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from subsetlab.core.metrics import METRICS
from subsetlab.core.reproduce.guo_gomes.trials import METHODS, Record
from subsetlab.core.significance import signed_rank

PAIRS = (
    ("svmos", "ddpref"),
    ("svmcv", "ddpref"),
    ("svmcv", "logistic"),
    ("svmcv", "everything"),
    ("svmcv", "random"),
)
# The paper's own scores. They are shown beside ours and used for nothing else.
_PUBLISHED_COLUMNS = list(product(("svmos", "ddpref"), ("precision", "recall", "f1", "jaccard")))
_PUBLISHED = {
    1: (35.98, 51.39, 40.59, 27.69, 11.50, 19.77, 14.54, 8.45),
    2: (45.91, 70.88, 54.12, 38.95, 30.40, 48.99, 37.52, 23.26),
    3: (23.75, 35.17, 27.07, 16.67, 20.40, 42.47, 27.56, 16.18),
    4: (69.95, 51.19, 58.43, 42.12, 49.00, 48.49, 48.74, 31.79),
    5: (28.54, 60.92, 37.79, 24.23, 24.33, 52.24, 33.20, 20.38),
    6: (33.44, 49.75, 39.80, 26.02, 25.55, 25.55, 25.55, 16.05),
    7: (64.63, 74.05, 68.59, 52.95, 21.04, 21.04, 21.04, 12.44),
    8: (52.03, 73.85, 60.73, 44.48, 34.42, 34.42, 34.42, 23.63),
}


def by_split(trials: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {
            "task": trial["task"],
            "split": trial["split"],
            "method": METHODS[method],
            **{name: 100 * np.mean(values) for name, values in outcome["scores"].items()},
            "chosen": outcome["chosen"],
            "converged": _yes_or_no(outcome.get("converged")),
        }
        for trial in trials
        for method, outcome in trial["methods"].items()
    ]
    return pd.DataFrame(rows).round(2)


def scores(trials: Sequence[Record]) -> pd.DataFrame:
    """A row for each task, method and metric: its mean and spread over the splits."""
    rows = []
    for task, splits in _by_task(trials).items():
        published = dict(zip(_PUBLISHED_COLUMNS, _PUBLISHED[task], strict=True))
        for method, title in METHODS.items():
            outcomes = [trial["methods"][method] for trial in splits]
            for metric in METRICS:
                means = pd.Series([100 * np.mean(one["scores"][metric]) for one in outcomes])
                rows.append(
                    {
                        "task": task,
                        "method": title,
                        "score": metric,
                        "mean": means.mean(),
                        "sd": means.std(),
                        "lowest": means.min(),
                        "highest": means.max(),
                        "published": published.get((method, metric)),
                        "not converged": sum(not one.get("converged", True) for one in outcomes),
                    }
                )
    return pd.DataFrame(rows).round(2)


def headline(all_scores: pd.DataFrame) -> pd.DataFrame:
    f1 = all_scores[all_scores["score"] == "f1"]
    of = {key: f1[f1["method"] == title].set_index("task") for key, title in METHODS.items()}
    frame = pd.DataFrame(
        {
            METHODS["svmos"]: of["svmos"]["mean"],
            "sd": of["svmos"]["sd"],
            "SVM_OS, published": of["svmos"]["published"],
            METHODS["svmcv"]: of["svmcv"]["mean"],
            METHODS["ddpref"]: of["ddpref"]["mean"],
            "DDpref, published": of["ddpref"]["published"],
            **{METHODS[key]: of[key]["mean"] for key in ("logistic", "everything", "random")},
        }
    ).round(1)
    short = f1.groupby("task")["not converged"].sum()
    if short.any():
        frame["not converged"] = short
    return frame.reset_index()


def tests_by_split(trials: Sequence[Record]) -> pd.DataFrame:
    rows = []
    for trial in trials:
        for metric in ("set_accuracy", "f1"):
            for first, second in PAIRS:
                pair = (trial["methods"][method]["scores"][metric] for method in (first, second))
                comparison = signed_rank(*pair)
                rows.append(
                    {
                        "task": trial["task"],
                        "split": trial["split"],
                        "score": metric,
                        "method": METHODS[first],
                        "against": METHODS[second],
                        "difference": round(100 * comparison.mean_difference, 2),
                        "p": float(f"{comparison.p_value:.3g}"),
                        "verdict": comparison.verdict(),
                    }
                )
    return pd.DataFrame(rows)


def tests(each_split: pd.DataFrame) -> pd.DataFrame:
    """The number of splits with each verdict, from ``tests_by_split``."""
    verdicts = ("better", "no different", "worse")
    counted = each_split.assign(**{name: each_split["verdict"] == name for name in verdicts})
    groups = counted.groupby(["task", "score", "method", "against"], sort=False)
    totals = groups.agg({"difference": "mean", **dict.fromkeys(verdicts, "sum")})
    return totals.round(2).reset_index()


def branches(trials: Sequence[Record]) -> pd.DataFrame:
    rows = []
    for task, splits in _by_task(trials).items():
        for part in splits[0].get("branches", ()):
            fired = [first for trial in splits for first in trial["branches"][part]]
            if None not in fired:
                rows.append((task, part, len(fired), sum(fired), len(fired) - sum(fired)))
    frame = pd.DataFrame(rows, columns=["task", "part", "sets", "first branch", "otherwise"])
    frame["first branch, per cent"] = (100 * frame["first branch"] / frame["sets"]).round(1)
    return frame


def sweep(trials: Sequence[Record]) -> pd.DataFrame:
    """A row for each fit of SVM_OS, by task, split and C."""
    rows = [
        {
            "task": trial["task"],
            "split": trial["split"],
            **fit,
            **{part: round(100 * fit[part], 2) for part in ("test", "held out")},
            "gap": float(f"{fit['gap']:.2g}"),
            "converged": _yes_or_no(fit["converged"]),
        }
        for trial in trials
        for fit in trial["sweep"]
    ]
    return pd.DataFrame(rows)


def task_times(trials: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {"task": task}
        | {
            METHODS[method]: np.mean([trial["methods"][method]["seconds"] for trial in splits])
            for method in ("svmos", "svmcv", "ddpref", "logistic")
        }
        for task, splits in _by_task(trials).items()
    ]
    return pd.DataFrame(rows).round(2)


def test_people(trials: Sequence[Record]) -> pd.DataFrame:
    people = {one["split"]: " ".join(one["test people"]) for one in trials if "test people" in one}
    return pd.DataFrame(people.items(), columns=["split", "test people"])


def _by_task(trials: Sequence[Record]) -> dict[int, list[Record]]:
    tasks = sorted({trial["task"] for trial in trials})
    return {task: [trial for trial in trials if trial["task"] == task] for task in tasks}


def _yes_or_no(converged: bool | None) -> str:
    return {True: "yes", False: "no", None: ""}[converged]

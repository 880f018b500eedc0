"""Learners and features, cross-validated on one person's grids."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from subsetlab.core.evaluation.charts import Series, bars, with_baseline
from subsetlab.core.evaluation.report import Figure, Report, Table
from subsetlab.core.evaluation.runner import Study, Unit
from subsetlab.core.evaluation.significance import signed_rank
from subsetlab.core.learners import live
from subsetlab.core.learners.predictor import Predictor
from subsetlab.core.metrics import f1, mean_scores
from subsetlab.core.types import Example, FloatArray, IndexArray

LEARNERS = live.LEARNERS
MIN_GRIDS = 5
FOLDS = 5
EVERYTHING = "Pick everything"


def declare(
    features: Mapping[str, FloatArray],
    examples: Sequence[Example],
    learners: Sequence[str],
    credits: list[str],
    settings: dict[str, Any],
) -> Study:
    """``features`` maps a title to a matrix, whose rows the examples refer to."""
    grids = [[list(example.shown), sorted(example.picked)] for example in examples]
    units = {
        (learner, kind, fold): Unit(
            f"{LEARNERS[learner]} on {kind} features, fold {fold + 1}",
            predict_fold,
            {"features": matrix, "grids": grids, "learner": learner, "fold": fold},
        )
        for kind, matrix in features.items()
        for learner in learners
        for fold in range(FOLDS)
    }
    return Study(units, partial(_write_up, examples, credits, settings))


def _write_up(
    examples: Sequence[Example],
    credits: list[str],
    settings: dict[str, Any],
    results: dict[Any, Any],
) -> Report:
    predictions = {(EVERYTHING, ""): [frozenset(example.shown) for example in examples]}
    for learner, kind in dict.fromkeys(key[:2] for key in results):
        folds = [results[learner, kind, fold] for fold in range(FOLDS)]
        predictions[LEARNERS[learner], kind] = [
            frozenset(folds[grid % FOLDS][grid // FOLDS]) for grid in range(len(examples))
        ]
    table = _table(examples, predictions)
    caption = (
        "Best first. p is Wilcoxon's signed-rank test of F1 against picking everything, over "
        "grids. An image may be in both a training and a test grid; F1 on new images leaves "
        "those out. The best of several rows is flattered by luck."
    )
    return Report(
        "Learners and features on your grids",
        notes=[
            f"{FOLDS}-fold cross-validation over {len(examples)} grids. Each learner is set up "
            "from the training folds alone, as it would be while you label."
        ],
        credits=credits,
        settings=settings,
        items=[
            Figure("f1", "Mean F1", _bars(table), "Whiskers are one standard error over grids."),
            Table("comparison", "Every score", table, caption),
        ],
    )


def predict_fold(
    features: FloatArray, grids: list[list[list[int]]], learner: str, fold: int
) -> list[IndexArray]:
    """The rows picked from each grid of one fold, by a model trained on the others."""
    training = {
        number: Example(tuple(shown), frozenset(picked))
        for number, (shown, picked) in enumerate(grids)
        if number % FOLDS != fold
    }
    with warnings.catch_warnings(action="ignore"):  # a failure to learn shows in the scores
        predictor = _train(features, training, learner)
    return [np.array(shown)[predictor.predict(features[shown])] for shown, _ in grids[fold::FOLDS]]


def _train(features: FloatArray, examples: dict[int, Example], learner: str) -> Predictor:
    return live.train(features, examples, learner)[0]


def _table(
    examples: Sequence[Example], predictions: Mapping[tuple[str, str], list[frozenset[int]]]
) -> pd.DataFrame:
    truths = [example.picked for example in examples]
    seen = [
        {row for grid, each in enumerate(examples) if grid % FOLDS != fold for row in each.shown}
        for fold in range(FOLDS)
    ]
    new = [set(each.shown) - seen[grid % FOLDS] for grid, each in enumerate(examples)]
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
                "features": kind,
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


def _bars(table: pd.DataFrame) -> go.Figure:
    learnt = table[table["learner"] != EVERYTHING]
    series = [
        Series(kind, rows["learner"], rows["F1"], rows["standard error"])
        for kind, rows in learnt.groupby("features")
    ]
    figure = bars(series, "", "F1", top=1.05)
    figure.update_xaxes(categoryorder="array", categoryarray=learnt["learner"].unique().tolist())
    return with_baseline(figure, EVERYTHING, table.loc[table["learner"] == EVERYTHING, "F1"].item())

"""Learners and features, cross-validated on one person's grids."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from subsetlab.core.charts import Series, bars, with_baseline
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.model_selection import assign_folds
from subsetlab.core.learners.registry import find_learner, train
from subsetlab.core.metrics import f1, mean_scores
from subsetlab.core.reproduce.report import Figure, Report, Table
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.significance import signed_rank
from subsetlab.core.types import Example, FloatArray, rows_shown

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
    units = {
        (learner, kind, fold): Unit(
            f"{find_learner(learner).title} on {kind} features, fold {fold + 1}",
            predict_fold,
            {"features": matrix, "examples": list(examples), "learner": learner, "fold": fold},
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
    folds = assign_folds(len(examples), FOLDS)
    for learner, kind in dict.fromkeys(key[:2] for key in results):
        by_fold = [iter(results[learner, kind, fold]) for fold in range(FOLDS)]
        picks = [frozenset(next(by_fold[fold])) for fold in folds]
        predictions[find_learner(learner).title, kind] = picks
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
    features: FloatArray, examples: list[Example], learner: str, fold: int
) -> list[list[int]]:
    """The rows picked from each grid of one fold, by a model trained on the others."""
    load_learner_files()  # a worker starts with the built-in learners alone
    held_out = assign_folds(len(examples), FOLDS) == fold
    predictor = train(learner, features, compress(examples, ~held_out))
    grids = (np.array(example.shown) for example in compress(examples, held_out))
    return [shown[predictor.predict(features[shown])].tolist() for shown in grids]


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

"""Learners and features, cross-validated on one person's grids."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from subsetlab.core.evaluation.chart_style import BASELINE_COLOUR, styled
from subsetlab.core.evaluation.report import Figure, Report, Table
from subsetlab.core.evaluation.runner import Unit, run_units
from subsetlab.core.evaluation.significance import signed_rank
from subsetlab.core.learners import live
from subsetlab.core.learners.baselines import ItemLogistic
from subsetlab.core.learners.predictor import TITLES, Linear, Predictor
from subsetlab.core.metrics import f1, mean_scores
from subsetlab.core.types import Example, FloatArray, IndexArray, Progress, no_progress

LEARNERS = live.LEARNERS | {"logistic": TITLES["logistic"]}
MIN_GRIDS = 5
FOLDS = 5
EVERYTHING = "Pick everything"


def compare(
    features: Mapping[str, FloatArray],
    examples: Sequence[Example],
    learners: Sequence[str],
    out: Path,
    progress: Progress = no_progress,
    n_jobs: int = 1,
) -> Report:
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
    results = run_units(list(units.values()), out, progress, n_jobs)
    predictions = {(EVERYTHING, ""): [frozenset(example.shown) for example in examples]}
    for learner, kind in dict.fromkeys(key[:2] for key in units):
        folds = [results[units[learner, kind, fold].name] for fold in range(FOLDS)]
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
    if learner != "logistic":
        return live.train(features, examples, learner)[0]
    shown = [np.array(example.shown) for example in examples.values()]
    model = ItemLogistic().fit_rows(features, shown, [each.mask for each in examples.values()])
    return Predictor(learner, Linear(model.coef_, model.intercept_))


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
    order = list(dict.fromkeys(learnt["learner"]))
    figure = go.Figure()
    for kind, rows in learnt.groupby("features"):
        errors = {"array": rows["standard error"].tolist(), "color": BASELINE_COLOUR}
        figure.add_bar(name=kind, x=rows["learner"].tolist(), y=rows["F1"].tolist(), error_y=errors)
    figure.add_hline(
        table.loc[table["learner"] == EVERYTHING, "F1"].item(),
        line={"color": BASELINE_COLOUR, "dash": "dash"},
        name=EVERYTHING,
        showlegend=True,
    )
    styled(figure, y_title="F1").update_xaxes(categoryorder="array", categoryarray=order)
    return figure.update_yaxes(range=[0, 1.05])

"""Every task on every split, reported with counterparts of the paper's four figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import compress, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image, ImageDraw, ImageOps

from subsetlab.core.charts import BASELINE_COLOUR, COLOURS, Series, bars, lines
from subsetlab.core.cycle.protocol import TRAIN_PEOPLE, draw_examples
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.dataset import from_listing
from subsetlab.core.datasets.listing import Listing, SourceFile
from subsetlab.core.datasets.rules import FACE_RULES, Rule
from subsetlab.core.errors import InputError
from subsetlab.core.images.decode import load_image
from subsetlab.core.metrics import METRICS
from subsetlab.core.reproduce.guo_gomes import tables
from subsetlab.core.reproduce.guo_gomes.trials import (
    FACE_TASKS,
    FULL,
    METHODS,
    QUICK,
    TASKS,
    TIMED_ALPHA,
    TIMED_C,
    TIMED_TASK,
    Plan,
    Record,
    run_trial,
    time_training,
)
from subsetlab.core.reproduce.report import Figure, Picture, Report, Table, montage
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.significance import LEVEL
from subsetlab.core.types import Progress, stage

_CITATION = (
    "Published scores: Guo and Gomes, Learning Optimal Subsets with Implicit User Preferences, "
    "IJCAI 2009."
)
_BLOCK_COST = 0.15  # of a face task's
_METHOD_COLOURS = (COLOURS[0], COLOURS[4], COLOURS[1], COLOURS[2], BASELINE_COLOUR, "#C4C4C4")
_LOSS_LINES = {
    "set_accuracy": ("set accuracy", "solid"),
    "jaccard": ("Jaccard", "dash"),
    "f1": ("F1", "dashdot"),
    "precision": ("precision", "dot"),
    "recall": ("recall", "longdash"),
}


def declare(source: Path, seed: int, quick: bool, progress: Progress) -> Study:
    """``source`` is the CMU Face Images, as an archive or a folder."""
    plan = QUICK if quick else FULL
    small = load_cmu(source, "quarter", stage(progress, 0, 0.3))
    _check_enough_people(small, plan)
    # Without its paths, which are no part of a result and would outdate the checkpoints.
    faces = replace(from_listing(small, "pixels", stage(progress, 0.3, 1)), paths=())
    splits = plan.split_seeds(seed)
    units: dict[Any, Unit] = {}
    for task, split in product(TASKS, splits):
        data, cost = (faces, 1) if task in FACE_TASKS else (None, _BLOCK_COST)
        arguments = {"task": task, "faces": data, "seed": split, "plan": plan}
        units[task, split] = Unit(f"Task {task}, split {split}", run_trial, arguments, cost)
    timed = {"faces": faces, "seed": splits[0], "plan": plan}
    units["times"] = Unit("Training times", time_training, timed)

    def write_up(results: dict[Any, Any]) -> Report:
        timings, trials = results.pop("times"), list(results.values())
        return Report(
            "Guo and Gomes: learning optimal subsets",
            notes(trials, small, plan),
            [small.credit, _CITATION],
            _items(trials, timings, load_cmu(source), seed),
            {"seed": seed, "quick": quick, **asdict(plan)},
        )

    return Study(units, write_up)


def _check_enough_people(faces: Listing, plan: Plan) -> None:
    """Refuse faces of which some split would leave too few for a ground set, on either side."""
    fewest_first = sorted(Counter(file.group for file in faces.files).values())
    smaller_side = max(0, min(TRAIN_PEOPLE, len(fewest_first) - TRAIN_PEOPLE))
    if sum(fewest_first[:smaller_side]) < plan.set_size:
        raise InputError(
            f"These are {len(faces.files)} photographs of {len(fewest_first)} people, too few to "
            f"train on {TRAIN_PEOPLE} people and test on the rest with sets of {plan.set_size}. "
            "The whole data set has 624 photographs of 20 people."
        )


def notes(trials: Sequence[Record], faces: Listing, plan: Plan) -> list[str]:
    people = len({file.group for file in faces.files})
    sweep, scores = tables.sweep(trials), tables.scores(trials)
    fits = len(sweep) * (1 + plan.folds)
    short = (sweep["converged"] == "no").sum() + sweep["folds not converged"].sum()
    quick = "This is a quick run, far smaller than the paper's. Its scores are not comparable."
    return [
        *([] if plan == FULL else [quick]),
        f"All choices are simulated. Tasks 1 to 5 use {len(faces.files)} photographs as 960 "
        f"pixels, training on {plan.face_sets} sets of {plan.set_size} from {TRAIN_PEOPLE} "
        f"people and testing on {plan.test_sets} sets from the other {people - TRAIN_PEOPLE}. "
        f"Scores are means over {plan.splits} random splits of the people.",
        "“Best on test” methods choose their settings on the test sets, as in the paper, which "
        f"flatters them. SVM_CV and Logistic choose C by {plan.folds}-fold cross-validation on "
        "the training sets, and are the fair estimates.",
        *_against_the_paper(scores),
        *_learnt_nothing(sweep),
        "Tasks 6 to 8 are a re-creation, not a reproduction: the paper gives neither ranges nor "
        "weights for its blocks, so its scores come from other data. Our DD-PREF-style learner "
        "is likewise built from descriptions, and is not the paper's DDpref. It has an advantage "
        "on blocks, which are picked by the kind of objective that it fits.",
        f"{short} of {fits:,} SVM fits did not converge; the tables mark them."
        if short
        else f"All {fits:,} SVM fits converged.",
    ]


def _against_the_paper(scores: pd.DataFrame) -> list[str]:
    f1 = scores[(scores["score"] == "f1") & scores["task"].isin(FACE_TASKS)].set_index("task")
    svm, everything = (f1[f1["method"] == METHODS[key]] for key in ("svmos", "everything"))
    within = svm["published"].between(svm["lowest"], svm["highest"])
    return [
        "The paper does not name its split of the people. Its F1 for SVM_OS lies within the "
        f"range of our splits on {_listed(within)}, and outside it on {_listed(~within)}.",
        "Picking everything, a baseline that the paper lacks, has a higher F1 than our SVM_OS on "
        f"{_listed(everything['mean'] > svm['mean'])}.",
    ]


def _learnt_nothing(sweep: pd.DataFrame) -> list[str]:
    """A note on any tasks whose optimum is w = 0. There every slack is 1, so the objective is C."""
    at_zero = sweep.groupby("task")["objective / C"].min() >= 1
    note = (
        f"On {_listed(at_zero)}, SVM_OS's optimum is w = 0 at every C, and w = 0 picks nothing. "
        "Its constraints weigh a pick against all the unpicked items together, and here no "
        "weights win that comparison."
    )
    return [note] if at_zero.any() else []


def _listed(holds: pd.Series) -> str:
    tasks = [str(task) for task in holds.index[holds]]
    if len(tasks) < 2:
        return f"task {tasks[0]}" if tasks else "no face task"
    return f"tasks {', '.join(tasks[:-1])} and {tasks[-1]}"


def _items(
    trials: Sequence[Record], timings: Sequence[Record], faces: Listing, seed: int
) -> list[Table | Figure | Picture]:
    scores, sweep, times = tables.scores(trials), tables.sweep(trials), pd.DataFrame(timings)
    each_test = tables.tests_by_split(trials)
    return [
        Table(
            "f1",
            "F1 on the eight tasks, beside the published scores",
            tables.headline(scores),
            "Per cent. sd is the standard deviation of SVM_OS over the splits.",
        ),
        *(
            Picture(
                f"figure-1-{rule.key}",
                f"Figure 1{part}. {rule.title}",
                _example_grid(faces.files, rule, seed),
                f"A ground set, with a simulated user's picks ticked. {rule.description}",
            )
            for part, rule in (("a", FACE_RULES["passport"]), ("b", FACE_RULES["mood"]))
        ),
        Figure(
            "figure-2-losses",
            "Figure 2. The losses compared",
            losses(),
            "The true set has 20 items, and the prediction always holds 10 of them. The set loss "
            "follows recall while the prediction is too small, and precision once it is too large.",
        ),
        Figure(
            "figure-3-set-accuracy",
            "Figure 3. Set accuracy by task",
            _accuracy_by_task(scores),
            "Means over the splits, with one standard deviation either side.",
        ),
        Figure(
            "figure-4-training-time",
            "Figure 4. Training time",
            _training_time(times),
            f"One fresh fit on task {TIMED_TASK}: SVM_OS at C = {TIMED_C:g}, and DD-PREF-style at "
            f"α = {TIMED_ALPHA:g}. The photographs are the same however many sets show them.",
        ),
        Figure(
            "choice-of-c",
            "SVM_OS on the faces, by C",
            _accuracy_by_c(sweep[sweep["task"].isin(FACE_TASKS)]),
            "Solid: the test people. Dotted: training sets held out by cross-validation. Those "
            "show photographs that were trained on, so they reward a C that memorises them.",
        ),
        Table(
            "scores",
            "Every score, with its spread",
            scores,
            "Per cent, over the splits. “Not converged” counts splits whose chosen fit did not.",
        ),
        Table(
            "signed-rank-tests",
            "Signed-rank tests",
            tables.tests(each_test),
            "The number of splits on which the method is better, no different or worse, by "
            f"Wilcoxon's test over the test sets at {LEVEL}. A split's test sets share their "
            "photographs, so each verdict holds for those people only.",
        ),
        Table(
            "branches",
            "How often each rule's first branch fires",
            tables.branches(trials),
            "Ground sets of all splits together. Task 1 has no branches.",
        ),
        Table(
            "task-times",
            "Processor seconds for one task",
            tables.task_times(trials),
            "For one split, tuning included. The paper reports under 10 minutes for SVM_OS and "
            "over 10 hours for DDpref.",
        ),
        Table("training-times", "The times in Figure 4", times),
        Table("scores-by-split", "Scores and chosen settings, by split", tables.by_split(trials)),
        Table("signed-rank-tests-by-split", "Signed-rank tests, by split", each_test),
        Table(
            "fits",
            "Every value of C",
            sweep,
            "Set accuracy in per cent, on the test sets and in cross-validation, and the "
            "relative duality gap at which training stopped. The objective is C at w = 0.",
        ),
        Table("splits", "The test people of each split", tables.test_people(trials)),
    ]


def _example_grid(files: Sequence[SourceFile], rule: Rule, seed: int) -> Image.Image:
    """A random ground set, with the rule's picks framed and ticked."""
    attributes, rng = [file.attributes for file in files], np.random.default_rng(seed)
    drawn = draw_examples(attributes, range(len(files)), rule, rng, n_sets=20, set_size=24)
    example = next((one for one in drawn if len(one.picked) > 1), drawn[0])
    tiles = [ImageOps.fit(load_image(files[row].path), (128, 120)) for row in example.shown]
    for tile in compress(tiles, example.mask):
        pen = ImageDraw.Draw(tile)
        pen.rectangle((0, 0, tile.width - 1, tile.height - 1), outline=COLOURS[1], width=5)
        pen.rectangle((0, 0, 28, 28), fill=COLOURS[1])
        pen.line([(7, 15), (12, 21), (22, 8)], fill="black", width=3, joint="curve")
    return montage(tiles, columns=8)


def losses(true_size: int = 20, overlap: int = 10, largest: int = 100) -> go.Figure:
    sizes, start, series = range(overlap, largest + 1), true_size - overlap, []
    for name, (title, dash) in _LOSS_LINES.items():
        loss = [1 - METRICS[name](range(true_size), range(start, start + size)) for size in sizes]
        series.append(Series(f"1 − {title}", sizes, loss, dash=dash))
    figure = lines(series, "size of the predicted set", "loss", top=1)
    return figure.update_traces(line_width=4, selector=0).update_yaxes(hoverformat=".3f")


def _accuracy_by_task(scores: pd.DataFrame) -> go.Figure:
    by_method = scores[scores["score"] == "set_accuracy"].groupby("method", sort=False)
    series = [
        Series(method, rows["task"], rows["mean"], rows["sd"], colour)
        for (method, rows), colour in zip(by_method, _METHOD_COLOURS, strict=True)
    ]
    return bars(series, "task (1 to 5: faces; 6 to 8: blocks)", "set accuracy, per cent", top=100)


def _training_time(times: pd.DataFrame) -> go.Figure:
    by_method = times.groupby("method", sort=False)
    series = [Series(method, rows["examples"], rows["seconds"]) for method, rows in by_method]
    figure = lines(series, "training examples", "processor seconds")
    return figure.update_traces(mode="lines+markers", marker_size=6).update_xaxes(
        rangemode="tozero"
    )


def _accuracy_by_c(sweep: pd.DataFrame) -> go.Figure:
    series = []
    for (task, rows), colour in zip(sweep.groupby("task"), COLOURS, strict=False):
        means = rows.groupby("C")[["test", "held out"]].mean().round(1)
        for part, dash in (("test", "solid"), ("held out", "dot")):
            series.append(Series(f"task {task}", means.index, means[part], None, colour, dash))
    figure = lines(series, "C", "set accuracy, per cent", top=102)
    return figure.update_xaxes(type="log", exponentformat="power")

"""The report: the tables and figures in reading order, with what a reader must know of each."""

from collections.abc import Sequence

import pandas as pd

from subsetlab.core.datasets.listing import Listing
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.evaluation.guo_gomes import figures, tables
from subsetlab.core.evaluation.guo_gomes.methods import METHODS, Record
from subsetlab.core.evaluation.guo_gomes.tasks import FACE_TASKS, FULL, TIMED_TASK, Plan
from subsetlab.core.evaluation.guo_gomes.timing import TIMED_ALPHA, TIMED_C
from subsetlab.core.evaluation.protocol import TRAIN_PEOPLE
from subsetlab.core.evaluation.report import Figure, Picture, Table
from subsetlab.core.evaluation.significance import LEVEL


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
    """At w = 0 every slack is 1, so the objective is C."""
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


def items(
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
                figures.example_grid(faces.files, rule, seed),
                f"A ground set, with a simulated user's picks ticked. {rule.description}",
            )
            for part, rule in (("a", FACE_RULES["passport"]), ("b", FACE_RULES["mood"]))
        ),
        Figure(
            "figure-2-losses",
            "Figure 2. The losses compared",
            figures.losses(),
            "The true set has 20 items, and the prediction always holds 10 of them. The set loss "
            "follows recall while the prediction is too small, and precision once it is too large.",
        ),
        Figure(
            "figure-3-set-accuracy",
            "Figure 3. Set accuracy by task",
            figures.accuracy_by_task(scores),
            "Means over the splits, with one standard deviation either side.",
        ),
        Figure(
            "figure-4-training-time",
            "Figure 4. Training time",
            figures.training_time(times),
            f"One fresh fit on task {TIMED_TASK}: SVM_OS at C = {TIMED_C:g}, and DD-PREF-style at "
            f"α = {TIMED_ALPHA:g}. The photographs are the same however many sets show them.",
        ),
        Figure(
            "choice-of-c",
            "SVM_OS on the faces, by C",
            figures.accuracy_by_c(sweep[sweep["task"].isin(FACE_TASKS)]),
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

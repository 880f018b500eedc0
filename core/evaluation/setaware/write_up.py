"""The study's tables and its chart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from subsetlab.core.evaluation.chart_style import BASELINE_COLOUR, COLOURS, styled
from subsetlab.core.evaluation.report import Figure, Table
from subsetlab.core.evaluation.setaware.tasks import NOT_BELOW_EVERYTHING, Task
from subsetlab.core.evaluation.significance import LEVEL, signed_rank
from subsetlab.core.types import FloatArray

METHODS = ("Set-aware", "SVM_OS", "Pick everything", "Logistic")
SCORES = {
    "f1": "F1",
    "jaccard": "Jaccard",
    "set_accuracy": "set accuracy",
    "one_each": "% of sets exact",
}


class Outcome(NamedTuple):
    scores: FloatArray  # by method, seed and test set
    mechanisms: list[str]  # by seed
    C: list[float]  # SVM_OS's, by seed

    @property
    def by_seed(self) -> FloatArray:
        return self.scores.mean(axis=2)


def headline(outcomes: Mapping[Task, Outcome]) -> Table:
    rows = []
    for task, outcome in outcomes.items():
        target, met = verdict(task, outcome)
        spreads = [_with_spread(means) for means in outcome.by_seed]
        uses = Counter(outcome.mechanisms).most_common(1)[0][0]
        rows.append(
            (task.title, SCORES[task.metric], *spreads, target, "yes" if met else "no", uses)
        )
    columns = ["Work", "Score", *METHODS, "Target", "Met", "Usually learns"]
    caption = (
        "Out of 100: the mean over seeds ± their standard deviation. The choices are simulated. "
        "SVM_OS has the same features, so its gap to Set-aware is the gain from the model alone."
    )
    return Table("scores", "Scores and targets", pd.DataFrame(rows, columns=columns), caption)


def verdict(task: Task, outcome: Outcome) -> tuple[str, bool]:
    """The target in words, and whether it is met."""
    ours, svmos, *_ = outcome.by_seed.mean(axis=1)
    if task.target == NOT_BELOW_EVERYTHING:
        pooled = signed_rank(outcome.scores[0].ravel(), outcome.scores[2].ravel())
        return NOT_BELOW_EVERYTHING, pooled.verdict() != "worse"
    needed = svmos + (100 - svmos) / 3 if isinstance(task.target, str) else task.target
    return f"≥ {round(needed, 1):g}", bool(ours >= needed)


def significance(outcomes: Mapping[Task, Outcome], seeds: Sequence[int]) -> Table | None:
    rows = []
    for task, outcome in outcomes.items():
        if task.target == NOT_BELOW_EVERYTHING:
            ours, _, everything, _ = outcome.scores
            pairs = [*zip(seeds, ours, everything, strict=True)]
            for seed, first, second in [*pairs, ("all", ours.ravel(), everything.ravel())]:
                test = signed_rank(first, second)
                figures = round(test.mean_difference, 2), float(f"{test.p_value:.2g}")
                rows.append((task.title, str(seed), *figures, test.verdict()))
    frame = pd.DataFrame(rows, columns=["Work", "Seed", "F1 gained", "p", "Set-aware is"])
    caption = (
        f"Wilcoxon's signed-rank test over test sets, at {LEVEL}. A seed's test sets share eight "
        "people, so the test speaks for those people; the seeds show how far others differ."
    )
    return Table("significance", "Against picking everything", frame, caption) if rows else None


def by_seed(outcomes: Mapping[Task, Outcome], seeds: Sequence[int]) -> Table:
    rows = [
        (task.title, seed, *scores.round(1), uses, C)
        for task, outcome in outcomes.items()
        for seed, scores, uses, C in zip(
            seeds, outcome.by_seed.T, outcome.mechanisms, outcome.C, strict=True
        )
    ]
    columns = ["Work", "Seed", *METHODS, "Learns", "C of SVM_OS"]
    return Table("by_seed", "Each seed", pd.DataFrame(rows, columns=columns))


def chart(outcomes: Mapping[Task, Outcome]) -> Figure:
    figure, titles = go.Figure(), [task.title for task in outcomes]
    means = np.array([outcome.by_seed.mean(axis=1) for outcome in outcomes.values()]).round(1)
    for method, colour, heights in zip(
        METHODS, (*COLOURS[:2], BASELINE_COLOUR, COLOURS[2]), means.T, strict=True
    ):
        figure.add_bar(x=titles, y=heights.tolist(), name=method, marker_color=colour)
    caption = "Each task's own score, as in the first table."
    return Figure("by_task", "Mean scores", styled(figure, "", "Score out of 100"), caption)


def _with_spread(means: FloatArray) -> str:
    return f"{means.mean():.1f}" + (f" ± {means.std(ddof=1):.1f}" if len(means) > 1 else "")

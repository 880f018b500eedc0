"""The study of picks that depend on what else is in the set."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core import charts
from subsetlab.core.cycle.protocol import SET_SIZE, paper_split, stack_examples
from subsetlab.core.datasets import synthetic
from subsetlab.core.datasets.blocks import block_task
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.dataset import Dataset, from_listing
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.learners import registry
from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.metrics import METRICS
from subsetlab.core.reproduce.report import Figure, Report, Table, with_spread
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.significance import LEVEL, signed_rank
from subsetlab.core.types import Example, FloatArray, IndexArray, Progress

CMU, DRAWN = "CMU faces", "Drawn faces"
COMPARED = ("automatic", "setaware", "svmos", "logistic")
EVERYTHING = "Pick everything"
SEEDS = 5
QUICK_SETS = 40
QUICK_RULES = {"task 2", "task 3", "task 7", "moons", "top 3", "one per cluster"}
SCORES = {
    "f1": "F1",
    "jaccard": "Jaccard",
    "set_accuracy": "set accuracy",
    "one_each": "% of sets exact",
}


class Task(NamedTuple):
    source: str
    rule: str
    metric: str
    train_sets: int
    test_sets: int
    size: int | None = None  # the number to pick, where the benchmark gives it

    @property
    def title(self) -> str:
        return f"{self.source}, {self.rule}"


TASKS = [
    *(Task(faces, f"task {n}", "f1", 200, 100) for faces in (CMU, DRAWN) for n in range(1, 6)),
    *(Task("Blocks", f"task {n}", "f1", 100, 100) for n in (6, 7, 8)),
    Task("EquiVSet", "moons", "jaccard", 1000, 1000, synthetic.MINORITY),
    Task("EquiVSet", "Gaussians", "jaccard", 1000, 1000, synthetic.MINORITY),
    Task("Points", "top 3", "set_accuracy", 50, 500),
    Task("Points", "one per cluster", "one_each", 100, 500),
    Task("Points", "Pareto front", "f1", 200, 500),
]
_POINTS = {
    "moons": synthetic.moons,
    "Gaussians": synthetic.gaussians,
    "top 3": synthetic.top_three,
    "Pareto front": synthetic.pareto_front,
}


class TaskSets(NamedTuple):
    features: FloatArray
    train: list[Example]
    test: list[Example]
    clusters: IndexArray | None = None  # of each row, for scoring only


def task_sets(task: Task, faces: Dataset | None, seed: int) -> TaskSets:
    if faces is not None:
        rule = FACE_RULES[task.rule.replace(" ", "")]
        sizes = task.train_sets, task.test_sets, SET_SIZE
        split = paper_split(faces.attributes, faces.groups, rule, seed, *sizes)
        return TaskSets(faces.features.astype(float), *split)

    rng, count, clusters = np.random.default_rng(seed), task.train_sets + task.test_sets, None
    if task.source == "Blocks":
        ground_sets, subsets = block_task(int(task.rule.split()[-1]), rng, count)
    elif task.rule in _POINTS:
        ground_sets, subsets = _POINTS[task.rule](rng, count)
    else:
        (ground_sets, subsets), memberships = synthetic.one_per_cluster(rng, count)
        clusters = np.concatenate(memberships)
    features, examples = stack_examples(ground_sets, subsets)
    return TaskSets(features, examples[: task.train_sets], examples[task.train_sets :], clusters)


def trial(task: Task, faces: Dataset | None, seed: int, method: str) -> dict[str, Any]:
    """A score out of 100 for each test set, and what the method says that it has learnt."""
    data, kinds = task_sets(task, faces, seed), []
    sets = [data.features[list(example.shown)] for example in data.test]
    if method == EVERYTHING:
        picks = [np.arange(len(items)) for items in sets]
    else:
        model = registry.train(method, data.features, data.train)
        picks = [_pick(model, items, task.size) for items in sets]
        kinds = sorted({finding.kind for finding in model.explain(data.features, data.train)})

    def score(example: Example, picked: IndexArray) -> float:
        if data.clusters is None:
            return METRICS[task.metric](example.mask, picked)
        clusters = data.clusters[list(example.shown)]
        return float(np.array_equal(np.sort(clusters[picked]), np.unique(clusters)))

    scores = [100 * score(*pair) for pair in zip(data.test, picks, strict=True)]
    return {"scores": scores, "learns": ", ".join(kinds)}


def _pick(model: Predictor, items: FloatArray, size: int | None) -> IndexArray:
    if size is None:
        return model.predict(items)
    if isinstance(model.model, Linear):
        return np.argsort(-model.scores(items), kind="stable")[:size]
    return model.model.predict([items], size=size)[0]


def declare(faces: Path | None, seed: int, quick: bool, progress: Progress) -> Study:
    """Without the CMU faces, the tasks on photographs are left out."""
    # The pretrained network would take a quick run's whole minute, and may need a download.
    kinds = {CMU: "classic" if quick else "dinov2"} if faces else {}
    datasets = {CMU: from_listing(load_cmu(faces), kinds[CMU], progress)} if faces else {}
    kinds[DRAWN], datasets[DRAWN] = "classic", from_listing(drawn_faces(), "classic", progress)
    seeds = range(seed, seed + (1 if quick else SEEDS))
    tasks = [task for task in TASKS if task.source != CMU or faces]
    if quick:
        some = [task for task in tasks if task.rule in QUICK_RULES]
        tasks = [task._replace(train_sets=QUICK_SETS, test_sets=QUICK_SETS) for task in some]
    units = {
        (task, method, each): Unit(
            f"{task.title}, {method}, seed {each}",
            trial,
            {"task": task, "faces": datasets.get(task.source), "seed": each, "method": method},
        )
        for task in tasks
        for each in seeds
        for method in (*COMPARED, EVERYTHING)
    }
    credits = [data.credit for data in datasets.values()]
    return Study(units, partial(write_up, tasks, seeds, kinds, credits, quick))


def write_up(
    tasks: Sequence[Task],
    seeds: Sequence[int],
    kinds: Mapping[str, str],
    credits: list[str],
    quick: bool,
    results: Mapping[Any, dict[str, Any]],
) -> Report:
    titles = {name: registry.LEARNERS[name].title for name in COMPARED} | {EVERYTHING: EVERYTHING}
    ours = COMPARED[0]
    by_seed = pd.DataFrame(
        {"Work": task.title, "Seed": seed}
        | {title: np.mean(results[task, name, seed]["scores"]) for name, title in titles.items()}
        | {"Automatic learns": results[task, ours, seed]["learns"]}
        for task in tasks
        for seed in seeds
    )
    runs = dict(list(by_seed.groupby("Work")))
    scores = pd.DataFrame(
        {"Work": task.title, "Score": SCORES[task.metric]}
        | {title: with_spread(runs[task.title][title]) for title in titles.values()}
        | {"Usually learns": Counter(runs[task.title]["Automatic learns"]).most_common(1)[0][0]}
        for task in tasks
    )
    tests = []
    for task in tasks:
        pooled = [
            np.concatenate([results[task, name, seed]["scores"] for seed in seeds])
            for name in (ours, EVERYTHING)
        ]
        test = signed_rank(*pooled)
        figures = round(test.mean_difference, 2), float(f"{test.p_value:.2g}")
        tests.append((task.title, *figures, test.verdict()))
    means = by_seed.groupby("Work", sort=False)[list(titles.values())].mean().round(1)
    bars = [
        charts.Series(name, means.index, means[name], colour=colour)
        for name, colour in zip(
            means, (*charts.COLOURS[: len(COMPARED)], charts.BASELINE_COLOUR), strict=True
        )
    ]
    items: list[Any] = [
        Table(
            "scores",
            "Scores",
            scores,
            "Out of 100: the mean over seeds ± their standard deviation. The choices are "
            "simulated. The last column is what Automatic says that the picks depend on.",
        ),
        Figure(
            "by_task",
            "Mean scores",
            charts.bars(bars, "", "Score out of 100"),
            "Each task's own score, as in the first table.",
        ),
        Table(
            "significance",
            "Against picking everything",
            pd.DataFrame(tests, columns=["Work", "Gained", "p", "Automatic is"]),
            f"Wilcoxon's signed-rank test over all test sets, at {LEVEL}. A seed's test sets share "
            "eight people, so on faces it speaks for them; the seeds show how others differ.",
        ),
        Table("by_seed", "Each seed", by_seed.round(1)),
    ]
    settings = {"seeds": list(seeds), "quick": quick, "features": dict(kinds)}
    title = "Preferences that depend on the set"
    return Report(title, _notes(kinds, quick), credits, items, settings)


def _notes(kinds: Mapping[str, str], quick: bool) -> list[str]:
    features = "; ".join(f"{title}, {kind}" for title, kind in kinds.items())
    notes = [
        "Every learner runs as it does in the app, and makes every choice on the training sets. "
        f"Faces are tested on eight people who were not in training. Features: {features}.",
        "The blocks are a re-creation, not the paper's. EquiVSet is the benchmark of Ou et al. "
        "(NeurIPS 2022), which tells each learner to pick 10; no other task gives the size.",
    ]
    if CMU not in kinds:
        notes.append("The CMU faces were not given, so the tasks on photographs are left out.")
    if quick:
        few = f"some of the tasks, one seed, {QUICK_SETS} training sets, no pretrained features"
        notes.insert(0, f"A quick run: {few}.")
    return notes

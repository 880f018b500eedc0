"""The study of labelling as the app does it: plain rules, stray clicks, and the sampler."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from subsetlab.core.cycle.simulation import RULES, Simulation
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.cmu import load_cmu
from subsetlab.core.datasets.dataset import Dataset, from_listing
from subsetlab.core.datasets.rules import Rule, compose_rule
from subsetlab.core.learners.registry import LEARNERS
from subsetlab.core.reproduce.report import Report, Table, with_spread
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.types import Progress

COMPARED = ("automatic", "svmos", "logistic")
SINGLE_ATTRIBUTES = (
    *(compose_rule({"expression": each}) for each in ("happy", "sad", "angry", "neutral")),
    *(compose_rule({"pose": each}) for each in ("left", "right", "up", "straight")),
)


class Condition(NamedTuple):
    title: str
    rule: str | Rule
    after: tuple[int, ...]  # numbers of grids
    seeds: int
    noise: float = 0.0
    sampler: str = "random"

    @property
    def rule_title(self) -> str:
        return RULES[self.rule].title if isinstance(self.rule, str) else self.rule.description


# Five grids hold only about 15 picks, so the headline figure takes many seeds.
CONDITIONS = (
    Condition("random grids", "passport", (5, 10, 20), 50),
    Condition("random grids", "task1", (5, 10, 20), 10),
    Condition("5% of tiles flipped", "passport", (20,), 10, noise=0.05),
    Condition("doubtful grids mixed in", "passport", (10,), 10, sampler="mixed"),
    Condition("doubtful grids mixed in", "task1", (10,), 10, sampler="mixed"),
    *(Condition("random grids", rule, (3,), 10) for rule in SINGLE_ATTRIBUTES),
)


def declare(faces: Path | None, seed: int, quick: bool, progress: Progress) -> Study:
    """Without the CMU faces, only the drawn ones are labelled."""
    datasets = {}
    if faces:
        kind = "classic" if quick else "dinov2+siglip2"
        datasets[f"CMU, {kind}"] = from_listing(load_cmu(faces), kind, progress)
    kind = "classic" if quick else "classic+siglip2"
    datasets[f"Drawn, {kind}"] = from_listing(drawn_faces(), kind, progress)
    conditions = [CONDITIONS[0]._replace(after=(5,), seeds=2)] if quick else CONDITIONS
    units = {
        (title, condition, each): Unit(
            f"{title}, {condition.rule_title}, {condition.title}, seed {each}",
            trial,
            {"data": data, "condition": condition, "seed": each},
        )
        for title, data in datasets.items()
        for condition in conditions
        for each in range(seed, seed + condition.seeds)
    }
    return Study(units, partial(write_up, [data.credit for data in datasets.values()], seed))


def trial(data: Dataset, condition: Condition, seed: int) -> dict[str, Any]:
    """Each learner's F1 on unseen people, after each of the condition's numbers of grids."""
    simulation = Simulation(data, condition.rule, seed)
    how = condition.after, condition.noise, condition.sampler
    return simulation.baselines() | {
        name: [simulation.scores(model.predict)["f1"] for model in simulation.models(name, *how)]
        for name in COMPARED
    }


def write_up(credits: list[str], seed: int, results: Mapping[Any, dict[str, Any]]) -> Report:
    rows = []
    for title, condition in dict.fromkeys(key[:2] for key in results):
        runs = [result for key, result in results.items() if key[:2] == (title, condition)]
        scores = {name: 100 * np.array([run[name] for run in runs]) for name in runs[0]}
        for at, grids in enumerate(condition.after):
            rows.append(
                {
                    "faces": title,
                    "rule": condition.rule_title,
                    "condition": condition.title,
                    "grids": grids,
                    "seeds": len(runs),
                    **{LEARNERS[name].title: with_spread(scores[name][:, at]) for name in COMPARED},
                    "pick everything": round(scores["pick_everything"].mean(), 1),
                    "chance": round(scores["chance"].mean(), 1),
                }
            )
    caption = (
        "F1 out of 100 over 100 grids of people never trained on, and by the rule without stray "
        "clicks: the mean ± standard deviation over seeds. Chance is told the size."
    )
    note = "A simulated user labels grids of 24 through the app's own cycle, at default settings."
    table = Table("labelling", "Learning from a few grids", pd.DataFrame(rows), caption)
    return Report("Labelling in the app", [note], credits, [table], {"seed": seed})

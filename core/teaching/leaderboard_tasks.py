"""What a leaderboard's learners are scored on: rules drawn by a seed, or a class's own picks."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from subsetlab.core.cycle.protocol import draw_examples, paper_split
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.dataset import Dataset, from_listing, load_faces
from subsetlab.core.datasets.rules import CLASS_QUESTIONS, FACE_RULES, Kind, Rule, compose_rule
from subsetlab.core.datasets.sources import list_source
from subsetlab.core.errors import InputError
from subsetlab.core.metrics import mean_scores
from subsetlab.core.tables.choice_table import Items, read_choices
from subsetlab.core.teaching.leaderboard_worker import Inputs
from subsetlab.core.types import (
    Example,
    FloatArray,
    IndexArray,
    Progress,
    no_progress,
    renumbered,
    rows_shown,
)

RULES = 20
MOST_RULES = 60
TRAIN_GRIDS = 40
TEST_GRIDS = 30
GRID_SIZE = 24
COMPONENTS = 64
HELD_OUT_EVERY = 3
PRACTICE_RULES = ("passport", "task1", "task2", "task4")
_VALUES = {
    "pose": ("straight", "left", "right", "up"),
    "eyes": ("open", "sunglasses"),
    "expression": ("neutral", "happy", "sad", "angry"),
    "lighting": ("bright", "dim"),
}


class Task(NamedTuple):
    """One user to learn. Only ``inputs`` is sent to a learner's process."""

    inputs: Inputs
    test_picks: list[IndexArray]

    def f1(self, predictions: Sequence[Sequence[int]]) -> float:
        """The mean over the test grids."""
        return mean_scores(self.test_picks, predictions)["f1"]


def rule_tasks(seed: int, count: int = RULES) -> list[Task]:
    """Rules that the seed draws, each with its own grids and its own people held out."""
    if not 2 <= count <= MOST_RULES:
        raise InputError(f"Score on 2 to {MOST_RULES} rules, not {count}.")
    faces, rng = load_faces("classic"), np.random.default_rng(seed)
    rules = draw_rules(faces, count, rng)
    return [_rule_task(faces, rule, int(rng.integers(2**63))) for rule in rules]


def practice_tasks() -> list[Task]:
    """Tasks like the leaderboard's, on four published rules that it never draws."""
    faces = load_faces("classic")
    return [_rule_task(faces, FACE_RULES[key], seed) for seed, key in enumerate(PRACTICE_RULES)]


def draw_rules(faces: Dataset, count: int, rng: np.random.Generator) -> list[Rule]:
    """Random rules, every second of which depends on the set.

    None picks as another does, or as a built-in rule does.
    """
    everyone = np.arange(len(faces))
    grids = draw_examples(faces.attributes, everyone, compose_rule({}), rng, 20, GRID_SIZE)

    def picks(rule: Rule) -> tuple[Example, ...]:
        return tuple(rule.example(faces.attributes, grid.shown) for grid in grids)

    seen = {picks(rule) for rule in (*FACE_RULES.values(), *CLASS_QUESTIONS.values())}
    rules: list[Rule] = []
    while len(rules) < count:
        rule = _set_rule(rng) if len(rules) % 2 else _item_rule(rng)
        examples = picks(rule)
        if examples not in seen and np.mean([each.mask for each in examples]) > 0.1:
            seen.add(examples)
            rules.append(rule)
    return rules


def choice_tasks(
    choices: Path, images: Path | None = None, progress: Progress = no_progress
) -> list[Task]:
    """A task for each participant in a table of choices among these images, or the drawn faces."""
    with tempfile.TemporaryDirectory(prefix="subsetlab-") as scratch:
        listing = list_source(images, Path(scratch), progress) if images else drawn_faces()
        names = tuple(file.name for file in listing.files)
        rows = pd.Series(range(len(names)), pd.MultiIndex.from_arrays([names], names=["item"]))
        source = images.name if images else "the drawn faces (for other pictures, give --images)"
        trials = read_choices(choices, Items(source, names, rows)).trials
        examples = [trial.example for trial in trials]
        shown = rows_shown(examples)
        listing = replace(listing, files=[listing.files[row] for row in shown])
        found = from_listing(listing, "dinov2" if images else "classic", progress).features
    features = np.zeros((len(names), min(COMPONENTS, *found.shape)))
    features[shown] = principal_components(found, np.arange(len(found)))
    if tasks := [_task(features, *split) for split in _splits(examples)]:
        return tasks
    raise InputError(
        f"Nobody in {choices.name} answered {HELD_OUT_EVERY} different grids, "
        "so there are none to hold out."
    )


def principal_components(features: FloatArray, fitted_on: IndexArray) -> FloatArray:
    """Every row on up to 64 components of the rows ``fitted_on``, which keeps fits quick."""
    sample = features[fitted_on]
    analysis = PCA(min(COMPONENTS, *sample.shape), random_state=0).fit(sample)
    return analysis.transform(features).astype(float)


def _splits(examples: list[Example]) -> Iterator[tuple[list[Example], list[Example]]]:
    """Each person's training and test grids. A grid held out for one is held out for everyone."""
    by_person: dict[str, list[Example]] = {}
    held_out: dict[frozenset[int], bool] = {}
    for example in examples:
        own = by_person.setdefault(example.person, [])
        own.append(example)
        held_out.setdefault(frozenset(example.shown), len(own) % HELD_OUT_EVERY == 0)
    for own in by_person.values():
        train = [each for each in own if not held_out[frozenset(each.shown)]]
        test = [each for each in own if held_out[frozenset(each.shown)]]
        if train and test:
            yield train, test


def _item_rule(rng: np.random.Generator) -> Rule:
    first, second = rng.choice(list(_VALUES), 2, replace=False).tolist()
    kind = {}
    for name in (first, second):
        values = _VALUES[name]
        kind[name] = rng.choice(values, rng.integers(1, len(values) // 2 + 1), False).tolist()
    return compose_rule(kind)


def _set_rule(rng: np.random.Generator) -> Rule:
    counted, picked = rng.choice(list(_VALUES), 2, replace=False).tolist()
    pick, otherwise = _two_kinds(picked, rng)
    return compose_rule(pick, _two_kinds(counted, rng), otherwise)


def _two_kinds(name: str, rng: np.random.Generator) -> tuple[Kind, Kind]:
    first, second = rng.choice(_VALUES[name], 2, replace=False).tolist()
    return {name: first}, {name: second}


def _rule_task(faces: Dataset, rule: Rule, seed: int) -> Task:
    sizes = TRAIN_GRIDS, TEST_GRIDS, GRID_SIZE
    train, test = paper_split(faces.attributes, faces.groups, rule, seed, *sizes)
    return _task(principal_components(faces.features, rows_shown(train)), train, test)


def _task(features: FloatArray, train: list[Example], test: list[Example]) -> Task:
    """A task with its rows renumbered, since a face's row would give away its attributes."""
    rows = list(dict.fromkeys(row for example in train for row in example.shown))
    examples = renumbered((Example(each.shown, each.picked) for each in train), rows)
    inputs = Inputs(features[rows], examples, [features[list(each.shown)] for each in test])
    return Task(inputs, [np.flatnonzero(each.mask) for each in test])

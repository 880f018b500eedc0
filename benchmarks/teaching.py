"""Every score that the lesson shows, over ten seeds."""

import tempfile
from pathlib import Path

import numpy as np
from common import print_table

from subsetlab.core.datasets.rules import CLASS_QUESTIONS
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.lesson import CLUES, LAST_GRIDS, LAST_RULE, learn_shortcut
from subsetlab.core.teaching.picnic import train_packers
from subsetlab.core.teaching.projector import GRID_SIZE
from subsetlab.core.teaching.race import Race
from subsetlab.core.teaching.resources import Resources

SEEDS = range(10)


def after_the_clues(faces: Faces, seed: int) -> float:
    rng, (training_rows, test_rows) = np.random.default_rng(seed), faces.split(seed)
    scores = []
    for rule in CLASS_QUESTIONS.values():
        clues = [faces.mixed_example(rule, training_rows, GRID_SIZE, rng) for _ in range(CLUES)]
        tests = [faces.mixed_example(rule, test_rows, GRID_SIZE, rng) for _ in range(20)]
        scores.append(faces.mean_f1(faces.svmos(clues), tests))
    return float(np.mean(scores))


def measure(faces: Faces, seed: int) -> dict[str, float]:
    shortcut, race = learn_shortcut(faces, seed), Race(faces, LAST_RULE, seed)
    pair = race.finish(LAST_GRIDS)
    (svmos, set_aware), chance = train_packers(seed)
    return {
        "Picnic, one of each kind: SVM_OS": svmos.one_of_each,
        "Picnic, one of each kind: set-aware SVM": set_aware.one_of_each,
        "Picnic, one of each kind: a coin for each item": chance,
        f"Neutral questions, SVM_OS after {CLUES} grids": after_the_clues(faces, seed),
        "Shortcut: biased grids, same lighting": shortcut.same_light.f1,
        "Shortcut: biased grids, lighting reversed": shortcut.light_reversed.f1,
        "Shortcut: fair grids, lighting reversed": shortcut.retrained.f1,
        "Last step: SVM_OS": pair.svmos.f1,
        "Last step: set-aware SVM": pair.rival.f1,
        "Last step: pick everything": race.everything,
    }


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        faces = Resources(Path(folder)).drawn()
        runs = [measure(faces, seed) for seed in SEEDS]
    rows = []
    for name in runs[0]:
        scores = 100 * np.array([run[name] for run in runs])
        rows.append([name, *(f"{x:.0f}" for x in (scores.mean(), scores.min(), scores.max()))])
    print_table(["F1, or per cent of baskets", "mean", "lowest seed", "highest seed"], rows)


if __name__ == "__main__":
    main()

"""Every score that the lesson shows, over ten seeds."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import print_table

from subsetlab.core.cycle.naming import name_picks
from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.rules import CLASS_QUESTIONS, compose_rule
from subsetlab.core.teaching import secret_rule, set_loss
from subsetlab.core.teaching.faces import Faces
from subsetlab.core.teaching.picnic import train_packers
from subsetlab.core.teaching.projector import GRID_SIZE
from subsetlab.core.teaching.resources import Resources
from subsetlab.core.teaching.shortcut import learn_shortcut

SEEDS = range(10)
SECRETS = {
    "sunglasses": {"eyes": "sunglasses"},
    "happy": {"expression": "happy"},
    "angry": {"expression": "angry"},
    "dim light": {"lighting": "dim"},
    "looking up": {"pose": "up"},
    "facing left": {"pose": "left"},
    "happy, in sunglasses": {"expression": "happy", "eyes": "sunglasses"},
}


def show_of_hands(faces: Faces, seed: int) -> tuple[float, float]:
    """The F1 of SVM_OS after four grids, as on step 2's last, and that of picking everything."""
    rng, rows = np.random.default_rng(seed), np.arange(len(faces.matrix))
    rule = CLASS_QUESTIONS["passport"]
    grids = [faces.mixed_example(rule, rows, GRID_SIZE, rng) for _ in range(24)]
    everything = np.mean([2 * len(one.picked) / (len(one.picked) + GRID_SIZE) for one in grids[4:]])
    return faces.mean_f1(faces.train(grids[:4]).predictor, grids[4:]), float(everything)


def named(faces: Faces, seed: int, kind: dict[str, str]) -> str:
    rng, rows, rule = np.random.default_rng(seed), np.arange(len(faces.matrix)), compose_rule(kind)
    grids = [draw(rows, secret_rule.GRID_SIZE, rng) for _ in range(secret_rule.ENOUGH_GRIDS)]
    return str(name_picks(faces.features, [faces.labelled(rule, grid) for grid in grids]))


def measure(faces: Faces, seed: int) -> dict[str, float]:
    shortcut, ((svmos, set_aware), chance) = learn_shortcut(faces, seed), train_packers(seed)
    passport, everything = show_of_hands(faces, seed)
    scores = {
        "Picnic, one of each kind: SVM_OS": svmos.one_of_each,
        "Picnic, one of each kind: set-aware SVM": set_aware.one_of_each,
        "Picnic, one of each kind: a coin for each item": chance,
        "Pick, F1 after 4 grids: SVM_OS": passport,
        "Pick, F1: pick everything": everything,
        "Shortcut, F1: biased grids, same lighting": shortcut.same_light.f1,
        "Shortcut, F1: biased grids, lighting reversed": shortcut.light_reversed.f1,
        "Shortcut, F1: the same, with SigLIP 2 too": shortcut.pretrained.f1,
        "Shortcut, F1: fair grids, lighting reversed": shortcut.retrained.f1,
    }
    for clouds in (set_loss.FEW, set_loss.MANY, set_loss.RARE_AND_NOISY):
        result = set_loss.compare(clouds, seed)
        name = f"Set accuracy, {clouds.share:.0%} picked, {clouds.distance} apart"
        scores |= {
            f"{name}: SVM on items": result.single.set_accuracy,
            f"{name}: SVM_OS": result.svmos.set_accuracy,
            f"{name}: balanced SVM": result.balanced.set_accuracy,
            f"{name}: pick everything": result.share,
        }
    return scores


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        faces = Resources(Path(folder)).drawn()
        runs = [measure(faces, seed) for seed in SEEDS]
        names = {
            rule: Counter(named(faces, seed, kind) for seed in SEEDS).most_common()
            for rule, kind in SECRETS.items()
        }
    rows = []
    for name in runs[0]:
        scores = 100 * np.array([run[name] for run in runs])
        rows.append([name, *(f"{x:.0f}" for x in (scores.mean(), scores.min(), scores.max()))])
    print_table(["per cent", "mean", "lowest seed", "highest seed"], rows)
    said = [[rule, ", ".join(f"“{it}” {n}" for it, n in counts)] for rule, counts in names.items()]
    print_table(["secret rule", "what was said, and in how many runs"], said)


if __name__ == "__main__":
    main()

"""Solutions to assignment.ipynb. Keep this file from the students.

Run it to work through the notebook with these functions in place of its exercises.
"""

import json
from pathlib import Path

import numpy as np

from subsetlab import StructuredSVM

notebook = {}  # what the notebook's cells have defined


def set_loss(y, predicted):
    larger = max(y.sum(), predicted.sum())
    return 1 - (y & predicted).sum() / larger if larger else 0.0


def most_violated(scores, y):
    # Whatever the numbers dropped and added, drop the lowest scores and add the highest.
    picked = sorted(np.flatnonzero(y), key=lambda item: scores[item])
    others = sorted(np.flatnonzero(~y), key=lambda item: -scores[item])
    candidates = []
    for dropped in range(len(picked) + 1):
        for added in range(len(others) + 1):
            mask = np.zeros(len(y), dtype=bool)
            mask[picked[dropped:] + others[:added]] = True
            candidates.append(mask)
    return max(candidates, key=lambda mask: set_loss(y, mask) + 2 * scores[mask].sum())


def train(sets, picks, C):
    return StructuredSVM(notebook["SubsetProblem"](), C).fit(sets, picks)


def moody_user(grid):
    shaded = (grid.eyes == "sunglasses").sum()
    return grid.pose == ("left" if shaded > len(grid) - shaded else "right")


def feature_map(x):
    mostly_shaded = len(notebook["sunglasses"].predict([x])[0]) > len(x) / 2
    return np.hstack([x * mostly_shaded, x * (not mostly_shaded)])


ANSWERS = [set_loss, most_violated, train, moody_user, feature_map]


def run(answers):
    """Run every cell, with an answer in place of each exercise."""
    text = Path(__file__).with_name("assignment.ipynb").read_text(encoding="utf-8")
    remaining = iter(answers)
    for cell in json.loads(text)["cells"]:
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            exec(source, notebook)
            if "exercise" in cell["metadata"].get("tags", []):
                notebook[source.removeprefix("def ").partition("(")[0]] = next(remaining)


if __name__ == "__main__":
    run(ANSWERS)

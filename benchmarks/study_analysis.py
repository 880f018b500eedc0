"""How often the 95% intervals of a study's analysis cover effects that are known."""

import argparse
import runpy
from pathlib import Path
from typing import Any

import numpy as np
from common import print_table

from subsetlab.core.classroom.analysis.effects import estimate_effects

STUDIES = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "support" / "studies.py"))
# Beside these settings, 30 people each answer 12 grids of 6. ``spread`` is the standard deviation
# of each effect between people.
DESIGNS: dict[str, dict[str, Any]] = {
    "pick one": {"picks": 1, "spread": 0.7},
    "pick two": {"picks": 2, "spread": 0.7},
    "pick any": {"picks": None, "spread": 0.7},
    "pick any, 8 people": {"picks": None, "spread": 0.7, "people": 8},
    "pick two, wide and correlated tastes": {"picks": 2, "spread": 1.5, "correlation": 0.5},
    "pick one, slight differences, bias of position": {"picks": 1, "spread": 0.3, "later": -1},
}


def coverage(design: dict[str, Any], seeds: range) -> np.ndarray:
    """For each effect, the share of studies whose interval holds it."""
    covered, truth = [], STUDIES["EFFECTS"]
    for seed in seeds:
        table = estimate_effects(*STUDIES["simulated_study"](seed, **design)).attributes
        covered.append(table["low"].le(truth) & table["high"].ge(truth))
    return np.mean(covered, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first study")
    options = parser.parse_args()
    rows = []
    for name, design in DESIGNS.items():
        ours = coverage(design, range(options.seed, options.seed + options.studies))
        rows.append((name, *(f"{share:.1%}" for share in (*ours, ours.mean()))))
        print(rows[-1], flush=True)
    print_table(("design", "price", "blue", "red", "all three"), rows)


if __name__ == "__main__":
    main()

"""The passport rule through the app's own model, with default settings, on unseen people."""

import numpy as np
from common import print_table, real_data

from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.datasets.cmu import CREDIT, load_cmu
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.datasets.sources import Listing
from subsetlab.core.evaluation.sessions import Faces, Simulation
from subsetlab.core.features.embedding import embed

SEEDS = range(10)
TARGETS = {5: 90, 20: 93}  # grids: F1, for the photographs


def measure(title: str, listing: Listing, features: str, has_targets: bool) -> list[list[object]]:
    files = listing.files
    faces = Faces(
        embed([file.path for file in files], features),
        [file.attributes for file in files],
        [file.group for file in files],
    )
    scores, everything = [], []
    for seed in SEEDS:
        simulation = Simulation(faces, FACE_RULES["passport"], seed)
        predictors = simulation.label(max(TARGETS)).predictors
        scores.append([simulation.score(predictors[grids - 1].predict) for grids in TARGETS])
        everything.append(simulation.pick_everything())
    return [
        [
            title,
            grids,
            f"≥ {target}" if has_targets else "",
            f"{f1.mean():.1f} ± {f1.std(ddof=1):.1f}",
            f"{f1.min():.1f}",
            f"{np.mean(everything):.1f}",
        ]
        for (grids, target), f1 in zip(TARGETS.items(), np.transpose(scores), strict=True)
    ]


def main() -> None:
    rows = [
        *measure("CMU, DINOv2", load_cmu(real_data("cmu-faces.tar.gz")), "dinov2", True),
        *measure("Drawn, classic", drawn_faces(), "classic", False),
    ]
    print(f"Simulated picks in grids of 24; mean ± standard deviation over {len(SEEDS)} seeds.\n")
    print_table(["faces", "grids", "target F1", "F1", "worst seed", "pick everything"], rows)
    print(CREDIT)


if __name__ == "__main__":
    main()

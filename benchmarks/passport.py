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
TARGETS = {5: "≥ 90", 20: "≥ 93"}  # F1 after so many grids, for the photographs
# Five grids hold only about 15 picks, so a mean of ten seeds is itself uncertain.
FURTHER_SEEDS = range(10, 50)


def faces_of(listing: Listing, features: str) -> Faces:
    files = listing.files
    return Faces(
        embed([file.path for file in files], features),
        [file.attributes for file in files],
        [file.group for file in files],
    )


def measure(title: str, faces: Faces, seeds: range, targets: dict[int, str]) -> list[list[object]]:
    scores, everything = [], []
    for seed in seeds:
        simulation = Simulation(faces, FACE_RULES["passport"], seed)
        predictors = simulation.label(max(targets)).predictors
        scores.append([simulation.score(predictors[grids - 1].predict) for grids in targets])
        everything.append(simulation.pick_everything())
    return [
        [
            title,
            f"{seeds[0]} to {seeds[-1]}",
            grids,
            target,
            f"{f1.mean():.1f} ± {f1.std(ddof=1):.1f}",
            f"{f1.min():.1f}",
            f"{np.mean(everything):.1f}",
        ]
        for (grids, target), f1 in zip(targets.items(), np.transpose(scores), strict=True)
    ]


def main() -> None:
    cmu = faces_of(load_cmu(real_data("cmu-faces.tar.gz")), "dinov2")
    drawn = faces_of(drawn_faces(), "classic")
    rows = [
        *measure("CMU, DINOv2", cmu, SEEDS, TARGETS),
        *measure("CMU, DINOv2", cmu, FURTHER_SEEDS, {5: ""}),
        *measure("Drawn, classic", drawn, SEEDS, dict.fromkeys(TARGETS, "")),
    ]
    print("Simulated picks in grids of 24; mean ± standard deviation over seeds.\n")
    header = ["faces", "seeds", "grids", "target F1", "F1", "worst seed", "pick everything"]
    print_table(header, rows)
    print(CREDIT)


if __name__ == "__main__":
    main()

"""The paper's own scores, in per cent. They are shown beside ours and used for nothing else."""

from itertools import product

CITATION = (
    "Published scores: Guo and Gomes, Learning Optimal Subsets with Implicit User Preferences, "
    "IJCAI 2009."
)

_COLUMNS = list(product(("svmos", "ddpref"), ("precision", "recall", "f1", "jaccard")))
_SCORES = {
    1: (35.98, 51.39, 40.59, 27.69, 11.50, 19.77, 14.54, 8.45),
    2: (45.91, 70.88, 54.12, 38.95, 30.40, 48.99, 37.52, 23.26),
    3: (23.75, 35.17, 27.07, 16.67, 20.40, 42.47, 27.56, 16.18),
    4: (69.95, 51.19, 58.43, 42.12, 49.00, 48.49, 48.74, 31.79),
    5: (28.54, 60.92, 37.79, 24.23, 24.33, 52.24, 33.20, 20.38),
    6: (33.44, 49.75, 39.80, 26.02, 25.55, 25.55, 25.55, 16.05),
    7: (64.63, 74.05, 68.59, 52.95, 21.04, 21.04, 21.04, 12.44),
    8: (52.03, 73.85, 60.73, 44.48, 34.42, 34.42, 34.42, 23.63),
}


def published(method: str, task: int, metric: str) -> float | None:
    return dict(zip(_COLUMNS, _SCORES[task], strict=True)).get((method, metric))

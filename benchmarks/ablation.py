"""What Automatic loses without each of its parts, on the raters and seeds that it was tuned on.

Every rater or seed is run with and without the part, so the differences are paired.
"""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from unittest.mock import patch

import numpy as np
from common import DATA, print_table, real_data
from joblib import Parallel, delayed

from subsetlab import Automatic, datasets, f1, set_accuracy
from subsetlab.core.cycle.simulation import Simulation
from subsetlab.core.datasets.ratings import load_ratings
from subsetlab.core.learners.automatic import fitting, posterior, set_terms, utility
from subsetlab.core.learners.set_terms import ranking, sizes
from subsetlab.core.reproduce import real_people, set_aware
from subsetlab.core.types import as_arrays, no_progress

RATERS, SEEDS, SEED, NEARLY_NONE = 120, 4, 100, 1e-6


def without_term(term: str) -> list[tuple]:
    def reduced(prior: utility.Hypothesis) -> utility.Hypothesis:
        pairs = zip(utility.TERMS, prior.variances, strict=True)
        return prior._replace(variances=tuple(NEARLY_NONE if t == term else v for t, v in pairs))

    return [(fitting, "HYPOTHESES", [*map(reduced, fitting.HYPOTHESES)])]


def changes(part: str) -> list[tuple]:
    """What to replace, in which module, to take a part out."""
    if part in utility.TERMS:
        return without_term(part)
    add = ranking.Ranking.add_set_terms
    return {
        "nothing": [],
        "the prior for taste": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[1:])],
        "the prior for rules": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[::2])],
        "the selective prior": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[:2])],
        "each set's offset": [(posterior, "SET_VARIANCE", NEARLY_NONE)],
        "stray clicks": [
            (posterior, "LABEL_NOISE", 1e-12),
            (posterior, "LABEL_NOISE_STRENGTH", 1e12),
        ],
        "size rules": [(sizes, "_candidates", lambda *_: ([sizes.SizeRule("standard")], [0.0]))],
        "the linear ranker": [(ranking.Ranking, "try_linear", lambda _: None)],
        "context": [(ranking.Ranking, "add_set_terms", lambda self, _: add(self, []))],
        "variety": [(ranking.Ranking, "add_set_terms", lambda *given: add(*given, False))],
        "rival subsets": [(ranking, "RIVAL_ROUNDS", 0)],
        "branches": [(set_terms, "fit_mixtures", lambda *_: [])],
    }[part]


PARTS = (
    "nothing", *utility.TERMS[:-1], "the prior for taste", "the prior for rules",
    "the selective prior", "each set's offset", "stray clicks", "size rules", "the linear ranker",
    "context", "variety", "rival subsets", "branches",
)  # fmt: skip
ratings = cache(partial(load_ratings, DATA))
cmu = cache(datasets.load_cmu_faces)


def taste(name: str, condition: real_people.Condition, raters: int = RATERS) -> list[float]:
    data, scores = ratings(name, "dinov2", no_progress), []
    for rater in real_people.raters(data, tuning=True)[:raters].tolist():
        own, others, tests = real_people.draw_grids(data, rater, condition, SEED)
        people = [example.person for example in others + own]
        fitted = Automatic().fit(*as_arrays(data.features, others + own), people)
        sets, picks = as_arrays(data.features, tests)
        predicted = fitted.predict(sets, person=str(rater))
        scores.append(100 * np.mean([*map(set_accuracy, picks, predicted)]))
    return scores


def passport(grids: int, noise: float, seeds: int) -> list[float]:
    scores = []
    for seed in range(SEED, SEED + seeds):
        simulation = Simulation(cmu(real_data("cmu-faces.tar.gz")), "passport", seed, test_grids=40)
        [fitted] = simulation.models("automatic", [grids], noise)
        scores.append(100 * simulation.scores(fitted.predict)["f1"])
    return scores


def middling(seed: int) -> float:
    sets = list(np.random.default_rng(seed).normal(size=(80, 24, 33)))
    picks = [np.flatnonzero(np.abs(items[:, 0]) < 0.5) for items in sets]
    predicted = Automatic().fit(sets[:20], picks[:20]).predict(sets[20:])
    return 100 * np.mean([*map(f1, picks[20:], predicted)])


def set_rule(source: str, rule: str, seed: int) -> float:
    task = next(task for task in set_aware.TASKS if task[:2] == (source, rule))
    task = task._replace(train_sets=50, test_sets=100)
    faces = cmu(real_data("cmu-faces.tar.gz")) if source == set_aware.CMU else None
    return float(np.mean(set_aware.trial(task, faces, seed, "automatic")["scores"]))


def on_seeds(score: Callable[..., float], *arguments: str) -> Callable[[], list[float]]:
    return lambda: [score(*arguments, seed) for seed in range(SEED, SEED + SEEDS)]


WORKS: dict[str, Callable[[], list[float]]] = {
    "London": partial(taste, "london", real_people.Condition("", 5)),
    "OASIS": partial(taste, "oasis", real_people.Condition("", 5)),
    "class": partial(taste, "london", real_people.Condition("", 5, "seen"), 20),
    "passport": partial(passport, 5, 0, 20),
    "noisy passport": partial(passport, 20, 0.05, 5),
    "middling": on_seeds(middling),
    "moons": on_seeds(set_rule, "EquiVSet", "moons"),
    "top 3": on_seeds(set_rule, "Points", "top 3"),
    "Pareto": on_seeds(set_rule, "Points", "Pareto front"),
    "clusters": on_seeds(set_rule, "Points", "one per cluster"),
    "tower": on_seeds(set_rule, "Blocks", "task 8"),
    "majority": on_seeds(set_rule, set_aware.CMU, "task 2"),
}


def scores_without(part: str, works: list[str]) -> list[list[float]]:
    with ExitStack() as stack:
        for change in changes(part):
            stack.enter_context(patch.object(*change))
        return [WORKS[work]() for work in works]


def difference(without: list[float], whole: list[float]) -> str:
    """The mean paired difference ± its standard error."""
    gaps = np.subtract(without, whole)
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    return f"{gaps.mean():+.1f} ± {error:.1f}".replace("-", "−") if gaps.any() else "0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS[1:], default=PARTS[1:])
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--jobs", type=int, default=-1)
    chosen = parser.parse_args()
    for name in ("london.tar.gz", "oasis.tar.gz", "cmu-faces.tar.gz"):
        real_data(name)
    runs = (delayed(scores_without)(part, chosen.works) for part in ("nothing", *chosen.parts))
    whole, *rest = Parallel(chosen.jobs, "multiprocessing")(runs)
    rows = [["the whole model", *(f"{np.mean(scores):.1f}" for scores in whole)]]
    for part, scores in zip(chosen.parts, rest, strict=True):
        rows.append([part, *map(difference, scores, whole)])
    print_table(["without", *chosen.works], rows)


if __name__ == "__main__":
    main()

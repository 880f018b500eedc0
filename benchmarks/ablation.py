"""What Automatic loses without each of its parts, on the raters and seeds that it was tuned on."""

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
from subsetlab.core.learners.automatic import context, fitting, posterior, set_terms, sizes, utility
from subsetlab.core.reproduce import real_people, set_aware
from subsetlab.core.types import as_arrays, no_progress

RATERS, SEED, NEARLY_NONE = 30, 100, 1e-6


def without_term(term: str) -> list[tuple]:
    def reduced(prior: utility.Hypothesis) -> utility.Hypothesis:
        pairs = zip(utility.TERMS, prior.variances, strict=True)
        return prior._replace(variances=tuple(NEARLY_NONE if t == term else v for t, v in pairs))

    return [(fitting, "HYPOTHESES", [*map(reduced, fitting.HYPOTHESES)])]


def changes(part: str) -> list[tuple]:
    """What to replace, in which module, to take a part out."""
    if part in utility.TERMS:
        return without_term(part)
    fit = set_terms._fit
    return {
        "nothing": [],
        "the prior for taste": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[1:])],
        "the prior for rules": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[::2])],
        "the selective prior": [(fitting, "HYPOTHESES", fitting.HYPOTHESES[:2])],
        "each set's offset": [(posterior, "SET_VARIANCE", NEARLY_NONE)],
        "stray clicks": [(posterior, "LABEL_NOISE", 1e-12), (posterior, "LABEL_NOISE_STRENGTH", 1e12)],
        "size rules": [(sizes, "_candidates", lambda *_: ([sizes.SizeRule("standard")], [0.0]))],
        "context": [(set_terms, "_fit", lambda *given: fit(*given[:2], (None, given[2][1])))],
        "variety": [(set_terms, "_fit", lambda *given: fit(*given[:2], (given[2][0], None)))],
        "branches": [(context, "fit_branchings", lambda *_: [])],
    }[part]


PARTS = (
    "nothing", *utility.TERMS[:-1], "the prior for taste", "the prior for rules",
    "the selective prior", "each set's offset", "stray clicks", "size rules", "context", "variety",
    "branches",
)  # fmt: skip
ratings = cache(partial(load_ratings, DATA))
cmu = cache(datasets.load_cmu_faces)


def taste(name: str, condition: real_people.Condition, raters: int = RATERS) -> float:
    data, scores = ratings(name, "dinov2", no_progress), []
    for rater in real_people.raters(data, tuning=True)[:raters].tolist():
        own, others, tests = real_people.deal(data, rater, condition, SEED)
        people = [example.person for example in others + own]
        fitted = Automatic().fit(*as_arrays(data.features, others + own), people)
        sets, picks = as_arrays(data.features, tests)
        scores += map(set_accuracy, picks, fitted.predict(sets, person=str(rater)))
    return 100 * float(np.mean(scores))


def passport(grids: int, noise: float, seeds: int) -> float:
    scores = []
    for seed in range(SEED, SEED + seeds):
        simulation = Simulation(cmu(real_data("cmu-faces.tar.gz")), "passport", seed, test_grids=40)
        [fitted] = simulation.models("automatic", [grids], noise)
        scores.append(simulation.scores(fitted.predict)["f1"])
    return 100 * float(np.mean(scores))


def middling() -> float:
    sets = list(np.random.default_rng(SEED).normal(size=(80, 24, 33)))
    picks = [np.flatnonzero(np.abs(items[:, 0]) < 0.5) for items in sets]
    return 100 * np.mean(
        [*map(f1, picks[20:], Automatic().fit(sets[:20], picks[:20]).predict(sets[20:]))]
    )


def set_rule(source: str, rule: str, train_sets: int) -> float:
    task = next(task for task in set_aware.TASKS if task[:2] == (source, rule))
    task = task._replace(train_sets=train_sets, test_sets=60)
    faces = cmu(real_data("cmu-faces.tar.gz")) if source == set_aware.CMU else None
    return float(np.mean(set_aware.trial(task, faces, SEED, "automatic")["scores"]))


WORKS: dict[str, Callable[[], float]] = {
    "London": partial(taste, "london", real_people.Condition("", 5)),
    "OASIS": partial(taste, "oasis", real_people.Condition("", 5)),
    "class": partial(taste, "london", real_people.Condition("", 5, "seen"), 5),
    "passport": partial(passport, 5, 0, 20),
    "strays": partial(passport, 20, 0.05, 5),
    "middling": middling,
    "top 3": partial(set_rule, "Points", "top 3", 50),
    "Pareto": partial(set_rule, "Points", "Pareto front", 50),
    "clusters": partial(set_rule, "Points", "one per cluster", 50),
    "majority": partial(set_rule, set_aware.CMU, "task 2", 50),
}


def scores_without(part: str) -> list[float]:
    with ExitStack() as stack:
        for change in changes(part):
            stack.enter_context(patch.object(*change))
        return [work() for work in WORKS.values()]


def main() -> None:
    for name in ("london.tar.gz", "oasis.tar.gz", "cmu-faces.tar.gz"):
        real_data(name)
    whole, *rest = Parallel(-1, "multiprocessing")(map(delayed(scores_without), PARTS))
    losses = (
        [part, *(f"{loss:+.1f}".replace("-", "−") if abs(loss) >= 0.05 else "0" for loss in row)]
        for part, row in zip(PARTS[1:], np.subtract(rest, whole), strict=True)
    )
    print_table(["without", *WORKS], [["the whole model", *np.round(whole, 1)], *losses])


if __name__ == "__main__":
    main()

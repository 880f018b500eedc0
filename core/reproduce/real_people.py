"""The study of real people's taste. The ratings are theirs; picks made from them are simulated."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances

from subsetlab.core.cycle.sampling import draw
from subsetlab.core.datasets.ratings import SOURCES, Ratings, load_ratings
from subsetlab.core.errors import InputError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.features.text import embed_text
from subsetlab.core.learners import registry
from subsetlab.core.learners.automatic.estimator import Automatic
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.reproduce.report import Report, Table
from subsetlab.core.reproduce.runner import Study, Unit
from subsetlab.core.types import Example, FloatArray, IndexArray, Progress, as_arrays, stage

GRID_SIZE, BEST, TEST_GRIDS, TRAIN_SHARE = 12, 3, 30, 0.6
CLASSMATES, CLASSMATE_GRIDS = 29, 5
RATERS, RATERS_PER_UNIT = 200, 10
BINS = 10
SOLVERS = ("svmos", "svmos_kernel")
FEATURES = "dinov2+siglip2"
WORDS = {
    "london": {"apt": "attractive", "misleading": "tired", "opposite": "ugly"},
    "oasis": {"apt": "beautiful", "misleading": "machine", "opposite": "ugly"},
}


class Condition(NamedTuple):
    title: str
    grids: int  # the rater's own
    classmates: str = ""  # "new": they never saw the test images; "seen": they may have
    above_median: bool = False  # in place of the best three
    word: str = ""  # which of the data set's WORDS is the hint


CONDITIONS = (
    *(Condition("alone", grids) for grids in (5, 15)),
    *(Condition("alone, picks above own median", grids, above_median=True) for grids in (5, 15)),
    Condition("class, images new to all", 5, "new"),
    *(Condition("class that has seen the images", grids, "seen") for grids in (0, 5, 15)),
    *(Condition("alone", grids, word="apt") for grids in (0, 5)),
    *(Condition("alone", 5, word=word) for word in ("misleading", "opposite")),
    Condition("class, images new to all", 5, "new", word="apt"),
)


class Knowledge(NamedTuple):
    """What Automatic is told beside the picks."""

    hint: FloatArray | None = None
    groups: tuple[int, ...] = ()


class Grids(NamedTuple):
    own: list[Example]
    others: list[Example]
    tests: list[Example]


def raters(data: Ratings, tuning: bool = False) -> IndexArray:
    """Every second rater, in a fixed shuffle. Settings were tuned on one half, never reported."""
    return np.random.default_rng(0).permutation(np.arange(not tuning, len(data.ratings), 2))


def draw_grids(data: Ratings, rater: int, condition: Condition, seed: int) -> Grids:
    """Conditions share a rater's split and test grids, and fewer grids are the first of more."""
    split, own, tests, others = np.random.default_rng([seed, rater]).spawn(4)
    count = len(data.features)
    known = split.permutation(count) < TRAIN_SHARE * count

    def grids(who: int, pool: np.ndarray, number: int, rng: np.random.Generator) -> list[Example]:
        ratings, examples = data.ratings[who], []
        rated = np.flatnonzero(pool & ~np.isnan(ratings))
        if len(rated) < GRID_SIZE:
            raise InputError(f"A rater has too few ratings for grids of {GRID_SIZE}.")
        for _ in range(number):
            shown = np.array(draw(rated, GRID_SIZE, rng))
            picked = shown[np.lexsort((rng.random(GRID_SIZE), ratings[shown]))[-BEST:]]
            if condition.above_median:
                picked = shown[ratings[shown] > np.nanmedian(ratings)]
            examples.append(Example(tuple(shown.tolist()), frozenset(picked.tolist()), str(who)))
        return examples

    peers = np.setdiff1d(np.arange(rater % 2, len(data.ratings), 2), rater)
    peers = others.permutation(peers)[: CLASSMATES if condition.classmates else 0]
    pool = known | (condition.classmates == "seen")
    return Grids(
        grids(rater, known, condition.grids, own),
        [one for peer in peers for one in grids(peer, pool, CLASSMATE_GRIDS, others)],
        grids(rater, ~known, TEST_GRIDS, tests),
    )


def reference_kernel(features: FloatArray, groups: tuple[int, ...] = ()) -> FloatArray:
    """The mean of a Gaussian kernel on each group of features, plus 0.1 for the same item."""
    pairs = np.triu_indices(len(features), 1)
    parts = np.hsplit(features, np.cumsum(groups[:-1], dtype=int))
    distances = (euclidean_distances(part, squared=True) for part in parts)
    kernels = [np.exp(-each / np.median(each[pairs])) for each in distances]
    return np.mean(kernels, axis=0) + 0.1 * np.eye(len(features))


def reference(kernel: FloatArray, grids: Grids) -> list[IndexArray]:
    """Kernel ridge regression on the pooled picks, then on one's own residuals. Told the size."""
    scores = np.zeros(len(kernel))
    for examples in (grids.others + grids.own if grids.others else [], grids.own):
        if examples:
            rows = np.concatenate([one.shown for one in examples])
            targets = np.concatenate([one.mask - one.mask.mean() for one in examples])
            # Observations of one item are merged: their mean target, with that much less noise.
            items, which, shown = np.unique(rows, return_inverse=True, return_counts=True)
            gram = kernel[np.ix_(items, items)] + np.diag(1 / shown)
            residuals = np.bincount(which, targets - scores[rows]) / shown
            scores += kernel[:, items] @ np.linalg.solve(gram, residuals)
    return [np.argsort(-scores[list(one.shown)])[: len(one.picked)] for one in grids.tests]


def trial(data: Ratings, grids: Grids, known: Knowledge, kernel: FloatArray) -> dict[str, Any]:
    """Each method's set accuracy, and Automatic's probabilities tallied in bins."""
    features = data.features
    sets, picks = as_arrays(features, grids.tests)
    examples, person = grids.others + grids.own, grids.tests[0].person
    model = Automatic(*known).fit(*as_arrays(features, examples), [one.person for one in examples])
    predictions = {
        "Automatic": model.predict(sets, person=person),
        "reference": reference(kernel, grids),
        "told the size": [
            model.predict([items], size=len(picked), person=person)[0]
            for items, picked in zip(sets, picks, strict=True)
        ],
    }
    if grids.others and grids.own:
        predictions["on a phone"] = model.personalised(*as_arrays(features, grids.own)).predict(
            sets
        )
    for name in SOLVERS if not grids.others and known.hint is None else ():
        trained = registry.train(name, features, grids.own, groups=known.groups)
        predictions[trained.title] = [trained.predict(items) for items in sets]
    scores = {name: _mean(set_accuracy, picks, each) for name, each in predictions.items()}
    scores["chance"] = float(np.mean([len(one) / GRID_SIZE or 1.0 for one in picks]))
    probabilities = np.concatenate(model.predict_proba(sets, person=person))
    truths = np.concatenate([one.mask for one in grids.tests])
    return {"scores": scores, "bins": calibration_bins(probabilities, truths).tolist()}


def _mean(metric: Callable[..., float], truths: Sequence[Any], found: Sequence[Any]) -> float:
    return float(np.mean(list(map(metric, truths, found))))


def calibration_bins(probabilities: FloatArray, truths: np.ndarray) -> FloatArray:
    """For each tenth of probability: the items in it, and the picks less those expected."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return np.array(
        [np.bincount(bins, weights, BINS) for weights in (None, truths - probabilities)]
    )


def calibration_error(bins: Sequence[Any]) -> float:
    counts, surprises = np.sum(bins, axis=0)
    return float(np.abs(surprises).sum() / counts.sum())


def trials(
    data: Ratings, some: list[int], condition: Condition, known: Knowledge, seed: int
) -> list[dict[str, Any]]:
    kernel = reference_kernel(data.features, known.groups)
    return [trial(data, draw_grids(data, rater, condition, seed), known, kernel) for rater in some]


def declare(folder: Path, seed: int, quick: bool, progress: Progress) -> Study:
    units, kind = {}, "classic" if quick else FEATURES
    for number, (name, source) in enumerate(SOURCES.items()):
        share = stage(progress, number / len(SOURCES), (number + 1) / len(SOURCES))
        data = load_ratings(folder, name, kind, share)
        reported = raters(data)[: 3 if quick else RATERS].tolist()
        for condition in CONDITIONS:
            if quick and condition.word:
                continue
            word = WORDS[name].get(condition.word, "")
            known = Knowledge(embed_text([word], kind) if word else None, KINDS[kind].groups)
            condition = condition._replace(word=word and f"{word} ({condition.word})")
            for start in range(0, len(reported), RATERS_PER_UNIT):
                some = reported[start : start + RATERS_PER_UNIT]
                units[source.title, condition, start] = Unit(
                    f"{source.title}, {condition.title}, {word or 'no word'}, "
                    f"{condition.grids} grids, from {start + 1}",
                    trials,
                    {
                        "data": data,
                        "some": some,
                        "condition": condition,
                        "known": known,
                        "seed": seed,
                    },
                    cost=3 if condition.classmates else 1,
                )
    return Study(units, partial(write_up, seed, kind))


def write_up(seed: int, kind: str, results: Mapping[Any, list[dict[str, Any]]]) -> Report:
    rows = []
    for title, condition in dict.fromkeys(key[:2] for key in results):
        runs = [
            run for key, some in results.items() if key[:2] == (title, condition) for run in some
        ]
        scores = pd.DataFrame(run["scores"] for run in runs)
        scores.insert(2, "lead", scores["Automatic"] - scores["reference"])
        rows.append(
            {"data": title, "condition": condition.title, "own grids": condition.grids}
            | {"word": condition.word, "raters": len(runs)}
            | {name: f"{one.mean():.3f} ± {one.sem():.3f}" for name, one in scores.items()}
            | {"calibration error": round(calibration_error([run["bins"] for run in runs]), 3)}
        )
    caption = (
        f"Set accuracy on {TEST_GRIDS} grids of images that the rater was not trained on: the mean "
        "± its standard error over raters. The reference, chance and Automatic “told the size” "
        "know how many were picked; no other method does. The lead is Automatic's over the "
        f"reference, and the calibration error is Automatic's, over {BINS} bins."
    )
    notes = [
        f"The ratings are real people's. The picks are simulated from them: the best {BEST} of "
        f"{GRID_SIZE}, with ties broken at random. A class is {CLASSMATES} other raters with "
        f"{CLASSMATE_GRIDS} grids each. The reference is kernel ridge regression, which takes "
        "no word.",
        "On a phone, a student gets the class's model moved toward their own picks, which is "
        "quicker than fitting everyone again.",
        f"Features: {kind}.",
        "Every second rater is left out, since the settings were tuned on them.",
    ]
    table = Table("real_people", "Real people's taste", pd.DataFrame(rows).fillna(""), caption)
    credits = [source.credit for source in SOURCES.values()]
    return Report("Real people", notes, credits, [table], {"seed": seed, "features": kind})

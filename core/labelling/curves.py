"""Learning curves. Each grid is scored by the model of the grids in use before it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from math import comb
from typing import Literal

import numpy as np

from subsetlab.core.cycle.record import OFF, Grid, ModelSettings
from subsetlab.core.labelling.labeller import FEATURE_CHOICES
from subsetlab.core.learners.registry import BASELINE
from subsetlab.core.metrics import METRICS
from subsetlab.core.projects.journal import Journal
from subsetlab.core.types import FloatArray
from subsetlab.core.wording import counted

METRIC_TITLES = {
    "set_accuracy": "Set accuracy",
    "jaccard": "Jaccard",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
}
Images = Literal["all", "new", "seen"]
Metric = Callable[[Iterable[int], Iterable[int]], float]

_PRIOR_SPREAD = 0.2  # of one grid's score, so that a few grids that agree do not look certain
_JUDGED_GRIDS = 20
_LUCK = 0.01  # strict, because the question is asked again after every grid
_PLATEAU_MIN_GRIDS, _PLATEAU_MAX_GRIDS = 12, 60
_VISIBLE_RISE, _WORTHWHILE_GAIN, _SHARP_FALL = 0.02, 0.05, 0.15


@dataclass(frozen=True)
class Point:
    """An answered grid, and its score."""

    grid: Grid

    @property
    def step(self) -> int:
        """The grid's number, as History shows it."""
        return self.grid.number

    @property
    def scored(self) -> bool:
        """There is no score without a model."""
        return self.grid.prediction is not None

    @property
    def assisted(self) -> bool:
        """Accepted suggestions agree with the model because they came from it."""
        return bool(self.grid.answer and self.grid.answer.predictions_accepted)

    @property
    def on_main_curve(self) -> bool:
        grid, sampler = self.grid, self.grid.shown.sampler
        # A grid of the likeliest that is all matches, or none, cannot tell a model from a guess.
        mixed = sampler == "likeliest" and 0 < len(grid.picked) < len(grid.items)
        return self.scored and not self.assisted and (mixed or sampler in ("random", "audit"))

    def among(self, images: Images) -> frozenset[int]:
        everything = frozenset(self.grid.items)
        seen = self.grid.prediction.seen if self.grid.prediction else frozenset()
        return {"all": everything, "new": everything - seen, "seen": seen}[images]

    def score(self, metric: str, images: Images = "all") -> float:
        among = self.among(images)
        return METRICS[metric](self.grid.picked & among, self.grid.predicted & among)

    def chance(self, metric: str, images: Images = "all") -> float:
        among = self.among(images)
        return random_score(METRICS[metric], len(among), len(self.grid.picked & among))

    def everything(self, metric: str, images: Images = "all") -> float:
        among = self.among(images)
        return METRICS[metric](self.grid.picked & among, among)

    def tells_of(self, images: Images) -> bool:
        """A part of a grid where nothing is picked or predicted would score 1 for free."""
        chosen = self.grid.picked | self.grid.predicted
        return images == "all" or bool(chosen & self.among(images))


@dataclass(frozen=True)
class Curve:
    steps: list[int]
    scores: list[float]
    mean: list[float]
    low: list[float]
    high: list[float]
    everything: list[float]
    random: list[float]
    window: int


@dataclass(frozen=True)
class Verdict:
    """Whether the model is better than guessing yet."""

    better: bool
    summary: str  # a few words
    evidence: str  # a sentence or two


def points(journal: Journal) -> list[Point]:
    """The grids in use that were answered one by one, and not accepted in bulk or imported."""
    answered = journal.answered()
    return [Point(grid) for grid in answered if grid.shown.sampler not in ("review", "imported")]


def svmos_points(all_points: Sequence[Point]) -> list[Point]:
    """The same grids with SVM_OS's predictions; none if it alone has been predicting."""
    if all(point.grid.model_settings.learner in (BASELINE, OFF) for point in all_points):
        return []
    grids = (point.grid for point in all_points)
    return [
        Point(grid if grid.model_settings.learner == BASELINE else replace(grid, prediction=beside))
        for grid in grids
        if (beside := grid.baseline) or grid.model_settings.learner == BASELINE
    ]


def curve(
    all_points: Sequence[Point], metric: str, images: Images = "all", last: int | None = None
) -> Curve:
    """The main curve, smoothed, with the baselines on the same grids; or its ``last`` points."""
    main = [point for point in all_points if point.on_main_curve]
    window = _window(len(main))
    used = [point for point in main if point.tells_of(images)]
    used = used[-(last + window) :] if last else used
    scores = [point.score(metric, images) for point in used]
    mean, error = rolling(scores, window)
    lines = (
        scores,
        mean,
        (mean - error).clip(0, 1),
        (mean + error).clip(0, 1),
        rolling([point.everything(metric, images) for point in used], window)[0],
        rolling([point.chance(metric, images) for point in used], window)[0],
    )
    kept = slice(-last if last else None, None)
    scores, means, low, high, everything, random = (list(map(float, one[kept])) for one in lines)
    steps = [point.step for point in used[kept]]
    return Curve(steps, scores, means, low, high, everything, random, window)


def _window(count: int) -> int:
    """How many scores are averaged: few at first, so that the first rise shows."""
    return min(max(count // 4, 3), 15)


def rolling(scores: Sequence[float], window: int) -> tuple[FloatArray, FloatArray]:
    """The mean of each score with those just before it, and that mean's standard error."""
    values, ends = np.array([0.0, *scores]), np.arange(1, len(scores) + 1)
    counts = np.minimum(ends, window)
    mean, mean_square = (
        (totals[ends] - totals[ends - counts]) / counts
        for totals in (values.cumsum(), (values**2).cumsum())
    )
    variance = (mean_square - mean**2).clip(0) + _PRIOR_SPREAD**2 / counts
    return mean, np.sqrt(variance / counts)


@cache
def random_score(metric: Metric, shown: int, picked: int) -> float:
    """The exact expected score of as many random guesses as there were picks, and at least one.

    Guessing "none" just when nothing is picked would take knowing the answer.
    """
    guessed = min(max(picked, 1), shown)
    return sum(
        float(share) * metric(range(picked), range(picked - hits, picked - hits + guessed))
        for hits, share in enumerate(_lucky_hits(shown, picked, guessed))
        if share
    )


def verdict(all_points: Sequence[Point], model: ModelSettings | None = None) -> Verdict:
    """An exact test of the latest unassisted grids' hits, against as many stars put at random.

    Only grids that were scored under ``model`` count, by default under the last grid's settings.
    """
    all_points = _scored_by(all_points, model)
    fair = [p for p in all_points if p.on_main_curve or (p.scored and p.grid.is_check)]
    grids = [point.grid for point in fair[-_JUDGED_GRIDS:]]
    if not grids:
        if any(point.assisted for point in all_points):
            advice = "Accepted suggestions cannot test it. Pick a grid or two by hand."
            return Verdict(False, "Not tested yet", advice)
        return Verdict(False, "Not tested yet", "Random grids and check grids test it.")
    stars = sum(len(grid.predicted) for grid in grids)
    hits = sum(len(grid.predicted & grid.picked) for grid in grids)
    by_luck = reduce(
        np.convolve,
        (_lucky_hits(len(g.items), len(g.picked), len(g.predicted)) for g in grids),
    )
    expected = float(by_luck @ np.arange(len(by_luck)))
    evidence = (
        f"Over {counted(len(grids), 'grid')} it starred {counted(stars, 'image')}, and you picked "
        f"{hits} of those. Guessing would have got about {expected:.1f}."
    )
    # A few sure stars can beat luck and yet miss most of the set.
    lead = sum(p.score("set_accuracy") - p.chance("set_accuracy") for p in map(Point, grids))
    if lead <= 0 or hits <= expected:
        return Verdict(False, "No better than guessing yet", evidence)
    if by_luck[hits:].sum() > _LUCK:
        return Verdict(False, "Ahead of guessing, but that could be luck", evidence)
    return Verdict(True, "Better than guessing", evidence)


def _scored_by(all_points: Sequence[Point], model: ModelSettings | None) -> list[Point]:
    """Earlier releases, and a wait for a download, leave scores by other models than the named."""
    made = [(point, point.grid.prediction) for point in all_points if point.grid.prediction]
    if not made:
        return []
    model, features = model or made[-1][0].grid.model_settings, made[-1][1].features
    return [
        point
        for point, prediction in made
        if point.grid.model_settings == model
        and (prediction.learner, prediction.features) == (model.learner, features)
    ]


@cache
def _lucky_hits(shown: int, picked: int, guessed: int) -> FloatArray:
    """The probability of 0, 1, 2 … hits among guesses made at random: hypergeometric."""
    ways = (
        comb(picked, hits) * comb(shown - picked, guessed - hits) for hits in range(guessed + 1)
    )
    return np.array([count / comb(shown, guessed) for count in ways])


def has_stopped_helping(all_points: Sequence[Point]) -> bool:
    """Judged on the main curve since the last change of settings, which starts a new climb."""
    recent = all_points[-_PLATEAU_MAX_GRIDS:]
    since = max((step for step, _ in changes(recent)), default=0)
    judged = [point for point in recent if point.step >= since and point.on_main_curve]
    return has_plateaued([point.score("set_accuracy") for point in judged])


def has_plateaued(scores: Sequence[float] | FloatArray) -> bool:
    """Whether scores from 0 to 1, oldest first, have stopped rising.

    The last third is compared with the third before. Single grids are noisy, so the gain must be
    small even with its standard error added, and the smoothed curve must not be climbing,
    lately or all along. After a sharp fall, more labelling is what helps.
    """
    if len(scores) < _PLATEAU_MIN_GRIDS:
        return False
    window = max(_PLATEAU_MIN_GRIDS // 2, len(scores) // 3)
    judged = np.asarray(scores[-2 * window :], dtype=float)
    earlier, later = judged.reshape(2, window)
    gain = later.mean() - earlier.mean()
    error = np.sqrt((earlier.var(ddof=1) + later.var(ddof=1)) / window)
    smoothed = rolling(list(scores), _window(len(scores)))[0]
    lately, all_along = smoothed[-1] - smoothed[-4], gain - 2 * error
    rising = lately > _VISIBLE_RISE or all_along > 0
    return bool(-_SHARP_FALL < gain < _WORTHWHILE_GAIN - error and not rising)


def changes(all_points: Sequence[Point]) -> list[tuple[int, str]]:
    """The grids at which a setting or the predicting model changed, and what it became."""
    found = []
    known: dict[str, str] = {}
    for point in all_points:
        now = _conditions(point.grid)
        if changed := [text for name, text in now.items() if known.get(name, text) != text]:
            found.append((point.step, ", ".join(changed)))
        known |= now
    return found


def _conditions(grid: Grid) -> dict[str, str]:
    C, prediction = grid.model_settings.C, grid.prediction
    hints = ", ".join(map(str, grid.model_settings.hints))
    conditions = {
        "size": f"grids of {len(grid.items)}",
        "C": "automatic C" if C is None else f"C = {C:g}",
        "hints": f"words: {hints}" if hints else "no words",
    }
    if prediction:
        conditions["model"] = f"{prediction.title} predicts"
        conditions["features"] = FEATURE_CHOICES.get(prediction.features, prediction.features)
    return conditions

"""Learning curves. Each grid is scored on the prediction stored before it was answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from subsetlab.core.evaluation import rolling
from subsetlab.core.evaluation.plateau import has_plateaued
from subsetlab.core.metrics import METRICS
from subsetlab.core.storage.grids import Grid
from subsetlab.core.storage.journal import Journal
from subsetlab.core.workflows.labelling import FEATURE_CHOICES

METRIC_TITLES = {
    "set_accuracy": "Set accuracy",
    "jaccard": "Jaccard",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
}
Images = Literal["all", "new", "seen"]
_RECENT = 30


@dataclass(frozen=True)
class Point:
    """An answered grid. ``step`` counts the answered grids, from 1."""

    step: int
    grid: Grid

    @property
    def scored(self) -> bool:
        """An untrained model predicts nothing, and is scored on that; one switched off is not."""
        return self.grid.deal.setup.learner != "off"

    @property
    def on_main_curve(self) -> bool:
        return self.scored and self.grid.deal.sampler == "random"

    def among(self, images: Images) -> frozenset[int]:
        deal = self.grid.deal
        everything = frozenset(deal.items)
        return {"all": everything, "new": everything - deal.seen, "seen": deal.seen}[images]

    def score(self, metric: str, images: Images = "all") -> float:
        among = self.among(images)
        return METRICS[metric](self.grid.picked & among, self.grid.deal.predicted & among)

    def tells_of(self, images: Images) -> bool:
        """A part of a grid where nothing is picked or predicted would score 1 for free."""
        chosen = self.grid.picked | self.grid.deal.predicted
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


def points(journal: Journal) -> list[Point]:
    return [Point(step, grid) for step, grid in enumerate(journal.answered(), start=1)]


def curve(all_points: Sequence[Point], metric: str, images: Images = "all") -> Curve:
    """The random grids' scores, smoothed, with the baselines on the same grids."""
    main = [point for point in all_points if point.on_main_curve]
    window = rolling.window_for(len(main))
    used = [point for point in main if point.tells_of(images)]
    scores = [point.score(metric, images) for point in used]
    mean, error = rolling.rolling(scores, window)
    sizes = [(len(p.among(images)), len(p.grid.picked & p.among(images))) for p in used]
    everything, random = (
        rolling.rolling([baseline(METRICS[metric], *size) for size in sizes], window)[0].tolist()
        for baseline in (rolling.everything_score, rolling.random_score)
    )
    low, high = (mean - error).clip(0, 1), (mean + error).clip(0, 1)
    steps = [point.step for point in used]
    return Curve(
        steps, scores, mean.tolist(), low.tolist(), high.tolist(), everything, random, window
    )


def recent_f1(all_points: Sequence[Point], count: int = _RECENT) -> list[float]:
    return [point.score("f1") for point in [p for p in all_points if p.on_main_curve][-count:]]


def has_stopped_helping(all_points: Sequence[Point]) -> bool:
    """Judged since the last change of settings or model, which starts a new climb."""
    since = max((step for step, _ in changes(all_points)), default=0)
    return has_plateaued(recent_f1([point for point in all_points if point.step >= since], 60))


def changes(all_points: Sequence[Point]) -> list[tuple[int, str]]:
    """The steps at which a setting or the speaking model changed, and what it became."""
    found = []
    known: dict[str, str] = {}
    for point in all_points:
        now = _conditions(point.grid)
        if changed := [text for name, text in now.items() if known.get(name, text) != text]:
            found.append((point.step, ", ".join(changed)))
        known |= now
    return found


def _conditions(grid: Grid) -> dict[str, str]:
    setup = grid.deal.setup
    conditions = {
        "size": f"grids of {len(grid.deal.items)}",
        "C": "automatic C" if setup.fixed_C is None else f"C = {setup.fixed_C:g}",
    }
    if setup.speaker:
        conditions["speaker"] = setup.speaker_title
        conditions["features"] = FEATURE_CHOICES.get(setup.features, setup.features)
    return conditions

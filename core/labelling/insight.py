"""What the model makes of the collection, and what it has learnt."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from PIL import Image

from subsetlab.core.cycle.record import Grid, Prediction, SolverReport
from subsetlab.core.cycle.training import Trained
from subsetlab.core.features import pictures
from subsetlab.core.features.pictures import signed_picture, tinted
from subsetlab.core.labelling.labeller import FEATURE_CHOICES, Labeller
from subsetlab.core.metrics import METRICS
from subsetlab.core.projects.catalog import Item
from subsetlab.core.projects.collection import Collection
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

_LIKES_SAMPLE, _LATEST_PICKS = 144, 48


@dataclass(frozen=True)
class Comparison:
    picked: frozenset[int]
    predicted: frozenset[int]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "Hits": len(self.picked & self.predicted),
            "Misses": len(self.picked - self.predicted),
            "False picks": len(self.predicted - self.picked),
        }

    def score(self, metric: str) -> float:
        return METRICS[metric](self.picked, self.predicted)


@dataclass(frozen=True)
class Ranking:
    """The items whose features are ready, best first, with the model's scores and picks."""

    items: IndexArray
    scores: FloatArray
    picks: BoolArray

    def among(self, wanted: BoolArray) -> "Ranking":
        """The part of it that this mask, by item, keeps."""
        kept = wanted[self.items]
        return Ranking(self.items[kept], self.scores[kept], self.picks[kept])

    def spectrum(self, count: int) -> list[tuple[int, float]]:
        """Items at even steps of score, from the least liked to the most."""
        targets = np.linspace(self.scores[-1], self.scores[0], count)
        places = dict.fromkeys(int(np.abs(self.scores - target).argmin()) for target in targets)
        return [(int(self.items[place]), float(self.scores[place])) for place in places]


@dataclass(frozen=True)
class SolverPanel:
    """The cutting plane before each grid in use, and last for the examples as they are now."""

    title: str
    trained_on: int
    C: float
    steps: Sequence[int]
    objectives: Sequence[float]
    gaps: Sequence[float]
    constraints: Sequence[int]


def solver_report(grid: Grid) -> tuple[Prediction, SolverReport] | None:
    """The grid's prediction that came from a cutting plane: the learner's own, or else SVM_OS's."""
    both = (grid.prediction, grid.baseline)
    return next(((each, each.solver) for each in both if each and each.solver), None)


def solver_panel(labeller: Labeller) -> SolverPanel | None:
    """Of the model's own solver if it has one, and otherwise of SVM_OS's."""
    trained = labeller.model()
    if trained and not trained.predictor.solver:
        trained = labeller.baseline_model()
    if trained is None or (now := trained.predictor).solver is None:
        return None
    answered = labeller.journal.answered()
    rows = [
        (grid.number, found[1].objective, found[1].gap, found[1].constraints)
        for grid in answered
        if (found := solver_report(grid)) and found[0].title == now.title
    ]
    rows.append((answered[-1].number + 1, *now.solver[:3]))
    return SolverPanel(now.title, now.trained_on, now.C or 0.0, *zip(*rows, strict=True))


def grid_note(labeller: Labeller, grid: Grid) -> str:
    """Why a grid that has been scored has no stars, or has them from other features; or nothing."""
    wanted = grid.model_settings.features
    if grid.is_blind:
        kind = "A check grid" if grid.is_check else "An audit grid"
        return f"{kind}: the stars are hidden, to test the model fairly"
    if labeller.failure(grid):
        return "The learner failed, so there are no stars"
    if grid.prediction is None:
        return "From the second grid on, stars mark the model's guesses"
    if grid.prediction.features == wanted:
        return ""
    used, title = (
        FEATURE_CHOICES.get(kind, kind).split(" (")[0]
        for kind in (grid.prediction.features, wanted)
    )
    return f"{used} features give the stars until {title} is downloaded"


def likes(labeller: Labeller, grid: Grid, count: int) -> list[int]:
    """Images from outside this grid that its model favours, and that were not picked already."""
    picked: set[int] = set().union(*(example.picked for example in labeller.examples().values()))
    taken = picked.union(grid.items)
    fresh = (item for item in favourites(labeller, grid) if item not in taken)
    return list(islice(fresh, count))


def favourites(labeller: Labeller, grid: Grid, count: int | None = None) -> list[int]:
    """Best first by this grid's model, the latest picks and a sample of the collection."""
    trained = labeller.ready_model(grid)
    if trained is None:
        return []
    if not (grid.model_settings.hints or any(each.picked for each in trained.examples.values())):
        return []
    return _liked_first(trained, labeller.collection)[:count]


@lru_cache(maxsize=2)
def _liked_first(trained: Trained, collection: Collection) -> list[int]:
    ready = _showable(trained, collection)
    order = np.random.default_rng(0).permutation(np.flatnonzero(ready))
    # A sample keeps this quick on any collection. Held-back images are saved for check grids.
    sample = islice((i for i in order if not collection.items[i].held_back), _LIKES_SAMPLE)
    picked = [item for each in trained.examples.values() for item in each.picked if ready[item]]
    rows = np.unique(np.array([*sample, *picked[-_LATEST_PICKS:]], dtype=np.intp))
    scores = trained.predictor.collection_scores(
        trained.features.matrix[rows], trained.grid_size, rounds=1
    )
    return rows[np.argsort(-scores, kind="stable")].tolist()


def ranking(trained: Trained) -> Ranking:
    """Of every item that has features, whether or not it has been removed since."""
    return _ranking(trained, int(trained.features.ready.sum()))


@lru_cache(maxsize=2)
def _ranking(trained: Trained, ready_count: int) -> Ranking:
    ready, matrix = np.flatnonzero(trained.features.ready), trained.features.matrix
    rows = matrix if len(ready) == len(matrix) else matrix[ready]
    scores = trained.predictor.collection_scores(rows, trained.grid_size)
    order = np.argsort(-scores, kind="stable")
    picks = trained.predictor.collection_picks(rows, trained.grid_size)
    return Ranking(ready[order], scores[order], picks[order])


def fresh_items(labeller: Labeller, trained: Trained, attempt: int) -> list[int]:
    """A ground set to try the model on, of images it has not trained on while they last."""
    settings = labeller.settings
    seen = {item for example in trained.examples.values() for item in example.shown}
    rng = np.random.default_rng([settings.seed, attempt, 1])
    shuffled = rng.permutation(np.flatnonzero(_showable(trained, labeller.collection))).tolist()
    chosen = sorted(shuffled, key=seen.__contains__)[: settings.grid_size]
    return [int(item) for item in rng.permutation(chosen)]


def _showable(trained: Trained, collection: Collection) -> BoolArray:
    """By item, whether it has features and is still in the collection."""
    ready = trained.features.ready
    return ready & collection.present[: len(ready)]


def weights_picture(trained: Trained) -> Image.Image | None:
    """The weights laid out as an image, where the features have places."""
    weights = trained.predictor.weights
    signed = None if weights is None else pictures.weights_picture(weights, trained.features.kind)
    return None if signed is None else signed_picture(signed)


def evidence(collection: Collection, trained: Trained, items: Sequence[int]) -> list[Image.Image]:
    """Each image, tinted where it raises or lowers its own score."""
    weights = trained.predictor.weights
    if weights is None:
        return []
    images = [collection.catalog.preview(item) for item in items]
    maps = [pictures.evidence_map(image, weights, trained.features.kind) for image in images]
    return tinted(images, maps)


def scores_by_attribute(items: Sequence[Item], ranked: Ranking) -> dict[str, float]:
    """How far above the average the images with each known attribute score."""
    groups, average = defaultdict(list), ranked.scores.mean()
    for item, score in zip(ranked.items, ranked.scores, strict=True):
        for name, value in items[item].attributes.items():
            groups[name, value].append(score - average)
    return {
        f"{name}: {value}": float(np.mean(groups[name, value])) for name, value in sorted(groups)
    }

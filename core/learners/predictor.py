"""A trained model as the app and model files use it: fixed, and fed raw features."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from subsetlab.core.learners.scaling import ScaledRows, Scaler
from subsetlab.core.types import BoolArray, Example, FloatArray, IndexArray, as_arrays

GRIDS_PER_ITEM = 8
_CUTOFF_GRIDS_PER_ROUND = 6
_ROWS_AT_ONCE = 2048


class SolverState(NamedTuple):
    """Where the cutting plane stopped, and what the last fit did to get there."""

    objective: float
    gap: float  # the relative duality gap
    n_constraints: int  # in the working sets at the end
    n_added: int = 0  # constraints that this fit added; some may have been dropped again
    n_iter: int = 0  # this fit's passes over the examples
    warm: bool = False  # whether it continued from the last fit


@dataclass(frozen=True, eq=False)
class WarmStart:
    """What `registry.train` keeps of one fit in order to continue from it."""

    examples: list[Example]
    estimator: Any
    rows: ScaledRows | None = None  # the features as the estimator reads them
    C_multiple: float = 1.0


class Explanation(NamedTuple):
    kind: str
    sentence: str
    groups: list[tuple[str, list[int]]]  # a caption, and rows of the collection that show it


@dataclass(frozen=True, eq=False)
class Linear:
    """An item's score is weights·v + intercept; the scaling is folded in."""

    weights: FloatArray
    intercept: float
    hint_weights_: Sequence[float] = ()  # those of the estimator that it stands for

    def scores(self, items: FloatArray) -> FloatArray:
        scores = np.empty(len(items))
        # In blocks, because the product widens single-precision rows into a copy.
        for start in range(0, len(items), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            scores[block] = items[block] @ self.weights
        return scores + self.intercept


@dataclass(frozen=True, eq=False)
class Predictor:
    name: str  # of its learner
    title: str
    model: Any  # a Linear, or a fitted estimator
    width: int
    trained_on: int = 0  # the number of examples
    C: float | None = None
    solver: SolverState | None = None
    scaler: Scaler | None = None  # to apply before an estimator sees the items
    person: str | None = None  # whose picks it predicts, if it was trained on several people's
    warning: str = ""
    warm_start: WarmStart | None = None

    def for_prediction(self) -> "Predictor":
        """A small, picklable copy that predicts the same, but that no fit can continue from."""
        model = self.model
        if hasattr(model, "without_training_data"):
            model = model.without_training_data()
        return replace(self, model=model, warm_start=None)

    def for_person(self, person: str) -> "Predictor":
        """A copy that predicts this person's picks, if the learner's entry has ``people``."""
        return replace(self, person=person)

    def personalised(
        self, features: FloatArray, examples: Sequence[Example], previous: "Predictor | None" = None
    ) -> "Predictor":
        """A group's model, moved toward one more person by their own examples.

        ``previous``, an earlier result for that person, only saves time.
        """
        own = self.model.personalised(*as_arrays(features, examples), previous and previous.model)
        return replace(self, model=own, trained_on=len(examples), warm_start=None)

    @property
    def set_aware(self) -> bool:
        """Whether an item's score depends on the rest of its set."""
        return not isinstance(self.model, Linear) and getattr(self.model, "depends_on_set", True)

    @property
    def hint_weights(self) -> tuple[float, ...]:
        """Each hint's weight: 1 at first, near 0 if it does not help, below if reversed."""
        return tuple(map(float, getattr(self.model, "hint_weights_", ())))

    @property
    def weights(self) -> FloatArray | None:
        """The direction in which scores rise: exact for a linear model, else an approximation."""
        if isinstance(self.model, Linear):
            return self.model.weights
        return (
            self.model.direction(**self._person_option)[0]
            if hasattr(self.model, "direction")
            else None
        )

    def scores(self, items: FloatArray) -> FloatArray:
        """Scores of shape (n,) for one ground set of n items. Those above 0 are picked."""
        if len(items) == 0:
            return np.empty(0)
        if isinstance(self.model, Linear):
            return self.model.scores(items)
        return np.asarray(self._on_one_set(self.model.decision_function, items), dtype=float)

    def predict(self, items: FloatArray) -> IndexArray:
        """The positions picked from one ground set."""
        return np.flatnonzero(self.scores(items) > 0)

    def probabilities(self, items: FloatArray) -> FloatArray | None:
        """Each item's probability of being picked from the set, if the model gives any."""
        if not hasattr(self.model, "predict_proba"):
            return None
        return np.asarray(self._on_one_set(self.model.predict_proba, items), dtype=float)

    def complete(
        self, items: FloatArray, given: Sequence[int], size: int | None = None
    ) -> tuple[IndexArray, FloatArray]:
        """The picked positions, and probabilities of shape (n,), if ``given`` are among the picks.

        Only for a learner whose entry has ``probabilities``.
        """
        known = {"given": [list(given)], "size": size}
        return (
            self._on_one_set(self.model.predict, items, **known),
            self._on_one_set(self.model.predict_proba, items, **known),
        )

    def collection_scores(
        self, features: FloatArray, grid_size: int, seed: int = 0, rounds: int = GRIDS_PER_ITEM
    ) -> FloatArray:
        """Score every row, above 0 if it would usually be picked from a grid of this size."""
        if isinstance(self.model, Linear) or len(features) <= grid_size:
            return self.scores(features)
        grids = _seeded_grids(len(features), grid_size, seed, rounds)
        if self.set_aware:
            return _mean_over_grids(self.scores, features, grids)
        utility = np.asarray(self.model.utility(self._scaled(features), **self._person_option))
        sample = grids[: rounds * _CUTOFF_GRIDS_PER_ROUND]
        picked = np.concatenate([self.scores(features[rows]) > 0 for rows in sample])
        return utility - _cutoff(utility[sample.ravel()], picked)

    def collection_probabilities(
        self, features: FloatArray, grid_size: int, seed: int = 0, rounds: int = GRIDS_PER_ITEM
    ) -> FloatArray | None:
        """Each row's probability of being picked from a grid of this size, if the model has any."""
        if not hasattr(self.model, "predict_proba") or len(features) <= grid_size:
            return self.probabilities(features)
        grids = _seeded_grids(len(features), grid_size, seed, rounds)
        return _mean_over_grids(
            partial(self._on_one_set, self.model.predict_proba), features, grids
        )

    def collection_picks(self, features: FloatArray, grid_size: int, seed: int = 0) -> BoolArray:
        """The rows picked; by a set-aware model, in most of the same seeded grids."""
        if not self.set_aware or len(features) <= grid_size:
            return self.collection_scores(features, grid_size, seed) > 0
        grids = _seeded_grids(len(features), grid_size, seed, GRIDS_PER_ITEM)
        return _mean_over_grids(lambda items: self.scores(items) > 0, features, grids) > 0.5

    def explain(
        self, features: FloatArray, examples: Mapping[Any, Example] | Iterable[Example]
    ) -> list[Explanation]:
        """What the model says it has learnt; each group's tiles are rows of ``features``."""
        if not hasattr(self.model, "findings"):
            return []
        listed = examples.values() if isinstance(examples, Mapping) else examples
        grids = [list(example.shown) for example in listed]
        sets = [self._scaled(features[rows]) for rows in grids]
        return [
            Explanation(
                finding.kind,
                finding.sentence,
                [
                    (caption, [grids[grid][position] for grid, position in tiles])
                    for caption, tiles in finding.groups
                ],
            )
            for finding in self.model.findings(sets, **self._person_option)
        ]

    @property
    def _person_option(self) -> dict[str, str]:
        return {} if self.person is None else {"person": self.person}

    def _scaled(self, items: FloatArray) -> FloatArray:
        return self.scaler.apply(items) if self.scaler else items

    def _on_one_set(self, method: Callable[..., Any], items: FloatArray, **options: object) -> Any:
        return method([self._scaled(items)], **options, **self._person_option)[0]


def _seeded_grids(count: int, size: int, seed: int, rounds: int) -> IndexArray:
    """Rows of shape (grids, size). Each round shows every row, and its last grid wraps round."""
    rng = np.random.default_rng(seed)
    shape = (-(-count // size), size)
    return np.vstack([np.resize(rng.permutation(count), shape) for _ in range(rounds)])


def _mean_over_grids(
    measure: Callable[[FloatArray], np.ndarray], features: FloatArray, grids: IndexArray
) -> FloatArray:
    values = np.concatenate([measure(features[rows]) for rows in grids])
    return np.bincount(grids.ravel(), values) / np.bincount(grids.ravel())


def _cutoff(utility: FloatArray, picked: BoolArray) -> float:
    """The utility above which there are as many items as were picked."""
    ordered = np.sort(utility)[::-1]
    edges = np.concatenate([[ordered[0] + 1], ordered, [ordered[-1] - 1]])
    return float(edges[picked.sum() : picked.sum() + 2].mean())

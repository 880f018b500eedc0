"""The public face of the model."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from subsetlab.core.errors import InputError
from subsetlab.core.learners.automatic.model import Forecast, Model, fit_model, personalise
from subsetlab.core.learners.automatic.showings import gather, item_keys
from subsetlab.core.learners.automatic.sizes import SizeRule
from subsetlab.core.learners.automatic.utility import Basis, Scaling, Utility
from subsetlab.core.learners.base import SubsetEstimator
from subsetlab.core.learners.setaware.arrays import read_parts, write_parts
from subsetlab.core.learners.setaware.choices import signed
from subsetlab.core.learners.setaware.curves import Bends
from subsetlab.core.learners.setaware.estimator import whole_number
from subsetlab.core.learners.setaware.explanations import Finding
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_examples,
    check_ground_sets,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

VERSION = 1
PARTS = {
    "model": Model,
    "scaling": Scaling,
    "basis": Basis,
    "utility": Utility,
    "bends": Bends,
    "size_rule": SizeRule,
}
ROWS_AT_ONCE = 2048


class Automatic(SubsetEstimator):
    """Learns what people pick from sets, and how sure to be. It needs no setting."""

    def fit(
        self, sets: GroundSets, picks: Subsets, people: Iterable[Hashable] | None = None
    ) -> Self:
        """Learn from these examples alone. ``people`` names who made each pick."""
        return self._learn([], _examples(sets, picks, people, None))

    def partial_fit(
        self, sets: GroundSets, picks: Subsets, people: Iterable[Hashable] | None = None
    ) -> Self:
        """Add examples, and learn again from all so far: the result is that of one `fit`."""
        if not hasattr(self, "_model"):
            return self.fit(sets, picks, people)
        if not hasattr(self, "_examples"):
            raise InputError("A saved model does not keep its examples. Call fit with all of them.")
        return self._learn(self._examples, _examples(sets, picks, people, self.n_features_in_))

    def personalised(self, sets: GroundSets, picks: Subsets) -> Self:
        """A new model of one person, from the shared taste and their own picks. It is quick."""
        model = self._fitted()
        showings = gather(*zip(*_examples(sets, picks, None, self.n_features_in_), strict=True))
        return type(self)()._adopt(personalise(model, showings))

    def predict(
        self,
        sets: GroundSets,
        size: int | None = None,
        given: Subsets | None = None,
        person: Hashable | None = None,
    ) -> list[IndexArray]:
        """One ascending array of positions per set, which includes those ``given``."""
        return [np.sort(one.chosen) for one in self._forecasts(sets, size, given, person)]

    def predict_proba(
        self,
        sets: GroundSets,
        size: int | None = None,
        given: Subsets | None = None,
        person: Hashable | None = None,
    ) -> list[FloatArray]:
        """Each item's chance of being picked from its set."""
        return [one.chances for one in self._forecasts(sets, size, given, person)]

    def decision_function(
        self, sets: GroundSets, person: Hashable | None = None
    ) -> list[FloatArray]:
        """Each item's score in its set: above 0 exactly when `predict` picks it."""
        forecasts = self._forecasts(sets, None, None, person)
        return [signed(x.scores, x.chosen) if len(x.scores) else x.scores for x in forecasts]

    def utility(self, items: ArrayLike, person: Hashable | None = None) -> FloatArray:
        """Each item's worth, whatever it is shown with."""
        model = self._fitted()
        (rows,) = check_ground_sets([items], self.n_features_in_, raw=True)
        blocks = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        checked = (check_ground_sets([block], self.n_features_in_)[0] for block in blocks)
        return np.concatenate([model.utility(block, _name(person)) for block in checked])

    def direction(self, person: Hashable | None = None) -> tuple[FloatArray, float]:
        """The weights and intercept, on raw features, of a linear likeness of `utility`."""
        model = self._fitted()
        points = model.utilities[0].basis.landmarks
        worth = model.utility(
            points * model.utilities[0].basis.scaling.scale + model.utilities[0].basis.scaling.mean,
            _name(person),
        )
        gram = points @ points.T + 0.1 * np.eye(len(points))
        weights = (
            np.linalg.solve(gram, worth - worth.mean())
            @ points
            / model.utilities[0].basis.scaling.scale
        )
        return weights, float(worth.mean() - weights @ model.utilities[0].basis.scaling.mean)

    def findings(self, sets: GroundSets, person: Hashable | None = None) -> list[Finding]:
        """What the model has learned, in sentences, illustrated from ``sets``."""
        arrays = check_ground_sets(sets, self._fitted().utilities[0].basis.scaling.mean.size)
        places = {
            key: (float(worth), (number, position))
            for number, items in enumerate(arrays)
            for position, (key, worth) in enumerate(
                zip(item_keys(items), self.utility(items, person), strict=True)
            )
        }
        ranked = [place for _, place in sorted(places.values())]
        groups = [("Most likely to be picked", ranked[:-7:-1]), ("Least likely", ranked[:6])]
        sentence = "Other things being equal, you prefer the first kind to the second."
        return [Finding("items", sentence, [group for group in groups if group[1]])]

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The trained model as JSON and plain arrays."""
        model, arrays = write_parts(self._fitted(), PARTS)
        return {"version": VERSION, "model": model}, arrays

    @classmethod
    def from_arrays(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """The reverse of `to_arrays`."""
        try:
            if description["version"] > VERSION:
                raise InputError("This model was saved by a newer Subset Lab. Upgrade to use it.")
            loaded = cls()._adopt(read_parts(description["model"], arrays, PARTS))
            loaded.predict([np.tile(loaded._model.utilities[0].basis.scaling.mean, (3, 1))])
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"The model is damaged: {error}") from error
        return loaded

    def _forecasts(
        self, sets: GroundSets, size: int | None, given: Subsets | None, person: Hashable | None
    ) -> Iterator[Forecast]:
        model = self._fitted()
        size = None if size is None else whole_number("size", size)
        arrays = check_ground_sets(sets, self.n_features_in_)
        masks = [np.zeros(len(items), dtype=bool) for items in arrays]
        if given is not None and arrays:
            masks = check_examples(arrays, as_list(given, "given"), self.n_features_in_)[1]
        for items, mask in zip(arrays, masks, strict=True):
            if not len(items):
                yield Forecast(np.empty(0), np.empty(0), np.empty(0, dtype=np.intp))
                continue
            order = np.argsort(item_keys(items), kind="stable")
            found = model.forecast(items[order], size, mask[order], _name(person))
            back = np.argsort(order)
            yield Forecast(found.chances[back], found.scores[back], order[found.chosen])

    def _learn(
        self,
        old: list[tuple[FloatArray, BoolArray, str]],
        new: list[tuple[FloatArray, BoolArray, str]],
    ) -> Self:
        examples = old + new
        if not any(len(items) for items, _, _ in examples):
            raise InputError("Every ground set is empty: there is nothing to learn.")
        self._adopt(fit_model(gather(*zip(*examples, strict=True))))
        self._examples = examples
        return self

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.n_features_in_ = len(model.utilities[0].basis.scaling.mean)
        return self

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            raise NotFittedError("This Automatic is not fitted yet: call fit first.")
        return self._model


def _name(person: Hashable | None) -> str | None:
    return None if person is None else str(person)


def _examples(
    sets: GroundSets, picks: Subsets, people: Iterable[Hashable] | None, width: int | None
) -> list[tuple[FloatArray, BoolArray, str]]:
    arrays, masks = check_examples(sets, picks, width)
    names = [None] * len(arrays) if people is None else as_list(people, "people")
    if len(names) != len(arrays):
        raise InputError(
            f"Got {len(arrays)} ground sets but {len(names)} people: name one for each."
        )
    return [
        (x.copy(), y, _name(name) or "") for x, y, name in zip(arrays, masks, names, strict=True)
    ]

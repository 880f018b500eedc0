"""The learner: checks its input, and hands it to the model."""

import copy
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from subsetlab.core.errors import InputError
from subsetlab.core.learners.automatic.anonymous import anonymous
from subsetlab.core.learners.automatic.fitting import (
    OwnRule,
    Training,
    hinted_model,
    personalise,
    train,
)
from subsetlab.core.learners.automatic.model import Forecast, Model
from subsetlab.core.learners.automatic.observations import LabelledSet, item_keys
from subsetlab.core.learners.automatic.scaling import Scaling
from subsetlab.core.learners.automatic.utility import Basis, Utility
from subsetlab.core.learners.set_terms import storage
from subsetlab.core.learners.set_terms.findings import MAX_SETS, Finding, explain
from subsetlab.core.learners.set_terms.storage import Part, read_parts, write_parts
from subsetlab.core.learners.subset_learner import SubsetLearner, signed
from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    as_list,
    check_examples,
    check_ground_sets,
    check_groups,
    check_hints,
    whole_number,
)
from subsetlab.core.types import BoolArray, FloatArray, IndexArray, Progress, no_progress

VERSION = 3
PARTS = storage.PARTS | {
    "automatic": Part(
        Model,
        "utilities people slope variance novelty personal size_rules set_terms level novel_level "
        "hints hint_weights groups evidence stray common surely_empty",
    ),
    "scaling": Part(Scaling, "mean scale"),
    "basis": Part(Basis, "scaling landmarks keys sharpness power bends:ramps"),
    "utility": Part(Utility, "basis weights"),
}
ROWS_AT_ONCE = 2048
_thread_pools = cache(ThreadpoolController)


class AutomaticLearner(SubsetLearner):
    """All of `Automatic` but scikit-learn's protocol, so that the app's first stars skip it."""

    _training: Training | None = None
    _own_rule: OwnRule | None = None

    def __init__(
        self, hint: ArrayLike | None = None, feature_groups: Sequence[int] | None = None
    ) -> None:
        self.hint = hint
        self.feature_groups = feature_groups

    def fit(
        self,
        sets: GroundSets,
        picks: Subsets,
        people: Iterable[Hashable] | None = None,
        *,
        targeted: Iterable[bool] | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """Learn from these examples alone; with a hint there may be none.

        ``people`` names who made each pick. ``targeted`` marks the sets whose items were chosen
        as likely picks: they teach the utility, but no size, context or variety.
        """
        sets, picks = as_list(sets, "sets"), as_list(picks, "picks")
        with self._all_or_nothing():
            if sets or picks or (hints := check_hints(self.hint)) is None:
                examples = self._labelled(sets, picks, people, targeted, reset=True)
                return self._learn(None, examples, progress)
            self._set_columns(hints.shape[1])
            return self._learn(None, [], progress)

    def partial_fit(
        self,
        sets: GroundSets,
        picks: Subsets,
        people: Iterable[Hashable] | None = None,
        *,
        targeted: Iterable[bool] | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """Add examples, starting from the last fit. The result is that of one `fit` on them all.

        A shallow copy made before the call keeps the earlier model.
        """
        if not hasattr(self, "_model") or not self._model.has_picks:
            return self.fit(sets, picks, people, targeted=targeted, progress=progress)
        if self._training is None:
            raise InputError("A saved model does not keep its examples. Call fit with all of them.")
        sets, picks = as_list(sets, "sets"), as_list(picks, "picks")
        if not sets and not picks:
            return self
        return self._learn(self._training, self._labelled(sets, picks, people, targeted), progress)

    def without_training_data(self) -> Self:
        """A light copy, which can do everything but `partial_fit`."""
        light = copy.copy(self)
        light._training = light._own_rule = None
        return light

    def without_people(self) -> Self:
        """A light copy that is fit to share: of several people, only their shared taste."""
        return self.without_training_data()._adopt(anonymous(self._fitted()))

    def personalised(self, sets: GroundSets, picks: Subsets, previous: Self | None = None) -> Self:
        """A new model of one person, from the shared taste and their own picks.

        ``previous``, an earlier result for that person, saves time and changes nothing.
        """
        model, examples = self._fitted(), self._labelled(sets, picks)
        own = type(self)(model.hints, model.groups or None)
        if examples:
            with _one_thread():
                model, own._own_rule = personalise(
                    model, examples, previous._own_rule if previous else None
                )
        return own._adopt(model)

    @property
    def hint_weights_(self) -> FloatArray:
        """Each hint's weight, (k,): 1 at first, near 0 if it does not help, below if reversed."""
        return np.array(self._fitted().hint_weights, dtype=float)

    @property
    def depends_on_set(self) -> bool:
        """Whether the other items change an item's score, so that `utility` is not all of it."""
        return self._fitted().set_terms is not None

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
        """Each item's probability of being picked from its set."""
        return [one.probabilities for one in self._forecasts(sets, size, given, person)]

    def decision_function(
        self, sets: GroundSets, person: Hashable | None = None
    ) -> list[FloatArray]:
        """Each item's score in its set: above 0 exactly when `predict` picks it."""
        forecasts = self._forecasts(sets, None, None, person)
        return [signed(x.scores, x.chosen) for x in forecasts]

    def utility(self, items: ArrayLike, person: Hashable | None = None) -> FloatArray:
        """Each item's utility, which is the same whatever it is shown with."""
        model = self._fitted()
        self._check_like_training([items])
        (rows,) = check_ground_sets([items], self.n_features_in_, raw=True)
        blocks = np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE))
        checked = (check_ground_sets([block], self.n_features_in_)[0] for block in blocks)
        return np.concatenate([model.utility(block, _name(person)) for block in checked])

    def reference_items(self) -> FloatArray:
        """Raw features, (n, d), of up to 640 items like those trained on; none before any picks."""
        return self._fitted().basis.raw_landmarks()

    def training_tiles(self) -> tuple[FloatArray, BoolArray, IndexArray] | None:
        """Each item trained on, (n, d), whether it was picked, and a number for its set.

        A model that keeps no examples gives None.
        """
        if self._training is None:
            return None
        sets = [*self._training.observations.labelled_sets(), *self._training.later]
        numbers = np.repeat(np.arange(len(sets)), [len(one.items) for one in sets])
        return np.vstack([x.items for x in sets]), np.hstack([x.picked for x in sets]), numbers

    def direction(self, person: Hashable | None = None) -> tuple[FloatArray, float]:
        """The weights and intercept, on raw features, of a ridge regression on `utility`."""
        model = self._fitted()
        if model.hints is not None and not model.has_picks:
            return model.hints.sum(axis=0), 0.0
        points, scaling = model.basis.landmarks, model.basis.scaling
        utility = model.utility(self.reference_items(), _name(person))
        centred = points - points.mean(axis=0)
        gram = centred @ centred.T + 0.1 * np.eye(len(points))
        weights = np.linalg.solve(gram, utility - utility.mean()) @ centred / scaling.scale
        return weights, float(utility.mean() - weights @ scaling.mean)

    def findings(self, sets: GroundSets, person: Hashable | None = None) -> list[Finding]:
        """What the model has learned, in sentences, illustrated from the latest ``sets``."""
        model, numbered = self._fitted(), list(enumerate(self._read_sets(sets)))
        latest = {number: items for number, items in numbered[-MAX_SETS:] if len(items)}
        if not latest:
            return []
        forecasts = [
            _forecast(model, x, None, np.zeros(len(x), bool), person) for x in latest.values()
        ]
        scores = [signed(one.scores, one.chosen) for one in forecasts]
        utilities = [model.utility(items, _name(person)) for items in latest.values()]
        rule = model.size_rules[model.row(_name(person))]
        return explain(model.set_terms, rule, latest, scores, utilities, model.evidence)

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
            model = read_parts(description["model"], arrays, PARTS)
            if description["version"] < 3:  # it goes on predicting as it did
                model = replace(model, surely_empty=0.0)
            loaded = cls(model.hints, model.groups or None)._adopt(model)
            loaded.predict([np.tile(loaded._model.basis.scaling.mean, (3, 1))])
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
        arrays = self._read_sets(sets)
        masks = [np.zeros(len(items), dtype=bool) for items in arrays]
        if given is not None and arrays:
            masks = check_examples(arrays, as_list(given, "given"), self.n_features_in_)[1]
        return (_forecast(model, x, size, y, person) for x, y in zip(arrays, masks, strict=True))

    def _labelled(
        self,
        sets: GroundSets,
        picks: Subsets,
        people: Iterable[Hashable] | None = None,
        targeted: Iterable[bool] | None = None,
        reset: bool = False,
    ) -> list[LabelledSet]:
        """The examples that are not empty, checked. Their items are not copied."""
        arrays, masks = self._read_examples(sets, picks, reset=reset, raw=True)
        names = [_name(name) or "" for name in _per_set(people, "people", len(arrays))]
        flags = map(bool, _per_set(targeted, "targeted flags", len(arrays)))
        return [one for one in map(LabelledSet, arrays, masks, names, flags) if len(one.items)]

    def _learn(self, previous: Training | None, new: list[LabelledSet], progress: Progress) -> Self:
        if previous:
            hints, groups = previous.model.hints, previous.model.groups
        else:
            hints = check_hints(self.hint, self.n_features_in_)
            groups = check_groups(self.feature_groups, self.n_features_in_)
        if previous is None and not new:
            if hints is not None:
                self._training = None
                return self._adopt(hinted_model(hints, groups))
            raise InputError("Every ground set is empty: there is nothing to learn.")
        with _one_thread():
            self._training = train(previous, new, hints, groups, progress)
        return self._adopt(self._training.model)

    def _adopt(self, model: Model) -> Self:
        self._model = model
        self.n_features_in_ = len(model.basis.scaling.mean)
        return self

    def _fitted(self) -> Model:
        self._check_fitted()
        return self._model


def _one_thread() -> AbstractContextManager[object]:
    """The matrices are small: more threads only wait for each other, and take the app's cores."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _per_set(values: Iterable[Any] | None, name: str, count: int) -> list[Any]:
    listed = [None] * count if values is None else as_list(values, name)
    if len(listed) != count:
        raise InputError(f"Got {count} ground sets but {len(listed)} {name}: name one for each.")
    return listed


def _name(person: Hashable | None) -> str | None:
    return None if person is None else unicodedata.normalize("NFC", str(person))


def _forecast(
    model: Model, items: FloatArray, size: int | None, given: BoolArray, person: Hashable | None
) -> Forecast:
    """Made in an order of the items' own, so that ties do not depend on the order shown."""
    if not len(items):
        return Forecast(np.empty(0), np.empty(0), np.empty(0, dtype=np.intp))
    order = np.argsort(item_keys(items), kind="stable")
    found, back = model.forecast(items[order], size, given[order], _name(person)), np.argsort(order)
    return Forecast(found.probabilities[back], found.scores[back], order[found.chosen])

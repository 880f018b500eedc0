"""A label for every image: the person's where there is one, and otherwise the model's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.cycle.calibration import Estimate, calibrate, finder_scores, widened
from subsetlab.core.cycle.record import Grid
from subsetlab.core.cycle.training import Features
from subsetlab.core.labelling.history import Given, given_labels
from subsetlab.core.labelling.labeller import Labeller
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

NO_CLASS = -1
_KEPT = 3  # for each question: as audited, as it is now, and as one class among others


@dataclass(frozen=True, eq=False)
class Labels:
    """Arrays by item. ``source`` is empty for an image that is removed, or has no features yet."""

    label: BoolArray
    source: NDArray[np.str_]  # "person", "accepted" or "model"
    model_probability: FloatArray

    @property
    def by_model(self) -> BoolArray:
        return np.asarray(self.source == "model")

    @property
    def by_person(self) -> BoolArray:
        return np.isin(self.source, ("person", "accepted"))

    @property
    def probability(self) -> FloatArray:
        """Of being a match: 1 or 0 where a person decided."""
        return np.where(self.by_person, self.label, self.model_probability)

    @property
    def found(self) -> int:
        return int((self.label & self.by_person).sum())


@dataclass(frozen=True, eq=False)
class Estimated(Labels):
    """A question's own. Where the person gave a label, ``model_probability`` is held out."""

    remaining: Estimate  # of the matches among the images that no person has seen


class Classes(NamedTuple):
    """Arrays by item, for questions that exclude each other."""

    label: IndexArray  # the position of a question, or NO_CLASS
    source: NDArray[np.str_]
    probability: FloatArray  # that the label is right
    each: list[Labels]  # the questions' own, where the model's labels agree with the class


_latest: WeakKeyDictionary[Labeller, list[tuple[object, Estimated]]] = WeakKeyDictionary()


def label_collection(labeller: Labeller, keep_audited: bool = True) -> Estimated | None:
    """None while there are no labels. The model is Finder, whichever learner gives the stars.

    With ``keep_audited``, the model does not learn from an audit until some other label changes,
    so that the labels taken away are those that were audited.
    """
    grids, audit = labeller.journal.answered(), labeller.audit()
    audited = {grid.id for grid in audit.grids} if keep_audited and audit and audit.current else ()
    given = given_labels(grids)
    if not given:
        return None
    known = given_labels([grid for grid in grids if grid.id not in audited])
    return _labels(labeller, given, {item: each.match for item, each in known.items()})


def classify(labellers: Sequence[Labeller], exhaustive: bool) -> Classes:
    """One class for each image; or none, unless the questions are ``exhaustive``.

    Each question's model also learns that the others' matches are not its own. The classes share
    an image's probability in proportion to their odds, as far as the person left them open.
    """
    givens = [given_labels(one.journal.answered()) for one in labellers]
    taken = {item: False for given in givens for item, each in given.items() if each.match}
    count = len(labellers[0].collection.items)
    alone, scores, any_odds = [], [], np.zeros(count)
    for labeller, given in zip(labellers, givens, strict=True):
        training = taken | {item: each.match for item, each in given.items()}
        features, hint = _inputs(labeller, training)
        scores.append(finder_scores(features, training, hint)[:count])
        undecided = np.where(np.isnan(scores[-1]), np.nan, 0)
        alone.append(_with_given(labeller, given, undecided))
        if not exhaustive:  # whether there is any match takes calibrated odds
            probability = _labels(labeller, given, training).model_probability[:count]
            any_odds += np.nan_to_num(probability / (1 - probability))
    sources = np.array([one.source for one in alone])
    chosen = np.array([one.label for one in alone])
    refused = np.array([one.by_person & ~one.label for one in alone])
    own = chosen & (sources == "person")
    decided = np.where(own.any(axis=0), own, chosen)
    is_open = np.where(decided.any(axis=0), decided, ~refused)
    odds = np.exp(np.nan_to_num(scores).clip(-50, 50)) * is_open
    some = np.where(chosen.any(axis=0) | exhaustive, 1, any_odds / (1 + any_odds))
    shares = some * odds / np.where(odds.any(axis=0), odds.sum(axis=0), 1)
    shares = np.vstack([shares, (1 - shares.sum(axis=0)).clip(0)])
    best = shares.argmax(axis=0)
    source = np.select(
        [own.any(axis=0) | refused.all(axis=0), chosen.any(axis=0), (sources != "").all(axis=0)],
        ["person", "accepted", "model"],
        "",
    )
    each = [Labels(chosen[at] | (best == at), sources[at], shares[at]) for at in range(len(alone))]
    return Classes(np.where(best == len(each), NO_CLASS, best), source, shares.max(axis=0), each)


def finds_by_grid(grids: Sequence[Grid]) -> tuple[list[int], list[int]]:
    """The numbers of these grids, and how many of today's matches had been picked by each."""
    waiting = {item for item, given in given_labels(grids).items() if given.match}
    new = []
    for grid in grids:
        new.append(len(waiting & grid.picked))
        waiting -= grid.picked
    return [grid.number for grid in grids], list(accumulate(new))


def _labels(
    labeller: Labeller, given: Mapping[int, Given], training: Mapping[int, bool]
) -> Estimated:
    """The ``given`` labels, and for the other images those of a model of ``training``."""
    features, hint = _inputs(labeller, training)
    key = given, training, labeller.conditions(), int(features.ready.sum())
    kept = _latest.get(labeller, [])
    if known := next((labels for other, labels in kept if other == key), None):
        return known
    unseen = labeller.collection.present[: len(features.ready)]
    unseen[list(given)] = False
    probability, remaining = calibrate(features, training, unseen, hint)
    remaining = widened(remaining, labeller.journal.answered(), int(unseen.sum()))
    labels = Estimated(**vars(_with_given(labeller, given, probability)), remaining=remaining)
    _latest[labeller] = [(key, labels), *kept][:_KEPT]
    return labels


def _inputs(labeller: Labeller, training: Mapping[int, bool]) -> tuple[Features, FloatArray | None]:
    """The features, ready for these items, and the directions of the hints."""
    settings = labeller.settings
    features = labeller.collection.usable_features(settings.features, list(training))
    hints = labeller.hints.directions(settings.hints, features.kind)
    return features, hints if len(hints) else None


def _with_given(labeller: Labeller, given: Mapping[int, Given], probability: FloatArray) -> Labels:
    present, label = labeller.collection.present[: len(probability)], probability > 0.5
    source = np.where(np.isnan(probability), "", "model").astype("U8")
    label[list(given)] = [each.match for each in given.values()]
    source[list(given)] = ["accepted" if each.accepted else "person" for each in given.values()]
    source[~present] = ""
    return Labels(label & present, source, probability)

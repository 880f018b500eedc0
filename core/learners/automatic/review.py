"""The heavy work on someone's grids: tune C, refit, and decide which model should speak."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from subsetlab.core.errors import LimitError
from subsetlab.core.learners.automatic import fits
from subsetlab.core.learners.automatic.comparison import Comparison
from subsetlab.core.learners.automatic.itemwise import (
    FOLDS,
    Items,
    tune_logistic,
    tune_svmos,
    usual_C,
)
from subsetlab.core.learners.predictor import TITLES, Linear, Predictor
from subsetlab.core.learners.scaling import Scaler, rows_shown
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import Example, FloatArray

MOST_SHOWINGS = 4000  # tuning uses the latest grids, up to this many tiles
LOGISTIC_CONFIDENCE = 0.8  # both models are linear, so a needless switch costs little
SET_AWARE_CONFIDENCE = 0.95
SET_AWARE_FROM = 6  # grids
ENOUGH_HELD_OUT_GRIDS = 40
GOOD_ENOUGH = 0.95  # held-out F1 at which nothing richer is tried
CURVES_UP_TO = 32  # features; with so few, the set-aware learner also fits curved scores
_FLAT_SCORES = 0.05

_DEPENDS_ON = {
    "context": "depend on what else is in the grid",
    "size": "keep to a number",
    "variety": "avoid look-alikes",
    "sameness": "go together",
}
_COLLAPSED = (
    "MLSP's weights are close to 0, so its predictions mean little: it is judged by the worst "
    "tile of each grid, and one stray pick per grid is enough to do this. Try Automatic."
)


@dataclass(frozen=True)
class Review:
    examples: Mapping[int, Example]  # what it was based on
    stiffness: float = 1.0  # SVM_OS's C, as a multiple of the usual
    predictor: Predictor | None = None  # None: SVM_OS, which is always up to date, should speak
    reason: str = ""  # why this model, for when it is a change
    warning: str = ""

    @property
    def speaker(self) -> str:
        return self.predictor.name if self.predictor else "svmos"


class _Simple(NamedTuple):
    """The best of the models that judge items alone."""

    review: Review
    held_out_f1: float
    train: Callable[[Mapping[int, Example]], Predictor]


@dataclass(frozen=True, eq=False)
class Reviewer:
    features: FloatArray
    scaler: Scaler
    examples: Mapping[int, Example]
    fixed_C: float | None
    speaking: str
    stiffness: float

    def review(self, learner: str) -> Review:
        unchanged = Review(self.examples, self.stiffness)
        if learner == "setaware":
            return replace(unchanged, predictor=fits.train_set_aware(self.features, self.examples))
        if learner == "mlsp":
            return self._mlsp(unchanged)
        if learner == "svmos":
            return self._simple(try_logistic=False).review
        return self._automatic(unchanged)

    def _mlsp(self, unchanged: Review) -> Review:
        predictor = fits.train_mlsp(self.features, self.scaler, self.examples, self.fixed_C)
        scores = predictor.scores(self.features[rows_shown(self.examples.values())])
        mixed = any(0 < len(each.picked) < len(each.shown) for each in self.examples.values())
        warning = _COLLAPSED if mixed and np.ptp(scores) < _FLAT_SCORES else ""
        return replace(unchanged, predictor=predictor, warning=warning)

    def _automatic(self, unchanged: Review) -> Review:
        holds = self.speaking == "setaware"
        rich = self._set_aware() if holds else None
        if rich and _mechanisms(rich):
            return replace(unchanged, predictor=rich)
        simple = self._simple(try_logistic=True)
        if not holds and simple.held_out_f1 < GOOD_ENOUGH:
            rich = self._set_aware()
        if rich is None or not (holds or _mechanisms(rich) or rich.width <= CURVES_UP_TO):
            return simple.review
        accuracy, counts = self._contest(simple)
        if holds and accuracy.gain <= 0:
            title = TITLES[simple.review.speaker]
            reason = (
                f"Switched to {title}: your picks no longer seem to depend on the set, and it "
                f"does as well on grids held out from training (set accuracy {accuracy.reversed()})."
            )
            return replace(simple.review, reason=reason)
        reason = _why_set_aware(_mechanisms(rich), accuracy, counts)
        if holds or reason:
            return replace(simple.review, predictor=rich, reason=reason)
        return simple.review

    def _set_aware(self) -> Predictor | None:
        if len(self.examples) < SET_AWARE_FROM:
            return None
        try:
            return fits.train_set_aware(self.features, self.examples)
        except LimitError:  # sets too large to compare their items in pairs
            return None

    def _simple(self, try_logistic: bool) -> _Simple:
        items = Items.of(self.features, self.scaler, _latest(self.examples))
        if not items.can_be_folded:
            return _Simple(Review(self.examples), 0.0, self._svmos(1.0))
        stiffness, svmos_merits = tune_svmos(items, self.stiffness, self.fixed_C)
        review = Review(self.examples, stiffness)
        svmos = _Simple(review, float(svmos_merits.mean()), self._svmos(stiffness))
        if not try_logistic:
            return svmos
        settings, merits = tune_logistic(items)
        contest = Comparison(merits, svmos_merits)
        holds = self.speaking == "logistic"
        if not (contest.gain > 0 if holds else contest.wins(LOGISTIC_CONFIDENCE)):
            reason = (
                "Switched back to SVM_OS: it now does as well on items held out from training "
                f"(F1 {contest.reversed()})."
            )
            return svmos._replace(review=replace(review, reason=reason if holds else ""))

        def train(examples: Mapping[int, Example]) -> Predictor:
            return fits.train_logistic(self.features, self.scaler, examples, settings)

        reason = (
            "Switched to logistic regression, which forgives stray picks: it does better than "
            f"SVM_OS on items held out from training (F1 {contest})."
        )
        review = replace(review, predictor=train(self.examples), reason=reason)
        return _Simple(review, float(merits.mean()), train)

    def _svmos(self, stiffness: float) -> Callable[[Mapping[int, Example]], Predictor]:
        def train(examples: Mapping[int, Example]) -> Predictor:
            C = self.fixed_C or stiffness * usual_C(len(examples))
            return fits.WarmSVMOS(self.features, self.scaler).train(examples, C)

        return train

    def _contest(self, simple: _Simple) -> tuple[Comparison, Comparison]:
        """Set-aware against simple on held-out grids: by set accuracy, and by the number picked."""
        keys, merits = sorted(self.examples), []
        for fold in range(FOLDS):
            held = set(keys[fold::FOLDS])
            rest = {key: self.examples[key] for key in keys if key not in held}
            rivals = fits.train_set_aware(self.features, rest), simple.train(rest)
            merits += [[self._merits(rival, key) for rival in rivals] for key in sorted(held)]
            if len(merits) >= ENOUGH_HELD_OUT_GRIDS:
                break
        accuracy, counts = np.transpose(merits)
        return Comparison(*accuracy), Comparison(*counts)

    def _merits(self, predictor: Predictor, key: int) -> tuple[float, float]:
        example = self.examples[key]
        predicted = predictor.predict(self.features[list(example.shown)])
        fewer, more = sorted([len(predicted), len(example.picked)])
        return set_accuracy(np.flatnonzero(example.mask), predicted), fewer / more if more else 1.0


def _latest(examples: Mapping[int, Example]) -> dict[int, Example]:
    latest: dict[int, Example] = {}
    showings = 0
    for key in sorted(examples, reverse=True):
        if showings >= MOST_SHOWINGS and len(latest) >= ENOUGH_HELD_OUT_GRIDS:
            break
        latest[key] = examples[key]
        showings += len(examples[key].shown)
    return latest


def _mechanisms(predictor: Predictor) -> tuple[str, ...]:
    from subsetlab.core.learners.setaware import mechanisms

    return () if isinstance(predictor.model, Linear) else mechanisms(predictor.model)


def _why_set_aware(found: tuple[str, ...], accuracy: Comparison, counts: Comparison) -> str:
    """The case for switching, or nothing when there is none."""
    habits = " and ".join(_DEPENDS_ON[name] for name in found) or "follow no straight line"
    opening = f"Switched to the set-aware model: your picks seem to {habits}."
    if accuracy.wins(SET_AWARE_CONFIDENCE):
        return (
            f"{opening} It does better on grids held out from training (set accuracy {accuracy})."
        )
    # Nobody can say which of several look-alikes will be taken, but one can say how many.
    no_worse = not accuracy.reversed().wins(SET_AWARE_CONFIDENCE)
    if "variety" in found and no_worse and counts.wins(SET_AWARE_CONFIDENCE):
        return f"{opening} On grids held out from training it is closer on how many you pick."
    return ""

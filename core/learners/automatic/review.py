"""The heavy work on someone's grids: tune C, refit, and decide which model should speak."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from subsetlab.core.errors import LimitError
from subsetlab.core.learners.automatic import fits
from subsetlab.core.learners.automatic.comparison import Comparison
from subsetlab.core.learners.automatic.itemwise import (
    Items,
    LogisticSettings,
    tune_logistic,
    tune_svmos,
    usual_C,
)
from subsetlab.core.learners.automatic.setwise import (
    ENOUGH_HELD_OUT_GRIDS,
    case_for_set_aware,
    contest,
    mechanisms_of,
)
from subsetlab.core.learners.predictor import TITLES, Predictor
from subsetlab.core.learners.scaling import Scaler, rows_shown
from subsetlab.core.types import Example, FloatArray

MOST_SHOWINGS = 4000  # tuning uses the latest grids, up to this many tiles
LINEAR_CONFIDENCE, LINEAR_WORTHWHILE = 0.9, 0.02  # for either linear model to replace the other
SET_AWARE_FROM = 6  # grids
GOOD_ENOUGH = 0.95  # held-out F1 at which nothing richer is tried
CURVES_UP_TO = 32  # features; with so few, the set-aware learner also fits curved scores
# How much the number of grids must change before a costly step is repeated.
RETUNE_AFTER, RETRY_SET_AWARE_AFTER = 0.2, 0.33
_FLAT_SCORES = 0.05

_COLLAPSED = (
    "MLSP's weights are close to 0, so its predictions mean little: it is judged by the worst "
    "tile of each grid, and one stray pick per grid is enough to do this. Try Automatic."
)


@dataclass(frozen=True)
class Tuning:
    """What the last look at the item-wise models found."""

    stiffness: float = 1.0  # SVM_OS's C, as a multiple of the usual
    logistic: LogisticSettings | None = None  # set when it is the better of the two
    held_out_f1: float = 0.0
    tuned_at: int = 0  # numbers of grids
    set_aware_tried_at: int = 0


@dataclass(frozen=True)
class Review:
    examples: Mapping[int, Example]  # what it was based on
    tuning: Tuning
    predictor: Predictor | None = None  # None: SVM_OS, which is always up to date, should speak
    reason: str = ""  # why this model, for when it is a change
    warning: str = ""

    @property
    def speaker(self) -> str:
        return self.predictor.name if self.predictor else "svmos"


@dataclass(frozen=True, eq=False)
class Reviewer:
    features: FloatArray
    scaler: Scaler
    examples: Mapping[int, Example]
    fixed_C: float | None
    speaking: str
    before: Tuning

    def review(self, learner: str) -> Review:
        if learner == "setaware":
            predictor = fits.train_set_aware(self.features, self.examples)
            return Review(self.examples, self.before, predictor)
        if learner == "mlsp":
            return self._mlsp()
        if learner == "svmos":
            return Review(self.examples, self._tune(try_logistic=False)[0])
        return self._automatic()

    def _mlsp(self) -> Review:
        predictor = fits.train_mlsp(self.features, self.scaler, self.examples, self.fixed_C)
        scores = predictor.scores(self.features[rows_shown(self.examples.values())])
        mixed = any(0 < len(each.picked) < len(each.shown) for each in self.examples.values())
        warning = _COLLAPSED if mixed and np.ptp(scores) < _FLAT_SCORES else ""
        return Review(self.examples, self.before, predictor, warning=warning)

    def _automatic(self) -> Review:
        holds = self.speaking == "setaware"
        rich = self._set_aware() if holds else None
        if rich and mechanisms_of(rich):
            return Review(self.examples, self.before, rich)
        simple = self._simple()
        if not holds and self._worth_trying_set_aware(simple.tuning):
            rich = self._set_aware()
        if rich is None:
            return simple
        tuning = replace(simple.tuning, set_aware_tried_at=len(self.examples))
        simple = replace(simple, tuning=tuning)
        if not (holds or mechanisms_of(rich) or rich.width <= CURVES_UP_TO):
            return simple
        accuracy, counts = contest(
            self.features, self.examples, lambda rest: self._train_simple(rest, tuning)
        )
        if holds and accuracy.gain <= 0:
            reason = (
                f"Switched to {TITLES[simple.speaker]}: your picks no longer seem to depend on the "
                "set, and it does as well on grids held out from training "
                f"(set accuracy {accuracy.reversed()})."
            )
            return replace(simple, reason=reason)
        reason = case_for_set_aware(rich, accuracy, counts)
        return Review(self.examples, tuning, rich, reason) if holds or reason else simple

    def _moved(self, since: int, share: float) -> bool:
        return abs(len(self.examples) - since) >= share * since

    def _worth_trying_set_aware(self, tuning: Tuning) -> bool:
        due = self._moved(tuning.set_aware_tried_at, RETRY_SET_AWARE_AFTER)
        return due and tuning.held_out_f1 < GOOD_ENOUGH

    def _set_aware(self) -> Predictor | None:
        if len(self.examples) < SET_AWARE_FROM:
            return None
        try:
            return fits.train_set_aware(self.features, self.examples)
        except LimitError:  # sets too large to compare their items in pairs
            return None

    def _simple(self) -> Review:
        """The better of the two models that judge items alone."""
        if self.speaking == "logistic" and not self._moved(self.before.tuned_at, RETUNE_AFTER):
            tuning, reason = self.before, ""
        else:
            tuning, reason = self._tune(try_logistic=True)
        predictor = self._train_simple(self.examples, tuning) if tuning.logistic else None
        return Review(self.examples, tuning, predictor, reason)

    def _tune(self, try_logistic: bool) -> tuple[Tuning, str]:
        items = Items.of(self.features, self.scaler, _latest(self.examples))
        if not items.can_be_folded:
            return Tuning(), ""
        stiffness, svmos = tune_svmos(items, self.before.stiffness, self.fixed_C)
        count, tried_at = len(self.examples), self.before.set_aware_tried_at
        tuning = Tuning(stiffness, None, float(svmos.mean()), count, tried_at)
        if not try_logistic:
            return tuning, ""
        settings, logistic = tune_logistic(items)
        with_logistic = replace(tuning, logistic=settings, held_out_f1=float(logistic.mean()))
        if (lead := Comparison(logistic, svmos)).wins(LINEAR_CONFIDENCE, LINEAR_WORTHWHILE):
            return with_logistic, (
                "Switched to logistic regression, which forgives stray picks: it does better than "
                f"SVM_OS on items held out from training (F1 {lead})."
            )
        if lead.reversed().wins(LINEAR_CONFIDENCE, LINEAR_WORTHWHILE):
            return tuning, (
                "Switched back to SVM_OS: it now does better on items held out from training "
                f"(F1 {lead.reversed()})."
            )
        return with_logistic if self.speaking == "logistic" else tuning, ""

    def _train_simple(self, examples: Mapping[int, Example], tuning: Tuning) -> Predictor:
        if tuning.logistic:
            return fits.train_logistic(self.features, self.scaler, examples, tuning.logistic)
        C = self.fixed_C or tuning.stiffness * usual_C(len(examples))
        return fits.WarmSVMOS(self.features, self.scaler).train(examples, C)


def _latest(examples: Mapping[int, Example]) -> dict[int, Example]:
    latest: dict[int, Example] = {}
    showings = 0
    for key in sorted(examples, reverse=True):
        if showings >= MOST_SHOWINGS and len(latest) >= ENOUGH_HELD_OUT_GRIDS:
            break
        latest[key] = examples[key]
        showings += len(examples[key].shown)
    return latest

"""The model behind a labelling session: quick updates now, heavy refits on the side."""

from collections import deque
from collections.abc import Mapping

from subsetlab.core.errors import InputError
from subsetlab.core.learners.automatic.fits import WarmSVMOS, train_logistic
from subsetlab.core.learners.automatic.itemwise import usual_C
from subsetlab.core.learners.automatic.review import Review, Reviewer, Tuning
from subsetlab.core.learners.predictor import TITLES, Linear, Predictor
from subsetlab.core.learners.scaling import Scaler, rows_shown
from subsetlab.core.learners.validation import check_positive
from subsetlab.core.types import Example, FloatArray

__all__ = ["LEARNERS", "LiveModel", "Review", "svmos_setup", "train"]

LEARNERS = {"automatic": "Automatic"} | {key: TITLES[key] for key in ("svmos", "mlsp", "setaware")}

SCALED_ON = 8  # the first grids; a scaler that kept moving would undo the warm start
FIRST_REVIEW = 4  # grids
# A review is due when this share of the grids has changed: sooner if its model is the speaker.
TUNE_AFTER, REFIT_AFTER = 1 / 5, 1 / 10
KEPT_FOR_UNDO = 3  # reviews
# Up to this many tiles, one more grid matters, and logistic regression takes it in quickly.
CATCH_UP_WITHIN = 600


def svmos_setup(features: FloatArray, examples: Mapping[int, Example]) -> tuple[Scaler, float]:
    """The scaler and the C that a new ``LiveModel`` gives SVM_OS, which has an intercept."""
    first = [examples[key] for key in sorted(examples)[:SCALED_ON]]
    return Scaler.fit(features[rows_shown(first)]), usual_C(len(examples))


class LiveModel:
    """One person's model. Examples are keyed by numbers that grow with time.

    Only ``review`` may run on another thread. Only rows that examples show are read.
    """

    def __init__(
        self,
        features: FloatArray,
        learner: str = "automatic",
        C: float | None = None,
        speaking: str | None = None,
        scaler: Scaler | None = None,
    ) -> None:
        if learner not in LEARNERS:
            raise InputError(f"There is no learner {learner!r}; choose from {', '.join(LEARNERS)}.")
        self._features, self._learner, self._fixed_scaler = features, learner, scaler
        self._fixed_C = None if C is None else check_positive("C", C)
        restored = learner == "automatic" and speaking in ("logistic", "setaware")
        # The model that should speak. SVM_OS stands in while it has no valid fit.
        self.speaking = str(speaking) if restored else self._first_choice()
        self._examples: dict[int, Example] = {}
        self._reviews: deque[Review] = deque(maxlen=KEPT_FOR_UNDO)
        self._svm: WarmSVMOS | None = None
        self._scaled_on: list[tuple[int, ...]] = []

    def update(self, examples: Mapping[int, Example]) -> Predictor | None:
        """The model for these examples. It never knows of one that was edited or removed."""
        self._examples = {key: each for key, each in examples.items() if each.shown}
        if self._reviews and self._mostly_gone(self._reviews[-1]):
            self._reviews.clear()
            self.speaking = self._first_choice()
        if not self._examples:
            self._svm = None
            return None
        scaled_on = [self._examples[key].shown for key in sorted(self._examples)[:SCALED_ON]]
        if self._svm is None or scaled_on != self._scaled_on:
            self._svm = WarmSVMOS(self._features, self._scaler(self._examples))
            self._scaled_on = scaled_on
        C = self._fixed_C or self._tuning().stiffness * usual_C(len(self._examples))
        # Kept warm even while another model speaks, since an edit calls on it at once.
        svmos = self._svm.train(self._examples, C)
        review = self._standing_review()
        return self._caught_up(review, self._svm.scaler) if review else svmos

    def review_due(self) -> bool:
        """Whether the examples last given to ``update`` are worth a review."""
        count, refits = len(self._examples), self.speaking != "svmos"
        if count < (1 if refits else FIRST_REVIEW) or (self._learner == "svmos" and self._fixed_C):
            return False
        if not self._reviews or (refits and self._standing_review() is None):
            return True
        reviewed = self._reviews[-1].examples
        keys = reviewed.keys() | self._examples.keys()
        changed = sum(reviewed.get(key) != self._examples.get(key) for key in keys)
        return changed >= max(1, int(len(reviewed) * (REFIT_AFTER if refits else TUNE_AFTER)))

    def review(self, examples: Mapping[int, Example]) -> Review:
        """Slow, and changes nothing: give the result to ``adopt``."""
        examples = {key: examples[key] for key in sorted(examples) if examples[key].shown}
        if not examples:
            return Review(examples, Tuning())
        scaler = self._scaler(examples)
        reviewer = Reviewer(
            self._features, scaler, examples, self._fixed_C, self.speaking, self._tuning()
        )
        return reviewer.review(self._learner)

    def adopt(self, review: Review) -> str | None:
        """Follow a review from the next ``update`` on. Returns any news for the person."""
        if not review.examples or not self._still_holds(review):
            return None
        warned = bool(self._reviews and self._reviews[-1].warning)
        changed = review.speaker != self.speaking
        self._reviews.append(review)
        self.speaking = review.speaker
        if changed:
            return review.reason or f"Switched to {TITLES[review.speaker]}, the simpler model."
        return review.warning if review.warning and not warned else None

    def _first_choice(self) -> str:
        return "svmos" if self._learner == "automatic" else self._learner

    def _scaler(self, examples: Mapping[int, Example]) -> Scaler:
        return self._fixed_scaler or svmos_setup(self._features, examples)[0]

    def _tuning(self) -> Tuning:
        latest = self._reviews.copy()  # a review reads this while update may be clearing it
        return latest[-1].tuning if latest else Tuning()

    def _still_holds(self, review: Review) -> bool:
        return all(self._examples.get(key) == each for key, each in review.examples.items())

    def _mostly_gone(self, review: Review) -> bool:
        return 2 * len(review.examples.keys() & self._examples.keys()) < len(review.examples)

    def _standing_review(self) -> Review | None:
        """The latest review that fitted the speaker, on examples that all still stand."""
        for review in reversed(self._reviews):
            if review.predictor and review.speaker == self.speaking and self._still_holds(review):
                return review
        return None

    def _caught_up(self, review: Review, scaler: Scaler) -> Predictor | None:
        """The review's model; if that is cheap, with the grids answered since."""
        predictor, settings = review.predictor, review.tuning.logistic
        behind = len(review.examples) < len(self._examples)
        few = sum(len(each.shown) for each in self._examples.values()) <= CATCH_UP_WITHIN
        if predictor and isinstance(predictor.model, Linear) and settings and behind and few:
            return train_logistic(self._features, scaler, self._examples, settings, predictor.model)
        return predictor


def train(
    features: FloatArray,
    examples: Mapping[int, Example],
    learner: str = "automatic",
    C: float | None = None,
    scaler: Scaler | None = None,
) -> tuple[Predictor, str | None]:
    """The model after a review of these examples, and any news of it."""
    model, news = LiveModel(features, learner, C, scaler=scaler), None
    model.update(examples)
    if model.review_due():
        news = model.adopt(model.review(examples))
    predictor = model.update(examples)
    if predictor is None:
        raise InputError("There are no examples to learn from.")
    return predictor, news

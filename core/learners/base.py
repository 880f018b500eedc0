"""What every learner of subsets shares."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from subsetlab.core.learners.validation import (
    GroundSets,
    Subsets,
    check_examples,
    check_ground_sets,
)
from subsetlab.core.metrics import set_accuracy
from subsetlab.core.types import FloatArray, IndexArray


class SubsetEstimator(BaseEstimator):
    """Picks the items that `decision_function` scores above 0."""

    def decision_function(self, ground_sets: GroundSets) -> list[FloatArray]:
        """One array of item scores per ground set."""
        raise NotImplementedError

    def predict(self, ground_sets: GroundSets) -> list[IndexArray]:
        """One ascending array of picked indices per ground set."""
        return [np.flatnonzero(scores > 0) for scores in self.decision_function(ground_sets)]

    def score(self, ground_sets: GroundSets, subsets: Subsets) -> float:
        """The mean set accuracy of the predictions."""
        arrays, masks = check_examples(ground_sets, subsets)
        trues = map(np.flatnonzero, masks)
        return float(np.mean(list(map(set_accuracy, trues, self.predict(arrays)))))


def linear_scores(model: BaseEstimator, ground_sets: GroundSets) -> list[FloatArray]:
    """Each item's score under a model's `coef_` and `intercept_`."""
    if not hasattr(model, "coef_"):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet: call fit first.")
    coef = np.asarray(model.coef_, dtype=np.float64)
    intercept = getattr(model, "intercept_", 0.0)
    return [items @ coef + intercept for items in check_ground_sets(ground_sets, len(coef))]

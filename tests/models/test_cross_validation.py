import numpy as np
import pytest
from sklearn.metrics import make_scorer
from sklearn.model_selection import ShuffleSplit, cross_val_score

from subsetlab import SVMOS, f1
from subsetlab.core.metrics import METRICS
from subsetlab.core.models.cross_validation import cross_val_predict

SETS = [np.random.default_rng(size).normal(size=(size, 3)) for size in range(6, 12)]
PICKS = [np.flatnonzero(items[:, 0] > 0) for items in SETS]


def test_predictions_come_from_the_other_folds_and_agree_with_a_scorer():
    found = cross_val_predict(SVMOS(), SETS, PICKS, cv=2)
    expected = SVMOS().fit(SETS[3:], PICKS[3:]).predict(SETS[:3])
    assert list(map(list, found[:3])) == list(map(list, expected))
    scores = cross_val_score(SVMOS(), SETS, PICKS, cv=2, scoring=make_scorer(f1))
    assert scores.mean() == pytest.approx(np.mean(list(map(f1, PICKS, found))))


def test_a_group_is_predicted_without_any_of_its_sets():
    found = cross_val_predict(
        SVMOS(), SETS, PICKS, cv=2, groups=list("ababab"), method="decision_function"
    )
    assert found[2] == pytest.approx(
        SVMOS().fit(SETS[1::2], PICKS[1::2]).decision_function(SETS)[2]
    )


def test_refusals():
    with pytest.raises(ValueError, match="exactly one test fold"):
        cross_val_predict(SVMOS(), SETS, PICKS, cv=ShuffleSplit(2, random_state=0))
    with pytest.raises(ValueError, match="no method 'predict_proba'"):
        cross_val_predict(SVMOS(), SETS, PICKS, method="predict_proba")


@pytest.mark.parametrize("metric", METRICS.values())
def test_a_metric_of_two_lists_is_its_mean(metric):
    trues, predictions = [[], [0, 1], np.array([True, False])], [[], [1], np.array([0, 1])]
    assert metric(trues, predictions) == pytest.approx(np.mean([*map(metric, trues, predictions)]))

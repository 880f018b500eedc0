import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from subsetlab import f1, jaccard, precision, recall, set_accuracy
from subsetlab.core.metrics import METRICS, mean_scores

index_sets = st.sets(st.integers(0, 9), min_size=1)


def test_the_papers_case_ties_on_all_but_set_accuracy():
    true, small, large = [1, 2, 3], [1], [1, 2, 4, 5, 6]
    assert jaccard(true, small) == jaccard(true, large)
    assert f1(true, small) == f1(true, large)
    assert (set_accuracy(true, small), set_accuracy(true, large)) == (1 / 3, 2 / 5)


@given(index_sets, index_sets)
def test_against_scikit_learn(true, predicted):
    masks = [np.isin(np.arange(10), list(each)) for each in (true, predicted)]
    for name in ("jaccard", "f1", "precision", "recall"):
        expected = getattr(metrics, f"{name}_score")(*masks)
        assert METRICS[name](true, predicted) == METRICS[name](*masks) == pytest.approx(expected)
    assert set_accuracy(true, predicted) == min(precision(true, predicted), recall(true, predicted))


@pytest.mark.parametrize("metric", METRICS.values())
def test_empty_sets(metric):
    assert (metric([], np.array([])), metric([], [1]), metric([1], [])) == (1, 0, 0)


@pytest.mark.parametrize("bad", [[1, 1], [0.5], [-1], 3, None, "12", [[1]], np.ones((2, 2), int)])
def test_what_is_not_a_set_of_indices_is_refused(bad):
    with pytest.raises(ValueError, match="predicted_indices"):
        f1([1], bad)


def test_scores_are_averaged_per_example():
    assert mean_scores([[0], range(9)], [[0], []]) == dict.fromkeys(METRICS, 0.5)
    with pytest.raises(ValueError, match="2 subsets but 1"):
        mean_scores([[0], [1]], [[0]])
    with pytest.raises(ValueError, match="no examples"):
        mean_scores([], [])

"""The numerical parts, against independent solvers and brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from subsetlab.core.learners.set_terms.linear import Labels, fit_logistic, fit_svm
from subsetlab.core.learners.set_terms.ranking import Swaps
from subsetlab.core.learners.set_terms.sample import RIDGE, gather, smoother
from subsetlab.core.learners.set_terms.search import Search
from subsetlab.core.learners.set_terms.sizes import SizeRule
from subsetlab.core.learners.set_terms.variety import Similarity, plain_similarities
from subsetlab.core.learners.setaware.model import expected_f1
from subsetlab.core.metrics import f1


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_margins_agree_with_liblinear(rng, C):
    items, weights = rng.normal(size=(80, 5)), rng.uniform(0.5, 2, 80)
    signs = np.sign(items[:, 0] + 0.5 * rng.normal(size=80) + 0.3)
    inputs, labels = np.column_stack([items, np.ones(80)]), Labels(np.arange(80), signs, weights)
    other = LinearSVC(C=C, dual=False, tol=1e-10).fit(items, signs, sample_weight=weights)
    expected = np.append(other.coef_, other.intercept_)
    np.testing.assert_allclose(fit_svm(inputs, labels, C), expected, atol=0.01)


def test_odds_agree_with_scikit_learn(rng):
    inputs = rng.normal(size=(60, 3))
    labels = (inputs[:, 0] + rng.normal(size=60) > 0).astype(int)
    other = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(inputs, labels)
    weights, _ = fit_logistic(inputs, np.eye(2)[labels], np.full(3, 2.0))
    np.testing.assert_allclose(weights.T, other.coef_, atol=0.02)


def test_smoother_is_leave_one_out_ridge(rng):
    items, values = rng.normal(size=(8, 20)), rng.normal(size=8)
    ridge = Ridge(RIDGE, fit_intercept=False)
    expected = [
        ridge.fit(np.delete(items, i, 0), np.delete(values, i)).predict(items[[i]])[0]
        for i in range(8)
    ]
    np.testing.assert_allclose(smoother(items)(values), expected, atol=1e-5)


def test_expected_f1_is_close_to_enumeration(rng):
    branches, chances = np.array([0.3, 0.7]), rng.random((2, 7))
    exact = np.zeros(8)
    for truth in map(np.array, product([False, True], repeat=7)):
        weight = branches @ np.where(truth, chances, 1 - chances).prod(axis=1)
        exact += weight * np.array([f1(truth, range(size)) for size in range(8)])
    np.testing.assert_allclose(expected_f1(branches, chances), exact, atol=0.02)


def test_search_nearly_always_finds_the_best_subset(rng):
    found = []
    for _ in range(30):
        worth, weights = rng.normal(size=10), np.append(rng.normal(size=4), np.zeros(4))
        similar = Similarity(None, np.ones(2)).kernels(rng.normal(size=(10, 2)) / 2)
        pairs = np.triu(np.tensordot(weights[:4], similar, axes=1), 1)
        values = {
            s: worth[[*s]].sum() + pairs[np.ix_(s, s)].sum() for s in combinations(range(10), 4)
        }
        found.append(
            tuple(sorted(Search(worth, similar, weights).best(4))) == max(values, key=values.get)
        )
    assert np.mean(found) >= 0.9


def test_swaps_are_trained_on_the_gains_that_search_uses(rng):
    mask = np.arange(7) < 3
    (sample,) = gather([rng.normal(size=(7, 2))], [mask], None, 0)
    swaps, (items,) = Swaps(sample), sample.sets()
    similarity = plain_similarities(sample)[-1]
    features = swaps.pair_differences([similarity])
    weights = rng.normal(size=features.shape[1])
    search = Search(np.zeros(7), similarity.kernels(items), weights)
    assert len(features) == 12
    for kept, dropped, margin in zip(swaps.kept, swaps.dropped, features @ weights, strict=True):
        gains = search.gains(np.setdiff1d(np.flatnonzero(sample.picked), kept))
        assert margin == pytest.approx(gains[kept] - gains[dropped], abs=1e-4)


def test_a_size_rule_counts_the_most_probable_subset(rng):
    subsets = np.array(list(product([0, 1], repeat=8)))
    sizes = subsets.sum(axis=1)
    for log_odds in 2 * rng.normal(size=(20, 8)):
        rule = SizeRule("count", offset=0.3, temperature=2, target=3, precision=0.1)
        scores = (subsets @ log_odds + 0.3 * sizes) / 2 - 0.1 * (sizes - 3) ** 2
        assert rule.count(log_odds) == sizes[scores.argmax()]

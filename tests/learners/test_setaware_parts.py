"""The numerical parts, against independent solvers and brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from subsetlab.core.learners.setaware.branches import expected_f1
from subsetlab.core.learners.setaware.logistic import fit_logistic
from subsetlab.core.learners.setaware.margins import Demands, solve
from subsetlab.core.learners.setaware.relations import similarities
from subsetlab.core.learners.setaware.sample import gather
from subsetlab.core.learners.setaware.search import Search
from subsetlab.core.learners.setaware.sizes import SizeRule
from subsetlab.core.learners.setaware.space import RIDGE, smoother
from subsetlab.core.learners.setaware.swaps import Swaps
from subsetlab.core.metrics import f1


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_margins_agree_with_liblinear(rng, C):
    items, weights = rng.normal(size=(80, 5)), rng.uniform(0.5, 2, 80)
    signs = np.sign(items[:, 0] + 0.5 * rng.normal(size=80) + 0.3)
    demands = Demands(sparse.csr_array(np.diag(signs)), signs[:, None], weights)
    other = LinearSVC(C=C, dual=False, tol=1e-10).fit(items, signs, sample_weight=weights)
    expected = np.append(other.coef_, other.intercept_)
    np.testing.assert_allclose(solve(items, demands, C), expected, atol=0.01)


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
        similar = similarities(rng.normal(size=(10, 2)) / 2, np.ones(2), separate=False)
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
    features = swaps.pair_features(swaps.sample.sets(), swaps.sample.lens, separate=True)
    weights = rng.normal(size=features.shape[1])
    search = Search(np.zeros(7), similarities(items, sample.lens, separate=True), weights)
    assert len(features) == 12
    for kept, dropped, margin in zip(swaps.kept, swaps.dropped, features @ weights, strict=True):
        gains = search.gains(np.setdiff1d(np.flatnonzero(sample.picked), kept))
        assert margin == pytest.approx(gains[kept] - gains[dropped], abs=1e-4)


def test_until_stops_at_the_first_shortfall_and_a_level_looks_past_it():
    gains = np.array([1.0, 0.5, -0.2, 0.9, -3.0])
    assert SizeRule("until", 0.0).count(gains) == 2
    assert SizeRule("level", 0.0).count(gains) == 4

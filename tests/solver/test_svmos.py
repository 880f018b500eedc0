"""The public estimator: its conventions, and what it does with bad input."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

from subsetlab import SVMOS
from subsetlab.core.learners.rows import DistinctRows
from subsetlab.core.learners.span import SpanSolver
from support.solver import noisy_examples

pytestmark = pytest.mark.filterwarnings("error")
ITEMS = np.array([[1.0, 0], [0, 1], [3, 1]])
SETS, MASKS = noisy_examples(0, n_sets=12, largest=10, noise=0.2)


def test_a_case_solved_by_hand():
    model = SVMOS(C=10, tol=1e-8).fit([[[2.0]]], [[0]])  # 2 · 2w ≥ 1
    assert (model.coef_[0], model.intercept_, model.n_constraints_) == (pytest.approx(0.25), 0, 1)
    assert [list(each) for each in model.predict([[[1], [0], [-1], [3]], []])] == [[0, 3], []]


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([[1, np.nan]], "feature 1 of item 0 is NaN"),
        ([[1, None]], "NaN"),
        (np.float32([[0, 0], [-np.inf, 1]]), "feature 0 of item 1 is -inf"),
        ([[1e200, 1]], "at most"),
        (np.ones((2, 3)), "3 features; expected 2"),
        ([[1, 2], [3]], "equal length"),
        ([["a", "b"]], "real numbers"),
        (ITEMS * 1j, "real numbers"),
        (np.ones((2, 2, 2)), "Flatten"),
        ([1, 2], "shape"),
        (None, "shape"),
        (np.ones((2, 0)), "no features"),
        (np.ma.masked_equal(ITEMS, 0), "masked"),
    ],
)
def test_a_bad_ground_set_is_named(items, cause):
    model = SVMOS().fit([ITEMS], [[0]])
    for method in (SVMOS().fit, model.partial_fit, model.score, lambda x, _: model.predict(x)):
        with pytest.raises(ValueError, match=f"example 1.*{cause}"):
            method([ITEMS, items], [[0], []])


@pytest.mark.parametrize(
    ("subset", "cause"),
    [
        ([3], "index 3, out of range"),
        ([-1], "index -1, out of range"),
        ([2, 2], "index 2 repeated"),
        (np.array([1, 0, 1]), "boolean dtype"),
        ([1.0], "integer"),
        (["1"], "integer"),
        ([None], "integer"),
        ([True, 2], "mixes"),
        ([True, False], "length 2, for 3"),
        ([[0], [1]], "flat"),
        ([[0], [1, 2]], "flat"),
        (1, "flat"),
        (None, "flat"),
        ("", "flat"),
    ],
)
def test_a_bad_subset_is_named(subset, cause):
    with pytest.raises(ValueError, match=f"example 1.*{cause}"):
        SVMOS().fit([ITEMS, ITEMS], [[0], subset])


@pytest.mark.parametrize(
    ("ground_sets", "subsets", "cause"),
    [
        ([], [], "no examples"),
        ([ITEMS, ITEMS], [[0]], "example 1 has no subset"),
        ([ITEMS], [[0], [1]], "example 1 has no ground set"),
        (ITEMS, [0, 1, 2], r"\[ground_set\]"),
        (None, None, "must be a list"),
        ([[]], [[]], "nothing to learn"),
    ],
)
def test_bad_lists_of_examples(ground_sets, subsets, cause):
    for method in (SVMOS().fit, SVMOS().partial_fit):
        with pytest.raises(ValueError, match=cause):
            method(ground_sets, subsets)


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name in ("C", "tol") for value in (0, -1, np.nan, np.inf, "1", None, True)]
    + [("solver", "fast"), ("solver", []), ("fit_intercept", "no"), ("centre", 1)]
    + [("kernel", "cubic"), ("gamma", 0), ("size", -1), ("size", 2.5), ("size", "mean")],
)
def test_bad_parameters_are_refused_at_fit(name, value):
    model = SVMOS(**{name: value})
    with pytest.raises(ValueError, match=f"^{name} must"):
        model.fit([ITEMS], [[0]])


@pytest.mark.parametrize(
    "subset",
    [{0, 1}, (1, 0), range(2), np.uint8([0, 1]), [True, True, False], pd.Series([1, 0])],
)
def test_every_way_to_write_a_subset(subset):
    expected = SVMOS().fit([ITEMS], [[0, 1]]).coef_
    assert np.array_equal(SVMOS().fit([ITEMS], [subset]).coef_, expected)


@pytest.mark.parametrize(
    "convert",
    [
        np.uint8,
        np.float32,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_array,
        sparse.coo_matrix,
        lambda items: items.astype(">f8"),
        lambda items: np.broadcast_to(items, items.shape),
    ],
)
def test_every_way_to_write_a_ground_set(convert):
    ground_sets = [np.round(128 + 30 * items) for items in SETS]
    expected = SVMOS().fit(ground_sets, MASKS)
    model = SVMOS().fit(map(convert, ground_sets), iter(MASKS))
    assert np.array_equal(model.coef_, expected.coef_)
    assert model.score(map(convert, ground_sets), MASKS) == expected.score(ground_sets, MASKS)


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_empty_sets_and_blank_features(solver):
    model = SVMOS(solver=solver).fit([[], np.ones((0, 2)), ITEMS], [[], set(), []])
    assert model.score([ITEMS, []], [[], []]) == 1
    assert SVMOS(solver=solver).fit([np.ones((0, 2))], [[]]).objective_ == 0
    with pytest.warns(UserWarning, match="weights are 0"):
        assert SVMOS(solver=solver).fit([np.zeros((3, 9))], [[1]]).objective_ == pytest.approx(1)


def test_it_works_with_scikit_learn():
    model = SVMOS(C=3, fit_intercept=True).fit(SETS, MASKS)
    copy = clone(model)
    assert copy.get_params() == SVMOS().get_params() | {"C": 3, "fit_intercept": True}
    with pytest.raises(NotFittedError):
        copy.predict(SETS)
    assert np.array_equal(copy.fit(SETS, MASKS).coef_, model.fit(SETS, MASKS).coef_)
    search = GridSearchCV(SVMOS(), {"C": [0.1, 10]}, cv=2, error_score="raise").fit(SETS, MASKS)
    assert search.best_score_ > 0.5


def test_weights_alone_predict_but_cannot_carry_on():
    model = SVMOS()
    model.coef_, model.intercept_ = np.array([1.0, 0]), -2.0
    assert list(model.predict([ITEMS])[0]) == [2]
    with pytest.raises(ValueError, match="call fit"):
        model.partial_fit([ITEMS], [[0]])


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_stopping_short_warns_at_the_callers_line(solver):
    with pytest.warns(ConvergenceWarning, match="gap") as caught:
        model = SVMOS(1e25, solver=solver).fit(SETS[:4] * 2, MASKS[:4] + [~m for m in MASKS[:4]])
    assert caught[0].filename == __file__
    assert not model.converged_
    assert model.gap_ > model.tol
    assert np.isfinite(model.coef_).all()


def test_later_changes_to_the_callers_arrays_do_not_matter():
    ground_sets, masks = deepcopy((SETS[:6], MASKS[:6]))
    model = SVMOS().fit(ground_sets, masks)
    untouched = deepcopy(model)
    for array in (*ground_sets, *masks, model.coef_):
        array[:] = 0
    for each in (model, untouched):
        each.partial_fit(SETS[6:], MASKS[6:])
    assert np.array_equal(model.coef_, untouched.coef_)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_refused_or_interrupted_call_leaves_the_model_as_it_was(method, monkeypatch):
    model = SVMOS(tol=1e-6).fit(SETS[:6], MASKS[:6])
    before, train = model.coef_.copy(), SpanSolver.solve

    def interrupted(*arguments):
        train(*arguments)
        raise KeyboardInterrupt

    with pytest.raises(ValueError, match="example 1"):
        getattr(model, method)([np.ones((1, 3)), np.full((1, 3), np.nan)], [[0], [0]])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SpanSolver, "solve", interrupted)
        getattr(model, method)(SETS[6:], [~mask for mask in MASKS[6:]])
    assert np.array_equal(model.coef_, before)
    expected = SVMOS(tol=1e-6).fit(SETS, MASKS).objective_
    assert model.partial_fit(SETS[6:], MASKS[6:]).objective_ == pytest.approx(expected, rel=1e-6)


def test_items_are_stored_once():
    items = np.random.default_rng(0).integers(2, size=(200, 4)).astype(float)
    rows = DistinctRows(4)
    numbers = np.concatenate([rows.number(part) for part in np.split(items, 4)])
    assert np.array_equal(rows.items[numbers], items)
    assert len(rows) == 16


def test_items_that_differ_in_one_feature_are_told_apart_and_forgotten_ones_return():
    items, rows = np.eye(100), DistinctRows(100)
    first = rows.number(items[:10])
    rows.number(items[10:60])
    rows.truncate(10)
    assert np.array_equal(rows.items[first], items[:10])
    order = np.random.default_rng(0).integers(100, size=(20, 30))
    numbers = np.array([rows.number(items[part]) for part in order])
    assert np.array_equal(rows.items[numbers], items[order])
    assert len(rows) == len({*range(10), *order.flat})

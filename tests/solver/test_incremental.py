"""Warm retraining gives the model that training afresh does."""

import numpy as np
import pytest
from sklearn.base import clone

from subsetlab import SVMOS
from subsetlab.core.errors import CancelledError
from subsetlab.core.types import Example, as_arrays
from support.solver import noisy_examples

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:SVM_OS's weights are 0", "ignore:cvxopt is not"
)
TOL = 1e-6


def collection(width, count=20, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(90, width))
    return features, {key: grid(features, rng) for key in range(count)}


def grid(features, rng):
    shown = rng.choice(len(features), 8, replace=False)
    picked = shown[features[shown, 0] + 0.5 * rng.normal(size=8) > 0.3]
    return Example(tuple(shown.tolist()), frozenset(picked.tolist()))


def assert_same(objective, coef, afresh):
    assert objective == pytest.approx(afresh.objective_, rel=TOL)
    # The objective is strongly convex, so each is within √(2·gap) of the optimal weights.
    assert np.linalg.norm(coef - afresh.coef_) <= 2 * np.sqrt(2 * TOL * objective)


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
@pytest.mark.parametrize("width", [3, 30, 200])  # never, at first and always in the items' span
def test_partial_fit_equals_fit(solver, width):
    ground_sets, masks = noisy_examples(width, n_sets=10, largest=8, width=width)
    model = SVMOS(5, TOL, solver=solver)
    for items, mask in zip(ground_sets, masks, strict=True):
        model.partial_fit([items], [mask])
    assert_same(model.objective_, model.coef_, SVMOS(5, TOL).fit(ground_sets, masks))


@pytest.mark.parametrize("change", [{"C": 0.01}, {"fit_intercept": True}, {"solver": "cvxopt"}])
def test_parameters_may_change_between_calls(change):
    ground_sets, masks = noisy_examples(1, n_sets=10)
    model = SVMOS(5, TOL).fit(ground_sets[:6], masks[:6])
    model.set_params(**change).partial_fit(ground_sets[6:], masks[6:])
    assert_same(model.objective_, model.coef_, SVMOS(**model.get_params()).fit(ground_sets, masks))


@pytest.mark.parametrize(
    ("width", "options"), [(3, {}), (100, {}), (300, {}), (3, {"kernel": "rbf", "centre": True})]
)
def test_any_history_of_changes_equals_training_afresh(width, options):
    features, examples = collection(width, count=2)
    rng = np.random.default_rng(width)
    model = SVMOS(1.0, TOL, True, **options)
    for step in range(2, 10 if options else 50):
        action = rng.choice(["add", "repeat", "add", "edit", "delete", "C"])
        old = rng.choice(list(examples))
        if action == "C":
            model.C = 10 ** rng.uniform(-2, 3)
        elif action == "delete" and len(examples) > 1:
            del examples[old]
        elif action == "repeat":
            examples[step] = examples[old]
        else:
            examples[old if action == "edit" else step] = grid(features, rng)
        model.fit_rows(features, examples.values())
        afresh = clone(model).fit(*as_arrays(features, list(examples.values())))
        assert model.objective_ == pytest.approx(afresh.objective_, rel=TOL)
        if not options:
            assert_same(model.objective_, model.coef_, afresh)


def test_a_new_example_starts_from_the_kept_dual():
    features, examples = collection(10, count=100)
    *earlier, last = examples.values()
    model, shares = SVMOS(10), []
    model.fit_rows(features, earlier, lambda share, _: shares.append(share))
    assert shares[0] == 0
    shares.clear()
    model.fit_rows(features, [*earlier, last], lambda share, _: shares.append(share))
    assert shares[0] > 0.4  # of the way from a gap of 1 to one of 0.001, on a log scale
    assert model.fit_rows(features, [last, *earlier]).n_iter_ == 1


def test_replacing_every_example_or_the_features():
    features, examples = collection(5)
    listed, model = list(examples.values()), SVMOS(tol=TOL)
    for matrix, part in [
        (features, listed[:9]),
        (features, listed[9:]),
        (2 * features, listed[9:]),
    ]:
        model.fit_rows(matrix, part)
        assert_same(model.objective_, model.coef_, clone(model).fit(*as_arrays(matrix, part)))
    with pytest.raises(ValueError, match="no examples"):
        model.fit_rows(features, [])


def test_only_rows_that_are_shown_are_read_and_bad_examples_are_named():
    features, examples = collection(5)
    features = np.vstack([features, np.full(5, np.nan)])
    first, *others = examples.values()
    model = SVMOS(tol=TOL).fit_rows(features, [first])
    for shown, picked in [((0, 90), ()), ((91,), ()), ((-1,), ()), ((0,), (1,))]:
        with pytest.raises(ValueError, match="example 19"):
            model.fit_rows(features, [*others, Example(shown, frozenset(picked))])
    model.fit_rows(features, others[::-1])
    assert_same(model.objective_, model.coef_, clone(model).fit(*as_arrays(features, others)))


def test_a_cancelled_update_keeps_the_last_weights():
    def cancel(share, message):
        raise CancelledError

    features, examples = collection(5)
    model = SVMOS(tol=TOL).fit_rows(features, [examples[0]])
    before = model.coef_.copy()
    with pytest.raises(CancelledError):
        model.fit_rows(features, examples.values(), cancel)
    assert np.array_equal(model.coef_, before)
    afresh = SVMOS(1, TOL).fit(*as_arrays(features, list(examples.values())))
    assert_same(model.fit_rows(features, examples.values()).objective_, model.coef_, afresh)


def test_each_loop_is_compiled_only_once():
    from subsetlab.core.learners import rows, subset_problem
    from subsetlab.core.solver import pivoting

    loops = [subset_problem._score_sets, subset_problem._search_sets, subset_problem._sum_flips]
    loops += [pivoting.pivot, pivoting.remove_column, pivoting.fill_tableau, rows._find_or_add]
    features, examples = collection(5)
    SVMOS().fit([np.eye(3, 9)], [[0]])  # in the items' span
    features = features.astype(np.float32)
    SVMOS(10).fit_rows(features, examples.values()).fit_rows(features, [examples[0]])
    assert [len(loop.signatures) for loop in loops] == [1] * len(loops)

"""Warm retraining gives the model that training afresh does."""

import numpy as np
import pytest

from subsetlab import SVMOS
from subsetlab.core.errors import CancelledError
from subsetlab.core.evaluation.protocol import as_arrays
from subsetlab.core.learners.incremental import IncrementalSVMOS, warm_up
from subsetlab.core.types import Example
from support.solver import noisy_examples

pytestmark = pytest.mark.filterwarnings("error")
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


@pytest.mark.parametrize("width", [3, 100, 300])
def test_any_history_of_changes_equals_training_afresh(width):
    features, examples = collection(width, count=2)
    rng = np.random.default_rng(width)
    model, C = IncrementalSVMOS(features, fit_intercept=True, tol=TOL), 1.0
    for step in range(2, 50):
        action, old = rng.choice(["add", "add", "edit", "delete", "C"]), rng.choice(list(examples))
        if action == "C":
            C = 10 ** rng.uniform(-2, 3)
        elif action == "delete" and len(examples) > 1:
            del examples[old]
        else:
            examples[old if action == "edit" else step] = grid(features, rng)
        result = model.update(examples, C)
        afresh = SVMOS(C, TOL, True).fit(*as_arrays(features, list(examples.values())))
        assert_same(result.objective, model.coef, afresh)
        assert np.array_equal(result.weights, [*model.coef, model.intercept])


def test_a_new_example_starts_from_the_kept_dual():
    features, examples = collection(10, count=100)
    model = IncrementalSVMOS(features)
    cold = model.update({key: examples[key] for key in range(99)}, 10)
    warm = model.update(examples, 10)
    assert cold.history[0].gap == 1
    assert warm.history[0].gap < 0.05
    assert len(model.update(examples, 10).history) == 1


def test_deleting_everything_and_starting_again():
    features, examples = collection(5)
    model = IncrementalSVMOS(features, tol=TOL)
    first = model.update(examples, 1)
    assert model.update({}, 1).converged
    assert not model.coef.any()
    assert model.update(examples, 1).objective == pytest.approx(first.objective, rel=TOL)


def test_capped_updates_carry_on_where_they_stopped():
    features, examples = collection(20)
    model = IncrementalSVMOS(features, max_passes=4)
    results = [model.update(examples, 10) for _ in range(30)]
    assert (len(results[0].history), results[0].converged) == (4, False)
    assert results[-1].converged


def test_only_rows_that_are_shown_are_read_and_bad_examples_are_named():
    features, examples = collection(5)
    features = np.vstack([features, np.full(5, np.nan)])
    model = IncrementalSVMOS(features)
    first = model.update(examples, 1)
    for shown, picked in [((0, 90), ()), ((91,), ()), ((-1,), ()), ((0,), (1,))]:
        with pytest.raises(ValueError, match="example 77"):
            model.update({77: Example(shown, frozenset(picked))}, 1)
    assert model.update(examples, 1).objective == first.objective


def test_a_cancelled_update_keeps_the_last_weights():
    def cancel(share, message):
        raise CancelledError

    features, examples = collection(5)
    model = IncrementalSVMOS(features, tol=TOL)
    before = model.update({0: examples[0]}, 1).weights
    with pytest.raises(CancelledError):
        model.update(examples, 1, cancel)
    assert np.array_equal(model.coef, before)
    afresh = SVMOS(1, TOL).fit(*as_arrays(features, list(examples.values())))
    assert_same(model.update(examples, 1).objective, model.coef, afresh)


def test_each_loop_is_compiled_only_once():
    from subsetlab.core.learners import oracle, subset_problem
    from subsetlab.core.solver import pivoting, tableau

    warm_up()
    loops = [oracle._search, subset_problem._score_shown, subset_problem._sum_flipped]
    loops += [pivoting.pivot, pivoting.remove_column, tableau.fill_tableau]
    features, examples = collection(5)
    model = IncrementalSVMOS(features.astype(np.float32), fit_intercept=True)
    model.update(examples, 10)
    model.update({0: examples[0]}, 10)
    assert [len(loop.signatures) for loop in loops] == [1] * len(loops)

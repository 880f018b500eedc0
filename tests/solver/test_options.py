"""SVMOS with a kernel, centring and a size, and as arrays."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from subsetlab import SVMOS
from support.solver import every_cut, noisy_examples, solve_full_qp

pytestmark = pytest.mark.filterwarnings("error", "ignore:cvxopt is not")
SETS, MASKS = noisy_examples(1, n_sets=5, pool=12, noise=0.2)


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
@pytest.mark.parametrize(("kernel", "centre"), [("rbf", False), ("rbf", True), ("linear", True)])
def test_against_the_full_qp_on_explicit_features(kernel, centre, solver):
    items = np.vstack(SETS)
    if kernel == "rbf":
        values, vectors = np.linalg.eigh(rbf_kernel(items, gamma=0.4))
        items = vectors * np.sqrt(np.maximum(values, 0))
    mapped = np.split(items, np.cumsum(list(map(len, SETS)))[:-1])
    mapped = [np.c_[each - centre * each.mean(axis=0), np.ones(len(each))] for each in mapped]
    weights, optimum = solve_full_qp(list(map(every_cut, mapped, MASKS)), 2)
    model = SVMOS(2, 1e-7, True, solver, kernel=kernel, gamma=0.4, centre=centre).fit(SETS, MASKS)
    assert model.objective_ == pytest.approx(optimum, rel=1e-5)
    scores = np.concatenate(model.decision_function(SETS))
    assert scores == pytest.approx(np.vstack(mapped) @ weights, abs=2e-3)
    assert hasattr(model, "coef_") == (kernel == "linear")


def test_options_may_come_and_go_between_calls():
    model = SVMOS(tol=1e-7).fit(SETS[:3], MASKS[:3])
    model.set_params(kernel="rbf", centre=True, size=1).partial_fit(SETS[3:], MASKS[3:])
    for _ in range(2):
        afresh = SVMOS(**model.get_params()).fit(SETS, MASKS)
        scores = [np.concatenate(each.decision_function(SETS)) for each in (model, afresh)]
        assert scores[0] == pytest.approx(scores[1], abs=2e-3)
        model.set_params(kernel="linear", centre=False, size=None).partial_fit([], [])


@pytest.mark.parametrize(
    ("size", "expected"),
    [(0, []), (1, [3]), (2, [1, 3]), ("median", [1, 3]), (3, [1, 2, 3]), (9, [0, 1, 2, 3])],
)
def test_a_size_picks_the_best_with_ties_to_the_earlier(size, expected):
    model = SVMOS(size=size).fit([[[2.0], [1], [-1]]] * 3, [[0], [0, 1], [0, 1]])
    picked, none = model.predict([[[-5.0], [-2], [-2], [-1]], []])
    assert (list(picked), list(none)) == (expected, [])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_model_comes_back_from_its_arrays(kernel):
    frames = [pd.DataFrame(items, columns=list("abc")) for items in SETS]
    model = SVMOS(np.float32(2), fit_intercept=True, kernel=kernel, centre=True, size="median")
    settings, arrays = model.fit(frames, MASKS).to_arrays()
    copy = SVMOS.from_arrays(json.loads(json.dumps(settings)), arrays)
    assert copy.get_params() == model.get_params()
    assert list(copy.feature_names_in_) == list("abc")
    assert all(map(np.array_equal, copy.decision_function(frames), model.decision_function(frames)))

    coefficients = arrays["coefficients"]
    for bad in (coefficients * np.nan, coefficients[None], coefficients[1:]):
        with pytest.raises(ValueError, match="not a saved"):
            SVMOS.from_arrays(settings, arrays | {"coefficients": bad})
    for key in settings:
        with pytest.raises(ValueError, match="not a saved"):
            SVMOS.from_arrays(settings | {key: {"x": 1}}, arrays)


def test_a_kernel_that_is_a_function_trains_but_is_not_saved():
    model = SVMOS(tol=1e-7, kernel=lambda left, right: left @ right.T).fit(SETS, MASKS)
    assert model.objective_ == pytest.approx(SVMOS(tol=1e-7).fit(SETS, MASKS).objective_, rel=1e-5)
    with pytest.raises(ValueError, match="cannot be saved"):
        model.to_arrays()

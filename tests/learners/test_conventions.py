"""What every public estimator of subsets does as scikit-learn would."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import estimator_checks

from subsetlab import MLSP, SVMOS, Automatic, SetAwareSVM
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.learners.structured import StructuredSVM

ITEMS = np.random.default_rng(0).normal(size=(12, 8, 3))
SETS, MASKS = list(ITEMS), list(ITEMS[..., 0] > 0.3)
FRAMES = [pd.DataFrame(items, columns=["size", "price", "age"]) for items in SETS]
ESTIMATORS = [SVMOS(), SVMOS(kernel="rbf", centre=True, size=3), MLSP()]
ESTIMATORS += [Automatic(), SetAwareSVM()]


@pytest.fixture(params=ESTIMATORS, ids=str)
def model(request):
    return clone(request.param)


def predictions(model, ground_sets):
    return [list(each) for each in model.predict(ground_sets)]


# The other checks feed an estimator one matrix, with a label for each row.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
@pytest.mark.parametrize(
    "estimator",
    [*ESTIMATORS, StructuredSVM(SubsetSelection())],
    ids=lambda one: str(one).split("<")[0],
)
def test_scikit_learns_own_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_features_are_counted_and_named(model):
    with pytest.raises(NotFittedError):
        model.predict(SETS)
    model.fit(FRAMES, MASKS)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (3, ["size", "price", "age"])
    with warnings.catch_warnings(action="error"):
        expected = predictions(model, FRAMES)
        assert model.score(FRAMES, MASKS) > 0.6
    with pytest.warns(UserWarning, match="feature names"):
        assert predictions(model, SETS) == expected
    assert not hasattr(model.fit(SETS, MASKS), "feature_names_in_")


@pytest.mark.parametrize(
    ("frames", "change", "cause"),
    [
        (FRAMES, lambda frame: frame[["price", "size", "age"]], "'price' stands where 'size'"),
        (FRAMES, lambda frame: frame.rename(columns={"age": "year"}), "'year'.*Missing.*'age'"),
        (list(map(pd.DataFrame, SETS)), lambda frame: frame[[1, 0, 2]], "same order"),
    ],
)
def test_other_columns_are_never_misread(model, frames, change, cause):
    model.fit(frames, MASKS)
    mixed = [frames[0], change(frames[1])]
    for method in {"predict", "decision_function", "predict_proba"} & set(dir(model)):
        with pytest.raises(ValueError, match=f"example 1.*{cause}"):
            getattr(model, method)(mixed)
    for method in {"score", "partial_fit", "evaluate", "fit"} & set(dir(model)):
        with pytest.raises(ValueError, match=f"example 1.*{cause}"):
            getattr(model, method)(mixed, MASKS[:2])


def test_sparse_sets_give_the_dense_model(model):
    expected = predictions(clone(model).fit(SETS, MASKS), SETS)
    thin = list(map(sparse.csr_array, SETS))
    assert predictions(model.fit(thin, MASKS), thin) == expected
    with pytest.raises(ValueError, match="limit"):
        model.fit([sparse.csr_array((1000, 10**6))], [[0]])


def test_labels_on_sets_of_two_are_called_ambiguous(model):
    pairs = list(ITEMS[:4, :2])
    with pytest.raises(ValueError, match="ambiguous"):
        model.fit(pairs, np.array([[0, 1], [1, 0], [1, 0], [0, 1]]))
    with pytest.warns(UserWarning, match="ambiguous"):
        model.fit(pairs, [[0, 1]] * 4)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*ambiguous")
        for subsets in ([[1, 0], [1], [0], [0]], [{0, 1}] * 4, [[True, True]] * 4):
            model.fit(pairs, subsets)


@pytest.mark.filterwarnings("ignore:MLSP's weights")
@pytest.mark.parametrize("estimator", [SVMOS, MLSP])
@pytest.mark.parametrize("value", [1.7e9, 1.7e12, 1e20, 1e90])
def test_a_huge_column_stops_training_early_with_a_warning(estimator, value):
    with pytest.warns(ConvergenceWarning, match="timestamp"):
        model = estimator().fit(np.insert(ITEMS, 1, value, axis=2), MASKS)
    assert model.n_iter_ < 200 and model.n_constraints_ < 400


@pytest.mark.parametrize("estimator", [SVMOS, MLSP])
def test_weights_of_zero_are_warned_of(estimator):
    with pytest.warns(UserWarning, match="weights are"):
        estimator().fit(ITEMS * 1e-10, MASKS)

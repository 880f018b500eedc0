"""Problems written as a student would: they train, and their mistakes are shown."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from subsetlab import SVMOS
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.learners.structured import StructuredSVM, check_oracle
from support.solver import Multiclass, noisy_examples

pytestmark = pytest.mark.filterwarnings("error", "ignore:cvxopt is not")
SETS, MASKS = noisy_examples(0, n_sets=8, largest=20)
X, Y = scale(load_iris().data), load_iris().target


@pytest.mark.parametrize(("load", "C"), [(load_iris, 1), (load_iris, 1000), (load_wine, 30)])
def test_the_multiclass_svm_of_the_docs_is_crammer_and_singers(load, C):
    X, y = scale(load().data), load().target
    ours = StructuredSVM(Multiclass(3), C).fit(X, y)
    theirs = LinearSVC(
        C=C / len(X), multi_class="crammer_singer", fit_intercept=False, tol=1e-7, max_iter=10**6
    ).fit(X, y)

    def objective(weights):
        scores = X @ weights.reshape(3, -1).T
        slacks = (scores + (np.arange(3) != y[:, None])).max(axis=1) - scores[range(len(y)), y]
        return (weights**2).sum() / 2 + C * slacks.mean()

    assert ours.objective_ == pytest.approx(objective(ours.coef_))
    assert ours.objective_ == pytest.approx(objective(theirs.coef_), rel=2e-3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=0.02)


def test_the_docs_show_that_very_class_in_a_script_of_25_lines():
    text = (Path(__file__).parents[2] / "docs/solver.md").read_text(encoding="utf-8")
    (script,) = (code for code in re.findall(r"```python\n(.*?)```", text, re.S) if "Multi" in code)
    assert inspect.getsource(Multiclass) in script
    assert len([line for line in script.splitlines() if line]) <= 25
    exec(
        script.replace("from subsetlab import", "from subsetlab.core.learners.structured import"),
        {},
    )


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
def test_subset_selection_is_svmos(solver):
    model = StructuredSVM(SubsetSelection(), 3, tol=1e-6, solver=solver).fit(SETS, MASKS)
    expected = SVMOS(3, 1e-6).fit(SETS, MASKS)
    assert model.objective_ == pytest.approx(expected.objective_, rel=2e-6)
    assert model.score(SETS, MASKS) == pytest.approx(expected.score(SETS, MASKS))


def test_it_follows_scikit_learn():
    frame, labels = pd.DataFrame(X[::5], columns=list("abcd")), pd.Series(Y[::5])
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(StructuredSVM(Multiclass(3)), {"C": [1, 30]}, cv=folds)
    model = search.fit(frame, labels).best_estimator_
    assert search.best_score_ > 0.6
    assert (model.n_features_in_, list(model.feature_names_in_)) == (4, list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])
    expected = model.predict(frame)
    assert model.fit(sparse.csr_array(X[::5]), labels).predict(X[::5]) == expected
    with pytest.raises(ValueError, match="3 features"):
        model.predict(X[:, :3])


def changed(**methods):
    return type("Changed", (SubsetSelection,), methods)()


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (SubsetSelection, "not its class"),
        (changed(predict=None), "needs a method predict"),
        (changed(joint_features=lambda self, x, y: x[y]), "flat vector"),
        (changed(joint_features=lambda self, x, y: None), "gave None"),
        (changed(joint_features=lambda self, x, y: x[0] * np.nan), "NaN"),
        (changed(loss=lambda self, y, other: -1), "from 0 up"),
        (changed(loss=lambda self, y, other: y != other), "from 0 up"),
        (changed(loss=lambda self, y, other: 1), "must be 0"),
    ],
)
def test_a_badly_written_problem_is_named(problem, cause):
    with pytest.raises(ValueError, match=cause):
        StructuredSVM(problem).fit(SETS, MASKS)
    with pytest.raises(ValueError, match=cause):
        check_oracle(problem, SETS, MASKS)


def test_right_oracles_pass():
    assert check_oracle(SubsetSelection(), SETS, MASKS) > 1000
    assert check_oracle(Multiclass(3), X[::10], Y[::10], lambda x: range(3)) > 100
    with pytest.raises(ValueError, match="pass `outputs`"):
        check_oracle(Multiclass(3), X, Y)
    with pytest.raises(ValueError, match="over 100,000 outputs"):
        check_oracle(Multiclass(3), X, Y, lambda x: range(10**12))


def wrong_from_four_items(self, x, y, w):
    return y if len(y) >= 4 else SubsetSelection().most_violated(x, y, w)


def without_the_factor_2(self, x, y, w):
    return SubsetSelection().most_violated(x, y, w / 2)


@pytest.mark.parametrize(
    ("method", "wrong", "size"),
    [
        ("most_violated", lambda self, x, y, w: x @ w > 0, 1),
        ("most_violated", without_the_factor_2, 1),
        ("most_violated", wrong_from_four_items, 4),
        ("predict", lambda self, x, w: x @ w >= (x @ w).max(), 1),
    ],
)
def test_a_wrong_oracle_is_shown_on_its_smallest_case(method, wrong, size):
    with pytest.raises(AssertionError, match=f"^{method} differs") as caught:
        check_oracle(changed(**{method: wrong}), SETS, MASKS)
    case, right = caught.value, SubsetSelection()
    assert len(case.x) == size and not case.w.all()

    def worth(subset):
        loss = right.loss(case.y, subset) if method == "most_violated" else 0
        return loss + case.w @ right.joint_features(case.x, subset)

    assert worth(case.found) < worth(case.best)


def test_training_notices_an_oracle_that_forgets():
    def only_at_first(self, x, y, w):
        return y if w.any() else ~y

    with pytest.warns(UserWarning, match="check_oracle"):
        StructuredSVM(changed(most_violated=only_at_first)).fit(SETS, MASKS)

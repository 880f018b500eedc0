import math
import re
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.learners import kernels
from subsetlab.core.learners.mlsp import MLSP, measures, spaces
from support.data import ROOT
from support.mlsp import ListedRows, RankedRows, named, noisy_examples, solve_written_out


def graded(right, label):
    return 1 / (1 + int(str(label).lstrip("y")) % 3 + (label not in right))


def written_out(sets, picks, cost, intercept):
    cuts = []
    for items, pick in zip(sets, picks, strict=True):
        rows = np.column_stack([items, np.ones(len(items))]) if intercept else items
        right = set(pick.tolist())
        cuts.append(
            [
                (cost(right, y) * (1 if y in right else -1) * row, cost(right, y))
                for y, row in enumerate(rows)
            ]
        )
    return cuts


def separable(seed, m, shift=0.0, scale=1.0):
    rng = np.random.default_rng(seed)
    sets = [rng.normal(size=(20, 5)) for _ in range(m)]
    picks = [np.flatnonzero(x @ [1, -2, 0.5, 0, 1] > 1) for x in sets]
    return [scale * (x + shift) for x in sets], picks


@pytest.mark.filterwarnings("ignore:MLSP's weights")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("space", [None, ListedRows(), RankedRows()])
@pytest.mark.parametrize(
    ("option", "cost"),
    [
        (None, lambda right, y: 1.0),
        ((2, 0.5), lambda right, y: 2.0 if y in right else 0.5),
        (graded, graded),
    ],
)
def test_matches_the_whole_qp(seed, space, option, cost):
    sets, picks = noisy_examples(seed)
    C, intercept = 10.0 ** (seed % 3), seed % 2 == 0
    optimum, weights = solve_written_out(written_out(sets, picks, cost, intercept), C)
    model = MLSP(C, tol=1e-7, fit_intercept=intercept, cost=option, label_space=space)
    model.fit(sets, named(picks) if space else picks)
    assert model.converged_
    assert model.objective_ == pytest.approx(optimum, rel=1e-5)
    assert model.coef_ == pytest.approx(weights[:3], abs=0.01)
    assert model.intercept_ == pytest.approx(weights[3:].sum(), abs=0.01)


def test_a_kernel_matches_the_whole_qp():
    sets, picks = noisy_examples(1)
    values, vectors = np.linalg.eigh(rbf_kernel(np.concatenate(sets), gamma=0.7))
    mapped = np.split(vectors * np.sqrt(values), np.cumsum([len(x) for x in sets[:-1]]))
    optimum, weights = solve_written_out(written_out(mapped, picks, lambda *_: 1.0, False), 30)
    model = MLSP(30, tol=1e-7, fit_intercept=False, kernel="rbf", gamma=0.7).fit(sets, picks)
    assert model.objective_ == pytest.approx(optimum, rel=1e-5)
    for scores, rows in zip(model.decision_function(sets), mapped, strict=True):
        assert scores == pytest.approx(rows @ weights, abs=0.01)
    assert not hasattr(model, "coef_")


def test_a_callable_linear_kernel_predicts_as_the_linear_model_does():
    (sets, picks), (unseen, _) = noisy_examples(2), noisy_examples(3)
    linear = MLSP(tol=1e-8).fit(sets, picks).decision_function(unseen)
    called = MLSP(tol=1e-8, kernel=lambda a, b: a @ b.T).fit(sets, picks).decision_function(unseen)
    assert np.concatenate(called) == pytest.approx(np.concatenate(linear), abs=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernel_learns_a_disc_which_defeats_the_linear_model(kernel):
    sets = list(np.random.default_rng(0).normal(size=(60, 12, 2)))
    picks = [np.linalg.norm(x, axis=1) < 1.1 for x in sets]
    assert MLSP(kernel=kernel).fit(sets[:40], picks[:40]).score(sets[40:], picks[40:]) > 0.85
    with pytest.warns(UserWarning, match="close to 0"):
        MLSP().fit(sets, picks)


def test_a_large_kernel_problem_says_that_it_is_approximated(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_LANDMARKS", 100)
    with pytest.warns(UserWarning, match="approximated on 100 of the 600"):
        model = MLSP(kernel="rbf").fit(*separable(0, 30))
    assert model.score(*separable(1, 30)) > 0.8


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (3, 1), (0.5, 100), (0, 0.01)])
@pytest.mark.filterwarnings("error")
def test_the_defaults_learn_separable_picks(shift, scale):
    model = MLSP().fit(*separable(0, 40, shift, scale))
    assert model.score(*separable(1, 40, shift, scale)) > 0.88


def test_one_noisy_label_per_example_is_warned_of():
    sets, picks = separable(0, 40)
    with pytest.warns(UserWarning, match="One noisy label") as caught:
        model = MLSP().fit(sets, [set(pick) ^ {0, 1} for pick in picks])
    assert caught[0].filename == __file__
    assert np.linalg.norm(model.coef_) < 0.02


@pytest.mark.filterwarnings("error")
def test_a_small_c_that_still_learns_is_not_warned_of():
    sets = [np.array([[1.0], [-1.0]])] * 3
    assert MLSP(0.01).fit(sets, [[0]] * 3).score(sets, [[0]] * 3) == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.filterwarnings("error")
def test_empty_answers_and_empty_ground_sets(kernel):
    sets = [[[2.0], [-2.0]], [[-1.0], [-3.0]], np.zeros((0, 1)), [[3.0]]]
    model = MLSP(kernel=kernel).fit(sets, [[0], [], [], [0]])
    assert [pick.tolist() for pick in model.predict(sets)] == [[0], [], [], [0]]
    assert not any(map(len, MLSP(kernel=kernel).fit(sets, [[]] * 4).predict(sets)))


def test_costlier_misses_raise_recall():
    sets, picks = noisy_examples(0, m=150, noise=0.25)
    wary, eager = (MLSP(cost=c).fit(sets, picks).evaluate(sets, picks) for c in [(1, 2), (2, 1)])
    assert eager["recall"] > wary["recall"]


def test_listed_and_ranked_spaces_agree():
    sets, picks = noisy_examples(0)
    listed, ranked = (
        MLSP(tol=1e-8, label_space=space).fit(sets, named(picks))
        for space in (ListedRows(), RankedRows())
    )
    assert list(map(set, listed.predict(sets))) == list(map(set, ranked.predict(sets)))
    assert listed.evaluate(sets, named(picks)) == pytest.approx(ranked.evaluate(sets, named(picks)))
    best = [top[0][1] for top in ranked.top_labels(sets, 1)]
    assert best == pytest.approx(list(map(max, listed.decision_function(sets))), abs=0.01)
    with pytest.raises(InputError, match="top_labels"):
        ranked.decision_function(sets)
    with pytest.raises(InputError, match="n_labels and radius"):
        ranked.risk_bound()


def test_evaluate_on_a_case_worked_by_hand():
    model = MLSP(cost=(1, 0.5)).fit([[[1.0], [-1.0]]], [[0]])
    sets = [[[3.0], [2.0], [-2.0]], [[-1.0]], [[2.0]]]
    scores = model.evaluate(sets, [[0, 2], [], []])
    assert scores["max_loss"] == pytest.approx((1 + 0 + 0.5) / 3)
    assert scores["sum_loss"] == pytest.approx((1.5 + 0 + 0.5) / 3)
    assert scores["mauc"] == pytest.approx((1 + 2 / 3) / 2)
    assert scores["f1"] == pytest.approx((0.5 + 1 + 0) / 3)


def test_right_labels_missing_from_a_ranking_lower_its_area():
    assert measures.mean_auc([([True], np.ones(1), 2), ([], np.ones(0), 1)]) == 0.25


def test_the_bound_follows_the_theorem():
    rng = np.random.default_rng(0)
    sets = list(np.array([[1.0], [-1.0]]) * rng.uniform(0.9, 1, size=(500, 2, 1)))
    model = MLSP(1000, fit_intercept=False).fit(sets, [[0]] * 500)
    norm, radius = model.coef_[0] ** 2, np.abs(sets).max()
    loss = np.mean(np.abs(sets).min(axis=(1, 2)) * model.coef_[0] < 1)
    root = math.sqrt((radius**2 * norm * math.log(3 * 500 / norm) + math.log(500 / 0.1)) / 998)
    bound = model.risk_bound(0.1)
    assert bound.value == pytest.approx(loss + norm / 500 + root)
    assert not bound.vacuous
    assert bound.value < model.risk_bound(0.1, n_labels=10**6).value < 2 * bound.value


def test_the_bound_says_when_it_is_vacuous():
    for examples in (separable(0, 10), separable(0, 1)):
        bound = MLSP().fit(*examples).risk_bound()
        assert bound.vacuous
        assert "vacuous" in str(bound)
    with pytest.raises(InputError, match="at most 1"):
        MLSP(cost=(2, 1)).fit(*separable(0, 5)).risk_bound()


def test_a_ranking_out_of_order_is_refused():
    space, items = RankedRows(), np.array([[1.0], [-1.0]])
    model = MLSP(label_space=space).fit([items], [["y0"]])
    space.ranked = lambda x, weights: ["y1", "y0"]
    with pytest.raises(InputError, match="falling"):
        model.top_labels([items], 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "C must"),
        ({"cost": (1, -1)}, "cost must"),
        ({"cost": 3}, "cost must"),
        ({"cost": lambda right, label: math.nan}, "cost of label"),
        ({"kernel": "cubic"}, "kernel must"),
        ({"kernel": lambda a, b: -a @ b.T}, "semi-definite"),
        ({"kernel": lambda a, b: 1.0}, "len"),
        ({"label_space": object()}, "needs features"),
        ({"label_space": RankedRows(), "kernel": "rbf"}, "can list"),
        ({"label_space": RankedRows(), "cost": lambda right, label: 2}, "at most 1"),
    ],
)
def test_bad_options_are_named(options, message):
    sets, picks = noisy_examples(0)
    with pytest.raises(InputError, match=message):
        MLSP(**options).fit(sets, named(picks) if "label_space" in options else picks)


@pytest.mark.parametrize(("answer", "message"), [(["y9"], "not one of"), ("y0", "collection")])
def test_bad_answers_are_named(answer, message):
    with pytest.raises(InputError, match=f"example 1.*{message}"):
        MLSP(label_space=ListedRows()).fit([np.eye(2)] * 2, [["y0"], answer])


def test_an_endless_answer_is_refused(monkeypatch):
    model = MLSP(label_space=RankedRows()).fit([np.array([[1.0], [-1.0]])], [["y0"]])
    monkeypatch.setattr(spaces, "MAX_RANKED", 10)
    with pytest.raises(LimitError):
        model.predict([np.ones((11, 1))])


def test_it_behaves_as_an_estimator():
    model = clone(MLSP(3.0, cost=(1, 2)))
    assert model.get_params()["cost"] == (1, 2)
    assert not hasattr(model, "coef_")
    with pytest.raises(NotFittedError):
        model.predict([[[1.0]]])
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match="expected 3"):
        model.fit(*noisy_examples(0)).predict([[[1.0]]])


def test_the_examples_in_the_docs_learn():
    names = {}
    page = (ROOT / "docs" / "lampert.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["model"].score(names["ground_sets"][60:], names["subsets"][60:]) > 0.9
    assert names["stylist"].score(names["wardrobes"][20:], names["answers"][20:]) > 0.9

"""The solvers find the optimum, and their certificates are true."""

import sys

import numpy as np
import pytest

from subsetlab import SVMOS, set_accuracy
from subsetlab.core.errors import CancelledError
from subsetlab.core.learners.oracle import SubsetSelection
from subsetlab.core.learners.subset_problem import SubsetProblem
from subsetlab.core.solver.algorithm1 import DualQP, algorithm_1, train_by_algorithm_1
from subsetlab.core.solver.cutting_plane import CuttingPlane, train
from subsetlab.core.solver.problem import Problem
from support.solver import every_cut, noisy_examples, objective, slacks, solve_full_qp

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:SVM_OS's weights are 0", "ignore:cvxopt is not", "ignore:The items lie over"
)


def as_problem(ground_sets, masks):
    rows = np.vstack(ground_sets)
    ends = np.cumsum([len(mask) for mask in masks])
    return SubsetProblem(rows, np.split(np.arange(len(rows)), ends[:-1]), masks)


class Listed(Problem):
    def __init__(self, cuts):
        self.listed, self.n_examples, self.dimension = cuts, len(cuts), cuts[0][0].shape[1]

    def cut(self, example, weights):
        normals, offsets = self.listed[example]
        worst = np.argmax(offsets - normals @ weights)
        return normals[worst], offsets[worst]


@pytest.mark.parametrize("solver", ["auto", "cvxopt"])
@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize(("width", "intercept"), [(1, False), (3, True), (40, False), (40, True)])
def test_against_the_full_qp(solver, C, width, intercept):
    ground_sets, masks = noisy_examples(width, width=width, pool=15)
    masks[0][:], masks[1][:] = False, True
    padded = [
        np.pad(items, ((0, 0), (0, int(intercept))), constant_values=1) for items in ground_sets
    ]
    weights, optimum = solve_full_qp(list(map(every_cut, padded, masks)), C)
    model = SVMOS(C, 1e-7, intercept, solver).fit(ground_sets, masks)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.coef_ == pytest.approx(weights[:width], abs=1e-3)
    assert model.intercept_ == pytest.approx(weights[width:].sum(), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_any_problem_of_cuts_with_true_bounds_at_every_pass(seed):
    rng = np.random.default_rng(seed)
    cuts = [(rng.normal(size=(5, 4)) + 0.5, rng.normal(size=5)) for _ in range(12)]
    optimum = solve_full_qp(cuts, 5.0)[1]
    result = train(Listed(cuts), 5.0, 1e-7)
    assert result.converged
    assert all(each.dual - 1e-7 <= optimum <= each.primal + 1e-7 for each in result.history)


@pytest.mark.parametrize("C", [0.1, 1000])
def test_both_solvers_reach_the_same_objective(C):
    ground_sets, masks = noisy_examples(0, n_sets=12, largest=25, width=10, pool=100)
    fast, reference = (SVMOS(C, solver=name).fit(ground_sets, masks) for name in ("auto", "cvxopt"))
    assert fast.objective_ == pytest.approx(reference.objective_, rel=1e-3)


@pytest.mark.parametrize("seed", range(120))
def test_awkward_problems_converge_cold_and_warm(seed):
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 2, 5, 60])
    ground_sets, masks = noisy_examples(
        seed, rng.choice([2, 5, 20]), rng.choice([1, 12, 30]), width,
        pool=rng.choice([3, 20, 300]), noise=rng.choice([0, 0.3, 10]),
    )  # fmt: skip
    scales, mixing = 10 ** rng.uniform(-2, 2, width), rng.normal(size=(min(width, 2), width))
    distort = [np.round, lambda x: x * scales, lambda x: x + 100, lambda x: x[:, :2] @ mixing]
    ground_sets = list(map(distort[seed % 4], ground_sets))
    first_C, C = 10.0 ** rng.integers(-6, 6, size=2)
    cold = SVMOS(C, fit_intercept=seed % 3 == 0).fit(ground_sets, masks)
    warm = SVMOS(first_C, fit_intercept=seed % 3 == 0).fit(ground_sets[:1], masks[:1])
    warm.set_params(C=C).partial_fit(ground_sets[1:], masks[1:])
    for model, other in ((cold, warm), (warm, cold)):
        assert model.gap_ <= 1e-3
        assert model.objective_ == pytest.approx(objective(model, ground_sets, masks), rel=1e-6)
        assert model.objective_ * (1 - model.gap_) <= other.objective_ * (1 + 1e-7)


@pytest.mark.parametrize("noise", [0, 1])
def test_the_papers_range_of_C_on_pixel_like_features(noise):
    ground_sets, masks = noisy_examples(1, n_sets=30, largest=40, width=120, pool=60, noise=noise)
    blur = np.exp(-np.abs(np.subtract.outer(np.arange(120), np.arange(120))) / 10)
    ground_sets = [np.round(128 + 10 * items @ blur) for items in ground_sets]
    model = SVMOS(1e-6).fit(ground_sets, masks)
    for C in 10.0 ** np.arange(-5, 5):
        assert model.set_params(C=C).partial_fit([], []).converged_
        assert model.objective_ == pytest.approx(objective(model, ground_sets, masks), rel=1e-5)


def test_ground_sets_of_a_thousand():
    items = np.random.default_rng(0).normal(size=(4, 1000, 5))
    model = SVMOS(C=10).fit(items[:3], items[:3, :, 0] > 0)
    assert model.score(items[3:], items[3:, :, 0] > 0) > 0.97


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_slack_bounds_the_training_loss(C):
    ground_sets, masks = noisy_examples(2, n_sets=30, largest=20)
    model = SVMOS(C).fit(ground_sets, masks)
    losses = 1 - np.array(list(map(set_accuracy, masks, model.predict(ground_sets))))
    assert losses.any()
    assert (slacks(model, ground_sets, masks) >= losses - 1e-12).all()


@pytest.mark.parametrize(("C", "epsilon"), [(0.01, 0.5), (0.1, 0.1), (10, 0.01)])
def test_algorithm_1_keeps_its_bounds_on_constraints_and_gap(C, epsilon):
    ground_sets, masks = noisy_examples(3, largest=8)
    cuts = list(map(every_cut, ground_sets, masks))
    radius = max(np.linalg.norm(normals, axis=1).max() for normals, _ in cuts)
    bound = max(2 * len(masks) / epsilon, 8 * C * radius**2 / epsilon**2)
    dual, duals = DualQP(3), []

    def solve_dual(S, cap):
        weights = dual.solve(S, cap)
        duals.append(dual.objective)
        return weights

    w = algorithm_1(SubsetSelection(), ground_sets, masks, C, epsilon, solve_dual)
    assert 0 < dual.n_constraints <= bound
    slack = np.mean([(offsets - normals @ w).max() for normals, offsets in cuts])
    assert w @ w / 2 + C * slack <= solve_full_qp(cuts, C)[1] + C * epsilon
    # The bound follows from the least rise of the dual per constraint, a much tighter check.
    assert np.diff(duals).min() >= C / bound


@pytest.mark.parametrize("installed", [True, False])
def test_algorithm_1_has_true_bounds_with_or_without_cvxopt(installed, monkeypatch):
    ground_sets, masks = noisy_examples(4)
    weights, optimum = solve_full_qp(list(map(every_cut, ground_sets, masks)), 10)
    if not installed:
        monkeypatch.setitem(sys.modules, "cvxopt", None)
        with pytest.warns(UserWarning, match="cvxopt is not installed"):
            SVMOS(solver="cvxopt").fit(ground_sets, masks)
    result = train_by_algorithm_1(SubsetSelection(), ground_sets, masks, 10, 1e-7)
    assert all(each.dual - 1e-7 <= optimum <= each.primal + 1e-7 for each in result.history)
    assert result.converged and result.weights == pytest.approx(weights, abs=1e-4)


def test_progress_rises_and_can_cancel_without_harm():
    problem, shares = as_problem(*noisy_examples(5, n_sets=30, largest=20)), []

    def cancel_soon(share, message):
        shares.append(share)
        if len(shares) == 4:
            raise CancelledError

    solver = CuttingPlane(problem.dimension)
    with pytest.raises(CancelledError):
        solver.solve(problem, 10, 1e-6, cancel_soon)
    assert shares == sorted(shares)
    assert 0 < shares[-1] < 1
    expected = train(problem, 10, 1e-6).objective
    assert solver.solve(problem, 10, 1e-6).objective == pytest.approx(expected, rel=1e-6)


def large_sets(count, size):
    rng = np.random.default_rng(0)
    items = rng.normal(size=(count, size, 12))
    return list(items), list(items[..., :3].sum(axis=2) + 0.5 * rng.normal(size=(count, size)) > 0)


def test_large_sets_reach_the_same_optimum_in_fewer_passes():
    ground_sets, masks = large_sets(12, 800)
    model = SVMOS(1.0).fit(ground_sets, masks)
    plain = train(as_problem(ground_sets, masks), 1.0)
    assert model.objective_ == pytest.approx(objective(model, ground_sets, masks), rel=1e-9)
    assert model.objective_ * (1 - model.gap_) <= plain.objective
    assert model.objective_ == pytest.approx(plain.objective, rel=1e-3)
    assert model.n_iter_ < len(plain.history) / 2


@pytest.mark.parametrize("scale", [0, 1e-9, -1, 1e4])
def test_a_poor_start_still_reaches_the_optimum(scale):
    problem = as_problem(*large_sets(6, 40))
    plain = train(problem, 1.0)
    result = CuttingPlane(12).solve(problem, 1.0, start=scale * plain.weights)
    assert result.converged
    assert result.objective == pytest.approx(plain.objective, rel=1e-3)

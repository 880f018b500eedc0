from itertools import product

import numpy as np
import pytest

from subsetlab.core.learners.mlsp import baselines
from subsetlab.core.learners.mlsp.spaces import Cost, Space
from subsetlab.core.solver.cutting_plane import train
from support.mlsp import ListedRows, RankedRows, named, noisy_examples, solve_written_out


@pytest.mark.parametrize("space", [ListedRows(), RankedRows()])
@pytest.mark.parametrize("seed", range(3))
def test_ssvm_matches_the_whole_qp(space, seed):
    sets, picks = noisy_examples(seed)
    cuts = [
        [((x[right] - x[y]) / (1 + y), 1 / (1 + y)) for y in range(len(x)) if y not in pick]
        for x, pick in zip(sets, picks, strict=True)
        for right in pick
    ]
    cost = Cost(lambda right, label: 1 / (1 + int(label[1:])))
    result = baselines.train_ssvm(Space(space), sets, named(picks), cost, 10, 1e-7)
    assert result.objective == pytest.approx(solve_written_out(cuts, 10)[0], rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_p_ssvm_matches_the_qp_over_every_subset(seed):
    sets, picks = noisy_examples(seed)
    cuts = []
    for x, pick in zip(sets, picks, strict=True):
        truth = np.isin(np.arange(len(x)), pick)
        costs = np.where(truth, 1.0, 0.4)
        subsets = map(np.array, product([False, True], repeat=len(x)))
        cuts.append(
            [(x[truth].sum(0) - x[y].sum(0), costs[y != truth].max(initial=0)) for y in subsets]
        )
    space, cost = Space(ListedRows()), Cost.parse((1, 0.4))
    result = train(baselines.PowerSetProblem(space, sets, named(picks), cost), 10, 1e-7)
    assert result.objective == pytest.approx(solve_written_out(cuts, 10)[0], rel=1e-5)


def test_jkse_finds_the_nearest_point_of_the_right_pairs_and_ignores_the_rest():
    sets = [np.array([[2.0, 0.0], [9.0, -9.0]]), np.array([[0.0, 2.0]]), np.array([[-5.0, 1.0]])]
    weights = baselines.train_jkse(Space(ListedRows()), sets, named([[0], [0], []]), nu=0.1)
    assert weights == pytest.approx([1, 1], abs=1e-4)


def test_independent_svms_learn_each_label_even_a_constant_one():
    features = np.random.default_rng(0).normal(size=(60, 2))
    is_right = np.column_stack([features > 0.3, np.zeros(60, bool), np.ones(60, bool)])
    weights, intercepts = baselines.train_independent(features, is_right, C=1e6)
    assert np.array_equal(features @ weights.T + intercepts > 0, is_right)

import numpy as np
import pytest
from scipy.stats import entropy

from subsetlab.core.errors import InputError
from subsetlab.core.learners.ddpref import DDPref
from subsetlab.core.learners.depth_diversity import Preference, grow_subsets


def worth(preference, codes, alpha):
    """The definition, written out."""
    total = 0
    for f, column in enumerate(codes.T):
        most = np.log(max(min(len(column), preference.levels[f]), 2))
        miss = preference.diversity[f] - entropy(np.bincount(column)) / most
        total += (1 - alpha) * preference.depth_weights[f] * preference.quality[f, column].mean()
        total += alpha * preference.diversity_weights[f] * (1 - miss**2)
    return total


@pytest.mark.parametrize("seed", range(5))
def test_each_greedy_step_adds_the_best_item(seed):
    rng = np.random.default_rng(seed)
    levels = np.array([2, 5, 3])
    preference = Preference(rng.random((3, 5)), *rng.random((3, 3)), levels)
    codes, alphas, starts = rng.integers(levels, size=(9, 3)), np.array([0, 0.6, 1]), [4, 0, 7]
    orders, worths = grow_subsets(preference, codes, alphas, 6, np.array(starts))
    assert orders[:, 0].tolist() == starts
    for order, alpha, final in zip(orders, alphas, worths, strict=True):
        assert len(set(order)) == 6
        assert final == pytest.approx(worth(preference, codes[order], alpha))
        for step in range(1, 6):
            rest = set(range(9)) - set(order[:step])
            best = max(worth(preference, codes[[*order[:step], new]], alpha) for new in rest)
            assert worth(preference, codes[order[: step + 1]], alpha) == pytest.approx(best)


def middling_examples(seed):
    ground_sets = np.random.default_rng(seed).uniform(-1, 1, (30, 25, 3))
    return ground_sets, np.abs(ground_sets[..., 0]).argsort(axis=1)[:, :5]


def test_it_learns_a_middling_value_and_which_feature_matters():
    model = DDPref(alpha=0).fit(*middling_examples(0))
    assert model.score(*middling_examples(1)) > 0.8
    assert model.preference_.depth_weights.argmax() == 0


def test_it_learns_variety():
    ground_sets = np.random.default_rng(0).integers(4, size=(30, 24, 1))
    one_of_each = [np.unique(items, return_index=True)[1] for items in ground_sets]
    model = DDPref(alpha=0.9).fit(ground_sets[:20], one_of_each[:20])
    for items, picked in zip(ground_sets[20:], model.predict(ground_sets[20:]), strict=True):
        assert sorted(items[picked, 0]) == [0, 1, 2, 3]


def test_with_alpha_equals_a_fresh_fit_and_leaves_the_model_alone():
    examples = middling_examples(0)
    model = DDPref(alpha=0).fit(*examples)
    before = model.preference_.depth_weights.copy()
    changed, fresh = model.with_alpha(0.9), DDPref(alpha=0.9).fit(*examples)
    assert np.array_equal(changed.predict(examples[0]), fresh.predict(examples[0]))
    assert model.alpha == 0
    assert np.array_equal(model.preference_.depth_weights, before)


def test_small_empty_and_constant_sets():
    items = np.column_stack([np.arange(4.0), np.ones(4)])
    model = DDPref(size=3).fit([items, items, items[:0]], [[0, 1, 2, 3], [], []])
    assert [len(pick) for pick in model.predict([items * 50, items[:2], items[:0]])] == [3, 2, 0]


@pytest.mark.parametrize(
    ("model", "subset", "cause"),
    [(DDPref(2), [0], "alpha"), (DDPref(size=0), [0], "size"), (DDPref(), [], "Nothing is picked")],
)
def test_refusals(model, subset, cause):
    with pytest.raises(InputError, match=cause):
        model.fit([np.eye(3)], [subset])

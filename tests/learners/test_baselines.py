import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from subsetlab.core.learners.baselines import Finder, ItemLogistic, PickEverything, RandomPicks


@pytest.fixture
def examples():
    """Noisy picks from sets that share their items."""
    rng = np.random.default_rng(0)
    pool = rng.normal(100, 30, (60, 4))
    ground_sets = [pool[rng.choice(60, 20, replace=False)] for _ in range(40)]
    return ground_sets, [items[:, 0] + rng.normal(0, 20, 20) > 125 for items in ground_sets]


def test_picking_everything_scores_the_share_liked(examples):
    assert PickEverything().fit(*examples).score(*examples) == pytest.approx(np.mean(examples[1]))


def test_random_picks_are_seeded_and_as_many_as_in_training(examples):
    first, again, other = (
        RandomPicks(seed).fit(*examples).predict([np.zeros((5000, 4))])[0] for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()
    assert len(first) / 5000 == pytest.approx(np.mean(examples[1]), abs=0.02)


@pytest.mark.parametrize("balanced", [True, False])
def test_counting_repeated_items_equals_listing_them(examples, balanced):
    items, picked = np.vstack(examples[0]), np.concatenate(examples[1])
    scaled = (items - items.mean(axis=0)) / np.sqrt(items.var(axis=0).mean())
    reference = LogisticRegression(C=0.1, class_weight="balanced" if balanced else None)
    expected = reference.fit(scaled, picked).decision_function(scaled)
    ours = ItemLogistic(0.1, balanced).fit(*examples).decision_function([items])[0]
    np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("subset", [[], [0, 1, 2]])
def test_logistic_repeats_an_answer_that_never_varied(subset):
    assert ItemLogistic().fit([np.eye(3)], [subset]).predict([np.eye(3)])[0].tolist() == subset


def test_finder_solves_the_logistic_regression_that_it_states():
    rng = np.random.default_rng(0)
    items, others = rng.normal(3, [1, 1, 50], (2, 80, 3))
    picked = items[:, 0] + rng.normal(size=80) > 3.5
    rows = np.vstack([items, others])
    variances = rows.var(axis=0)
    spreads = np.sqrt(3 * np.array([*[variances[:2].mean()] * 2, variances[2]]))
    design = np.c_[7 * (rows - rows.mean(axis=0)) / spreads, np.full(160, 5)]
    reference = LogisticRegression(fit_intercept=False, tol=1e-8)
    reference.fit(design, np.r_[picked, [False] * 80], np.repeat([1, 0.05], 80))
    # The first answer is the opposite, and only the last counts.
    ours = Finder(None, [2, 1], others).fit([items, items], [~picked, picked])
    expected = reference.decision_function(design)
    np.testing.assert_allclose(ours.decision_function([rows])[0], expected, atol=0.02)


@pytest.mark.parametrize("sign", [1, -1])
def test_picks_confirm_or_overrule_finders_hint(sign):
    items = np.random.default_rng(0).normal(size=(200, 40))
    model = Finder(hint=np.eye(40)[0], unlabelled=items)
    assert (items[model.fit([], []).predict([items])[0], 0] > 0.5).all()
    assert sign * model.fit([items], [sign * items[:, 0] > 0]).hint_weights_[0] > 1

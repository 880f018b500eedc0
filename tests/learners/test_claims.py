"""A model claims no more than the picks show, and a shared one gives nobody's picks away."""

import json
import warnings

import numpy as np
import pytest

from subsetlab import MLSP, SVMOS, Automatic, SetAwareSVM, f1
from subsetlab.core.errors import InputError
from subsetlab.core.learners import registry
from subsetlab.core.types import Example


def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize(
    ("signal", "threshold", "flips"), [(0, 1.1, 0), (0.4, 2.1, 0), (99, 99, 0.05)]
)
def test_probabilities_average_the_share_picked(signal, threshold, flips):
    draws = rng()
    sets = draws.normal(size=(120, 12, 5))
    picks = signal * sets[..., 0] + draws.logistic(size=(120, 12)) > threshold
    picks ^= draws.random(picks.shape) < flips
    probabilities = Automatic().fit(sets[:20], picks[:20]).predict_proba(sets[20:])
    assert np.mean(probabilities) == pytest.approx(picks[:20].mean(), abs=0.025)


@pytest.mark.parametrize("collection", [60, 2000])
def test_random_picks_bring_no_claim_and_flat_probabilities(collection):
    draws = rng()
    items = draws.normal(size=(collection, 40))
    sets = items[[draws.choice(collection, 24, replace=False) for _ in range(30)]]
    picks = [draws.choice(24, 6, replace=False) for _ in range(10)]
    models = Automatic().fit(sets[:10], picks), SetAwareSVM().fit(sets[:10], picks)
    for model in models:
        (finding,) = (one for one in model.findings(sets) if one.kind == "items")
        assert finding.sentence.startswith("Nothing so far") and not finding.groups
    assert np.abs(np.array(models[0].predict_proba(sets[10:])) - 0.25).mean() < 0.04


@pytest.fixture(scope="module")
def table():
    rows = rng().normal(size=(120, 4))
    liked = set(np.flatnonzero(rows[:, 0] + rows[:, 1] > 0.3).tolist())
    grids = map(tuple, np.arange(36).reshape(3, 12).tolist())
    return rows, [Example(grid, frozenset(liked.intersection(grid))) for grid in grids]


@pytest.mark.parametrize("name", registry.LEARNERS)
def test_a_large_offset_does_no_harm(table, name):
    rows, examples = table
    near, far = (registry.train(name, rows + by, examples, mixed_units=True) for by in (0, 1e12))
    liked = np.flatnonzero(rows[40:, 0] + rows[40:, 1] > 0.3)
    assert f1(liked, far.predict(rows[40:] + 1e12)) > f1(liked, near.predict(rows[40:])) - 0.06


@pytest.mark.parametrize("learner", [Automatic, SetAwareSVM, SVMOS, MLSP, "svmos", "logistic"])
def test_values_that_hide_the_rest_are_refused(table, learner):
    rows, examples = table
    wild = rows.copy()
    wild[7, 2] = -99999
    for items, message in (wild, "Feature 2 has the value -99999"), (rows + 1e15, "last digits"):
        with pytest.raises(InputError, match=message):
            if isinstance(learner, str):
                registry.train(learner, items, examples)
            else:
                learner().fit(items[:36].reshape(3, 12, 4), [one.mask for one in examples])


def test_long_tails_flags_and_sparse_descriptors_are_not_wild():
    draws = rng()
    rare = np.arange(240) == 7
    table = np.column_stack([draws.lognormal(0, 3, 240), 5000 * rare, draws.poisson(0.1, 240)])
    sparse = draws.random((240, 200)) * np.where(draws.random((240, 200)) < 0.02, 1, 1e-7)
    for items in (table, sparse):
        assert Automatic().fit([items], [rare]).n_features_in_ == items.shape[1]


def test_a_shared_model_keeps_the_common_taste_but_no_name_and_no_pick():
    draws = rng()
    sets = draws.normal(size=(60, 8, 5))
    picks = np.sin(sets[..., 0]) + draws.logistic(size=(60, 8)) / 2 > 0
    model = Automatic().fit(sets[:30], picks[:30], [f"Zoé {n % 6}" for n in range(30)])
    assert not np.allclose(model.utility(sets[0], "Zoe\u0301 0"), model.utility(sets[0]))
    description, arrays = model.without_people().to_arrays()
    shared = Automatic.from_arrays(description, arrays)
    assert "Zo" not in json.dumps(description)
    assert np.array_equal(shared.utility(sets[0], "Zoé 0"), shared.utility(sets[0]))
    trained, new = np.vstack(sets[:30]), np.vstack(sets[30:])
    kept = shared.reference_items()
    assert len(kept) <= 24 and np.abs(kept[:, None] - trained).max(axis=2).min() > 0.01
    assert np.corrcoef(shared.utility(new), model.utility(new))[0, 1] > 0.95
    assert np.abs(np.subtract(*(m.predict_proba(sets[30:]) for m in (shared, model)))).mean() < 0.05


@pytest.mark.parametrize("offset", [100, 1e12])
@pytest.mark.parametrize("learner", [SVMOS, MLSP])
def test_a_model_that_never_centres_names_an_offset(learner, offset):
    sets = np.random.default_rng(0).normal(size=(6, 8, 3))
    with warnings.catch_warnings(record=True, action="always") as said:
        for shift in (0, offset):
            learner().fit(sets + shift, sets[..., 0] > 0)
            assert any("Subtract their mean" in str(each.message) for each in said) == bool(shift)


def test_a_rare_kind_learnt_on_recurring_items_keeps_most_of_its_share_among_new_ones():
    ratios = []
    for draws in map(np.random.default_rng, range(6)):
        items = draws.normal(size=(800, 150))
        liked = items[:, :20].sum(axis=1) + 3 * draws.normal(size=800) > 7.5
        shown = np.array([draws.choice(150, 60, replace=False) for _ in range(30)])
        model = Automatic().fit(items[shown], liked[shown])
        new = items[200:].reshape(10, 60, -1)
        ratios.append(np.mean(model.predict_proba(new)) / liked[:150].mean())
    assert np.mean(ratios) == pytest.approx(1, abs=1 / 3)

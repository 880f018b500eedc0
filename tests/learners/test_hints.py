"""What Automatic is told beside the picks: hints, groups of features and targeted sets."""

import numpy as np
import pytest

from subsetlab import Automatic, set_accuracy
from subsetlab.core.errors import InputError
from subsetlab.core.features import text
from subsetlab.core.learners import registry
from subsetlab.core.learners.automatic.vocabulary import vocabulary_for
from subsetlab.core.types import Example

WIDTH = 200


@pytest.fixture(scope="module")
def world():
    """Sets of twelve, the best three of each along a direction, that direction and another."""
    rng = np.random.default_rng(3)
    sets, (liked, other) = rng.normal(size=(60, 12, WIDTH)) + 5, rng.normal(size=(2, WIDTH))
    return sets, np.argsort(sets @ liked)[:, -3:], liked, other


def accuracy(model, sets, picks):
    return np.mean(list(map(set_accuracy, picks[30:], model.predict(sets[30:]))))


def test_a_hint_alone_picks_the_best_quarter_with_modest_probabilities(world):
    sets, picks, liked, _ = world
    fitted = Automatic(hint=1e-3 * liked).fit([], [])
    for model in (fitted, Automatic.from_arrays(*fitted.to_arrays())):
        assert accuracy(model, sets, picks) == 1 and model.hint_weights_.tolist() == [1]
        probabilities = np.array(model.predict_proba(sets))
        assert probabilities.mean() == pytest.approx(0.25, abs=0.01)
        assert 0.4 < probabilities.max() < 0.8
        assert not any(one.groups for one in model.findings(sets) if one.kind == "items")


def test_picks_confirm_forget_or_reverse_a_hint(world):
    sets, picks, liked, other = world
    none, right, wrong, opposite = (
        Automatic(hint).fit(sets[:5], picks[:5]) for hint in (None, liked, other, -liked)
    )
    assert right.hint_weights_ > 1 and abs(wrong.hint_weights_) < 0.5 and opposite.hint_weights_ < 0
    alone = accuracy(none, sets, picks)
    assert min(accuracy(right, sets, picks), accuracy(opposite, sets, picks)) > alone + 0.3
    assert accuracy(wrong, sets, picks) > alone - 0.05


def test_each_hint_has_its_own_weight_however_the_sets_came_and_is_saved(world):
    sets, picks, liked, other = world
    whole = Automatic([liked, other]).fit(sets[:22, :], picks[:22])
    steps = Automatic([liked, other]).fit([], []).partial_fit(sets[:21], picks[:21])
    steps.partial_fit(sets[21:22], picks[21:22])
    assert whole.hint_weights_[0] > 1 > abs(whole.hint_weights_[1])
    for same in (steps, Automatic.from_arrays(*whole.to_arrays())):
        assert np.array_equal(same.hint, [liked, other])
        assert np.array_equal(same.hint_weights_, whole.hint_weights_)
        assert np.array_equal(same.predict_proba(sets[30:33]), whole.predict_proba(sets[30:33]))
    items, picked, numbers = steps.training_tiles()
    assert np.isclose(
        items[picked].sum(), sum(x[y].sum() for x, y in zip(sets[:22], picks, strict=False))
    )
    assert np.bincount(numbers).tolist() == [12] * 22


def test_a_changed_hint_is_not_continued_from(world):
    sets, picks, liked, other = world
    features = sets.reshape(-1, WIDTH)
    examples = [
        Example(tuple(range(12 * n, 12 * n + 12)), frozenset((12 * n + picks[n]).tolist()))
        for n in range(3)
    ]
    model = registry.train("automatic", features, [], hint=liked)
    assert set(model.predict(sets[0])) == set(picks[0])
    for hint in (liked, other, None):
        model = registry.train("automatic", features, examples, hint=hint, previous=model)
        fresh = registry.train("automatic", features, examples, hint=hint)
        assert np.array_equal(model.scores(sets[9]), fresh.scores(sets[9]))


def test_the_picks_find_the_group_that_matters_whatever_its_unit():
    rng = np.random.default_rng(3)
    factors = rng.normal(size=(60, 12, 2, 8))
    parts = [factors[:, :, n] @ rng.normal(size=(8, 150)) for n in range(2)]
    sets, picks = np.dstack([1000 * parts[0], parts[1]]), np.argsort(factors[..., 1, 0])[:, -3:]
    model = Automatic(feature_groups=(150, 150)).fit(sets[:5], picks[:5])
    moved = model.utility(sets[40]) - model.utility(
        np.hstack([sets[41, :, :150], sets[40, :, 150:]])
    )
    assert (
        accuracy(model, sets, picks) > 0.75 and moved.std() < 0.15 * model.utility(sets[40]).std()
    )


def test_targeted_sets_teach_the_utility_but_no_size():
    sets = np.random.default_rng(3).normal(size=(40, 12, 3))
    picks = np.argsort(sets[..., 0])[:, -9:]
    for targeted, kinds in ((True, {"items"}), (False, {"items", "size"})):
        model = Automatic().fit(sets[:10], picks[:10], targeted=[targeted] * 10)
        assert {finding.kind for finding in model.findings(sets)} == kinds
        assert np.corrcoef(model.utility(sets[20]), sets[20, :, 0])[0, 1] > 0.9
    usual = list(np.argsort(sets[10:16, :, 0])[:, -2:])
    model = Automatic().fit(sets[:16], [*picks[:10], *usual], targeted=np.arange(16) < 10)
    assert {len(subset) for subset in model.predict(sets[16:])} == {2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hint": "smiling"}, "embed_text"),
        ({"hint": np.ones(3)}, "as long as an item's features, 200"),
        ({"hint": np.zeros(WIDTH)}, "not all zeros"),
        ({"feature_groups": (100, 50)}, "add up to 200"),
    ],
)
def test_a_bad_hint_or_group_is_named(world, options, message):
    with pytest.raises(InputError, match=message):
        Automatic(**options).fit(world[0][:1], world[1][:1])


@pytest.fixture(scope="module")
def pictures():
    """Sets of unit vectors as wide as SigLIP 2's, beside 384 louder columns of noise."""
    rng = np.random.default_rng(5)
    vectors = rng.normal(size=(60, 12, 768))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    return np.concatenate([rng.normal(size=(60, 12, 384)), vectors], axis=2)


def test_a_liking_for_what_is_praised_is_learnt_sooner_than_another(pictures):
    vectors, other = pictures[..., 384:], np.random.default_rng(0).normal(size=768)
    scores = []
    for liked in (text.praise(), other):
        picks = np.argsort(vectors @ liked)[:, -3:]
        model = Automatic().fit(vectors[:5], picks[:5])
        assert model.hint_weights_.size == 0
        scores.append(accuracy(model, vectors, picks))
    assert scores[0] > scores[1] + 0.3


def test_features_joined_with_siglip2_need_no_groups(pictures):
    picks = np.argsort(pictures[..., 384])[:, -3:]
    told, untold = (Automatic(None, g).fit(pictures[:3], picks[:3]) for g in ((384, 768), None))
    np.testing.assert_array_equal(told.utility(pictures[9]), untold.utility(pictures[9]))
    assert vocabulary_for(pictures[0]) and not vocabulary_for(pictures[0, :, ::-1])

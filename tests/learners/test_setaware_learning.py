import numpy as np
import pytest

from subsetlab.core.datasets import synthetic
from subsetlab.core.learners.automatic.estimator import Automatic
from subsetlab.core.learners.setaware import SetAwareSVM
from support.setaware import TEST_SETS, WORLDS, f1_of, majority, points, trained


def mechanisms(model, sets):
    return tuple(dict.fromkeys(one.kind for one in model.findings(sets) if one.kind != "items"))


@pytest.mark.parametrize(
    ("world", "uses", "least", "says"),
    [
        ("alone", (), 0.95, "Nothing so far"),
        ("band", (), 0.93, "Nothing so far"),
        ("top", ("size",), 0.95, "about 4 whatever is shown"),
        ("share", ("size",), 0.95, "% of a grid"),
        ("above mean", ("context",), 0.95, "standard rises and falls"),
        ("odd one", ("context", "size"), 0.8, "stands out"),
        ("if any", ("context",), 0.9, "2 different ways"),
        ("majority", ("context",), 0.95, "2 different ways"),
        ("one colour", ("size", "sameness"), 0.85, "items that are alike"),
    ],
)
def test_learns_the_rule_with_no_more_than_it_needs(world, uses, least, says):
    model, sets, picks = trained(world)
    assert f1_of(model, sets, picks) >= least
    assert mechanisms(model, sets) == uses
    assert says in " ".join(finding.sentence for finding in model.findings(sets))


@pytest.mark.parametrize(
    ("world", "uses"), [("top", ("size",)), ("one colour", ("size", "sameness"))]
)
def test_automatic_ranks_as_well_and_takes_the_right_number(world, uses):
    sets, picks = WORLDS[world]()
    model = Automatic().fit(sets[:-TEST_SETS], picks[:-TEST_SETS])
    assert f1_of(model, sets[-TEST_SETS:], picks[-TEST_SETS:]) >= 0.93
    assert mechanisms(model, sets) == uses


def test_takes_one_from_each_cluster_although_f1_prefers_everything():
    model, *_ = trained("clusters")
    (sets, _), memberships = synthetic.one_per_cluster(np.random.default_rng(8), 40)
    exact = [
        sorted(clusters[picked]) == sorted(set(clusters))
        for clusters, picked in zip(memberships, model.predict(sets), strict=True)
    ]
    assert np.mean(exact) >= 0.9

    (finding,) = [one for one in model.findings(sets) if one.kind == "variety"]
    assert finding.sentence == "You avoid near-duplicates."
    assert finding.groups
    for _, ((index, kept), (_, dropped)) in finding.groups:
        assert memberships[index][kept] == memberships[index][dropped]


@pytest.mark.parametrize("seed", range(3))
def test_takes_one_from_each_loose_cluster(seed):
    rng, sets, picks, counts = np.random.default_rng(seed), [], [], []
    for count in rng.integers(2, 9, size=60 + TEST_SETS):
        sets.append(rng.normal(size=(count, 10))[np.arange(20) % count])
        sets[-1] += 0.3 * rng.normal(size=(20, 10))
        picks.append(np.arange(count))
        counts.append(count)
    predicted = SetAwareSVM().fit(sets[:60], picks[:60]).predict(sets[60:])
    exact = [
        sorted(chosen % count) == list(range(count))
        for chosen, count in zip(predicted, counts[60:], strict=True)
    ]
    assert np.mean(exact) >= 0.7


@pytest.mark.parametrize("seed", range(3))
def test_finds_the_branches_of_sets_that_lie_far_apart(seed):
    rng = np.random.default_rng(seed)
    sets = [rng.normal(size=(20, 8)) + rng.normal(size=8) for _ in range(80 + TEST_SETS)]
    picks = [np.flatnonzero(x[:, 1 if x[:, 0].mean() > 0 else 2] > 0) for x in sets]
    assert f1_of(SetAwareSVM().fit(sets[:80], picks[:80]), sets[80:], picks[80:]) > 0.93


def test_each_branch_is_illustrated_by_what_triggers_it_and_what_it_picks():
    model, sets, _ = trained("if any")
    features_liked = []
    for finding in model.findings(sets):
        triggers, picked = (np.array([sets[s][i] for s, i in g]) for _, g in finding.groups)
        features_liked.append(picked.mean(axis=0).argmax())
        assert (triggers[:, 2].mean() > 0) == (features_liked[-1] == 1)
    assert sorted(features_liked) == [0, 1]


def test_hedges_when_nothing_in_the_set_tells_the_branch():
    coin = np.random.default_rng(0)
    sets, picks = points(lambda x: np.flatnonzero(x[:, 0] * coin.choice([-1, 1]) > 0), 60)
    model = SetAwareSVM().fit(sets[:-TEST_SETS], picks[:-TEST_SETS])
    assert f1_of(model, sets[-TEST_SETS:], picks[-TEST_SETS:]) > 0.6  # guessing scores 0.5


def test_labels_learned_by_heart_are_not_trusted_on_new_items():
    rng = np.random.default_rng(0)
    items, liked = rng.normal(size=(150, 100)), rng.random(150) < 0.25
    shown = [rng.choice(150, 30, replace=False) for _ in range(40)]
    model = SetAwareSVM().fit([items[rows] for rows in shown], [liked[rows] for rows in shown])
    assert mechanisms(model, [items]) == ()
    assert len(model.predict([rng.normal(size=(50, 100))])[0]) == 50


@pytest.mark.parametrize("make", [lambda: majority(60), lambda: points(lambda x: x[:, 0] > 0, 10)])
def test_units_do_not_matter(make):
    sets, picks = make()
    units = 10.0 ** np.random.default_rng(0).integers(-6, 7, size=sets[0].shape[1])
    sets = [(items + 5) * units for items in sets]
    model = SetAwareSVM().fit(sets[:-TEST_SETS], picks[:-TEST_SETS])
    assert f1_of(model, sets[-TEST_SETS:], picks[-TEST_SETS:]) > 0.85

import numpy as np
import pytest

from subsetlab.core.datasets import synthetic


@pytest.mark.parametrize(
    ("make", "centres"),
    [
        (synthetic.moons, [[0, 2 / np.pi], [1, 0.5 - 2 / np.pi]]),
        (synthetic.gaussians, [[-(0.5**0.5)] * 2, [0.5**0.5] * 2]),
    ],
)
def test_equivset_picks_the_ten_points_of_the_other_component(make, centres):
    sets, subsets = make(np.random.default_rng(0), 200)
    assert {(items.shape, len(picks)) for items, picks in zip(sets, subsets, strict=True)} == {
        ((100, 2), 10)
    }
    rare = np.array([items[picks].mean(axis=0) for items, picks in zip(sets, subsets, strict=True)])
    common = (100 * np.mean(sets, axis=1) - 10 * rare) / 90
    second = common[:, 0] > np.mean(centres, axis=0)[0]
    assert 0.4 < second.mean() < 0.6
    for side in (False, True):
        np.testing.assert_allclose(common[second == side].mean(0), centres[side], atol=0.03)
        np.testing.assert_allclose(rare[second != side].mean(0), centres[side], atol=0.07)


def test_top_three_has_three_picks_in_shifted_sets():
    sets, subsets = synthetic.top_three(np.random.default_rng(0), 200)
    assert {len(picks) for picks in subsets} == {3}
    assert np.mean(sets, axis=1).var() == pytest.approx(1 + 1 / 20, abs=0.1)


def test_one_per_cluster_picks_each_cluster_once():
    (_, subsets), memberships = synthetic.one_per_cluster(np.random.default_rng(0), 100)
    assert {len(picks) for picks in subsets} == {3, 4, 5, 6}
    for picks, clusters in zip(subsets, memberships, strict=True):
        assert sorted(clusters[picks]) == sorted(set(clusters))

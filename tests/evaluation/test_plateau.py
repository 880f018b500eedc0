import numpy as np

from subsetlab.core.evaluation.plateau import has_plateaued


def share_of_hints(curve, noise):
    rng = np.random.default_rng(0)
    return np.mean([has_plateaued(curve + rng.normal(0, noise, len(curve))) for _ in range(400)])


def test_a_few_grids_say_nothing():
    assert not has_plateaued([])
    assert not has_plateaued([1.0] * 11)


def test_a_flat_curve_has_plateaued_and_a_rising_one_has_not():
    assert has_plateaued([0.2, 0.5, 0.8] + [0.9] * 12)
    assert not has_plateaued(np.linspace(0.3, 0.9, 20))


def test_noise_seldom_makes_a_rising_curve_look_flat():
    assert share_of_hints(np.linspace(0.3, 0.6, 16), noise=0.2) < 0.1


def test_a_long_noisy_plateau_is_usually_noticed():
    assert share_of_hints(np.full(60, 0.8), noise=0.1) > 0.6


def test_a_fall_is_a_change_of_taste_and_not_a_plateau():
    assert not has_plateaued([0.95] * 14 + [0.3] * 6)

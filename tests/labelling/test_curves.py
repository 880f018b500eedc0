from itertools import combinations

import numpy as np
import pytest

from subsetlab import f1, jaccard
from subsetlab.core.cycle.hints import Hint
from subsetlab.core.cycle.record import Answer, Grid, ModelSettings, Prediction, ShownGrid
from subsetlab.core.labelling import curves
from subsetlab.core.labelling.curves import Point, has_plateaued, random_score, rolling


def share_of_hints(curve, noise):
    rng = np.random.default_rng(0)
    return np.mean([has_plateaued(curve + rng.normal(0, noise, len(curve))) for _ in range(400)])


def test_a_few_grids_say_nothing():
    assert not has_plateaued([])
    assert not has_plateaued([1.0] * 11)


def test_a_flat_curve_has_plateaued_and_a_rising_one_has_not():
    assert has_plateaued([0.2, 0.5, 0.8] + [0.9] * 12)
    assert not has_plateaued(np.linspace(0.3, 0.9, 20))


@pytest.mark.parametrize(
    "scores",
    [np.linspace(0.93, 1, 12), [0.9] * 8 + [0.7, 0.8, 0.95, 1], [0.95] * 9 + [0.97, 0.99, 1]],
)
def test_no_plateau_while_the_curve_on_screen_rises(scores):
    assert not has_plateaued(scores)


def test_noise_seldom_makes_a_rising_curve_look_flat():
    assert share_of_hints(np.linspace(0.3, 0.6, 16), noise=0.2) < 0.1


def test_a_long_noisy_plateau_is_usually_noticed():
    assert share_of_hints(np.full(60, 0.8), noise=0.1) > 0.6


def test_a_fall_is_a_change_of_taste_and_not_a_plateau():
    assert not has_plateaued([0.95] * 14 + [0.3] * 6)


@pytest.mark.parametrize("metric", [f1, jaccard])
@pytest.mark.parametrize("picked", range(8))
def test_the_random_baseline_is_the_mean_over_all_subsets(metric, picked):
    scores = [metric(range(picked), guess) for guess in combinations(range(7), picked or 1)]
    assert random_score(metric, 7, picked) == pytest.approx(np.mean(scores))


def test_answering_none_does_not_make_guessing_perfect():
    points = [point(at, range(3) if at != 4 else (), range(3)) for at in range(1, 8)]
    assert max(curves.curve(points, "set_accuracy").random) == pytest.approx(0.25)


def test_no_promise_is_made_about_the_next_grid():
    assert "next grid" not in curves.verdict([]).evidence


def test_the_rolling_mean_looks_only_back():
    mean, error = rolling([0, 1, 1, 1], 2)
    assert mean.tolist() == [0, 0.5, 1, 1]
    assert error[1] > error[0] > error[2] == error[3] > 0


def point(number, picked, predicted, accepted=False, svmos=None):
    def prediction(items):
        return None if items is None else Prediction("automatic", "", "", "", 1, frozenset(items))

    answer = Answer(frozenset(picked), predictions_accepted=accepted)
    shown, settings = ShownGrid(tuple(range(12))), ModelSettings("automatic")
    both = prediction(predicted), prediction(svmos)
    return Point(Grid(number, "", number, 0, shown, settings, "answered", 0, answer, 0, *both))


def share_called_better(right_share):
    """Of simulated people, asked after each of 20 grids."""
    rng, called = np.random.default_rng(0), []
    for _ in range(150):
        guesses = [
            range(3) if rng.random() < right_share else rng.choice(12, 3, replace=False)
            for _ in range(20)
        ]
        points = [point(at, range(3), guess) for at, guess in enumerate(guesses)]
        called.append(any(curves.verdict(points[:end]).better for end in range(1, 21)))
    return np.mean(called)


def test_guessing_is_rarely_called_better_than_guessing_and_skill_is():
    assert share_called_better(0) < 0.08
    assert share_called_better(0.4) > 0.9


def test_picking_everything_or_nothing_is_no_better_than_guessing():
    for guess in (range(12), ()):
        assert not curves.verdict([point(at, range(3), guess) for at in range(20)]).better


def test_accepted_suggestions_cannot_flatter_a_curve_or_the_verdict():
    by_hand = [point(at, range(3), range(2, 5)) for at in range(1, 4)]
    accepted = [point(at, range(3), range(3), accepted=True) for at in range(4, 30)]
    assert curves.curve(by_hand + accepted, "f1") == curves.curve(by_hand, "f1")
    assert curves.verdict(by_hand + accepted) == curves.verdict(by_hand)
    assert "by hand" in curves.verdict(accepted).evidence


def test_the_verdict_is_about_the_model_whose_stars_are_on_screen():
    points = [point(at, range(3), range(3)) for at in range(1, 9)]
    assert curves.verdict(points, ModelSettings("automatic")).better
    for other in (ModelSettings("svmos"), ModelSettings("automatic", hints=(Hint("smiling"),))):
        assert curves.verdict(points, other).summary == "Not tested yet"


def test_svmos_is_scored_on_its_own_predictions():
    points = [point(2, [0, 1], [0, 1], svmos=frozenset({1, 5})), point(3, [0], [0])]
    svmos = curves.curve(curves.svmos_points(points), "set_accuracy")
    assert (svmos.steps, svmos.mean) == ([2], [0.5])


def test_the_end_of_a_curve_is_that_of_the_whole():
    points = [point(at, range(3), range(at % 4, at % 4 + 3)) for at in range(90)]
    whole, end = curves.curve(points, "f1"), curves.curve(points, "f1", last=30)
    assert end.steps == whole.steps[-30:]
    assert end.mean + end.high == pytest.approx(whole.mean[-30:] + whole.high[-30:])

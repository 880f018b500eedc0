from itertools import pairwise, product

import numpy as np
import pytest

from subsetlab import set_accuracy
from subsetlab.core.datasets.rules import CLASS_QUESTIONS
from subsetlab.core.teaching import set_loss
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.objective import C_VALUES, FIRST_C
from subsetlab.core.teaching.secret_rule import ENOUGH_GRIDS, SecretRule
from subsetlab.core.teaching.shortcut import learn_shortcut
from subsetlab.core.teaching.walkthrough import EPSILON
from subsetlab.pages.widgets.teaching.set_loss_slides import story


def test_the_sets_loss_helps_modestly_and_balancing_is_a_fair_rival():
    few = set_loss.compare(set_loss.FEW)
    assert few.single.items_right > few.svmos.items_right and few.single.size < 0.6 * few.size
    assert 0.05 < few.svmos.set_accuracy - few.single.set_accuracy < 0.25
    assert few.balanced.size > 1.5 * few.size and "it beats the SVM" in story(few, 1)[1]
    assert "give up" not in story(few, 4)[0] and few.svmos.slack < 1
    many = set_loss.compare(set_loss.MANY)
    assert "it is level with SVM_OS" in story(many, 3)[1]


def test_with_rare_noisy_picks_svmos_picks_nothing_because_its_bound_is_loose():
    noisy = set_loss.compare(set_loss.RARE_AND_NOISY)
    assert (noisy.svmos.size, noisy.svmos.slack) == (0, pytest.approx(1))
    assert noisy.balanced.set_accuracy > 2 * noisy.share and noisy.balanced.slack > 1
    assert "6 of 6 draws" in story(noisy, 4)[1]


def test_grids_have_binomial_picks_and_none_is_empty():
    items, picked = set_loss.draw_grids(set_loss.Clouds(0.05, 2), 4000, np.random.default_rng(0))
    assert picked.any(axis=1).all()
    assert picked.mean() == pytest.approx(0.05 / (1 - 0.95**24), rel=0.03)
    assert items[picked].mean(0) - items[~picked].mean(0) == pytest.approx([2, 0], abs=0.05)


def test_the_objectives_terms_agree_with_brute_force_and_c_trades_them(faces):
    lesson = Lesson(None, faces)
    lesson.projector.ask(grid_size=12)
    objective = lesson.objective(lesson.projector)
    picked, scores = objective.picked, objective.scores(FIRST_C)
    assert objective.simulated == objective.grids == 5

    def shortfall(subset):
        return 1 - set_accuracy(picked, subset) - 2 * (picked * 1.0 - subset) @ scores

    slack = max(map(shortfall, map(np.array, product([False, True], repeat=12))))
    worst = objective.worst_rival(FIRST_C)
    assert worst.loss - worst.margin == pytest.approx(slack)
    near = objective.rival(objective.near_miss(FIRST_C), FIRST_C)
    assert near.loss - near.margin == pytest.approx(shortfall(near.subset))
    needed = objective.needed(FIRST_C)
    assert 0 < len(needed) < 30 and max(map(shortfall, needed)) > slack - 5 * EPSILON
    costs = [(size, paid / C) for C in C_VALUES for size, paid in [objective.costs(C)]]
    assert all(a[0] < b[0] + 1e-4 and a[1] > b[1] - 1e-3 for a, b in pairwise(costs))
    assert costs[0][1] > 0.8 and costs[-1][1] < 0.05, "the slider spans all slack to none"


def played(faces, rule):
    secret = SecretRule(None, faces)
    for _ in range(ENOUGH_GRIDS):
        secret.projector.labeller.answer_as(
            lambda rows: rule.pick([faces.attributes[r] for r in rows])
        )
    return secret


def test_a_secret_rule_is_named_only_where_a_word_fits(faces):
    untold = SecretRule(None, faces)
    assert untold.taste().status == "unknown" and untold.traits()[0].picked == 0
    shaded = played(faces, CLASS_QUESTIONS["sunglasses"])
    assert "glasses" in str(shaded.taste()) and shaded.traits()[0] == ("in sunglasses", 1, 0)
    left = played(faces, CLASS_QUESTIONS["left"])
    assert left.taste().status == "wordless" and left.traits()[0] == ("looking to our left", 1, 0)


@pytest.mark.parametrize("seed", range(4))
def test_biased_grids_teach_the_light_and_fair_ones_do_not(faces, seed):
    shortcut = learn_shortcut(faces, seed)
    training = shortcut.training
    assert set(faces.having(training.shown, {"lighting": "bright"})) == training.picked
    assert set(faces.having(training.shown, {"eyes": "sunglasses"})) == training.picked
    assert shortcut.same_light.f1 > 0.9
    assert shortcut.light_reversed.f1 < 0.35 and shortcut.light_reversed.bright > 0.7
    assert shortcut.light_reversed.f1 + 0.2 < shortcut.pretrained.f1 < shortcut.retrained.f1
    assert shortcut.retrained.f1 > 0.8
    assert shortcut.retrained.first.example == shortcut.light_reversed.first.example

from itertools import combinations

import pytest

from subsetlab.core.teaching import picnic
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.picnic import FIRST_TABLE, faults, simulated_basket
from subsetlab.pages.widgets.teaching import picnic_slides
from support.data import ROOT


@pytest.fixture(scope="module")
def contest():
    return picnic.train_packers(seed=11)


def test_baskets_are_judged_by_their_kinds():
    assert simulated_basket(FIRST_TABLE) == [0, 1, 2, 4]
    assert faults(FIRST_TABLE, [3, 5, 6, 7]) == ([], [])
    assert faults(FIRST_TABLE, [0, 1, 5]) == (["apple"], ["sandwich", "cupcake"])
    assert all((ROOT / f"assets/picnic/{kind}.svg").is_file() for kind in picnic.KINDS)


def test_only_the_set_aware_learner_packs_one_of_each(contest):
    svmos, set_aware = contest.packers
    assert 0.05 < svmos.one_of_each < 0.25
    assert set_aware.one_of_each > 0.9


@pytest.mark.parametrize("number", range(6))
def test_chance_is_the_share_of_all_baskets_that_are_right(number):
    table = picnic.lay_table(number)
    baskets = [basket for size in range(9) for basket in combinations(range(len(table)), size)]
    right = [not any(faults(table, basket)) for basket in baskets]
    assert picnic.chance(table) == sum(right) / len(right)


def test_the_second_apple_gains_only_with_the_set_aware_learner(contest):
    (before, after), (beside, alone) = (
        (packer.scores(FIRST_TABLE)[1:], packer.scores(FIRST_TABLE[1:]))
        for packer in contest.packers
    )
    assert after == pytest.approx(before)
    assert FIRST_TABLE[1:][4].kind == "apple" and beside[4] < 0 < alone[4]
    assert [packer.scores([]) for packer in contest.packers] == [[], []]


@pytest.mark.parametrize("number", range(6))
def test_a_caption_tells_of_the_table_that_is_laid(contest, number):
    table = picnic.lay_table(number)
    for packer in contest.packers:
        scores = dict(enumerate(packer.scores(table)))
        caption = picnic_slides._pair(
            table, scores, *faults(table, packer.model.predict(picnic.features(table)))
        )
        outcome = ("both stay out", "one goes in", "both go in")[caption.count("+")]
        assert outcome in caption
        assert any(food.kind.replace("water", "bottle") in caption for food in table)
    assert "apple" not in picnic_slides._remark(FIRST_TABLE, [1, 2])


def test_the_basket_survives_a_restart_and_comes_back_after_resets(faces, tmp_path):
    first = Lesson(tmp_path / "lesson.sqlite", faces)
    for position in (5, 0, 1, 5):
        first.pack(position)
    second = Lesson(tmp_path / "lesson.sqlite", faces)
    assert (second.step, second.basket) == ("picnic", [0, 1])
    second.reset(second.projector)
    second.reset(second.projector)
    assert second.basket == [] and second.can_bring_back(second.projector)
    second.bring_back(second.projector)
    assert (second.step, second.basket, second.can_bring_back(second.projector)) == (
        "picnic",
        [0, 1],
        False,
    )

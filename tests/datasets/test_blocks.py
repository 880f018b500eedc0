import numpy as np
import pytest

from subsetlab.core.datasets.blocks import block_attributes, block_task, pick_blocks, random_blocks
from subsetlab.core.datasets.rules import BLOCK_RULES
from subsetlab.core.errors import InputError

SIZE, SIDES, COLOUR = range(3)


def picks(task):
    ground_sets, subsets = block_task(task, np.random.default_rng(0), 20)
    assert {len(set(subset)) for subset in subsets} == {20}
    return np.array([blocks[subset] for blocks, subset in zip(ground_sets, subsets, strict=True)])


def kinds(picked, feature):
    return np.mean([len(set(blocks[:, feature])) for blocks in picked])


def test_child_takes_many_colours_of_medium_size_and_few_sides():
    child = picks(6)
    assert kinds(child, COLOUR) == 6
    assert np.abs(child[..., SIZE] - 5.5).mean() < 1.5
    assert child[..., SIDES].mean() < 5


def test_mosaic_takes_varied_small_simple_shapes():
    mosaic = picks(7)
    assert kinds(mosaic, SIDES) > 7
    assert mosaic[..., SIZE].mean() < 2.5
    assert mosaic[..., SIDES].mean() < 6


def test_tower_takes_large_blocks_that_are_alike():
    tower = picks(8)
    assert tower[..., SIZE].mean() > 7
    assert kinds(tower, COLOUR) < 2.5
    assert kinds(tower, SIDES) < 6.5


@pytest.mark.parametrize("task", [6, 7, 8])
def test_the_rule_picks_the_same_blocks_in_any_order(task):
    blocks = random_blocks(np.random.default_rng(task), 24)
    reversed_picks = BLOCK_RULES[f"task{task}"].pick(list(map(block_attributes, blocks[::-1])))
    expected = blocks[pick_blocks(task, blocks)]
    assert len(expected) == 5
    assert sorted(blocks[::-1][reversed_picks].tolist()) == sorted(expected.tolist())


def test_an_unknown_task_is_refused():
    with pytest.raises(InputError, match="6, 7 and 8"):
        block_task(5, np.random.default_rng(0), 1)

import numpy as np
import pytest

from subsetlab.core.cycle.protocol import draw_examples, paper_split, split_people
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.errors import InputError
from subsetlab.core.types import as_arrays
from support.datasets import every_face

ATTRIBUTES, PEOPLE = every_face()


def people_in(examples):
    return {PEOPLE[row] for example in examples for row in example.shown}


def test_the_paper_protocol_tests_on_other_people():
    train, test = paper_split(ATTRIBUTES, PEOPLE, FACE_RULES["task2"], seed=0)
    assert (len(train), len(test)) == (200, 100)
    assert {len(set(example.shown)) for example in train + test} == {100}
    assert (len(people_in(train)), len(people_in(test))) == (12, 8)
    assert not people_in(train) & people_in(test)


def test_the_seed_alone_decides_the_ground_sets():
    def shown(key, seed, n_train_sets):
        split = paper_split(ATTRIBUTES, PEOPLE, FACE_RULES[key], seed, n_train_sets, 3)
        return [example.shown for example in split.test]

    assert shown("task1", 4, 2) == shown("task5", 4, 9) != shown("task1", 5, 2)


def test_the_split_does_not_depend_on_the_order_of_the_files():
    forwards, backwards = (
        {groups[row] for row in split_people(groups, 3)[0]} for groups in (PEOPLE, PEOPLE[::-1])
    )
    assert forwards == backwards


def test_arrays_hold_the_rules_picks():
    rng = np.random.default_rng(0)
    examples = draw_examples(ATTRIBUTES, range(100, 300), FACE_RULES["passport"], rng, 5, 30)
    liked = [[one["pose"] == "straight" and one["eyes"] == "open"] for one in ATTRIBUTES]
    for items, subset in zip(*as_arrays(np.array(liked), examples), strict=True):
        assert np.array_equal(np.flatnonzero(items), subset)


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="who is in"):
        split_people(["a", None, "b"], 0, 1)
    with pytest.raises(InputError, match="images of 2"):
        split_people(["a", "b"], 0, 2)
    with pytest.raises(InputError, match="Sets of 11"):
        draw_examples(ATTRIBUTES, range(10), FACE_RULES["mood"], np.random.default_rng(0), 1, 11)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subsetlab.core.datasets.rules import BLOCK_RULES, FACE_RULES, compose_rule
from subsetlab.core.errors import InputError
from support.datasets import EXPRESSIONS, EYES, POSES, face

LEFT, RIGHT, SHADED = face("left"), face("right"), face(eyes="sunglasses")
HAPPY, SAD, ANGRY = (face(expression=name) for name in ("happy", "sad", "angry"))
HAPPY_UP, HAPPY_SHADED = face("up", "happy"), face("left", "happy", "sunglasses")
SAD_SHADED = face(expression="sad", eyes="sunglasses")


@pytest.mark.parametrize(
    ("key", "faces", "picked", "first_branch"),
    [
        ("passport", [LEFT, SAD, SHADED, face()], [1, 3], None),
        ("task1", [SAD, HAPPY, face(), SHADED, HAPPY_UP], [1, 2], None),
        ("mood", [ANGRY, HAPPY_UP, ANGRY], [0, 2], True),
        ("mood", [ANGRY, ANGRY, ANGRY, HAPPY, HAPPY_UP, HAPPY_SHADED], [4, 5], False),
        ("task2", [LEFT, RIGHT, SHADED, SHADED, SHADED], [0], True),
        ("task2", [LEFT, RIGHT, SHADED, SHADED], [1], False),
        ("task3", [SAD, HAPPY, SAD], [1], True),
        ("task3", [SAD, HAPPY], [0], False),
        ("task4", [LEFT, SHADED, SAD], [0, 2], True),
        ("task4", [LEFT, SHADED, RIGHT], [1], False),
        ("task5", [SAD, ANGRY, *[HAPPY] * 3, *[LEFT] * 4], [0], True),
        ("task5", [SAD, ANGRY, *[HAPPY] * 3, *[LEFT] * 5], [1], False),  # exactly 30%
        ("task5", [SAD_SHADED, ANGRY, HAPPY], [1], False),
    ],
)
def test_each_branch_and_tie(key, faces, picked, first_branch):
    rule = FACE_RULES[key]
    assert rule.pick(faces).tolist() == picked
    assert rule.first_branch(faces) is first_branch
    assert rule.depends_on_set == (first_branch is not None)


@given(
    st.lists(st.builds(face, *map(st.sampled_from, (POSES, EXPRESSIONS, EYES))), max_size=12),
    st.sampled_from(list(FACE_RULES.values())),
)
def test_order_does_not_matter(faces, rule):
    backwards = len(faces) - 1 - rule.pick(faces[::-1])
    assert np.array_equal(rule.pick(faces), backwards[::-1])


def test_a_composed_rule_picks_as_it_says():
    rule = compose_rule(
        {"pose": ["left", "up"], "expression": "happy"},
        when=({"eyes": "sunglasses"}, {"expression": "sad"}),
        otherwise={"pose": "right"},
    )
    assert rule.description == (
        "Those facing left or facing up, looking happy if those in sunglasses outnumber "
        "those looking sad; otherwise those facing right."
    )
    faces = [LEFT, RIGHT, HAPPY, HAPPY_UP, HAPPY_SHADED]
    assert rule.pick(faces).tolist() == [3, 4]
    assert rule.pick([*faces, SAD]).tolist() == [1]
    assert compose_rule({"pose": "left"}, ({"pose": "up"}, {})).pick(faces).tolist() == []


def test_composed_rules_are_equal_when_they_say_the_same():
    assert len({compose_rule({"size": "2"}), compose_rule({"size": ["2"]})}) == 1
    assert compose_rule({"size": "2"}) != compose_rule({"size": "22"})
    assert compose_rule({"size": "22"}).pick([{"size": "2"}, {"size": "22"}]).tolist() == [1]
    with pytest.raises(InputError, match="otherwise needs when"):
        compose_rule({"size": "2"}, otherwise={"size": "3"})


@pytest.mark.parametrize("rule", [*FACE_RULES.values(), *BLOCK_RULES.values()], ids=lambda r: r.key)
def test_empty_sets_and_missing_attributes(rule):
    assert rule.pick([]).tolist() == []
    with pytest.raises(InputError, match="needs these attributes"):
        rule.pick([{"pose": "left"}])

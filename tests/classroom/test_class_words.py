import numpy as np
import pytest

from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.class_model import BATCH
from subsetlab.core.classroom.consensus import find_consensus
from subsetlab.core.classroom.images import COMPONENTS, pictures_of
from subsetlab.core.errors import InputError
from subsetlab.core.features.text import embed_text
from subsetlab.core.types import Example
from support.classroom import admit, answer, scored, study_source


def test_components_keep_the_groups_and_the_words_directions(faces):
    reduced = faces().usable_features("auto", [])
    whole = faces().features.complete(reduced.kind)
    assert reduced.groups == (COMPONENTS,) * len(whole.groups)
    directions = embed_text(["smiling", "sunglasses", "angry"], whole.kind)
    for direction, expressed in zip(directions, reduced.express(directions), strict=True):
        assert not expressed[:COMPONENTS].any()
        assert np.corrcoef(whole.matrix @ direction, reduced.matrix @ expressed)[0, 1] > 0.98


def test_words_star_the_first_grid_only_where_the_author_set_them(room):
    student = admit(room)

    def first_stars():
        student.consent()
        grid = scored(student)
        return grid.prediction and [room.images.items[item].name for item in grid.predicted]

    room.start_round(Round(100, "sunglasses"))
    assert first_stars() is None
    room.start_study(study_source(question="sunglasses", predictions=True))
    assert first_stars() is None
    room.start_study(study_source(predictions=True, words="sunglasses"))
    assert {"sunglasses" in name for name in first_stars()} == {True}
    room.start_round(Round(100, words="no sunglasses"))
    assert {"sunglasses" in name for name in first_stars()} == {False}


def test_words_are_refused_for_features_that_cannot_take_them(room, photo_project):
    with pytest.raises(InputError, match="cannot be compared with words"):
        room.start_round(Round(pictures=pictures_of(photo_project), words="smiling"))


def test_the_class_model_starts_from_the_words_and_names_the_rooms_taste(room):
    room.start_round(Round(100, words="sunglasses"))
    room.switch(training=False)
    for _ in range(BATCH):
        answer(admit(room), "sunglasses", grids=4)
    fitted = room.model.up_to_date()
    assert len(fitted.predictor.hint_weights) == 1
    assert (fitted.consensus.agrees[0], fitted.consensus.splits) == ("sunglasses", ())


@pytest.mark.parametrize(
    ("tastes", "agrees", "splits"),
    [
        (["sunglasses"] * 6 + ["_open"] * 6, False, True),
        (["sunglasses"] * 10 + ["_open"] * 2, True, False),  # two are too few to be told of
        ([None] * 12, False, False),
    ],
)
def test_a_split_has_several_on_each_side(faces, tastes, agrees, splits):
    images, rng = faces(), np.random.default_rng(0)
    whole, examples = images.features.complete(images.kind_for("auto")), []
    for shown in rng.choice(len(images.items), (5, 12), replace=False).tolist():
        for person, taste in enumerate(tastes):
            likes = [
                taste in images.items[at].name if taste else rng.random() < 0.3 for at in shown
            ]
            picked = frozenset(np.compress(likes, shown).tolist())
            examples.append(Example(tuple(shown), picked, person=str(person)))
    found = find_consensus(whole, examples)
    assert found.agrees[:1] == ("sunglasses",) * agrees
    assert found.splits == ("sunglasses",) * splits

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from subsetlab import SVMOS, Automatic, datasets, describe
from subsetlab.core.cycle.hints import Hint, hints_in
from subsetlab.core.cycle.naming import name_picks
from subsetlab.core.cycle.training import Features
from subsetlab.core.errors import InputError
from subsetlab.core.features import siglip2
from subsetlab.core.labelling import curves, insight, taste
from subsetlab.core.types import Example, as_arrays
from support.projects import label, ready_project, scored

KIND = "classic+siglip2"


@pytest.mark.parametrize(
    ("typed", "hints"),
    [
        ("Smiling", ["smiling"]),
        ("sunsets, not people", ["sunsets", "no people"]),
        ("dogs and snow but no  cars.", ["dogs", "snow", "no cars"]),
        ("smiling without sunglasses", ["smiling", "no sunglasses"]),
        ("black and white", ["black and white"]),
        ("notebook; nose", ["notebook", "nose"]),
        ("笑顔、-猫", ["笑顔", "no 猫"]),
        (" , ?! ", []),
    ],
)
def test_typed_words_become_hints(typed, hints):
    assert list(map(str, hints_in(typed))) == hints


@given(st.text(max_size=40))
def test_any_text_gives_hints_that_say_something(typed):
    assert all(hint.text.strip() and hint.sign in (1, -1) for hint in hints_in(typed))


@pytest.fixture(scope="module")
def faces():
    return datasets.load_faces(KIND)


def picks_of(faces, likes, seed, grids=5):
    rng, examples = np.random.default_rng(seed), []
    for _ in range(grids):
        shown = rng.choice(len(faces.features), 24, replace=False).tolist()
        picked = (row for row in shown if likes(faces.attributes[row], rng))
        examples.append(Example(tuple(shown), frozenset(picked)))
    return examples


def named(faces, likes, seed, grids=5):
    features = Features(KIND, faces.features, np.ones(len(faces.features), bool))
    return name_picks(features, picks_of(faces, likes, seed, grids))


def shaded(face, rng):
    return face["eyes"] == "sunglasses"


def test_a_visible_taste_is_named_with_tiles_that_show_it(faces):
    first = named(faces, lambda face, rng: not shaded(face, rng), 0).words[0]
    assert str(first) == "no sunglasses"
    assert {faces.attributes[row]["eyes"] for row in first.items} == {"sunglasses"}


def test_two_things_that_are_true_at_once_are_both_named(faces):
    def likes(face, rng):
        return face["expression"] == "sad" and shaded(face, rng)

    said = [{each.word for each in named(faces, likes, seed).words} for seed in range(10)]
    assert said.count({"sad", "sunglasses"}) >= 6


def test_random_picks_and_a_direction_get_no_words(faces):
    at_random = [named(faces, lambda face, rng: rng.random() < 0.25, seed) for seed in range(100)]
    assert sum(each.status != "unknown" for each in at_random) <= 5
    left = [named(faces, lambda face, rng: face["pose"] == "left", seed) for seed in range(8)]
    assert {str(each) for each in left} == {"I have learnt it, but not in words"}


def test_describe_names_a_model_s_taste(faces):
    sets, picks = as_arrays(faces.features, picks_of(faces, shaded, 0, grids=3))
    model = Automatic().fit(sets, picks)
    assert describe(model)[0] == describe(model.without_training_data())[0] == "sunglasses"
    assert describe(SVMOS(), sets, picks)[0] == "sunglasses"
    with pytest.raises(InputError, match="keeps no examples"):
        describe(SVMOS())
    with pytest.raises(InputError, match="cannot be read from 5 features"):
        describe(model, [each[:, :5] for each in sets], picks)


@pytest.fixture
def labeller(tmp_path):
    project = ready_project(tmp_path / "faces", seed=2)
    yield project.labeller
    project.close()


def starred(labeller):
    return [labeller.collection.items[item].name for item in scored(labeller).predicted]


def test_words_star_the_first_grid_and_picks_overrule_them(labeller):
    taste.change_settings(labeller, looking_for="Sunglasses")
    assert starred(labeller) and all("sunglasses" in name for name in starred(labeller))
    label(labeller, 4, lambda name: "_left_" in name)
    assert all("_left_" in name for name in starred(labeller))
    assert taste.overruled(labeller, scored(labeller)) == [Hint("sunglasses")]
    taste.remove_hint(labeller, Hint("sunglasses"))
    label(labeller)
    assert labeller.settings.looking_for == ""
    assert curves.changes(curves.points(labeller.journal)) == [(5, "no words")]


def test_a_picture_from_the_collection_stars_its_like(labeller):
    items = labeller.collection.items
    example = next(item for item in items if "_left_" in item.name and "sunglasses" in item.name)
    taste.add_hint(labeller, Hint(item=example.id))
    shared = np.array([len(item.attributes.items() & example.attributes.items()) for item in items])
    liked = insight.favourites(labeller, scored(labeller), 12)
    assert shared[liked].mean() > shared.mean() + 3 * shared.std() / np.sqrt(len(liked))


def test_a_new_word_waits_for_its_model_and_is_then_kept_in_the_project(labeller, monkeypatch):
    vector = taste.text.embed_text(["sunglasses"])
    monkeypatch.setattr(siglip2, "text_download_size", lambda texts: 350_000_000)
    monkeypatch.setattr(siglip2, "fetch_text_weights", lambda texts, progress: None)
    monkeypatch.setattr(siglip2, "describe_texts", lambda texts: vector)
    monkeypatch.setattr(taste.text, "_computed", {})
    taste.change_settings(labeller, looking_for="Sonnenbrille")
    assert (taste.unread(labeller).download_bytes, starred(labeller)) == (350_000_000, [])
    taste.read_hints(labeller, print)
    monkeypatch.setattr(taste.text, "_computed", {})
    monkeypatch.delattr(siglip2, "describe_texts")
    assert taste.unread(labeller) is None
    assert starred(labeller) and all("sunglasses" in name for name in starred(labeller))


def test_a_dropped_picture_says_what_it_would_download(labeller, monkeypatch):
    monkeypatch.setattr(siglip2, "image_download_size", lambda: 377_000_000)
    taste.add_hint(labeller, labeller.hints.add_picture("a.jpg", labeller.collection.thumbnail(0)))
    assert taste.unread(labeller).download_bytes == 377_000_000
    with pytest.raises(InputError, match=r"b\.jpg"):
        labeller.hints.add_picture("b.jpg", b"no picture")


def test_a_named_word_is_confirmed_or_rejected(labeller):
    label(labeller, 3, lambda name: "sunglasses" in name)
    word = taste.taste_of(labeller, labeller.model()).words[0]
    taste.confirm(labeller, word)
    assert scored(labeller).model_settings.hints == (Hint("sunglasses"),)
    taste.reject(labeller, word)
    assert scored(labeller).model_settings.hints == (Hint("sunglasses", -1),)
    assert word.word not in [one.word for one in taste.taste_of(labeller, labeller.model()).words]
    wall = taste.wall_of_favourites(labeller.collection, list(word.items), "Mine")
    assert Image.open(io.BytesIO(wall)).format == "PNG"

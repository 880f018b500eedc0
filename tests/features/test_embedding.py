import threading

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import RidgeClassifier

from subsetlab import embed, load_image
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.errors import CancelledError, InputError
from subsetlab.core.features import classic, embedding
from subsetlab.core.features.embedding import embed_images, embed_known, map_in_threads
from subsetlab.core.features.kinds import KINDS, FeatureKind
from subsetlab.core.features.pictures import evidence_map, weights_picture
from subsetlab.core.images.files import file_digest
from support.images import encoded, noise, quadrants, write_files


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "cache"))
    return write_files(tmp_path, {f"{seed}.png": encoded(noise(seed)) for seed in range(70)})


@pytest.fixture
def decoded(monkeypatch):
    """The paths that have been decoded."""
    seen, decode = [], embedding.decode
    monkeypatch.setattr(embedding, "decode", lambda *call: seen.append(call[0]) or decode(*call))
    return seen


def known(paths):
    return [(file_digest(path), path) for path in paths]


@pytest.mark.parametrize("name", ["pixels", "classic"])
def test_rows_follow_the_paths_whatever_is_cached(paths, name):
    embed(paths[::3], name)
    asked = [*paths, paths[1], paths[0]]
    matrix = embed(map(str, asked), name)
    assert (matrix.shape, matrix.dtype) == ((72, KINDS[name].width), np.float32)
    np.testing.assert_array_equal(matrix, embed_images([*map(load_image, asked)], name))


def test_pixels_are_the_papers(paths):
    values = np.arange(960) % 101
    paths[0].write_bytes(b"P5 32 30 100\n" + values.astype("u1").tobytes())
    np.testing.assert_allclose(embed(paths[:1], "pixels")[0], values * 2.55, atol=0.501)


def test_nothing_is_computed_twice(paths, decoded):
    images = known(paths + paths)
    first = embed_known(images, "classic")
    assert sorted(decoded) == sorted(paths)
    for path in paths:
        path.unlink()
    np.testing.assert_array_equal(embed_known(images, "classic"), first)


def test_cancelling_keeps_what_was_done(paths, decoded):
    def cancel(share, message):
        if share > 0:
            raise CancelledError

    with pytest.raises(CancelledError):
        embed_known(known(paths), "pixels", cancel)
    assert decoded
    embed(paths, "pixels")
    assert sorted(decoded) == sorted(paths)


def test_a_file_edited_after_listing_does_not_poison_the_cache(paths):
    images, original = known(paths[:1]), paths[0].read_bytes()
    paths[0].write_bytes(paths[1].read_bytes())
    embed_known(images, "pixels")
    paths[0].write_bytes(original)
    np.testing.assert_array_equal(embed(paths[:1], "pixels"), embed_images([noise(0)], "pixels"))


def test_bad_calls(paths):
    paths[40].write_bytes(b"oops")
    with pytest.raises(InputError, match=r"40\.png: it is not an image"):
        embed(paths, "classic")
    with pytest.raises(InputError, match="pixels, classic, dinov2"):
        embed(paths, "hog")
    with pytest.raises(InputError, match="list of image files"):
        embed(str(paths[0]))
    assert embed([]).shape == embed_images([], "dinov2").shape == (0, 384)


def test_parts_are_cached_apart_and_the_same_as_alone(paths, decoded):
    both = FeatureKind("both", "Both", "1", 963, (KINDS["pixels"], KINDS["quality"]))
    embed(paths[:30], "pixels")
    decoded.clear()
    matrix = embed_known(known(paths), both)
    np.testing.assert_array_equal(matrix, np.hstack([embed(paths, part) for part in both.parts]))
    assert sorted(decoded) == sorted([*paths, *paths[30:]])


def test_threads_keep_the_order_and_stop_when_closed():
    started, running = [], threading.active_count()
    results = map_in_threads(lambda item: started.append(item) or -item, range(1000))
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    results.close()
    assert len(started) < 20
    assert threading.active_count() <= running


def test_classic_features_of_flat_and_tiny_images():
    matrix = embed_images([Image.new("RGB", (1, 1)), Image.new("L", (900, 2), 255)], "classic")
    assert np.isfinite(matrix).all()
    assert not matrix[:, classic.HOG].any()


def test_classic_features_read_the_drawn_faces_of_unseen_people():
    files = drawn_faces().files
    matrix = embed([file.path for file in files], "classic")
    people = sorted({file.group for file in files})
    seen = np.isin([file.group for file in files], people[::2])
    for attribute, least in (("pose", 0.95), ("eyes", 0.95), ("expression", 0.8)):
        labels = np.array([file.attributes[attribute] for file in files])
        model = RidgeClassifier().fit(matrix[seen], labels[seen])
        assert model.score(matrix[~seen], labels[~seen]) >= least


@pytest.mark.parametrize("name", ["pixels", "classic"])
def test_evidence_adds_up_to_the_score(name):
    weights = np.random.default_rng(0).normal(size=KINDS[name].width)
    vector, average = embed_images([quadrants(), noise(1)], name)
    assert evidence_map(quadrants(), weights, name).sum() == pytest.approx(weights @ vector)
    relative = evidence_map(quadrants(), weights, name, average)
    assert relative.sum() == pytest.approx(weights @ (vector - average))


@pytest.mark.parametrize("slope", [1, -1])
def test_hog_strokes_lie_along_the_edges_they_weigh(slope):
    down, across = np.indices((96, 96))
    stripes = Image.fromarray((127 + 100 * np.sin((down - slope * across) / 3)).astype("u1"))
    picture = weights_picture(embed_images([stripes], "classic")[0], "classic")
    glyph = picture[85:102, 85:102][::slope]
    assert np.trace(glyph) > 5 * np.trace(glyph[::-1])


def test_other_weight_pictures():
    assert weights_picture(np.arange(960.0), "pixels")[1, 2] == 34
    assert weights_picture(np.zeros(384), "dinov2") is None
    with pytest.raises(InputError, match="need 960 weights"):
        weights_picture(np.zeros(384), "pixels")

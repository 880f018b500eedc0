import hashlib
import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from subsetlab import embed, embed_text
from subsetlab.core.errors import InputError, UnavailableError
from subsetlab.core.features import embedding, hub, siglip2, text
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.features.pictures import evidence_map
from subsetlab.core.images.decode import load_image
from subsetlab.datasets import load_blocks, load_faces
from support.features import local_hub, pattern
from support.images import noise, reply

TEXTS = ["Smiling", "Ein roter  Apfel, 夕焼け 🌅"]
REFERENCE = np.loadtxt(Path(__file__).with_name("siglip2_reference.txt")).reshape(3, 768)
CHOSEN = os.environ.get(siglip2.FOLDER_VARIABLE, "")  # read before it is switched off for the tests
PIECE = 1000
CONTENT = np.random.default_rng(0).bytes(10 * PIECE + 500)


@pytest.fixture
def switched_on(monkeypatch):
    monkeypatch.setenv(siglip2.FOLDER_VARIABLE, CHOSEN)


def test_images_match_the_reference_whatever_comes_with_them(switched_on, tmp_path):
    if not siglip2.weights_present():
        pytest.skip("SigLIP 2 has not been downloaded: run subsetlab prepare")
    pattern().save(tmp_path / "a.png")
    [vector] = embed([tmp_path / "a.png"], "siglip2")
    assert 0.998 < vector @ REFERENCE[0] < 1.001
    joined = embedding.embed_images([noise(0), pattern()], "classic+siglip2")
    np.testing.assert_array_equal(joined[1, 1468:], 12 * vector)

    plain = pattern().point(lambda level: 128)
    marked = plain.copy()
    marked.paste(pattern().resize((60, 50)), (220, 30))
    with_mark, without = embedding.embed_images([marked, plain], "siglip2")
    evidence = evidence_map(marked, with_mark - without, "siglip2")
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    assert 210 <= column / 96 * 311 <= 290
    assert 20 <= row / 96 * 200 <= 90


def test_texts_match_the_reference(switched_on):
    if text.needs_download(TEXTS):
        pytest.skip(f"The text model has not been downloaded: call embed_text({TEXTS})")
    np.testing.assert_allclose(embed_text(TEXTS), REFERENCE[1:], atol=5e-4)


def test_every_word_ships_and_lies_in_the_columns_of_siglip2():
    assert text.needs_download(text.words()) == 0
    vectors = embed_text(text.words(), "dinov2+siglip2")
    np.testing.assert_allclose(np.linalg.norm(vectors[:, 384:], axis=1), 1, atol=1e-5)
    assert not vectors[:, :384].any()
    np.testing.assert_allclose(embed_text([" SMILING "])[0], REFERENCE[1], atol=5e-4)
    names, directions = text.vocabulary()
    assert directions.shape == (len(names), 768)
    assert "smiling" in names and "happy" not in names
    assert text.words()["happy"] == ("expression", "smiling")
    assert "eyes open" in text.words() and "eyes open" not in names
    lines = text.VOCABULARY_FILE.read_text().splitlines()
    listed = [word for line in lines if line[:1].isalpha() for word in line.split(", ")]
    assert listed == list(text.words()), "a word is listed twice"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["smiling"], "list of"),
        ([[" "]], "a word"),
        ([[3]], "not 3"),
        ([["a"], "dinov2"], "siglip2"),
    ],
)
def test_bad_texts_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        embed_text(*arguments)


def test_the_built_in_collections_need_no_computing(monkeypatch, tmp_path):
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(embedding, "decode", None)
    faces, blocks = load_faces("classic+siglip2"), load_blocks("dinov2+siglip2")
    for data, word, attribute, value in (
        (faces, "smiling", "expression", "happy"),
        (blocks, "purple", "colour", "purple"),
    ):
        scores = data.features @ embed_text([word], data.kind)[0]
        assert roc_auc_score(data.to_frame()[attribute] == value, scores) > 0.9
    computed = embedding.embed_images([load_image(faces.paths[7])], "classic")[0]
    np.testing.assert_allclose(faces.features[7, :1468], computed, atol=1e-3)


def test_groups_and_text_columns_divide_each_kind():
    assert KINDS["dinov2+quality+siglip2"].groups == (387, 768)
    assert KINDS["dinov2+quality+siglip2"].text_columns == slice(387, 1155)
    assert (KINDS["siglip2"].groups, KINDS["siglip2"].text_columns) == ((768,), slice(0, 768))
    assert (KINDS["photo"].groups, KINDS["photo"].text_columns) == ((387,), None)


@pytest.fixture
def empty_hub(monkeypatch, tmp_path):
    monkeypatch.delenv(siglip2.FOLDER_VARIABLE)
    return local_hub(monkeypatch, tmp_path)


def test_offline_the_size_is_known_and_the_cause_is_named(empty_hub):
    assert round(text.needs_download(["smiling", "un chat"]) / 1e6) == 357
    with pytest.raises(UnavailableError, match=r"text model could not be downloaded.*tokenizer"):
        embed_text(["un chat"])
    messages = []
    with pytest.raises(UnavailableError, match="SUBSETLAB_SIGLIP2"):
        siglip2.fetch_weights(lambda share, message: messages.append(message))
    assert messages[0] == "Downloading SigLIP 2 (377 MB)"


@pytest.fixture
def small_file(empty_hub, monkeypatch):
    """Weights of eleven pieces, of which images need the first and the last four."""
    pieces = [CONTENT[start : start + PIECE] for start in range(0, len(CONTENT), PIECE)]
    listed = {"size": len(CONTENT), "sha256": [hashlib.sha256(p).hexdigest() for p in pieces]}
    monkeypatch.setattr(hub, "PIECE_BYTES", PIECE)
    monkeypatch.setattr(siglip2, "_checksums", lambda: {siglip2.WEIGHTS_FILE: listed})
    spans = [range(10), range(7300, len(CONTENT))]
    monkeypatch.setattr(siglip2, "_FOR_IMAGES", {siglip2.WEIGHTS_FILE: spans})
    return lambda: siglip2._file(siglip2.WEIGHTS_FILE)


def ranges(asked, content=CONTENT):
    def respond(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        asked.append(first // PIECE)
        body = content[first : last + 1]
        reply(request, body, status=206, headers={"Content-Length": len(body)})

    return respond


def test_only_what_is_needed_is_fetched_and_a_broken_download_resumes(small_file, empty_hub):
    asked, shares = [], []
    with empty_hub(ranges(asked, CONTENT[:8500])), pytest.raises(UnavailableError, match="damaged"):
        siglip2.fetch_weights()
    assert not siglip2.weights_present()
    with empty_hub(ranges(asked)):
        siglip2.fetch_weights(lambda share, _: shares.append(share))
    assert asked == [0, 7, 8, 8, 9, 10]
    assert (shares[0], shares[-1]) == (0, 1)
    assert siglip2.weights_present()
    for span in (range(7300, len(CONTENT)), range(7999, 8001), range(8000, 9000)):
        assert small_file().read(span) == CONTENT[span.start : span.stop]


def test_a_piece_damaged_on_disk_is_fetched_again(small_file, empty_hub):
    asked = []
    with empty_hub(ranges(asked)):
        siglip2.fetch_weights()
        (small_file().folder / "9").write_bytes(b"cut")
        with pytest.raises(UnavailableError, match="damaged"):
            small_file().read(range(9000, 9001))
        siglip2.fetch_weights()
    assert asked[5:] == [9]


def test_a_server_that_ignores_ranges_is_refused(small_file, empty_hub):
    whole = empty_hub(lambda request: reply(request, CONTENT))
    with whole, pytest.raises(UnavailableError, match="status 200"):
        siglip2.fetch_weights()


def test_a_chosen_folder_is_used_checked_and_never_changed(small_file, monkeypatch, tmp_path):
    monkeypatch.setenv(siglip2.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(UnavailableError, match="holds no model"):
        siglip2.fetch_weights()
    (tmp_path / "model.safetensors").write_bytes(CONTENT[:-1])
    assert small_file().read(range(990, 2010)) == CONTENT[990:2010]
    with pytest.raises(UnavailableError, match="damaged"):
        small_file().read(range(10_000, 10_001))
    assert (tmp_path / "model.safetensors").exists()

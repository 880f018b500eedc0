import hashlib
import threading
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image
from scipy.special import ndtr, softmax

from subsetlab import embed
from subsetlab.core.errors import CancelledError, UnavailableError
from subsetlab.core.features import dinov2, hub
from subsetlab.core.features.embedding import embed_images
from subsetlab.core.features.kernels import add_and_gelu, add_and_normalise, softmax_columns
from subsetlab.core.features.pictures import evidence_map
from support.images import noise, reply, serving

needs_weights = pytest.mark.skipif(
    not dinov2.weights_present(), reason="DINOv2 has not been downloaded: run subsetlab prepare"
)
WEIGHTS = b"not really weights"


def pattern():
    y, x = np.indices((200, 311))
    return Image.fromarray(
        np.dstack([x * y // 97, 3 * x, (x // 20 + y // 30) % 2 * 200]).astype("u1")
    )


@pytest.mark.parametrize("spread", [0.1, 3, 300])
def test_kernels_against_their_definitions(spread):
    values, update = np.random.default_rng(0).normal(0, spread, (2, 37, 53)).astype(np.float32)
    bias = update[0].copy()

    result = values.copy()
    add_and_gelu(result, bias)
    np.testing.assert_allclose(result, (values + bias) * ndtr(values + bias), 1e-5, 1e-5)

    result = values.copy()
    softmax_columns(result)
    np.testing.assert_allclose(result, softmax(values.astype(float), axis=0), atol=1e-5)

    stream, total = values.copy(), values.astype(float) + update + bias
    add_and_normalise(stream, update, bias, result)
    np.testing.assert_allclose(stream, total, atol=1e-6 * spread)
    centred = total.T - total.mean(axis=1)
    np.testing.assert_allclose(result.T, centred / np.sqrt(total.var(axis=1) + 1e-6), atol=1e-5)


@needs_weights
def test_features_match_the_reference_alone_or_in_a_batch(tmp_path):
    reference = np.loadtxt(Path(__file__).with_name("dinov2_reference.txt")).ravel()
    pattern().save(tmp_path / "a.png")
    np.testing.assert_allclose(embed([tmp_path / "a.png"])[0], reference, atol=0.01)
    np.testing.assert_allclose(
        embed_images([noise(0), pattern()], "dinov2")[1], reference, atol=0.01
    )


@needs_weights
def test_a_copy_that_may_see_everything_is_the_class_token():
    pixels, network = dinov2.crop(pattern()), dinov2.network()
    seeing, blind = network.blinded_class_tokens(pixels, np.array([[False] * 256, [True] * 256]))
    np.testing.assert_allclose(seeing, network.class_tokens(pixels[None])[0], atol=1e-3)
    assert np.abs(seeing - blind).max() > 1


@needs_weights
def test_evidence_is_where_the_difference_is():
    plain = Image.new("RGB", (400, 256), "grey")
    marked = plain.copy()
    marked.paste(pattern().resize((50, 50)), (230, 40))
    with_mark, without = embed_images([marked, plain], "dinov2")
    evidence = evidence_map(marked, with_mark - without, "dinov2")
    row, column = np.unravel_index(evidence.argmax(), evidence.shape)
    assert 230 <= column / evidence.shape[1] * 400 <= 280
    assert 40 <= row / evidence.shape[0] * 256 <= 90


@pytest.mark.parametrize("size", [(1, 1), (60_000, 1), (3, 500)])
def test_any_shape_gives_a_crop(size):
    assert (dinov2.crop(Image.new("RGB", size, (9, 9, 9))) == np.full((224, 224, 3), 9)).all()


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetches the weights from a local stand-in for the Hub, into an empty cache."""
    monkeypatch.delenv(dinov2.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "features"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 86_400)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def fetch(respond, *progress):
        with serving(respond) as address, monkeypatch.context() as patch:
            template = address + "/{repo_id}/resolve/{revision}/{filename}"
            patch.setattr(constants, "ENDPOINT", address)
            patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            patch.setattr(constants, "HF_HUB_OFFLINE", False)
            return dinov2.fetch_weights(*progress)

    return fetch


def serve_weights(request):
    headers = {"ETag": hashlib.sha256(WEIGHTS).hexdigest(), "X-Repo-Commit": "a" * 40}
    reply(request, WEIGHTS, headers=headers | {"Content-Length": len(WEIGHTS)})


def test_weights_are_fetched_once_with_progress(fetch):
    shares = []
    assert not dinov2.weights_present()
    path = fetch(serve_weights, lambda share, _: shares.append(share))
    assert path.read_bytes() == WEIGHTS
    assert (shares[0], shares[-2:]) == (0, [1, 1])
    assert dinov2.fetch_weights() == path


def test_offline_embed_raises(fetch, tmp_path):
    noise(0).save(tmp_path / "a.png")
    with pytest.raises(UnavailableError, match=r"could not be downloaded.*SUBSETLAB_DINOV2"):
        embed([tmp_path / "a.png"])


def test_a_silent_hub_is_given_up_on_and_can_be_cancelled(fetch, monkeypatch):
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 0.5)
    finished, calls = threading.Event(), []

    def cancel(share, message):
        calls.append(share)
        if len(calls) > 1:
            raise CancelledError

    with pytest.raises(UnavailableError):
        fetch(lambda request: finished.wait(30))
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 20)
    with pytest.raises(CancelledError):
        fetch(lambda request: finished.wait(30), cancel)
    finished.set()


def test_a_chosen_folder_is_used_and_checked(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv(dinov2.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(UnavailableError, match="holds no model"):
        dinov2.fetch_weights()
    (tmp_path / "model.safetensors").write_bytes(WEIGHTS)
    assert dinov2.fetch_weights() == tmp_path / "model.safetensors"
    with pytest.raises(UnavailableError, match="damaged"):
        dinov2.network()

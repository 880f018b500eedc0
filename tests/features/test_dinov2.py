import hashlib
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from subsetlab import embed, load_model
from subsetlab.core.errors import CancelledError, UnavailableError
from subsetlab.core.features import dinov2, hub, transformer
from subsetlab.core.features.cache import FeatureCache
from subsetlab.core.features.embedding import embed_images
from subsetlab.core.features.kinds import EXACT_DINOV2, stored_kind
from subsetlab.core.features.pictures import evidence_map
from subsetlab.core.images.files import file_digest
from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.models.model_file import save_model
from subsetlab.core.models.predicting import predict_path
from support.features import local_hub, pattern
from support.images import noise, reply

needs_weights = pytest.mark.skipif(
    not dinov2.weights_present(), reason="DINOv2 has not been downloaded: run subsetlab prepare"
)
REFERENCE = np.loadtxt(Path(__file__).with_name("dinov2_reference.txt"), np.float32).ravel()
WEIGHTS = b"not really weights"


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.fixture
def picture(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBSETLAB_CACHE", str(tmp_path / "cache"))
    pattern().save(tmp_path / "a.png")
    return tmp_path / "a.png"


@needs_weights
def test_features_match_the_reference_whatever_comes_with_them(picture):
    [quick] = embed([picture])
    assert 0.997 < cosine(quick, REFERENCE) < 0.99999
    np.testing.assert_array_equal(embed_images([noise(0), pattern()], "dinov2")[1], quick)
    np.testing.assert_allclose(embed([picture], exact=True)[0], REFERENCE, atol=0.002)


@needs_weights
def test_the_number_of_blas_threads_changes_nothing():
    with threadpool_limits(1):
        alone = dinov2._load.__wrapped__(dinov2.fetch_weights(), False)
    with threadpool_limits(2):
        shared = dinov2._load.__wrapped__(dinov2.fetch_weights(), False)
    pixels = dinov2.crop(pattern())
    np.testing.assert_array_equal(alone.class_token(pixels), shared.class_token(pixels))


def test_versions_are_never_mixed(picture):
    digest = file_digest(picture)
    FeatureCache().put(EXACT_DINOV2, {digest: REFERENCE})
    assert [path.name for path in picture.parent.glob("cache/features/*")] == ["dinov2-v1.sqlite"]
    assert FeatureCache().get("dinov2", [digest]) == {}
    np.testing.assert_array_equal(embed([picture], exact=True)[0], REFERENCE)


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_model_file_sees_images_through_the_version_that_it_was_trained_on(picture, version):
    vectors = {"1": REFERENCE, "2": -REFERENCE}
    FeatureCache().put(stored_kind("dinov2", version), {file_digest(picture): vectors[version]})
    file, predictor = (
        picture.with_name("m.npz"),
        Predictor("svmos", "", Linear(REFERENCE, 0), 384, 1),
    )
    save_model(file, predictor, features="dinov2", features_version=version, grid_size=24)
    expected = pytest.approx(float(REFERENCE @ vectors[version]), rel=1e-4)
    assert load_model(file).score_items([picture])[0] == expected
    assert predict_path(file, picture, None, picture.with_name("out.csv")).rows[0][1] == expected


@needs_weights
def test_a_model_file_of_the_first_version_gets_the_exact_network(picture):
    file, weights = picture.with_name("m.npz"), np.random.default_rng(0).normal(size=384)
    predictor = Predictor("svmos", "", Linear(weights, 0), 384, 1)
    save_model(file, predictor, features="dinov2", features_version="1", grid_size=24)
    embed([picture])  # a cached 8-bit vector must not be taken for the exact one
    assert load_model(file).score_items([picture])[0] == pytest.approx(
        weights @ REFERENCE, abs=0.02
    )


def test_eight_bit_products_cannot_overflow_sixteen_bits():
    weight = np.random.default_rng(0).normal(size=(384, 500)).astype(np.float32)
    whole, scales = transformer._eight_bit(weight)
    assert (np.abs(whole * scales - weight) <= 0.501 * scales).all()
    worst = 255 * np.abs(whole.astype(int).reshape(-1, 2, 500).sum(axis=1)).max()
    assert 30_000 < worst < 2**15


@needs_weights
def test_a_copy_that_may_see_everything_is_the_class_token():
    pixels, network = dinov2.crop(pattern()), dinov2.network()
    hidden = np.array([[False] * 256, [True] * 256])
    original, seeing, blind = network.masked_class_tokens(pixels, hidden)
    np.testing.assert_allclose(seeing, original, atol=1e-3)
    assert cosine(original, network.class_token(pixels)) > 0.998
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
    serving = local_hub(monkeypatch, tmp_path)

    def fetch(respond, *progress):
        with serving(respond):
            return dinov2.fetch_weights(*progress)

    return fetch


def serve_weights(request):
    assert f"/resolve/{dinov2.REVISION}/" in request.path
    headers = {"ETag": hashlib.sha256(WEIGHTS).hexdigest(), "X-Repo-Commit": dinov2.REVISION}
    reply(request, WEIGHTS, headers=headers | {"Content-Length": len(WEIGHTS)})


def test_weights_are_fetched_once_with_progress(fetch):
    shares = []
    assert not dinov2.weights_present()
    path = fetch(serve_weights, lambda share, _: shares.append(share))
    assert path.read_bytes() == WEIGHTS
    assert (shares[0], shares[-2:]) == (0, [1, 1])
    assert dinov2.fetch_weights() == path


def test_progress_never_falls_though_the_client_keeps_two_bars(fetch, monkeypatch, tmp_path):
    def download(*names, revision, tqdm_class):
        received, written = tqdm_class(), tqdm_class(total=len(WEIGHTS))
        for bar, count in ((received, 9), (written, 3), (received, -9), (written, 12)):
            bar.update(count)
        return tmp_path

    shares = []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr(dinov2, "fetch_weights", dinov2._download)
    fetch(serve_weights, lambda share, _: shares.append(share))
    assert shares == [0, 9 / 18, 9 / 18, 9 / 18, 15 / 18]


def test_offline_embed_raises(fetch, tmp_path):
    noise(0).save(tmp_path / "a.png")
    with pytest.raises(UnavailableError, match=r"could not be downloaded.*SUBSETLAB_DINOV2"):
        embed([tmp_path / "a.png"])


def test_a_silent_hub_is_given_up_on_and_can_be_cancelled(fetch, monkeypatch):
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.5)
    finished, calls = threading.Event(), []

    def cancel(share, message):
        calls.append(share)
        if len(calls) > 1:
            raise CancelledError

    with pytest.raises(UnavailableError):
        fetch(lambda request: finished.wait(30))
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 20)
    with pytest.raises(CancelledError):
        fetch(lambda request: finished.wait(30), cancel)
    finished.set()


def test_a_look_up_that_hangs_is_given_up_on(fetch, monkeypatch):
    finished = threading.Event()
    monkeypatch.setattr(hub, "TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: finished.wait(30))
    with pytest.raises(UnavailableError, match="does not answer"):
        fetch(serve_weights)
    finished.set()


def test_a_chosen_folder_is_used_and_checked(fetch, tmp_path, monkeypatch):
    monkeypatch.setenv(dinov2.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(UnavailableError, match="holds no model"):
        dinov2.fetch_weights()
    (tmp_path / "model.safetensors").write_bytes(WEIGHTS)
    assert dinov2.fetch_weights() == tmp_path / "model.safetensors"
    with pytest.raises(UnavailableError, match="damaged"):
        dinov2.network()

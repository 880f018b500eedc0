import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from subsetlab import __version__, load_model
from subsetlab.core.atomic import replacing
from subsetlab.core.errors import InputError, LimitError, StorageError
from subsetlab.core.features import embedding
from subsetlab.core.features.kinds import STORED
from subsetlab.core.learners.predictor import Linear, Predictor
from subsetlab.core.learners.registry import LEARNERS, train
from subsetlab.core.models import model_file
from subsetlab.core.models.model_file import Model, read_model, save_model
from support.live import grids, plain, top_three
from support.released import FIXTURES

COLUMNS = list("abcdef")
ITEMS = np.random.default_rng(5).normal(size=(40, 6))


@pytest.fixture(scope="module")
def predictors():
    data = dict.fromkeys(LEARNERS, grids(plain, 5, seed=0))
    data["setaware"] = grids(top_three, 12, seed=0, shift=1.5)
    return {name: train(name, rows, examples.values()) for name, (rows, examples) in data.items()}


def saved(predictor):
    file = io.BytesIO()
    save_model(file, predictor, features="table", columns=COLUMNS, grid_size=16)
    return file.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "m.npz", file.getvalue()


def described(content, **changes):
    members = members_of(content)
    return zipped(members | {"model.json": json.dumps(json.loads(members["model.json"]) | changes)})


def read_or_refuse(source):
    """Only reading may refuse: a model that has been read must work."""
    try:
        return read_model(source)
    except InputError:
        return None


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_round_trips(predictors, name, tmp_path):
    predictor, path = predictors[name], tmp_path / "model"
    save_model(path, predictor, features="table", columns=COLUMNS, grid_size=16)
    model = load_model(str(path))
    assert (model.learner, model.features, model.columns) == (name, "table", tuple(COLUMNS))
    assert np.array_equal(model.decision_function([ITEMS])[0], predictor.scores(ITEMS))
    assert np.array_equal(model.predict([ITEMS.tolist(), []])[0], predictor.predict(ITEMS))
    assert np.array_equal(model.score_items(ITEMS), predictor.collection_scores(ITEMS, 16))
    assert path.read_bytes() == saved(predictor)
    with np.load(path, allow_pickle=False) as plain_npz:
        assert json.loads(plain_npz["model.json"])["learner"] == name


@pytest.mark.parametrize("name", ["svmos", "setaware"])
def test_files_of_format_version_1_still_give_the_same_scores(name):
    expected = json.loads((FIXTURES / "model-v1-scores.json").read_text())
    model = load_model(FIXTURES / f"model-v1-{name}.npz")
    assert model.decision_function([expected["items"]])[0] == pytest.approx(expected[name])


@pytest.mark.parametrize("name", LEARNERS)
def test_probabilities_come_only_from_learners_that_have_them(predictors, name):
    model, predictor = Model(read_model(("m", saved(predictors[name])))), predictors[name]
    if not LEARNERS[name].probabilities:
        with pytest.raises(InputError, match=r"not probabilities.* Automatic"):
            model.predict_proba([ITEMS])
        return
    in_set, empty = model.predict_proba([ITEMS[:16], []])
    assert np.array_equal(in_set, predictor.probabilities(ITEMS[:16])) and not len(empty)
    overall = predictor.collection_probabilities(ITEMS, 16)
    assert overall[plain(ITEMS)].mean() > 0.5 > overall[~plain(ITEMS)].mean()
    for items in (ITEMS, ITEMS.tolist(), pd.DataFrame(ITEMS, columns=COLUMNS)):
        assert model.predict_proba(items) == pytest.approx(overall)


@pytest.mark.parametrize("kind", STORED, ids=lambda kind: f"{kind.name}-{kind.version}")
def test_images_are_seen_through_the_features_that_the_model_was_made_with(kind, monkeypatch):
    def embed_files(images, asked):
        assert asked == kind
        return np.eye(len(images), kind.width)

    monkeypatch.setattr(embedding, "embed_files", embed_files)
    linear, file = Linear(np.arange(kind.width, dtype=float), 1.0), io.BytesIO()
    predictor = Predictor("svmos", "SVM_OS", linear, kind.width)
    save_model(file, predictor, features=kind.name, features_version=kind.version, grid_size=9)
    model = Model(read_model(("m", file.getvalue())))
    assert model.score_items([__file__, __file__]).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["automatic", "svmos", "svmos_kernel"])
def test_a_model_of_joined_features_round_trips(name):
    rows, examples = grids(plain, 3, seed=0)
    predictor = train(name, rows * [9, 9, 1, 1, 1, 1], examples.values(), groups=(2, 4))
    loaded = read_model(("m", saved(predictor))).predictor
    assert np.array_equal(loaded.scores(ITEMS), predictor.scores(ITEMS))


def test_data_frames_are_matched_by_name():
    model = load_model(FIXTURES / "model-v1-svmos.npz")
    frame = pd.DataFrame(ITEMS, columns=COLUMNS).assign(item="x").iloc[:, ::-1]
    assert model.score_items(frame.rename(columns=str.upper)) == pytest.approx(
        model.score_items(ITEMS)
    )
    with pytest.raises(ValueError, match="no column “b”"):
        model.score_items(frame.drop(columns="b"))


@pytest.mark.parametrize(
    ("ground_sets", "message"),
    [
        (ITEMS, r"Ground set 0 .* pass \[items\]"),
        (["a.jpg"], r"pass \[items\]"),
        ([ITEMS, ITEMS[:, :5]], r"Ground set 1 .* \(n, 6\)"),
        ([ITEMS * np.nan], "NaN"),
        ([["a.jpg"]], "trained on a table"),
    ],
)
def test_bad_items(ground_sets, message):
    with pytest.raises(ValueError, match=message):
        load_model(FIXTURES / "model-v1-svmos.npz").predict(ground_sets)


def test_a_newer_file_says_so(predictors):
    with pytest.raises(InputError, match="newer Subset Lab"):
        read_model(described(saved(predictors["svmos"]), version=3, learner="new"))


def test_a_newer_set_aware_part_says_so(predictors):
    with pytest.raises(InputError, match="newer Subset Lab"):
        read_model(described(saved(predictors["setaware"]), parameters={"version": 99}))


@pytest.mark.parametrize("content", [b"", b"item,a\n", zipped({"a.txt": "x"})[1]])
def test_other_files_are_not_models(content):
    with pytest.raises(InputError, match="not a Subset Lab model"):
        read_model(("m.npz", content))


@pytest.mark.parametrize(
    "weights",
    [
        npy(np.ones(5)),
        npy(np.full(6, np.nan)),
        npy(np.array([{}] * 6, dtype=object)),
        npy(np.ones(6)).replace(b"(6,), }" + b" " * 12, b"(6000000000000,), }"),
    ],
    ids=["width", "NaN", "pickled", "false header"],
)
def test_bad_arrays(predictors, weights):
    with pytest.raises(InputError, match="damaged"):
        read_model(zipped(members_of(saved(predictors["svmos"])) | {"weights.npy": weights}))


def test_limits(predictors, monkeypatch):
    content = saved(predictors["svmos"])
    with pytest.raises(LimitError, match="files"):
        read_model(zipped(dict.fromkeys(map(str, range(1001)), "")))
    monkeypatch.setattr(model_file, "MAX_BYTES", 10_000)
    with pytest.raises(LimitError, match="unpacks"):
        read_model(zipped(members_of(content) | {"zeros.npy": bytes(20_000)}))
    monkeypatch.setattr(model_file, "MAX_BYTES", 100)
    with pytest.raises(LimitError):
        read_model(("m.npz", content))


@pytest.mark.parametrize("name", ["svmos", "setaware", "automatic"])
def test_damage_is_refused_or_harmless(predictors, name):
    content, rng = saved(predictors[name]), np.random.default_rng(0)
    for at in rng.integers(len(content), size=100):
        with pytest.raises(InputError):
            read_model(("m.npz", content[:at]))
        changed = content[:at] + rng.bytes(1) + content[at + 1 :]
        if model := read_or_refuse(("m.npz", changed)):
            assert np.array_equal(model.predictor.scores(ITEMS), predictors[name].scores(ITEMS))


@pytest.mark.parametrize("name", ["svmos", "setaware", "automatic"])
def test_any_value_in_any_field_is_refused_or_usable(predictors, name):
    content = saved(predictors[name])
    for field in json.loads(members_of(content)["model.json"]):
        for value in (None, -1, 0, 10**400, 0.5, "", "table", [], [[]], {}, True):
            if model := read_or_refuse(described(content, **{field: value})):
                scores = model.predictor.collection_scores(ITEMS, model.grid_size, rounds=1)
                assert np.isfinite(scores).all()


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    with pytest.raises(StorageError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_the_header_is_written_as_it_was_released():
    released = (FIXTURES / "models-v2" / "svmos-table.npz").read_bytes()
    model, again = read_model(("m.npz", released)), io.BytesIO()
    save_model(
        again, model.predictor, features="table", columns=model.columns, grid_size=model.grid_size
    )
    old, new = (json.loads(members_of(each)["model.json"]) for each in (released, again.getvalue()))
    assert new == old | {"written_by": __version__}

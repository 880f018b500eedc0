import csv
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from subsetlab import embed, load_model
from subsetlab.core.cli.main import main
from subsetlab.core.datasets.builtin import drawn_faces
from subsetlab.core.errors import CancelledError
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.labelling.exporting import CHOICE_COLUMNS
from subsetlab.core.learners import learner_files
from subsetlab.core.learners.registry import LEARNERS, train
from subsetlab.core.models.fitting import fit_tables, fit_uploads
from subsetlab.core.models.model_file import save_model
from subsetlab.core.models.predicting import predict_table
from subsetlab.core.spreadsheet import csv_bytes
from subsetlab.core.types import Example
from support.data import ROOT, real_data
from support.live import grids, plain

FIT = "fit --features features.csv --choices choices.csv --out"
FEATURES, EXAMPLES = grids(plain, 12, seed=0)
IDS = ["007", "=1+1", "'=x", "a, b", "猫", *(f"i{row}" for row in range(5, len(FEATURES)))]


def run(command):
    return main(command.split())


def write_csv(path, header, rows):
    path.write_bytes(csv_bytes(header, rows))


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    """Choices as the app exports them, from two people whose trial numbers repeat."""
    monkeypatch.chdir(tmp_path)
    in_units = FEATURES * [1000, 0.001, 1, 1, 1, 1]
    write_csv(Path("features.csv"), ["item", *"abcdef"], zip(IDS, *in_units.T, strict=True))
    choices = [
        {
            "participant": "pq"[key % 2],
            "trial": key // 2,
            "item": IDS[row],
            "selected": row in each.picked,
        }
        for key, each in EXAMPLES.items()
        for row in each.shown
    ]
    rows = ([choice.get(column) for column in CHOICE_COLUMNS] for choice in choices)
    write_csv(Path("choices.csv"), CHOICE_COLUMNS, rows)


def test_fit_then_predict(capsys):
    assert run(f"{FIT} model") == 0
    messages = capsys.readouterr().err
    assert messages.startswith("  0% [---") and "2 participants" in messages
    assert run("predict model features.csv --out out.csv") == 0
    rows = rows_of("out.csv")
    assert list(rows[0]) == ["item", "score", "selected"]
    assert [row["item"] for row in rows[:5]] == ["007", "'=1+1", "''=x", "a, b", "猫"]
    selected = np.array([row["selected"] == "1" for row in rows])
    assert np.array_equal(selected, [float(row["score"]) > 0 for row in rows])
    assert np.mean(selected == plain(FEATURES)) > 0.93


def test_sets_add_the_trial_and_keep_their_order(capsys):
    shutil.copy(ROOT / "tests" / "fixtures" / "model-v1-setaware.npz", "model")
    write_csv(Path("features.csv"), ["item", *"fedcba"], zip(IDS, *FEATURES.T[::-1], strict=True))
    write_csv(Path("sets.csv"), ["trial", "item"], [(f"0{row % 2}", IDS[row]) for row in range(32)])
    assert run("predict model features.csv --sets sets.csv --out out.csv") == 0
    rows = rows_of("out.csv")
    assert list(rows[0]) == ["trial", "item", "score", "selected"]
    assert [row["trial"] for row in rows] == ["00", "01"] * 16
    expected = load_model("model").predict([FEATURES[1:32:2]])[0]
    assert len(expected) == 3
    assert np.array_equal(np.flatnonzero([row["selected"] == "1" for row in rows[1::2]]), expected)

    assert run("predict model features.csv --sets choices.csv --out out.csv") == 0
    assert list(rows_of("out.csv")[0])[:2] == ["participant", "trial"]
    assert "seeded grids" not in capsys.readouterr().err
    assert run("predict model features.csv --out out.csv") == 0
    assert "seeded grids of 16" in capsys.readouterr().err


def test_uploads_and_one_participant():
    features, choices = (
        (name, Path(name).read_bytes()) for name in ("features.csv", "choices.csv")
    )
    fitted = fit_tables(features, choices, learner="svmos", participant="q")
    assert [trial.example for trial in fitted.trials] == [
        replace(each, person="q") for each in list(EXAMPLES.values())[1::2]
    ]
    predictions = predict_table(("model", fitted.model), features)
    assert [row[0] for row in predictions.rows] == IDS


def test_a_learner_from_a_file_fits_and_predicts(monkeypatch):
    monkeypatch.setenv(learner_files.VARIABLE, "")
    monkeypatch.setattr(learner_files, "_loaded", {})
    flag = f"--learner-file {Path(shutil.copy(ROOT / 'examples' / 'my_learner.py', '.')).name}"
    with patch.dict(LEARNERS):
        assert run(f"{FIT} model {flag}") == 0
        assert run(f"predict model features.csv --out out.csv {flag}") == 0
    assert load_model("model").learner == "nearestmean"
    selected = [row["selected"] == "1" for row in rows_of("out.csv")]
    assert np.mean(selected == plain(FEATURES)) > 0.8


def test_cancelling_ends_the_process_that_trains():
    def cancel(share, message):
        if message.startswith("Training"):
            workers.extend(set(psutil.Process().children()) - before)
            raise CancelledError

    workers, before = [], set(psutil.Process().children())
    uploads = [(name, Path(name).read_bytes()) for name in ("features.csv", "choices.csv")]
    with pytest.raises(CancelledError):
        fit_uploads(*uploads, "setaware", cancel)
    assert [worker.is_running() for worker in workers] == [False]


def test_participants_and_their_own_tastes_are_saved_only_if_asked_for(capsys):
    rows = [
        (f"person-{person}", key, IDS[row], (FEATURES[row, 0] > 0) == (person == "p"))
        for person in "pq"
        for key, each in EXAMPLES.items()
        for row in each.shown
    ]
    write_csv(Path("choices.csv"), ["subject", "trial", "item", "selected"], rows)

    def predicted(flag):
        assert run(f"{FIT} model {flag}") == 0
        assert run("predict model features.csv --sets choices.csv --out out.csv") == 0
        with zipfile.ZipFile("model") as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        return np.array([row["selected"] == "1" for row in rows_of("out.csv")]), content

    picks, content = predicted("--keep-participants")
    assert np.mean(picks == [row[-1] for row in rows]) > 0.85
    assert b"person-p" in content and "picks can be worked out" in capsys.readouterr().err
    picks, anonymous = predicted("")
    assert np.array_equal(*np.split(picks, 2))
    assert b"person-" not in anonymous and "--keep-participants" in capsys.readouterr().err
    with np.load("model") as arrays:  # no array has a row for anyone and one for each of two
        assert not [name for name in arrays if np.shape(arrays[name])[:1] == (3,)]


def test_options_settle_an_ambiguous_file(capsys):
    Path("f.csv").write_text("code;price;batch\nx;1.200;1\ny;950;2\nz;2.400;1\n")
    Path("c.csv").write_text("trial;code;selected\n1;x;0\n1;y;1\n1;z;0\n")
    fit = "fit --features f.csv --choices c.csv --learner svmos --out model"
    for flags, advice in (("", "--column ROLE=NAME"), ("--column item=code", "--decimal comma")):
        assert run(f"{fit} {flags}") == 1 and advice in capsys.readouterr().err
    flags = "--column item=code --decimal comma --ignore batch"
    assert run(f"{fit} {flags}") == run(f"predict model f.csv --out out.csv {flags}") == 0
    assert run(f"predict model f.csv --out out.csv {flags} --column trial=only_in_choices") == 0
    scores = load_model("model").score_items([[1200], [950], [2400]])
    assert [float(row["score"]) for row in rows_of("out.csv")] == pytest.approx(scores)
    assert scores.argmax() == 1


def test_files_as_other_tools_save_them_give_the_clean_model():
    cases = real_data("../cases/tables")

    def fit(features="features.csv", choices="choices.csv"):
        return fit_tables(cases / features, cases / choices, learner="svmos", C=1).predictor

    clean = fit().weights
    assert fit("long.csv", "long.csv").weights == pytest.approx(clean)
    assert fit("features-missing.csv").weights == pytest.approx(clean, abs=0.1)
    assert fit("features-category.csv").width == 6
    for path in [*cases.glob("features-*"), *cases.glob("choices-*")]:
        role, kind = path.stem.split("-", 1)
        if kind not in ("missing", "category"):
            assert fit(**{role: path.name}).weights == pytest.approx(clean), path.name
    for name in ("availability", "obsID", "case"):
        assert fit(*[f"../choices/long-{name}.csv"] * 2).weights == pytest.approx(clean), name
    for name in ("features-hidden-sheet.xlsx", "features-mostly-missing.csv"):
        assert fit(f"../choices/{name}").weights == pytest.approx(clean), name
    assert fit(choices="../choices/choices-timed-out.csv").weights == pytest.approx(clean)
    assert fit(*["../choices/long-study.csv"] * 2).weights == pytest.approx(clean, abs=0.06)
    assert fit("../choices/shoes-features.csv", "../choices/shoes-choices.csv").weights[0] > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} choices.csv", "would overwrite choices.csv"),
        (f"{FIT} link.csv", "would overwrite features.csv"),
        (f"{FIT} .", "is a folder"),
        (f"{FIT} new --participant z", "It has “p”, “q”"),
        (f"{FIT} new --ignore colour", "No table has a column called “colour”"),
        (f"{FIT} new --learner best", "choose from automatic"),
        (f"{FIT} new --learner svmos --C 0", "C must"),
        (f"{FIT} new --features gone.csv", "gone.csv could not be read"),
        (f"{FIT} new --choices picks.csv", "Everything in picks.csv is selected"),
        (f"{FIT} new --features choices.csv --choices features.csv", "seem to be swapped"),
        ("predict model features.csv --out model", "would overwrite model"),
        ("predict model features.csv --sets choices.csv --out ./choices.csv", "would overwrite"),
        ("predict features.csv model --out new", "not a Subset Lab model"),
        ("predict model . --out new", "trained on a table"),
        ("predict model gone --out new", "does not exist"),
    ],
)
def test_refusals_change_nothing(command, message, capsys):
    shutil.copy(ROOT / "tests" / "fixtures" / "model-v1-svmos.npz", "model")
    Path("link.csv").symlink_to("features.csv")
    Path("picks.csv").write_text("trial,item,selected\n1,007,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(command) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture
def photos():
    """A folder of faces, and a model of those who wear sunglasses."""
    files = drawn_faces().files[:12]
    Path("photos", "sub").mkdir(parents=True)
    paths = [Path(shutil.copy(file.path, "photos/sub")) for file in files]
    liked = frozenset(at for at, file in enumerate(files) if file.attributes["eyes"] != "open")
    predictor = train("svmos", embed(paths, "classic"), [Example(tuple(range(12)), liked)])
    for name, version in {"model": KINDS["classic"].version, "old": "0"}.items():
        save_model(
            Path(name), predictor, features="classic", features_version=version, grid_size=12
        )
    return paths


def test_a_folder_is_scored_around_its_broken_files(photos, capsys):
    Path("photos/broken.jpg").write_bytes(b"\xff\xd8\xff not a photograph")
    assert run("predict model photos --out out.csv") == 0
    assert "Skipped broken.jpg" in capsys.readouterr().err
    rows = {row["item"]: row for row in rows_of("out.csv")}
    assert len(rows) == 12
    for path, score in zip(photos, load_model("model").score_items(photos), strict=True):
        assert float(rows[f"sub/{path.name}"]["score"]) == pytest.approx(score)
        assert rows[f"sub/{path.name}"]["selected"] == str(int("sunglasses" in path.name))


def test_probabilities_of_paths_are_those_of_their_features(photos):
    features = embed(photos, "classic")
    predictor = train("automatic", features, [Example(tuple(range(12)), frozenset({0, 1, 2}))])
    version = KINDS["classic"].version
    save_model(Path("m"), predictor, features="classic", features_version=version, grid_size=12)
    model, expected = load_model("m"), pytest.approx(predictor.probabilities(features), abs=1e-4)
    assert model.predict_proba(photos) == expected
    assert model.predict_proba([photos])[0] == expected


def test_refusals_for_images(photos, capsys):
    Path("empty").mkdir()
    for command, message in {
        f"predict model photos --out {photos[0]}": "would overwrite",
        "predict model features.csv --out new": "trained on images",
        "predict model photos --sets choices.csv --out new": "--sets goes with a table",
        "predict model empty --out new": "no readable image",
        "predict old photos --out new": "needs version “0”",
    }.items():
        assert run(command) == 1
        assert message in capsys.readouterr().err
    assert not Path("new").exists()
    with pytest.raises(ValueError, match="needs version"):
        load_model("old").predict([photos])

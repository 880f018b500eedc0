"""Models, studies and reports that d8aa6ae wrote give what they gave then.

Projects are in projects/test_released_projects.py, and classes in classroom/test_class_format.py.
"""

import json

import numpy as np
import pytest

from subsetlab import __version__, load_model
from subsetlab.core.classroom.study_file import read_study
from subsetlab.core.models.model_file import read_model
from subsetlab.core.reproduce.report import Report
from support.data import ROOT
from support.projects import make_photos
from support.released import FIXTURES, unpack

MODELS = FIXTURES / "models-v2"


def assert_close(found, expected, tolerance=1e-7):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.npz")))
def test_a_model_gives_the_same_scores(name, tmp_path):
    path, expected = MODELS / f"{name}.npz", json.loads((MODELS / f"{name}.json").read_bytes())
    model, predictor, sets = load_model(path), read_model(path).predictor, expected["sets"]
    assert (model.learner, model.features) == (expected["learner"], expected["features"])
    assert list(model.columns) == expected["columns"]
    assert (predictor.trained_on, predictor.C) == (expected["trained_on"], expected["C"])
    tolerance = 1e-7
    if model.features != "table":
        photos, tolerance = make_photos(tmp_path, 24), 1e-3  # features are single-precision
        sets = [[photos / file for file in files] for files in sets]
    assert_close(model.decision_function(sets), expected["scores"], tolerance)
    assert [picks.tolist() for picks in model.predict(sets)] == expected["picks"]
    collection = [item for items in sets for item in items]
    assert_close(model.score_items(collection), expected["collection_scores"], tolerance)
    if model.features == "table" and "probabilities" in expected:
        arrays = [np.array(items) for items in sets]
        assert_close(map(predictor.probabilities, arrays), expected["probabilities"])
        given_first = (predictor.complete(items, [0])[1] for items in arrays)
        assert_close(given_first, expected["probabilities_given_first"])
        for person, scores in expected.get("scores_by_person", {}).items():
            assert_close(map(predictor.for_person(person).scores, arrays), scores)


def test_a_study_file_keeps_every_key(tmp_path):
    unpack("class-v2-study.zip", tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_bytes())["study"]
    study = read_study(FIXTURES / "study-v1.toml")
    assert {key: getattr(study, key) for key in expected} == expected


def test_a_report_opens_whole(tmp_path):
    report = Report.read(unpack("report-v1-d8aa6ae.zip", tmp_path))
    assert (report.title, report.notes, report.credits) == ("A study", ["A note"], ["A credit"])
    assert report.settings == {"seed": 3}
    table, figure, picture = report.items
    assert (table.title, table.caption) == ("Scores", "A caption")
    assert table.frame["method"].tolist() == ["None", "é", "=1+1"]
    np.testing.assert_array_equal(table.frame["F1"], [0.25, np.nan, -1])
    assert figure.figure.data[0].y == (1,)
    assert picture.image.getpixel((0, 0)) == (255, 0, 0)


def test_the_changelog_starts_with_this_version():
    lines = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()
    assert next(line for line in lines if line.startswith("## ")) == f"## {__version__}"

import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps

from subsetlab.core.cli.main import main
from subsetlab.core.reproduce.lampert.study import choose
from subsetlab.core.reproduce.report import Report
from support.lampert import write_data


def reproduce(data, out):
    assert (
        main(["reproduce", "lampert", f"--data={data}", f"--out={out}", "--quick", "--jobs=1"]) == 0
    )
    return Report.read(out)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lampert")
    return folder, reproduce(write_data(folder / "data"), folder / "out")


def test_the_study_learns_plain_data_and_reports_it(finished):
    folder, report = finished
    summary = pd.read_csv(folder / "out/summary.csv").set_index(["task", "method"])
    assert len(summary) == 8
    assert summary.drop("JKSE", level="method").F1.min() > 0.8
    assert summary.loc[("detection", "MLSP"), "F1 (paper)"] == 0.46
    assert (folder / "out/detected-boxes.png").is_file()
    assert any("BCCD" in credit for credit in report.credits)


def test_a_second_run_resumes(finished, capsys):
    folder, _ = finished
    reproduce(folder / "data", folder / "out")
    printed = capsys.readouterr()
    assert "8 of 8 parts were already done" in printed.err
    assert "report.html" in printed.out


def test_test_images_change_the_scores_and_no_choice(finished, tmp_path):
    folder, before = finished
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    micrographs = sorted(tmp_path.glob("data/blood-cells/images/*"))[18:]
    for path in [*micrographs, *tmp_path.glob("data/grocery/test/*/*/*")]:
        ImageOps.invert(Image.open(path)).save(path)
    after = reproduce(tmp_path / "data", tmp_path / "out")
    assert after.tables["settings"].frame.equals(before.tables["settings"].frame)
    assert not after.tables["summary"].frame.equals(before.tables["summary"].frame)


def test_settings_are_chosen_on_validation_data():
    trials = [
        {"method": "MLSP", "validation": {"criterion": score}, "test": {"criterion": 1 - score}}
        for score in (0.2, 0.9, 0.5)
    ]
    assert choose(trials) == {"MLSP": trials[1]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lampert", "--data", "absent"], "Cannot find absent"),
        (["lampert", "--data", "."], "neither a folder grocery"),
        (["guo-gomes"], "needs the CMU faces"),
        (["set-aware", "--seed", "-1"], "seed must be"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUBSETLAB_HOME", str(tmp_path / "home"))
    assert main(["reproduce", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "results").exists()

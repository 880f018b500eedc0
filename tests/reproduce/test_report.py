import zipfile

import pandas as pd
import pytest
from PIL import Image

from subsetlab.core.charts import Series, bars
from subsetlab.core.errors import StorageError
from subsetlab.core.reproduce.report import INDEX, PAGE, Figure, Picture, Report, Table
from support.data import ROOT


@pytest.fixture
def report():
    frame = pd.DataFrame({"method": ["None", "<b>é</b>", "=1+1"], "F1": [0.25, None, -1]})
    figure = bars([Series("one", ["a"], [1])], "x", "y")
    items = [
        Table("scores", "Scores", frame, "<b>caption"),
        Figure("bars", "Bars", figure),
        Picture("sheet", "Sheet", Image.new("RGB", (3, 2), "red")),
    ]
    return Report("A <b>study", ["A note"], ["A credit"], items, {"seed": 3})


def test_a_report_reads_back(report, tmp_path):
    report.write(tmp_path)
    read = Report.read(tmp_path)
    assert (read.title, read.notes, read.settings) == ("A <b>study", ["A note"], {"seed": 3})
    pd.testing.assert_frame_equal(read.tables["scores"].frame, report.tables["scores"].frame)
    assert read.items[1].figure.data[0].y == (1,)
    assert read.items[2].image.getpixel((0, 0)) == (255, 0, 0)


def test_tables_open_safely_in_a_spreadsheet(report, tmp_path):
    report.write(tmp_path)
    text = (tmp_path / "scores.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeffmethod,F1")
    assert "'=1+1,-1.0" in text


def test_a_released_report_opens(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/fixtures/report-v1.zip") as archive:
        archive.extractall(tmp_path)
    read = Report.read(tmp_path)
    assert read.title == "Guo and Gomes: learning optimal subsets"
    assert [type(item) for item in read.items[:4]] == [Table, Picture, Picture, Figure]
    assert len(read.items) == 16
    assert read.tables["f1"].frame["SVM_OS, published"][0] == 40.6
    assert read.items[3].figure.data[0].name == "1 − set accuracy"


def test_pages_work_offline_keep_the_credit_and_show_text_as_text(report, tmp_path):
    report.write(tmp_path)
    assert (tmp_path / "plotly.min.js").is_file()
    for name in (PAGE, "bars.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert "A credit" in page
        assert "<b>" not in page
        assert "http" not in page


@pytest.mark.parametrize("index", ["{", "[]", '{"version": 99}', '{"version": 1}'])
def test_a_damaged_report_is_refused(index, tmp_path):
    (tmp_path / INDEX).write_text(index)
    with pytest.raises(StorageError):
        Report.read(tmp_path)

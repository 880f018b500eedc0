import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image

from subsetlab.core.errors import StorageError
from subsetlab.core.evaluation.chart_style import styled
from subsetlab.core.evaluation.report import INDEX, PAGE, Figure, Picture, Report, Table


@pytest.fixture
def report():
    frame = pd.DataFrame({"method": ["None", "<b>é</b>"], "F1": [0.25, None]})
    figure = styled(go.Figure(go.Bar(x=["a"], y=[1])), "x", "y")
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

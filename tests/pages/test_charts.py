from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from subsetlab.core.charts import Series
from subsetlab.pages.widgets.charts import line_chart, sparkline
from subsetlab.pages.widgets.teaching.markup import chart


def test_names_stay_text():
    text = '"><a href="x">'
    figure = line_chart([Series(text, [1], [0.5])])
    assert "<a" not in figure.data[0].name
    assert ElementTree.fromstring(chart(figure, text)).get("aria-label") == text


def test_lines_of_one_name_share_a_legend_entry_and_empty_ones_have_none():
    series = [Series("a", [1], [0.1]), Series("a", [2], [0.2]), Series("b", [], [])]
    assert [trace.name for trace in line_chart(series).data if trace.showlegend] == ["a"]


@settings(max_examples=20, deadline=None)
@given(st.lists(st.integers(0, 300), unique=True))
def test_the_x_axis_covers_the_data_and_the_range_asked_for(steps):
    figure = line_chart([Series("a", steps, [0.5] * len(steps))], x_range=(1, 6))
    low, high = figure.layout.xaxis.range
    assert all(low < x < high for x in [1, 6, *steps])


@given(st.lists(st.floats(0, 1), max_size=60))
def test_a_sparkline_holds_every_score_inside_its_box(scores):
    points = ElementTree.fromstring(sparkline(scores))[-1].get("points").split()
    places = [tuple(map(float, point.split(","))) for point in points]
    assert len(set(places)) == len(scores)
    assert all(0 < x < 120 and 0 < y < 40 for x, y in places)

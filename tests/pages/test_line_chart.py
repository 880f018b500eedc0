import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from subsetlab.pages.widgets.line_chart import Series, line_chart, sparkline


def test_names_and_notes_stay_text():
    text = '"><script>'
    series = [Series(text, [0.5]), Series("b", [0.1])]
    assert "<script" not in line_chart(series, text, x_title=text, notes=[(1, text)], readout=True)


@given(st.sets(st.integers(2, 300), min_size=1, max_size=40))
def test_the_labels_of_notes_keep_apart_and_cover_every_note(steps):
    notes = [(step, "") for step in sorted(steps)]
    chart = line_chart([Series("a", [0.5] * max(steps))], "", notes=notes)
    labels = re.findall(r'class="sl-marker" x="([\d.]+)%"[^>]*>(\d+)–?(\d*)<', chart)
    assert all(float(b[0]) - float(a[0]) > 13 for a, b in pairwise(labels))
    covered = [n for _, first, last in labels for n in range(int(first), int(last or first) + 1)]
    assert covered == list(range(1, len(notes) + 1))


@given(st.lists(st.floats(0, 1e9), max_size=300))
def test_every_point_lies_inside_the_plot(values):
    chart = line_chart([Series("a", values)], "", shares=False)
    places = re.findall(r"[^ ,]+", re.search(r'<polyline points="(.*?)"', chart)[1])
    assert all(0 <= float(place) <= 100 for place in places)
    assert bool(places) == bool(values)


def test_a_long_curve_is_thinned_and_keeps_its_end():
    points = re.findall(r'<polyline points="(.*?)"', sparkline([0.0] * 999 + [1.0]))[-1].split()
    assert len(points) <= 120
    assert points[-1].endswith(",4.0")

"""Every page's curves, as plain SVG that needs neither Streamlit nor a script.

A chart fills its box, and its text takes the box's size and colour, so one drawing serves a phone,
a projector and both themes. Plotly would cost the class board a tenth of a core.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import Literal

from subsetlab.core.paths import ASSETS

# Each has a contrast of 3 or more with the light and the dark background.
PURPLE, ORANGE, TEAL, PINK, GREY = "#6c6ce8", "#cf6f08", "#0f9d8a", "#d6457a", "#848997"
Style = Literal["line", "thin", "dashed", "dotted", "dots", "rings"]

_MOST_POINTS, _MOST_DOTS, _MOST_TICKS = 120, 25, 7
_MARKER_WIDTH = 14  # per cent of the plot: a label such as "10–12" on a phone
_SPARK_WIDTH, _SPARK_HEIGHT = 120, 40


@dataclass(frozen=True)
class Series:
    """Series that share a name share one entry of the legend. One without a name has none."""

    name: str
    values: Sequence[float]
    colour: str = PURPLE  # any CSS colour
    style: Style = "line"
    x: Sequence[int] | None = None  # by default, one step for each value from the axis's start
    band: tuple[Sequence[float], Sequence[float]] | None = None  # low and high, at each value


@dataclass(frozen=True)
class _Axes:
    """Turns values into percentages of the plot, from its top left."""

    first: int
    last: int
    top: float

    def across(self, x: float) -> float:
        return round(2 + 96 * (x - self.first) / max(self.last - self.first, 1), 2)

    def down(self, value: float) -> float:
        return round(100 - 100 * min(max(value / self.top, 0), 1), 1)

    def steps(self, series: Series) -> Sequence[int]:
        return range(self.first, self.first + len(series.values)) if series.x is None else series.x

    def places(self, series: Series, values: Sequence[float]) -> list[tuple[float, float]]:
        pairs = list(zip(self.steps(series), values, strict=True))
        kept = pairs[:: -(1 + len(pairs) // _MOST_POINTS)][::-1]  # always with the latest
        return [(self.across(x), self.down(value)) for x, value in kept]


def line_chart(
    series: Sequence[Series],
    label: str,
    *,
    x_title: str = "Grid",
    x_range: tuple[int, int] = (1, 3),
    shares: bool = True,
    notes: Sequence[tuple[int, str]] = (),
    height: int | None = None,
    readout: bool = False,
) -> str:
    """HTML for a chart with its legend. The first series is drawn on top.

    ``label`` names it for a screen reader. The x axis covers ``x_range`` and all the data. Values
    are shares from 0 to 1, unless ``shares`` is off. Each of ``notes`` marks a change just before
    an x. Without a ``height`` in pixels, the chart fills a flex column. With ``readout``, pointing
    at an x shows its values.
    """
    top = 1.0 if shares else _round_above(max((v for s in series for v in s.values), default=0))
    start = _Axes(*x_range, top)
    steps = sorted({x for one in series for x in start.steps(one)})
    axes = _Axes(min([start.first, *steps]), max([start.last, *steps]), top)
    number = "{:.0%}" if shares else "{:,.5g}"
    named = {one.name: one for one in series if one.name and len(one.values)}
    latest = ", ".join(f"{name} {number.format(one.values[-1])}" for name, one in named.items())
    drawing = _scales(axes, number) + _markers(axes, notes)
    drawing += "".join(_shapes(axes, one) for one in reversed(series))
    legend = "".join(
        f'<span><i class="sl-{one.style}" style="color:{one.colour}"></i>{escape(name)}</span>'
        for name, one in named.items()
    )
    listed = "".join(f"<li>{escape(x_title)} {x}: {escape(text)}</li>" for x, text in notes)
    size = f' style="flex:none;height:{height}px"' if height else ""
    return (
        f'<figure class="sl-chart"><style>{_styles()}</style><div class="sl-plot"{size}>'
        f'<svg role="img" aria-label="{escape(f"{label}. Latest: {latest}")}">{drawing}</svg>'
        f"{_readout(axes, series, steps, x_title, number) if readout else ''}</div>"
        f'<div class="sl-x-title">{escape(x_title)}</div>'
        f"<figcaption>{legend * (len(named) > 1)}</figcaption>"
        f"{f'<ol>{listed}</ol>' * bool(notes)}</figure>"
    )


def sparkline(scores: Sequence[float], chance: Sequence[float] = ()) -> str:
    """A bare SVG of shares from 0 to 1, oldest first. It works inline and as an image."""
    axes = _Axes(1, len(scores), 1.0)

    def places(values: Sequence[float]) -> list[tuple[float, float]]:
        spots = axes.places(Series("", values), values)
        return [(round(2 + x * 1.16, 1), round(4 + y * 0.32, 1)) for x, y in spots]

    floor = _SPARK_HEIGHT - 4
    shapes = f'<path d="M4 {floor}H{_SPARK_WIDTH - 4}" stroke="{GREY}" opacity=".4"/>'
    if line := places(scores):
        x, y = line[-1]
        shapes += (
            f'<polygon points="{_joined([(line[0][0], floor), *line, (x, floor)])}" '
            f'fill="{PURPLE}" opacity=".18"/><g fill="none" stroke-linejoin="round">'
            f'<polyline points="{_joined(places(chance))}" stroke="{GREY}" stroke-dasharray="3"/>'
            f'<polyline points="{_joined(line)}" stroke="{PURPLE}" stroke-width="2"/></g>'
            f'<circle cx="{x}" cy="{y}" r="3" fill="{PURPLE}"/>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_SPARK_WIDTH} {_SPARK_HEIGHT}" '
        f'role="img" aria-label="Learning curve">{shapes}</svg>'
    )


def _scales(axes: _Axes, number: str) -> str:
    levels = "".join(
        f'<line class="sl-level" x2="100%" y1="{y}%" y2="{y}%"/><text class="sl-y" dx="-0.5em" '
        f'y="{y}%">{number.format(axes.top * (100 - y) / 100)}</text>'
        for y in (0, 50, 100)
    )
    strides = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    stride = next(n for n in strides if axes.last - axes.first <= n * _MOST_TICKS)
    return levels + "".join(
        f'<text x="{axes.across(x)}%" y="100%" dy="1.35em">{x}</text>'
        for x in range(axes.first + -axes.first % stride, axes.last + 1, stride)
    )


def _shapes(axes: _Axes, series: Series) -> str:
    spots, stretched, dots = axes.places(series, series.values), "", []
    if series.band:
        low, high = (axes.places(series, edge) for edge in series.band)
        stretched += f'<polygon points="{_joined(low + high[::-1])}"/>'
    if series.style in ("dots", "rings"):
        dots = spots
    else:
        stretched += f'<polyline points="{_joined(spots)}"/>'
        if series.style == "line":
            dots = spots if axes.last - axes.first <= _MOST_DOTS else spots[-1:]
        elif len(spots) == 1:
            dots = spots
    # Lines stretch with the box. Dots and text stay outside, to keep their shape.
    return (
        f'<g class="sl-{series.style}" style="color:{series.colour}">'
        f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{stretched}</svg>'
        + "".join(f'<circle cx="{x}%" cy="{y}%" r="0.27em"/>' for x, y in dots)
        + "</g>"
    )


def _markers(axes: _Axes, notes: Sequence[tuple[int, str]]) -> str:
    """A numbered rule for each note. Neighbours share one label, so that none overprints."""
    places = [axes.across(max(x - 0.5, axes.first)) for x, _ in notes]
    groups: list[list[int]] = []
    for at, place in enumerate(places):
        if groups and place - places[groups[-1][0]] < _MARKER_WIDTH:
            groups[-1].append(at)
        else:
            groups.append([at])
    rules = "".join(f'<line class="sl-change" x1="{x}%" x2="{x}%" y2="100%"/>' for x in places)
    return rules + "".join(
        f'<text class="sl-marker" x="{places[group[0]]}%" dy="-0.45em">'
        f"{group[0] + 1}{f'–{group[-1] + 1}' * (len(group) > 1)}</text>"
        for group in groups
    )


def _readout(
    axes: _Axes, series: Sequence[Series], steps: Sequence[int], x_title: str, number: str
) -> str:
    values = [(one, dict(zip(axes.steps(one), one.values, strict=True))) for one in series]
    stride = 1 + len(steps) // _MOST_POINTS
    width = round(96 * stride / max(axes.last - axes.first, 1), 2)
    columns = []
    for x in steps[::-stride]:
        rows = "".join(
            f"<br>{escape(one.name)} <b>{number.format(at[x])}</b>"
            for one, at in values
            if x in at and one.name
        )
        middle = axes.across(x)
        columns.append(
            f'<div class="sl-readout {"sl-late" * (middle > 50)}" aria-hidden="true" '
            f'style="left:{middle}%;width:{width}%"><p><b>{escape(x_title)} {x}</b>{rows}</p></div>'
        )
    return "".join(columns)


def _round_above(value: float) -> float:
    if value <= 0:
        return 1.0
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10, 12) if n * power >= value)


def _joined(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in points)


@cache
def _styles() -> str:
    return (ASSETS / "chart.css").read_text(encoding="utf-8")

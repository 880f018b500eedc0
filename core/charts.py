"""Plotly figures for every page and report, in one look that suits both themes and a phone."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle
from typing import Any, Literal, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A800")
BASELINE_COLOUR = "#8C8C8C"
_GRID_COLOUR = "rgba(128, 128, 128, 0.25)"
_MOST_MARKERS = 25


class Series(NamedTuple):
    """Without a colour, a series takes the next of ``COLOURS``."""

    name: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None  # the length of a whisker, either side
    colour: str | None = None
    dash: str = "solid"
    band: tuple[ArrayLike, ArrayLike] | None = None  # low and high, at each x
    symbol: Literal["circle", "circle-open"] | None = None  # draw these points and no line
    faint: bool = False


def bars(
    series: Iterable[Series], x_title: str, y_title: str, top: float | None = None
) -> go.Figure:
    """A group of bars for each x, in the order given."""
    traces = [{**_trace(one), "type": "bar"} for one in _coloured(series)]
    return _figure(traces, x_title, y_title, top).update_xaxes(type="category", showgrid=False)


def lines(
    series: Iterable[Series], x_title: str, y_title: str, top: float | None = None
) -> go.Figure:
    """The first line is drawn on top. Lines of one name share an entry in the legend."""
    listed = [one for one in _coloured(series) if np.size(one.y)]
    names = [one.name for one in listed]
    traces = [_band(one, *one.band) for one in listed if one.band]
    for rank, one in reversed(list(enumerate(listed))):
        solid = one.dash == "solid" and not one.faint
        marked = np.size(one.y) <= (_MOST_MARKERS if solid else 1)
        traces.append(
            {
                **_trace(one),
                "type": "scatter",
                "mode": "markers" if one.symbol else "lines+markers" if marked else "lines",
                "marker": {"color": one.colour, "size": 7, "symbol": one.symbol or "circle"},
                "line": {"color": one.colour, "dash": one.dash, "width": 3 if solid else 1.5},
                "opacity": 0.4 if one.faint else 1,
                "legendgroup": one.name,
                "legendrank": rank,
                "showlegend": names.index(one.name) == rank,
            }
        )
    return _figure(traces, x_title, y_title, top)


def with_baseline(figure: go.Figure, name: str, level: float) -> go.Figure:
    """Rule a dashed line across the chart, and name it in the legend."""
    line = {"color": BASELINE_COLOUR, "dash": "dash"}
    return figure.add_hline(level, line=line, name=name, showlegend=True)


def _coloured(series: Iterable[Series]) -> list[Series]:
    unused = cycle(COLOURS)
    return [one._replace(colour=one.colour or next(unused)) for one in series]


def _trace(series: Series) -> dict[str, Any]:
    # Plotly would write arrays as base64, which nobody can read from the figure's file.
    x, y, error = (np.asarray(part).tolist() for part in (series.x, series.y, series.error))
    whiskers = error and {"array": error, "thickness": 1, "width": 2, "color": "#777"}
    name = escape(series.name, quote=False)  # Plotly renders some HTML
    return {"name": name, "x": x, "y": y, "marker": {"color": series.colour}, "error_y": whiskers}


def _band(series: Series, low: ArrayLike, high: ArrayLike) -> dict[str, Any]:
    x, lows, highs = (np.asarray(part).tolist() for part in (series.x, low, high))
    return {
        "type": "scatter",
        "x": x + x[::-1],
        "y": lows + highs[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": series.colour,
        "opacity": 0.17,
        "hoverinfo": "skip",
        "legendgroup": series.name,
        "showlegend": False,
    }


def _figure(traces: Sequence[Any], x_title: str, y_title: str, top: float | None) -> go.Figure:
    """The title belongs to the page, where it can wrap."""
    ruled = {"automargin": True, "gridcolor": _GRID_COLOUR, "zerolinecolor": _GRID_COLOUR}
    reach = {"range": [0, top]} if top else {"rangemode": "tozero"}
    layout = {
        "template": "none",
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "font": {"family": "system-ui, sans-serif", "size": 13},
        "height": 380,
        "margin": {"l": 60, "r": 8, "t": 32, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.06, "yanchor": "bottom", "tracegroupgap": 0},
        "xaxis": {"title": {"text": x_title, "standoff": 8}, **ruled},
        "yaxis": {"title": {"text": y_title, "standoff": 12}, **ruled, **reach},
    }
    return go.Figure(traces, layout)

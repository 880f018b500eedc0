"""The charts of every report, in one look that suits light and dark pages and a phone."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike
from PIL import Image

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A800")
BASELINE_COLOUR = "#8C8C8C"
_RULING = "rgba(128, 128, 128, 0.25)"
_GUTTER = 8


class Series(NamedTuple):
    """Without a colour, a series takes the next of ``COLOURS``."""

    name: str
    x: ArrayLike
    y: ArrayLike
    error: ArrayLike | None = None  # the length of a whisker, either side
    colour: str | None = None
    dash: str = "solid"


def bars(
    series: Iterable[Series], x_title: str, y_title: str, top: float | None = None
) -> go.Figure:
    """A group of bars for each x, in the order given."""
    traces = [go.Bar(**_trace(one)) for one in _coloured(series)]
    return _figure(traces, x_title, y_title, top).update_xaxes(type="category", showgrid=False)


def lines(
    series: Iterable[Series], x_title: str, y_title: str, top: float | None = None
) -> go.Figure:
    """Lines of one name share an entry in the legend. A line of one point is drawn as a dot."""
    traces: list[go.Scatter] = []
    for one in _coloured(series):
        traces.append(
            go.Scatter(
                **_trace(one),
                mode="lines" if np.size(one.x) > 1 else "markers",
                marker_size=11,
                line={"color": one.colour, "dash": one.dash},
                legendgroup=one.name,
                showlegend=all(trace.name != one.name for trace in traces),
            )
        )
    return _figure(traces, x_title, y_title, top)


def with_baseline(figure: go.Figure, name: str, level: float) -> go.Figure:
    """Rule a dashed line across the chart, and name it in the legend."""
    line = {"color": BASELINE_COLOUR, "dash": "dash"}
    return figure.add_hline(level, line=line, name=name, showlegend=True)


def contact_sheet(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    """Tiles of one size, in rows."""
    across, down = (side + _GUTTER for side in tiles[0].size)
    rows = -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * across + _GUTTER, rows * down + _GUTTER), "white")
    for position, tile in enumerate(tiles):
        row, column = divmod(position, columns)
        sheet.paste(tile, (_GUTTER + column * across, _GUTTER + row * down))
    return sheet


def _coloured(series: Iterable[Series]) -> list[Series]:
    unused = cycle(COLOURS)
    return [one._replace(colour=one.colour or next(unused)) for one in series]


def _trace(series: Series) -> dict[str, Any]:
    # Plotly would write arrays as base64, which nobody can read from the figure's file.
    x, y, error = (np.asarray(part).tolist() for part in (series.x, series.y, series.error))
    whiskers = error and {"array": error, "thickness": 1, "width": 2, "color": "#777"}
    return {"name": series.name, "x": x, "y": y, "marker_color": series.colour, "error_y": whiskers}


def _figure(traces: Sequence[Any], x_title: str, y_title: str, top: float | None) -> go.Figure:
    """The title belongs to the page, where it can wrap."""
    ruled = {"automargin": True, "gridcolor": _RULING, "zerolinecolor": _RULING}
    reach = {"range": [0, top]} if top else {"rangemode": "tozero"}
    return go.Figure(traces).update_layout(
        template="none",
        paper_bgcolor="rgba(0, 0, 0, 0)",
        plot_bgcolor="rgba(0, 0, 0, 0)",
        font={"family": "system-ui, sans-serif", "size": 13},
        height=380,
        margin={"l": 60, "r": 8, "t": 32, "b": 8},
        legend={"orientation": "h", "x": 0, "y": 1.06, "yanchor": "bottom"},
        xaxis={"title": {"text": x_title, "standoff": 8}, **ruled},
        yaxis={"title": {"text": y_title, "standoff": 12}, **ruled, **reach},
    )

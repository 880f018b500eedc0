"""The assignment's pictures, as SVG, which every notebook shows with no library or script."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from subsetlab.core.types import BoolArray, FloatArray, IndexArray

_WIDTH = 720
_PICKED, _MODEL, _WRONG, _GREY = "#5b5bd6", "#d9770b", "#d6336c", "#8a8f9c"


def as_image(svg: str) -> str:
    """HTML that shows a picture. Notebooks keep an img, but may remove an svg."""
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" width="{_WIDTH}" alt="A picture of your answer">'


def subset_and_table(
    paths: Sequence[Path],
    y: BoolArray,
    rival: BoolArray,
    table: FloatArray,
    symbol: str,
    scores: FloatArray | None = None,
) -> str:
    """A grid with the picks and a rival subset, over a table with the rival's cell marked."""
    what = "nothing" if scores is None else "your most violated subset; below each face, its score"
    parts = [
        _text(12, 22, f"✓ y, the picks     ★ ŷ: {what}"),
        _tiles(paths, np.flatnonzero(y), np.flatnonzero(rival), 12, 34, len(paths), 58),
    ]
    for at, score in enumerate([] if scores is None else scores):
        parts.append(_text(39 + 58 * at, 106, f"{score:+.2f}", "middle"))
    parts.append(_text(12, 142, f"{symbol}, by the number of other faces added →"))
    for (dropped, added), value in np.ndenumerate(table):
        left, top = 108 + 60 * added, 172 + 32 * dropped
        shade = (value - table.min()) / (np.ptp(table) or 1)
        parts += [
            _rect(left, top, 58, 30, f'fill="{_WRONG}" opacity="{0.04 + 0.5 * shade:.2f}"'),
            _text(left + 29, top + 20, f"{value:.2f}", "middle"),
            _text(left + 29, 165, str(added), "middle") * (dropped == 0),
            _text(12, top + 20, f"{dropped} dropped") * (added == 0),
        ]
    left, top = 108 + 60 * (rival & ~y).sum(), 172 + 32 * (y & ~rival).sum()
    parts.append(_rect(left, top, 58, 30, f'fill="none" stroke="{_MODEL}" stroke-width="4"'))
    return _svg(184 + 32 * len(table), parts)


def training(
    points: FloatArray,
    picked: BoolArray,
    weights: Sequence[FloatArray],
    costs: Sequence[float],
    bounds: Sequence[float],
) -> str:
    """The boundary after each QP, beside the objective and its lower bound."""
    plane = [_rect(-3, -3, 6, 6, 'fill="#f3f4f8"')]
    for at, (a, b, bias) in enumerate(weights):
        if length := np.hypot(a, b):
            foot, along = -bias * np.array([a, b]) / length**2, 9 * np.array([-b, a]) / length
            width, opacity = (0.07, 1) if at == len(weights) - 1 else (0.02, 0.4)
            plane.append(_line(np.array([foot - along, foot + along]), _MODEL, width, opacity))
    for (u, v, _), chosen in zip(points, picked, strict=True):
        paint = f'fill="{_PICKED}"' if chosen else f'fill="white" stroke="{_GREY}"'
        plane.append(f'<circle cx="{u:.3f}" cy="{v:.3f}" r=".09" stroke-width=".03" {paint}/>')
    top, across = 1.5 * costs[0], np.linspace(380, 700, len(costs))
    chart = [
        _line(np.c_[across, 310 - 276 * np.divide(values, top)], colour, 3)
        for values, colour in ((costs, _MODEL), (bounds, _PICKED))
    ]
    return _svg(
        346,
        [
            _text(12, 22, "The boundary after each QP; picks are filled"),
            _clipped(12, 34, 300, 300, "-3 -3 6 6", plane),
            _text(380, 22, "the objective at w", colour=_MODEL),
            _text(700, 22, "the QP's optimum, a floor", "end", _PICKED),
            _line(np.array([[380, 34], [380, 310], [700, 310]]), _GREY, 1),
            _clipped(378, 34, 324, 278, "378 34 324 278", chart),
            _text(372, 44, f"{top:.0f}", "end"),
            _text(372, 314, "0", "end"),
            _text(700, 330, f"QPs solved, from 0 to {len(costs) - 1}", "end"),
        ],
    )


def two_grids(
    grids: Sequence[tuple[str, Sequence[Path], IndexArray, IndexArray]],
    f1: float,
    everything: float,
) -> str:
    """Two grids, each given as its title, pictures, picks and predictions, over the mean F1."""
    parts = [_text(12, 284, "✓ the user's picks     ★ the model's")]
    for at, (title, paths, picks, predicted) in enumerate(grids):
        left = 12 + 364 * at
        parts += [_text(left, 22, title), _tiles(paths, picks, predicted, left, 34, 6, 56)]
    parts += _bars([("SVM_OS", f1, True), ("Pick everything", everything, False)], 300)
    return _svg(372, parts)


def ranking(scores: Sequence[tuple[str, float, bool]]) -> str:
    """A bar for each name and F1. The third value says whether it is the student's."""
    return _svg(20 + 32 * len(scores), _bars(scores, 12))


def _bars(scores: Sequence[tuple[str, float, bool]], top: int) -> list[str]:
    return [
        _text(12, top + 32 * at + 17, name[:22])
        + _rect(180, top + 32 * at, 460 * f1, 24, f'fill="{_MODEL if own else _GREY}"')
        + _text(188 + 460 * f1, top + 32 * at + 17, f"F1 {f1:.2f}")
        for at, (name, f1, own) in enumerate(scores)
    ]


def _tiles(
    paths: Sequence[Path],
    ticked: IndexArray,
    starred: IndexArray,
    left: int,
    top: int,
    columns: int,
    step: int,
) -> str:
    parts, side = [], step - 4
    for at, path in enumerate(paths):
        x, y = left + step * (at % columns), top + step * (at // columns)
        source = f"data:image/webp;base64,{b64encode(path.read_bytes()).decode()}"
        parts.append(f'<image x="{x}" y="{y}" width="{side}" height="{side}" href="{source}"/>')
        for marked, mark, colour, centre in (
            (ticked, "✓", _PICKED, x + 9),
            (starred, "★", _MODEL, x + side - 9),
        ):
            if at in marked:
                parts.append(f'<circle cx="{centre}" cy="{y + 9}" r="10" fill="{colour}"/>')
                parts.append(_text(centre, y + 14, mark, "middle", "white"))
    return "".join(parts)


def _svg(height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="sans-serif" font-size="14">'
        + _rect(0, 0, _WIDTH, height, 'fill="white"')
        + f"{''.join(parts)}</svg>"
    )


def _clipped(x: int, y: int, width: int, height: int, view: str, parts: Sequence[str]) -> str:
    place = f'x="{x}" y="{y}" width="{width}" height="{height}" viewBox="{view}"'
    return f"<svg {place}>{''.join(parts)}</svg>"


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}" xml:space="preserve">{escape(words)}</text>'


def _rect(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.0f}" height="{height}" {paint}/>'


def _line(points: FloatArray, colour: str, width: float, opacity: float = 1) -> str:
    corners = " ".join(f"{x:.3f},{y:.3f}" for x, y in points)
    paint = f'fill="none" stroke="{colour}" stroke-width="{width}" opacity="{opacity}"'
    return f'<polyline points="{corners}" {paint}/>'

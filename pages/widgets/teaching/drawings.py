"""Points in the plane, and a grid's scores along a line. SVG grows with the projector."""

import math
from collections.abc import Callable, Mapping, Sequence
from html import escape

import numpy as np

from subsetlab.core.teaching.walkthrough import Beat, Walk
from subsetlab.core.types import BoolArray, FloatArray

SET_NAMES = "ABC"
_PLANE_WIDTH, _PLANE_HEIGHT, _UNIT = 760, 500, 108
_CLOUD_UNIT = 84
_FAR = 3000  # past every edge of the plane


def plane(walk: Walk, beat: Beat, clicking: Callable[[int, int], str]) -> str:
    """The toy's points, the side of the boundary that the model picks, and the rival's changes."""
    step = beat.step
    before = step.weights_before if step and beat.kind == "added" else np.zeros(3)
    marks = []
    for number, (items, mask) in enumerate(zip(walk.ground_sets, walk.masks, strict=True)):
        for at, ((x, y, _), picked) in enumerate(zip(items, mask, strict=True)):
            changed = bool(step and step.example == number and step.subset[at] != picked)
            classes = "picked " * bool(picked) + "faded" * bool(step and step.example != number)
            inside = '<circle r="19"/>' + _label(0, 1, SET_NAMES[number])
            if changed:
                inside += '<circle class="ring" r="27"/>'
                inside += _label(0, -42, "dropped" if picked else "added", classes="change")
            name = f"Point {at + 1} of set {SET_NAMES[number]}"
            control = f'aria-label="{name}" {clicking(number, at)}'
            marks.append(_point(x * _UNIT, -y * _UNIT, classes, inside, control))
    parts = [_boundary(before, "before"), _boundary(beat.weights, "now"), *marks]
    return _paper(parts, "Three sets of points and the boundary", "group")


def clouds(points: FloatArray, picked: BoolArray, boundaries: Mapping[str, FloatArray]) -> str:
    """Items in the plane, under a line for each row of weights. The keys are colours' classes."""

    def dots(chosen: BoolArray, classes: str) -> str:
        path = "".join(f"M{x:.0f} {-y:.0f}h0" for x, y in points[chosen] * _CLOUD_UNIT)
        return f'<path class="dots {classes}" d="{path}"/>'

    lines = [
        _boundary(weights, f"thin {colour}", _CLOUD_UNIT)
        for colour, draws in boundaries.items()
        for weights in draws
    ]
    parts = [dots(~picked, ""), dots(picked, "picked"), *lines]
    return _paper(parts, "Picked and unpicked items, and each learner's boundaries")


def _paper(parts: Sequence[str], name: str, role: str = "img") -> str:
    """The parts around an origin at the centre, clipped to the plane's edges."""
    width, height = _PLANE_WIDTH, _PLANE_HEIGHT
    centred = f'<g transform="translate({width / 2} {height / 2 + 12})">{"".join(parts)}</g>'
    paper = f'<rect class="paper" width="{width}" height="{height}"/>'
    clipped = f'<svg width="{width}" height="{height}">{paper}{centred}</svg>'
    return _svg("plane", (width, height), name, [clipped], role)


def score_strip(scores: FloatArray, mask: BoolArray, reach: float) -> str:
    """One grid's scores along a line from −reach to reach, picked above and passed over below."""
    parts = [
        '<rect class="half" x="450" width="310" height="88"/>',
        '<g class="boundary"><line x1="450" x2="450" y2="88"/></g>',
        _label(0, 20, "picked", "start"),
        _label(0, 48, "passed over", "start"),
        _label(440, 76, "← score under 0", "end"),
        _label(460, 76, "★ score over 0: the model picks →", "start"),
    ]
    for score, picked in zip(scores, mask, strict=True):
        place = 450 + 295 * score / (reach or 1), 20 if picked else 48
        parts.append(_point(*place, "picked" * bool(picked), '<circle r="8"/>'))
    return _svg("plane strip", (760, 88), "Each item's score", parts)


def _boundary(weights: FloatArray, classes: str, unit: int = _UNIT) -> str:
    """Drawn upright with the picked side on its right, then turned and moved into place."""
    across, up, intercept = weights
    length = math.hypot(across, up)
    offset = min(max(-intercept / length * unit, -_FAR), _FAR) if length > 1e-9 else 0.0
    turn = -math.degrees(math.atan2(up, across))
    style = (
        f"transform:rotate({turn:.2f}deg) translateX({offset:.1f}px);opacity:{int(length > 1e-9)}"
    )
    half = f'<rect class="half" y="{-_FAR}" width="{2 * _FAR}" height="{2 * _FAR}"/>'
    line = f'<line y1="{-_FAR}" y2="{_FAR}"/>'
    return f'<g class="boundary {classes}" style="{style}">{half * (classes == "now")}{line}</g>'


def _point(x: float, y: float, classes: str, inside: str, control: str = "") -> str:
    place = f"transform:translate({x:.1f}px,{y:.1f}px)"
    return f'<g class="point {classes}" style="{place}" {control}>{inside}</g>'


def _label(x: float, y: float, words: str, anchor: str = "middle", classes: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" dominant-baseline="central"'
    return f'<text class="{classes}" {place}>{escape(words)}</text>'


def _svg(
    classes: str, size: tuple[int, int], name: str, parts: Sequence[str], role: str = "img"
) -> str:
    named = f'role="{role}" aria-label="{escape(name)}"'
    return (
        f'<svg class="{classes}" viewBox="0 0 {size[0]} {size[1]}" {named}>{"".join(parts)}</svg>'
    )

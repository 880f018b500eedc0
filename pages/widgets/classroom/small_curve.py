"""A curve as an image, cheap enough to draw for every student after every grid."""

from collections.abc import Sequence

from subsetlab.pages.widgets.tiles import data_uri

_WIDTH, _HEIGHT, _MARGIN, _COLOUR = 120, 36, 3, "#6c6ce8"


def small_curve(scores: Sequence[float]) -> str:
    """HTML for scores from 0 to 1, oldest first."""
    return f'<img alt="Learning curve" src="{curve_uri(scores)}">'


def curve_uri(scores: Sequence[float]) -> str:
    step, floor = (_WIDTH - 2 * _MARGIN) / max(len(scores) - 1, 1), _HEIGHT - _MARGIN
    points = [
        (round(_MARGIN + at * step, 1), round(floor - score * (floor - _MARGIN), 1))
        for at, score in enumerate(scores)
    ]
    shapes = f'<path d="M{_MARGIN} {floor}H{_WIDTH - _MARGIN}" stroke="#8a8f9c" opacity=".4"/>'
    if points:
        line, (x, y) = " ".join(f"{x},{y}" for x, y in points), points[-1]
        shapes += (
            f'<polygon points="{_MARGIN},{floor} {line} {x},{floor}" opacity=".18"/>'
            f'<polyline points="{line}" fill="none" stroke="{_COLOUR}" stroke-width="2" '
            f'stroke-linejoin="round"/><circle cx="{x}" cy="{y}" r="2.5"/>'
        )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'fill="{_COLOUR}">{shapes}</svg>'
    )
    return data_uri(svg.encode(), "svg+xml")

"""A small curve, cheap enough to draw for every student after every grid."""

from collections.abc import Sequence

from subsetlab.pages.widgets.tiles import data_uri

_WIDTH, _HEIGHT, _MARGIN, _COLOUR = 120, 36, 3, "#6c6ce8"


def curve_uri(scores: Sequence[float]) -> str:
    return data_uri(small_curve(scores).encode(), "svg+xml")


def small_curve(scores: Sequence[float]) -> str:
    """SVG for scores from 0 to 1, oldest first."""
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
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="Learning curve" fill="{_COLOUR}">{shapes}</svg>'
    )

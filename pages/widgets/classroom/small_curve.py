"""A small curve, cheap enough to draw for every student after every grid."""

from collections.abc import Sequence

from subsetlab.pages.widgets.sparkline import curve_shapes
from subsetlab.pages.widgets.tiles import data_uri

_WIDTH, _HEIGHT, _MARGIN = 120, 36, 3


def curve_uri(scores: Sequence[float]) -> str:
    return data_uri(small_curve(scores).encode(), "svg+xml")


def small_curve(scores: Sequence[float]) -> str:
    """SVG for scores from 0 to 1, oldest first."""
    floor = _HEIGHT - _MARGIN
    shapes = f'<path d="M{_MARGIN} {floor}H{_WIDTH - _MARGIN}" stroke="#8a8f9c" opacity=".4"/>'
    if scores:
        shapes += curve_shapes(scores, _WIDTH, _HEIGHT, _MARGIN, dot=2.5)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="Learning curve">{shapes}</svg>'
    )

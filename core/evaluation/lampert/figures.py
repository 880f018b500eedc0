"""The charts and the picture of Lampert's study."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageDraw

from subsetlab.core.datasets.blood_cells import Micrograph
from subsetlab.core.evaluation.chart_style import BASELINE_COLOUR, COLOURS, styled
from subsetlab.core.evaluation.lampert.boxes import Box, match

# A micrograph, and the corners and score of each box detected in it.
Outcome: TypeAlias = tuple[Micrograph, Sequence[Sequence[float]]]

_COLUMNS = 3
_TILE = (480, 360)
_GUTTER = 6
_RIGHT, _WRONG = "#00A651", "#FF6A00"


def max_loss_bars(
    chosen: Mapping[str, Mapping[str, Any]], published: Mapping[str, Mapping[str, float]]
) -> go.Figure:
    methods = list(chosen)
    losses = np.array([chosen[method]["test"]["max_loss"] for method in methods])
    errors = np.sqrt(losses * (1 - losses) / chosen[methods[0]]["test"]["n_examples"])
    figure = go.Figure(layout={"height": 320})
    figure.add_bar(
        name="Ours",
        x=methods,
        y=losses.round(3).tolist(),
        error_y={"array": errors.round(3).tolist(), "color": COLOURS[1]},
        marker_color=COLOURS[0],
    )
    figure.add_bar(
        name="Published, on other data",
        x=methods,
        y=[published[method]["max_loss"] for method in methods],
        marker_color=BASELINE_COLOUR,
    )
    return styled(figure, y_title="Max-loss (lower is better)").update_yaxes(range=[0, 1.05])


def precision_recall(chosen: Mapping[str, Mapping[str, Any]]) -> go.Figure:
    figure = go.Figure()
    for (method, trial), colour in zip(chosen.items(), COLOURS, strict=False):
        curve, test = trial["curve"], trial["test"]
        shared = {"name": method, "legendgroup": method}
        figure.add_scatter(
            x=curve["recall"], y=curve["precision"], mode="lines", line_color=colour, **shared
        )
        figure.add_scatter(
            x=[test["pooled_recall"]],
            y=[test["pooled_precision"]],
            mode="markers",
            marker={"color": colour, "size": 11},
            showlegend=False,
            **shared,
        )
    styled(figure, "Recall", "Precision")
    return figure.update_xaxes(range=[0, 1]).update_yaxes(range=[0, 1.05])


def has_mistake(outcome: Outcome) -> bool:
    micrograph, detections = outcome
    hits = match(_boxes(detections), micrograph.platelets)
    return not hits.all() or len(hits) < len(micrograph.platelets)


def detected_boxes(outcomes: Sequence[Outcome], rows: int) -> Image.Image:
    count = min(len(outcomes), _COLUMNS * rows)
    across, down = (side + _GUTTER for side in _TILE)
    size = _COLUMNS * across - _GUTTER, -(-count // _COLUMNS) * down - _GUTTER
    sheet = Image.new("RGB", size, "white")
    for place in range(count):
        tile = _annotated(*outcomes[place * len(outcomes) // count])
        sheet.paste(tile, (place % _COLUMNS * across, place // _COLUMNS * down))
    return sheet


def _annotated(micrograph: Micrograph, detections: Sequence[Sequence[float]]) -> Image.Image:
    tile = micrograph.image.resize(_TILE, Image.Resampling.LANCZOS)
    scale = np.tile(np.divide(_TILE, micrograph.image.size), 2)
    draw = ImageDraw.Draw(tile)
    boxes = _boxes(detections)
    for box, is_right in zip(boxes, match(boxes, micrograph.platelets), strict=True):
        left, top, right, bottom = scale * box
        draw.rectangle((left, top, right, bottom), outline=_RIGHT if is_right else _WRONG, width=3)
        if not is_right:
            draw.text((right + 2, top), "x", fill=_WRONG, font_size=20, anchor="lm", stroke_width=1)
    for box in micrograph.platelets:
        draw.rectangle((scale * box).tolist(), outline="black")
    draw.text((6, 4), micrograph.name, "black", font_size=13, stroke_width=2, stroke_fill="white")
    return tile


def _boxes(detections: Sequence[Sequence[float]]) -> list[Box]:
    return [(left, top, right, bottom) for left, top, right, bottom, _ in detections]

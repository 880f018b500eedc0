"""Counterparts of the paper's four figures, and one more on the choice of C."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from PIL import Image, ImageDraw, ImageOps

from subsetlab.core.datasets.listing import SourceFile
from subsetlab.core.datasets.rules import Rule
from subsetlab.core.evaluation.chart_style import BASELINE_COLOUR, COLOURS, styled
from subsetlab.core.evaluation.guo_gomes.methods import METHODS
from subsetlab.core.evaluation.protocol import simulate
from subsetlab.core.images.decode import load_image
from subsetlab.core.metrics import METRICS

_COLUMNS, _ROWS = 8, 3
_TILE, _GAP = (128, 120), 8
_METHOD_COLOURS = (COLOURS[0], COLOURS[4], COLOURS[1], COLOURS[2], BASELINE_COLOUR, "#C4C4C4")
_LOSS_LINES = {
    "set_accuracy": ("set accuracy", "solid"),
    "jaccard": ("Jaccard", "dash"),
    "f1": ("F1", "dashdot"),
    "precision": ("precision", "dot"),
    "recall": ("recall", "longdash"),
}


def example_grid(files: Sequence[SourceFile], rule: Rule, seed: int) -> Image.Image:
    """A random ground set, with the rule's picks framed and ticked."""
    attributes, rng = [file.attributes for file in files], np.random.default_rng(seed)
    drawn = simulate(attributes, range(len(files)), rule, rng, 20, _COLUMNS * _ROWS)
    example = next((one for one in drawn if len(one.picked) > 1), drawn[0])
    width, height = (side + _GAP for side in _TILE)
    sheet = Image.new("RGB", (_COLUMNS * width + _GAP, _ROWS * height + _GAP), "white")
    for position, row in enumerate(example.shown):
        tile = ImageOps.fit(load_image(files[row].path), _TILE)
        if row in example.picked:
            pen = ImageDraw.Draw(tile)
            pen.rectangle((0, 0, tile.width - 1, tile.height - 1), outline=COLOURS[1], width=5)
            pen.rectangle((0, 0, 28, 28), fill=COLOURS[1])
            pen.line([(7, 15), (12, 21), (22, 8)], fill="black", width=3, joint="curve")
        down, across = divmod(position, _COLUMNS)
        sheet.paste(tile, (_GAP + across * width, _GAP + down * height))
    return sheet


def losses(true_size: int = 20, overlap: int = 10, largest: int = 100) -> go.Figure:
    sizes = list(range(overlap, largest + 1))
    start = true_size - overlap
    figure = go.Figure()
    for name, (title, dash) in _LOSS_LINES.items():
        loss = [1 - METRICS[name](range(true_size), range(start, start + size)) for size in sizes]
        line = {"dash": dash, "width": 4 if name == "set_accuracy" else 2}
        figure.add_scatter(x=sizes, y=loss, name=f"1 − {title}", mode="lines", line=line)
    figure.update_yaxes(range=[0, 1], hoverformat=".3f")
    return styled(figure, "size of the predicted set", "loss")


def accuracy_by_task(scores: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for title, colour in zip(METHODS.values(), _METHOD_COLOURS, strict=True):
        rows = scores[(scores["method"] == title) & (scores["score"] == "set_accuracy")]
        spread = {"array": rows["sd"].tolist(), "thickness": 1, "width": 2, "color": "#777"}
        tasks, means = rows["task"].tolist(), rows["mean"].tolist()
        figure.add_bar(x=tasks, y=means, name=title, marker_color=colour, error_y=spread)
    figure.update_xaxes(type="category", showgrid=False)
    figure.update_yaxes(range=[0, 100])
    return styled(figure, "task (1 to 5: faces; 6 to 8: blocks)", "set accuracy, per cent")


def training_time(times: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for method, rows in times.groupby("method", sort=False):
        examples, seconds = rows["examples"].tolist(), rows["seconds"].tolist()
        figure.add_scatter(x=examples, y=seconds, name=method, mode="lines+markers")
    figure.update_xaxes(rangemode="tozero")
    figure.update_yaxes(rangemode="tozero")
    return styled(figure, "training examples", "processor seconds")


def accuracy_by_c(sweep: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for (task, rows), colour in zip(sweep.groupby("task"), COLOURS, strict=False):
        means = rows.groupby("C")[["test", "held out"]].mean().round(1)
        for part, dash in (("test", "solid"), ("held out", "dot")):
            figure.add_scatter(
                x=means.index.tolist(),
                y=means[part].tolist(),
                name=f"task {task}" if part == "test" else f"task {task}, held out",
                mode="lines",
                line={"color": colour, "dash": dash},
                legendgroup=str(task),
                showlegend=part == "test",
            )
    figure.update_xaxes(type="log", exponentformat="power")
    figure.update_yaxes(range=[0, 102])
    return styled(figure, "C", "set accuracy, per cent")
